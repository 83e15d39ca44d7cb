"""Times PyTorch's `DataLoader` and `fl.DataLoader`, and the dataset's code where they run it."""

import contextlib
import copy
import itertools
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from feedline.diagnosis import machine
from feedline.diagnosis.dry_run import quietly
from feedline.diagnosis.iterables import endless
from feedline.diagnosis.model import Work
from feedline.diagnosis.timing import Duration, Step, Window, time_window, trimmed_mean

# All of these are requested at the start, so that no worker waits for its next indices.
_BATCHES_PER_WORKER = 32
_MIN_BATCHES = 3


class DatasetCosts(NamedTuple):
    """What one sample costs in a worker, or in this process if there are no workers."""

    fetch: Work
    collate: Work
    bytes: int
    is_native: bool
    workers: int

    def per_sample(self, count: int) -> "DatasetCosts":
        fetch, collate = (Work().plus(work, 1 / count) for work in (self.fetch, self.collate))
        return self._replace(fetch=fetch, collate=collate, bytes=self.bytes // count)


def is_data_loader(loader: object) -> bool:
    """A subclass does not count, since it may make its batches in any way."""
    modules = ("torch.utils.data.dataloader", "feedline.integrations.pytorch.data_loader")
    return any(type(loader) is getattr(sys.modules.get(m), "DataLoader", None) for m in modules)


@contextlib.contextmanager
def keeping_order(loader: Any) -> Iterator[None]:
    """Restores the loader's own generators, from which each new iterator draws."""
    sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
    held: list[Any] = [getattr(owner, "generator", None) for owner in (loader, sampler)]
    states = [(each, each.get_state()) for each in held if hasattr(each, "get_state")]
    try:
        yield
    finally:
        for generator, state in states:
            generator.set_state(state)


def time_loader(loader: Any, batch_size: int, duration: Duration, step: Step) -> Window:
    """Times new workers, since a DataLoader's cannot be paused while another is timed."""
    with quietly(), contextlib.closing(endless(trial := _copy_of(loader), iter(trial))) as batches:
        # The workers deliver their first batches together, after their start.
        for _ in range(max(loader.num_workers, 1)):
            next(batches)
        waves = max(loader.num_workers, 1)
        return time_window(batches, lambda _: batch_size, duration, step, multiple=waves)


def measure_dataset(loader: Any, seconds: float) -> DatasetCosts | None:
    """Returns None if the loader has too few batches.

    The code runs where it would anyway. A file that it opened in this process would be inherited
    by all later workers.
    """
    trial, workers = _copy_of(loader), loader.num_workers
    trial.collate_fn = _TimedCollate(loader.collate_fn, loader.batch_sampler is not None)
    trial.pin_memory = False
    if workers:
        trial.prefetch_factor = _BATCHES_PER_WORKER
    timed: list[_BatchCosts] = []
    with quietly():
        for costs in itertools.islice(trial, _BATCHES_PER_WORKER * max(workers, 1)):
            timed += [costs] if costs else []
            if len(timed) == 1:
                deadline = time.monotonic() + seconds
            elif len(timed) >= _MIN_BATCHES and time.monotonic() > deadline:
                break
    if not timed:
        return None
    fetch, collate = (
        Work(*map(trimmed_mean, zip(*works, strict=True)))
        for works in ([each.fetch for each in timed], [each.collate for each in timed])
    )
    return DatasetCosts(fetch, collate, timed[0].bytes, _is_native(loader), workers)


def _copy_of(loader: Any) -> Any:
    trial = copy.copy(loader)
    vars(trial).update(_iterator=None, persistent_workers=False)
    return trial


def _is_native(loader: Any) -> bool:
    if not getattr(loader, "lift", False):
        return False
    from feedline.lifting.dataset import lifter_of

    lifter = lifter_of(loader.dataset)
    native = lifter.native() if lifter else None
    return native is not None and not native.runs_python


class _BatchCosts(NamedTuple):
    fetch: Work
    collate: Work
    bytes: int


class _TimedCollate:
    """Returns times in place of a batch. Between two calls, a busy worker only fetches items."""

    def __init__(self, collate: Callable[[Any], Any], has_batches: bool) -> None:
        self._collate, self._has_batches = collate, has_batches
        self._last: machine.Clocks | None = None

    def __call__(self, items: Any) -> _BatchCosts | None:
        count = len(items) if self._has_batches and isinstance(items, list) else 1
        before, fetched = self._last, machine.Clocks.at_end()
        start = machine.Clocks.at_start()
        size = _bytes_in(self._collate(items))
        collated = machine.Clocks.at_end()
        self._last = machine.Clocks.at_start()
        if before is None:
            return None
        fetch, collate = Work(*fetched.since(before)), Work(*collated.since(start))
        return _BatchCosts(
            Work().plus(fetch, 1 / count), Work().plus(collate, 1 / count), size // count
        )


def _bytes_in(batch: Any) -> int:
    if isinstance(batch, Mapping | list | tuple):
        return sum(map(_bytes_in, batch.values() if isinstance(batch, Mapping) else batch))
    is_dense = not getattr(batch, "is_sparse", False)
    return int(getattr(batch, "nbytes", 0)) if is_dense else 0
