"""States, and the rules for when an epoch ends."""

import json
import pickle
import shutil
import threading
from itertools import islice

import pytest
from helpers import AUGMENT, indices, make_folder, numbers, samples

import feedline as fl


@pytest.fixture
def base(folder):
    return fl.Loader(fl.ImageFolder(folder), AUGMENT, batch_size=4, shuffle=True, seed=3)


@pytest.mark.parametrize("last", ["partial", "drop", "pad"])
@pytest.mark.parametrize("steps", [0, 2, 5, 6, 14])
def test_the_rest_is_identical(base, last, steps):
    first, second = base.replace(last=last), base.replace(last=last)
    stream = first.repeat()
    list(islice(stream, steps))
    state = json.dumps(first.state_dict())
    assert len(state) < 300
    second.load_state_dict(json.loads(state))
    assert len(second) == len(first)
    assert samples(islice(second.repeat(), 9)) == samples(islice(stream, 9))


def test_a_state_loads_at_another_world_and_batch_size(base):
    before = [base.replace(rank=rank, world_size=2, batch_size=3) for rank in range(2)]
    head = [next(loader.repeat()) for loader in before]
    assert before[0].state_dict() == before[1].state_dict()
    after = [base.replace(rank=rank, world_size=3, batch_size=2) for rank in range(3)]
    for loader in after:
        loader.load_state_dict(before[1].state_dict())
    tail = [batch for step in zip(*after, strict=True) for batch in step]
    assert samples(head + tail) == samples(base)


def test_nothing_is_replayed():
    class Huge:
        def __len__(self):
            return 10**12

        def __getitem__(self, index):
            read.append(index)
            return {"number": index}

    read = []
    loader = fl.Loader(fl.PythonDataset(Huge(), processes=False), batch_size=2)
    loader.load_state_dict(loader.state_dict() | {"position": 10**11})
    assert indices([next(iter(loader))]) == [10**11, 10**11 + 1]
    assert min(read) == 10**11


def test_a_state_in_format_one_loads():
    state = {
        "version": 1,
        "stream_version": 1,
        "epoch": 2,
        "position": 6,
        "seed": 7,
        "order": "shuffle",
        "source": "1a2ef798018855db",
        "source_size": 10,
    }
    loader = fl.Loader(numbers(10), batch_size=3, shuffle=True, seed=7)
    loader.load_state_dict(state)
    assert indices(loader) == [4, 2, 9, 6]


def test_a_folders_fingerprint_is_pinned_and_survives_a_move(base, folder, tmp_path):
    next(iter(base))
    assert base.state_dict()["source"] == "c131fbf4f219b39d"
    moved = base.replace(source=fl.ImageFolder(shutil.copytree(folder, tmp_path / "moved")))
    moved.load_state_dict(base.state_dict())
    assert moved.state_dict() == base.state_dict()


def test_a_state_from_another_stream_is_refused(base, tmp_path):
    next(iter(base))
    make_folder(tmp_path, 23)
    (tmp_path / "class0/000.jpg").rename(tmp_path / "class1/000.jpg")
    for change, message in [
        ({"source": fl.ImageFolder(tmp_path)}, "another source"),
        ({"source": fl.Subset(base.dataset, range(20))}, "another source"),
        ({"source": fl.Subset(base.dataset, range(22, -1, -1))}, "another source"),
        ({"seed": 4}, "seed=3"),
        ({"shuffle": False}, "order"),
    ]:
        with pytest.raises(fl.ConfigError, match=message):
            base.replace(**change).load_state_dict(base.state_dict())


def test_a_state_from_another_sampler_is_refused():
    loader = fl.Loader(numbers(3), batch_size=1, sampler=[0, 1, 2])
    next(loader.repeat())
    with pytest.raises(fl.ConfigError, match="sampler gives another order"):
        loader.replace(sampler=[2, 1, 0]).load_state_dict(loader.state_dict())


@pytest.mark.parametrize(
    "change",
    [{"version": 2}, {"stream_version": 2}, {"position": 23}, {"position": -1}, {"epoch": "1"}],
)
def test_a_damaged_or_newer_state_is_refused_and_changes_nothing(base, change):
    state = base.state_dict()
    for bad in (state | change, {}, None):
        with pytest.raises(fl.ConfigError, match="load_state_dict"):
            base.load_state_dict(bad)
    assert base.state_dict() == state


def test_iter_and_peek_change_nothing(base):
    base.load_state_dict(base.state_dict() | {"position": 8})
    state = base.state_dict()
    iter(base)
    peeked = base.peek()
    expected = samples([peeked])
    peeked["image"][:] = 0
    assert base.state_dict() == state
    assert samples([next(iter(base))]) == expected


def test_an_epoch_ends_with_its_last_batch(base):
    batches = iter(base)
    list(islice(batches, len(base)))
    assert (base.epoch, base.state_dict()["position"]) == (1, 0)
    assert list(batches) == []
    assert (len(list(base)), base.epoch) == (6, 2)


def test_a_new_iterator_ends_an_epoch_that_was_begun(base):
    old = iter(base)
    next(old)
    next(old)
    second_epoch = base.replace()
    second_epoch.set_epoch(1)
    assert samples(base) == samples(second_epoch)
    with pytest.raises(fl.Error, match="replaced"):
        next(old)


def test_set_epoch_keeps_a_restored_position_only(base):
    epochs = [samples(base) for _ in range(3)]
    base.load_state_dict(base.state_dict() | {"epoch": 1, "position": 8})
    next(iter(base))
    base.sampler.set_epoch(1)
    assert (len(base), samples(base)) == (6, epochs[1][8:])
    next(iter(base))
    base.set_epoch(2)
    assert samples(base) == epochs[2]
    base.set_epoch(0)
    assert samples(base) == epochs[0]


def test_prefetch_of_pure_code_runs_across_the_end_of_an_epoch(folder):
    calls = threading.Semaphore(0)
    loader = fl.Loader(
        fl.Subset(fl.ImageFolder(folder), [0, 1]),
        [fl.Map(lambda s: calls.release() or s, pure=True)],
        batch_size=2,
        prefetch=1,
    )
    assert len(list(loader)) == 1
    assert all(calls.acquire(timeout=60) for _ in range(4))


def test_a_pickled_loader_goes_on_where_it_was(base):
    base = base.replace(ops=[*AUGMENT, fl.Map(abs, "label")])
    batches = iter(base)
    next(batches)
    assert samples(pickle.loads(pickle.dumps(base))) == samples(batches)
