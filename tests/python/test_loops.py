"""However a loop is written or left, no sample is lost or counted twice."""

import json
import signal
import sys
from itertools import islice

import pytest
from helpers import indices, numbers

import feedline as fl


def make(count=20, **settings):
    return fl.Loader(numbers(count), **{"batch_size": 4, "shuffle": True, "seed": 1} | settings)


def resumed_from(loader, **settings):
    other = make(len(loader.dataset), **settings)
    other.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    return other


EPOCHS = [indices(loader) for loader in [make()] * 4]


def look_once(loader):
    return next(iter(loader))


def look_in_a_loop(loader):
    for batch in loader:
        return batch


def look_and_keep_the_iterator(loader):
    loader.kept = iter(loader)
    return next(loader.kept)


@pytest.mark.parametrize("look", [look_once, look_in_a_loop, look_and_keep_the_iterator])
@pytest.mark.parametrize("position", [0, 8, 16])
def test_a_look_at_one_batch_costs_nothing(look, position):
    loader = make()
    loader.load_state_dict(loader.state_dict() | {"epoch": 1, "position": position})
    for epoch, start in [(1, position), (2, 0)]:
        assert indices([look(loader)]) == EPOCHS[epoch][start : start + 4]
        assert indices(loader) == EPOCHS[epoch][start:]


def test_the_only_batch_of_an_epoch_is_no_look():
    loader, untouched = make(4), make(4)
    assert [indices([look_once(loader)]) for _ in range(3)] == [
        indices(untouched) for _ in range(3)
    ]


def test_a_look_changes_neither_state_nor_epoch():
    loader = make()
    state = loader.state_dict()
    look_once(loader)
    assert (loader.state_dict(), loader.epoch) == (state, 0)


def test_looks_in_a_row_move_on():
    loader = make()
    looks = [indices([look_once(loader)]) for _ in range(5)]
    assert looks == [epoch[:4] for epoch in [EPOCHS[0], *EPOCHS]]
    assert indices([look_once(resumed_from(loader))]) == indices([look_once(loader)])


def leave_by_break(loader):
    for step, _ in enumerate(loader):
        if step == 2:
            break


def leave_by_islice(loader):
    list(islice(loader, 3))


def leave_a_generator(loader):
    def progress_bar():
        yield from loader

    leave_by_break(progress_bar())


@pytest.mark.parametrize("leave", [leave_by_break, leave_by_islice, leave_a_generator])
def test_a_state_after_a_break_goes_on_as_the_loader_itself(leave):
    loader = make()
    for epoch in (1, 2):
        leave(loader)
        other = resumed_from(loader)
        assert other.epoch == epoch
        assert indices([loader.peek()]) == EPOCHS[epoch][:4]
        with pytest.warns(UserWarning, match=rf"set_epoch\({epoch - 1}\)"):
            assert indices(other) == EPOCHS[epoch]
    assert indices(loader) == EPOCHS[2]


@pytest.mark.filterwarnings("error")
def test_set_epoch_takes_up_an_epoch_that_a_break_has_left():
    loader = make()
    leave_by_break(loader)
    other = resumed_from(loader)
    other.set_epoch(0)
    assert indices(other) == EPOCHS[0][12:]
    loader.set_epoch(loader.epoch + 1)
    assert indices(resumed_from(loader)) == EPOCHS[1]


def test_a_state_after_an_exception_has_the_rest_of_the_epoch():
    def train(batches):
        for step, _ in enumerate(batches):
            if step == 2:
                raise KeyboardInterrupt

    loader = make()
    with pytest.raises(KeyboardInterrupt):
        train(loader)
    assert indices(resumed_from(loader)) == EPOCHS[0][12:]

    loader = make()
    try:
        train(batch for batch in loader)
    except KeyboardInterrupt as error:
        error.__traceback__ = None  # It keeps the generator alive.
        assert indices(resumed_from(loader)) == EPOCHS[0][12:]


