"""A dataset or a Map that is right under PyTorch's DataLoader is right here."""

import errno
import pickle
import random
import sqlite3
import threading
import time
import warnings

import numpy as np
import pytest
from helpers import indices, numbers
from python_steps import Dataset, column

import feedline as fl


@pytest.mark.parametrize("settings", [{"threads": 4}, {"threads": 2, "read_ahead": 8}])
def test_a_dataset_may_seek_and_read_in_one_file(tmp_path, settings):
    def read(index):
        file.seek(index)
        time.sleep(0.001)
        return file.read(1)[0]

    (tmp_path / "labels").write_bytes(bytes(range(64)))
    with open(tmp_path / "labels", "rb") as file:
        halves = [fl.Subset(Dataset(read, 64), range(start, 64, 2)) for start in (0, 1)]
        loaders = [fl.Loader(half, batch_size=8, **settings) for half in halves]
        batches = [batch for step in zip(*loaders, strict=True) for batch in step]
    assert column(batches) == column(batches, "number")


def same_draw(generator):
    """Seeds `generator` for an image and again for its mask, and tells whether both drew alike."""

    def compare(seed):
        draws = []
        for _ in ("image", "mask"):
            generator.seed(seed)
            time.sleep(0.001)
            draws.append(generator.random())
        return draws[0] == draws[1]

    return compare


def test_one_global_seed_may_serve_image_and_mask_beside_a_map_that_draws():
    noise = fl.Map(lambda sample: sample | {"noise": random.random()})
    assert all(column(fl.Loader(Dataset(same_draw(random)), [noise], batch_size=8, threads=4)))


@pytest.mark.parametrize("generator", [random, np.random])
def test_the_training_step_may_draw_from_the_generator_that_a_dataset_seeds(generator):
    for batch in fl.Loader(Dataset(same_draw(generator), 32), batch_size=4):
        assert batch["value"].all()
        for _ in range(10):
            generator.random()
            time.sleep(0.0005)


def test_other_code_runs_ahead_of_the_loop():
    is_ahead = threading.Event()
    batches = iter(
        fl.Loader(Dataset(lambda index: index < 4 or is_ahead.set() or True), batch_size=4)
    )
    next(batches)
    assert is_ahead.wait(60)


@pytest.mark.parametrize("kind", ["list", "arrays"])
def test_data_in_memory_may_change_between_epochs(kind):
    rows, values = numbers(32), np.arange(32)
    loader = fl.Loader(rows if kind == "list" else fl.Arrays(number=values), batch_size=4)
    list(loader)
    while not loader._engine.is_idle():
        time.sleep(0.001)
    rows.reverse()
    values[:] = values[::-1].copy()
    assert column(loader, "number") == list(range(31, -1, -1))


def test_a_loader_pickles_after_its_list_has_changed():
    rows = numbers(8)
    loader = fl.Loader(rows, batch_size=4)
    rows.reverse()
    assert column(pickle.loads(pickle.dumps(loader)), "number") == list(range(7, -1, -1))


def test_a_connection_that_a_dataset_opens_lazily_stays_on_its_thread():
    def query(index):
        if not connections:
            connections.append(sqlite3.connect(":memory:"))
        return connections[0].execute("select 2 * ?", (index,)).fetchone()[0]

    connections = []
    loader = fl.Loader(Dataset(query, 64), batch_size=8, threads=4)
    assert [column(loader), column(loader)] == [list(range(0, 128, 2))] * 2


def test_code_that_is_declared_safe_runs_on_several_threads():
    both = threading.Barrier(2, timeout=60)
    source = fl.PythonDataset(Dataset(lambda _: both.wait(), 2), thread_safe=True)
    meet = fl.Map(lambda _: both.wait(), "number", pure=True)
    (batch,) = fl.Loader(source, [meet], batch_size=2, threads=2)
    assert sorted(batch["value"]) == sorted(batch["number"]) == [0, 1]


def test_a_map_may_take_batches_from_another_loader():
    backgrounds = fl.Loader(Dataset(lambda index: -index), batch_size=1).repeat()
    paste = fl.Map(lambda sample: sample | {"value": next(backgrounds)["value"][0]})
    assert sorted(column(fl.Loader(numbers(8), [paste], batch_size=4))) == list(range(-7, 1))


