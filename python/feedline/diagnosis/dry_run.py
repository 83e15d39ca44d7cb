"""Tries a change to a loader on a few samples, before it is proposed."""

import contextlib
import functools
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from feedline import _core
from feedline._operator import Operator
from feedline.cache import Cache
from feedline.diagnosis.processes import host_ops
from feedline.diagnosis.trial_loaders import CPU_ONLY, ON_ITS_OWN, trial_name
from feedline.errors import DeviceError, Error
from feedline.loader import Loader
from feedline.sources import Source, Subset, prepare

_SAMPLES, _BATCH_SIZE = 8, 2
# Each sample is made this often, so that there are other draws, and a cache has hits.
_PASSES = 3


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Hides the warnings about a copy. The real loader gives those that concern the user."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def small_copy(loader: Loader, source: Source, **settings: Any) -> Loader:
    """Returns a copy of `loader` that goes through `source` in order, on the CPU."""
    usual = {"source": source, "sampler": None, "batch_size": _BATCH_SIZE, "threads": 1, "seed": 0}
    return loader.replace(**ON_ITS_OWN | CPU_ONLY | usual | {"last": "partial"} | settings)


class DryRun:
    """Each method returns why the change cannot be made, or "" if it can."""

    def __init__(self, loader: Loader, indices: Sequence[int], is_pure: bool) -> None:
        self._loader, self._is_pure = loader, is_pure
        self._indices = indices[:: max(len(indices) // _SAMPLES, 1)][:_SAMPLES]
        self._steps = host_ops(loader.ops)
        self._checked: dict[tuple[bool, object], str] = {}

    def of_order(self, steps: Sequence[Operator]) -> str:
        try:
            return self._difference(self._batches(self._samples, steps, None))
        except Error as error:
            return str(error)

    def of_remedies(self, settings: Mapping[str, Any], is_prepared: bool) -> str:
        """Tries the cache and the places in `settings`, and a prepared set."""
        cache = settings.get("cache")
        key = is_prepared, cache and (cache.after or 0)
        cache = cache and Cache("256MB", after=cache.after, name=trial_name())
        try:
            if key not in self._checked:
                self._checked[key] = self._of_storing(cache, is_prepared)
            if "ops" in settings and not self._checked[key]:
                self._check_places(settings["ops"], cache)
        except Error as error:
            return str(error)
        return self._checked[key]

    def _of_storing(self, cache: Cache | None, is_prepared: bool) -> str:
        if not (cache or is_prepared):
            return ""
        with tempfile.TemporaryDirectory(prefix="feedline-plan-") as folder, quietly():
            source = self._samples
            if is_prepared:
                source = prepare(source, self._steps, folder, on_error="keep", threads=1)
            batches = self._batches(source, self._steps, cache)
        return self._difference(batches) if self._is_pure else ""

    def _check_places(self, ops: Sequence[Operator], cache: Cache | None) -> None:
        """Builds only the engine, which checks the places. A Loader would start Ray's workers."""
        with (
            quietly(),
            small_copy(self._loader, self._samples, ops=self._steps, cache=cache) as cpu,
        ):
            settings = cpu._engine_arguments[1]
        natives = [op._native for op in ops]
        with contextlib.suppress(DeviceError):  # The resources may be another machine's.
            _core.Engine(self._loader._source._native, natives, settings, None).close()

    @functools.cached_property
    def _samples(self) -> Source:
        return Subset(self._loader._source._without_weights, self._indices)

    @functools.cached_property
    def _expected(self) -> list[object]:
        return self._batches(self._samples, self._steps, None)

    def _difference(self, batches: list[object]) -> str:
        return "" if batches == self._expected else "it gave other batches"

    def _batches(
        self, source: Source, ops: Sequence[Operator], cache: Cache | None
    ) -> list[object]:
        with quietly(), small_copy(self._loader, source, ops=ops, cache=cache) as copy:
            copy.set_epoch(0)
            return [_summary(batch) for _ in range(_PASSES) for batch in copy]


def _summary(value: Any) -> object:
    """Returns something small that is equal only for equal batches."""
    if isinstance(value, Mapping):
        return {name: _summary(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_summary, value))
    if hasattr(value, "tobytes"):
        return value.dtype.name, value.shape, hash(value.tobytes())
    return repr(value)
