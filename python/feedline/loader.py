"""The loader."""

import atexit
import functools
import os
import reprlib
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeVar

from feedline import _core, samplers, sources
from feedline._arguments import indices, plain
from feedline._callbacks import Callback, attach_cause
from feedline._frameworks import Presenter, process_group
from feedline._hints import refuse_unknown
from feedline._jax_gpu import default_gpu
from feedline._operator import Operator, check_operators
from feedline._ray import require_ray
from feedline._spec_text import parse_spec
from feedline._steps import as_operator
from feedline.cache import Cache
from feedline.errors import ConfigError, DataError, DeviceError, Error
from feedline.sources._base import Dataset, warn_about
from feedline.sources._datasets import as_source

if TYPE_CHECKING:
    from feedline._ray.pump import Pump

_T = TypeVar("_T")
_Sampler = samplers.Sampler | Sequence[int] | Callable[[int], Iterable[int]]
_OUR_SAMPLERS = {
    "GroupedBatchSampler": "Buckets()",
    "RASampler": "RepeatedAugmentation()",
    "RepeatAugSampler": "RepeatedAugmentation()",
    "WeightedRandomSampler": "Weighted(weights, num_samples)",
}
_open_loaders: "weakref.WeakSet[Loader]" = weakref.WeakSet()


