"""Loaders, comparisons and process lists for the tests on a Ray cluster.

Pytest imports these files where Ray may not be installed, so only functions import it.
"""

import contextlib
import itertools
from pathlib import Path

from helpers import AUGMENT, assert_same_batches, wait_until
from test_prepare import FLOATS

import feedline as fl

TRAINING = [*AUGMENT, *FLOATS]
SETTINGS = {"batch_size": 8, "shuffle": True, "seed": 5}
ONLY_WORKERS = {"local": False, "fallback": False, "timeout": 180}
CPUS = 2


def remote(source, ops=TRAINING, after=(), workers=2, place=ONLY_WORKERS, **settings):
    placed = [fl.On(fl.Ray(workers, **place), ops), *after]
    return fl.Loader(source, placed, **SETTINGS | settings)


def local(source, ops=TRAINING, **settings):
    return fl.Loader(source, ops, **SETTINGS | settings)


def live_actors():
    import ray

    return [info for info in ray._private.state.actors().values() if info["State"] == "ALIVE"]


def wait_for_no_actors():
    wait_until(lambda: not live_actors())


def processes(marker):
    """Returns the ids of the cluster's processes whose command line contains `marker`."""
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if marker in command.read_bytes():
                found.append(int(command.parent.name))
    return found


def drivers():
    return processes(b"feedline.workers.ray.driver_process")


class BatchChecker:
    """Takes a loader's batches, and compares each with that of a loader without Ray."""

    def __init__(self, loader, ops=TRAINING, **settings):
        self.loader = loader
        self._pairs = zip(
            loader.repeat(), local(loader.dataset, ops, **settings).repeat(), strict=True
        )

    def take(self, count):
        for ours, theirs in itertools.islice(self._pairs, count):
            assert_same_batches([ours], [theirs])

    def until(self, condition):
        wait_until(lambda: self.take(3) or condition(self.loader.stats()))