@pytest.mark.parametrize("in_map", [False, True])
def test_a_change_between_epochs_reaches_every_sample(in_map):
    if in_map:
        loader = fl.Loader(numbers(32), [fl.Map(lambda s: {"value": scale})], batch_size=4)
    else:
        loader = fl.Loader(Dataset(lambda _: scale, 32), batch_size=4)
    for scale in range(3):
        assert column(loader) == [scale] * 32
        while not loader._engine.is_idle():
            time.sleep(0.001)


@pytest.mark.parametrize("endless", [False, True])
def test_each_epoch_has_the_length_that_the_dataset_has_then(endless):
    dataset = Dataset(int, 8)
    loader = fl.Loader(dataset, batch_size=4, shuffle=True)
    stream = loader.repeat() if endless else None
    for epoch, dataset.length in enumerate([8, 20, 4]):
        steps = dataset.length // 4
        if endless:
            batches = [next(stream) for _ in range(steps)]
        else:
            assert (len(loader), loader.epoch) == (steps, epoch)
            batches = list(loader)
        assert sorted(indices(batches)) == list(range(dataset.length))
    assert loader.stats()["samples"] == 32


def raise_emfile():
    raise OSError(errno.EMFILE, "Too many open files")


def wrap_emfile():
    try:
        raise_emfile()
    except OSError as error:
        raise ValueError("cannot read the sample") from error


def quote_emfile():
    raise RuntimeError("unable to open shared memory object: Too many open files (24)")


@pytest.mark.parametrize("fail", [raise_emfile, wrap_emfile, quote_emfile])
@pytest.mark.parametrize("on_error", ["raise", "replace"])
def test_a_lack_of_descriptors_is_no_fault_of_the_sample(fail, on_error):
    is_short = True
    dataset = Dataset(lambda index: fail() if is_short and index == 2 else index, 8)
    loader = fl.Loader(dataset, batch_size=4, on_error=on_error)
    batches = iter(loader)
    with pytest.raises(fl.Error, match="Too many open files") as caught:
        next(batches)
    is_short = False
    assert not isinstance(caught.value, fl.DataError)
    assert caught.value.__cause__ is not None
    assert (indices(batches), loader.errors) == (list(range(8)), [])


class TestAStepThatNeverReturns:
    @pytest.fixture
    def stuck(self):
        def wait_at_five(number):
            if number == 5:
                wait_at_five.has_begun.set()
                wait_at_five.is_free.wait(300)
            return number

        wait_at_five.has_begun, wait_at_five.is_free = threading.Event(), threading.Event()
        yield wait_at_five
        wait_at_five.is_free.set()

    def until_stuck(self, stuck, batches):
        """Returns the batches so far. A busy machine may time out before the step is stuck."""
        seen = []
        while not stuck.has_begun.is_set():
            try:
                seen.append(next(batches))
            except fl.Error:
                continue
        return seen

    @pytest.mark.parametrize("in_map", [False, True])
    def test_timeout_ends_the_wait_and_loses_no_batch(self, stuck, in_map):
        source, ops = (numbers(8), [fl.Map(stuck, "number")]) if in_map else (Dataset(stuck, 8), [])
        batches = iter(fl.Loader(source, ops, batch_size=2, threads=4, timeout=0.2))
        seen = self.until_stuck(stuck, batches)
        place = r"list\[5\] is in Map.*wait_at_five" if in_map else r"Dataset\[5\] is being read"
        with pytest.raises(fl.Error, match=f"timeout of 0.2 s: {place}"):
            seen.extend(batches)
        assert column(fl.Loader(Dataset(int, 4), batch_size=2)) == [0, 1, 2, 3]
        stuck.is_free.set()
        while len(seen) < 4:
            try:
                seen.append(next(batches))
            except fl.Error:
                continue
        assert indices(seen) == list(range(8))

    def test_a_long_wait_names_its_sample_and_step(self, stuck, monkeypatch):
        def show(message, *_):
            if "list[5] is in Map" in str(message):
                shown.append(message)
                stuck.is_free.set()

        shown = []
        monkeypatch.setattr(fl._waiting, "_LONG_WAIT_SECONDS", 0.05)
        with warnings.catch_warnings():
            warnings.simplefilter("always")
            warnings.showwarning = show
            batches = list(fl.Loader(numbers(8), [fl.Map(stuck, "number")], batch_size=2))
        assert shown
        assert indices(batches) == list(range(8))