def test_to_leave_an_endless_stream_loses_no_batch():
    loader = make()
    first = indices(islice(loader.repeat(), 3))
    assert first + indices(islice(resumed_from(loader).repeat(), 4)) == EPOCHS[0] + EPOCHS[1][:8]
    assert first + indices(islice(loader.repeat(), 4)) == EPOCHS[0] + EPOCHS[1][:8]


class Interrupt(BaseException):
    pass


@pytest.mark.parametrize("position", [4, 16])
def test_an_interrupt_at_any_line_of_next_loses_no_batch(position):
    def interrupt(frame, event, _):
        nonlocal lines_left
        # On its way out of `__next__`, Python runs no signal handler.
        is_leaving = frame.f_code.co_name == "__next__" and "batch" in frame.f_locals
        if event == "line" and "feedline" in frame.f_code.co_filename and not is_leaving:
            lines_left -= 1
            if lines_left == 0:
                raise Interrupt
        return interrupt

    loader = make()
    state = loader.state_dict() | {"position": position}
    for line in range(1, 10_000):
        loader.load_state_dict(state)
        batches = iter(loader)
        loader.peek()
        lines_left = line
        sys.settrace(interrupt)
        try:
            next(batches)
            break
        except Interrupt:
            assert loader.state_dict() == state
            assert indices(batches) == EPOCHS[0][position:]
        finally:
            sys.settrace(None)
    assert line > 10


@pytest.mark.parametrize("error", [None, KeyboardInterrupt, TimeoutError])
def test_a_signal_during_collate_sees_the_batch_as_still_due(error):
    def handle(*_):
        positions.append(loader.state_dict()["position"])
        if error:
            raise error

    def collate(batch):
        if not positions and indices([batch]) == EPOCHS[0][8:12]:
            signal.raise_signal(signal.SIGUSR1)
        return batch

    positions, seen = [], []
    loader = make(collate=collate)
    batches = iter(loader)
    before = signal.signal(signal.SIGUSR1, handle)
    try:
        seen.extend(batches)
    except error:
        seen.extend(batches)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert (positions, indices(seen), loader.stats()["samples"]) == ([8], EPOCHS[0], 20)


def test_stop_iteration_from_collate_is_an_error():
    loader = make(shuffle=False, collate=lambda b: next(b for n in b["number"] if n % 12 > 3))
    batches = iter(loader)
    with pytest.raises(fl.Error, match="collate raised StopIteration"):
        next(batches)
    assert indices([next(batches)]) == [4, 5, 6, 7]


def test_a_sampler_function_is_asked_when_its_epoch_starts():
    hardest = [0, 1]
    loader = fl.Loader(numbers(9), batch_size=1, sampler=lambda epoch: hardest)
    assert indices(loader) == [0, 1]
    hardest = [7, 8, 2]
    assert indices(loader) == [7, 8, 2]


def mostly_bad(share, count=200):
    return [None if i % 10 < 10 * share else {"number": i} for i in range(count)]


@pytest.mark.filterwarnings("ignore:replaced")
class TestReplacingBadSamples:
    @pytest.mark.parametrize("steps", [None, 2])
    @pytest.mark.parametrize("world_size", [1, 4])
    def test_too_many_are_an_error(self, world_size, steps):
        settings = {"rank": 0, "world_size": world_size, "on_error": "replace", "shuffle": True}
        loader = fl.Loader(mostly_bad(0.7), batch_size=2, seed=0, **settings)
        with pytest.raises(fl.DataError, match=r"were bad.*max_error_rate from 0\.1"):
            [list(islice(loader, steps)) for _ in range(20)]

    @pytest.mark.parametrize(("share", "allowed"), [(0.1, {}), (0.7, {"max_error_rate": 0.7})])
    def test_the_stated_share_is_replaced_in_every_epoch(self, share, allowed):
        loader = fl.Loader(mostly_bad(share), batch_size=8, on_error="replace", **allowed)
        for _ in range(4):
            assert indices(loader).count(-1) == round(200 * share)
