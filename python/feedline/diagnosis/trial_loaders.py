"""Trial loaders: copies of a loader that the profiler times, so that the original is untouched.

They cycle through the working set, which is a few of the original's batches.
"""

import contextlib
import dataclasses
import statistics
import tempfile
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from feedline import _core
from feedline import ops as declared
from feedline._hints import EMPTY_EPOCH
from feedline._operator import Operator
from feedline._steps import placed_steps, steps_of
from feedline.cache import Cache
from feedline.diagnosis.processes import descendants_cpu, host_ops, placement_of
from feedline.diagnosis.timing import Duration, Step, Window, time_window
from feedline.errors import ConfigError, DataError
from feedline.loader import Loader
from feedline.places import Ray
from feedline.sources import Subset, prepare

WORKING_SET_BYTES = 256_000_000
_MAX_SAMPLES = 100_000
_MIN_EPOCH_SAMPLES = 20_000
_CACHE_BYTES = 4 * WORKING_SET_BYTES
CACHE_ENTRY_BYTES = 100
_IDLE_TIMEOUT_SECONDS = 30
CPU_ONLY: dict[str, Any] = {
    "device": "cpu",
    "framework": "numpy",
    "fields": None,
    "collate": None,
    "prefetch": None,
}
# These settings keep a copy apart from other ranks and jobs, and from the user's cache.
ON_ITS_OWN: dict[str, Any] = {
    "shuffle": False,
    "epoch_size": None,
    "rank": 0,
    "world_size": 1,
    "on_error": "replace",
    "max_error_rate": 1,
    "cache": None,
    "share": None,
}

Batches = list[list[int]]


@contextlib.contextmanager
def cold_reads(on: bool) -> Iterator[None]:
    _core.set_cold_reads(on)
    try:
        yield
    finally:
        _core.set_cold_reads(False)


def trial_name() -> str:
    """Returns a unique name for a trial's cache, which keeps it apart from the user's caches.

    src/pipeline/cache_plan.cc recognizes the prefix, and lets such a cache keep the results of
    impure code, since they are only timed.
    """
    return f"feedline-profile-{uuid.uuid4().hex}"


def _await_idle(loader: Loader) -> None:
    """Waits until the loader has stopped prefetching, which would slow the next timing."""
    deadline = time.monotonic() + _IDLE_TIMEOUT_SECONDS
    while not loader._engine.is_idle() and time.monotonic() < deadline:
        time.sleep(0.001)


class TrialLoader:
    """A loader that runs only within `running`, so that it does not slow the other trials."""

    def __init__(self, loader: Loader, is_cold: bool) -> None:
        self.loader = loader
        self.is_cold = is_cold
        self._batches = loader.repeat()
        loader._warnings.warn_on_replacement = False  # The report lists bad samples.

    @contextlib.contextmanager
    def running(self) -> Iterator[Iterator[Any]]:
        with cold_reads(self.is_cold):
            try:
                yield self._batches
            finally:
                self.loader._engine.drop_prefetched()
            _await_idle(self.loader)

    def take(self, count: int) -> None:
        with self.running() as batches:
            for _ in range(count):
                next(batches)

    def time(self, duration: Duration, step: Step | None = None) -> Window:
        size = self.loader.batch_size
        with self.running() as batches:
            other_cpu = descendants_cpu if placement_of(self.loader).uses_processes else float
            return time_window(batches, lambda _: size, duration, step, other_cpu=other_cpu)

    def per_sample(self, key: str) -> float:
        stats = self.loader.stats()
        return float(stats[key] / max(stats["samples"], 1))