class Loader:
    """Prepares batches on its own threads. Each `for` loop over it runs one epoch.

    Args:
        source: A source, or any object with `__len__` and `__getitem__`.
        ops: The operators to apply to each sample, in order.
        batch_size: Samples in a batch on this rank.
        shuffle: Whether each epoch is a new permutation of the whole source.
        seed: Decides the order and every random draw. Give all ranks the same.
        sampler: The global order instead: `Weighted`, `RepeatedAugmentation`, `Buckets`, `Blocks`,
            indices, or a pure function from the epoch to indices.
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
        seed: int = 0,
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
            "read_ahead": read_ahead,
            "share": share,
            "share_memory": share_memory,
        }
        settings = {key: plain(value, f"Loader: {key}") for key, value in settings.items()}
        self._dataset = source
        self._source = as_source(source, "Loader")
        self._ops = check_operators(ops, "Loader")
        self._present = Presenter(framework, fields, collate)
        order = None
        samplers._refuse_unusable(sampler)
        if isinstance(sampler, samplers.Sampler):
            order = sampler._native
        elif callable(sampler):
            self._sampler_callback = Callback(
                "Loader: the sampler", functools.partial(_sample_epoch, sampler), catch=Exception
            )
            order = self._sampler_callback.token
        elif sampler is not None:
            order = sampler = _fixed_order(sampler)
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
            else plain(cache, "Loader: cache")
        )
        refuse_unknown("Loader", unknown, self._settings)
        self._warned_of: set[str] = set()
        self._may_have_problems = cache is not None or share is not None
        self._must_warn_of_substitute = str(settings["on_error"]).lower() == "replace"
        natives = [op._native for op in self._ops]
        is_for_gpu = settings["device"] != "cpu"
        jax_gpu = default_gpu() if is_for_gpu and framework == "jax" else None
        if jax_gpu and settings["device"] == "cuda":
            settings["device"] = jax_gpu
        self._engine = _core.Engine(self._source._native, natives, settings, order)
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
            self._present.check_fields(names)
        for message in self._engine.warnings():
            warnings.warn(message, stacklevel=2)
        self._pump = self._start_pump(settings)
        _open_loaders.add(self)

    def __iter__(self) -> Iterator[Any]:
        """Iterates over the rest of the epoch, or the next one if an iterator left this midway."""
        return _Epoch(self)

    def __len__(self) -> int:
        """The number of batches in the whole epoch, which is the same on every rank."""
        return self._use(self._engine.steps_per_epoch)

    def repeat(self) -> Iterator[Any]:
        """Iterates over epoch after epoch, without end."""
        return _Endless(self)

    def peek(self) -> Any:
        """A copy of the next batch. The loader's position stays as it is."""
        batch = self._use(self._engine.peek, self._present.dlpack)
        if batch is None:
            raise Error(f"peek: epoch {self.epoch} has no batch left")
        return self._present(batch)

    @property
    def epoch(self) -> int:
        """The epoch of the position. After a `break`, it moves on when the next loop starts."""
        return self._engine.epoch()

    def set_epoch(self, epoch: int) -> None:
        """Moves to the start of `epoch`. A position that was restored within it is kept."""
        number = plain(epoch, "set_epoch: epoch")
        if type(number) is not int or abs(number) >= 2**63:
            raise ConfigError(f"set_epoch: the epoch must be an integer, got {reprlib.repr(epoch)}")
        self._engine.set_epoch(number)

    def state_dict(self) -> dict[str, Any]:
        """The position, as a small dict that JSON can hold. Any rank's serves all."""
        return self._engine.state()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes on from `state`, with any batch size and world size."""
        if not isinstance(state, Mapping):
            raise ConfigError(
                f"load_state_dict: the state must be a dict, got {reprlib.repr(state)}"
            )
        self._use(self._engine.restore, plain(state, "load_state_dict: the state"))

    def replace(self, **settings: Any) -> "Loader":
        """A new loader, at the start of epoch 0, with other settings, `source` or `ops`."""
        current = {"source": self._dataset, "ops": self._ops, **self._settings}
        if "last" in settings:
            current["drop_last"] = False
        return Loader(**current | settings)

    def spec(self) -> dict[str, Any]:
        """The source, operators and settings, as a dict that JSON can hold."""
        if self._settings["collate"] is not None:
            raise ConfigError("spec: collate has no JSON form; remove it, or pickle the loader")
        spec = self._engine.spec()
        for key in ("framework", "fields", "device"):
            spec["settings"][key] = plain(self._settings[key], key)
        return spec

    @classmethod
    def from_spec(
        cls, spec: Mapping[str, Any] | str | os.PathLike[str], **settings: Any
    ) -> "Loader":
        """A loader from a spec: a dict, JSON text or a JSON file. `settings` override it."""
        written = plain(spec if isinstance(spec, Mapping) else parse_spec(spec), "spec")
        if isinstance(written, dict) and isinstance(written.setdefault("settings", {}), dict):
            collate = settings.pop("collate", None)
            cache = {"cache": settings.pop("cache")} if "cache" in settings else {}
            sampler = settings.pop("sampler", written["settings"].pop("sampler", None))
            if "drop_last" in settings and written["settings"].get("last") == "drop":
                del written["settings"]["last"]
            written["settings"] |= plain(settings, "from_spec: a setting")
        native, op_specs, given = _core.split_spec(written)
        warn_about(native)
        source = sources._wrap(native, written["source"]["type"])
        ops = list(map(as_operator, op_specs))
        given = {key: value for key, value in given.items() if value is not None}
        if isinstance(sampler, Mapping):
            sampler = samplers._from_spec(sampler)
        return cls(source, ops, sampler=sampler, collate=collate, **given | cache)

    def explain(self) -> str:
        """The compiled plan, for people. Its wording may change."""
        return self._use(self._engine.explain)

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
        self._engine.close()
        self._present.close()
        if self._pump:
            self._pump.close()

    def __enter__(self) -> "Loader":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        arguments = {"source": self._dataset, "ops": self._ops, **self._settings}
        return {"arguments": arguments, "state": self.state_dict()}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        Loader.__init__(self, **pickled["arguments"])
        self.load_state_dict(pickled["state"])

    def __repr__(self) -> str:
        return f"<Loader of {len(self._source)} samples, in batches of {self.batch_size}>"

    def _start_pump(self, settings: dict[str, Any]) -> "Pump | None":
        if (place := self._engine.ray_place()) is None:
            return None
        require_ray()
        from feedline._ray.pump import Pump

        return Pump(self._engine.relay(), place, self._source, self._ops, settings)

    def _warn_of_first_substitute(self) -> None:
        if self._must_warn_of_substitute and (errors := self.errors):
            self._must_warn_of_substitute = False
            warnings.warn(f"replaced {errors[0]} (loader.errors lists any others)", stacklevel=3)

    def _warn_if_empty(self) -> None:
        if len(self) == 0:
            warnings.warn(
                f"Loader: the epoch has no batch, from a source of length {len(self._source)} with "
                f"batch_size={self.batch_size}; check the source, the sampler, the ranks and last=",
                stacklevel=3,
            )

    def _warn_of_slow_index(self) -> None:
        if "index" not in self._warned_of and (problem := self._engine.index_problem()):
            self._warned_of.add("index")
            warnings.warn(f"some JPEGs will stay slower to load, since {problem}", stacklevel=3)

    def _warn_of_problems(self, ask_engine: bool) -> None:
        problems = self._engine.problems() if ask_engine and self._may_have_problems else []
        while self._pump and self._pump.warnings:
            problems.append(self._pump.warnings.popleft())
        for problem in problems:
            if problem not in self._warned_of:
                self._warned_of.add(problem)
                warnings.warn(problem, stacklevel=3)

    def _use(self, method: Callable[..., _T], *arguments: Any) -> _T:
        """Calls the engine where it may need the rank or call the user's code."""
        if group := process_group():
            self._engine.set_process_group(*group)
        try:
            return method(*arguments)
        except Error as error:
            attach_cause(error)
            raise


