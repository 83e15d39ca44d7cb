"""Reads that are in flight ahead of the workers."""

import itertools
import threading

import pytest
from helpers import (
    AUGMENT,
    EXTREME_SETTINGS,
    assert_same_batches,
    indices,
    make_folder,
    numbers,
    status,
    wait_until,
    write,
)

import feedline as fl


@pytest.mark.parametrize("settings", [{}, *EXTREME_SETTINGS])
@pytest.mark.filterwarnings("ignore:replaced")
def test_it_changes_no_batch(tmp_path, settings):
    write(make_folder(tmp_path, 22) / "class1/bad.jpg", b"")
    gone = write(tmp_path / "class2/gone.jpg", b"")
    settings = {"batch_size": 4, "shuffle": True, "on_error": "replace"} | settings
    plain = fl.Loader(fl.ImageFolder(tmp_path), AUGMENT, read_ahead=0, **settings)
    gone.unlink()
    ahead = plain.replace(read_ahead=7)
    assert_same_batches([*ahead, *ahead], [*plain, *plain])
    assert list(map(str, ahead.errors)) == list(map(str, plain.errors))
    assert plain.stats()["fetch_threads"] == 0 < ahead.stats()["fetch_threads"] <= 7


def test_many_reads_are_in_flight_with_one_worker_and_small_batches():
    barrier = threading.Barrier(32)

    class Slow(list):
        def __getitem__(self, index):
            if index < 32:
                barrier.wait(timeout=60)
            return super().__getitem__(index)

    source = fl.PythonDataset(Slow(numbers(500)), thread_safe=True)
    with fl.Loader(source, batch_size=2, threads=1, read_ahead=32) as loader:
        assert indices(itertools.islice(loader, 20)) == list(range(40))
        assert loader.stats()["fetch_threads"] == 32


def test_a_stuck_read_holds_up_no_worker():
    later_done = threading.Event()

    class Stuck(list):
        def __getitem__(self, index):
            assert index != 0 or later_done.wait(timeout=60)
            return super().__getitem__(index)

    def note(number):
        if number == 7:
            later_done.set()
        return number

    ops = [fl.Map(note, "number", pure=True)]
    source = fl.PythonDataset(Stuck(numbers(20)), thread_safe=True)
    loader = fl.Loader(source, ops, batch_size=4, threads=1, read_ahead=2)
    assert indices(loader) == list(range(20))


def test_a_dataset_of_your_own_keeps_to_the_workers():
    callers = set()

    class Waiting(list):
        def __getitem__(self, index):
            callers.add(threading.get_native_id())
            threading.Event().wait(0.001)
            return super().__getitem__(index)

    list(
        fl.Loader(fl.PythonDataset(Waiting(numbers(50)), thread_safe=True), batch_size=4, threads=1)
    )
    assert len(callers - {threading.get_native_id()}) == 1


def test_an_error_comes_with_its_batch_and_close_ends_the_threads():
    class Failing(list):
        def __getitem__(self, index):
            return {"number": 1 // (index - 5)}

    before = status("Threads")
    source = fl.PythonDataset(Failing(range(12)), thread_safe=True)
    with fl.Loader(source, batch_size=4, read_ahead=8) as loader:
        batches = iter(loader)
        next(batches)
        with pytest.raises(fl.DataError, match="ZeroDivisionError") as caught:
            next(batches)
        assert isinstance(caught.value.__cause__, ZeroDivisionError)
        assert indices(batches) == [8, 9, 10, 11]
    # The kernel counts a thread for a moment after it is joined.
    wait_until(lambda: status("Threads") <= before)


@pytest.mark.parametrize("count", [-1, 5000, "many"])
def test_bad_settings(count):
    with pytest.raises(fl.ConfigError, match="read_ahead must be"):
        fl.Loader(numbers(2), batch_size=1, read_ahead=count)
