"""Jobs that prepare each batch once for all."""

import itertools
import signal
import subprocess
import threading
import zlib
from pathlib import Path

import numpy as np
import pytest
from declarations import declared, pure
from helpers import (
    AUGMENT,
    assert_same_batches,
    make_folder,
    numbers,
    open_files,
    python_command,
    run_python,
    write,
)
from test_prepare import PIPELINES

import feedline as fl

pytestmark = pytest.mark.filterwarnings("error")
# Large enough that a batch is lent, and not copied.
LARGE = [fl.DecodeImage(), fl.RandomResizedCrop(160), fl.ToTensor()]


def shared(folder, ops=AUGMENT, **settings):
    settings = {"batch_size": 4, "shuffle": True, "seed": 0, "share": "search"} | settings
    return fl.Loader(fl.ImageFolder(folder), ops, **settings)


def alone(loader, count):
    copy = loader.replace(share=None)
    copy.set_epoch(0)
    return list(itertools.islice(copy.repeat(), count))


def in_step(loaders, count):
    """The first batches of each, taken in turn."""
    steps = zip(*(loader.repeat() for loader in loaders), strict=True)
    return list(zip(*itertools.islice(steps, count), strict=True))


def shared_memory():
    return sum(status.st_blocks * 512 for status in open_files("feedline-batch"))


@pytest.mark.parametrize("name", PIPELINES)
def test_all_get_the_batches_of_one_alone(folder, name):
    loaders = [shared(folder, PIPELINES[name][1], threads=threads) for threads in (1, 2, 3)]
    for batches in in_step(loaders, 14):
        assert_same_batches(batches, alone(loaders[0], 14))
    assert sum(loader.stats()["shared_batches"] for loader in loaders) > 14
    assert loaders[0].stats()["sharing_jobs"] == 3


def test_each_sample_is_prepared_about_once():
    calls = []

    class Noted(list):
        def __getitem__(self, index):
            calls.append(index)
            return {"text": "é" * index, "words": ["a", ""][: index % 3], "x": np.ones(400) * index}

    loaders = [
        fl.Loader(declared(Noted(range(800))), batch_size=8, seed=0, share="s") for _ in range(4)
    ]
    results = in_step(loaders, 80)
    assert len(calls) < 1.3 * 640
    for batches in results:
        assert_same_batches(batches, alone(loaders[0], 80))


def scaled(factor):
    return [*AUGMENT, fl.RandomApply([pure(lambda x, rng: x * factor, "image", True, factor)], p=1)]


@pytest.mark.parametrize(
    "change",
    [
        {"share": "another"},
        {"seed": 1},
        {"shuffle": False},
        {"batch_size": 5},
        {"last": "pad"},
        {"rank": 1, "world_size": 2},
        {"ops": scaled(3)},
        {"ops": [fl.DecodeImage("L"), *scaled(2)[1:]]},
        {"sampler": fl.RepeatedAugmentation()},
    ],
    ids=str,
)
def test_loaders_that_differ_share_nothing(folder, change):
    first = shared(folder, scaled(2))
    list(first)
    other = first.replace(**change)
    assert_same_batches(other, other.replace(share=None))
    assert (other.stats()["shared_batches"], other.stats()["sharing_jobs"]) == (0, 1)


def test_budgets_are_told_apart():
    samplers = [fl.Buckets(np.arange(1, 101), budget=budget) for budget in (800, 200)]
    loaders = [
        fl.Loader(numbers(100), batch_size=40, sampler=s, seed=0, share="s") for s in samplers
    ]
    for loader in loaders:
        assert_same_batches(loader, loader.replace(share=None))


def test_sampler_functions_are_told_apart_by_their_orders():
    orders = [lambda epoch: range(8), lambda epoch: [*range(8)], lambda epoch: range(8)[::-1]]
    loaders = [
        fl.Loader(numbers(8), batch_size=8, sampler=order, seed=0, share="s") for order in orders
    ]
    assert [next(iter(loader))["number"][0] for loader in loaders] == [0, 0, 7]
    assert [loader.stats()["shared_batches"] for loader in loaders] == [0, 1, 0]


def test_a_batch_belongs_to_its_holder(folder):
    loaders = [shared(folder, LARGE, share_memory="8MB") for _ in range(3)]
    expected = alone(loaders[0], 60)
    kept, before = [], shared_memory()
    steps = zip(expected, *(loader.repeat() for loader in loaders), strict=False)
    for step, (truth, *batches) in enumerate(steps):
        assert_same_batches(batches, [truth] * 3)
        batches[0]["image"][:] = 0
        batches[1]["image"] += 1
        kept += [batches[2]] if step % 20 == 0 else []
        assert shared_memory() < before + 8.2e6
    assert sum(loader.stats()["shared_batches"] for loader in loaders) > 20
    for loader in loaders:
        loader.close()
    assert_same_batches(kept, expected[::20])