class _Epoch:
    """Not a generator, so that it can go on after a bad sample."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._pass = loader._engine.begin_pass()
        self._is_new = True

    def __iter__(self) -> "_Epoch":
        return self

    def __next__(self) -> Any:
        loader = self._loader
        is_first, self._is_new = self._is_new, False
        if is_first:
            loader._warn_if_empty()
        batch = loader._use(loader._engine.next, self._pass, loader._present.dlpack)
        loader._warn_of_problems(ask_engine=is_first or batch is None)
        if batch is None:
            loader._warn_of_slow_index()
            raise StopIteration
        loader._warn_of_first_substitute()
        return loader._present(batch)


class _Endless:
    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._epoch = iter(loader)

    def __iter__(self) -> "_Endless":
        return self

    def __next__(self) -> Any:
        while True:
            for batch in self._epoch:
                return batch
            if len(self._loader) == 0:
                raise ConfigError("repeat: an epoch has no batch; lower batch_size, or drop none")
            self._epoch = iter(self._loader)


class _SamplerView:
    def __init__(self, loader: Loader) -> None:
        self.set_epoch = loader.set_epoch


def _fixed_order(sampler: Any) -> Any:
    for kind in type(sampler).__mro__:
        if kind.__name__ == "DistributedSampler":
            raise ConfigError(
                "Loader: it shards by itself; remove the DistributedSampler and pass shuffle=True"
            )
        if ours := _OUR_SAMPLERS.get(kind.__name__):
            raise ConfigError(f"Loader: in place of the {kind.__name__}, pass feedline's {ours}")
    if isinstance(sampler, Iterable) and not hasattr(sampler, "__getitem__"):
        raise ConfigError(
            f"Loader: a {type(sampler).__name__} cannot be repeated for certain on another rank or "
            "after a restart; use shuffle=, a list of indices, or a function that seeds its own "
            "generator, as in lambda epoch: numpy.random.default_rng(epoch).permutation(n)"
        )
    return indices(sampler, "Loader: sampler")


def _sample_epoch(sampler: Callable[[int], Iterable[int]], epoch: int) -> Any:
    return indices(sampler(epoch), "its result")


@atexit.register
def _close_all() -> None:
    # Workers may be running Python code, which they cannot do once the interpreter shuts down.
    for loader in list(_open_loaders):
        loader.close()
