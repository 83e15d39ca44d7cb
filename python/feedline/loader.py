"""The loader."""

import atexit
import contextlib
import functools
import math
import os
import sys
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeVar, cast

from feedline import _core, samplers, sources, storage
from feedline._arguments import jsonable
from feedline._hints import refuse_unknown
from feedline._iterators import EndlessIterator, EpochIterator
from feedline._loader_warnings import LoaderWarnings
from feedline._messages import brief, printable_lines, warn
from feedline._operator import Operator, check_operators, maps_in
from feedline._orders import fixed_order, sample_epoch
from feedline._samples import NativeBatch
from feedline._spec_text import parse_spec
from feedline._steps import as_operator, differ_only_in_places
from feedline.cache import Cache
from feedline.errors import ConfigError, DataError, DeviceError, Error
from feedline.integrations.batch_format import BatchFormatter
from feedline.integrations.distributed import framework_world
from feedline.integrations.jax_gpu import default_gpu
from feedline.sources._base import Dataset, warn_about
from feedline.sources._datasets import as_source, python_datasets
from feedline.workers.callbacks import Callback, attach_cause
from feedline.workers.global_generators import global_generator_states
from feedline.workers.ray import require_ray
from feedline.workers.serial_thread import serial_thread

if TYPE_CHECKING:
    from feedline.workers.ray.transport import RayTransport

_T = TypeVar("_T")
_Sampler = samplers.Sampler | Sequence[int] | Callable[[int], Iterable[int]]
# To replace one of these makes another pipeline, and not the same one in another setting.
_OWN_SEED_SETTINGS = {"source", "ops", "sampler", "shuffle", "batch_size"}
_LONG_WAIT_SECONDS = 30.0
_open_loaders: "weakref.WeakSet[Loader]" = weakref.WeakSet()