def test_an_idle_job_neither_blocks_nor_crowds_out_the_others(folder):
    idle, *busy = (shared(folder, LARGE, share_memory="16MB") for _ in range(3))
    idle.peek()
    expected = alone(idle, 80)
    for truth, *batches in zip(expected, *(loader.repeat() for loader in busy), strict=False):
        assert_same_batches(batches, [truth] * 2)
    assert sum(loader.stats()["shared_batches"] for loader in busy) > 60
    assert_same_batches(itertools.islice(idle.repeat(), 80), expected)


def test_a_job_that_is_stuck_in_a_batch_is_not_waited_for():
    is_stuck, may_go_on = threading.Event(), threading.Event()

    class Dataset(list):
        sticks = False

        def __getitem__(self, index):
            if self.sticks and 0 < index < 39:
                is_stuck.set()
                may_go_on.wait(timeout=120)
            return super().__getitem__(index)

    datasets = [Dataset(numbers(40)) for _ in range(2)]
    stuck, other = (fl.Loader(declared(each), batch_size=4, seed=0, share="s") for each in datasets)
    datasets[0].sticks = True
    waiting = threading.Thread(target=list, args=[stuck])
    waiting.start()
    assert is_stuck.wait(timeout=60)
    assert_same_batches(other, alone(other, 10))
    assert not may_go_on.is_set()
    may_go_on.set()
    waiting.join()


def test_one_that_resumes_joins_the_others(folder):
    first = shared(folder)
    batches = first.repeat()
    for _ in range(8):
        next(batches)
    late = first.replace()
    late.load_state_dict(first.state_dict())
    steps = list(itertools.islice(zip(batches, late.repeat(), strict=True), 10))
    assert_same_batches([ours for _, ours in steps], alone(first, 18)[8:])
    assert late.stats()["shared_batches"] > 0


def test_bad_samples_reach_all(tmp_path):
    write(make_folder(tmp_path, 7) / "class0/bad.jpg", b"")
    for loader in [shared(tmp_path, batch_size=8, on_error="replace") for _ in range(2)]:
        with pytest.warns(UserWarning, match="replaced.*bad.jpg"):
            list(loader)
        assert [Path(error.sample).name for error in loader.errors] == ["bad.jpg"]
    for loader in [shared(tmp_path, batch_size=8) for _ in range(2)]:
        with pytest.raises(fl.DataError, match=r"bad\.jpg"):
            list(loader)


JOB = """
    import itertools, sys, zlib
    from test_share import LARGE, shared
    loader = shared(sys.argv[1], LARGE)
    for batch in itertools.islice(loader.repeat(), 60):
        print(zlib.crc32(batch["image"]), flush=True)
        sys.stdin.readline()
    print(loader.stats()["shared_batches"])
"""


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_four_processes_of_which_one_is_lost_in_mid_epoch(folder, fate):
    expected = [zlib.crc32(batch["image"]) for batch in alone(shared(folder, LARGE), 60)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    jobs = [subprocess.Popen(python_command(JOB, folder), **pipes) for _ in range(4)]
    try:
        for step, checksum in enumerate(expected):
            for job in jobs[step > 20 :]:
                assert int(job.stdout.readline()) == checksum
                job.stdin.write("\n")
            if step == 20:
                jobs[0].send_signal(fate)
        assert sum(int(job.stdout.readline()) for job in jobs[1:]) > 90
        assert [job.wait(timeout=60) for job in jobs[1:]] == [0, 0, 0]
    finally:
        for job in jobs:
            job.kill()
            job.communicate()


def test_a_forked_child_is_a_job_of_its_own(folder):
    program = """
        import os, sys, warnings
        from test_share import LARGE, alone, assert_same_batches, in_step, shared
        warnings.simplefilter("ignore", DeprecationWarning)
        loaders = [shared(sys.argv[1], LARGE) for _ in range(2)]
        expected = alone(loaders[0], 30)
        before = in_step(loaders, 6)[1]
        child = os.fork()
        assert_same_batches([*before, *in_step(loaders, 24)[1]], expected)
        assert child == 0 or os.waitpid(child, 0)[1] == 0
    """
    run_python(program, folder)


def test_too_little_memory_brings_a_warning(folder):
    loader = shared(folder, LARGE, share_memory="1kB")
    with pytest.warns(UserWarning, match="a batch is larger than share_memory"):
        assert_same_batches(loader, alone(loader, 6))


def test_settings(folder):
    spec = shared(folder, share_memory="1GB").spec()
    assert (spec["settings"]["share"], spec["settings"]["share_memory"]) == ("search", 10**9)
    assert fl.Loader.from_spec(spec).spec() == spec
    for settings in ({"share": True}, {"share": ""}, {"share_memory": "all"}):
        with pytest.raises(fl.ConfigError, match=f"{next(iter(settings))} must be a"):
            shared(folder, **settings)