class TrialLoaders:
    """Makes the trial loaders for one loader, and closes them all at the end."""

    def __init__(self, loader: Loader) -> None:
        _await_idle(loader)
        self.loader = loader
        self._source = loader._source._without_weights
        self.threads: int = loader.stats()["threads"]
        self.collate_seconds: list[float] = []
        steps = max(2, _MAX_SAMPLES // loader.batch_size)
        first = loader._call_engine(loader._engine.first_batches, steps)
        if not any(first):
            raise ConfigError(f"profile: {EMPTY_EPOCH}")
        if len(first) == 1 and loader._settings["last"] == "pad":
            first = [(first[0] * loader.batch_size)[: loader.batch_size]]
        # A trial's sampler is a list of indices, which gives batches of one size. If the sizes
        # vary, as with buckets, use the most common one.
        self.batch_size = statistics.mode(len(batch) for batch in first if batch)
        self.batches = [batch for batch in first if len(batch) == self.batch_size]
        self.has_other_sizes = len(self.batches) < len(first) - 1
        self.working_set = self.batches
        self._pool = f"profile-{uuid.uuid4().hex}"
        self._trials: list[TrialLoader] = []
        self._buffers = _core.Buffers()
        self._folders = contextlib.ExitStack()

    def make(
        self, *, cold: bool = False, over: Batches | None = None, **settings: Any
    ) -> TrialLoader:
        """Returns an uncached trial that cycles through `over`, by default the working set."""
        usual = ON_ITS_OWN | {
            "source": self._source,
            "sampler": self._order(self.working_set if over is None else over),
            "batch_size": self.batch_size,
            "threads": self.threads,
            "last": "drop",
            "seed": self.loader._settings["seed"] or 0,
        }
        if (collate := self.loader._settings["collate"]) is not None:
            usual["collate"] = self._timed(collate)
        if "ops" not in settings:
            usual["ops"] = self._ops_with_common_pool()
        return self._register(self.loader.replace(**usual | settings), cold)

    def cpu_only(self) -> dict[str, Any]:
        """Returns the settings that run all steps on the CPU, and deliver NumPy arrays."""
        return {"ops": host_ops(self.loader.ops), **CPU_ONLY}

    def make_cached(
        self, after: int | None, sample_bytes: float, fraction: float = 1, **settings: Any
    ) -> TrialLoader:
        """Returns a trial with that fraction of its samples in memory, `after` so many steps."""
        over = self.batches_within(sample_bytes)
        samples = len({index for batch in over for index in batch})
        memory = int(fraction * samples * (sample_bytes + CACHE_ENTRY_BYTES))
        cache = Cache(
            _CACHE_BYTES if fraction >= 1 else max(memory, 100), after=after, name=trial_name()
        )
        trial = self.make(over=over, cache=cache, **settings)
        trial.take(len(over))
        return trial

    def make_prepared(self, sample_bytes: float, **settings: Any) -> TrialLoader:
        """Returns a trial that reads a temporary prepared set of its samples."""
        import numpy as np

        batches = np.array(self.batches_within(sample_bytes))
        indices, renumbered = np.unique(batches, return_inverse=True)
        folder = self._folders.enter_context(tempfile.TemporaryDirectory(prefix="feedline-plan-"))
        samples, steps = Subset(self._source, indices), steps_of(self.loader.ops)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Preparing the real set gives the same warnings.
            source = prepare(samples, steps, folder, on_error="keep", threads=settings["threads"])
        over = [list(batch) for batch in renumbered.reshape(-1, self.batch_size)]
        trial = self.make(over=over, source=source, **settings)
        trial.take(1)
        return trial

    def copy_with_threads(self, trial: TrialLoader, threads: int) -> TrialLoader:
        """Returns a copy of `trial` that uses its cache. `trial` must stay open."""
        copy = self._register(trial.loader.replace(threads=threads), trial.is_cold)
        copy.take(1)  # This starts its worker processes, if it has any.
        return copy

    def batches_within(self, sample_bytes: float) -> Batches:
        fitting = int(WORKING_SET_BYTES / max(sample_bytes, 1) / self.batch_size)
        return self.working_set[: max(fitting, 1)]

    def errors(self) -> list[DataError]:
        own = [trial.loader for trial in self._trials if trial.loader._source is self._source]
        found = {error.index: error for loader in own for error in loader.errors}
        return [found[index] for index in sorted(found)]

    def close(self) -> None:
        for trial in self._trials:
            trial.loader.close()
        self._buffers = _core.Buffers()
        self._folders.close()

    def _register(self, loader: Loader, is_cold: bool) -> TrialLoader:
        loader._engine.use_buffers(self._buffers)
        self._trials.append(TrialLoader(loader, is_cold))
        return self._trials[-1]

    def _order(self, batches: Batches) -> Any:
        """Returns `batches` once in order, and then shuffled, which a partial cache needs."""
        import numpy as np

        table, rng = np.array(batches, np.int64), np.random.default_rng(0)
        is_shuffled = self.loader._settings["shuffle"]
        mixed = table.ravel() if is_shuffled else table
        passes = [rng.permutation(mixed).ravel() for _ in range(_MIN_EPOCH_SAMPLES // table.size)]
        return np.concatenate([table.ravel(), *passes])

    def _timed(self, collate: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def timed(batch: Any) -> Any:
            start = time.monotonic()
            result = collate(batch)
            self.collate_seconds.append(time.monotonic() - start)
            return result

        return timed

    def _ops_with_common_pool(self) -> list[Operator]:
        """Returns the operators with a named Ray pool, so that all trials use the same workers."""
        ops = list(self.loader.ops)
        if (place := ray_place(self.loader)) is None:
            return ops
        place = dataclasses.replace(place, pool=place.pool or self._pool)
        return [declared.On(place, vars(ops[0])["_arguments"]["ops"]), *ops[1:]]


def ray_place(loader: Loader) -> Ray | None:
    """Returns the loader's `Ray`, if any, with "auto" replaced by its current number of workers."""
    if (spec := loader._engine.ray_place()) is None:
        return None
    place = Ray._from_spec(spec)
    if place.workers != "auto":
        return place
    return dataclasses.replace(place, workers=max(loader.stats()["workers"], 1))


def place_names(loader: Loader) -> list[str]:
    """Returns where each step runs: "cpu", "Processes", "cuda", "Pim" or "Ray"."""
    places = (place for _, place in placed_steps(loader.ops))
    return [p["type"] if isinstance(p, dict) else p.partition(":")[0] for p in places]