class Loader:
    """Prepares batches on its own threads. Each `for` loop over it runs one epoch.

    Args:
        source: A source, or any object with `__len__` and `__getitem__`.
        ops: The operators to apply to each sample, in order.
        batch_size: Samples in a batch on this rank.
        shuffle: Whether each epoch is a new permutation of the whole source.
        seed: Decides the order and every random draw. Give all ranks the same. By default each
            loader gets another, which is the same on every rank and in every run.
        sampler: The global order instead: `Weighted`, `RepeatedAugmentation`, `Buckets`, `Blocks`,
            indices, or a function from the epoch to indices that gives every rank the same.
        last: What becomes of the last, incomplete step: "partial", "drop" or "pad".
        drop_last: The same as `last="drop"`.
        rank: By default from `torch.distributed` or the launcher, at the first batch.
        world_size: The same.
        threads: By default this rank's share of the cores.
        prefetch: How many batches to keep ready. By default the loader chooses.
        framework: "numpy", "torch" or "jax"; or "dlpack", for any other's `from_dlpack`.
        fields: Yield a tuple of these fields instead of a dict.
        collate: Yield what this makes of the dict.
        device: Where batches are delivered. "cpu", "cuda" for the current GPU, or "cuda:1".
        gpu_memory: The most that it takes of a GPU, not counting the batches that you hold.
        on_error: "raise" for a bad sample, or "replace" it with another.
        max_error_rate: With "replace", the share of an epoch's samples that may be bad.
        timeout: The seconds to wait for a batch before raising. By default there is no limit.
        cache: A `Cache`, to keep samples in memory or on a local disk.
        read_ahead: The most reads in flight ahead of the workers, or 0. By default as many as slow
            storage needs. A dataset of your own is read ahead only if you set this.
        share: A name. Your loaders on this machine that have it, and whose batches would be equal,
            prepare each batch once for all.
        share_memory: The most that those loaders take together, for batches on their way.
    """

    batch_sampler = None  # Lightning reads this from whatever has a `sampler`.

    def __init__(
        self,
        source: Dataset,
        ops: Sequence[Operator] = (),
        *,
        batch_size: int,
        shuffle: bool = False,
        seed: int | None = None,
        sampler: _Sampler | None = None,
        last: Literal["partial", "drop", "pad"] = "partial",
        drop_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        threads: int | None = None,
        prefetch: int | None = None,
        framework: Literal["numpy", "torch", "jax", "dlpack"] = "numpy",
        fields: Sequence[str] | None = None,
        collate: Callable[[dict[str, Any]], Any] | None = None,
        device: object = "cpu",
        gpu_memory: int | str = "2GB",
        on_error: Literal["raise", "replace"] = "raise",
        max_error_rate: float = 0.1,
        timeout: float | None = None,
        cache: Cache | None = None,
        read_ahead: int | None = None,
        share: str | None = None,
        share_memory: int | str = "4GB",
        **unknown: NoReturn,
    ) -> None:
        settings: dict[str, Any] = {
            "batch_size": batch_size,
            "shuffle": shuffle,
            "seed": seed,
            "last": last,
            "drop_last": drop_last,
            "rank": rank,
            "world_size": world_size,
            "threads": threads,
            "prefetch": prefetch,
            "device": str(device),
            "gpu_memory": gpu_memory,
            "on_error": on_error,
            "max_error_rate": max_error_rate,
            "timeout": timeout,
            "read_ahead": read_ahead,
            "share": share,
            "share_memory": share_memory,
        }
        settings = {key: jsonable(value, f"Loader: {key}") for key, value in settings.items()}
        serial_thread.acquire(id(self))
        self._release_serial_thread = weakref.finalize(self, serial_thread.release, id(self))
        self._dataset = source
        self._source = as_source(source, "Loader")
        self._ops = check_operators(ops, "Loader")
        self._formatter = BatchFormatter(framework, fields, collate)
        order = None
        samplers._refuse_unusable(sampler)
        if isinstance(sampler, samplers.Sampler):
            order = sampler._native
        elif callable(sampler):
            self._sampler_callback = Callback(
                "Loader: the sampler", functools.partial(sample_epoch, sampler), catch=Exception
            )
            order = self._sampler_callback.token
        elif sampler is not None:
            order = sampler = fixed_order(sampler)
        self._settings: dict[str, Any] = settings | {
            "sampler": sampler,
            "framework": framework,
            "fields": fields,
            "collate": collate,
            "cache": cache,
        }
        settings["cache"] = (
            cache._settings(self._ops)
            if isinstance(cache, Cache)
            else jsonable(cache, "Loader: cache")
        )
        refuse_unknown("Loader", unknown, self._settings)
        self._is_closed = False
        self._warnings = LoaderWarnings(self._settings)
        natives = [op._native for op in self._ops]
        is_for_gpu = settings["device"] != "cpu"
        jax_gpu = default_gpu() if is_for_gpu and framework == "jax" else None
        if jax_gpu and settings["device"] == "cuda":
            settings["device"] = jax_gpu
        self._engine_arguments = (natives, settings, order)
        self._open_engine()
        if is_for_gpu and framework == "numpy":
            raise ConfigError(
                f'Loader: NumPy has no arrays on "{device}"; '
                'pass framework="torch", "jax" or "dlpack"'
            )
        if is_for_gpu and framework == "jax" and jax_gpu is None:
            raise DeviceError(
                f'Loader: this JAX has no GPU; pip install "jax[cuda]" for "{device}"'
            )
        if (names := self._engine.field_names()) is not None:
            self._formatter.check_fields(names)
        self._transport = self._start_transport()
        _open_loaders.add(self)

    def __iter__(self) -> Iterator[Any]:
        """Iterates over the rest of the epoch, or over the next one if a loop has left this."""
        return EpochIterator(self)

    def __len__(self) -> int:
        """The number of batches in the whole epoch, which is the same on every rank."""
        if self._engine.is_between_loops():
            self._sync_length()
        return self._call_engine(self._engine.steps_per_epoch)

    def repeat(self) -> Iterator[Any]:
        """Iterates over epoch after epoch, without end. To leave it does not end the epoch."""
        return EndlessIterator(self, leaves_epoch_open=True)

    def peek(self) -> Any:
        """A copy of the next batch. The loader's position stays as it is."""
        with self._watching_global_generators():
            batch = self._wait_for_batch(self._engine.peek, self._formatter.dlpack)
        if batch is None:
            raise Error(f"peek: epoch {self.epoch} has no batch left")
        return self._formatter(batch)

    @property
    def epoch(self) -> int:
        """The epoch of the position. After a `break`, it moves on when the next loop starts."""
        return self._engine.epoch()

    @property
    def seed(self) -> int:
        """The seed that was given, or else the one that the loader has chosen."""
        return self._call_engine(self._engine.seed, True)

    def set_epoch(self, epoch: int) -> None:
        """Moves to the start of `epoch`. A position that was restored within it is kept."""
        number = jsonable(epoch, "set_epoch: epoch")
        if type(number) is not int or abs(number) >= 2**63:
            raise ConfigError(f"set_epoch: the epoch must be an integer, got {brief(epoch)}")
        self._engine.set_epoch(number)
        self._warnings.skipped_epoch = None

    def state_dict(self) -> dict[str, Any]:
        """The position, as a small dict that JSON can hold. Any rank's serves all."""
        return self._call_engine(self._engine.state, sys.exc_info()[0] is not None)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes on from `state`, with any batch size and world size."""
        if not isinstance(state, Mapping):
            raise ConfigError(f"load_state_dict: the state must be a dict, got {brief(state)}")
        self._sync_length()
        self._call_engine(self._engine.restore, jsonable(state, "load_state_dict: the state"))
        has_left_epoch = state.get("abandoned_after", 0) > 1
        self._warnings.skipped_epoch = state["epoch"] if has_left_epoch else None

    def replace(self, **settings: Any) -> "Loader":
        """A new loader with other settings, `source` or `ops`, at the start of this one's epoch.

        If no seed was given, it keeps this one's where it changes only how the same batches are
        made or delivered. A plain copy gets its own, as does one with another source, other
        operators, another sampler or another batch size.
        """
        current = {"source": self._dataset, "ops": self._ops, **self._settings}
        if "last" in settings:
            current["drop_last"] = False
        loader = Loader(**current | settings)
        loader.set_epoch(self._engine.upcoming_epoch())
        own_seed_settings = settings.keys() & {"seed", *_OWN_SEED_SETTINGS}
        if differ_only_in_places(self._ops, loader._ops):
            own_seed_settings.discard("ops")
        if settings and not own_seed_settings:
            loader._call_engine(loader._engine.adopt_seed, self.seed)
        return loader

    def spec(self) -> dict[str, Any]:
        """The source, operators and settings, as a dict that JSON can hold."""
        if self._settings["collate"] is not None:
            raise ConfigError("spec: collate has no JSON form; remove it, or pickle the loader")
        spec = self._call_engine(self._engine.spec)
        for key in ("framework", "fields", "device"):
            spec["settings"][key] = jsonable(self._settings[key], key)
        return spec

    @classmethod
    def from_spec(
        cls, spec: Mapping[str, Any] | str | os.PathLike[str], **settings: Any
    ) -> "Loader":
        """A loader from a spec: a dict, JSON text or a JSON file. `settings` override it."""
        written = jsonable(spec if isinstance(spec, Mapping) else parse_spec(spec), "spec")
        if isinstance(written, dict) and isinstance(written.setdefault("settings", {}), dict):
            collate = settings.pop("collate", None)
            cache = {"cache": settings.pop("cache")} if "cache" in settings else {}
            sampler = settings.pop("sampler", written["settings"].pop("sampler", None))
            if "drop_last" in settings and written["settings"].get("last") == "drop":
                del written["settings"]["last"]
            written["settings"] |= jsonable(settings, "from_spec: a setting")
        native, op_specs, given = _core.split_spec(written)
        warn_about(native)
        source = sources._wrap(native, written["source"]["type"])
        ops = list(map(as_operator, op_specs))
        # A spec fixes the batches, so there the seed is 0 unless it is given, or is null.
        given = {key: value for key, value in ({"seed": 0} | given).items() if value is not None}
        if isinstance(sampler, Mapping):
            sampler = samplers._from_spec(sampler)
        return cls(source, ops, sampler=sampler, collate=collate, **given | cache)

    def explain(self) -> str:
        """The compiled plan, for people. Its wording may change."""
        return printable_lines(self._call_engine(self._engine.explain))

    def stats(self) -> dict[str, Any]:
        """Counts and times since the loader was made."""
        return self._engine.statistics()

    @property
    def errors(self) -> list[DataError]:
        """The bad samples met so far, each once, in the source's order."""
        return self._engine.errors()

    @property
    def dataset(self) -> Any:
        return self._dataset

    @property
    def ops(self) -> tuple[Operator, ...]:
        return self._ops

    @property
    def batch_size(self) -> int:
        return int(self._settings["batch_size"])

    @property
    def sampler(self) -> "_SamplerView":
        """For scripts that call `loader.sampler.set_epoch(epoch)`."""
        return _SamplerView(self)

    def close(self) -> None:
        """Stops the threads and frees the prefetched batches. Dropping the loader does so too."""
        self._is_closed = True
        self._engine.close()
        self._formatter.close()
        storage.close_idle_connections()
        self._release_serial_thread()
        if self._transport:
            self._transport.close()

    def __enter__(self) -> "Loader":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        arguments = {"source": self._dataset, "ops": self._ops, **self._settings}
        state = self.state_dict()
        state.pop("source_items", None)  # The dataset goes with it, as it is now.
        return {"arguments": arguments, "state": state}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        Loader.__init__(self, **pickled["arguments"])
        self.load_state_dict(pickled["state"])

    def __repr__(self) -> str:
        return f"<Loader of {len(self._source)} samples, in batches of {self.batch_size}>"

    def _open_engine(self) -> None:
        self._engine = _core.Engine(self._source._native, *self._engine_arguments)
        self._source_size = len(self._source)
        self._uses_global_generators = False

    def _sync_length(self) -> None:
        """Between loops: starts the epoch afresh if a Python dataset has another length now."""
        if not isinstance(self._source, sources.PythonDataset) or self._is_closed:
            return
        self._source._sync_length()
        if len(self._source) == self._source_size:
            return
        old, seed = self._engine, self.seed
        self._open_engine()
        self._engine.set_epoch(old.upcoming_epoch())
        self._call_engine(self._engine.adopt_seed, seed)
        self._engine.take_over_statistics(old)
        old.close()
        if self._transport:
            self._transport.close()
            self._transport = self._start_transport()

    @contextlib.contextmanager
    def _watching_global_generators(self) -> Iterator[None]:
        """Around a loop's first batch, which is made while the user's own thread does nothing.

        Code that seeds a global generator, as to give an image and its mask the same draws, goes
        wrong if the training step draws in between. So code that touches one is never run ahead.
        """
        datasets = python_datasets(self._source)
        for dataset in datasets:
            dataset._recheck_thread_safety()
        is_serial = any(not dataset._is_thread_safe for dataset in datasets) or any(
            not step._pure for step in maps_in(self._ops)
        )
        if not is_serial or self._transport or self._uses_global_generators:
            yield
            return
        self._engine.set_on_demand(True)
        before = global_generator_states()
        try:
            yield
        finally:
            after = global_generator_states()
            self._uses_global_generators = any(after[name] != before[name] for name in before)
        self._engine.set_on_demand(self._uses_global_generators)

    def _start_transport(self) -> "RayTransport | None":
        if (place := self._engine.ray_place()) is None:
            return None
        require_ray()
        from feedline.workers.ray.transport import RayTransport

        settings = self._engine_arguments[1]
        return RayTransport(self._engine.relay(), place, self._source, self._ops, settings)

    def _wait_for_batch(self, poll: Callable[..., Any], *arguments: Any) -> NativeBatch | None:
        """Waits for the engine's next batch. A long wait brings a warning, and may time out."""
        if serial_thread.is_current():  # It is used within a dataset or a Map of another loader.
            serial_thread.detach_running_call()
        timeout = self._settings["timeout"] or math.inf
        start, patience = time.monotonic(), min(_LONG_WAIT_SECONDS, timeout)
        waited = 0.0
        while (batch := self._call_engine(poll, *arguments, patience - waited)) is False:
            cause = self._engine.describe_stall(serial_thread.callers())
            if patience == timeout:
                serial_thread.limit_running_call(patience=timeout / 2)
                raise Error(f"Loader: no batch within the timeout of {timeout:g} s: {cause}")
            warn(
                f"Loader: no batch for {patience:g} s: {cause}; timeout= would end the wait",
                stacklevel=4,
            )
            waited, patience = time.monotonic() - start, min(2 * patience, timeout)
        return cast("NativeBatch | None", batch)

    def _call_engine(self, method: Callable[..., _T], *arguments: Any) -> _T:
        """Calls the engine where it may need the rank or call the user's code."""
        if world := framework_world():
            self._engine.set_process_group(*world)
        try:
            return method(*arguments)
        except Error as error:
            attach_cause(error)
            raise
        except KeyboardInterrupt:
            serial_thread.limit_running_call()
            raise


class _SamplerView:
    def __init__(self, loader: Loader) -> None:
        self.set_epoch = loader.set_epoch


@atexit.register
def _close_all() -> None:
    # Workers may be running Python code, which they cannot do once the interpreter shuts down.
    for loader in list(_open_loaders):
        loader.close()
