"""The `Loader`, which connects a source and its operators to the engine."""

import atexit
import contextlib
import functools
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeVar

from feedline import _core, samplers, sources, storage
from feedline._arguments import jsonable
from feedline._hints import refuse_unknown
from feedline._iterators import EndlessIterator, EpochIterator
from feedline._loader_warnings import LoaderWarnings
from feedline._messages import brief, printable_lines
from feedline._operator import Operator, check_operators
from feedline._orders import fixed_order, sample_epoch
from feedline._spec_text import parse_spec
from feedline._steps import as_operator, differ_only_in_places
from feedline._waiting import wait_for_batch
from feedline.cache import Cache
from feedline.errors import ConfigError, DataError, DeviceError, Error, NoLengthError
from feedline.integrations.accelerate import refuse_trainer, refuse_under_accelerate
from feedline.integrations.batch_format import BatchFormatter
from feedline.integrations.distributed import framework_world
from feedline.integrations.jax_gpu import default_gpu
from feedline.integrations.lightning import watch_fetcher
from feedline.integrations.stream_states import StreamStates
from feedline.sources._base import Dataset, describe_size, warn_about
from feedline.sources._datasets import as_source
from feedline.storage.urls import is_url
from feedline.workers.callbacks import Callback, attach_cause
from feedline.workers.python_code import PythonCode
from feedline.workers.ray import require_ray
from feedline.workers.serial_thread import serial_thread

if TYPE_CHECKING:
    from feedline.workers.ray.transport import RayTransport

_T = TypeVar("_T")
_Sampler = samplers.Sampler | Sequence[int] | Callable[[int], Iterable[int]]
# If `replace` changes one of these, the new loader is a different pipeline with its own seed.
_OWN_SEED_SETTINGS = {"source", "ops", "sampler", "shuffle", "batch_size"}
_open_loaders: "weakref.WeakSet[Loader]" = weakref.WeakSet()


class Loader:
    """Reads samples, applies operators to them and yields batches, like a PyTorch `DataLoader`.

    Each `for` loop over a loader runs one epoch. A batch is a dict with an entry for each field of
    the samples, and "index", their indices in the source. The work runs on threads, ahead of the
    loop. The loader splits each epoch among the ranks by itself, so it needs no
    `DistributedSampler` and no call to `set_epoch`.

    Args:
        source: A feedline source, or any object with `__len__` and `__getitem__`. Worker
            processes read such a dataset; see `PythonDataset`.
        ops: The operators to apply to each sample, in order.
        batch_size: The number of samples in a batch on this rank.
        shuffle: Whether each epoch is a new permutation of the whole source.
        seed: Decides the order and every random draw. Give all ranks the same seed. By default each
            loader chooses its own, which is the same on every rank and in every run.
        sampler: Decides the order instead of `shuffle`, for all ranks together. It is `Weighted`,
            `RepeatedAugmentation`, `Buckets`, `Blocks`, a list of indices, or a function from the
            epoch to indices that returns the same on every rank.
        epoch_size: The number of samples in an epoch, for all ranks together. Each epoch then goes
            on where the last one has stopped. By default an epoch is one pass over the source. A
            stream needs it if there are several ranks.
        shuffle_buffer: The number of samples through which each rank shuffles a stream. By default
            1,000, or fewer if they would take over 512 MB.
        last: What to do if the samples do not fill the epoch's last batches: yield them "partial",
            "drop" them, or "pad" them with repeated samples whose index is -1.
        drop_last: If True, the same as `last="drop"`.
        rank: This process's rank. By default it is taken at the first batch from
            `torch.distributed`, `jax.distributed` or the launcher's environment variables.
        world_size: The number of ranks, by default found like `rank`. Pass 1 to load all samples on
            one rank of a distributed job.
        threads: The number of worker threads, and of worker processes for a Python dataset. By
            default this rank's part of the cores.
        prefetch: How many batches to keep ready. By default the loader chooses.
        framework: The type of a batch's arrays: "numpy", "torch" or "jax"; or "dlpack", for the
            `from_dlpack` of any other library.
        fields: If given, each batch is a tuple of these fields instead of a dict.
        collate: A function that takes the whole batch as a dict, and returns what to yield. It runs
            on the thread of your loop.
        pin_memory: Whether batches are built in page-locked memory, from which a GPU copies faster.
            It needs `framework="torch"`.
        device: Where batches are delivered: "cpu", "cuda" for the current GPU, or a GPU such as
            "cuda:1".
        gpu_memory: The most GPU memory that the loader uses, not counting the batches that you
            hold. A size such as "2GB", or a number of bytes.
        on_error: What to do with a bad sample: "raise" a `DataError`, or "replace" it with another
            sample, whose index is then -1.
        max_error_rate: With `on_error="replace"`, the fraction of an epoch's samples that may be
            bad before the loader raises after all.
        timeout: The seconds to wait for a batch before raising `Error`. By default there is no
            limit.
        cache: A `Cache`, to keep samples in memory or on a local disk.
        read_ahead: The most reads in flight ahead of the worker threads, or 0 for none. By default
            as many as slow storage needs. A Python dataset is read ahead only if you set this.
        share: A name. Your loaders on this machine that have the same name, and whose batches would
            be equal, make each batch only once between them.
        share_memory: The most memory that those loaders use together to pass batches on.
        index_file: The path or URL of a file that `feedline index --output` has written. One that
            `feedline index --save` has put in the dataset's folder is found without this.

    Raises:
        ConfigError: If an argument is invalid, or the operators do not fit the source's fields.
        DeviceError: If a GPU, the DPUs or the Ray cluster is missing.

    Examples:
        ```python
        import feedline as fl

        ops = [fl.DecodeImage(), fl.RandomResizedCrop(224), fl.ToTensor()]
        source = fl.ImageFolder("imagenet/train")
        loader = fl.Loader(source, ops, batch_size=64, shuffle=True, framework="torch")
        for batch in loader:
            step(batch["image"], batch["label"])
        ```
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
        epoch_size: int | None = None,
        shuffle_buffer: int | None = None,
        last: Literal["partial", "drop", "pad"] = "partial",
        drop_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        threads: int | None = None,
        prefetch: int | None = None,
        framework: Literal["numpy", "torch", "jax", "dlpack"] = "numpy",
        fields: Sequence[str] | None = None,
        collate: Callable[[dict[str, Any]], Any] | None = None,
        pin_memory: bool = False,
        device: object = "cpu",
        gpu_memory: int | str = "2GB",
        on_error: Literal["raise", "replace"] = "raise",
        max_error_rate: float = 0.1,
        timeout: float | None = None,
        cache: Cache | None = None,
        read_ahead: int | None = None,
        share: str | None = None,
        share_memory: int | str = "4GB",
        index_file: str | os.PathLike[str] | None = None,
        **unknown: NoReturn,
    ) -> None:
        settings: dict[str, Any] = {
            "batch_size": batch_size,
            "shuffle": shuffle,
            "seed": seed,
            "epoch_size": epoch_size,
            "shuffle_buffer": shuffle_buffer,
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
            "index_file": index_file,
        }
        settings = {key: jsonable(value, f"Loader: {key}") for key, value in settings.items()}
        if is_url(path := settings["index_file"]):
            # Pickles and Ray workers get the settings, which must therefore hold no credentials.
            settings["index_file"] = _core.index_url_for_spec(path)
        elif isinstance(path, str) and path:
            # Workers, and this loader's copies, may have another working directory.
            settings["index_file"] = os.path.abspath(os.path.expanduser(path))
        serial_thread.acquire(id(self))
        self._release_serial_thread = weakref.finalize(self, serial_thread.release, id(self))
        self._dataset = source
        self._ops = check_operators(ops, "Loader")
        self._source = as_source(source, "Loader", self._ops)
        self._formatter = BatchFormatter(framework, fields, collate, pin_memory)
        is_stream = self._source._native.is_stream()
        self._formatter.may_narrow_index = is_stream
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
            "pin_memory": pin_memory,
            "cache": cache,
        }
        settings["cache"] = (
            cache._settings(self._ops)
            if isinstance(cache, Cache)
            else jsonable(cache, "Loader: cache")
        )
        refuse_unknown("Loader", unknown, self._settings)
        self._is_closed = False
        self._warnings = LoaderWarnings(self._settings, is_stream)
        self._is_caller_ahead: Callable[[], bool] | None = None
        self._stream_states = None
        if is_stream and world_size != 1:
            kinds = [type(op).__name__ for op in self._ops]
            self._stream_states = StreamStates(
                f"{self._source!r} {kinds} {batch_size} {epoch_size}"
            )
        natives = [op._native for op in self._ops]
        is_for_gpu = settings["device"] != "cpu"
        if is_for_gpu and pin_memory:
            raise ConfigError(f'Loader: batches on "{device}" need no pin_memory; leave it out')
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
        """Returns an iterator over one epoch's batches. An earlier iterator becomes invalid.

        It starts at the loader's position, which is within an epoch after `load_state_dict`.
        Leaving a loop early ends its epoch, except that taking a single batch, as
        `next(iter(loader))` does, consumes nothing the first time.

        Raises:
            DataError: From `next`, for a batch with a bad sample. The iterator can continue.
        """
        self._is_caller_ahead = watch_fetcher()
        return EpochIterator(self)

    def __len__(self) -> int:
        """Returns the number of batches in a whole epoch, which is the same on every rank.

        Raises:
            TypeError: For a stream without `epoch_size`.
        """
        refuse_trainer()
        if not self._engine.has_length():
            raise NoLengthError("Loader: a stream has no length, unless it is given epoch_size=")
        refuse_under_accelerate(self._settings["world_size"])
        if self._engine.is_between_loops():
            self._sync_length()
        return self._call_engine(self._engine.steps_per_epoch)

    def repeat(self) -> Iterator[Any]:
        """Returns an endless iterator over one epoch after another.

        Leaving it does not end the epoch: the next iterator continues from where it stopped.
        """
        return EndlessIterator(self, leaves_epoch_open=True)

    def peek(self) -> Any:
        """Returns a copy of the next batch, without consuming it.

        Raises:
            Error: If the epoch has no batch left.
        """
        loop = self._python.begin_loop() if self._engine.is_between_loops() else None
        with self._python.lending_generators(is_first_batch=True):
            batch = wait_for_batch(self, self._engine.peek, self._formatter.dlpack)
        if loop is not None:
            self._python.end_loop(loop)
        if batch is None:
            raise Error(f"peek: epoch {self.epoch} has no batch left")
        return self._formatter(batch)

    @property
    def epoch(self) -> int:
        """The current epoch, from 0. After a `break`, it advances when the next loop starts."""
        return self._engine.epoch()

    @property
    def seed(self) -> int:
        """The seed that was given, or else the one that the loader has chosen."""
        return self._call_engine(self._engine.seed, True)

    def set_epoch(self, epoch: int) -> None:
        """Moves to the start of an epoch. Epochs advance by themselves, so this is optional.

        Args:
            epoch: The epoch, from 0. If `load_state_dict` has restored a position within this
                epoch, that position is kept.

        Raises:
            ConfigError: If `epoch` is not a valid epoch number.
        """
        number = jsonable(epoch, "set_epoch: epoch")
        if type(number) is not int or abs(number) >= 2**63:
            raise ConfigError(f"set_epoch: the epoch must be an integer, got {brief(epoch)}")
        self._engine.set_epoch(number)
        self._warnings.skipped_epoch = None

    def state_dict(self) -> dict[str, Any]:
        """Returns the loader's position as a small JSON-compatible dict, for a checkpoint.

        The state of any one rank can restore all ranks. With a stream, call this on every rank. In
        a `torch.distributed` group, rank 0's state can then restore all; otherwise save them all.
        """
        is_ahead = self._is_caller_ahead is not None and self._is_caller_ahead()
        state = self._own_state(is_latest_unused=is_ahead)
        return self._stream_states.with_all_ranks(state) if self._stream_states else state

    def load_state_dict(self, state: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
        """Resumes from a saved position. The batch size and the world size may have changed.

        Args:
            state: What `state_dict` returned, or a list of what it returned on all ranks.

        Raises:
            ConfigError: If the state is invalid, or is from another source, seed, order or sampler.
        """
        first = state[0] if isinstance(state, list | tuple) and state else state
        if not isinstance(first, Mapping):
            raise ConfigError(f"load_state_dict: the state must be a dict, got {brief(state)}")
        self._sync_length()
        self._call_engine(self._engine.restore, jsonable(state, "load_state_dict: the state"))
        has_left_epoch = first.get("abandoned_after", 0) > 1
        loses_rest = has_left_epoch and not ("stream" in first and "epoch_size" in first)
        self._warnings.skipped_epoch = first["epoch"] if loses_rest else None

    def replace(self, **settings: Any) -> "Loader":
        """Returns a new loader with some arguments changed, at the start of this one's epoch.

        If no seed was given, the new loader keeps this one's seed where the changes affect only how
        the same batches are made or delivered. It chooses its own seed if it is a plain copy, or if
        it has another source, other operators, another order or another batch size. Once a stream
        with `epoch_size` has begun, the new loader keeps the seed, and starts at the same sample as
        this one's epoch, unless the source, the order or the rank changes.

        Args:
            **settings: Any arguments of `Loader`, including `source` and `ops`.
        """
        current = {"source": self._dataset, "ops": self._ops, **self._settings}
        if "last" in settings:
            current["drop_last"] = False
        loader = Loader(**current | settings)
        loader.set_epoch(self._engine.upcoming_epoch())
        if state := self._call_engine(self._engine.stream_state_at_epoch_start):
            if "epoch_size" in settings:
                state["position"] = 0
            if settings.get("seed") is not None and not current["shuffle"]:
                state["seed"] = loader.seed  # The seed does not decide this order.
            with contextlib.suppress(ConfigError):  # It has another stream, order or rank.
                loader.load_state_dict(state)
        own_seed_settings = settings.keys() & {"seed", *_OWN_SEED_SETTINGS}
        if differ_only_in_places(self._ops, loader._ops):
            own_seed_settings.discard("ops")
        if settings and not own_seed_settings:
            loader._call_engine(loader._engine.adopt_seed, self.seed)
        return loader

    def spec(self) -> dict[str, Any]:
        """Returns the source, operators and settings as a JSON-compatible dict, for `from_spec`.

        Raises:
            ConfigError: If the loader holds something that has no JSON form, such as Python code.
        """
        if self._settings["collate"] is not None:
            raise ConfigError("spec: collate has no JSON form; remove it, or pickle the loader")
        spec = self._call_engine(self._engine.spec)
        for key in ("framework", "fields", "device"):
            spec["settings"][key] = jsonable(self._settings[key], key)
        if self._settings["pin_memory"]:
            spec["settings"]["pin_memory"] = True
        return spec

    @classmethod
    def from_spec(
        cls, spec: Mapping[str, Any] | str | os.PathLike[str], **settings: Any
    ) -> "Loader":
        """Builds a loader from its JSON form.

        Args:
            spec: A dict as `spec` returns it, JSON text, or the path of a JSON file.
            **settings: Keyword arguments of `Loader`, which override those in the spec.

        Returns:
            The loader. Its seed is 0 if the spec does not mention one.

        Raises:
            ConfigError: If the spec cannot be read or is invalid.
        """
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
        # A spec should fix the batches, so its seed defaults to 0. Only null lets the loader
        # choose.
        given = {key: value for key, value in ({"seed": 0} | given).items() if value is not None}
        if isinstance(sampler, Mapping):
            sampler = samplers._from_spec(sampler)
        return cls(source, ops, sampler=sampler, collate=collate, **given | cache)

    def explain(self) -> str:
        """Returns a description of how the pipeline will run. Its wording may change."""
        return printable_lines(self._call_engine(self._engine.explain) + self._python.explain())

    def stats(self) -> dict[str, Any]:
        """Returns counts and times since the loader was made.

        The keys include "batches", "samples", "errors", and "wait_seconds", which is how long your
        loop has waited for batches. The loader's reference page lists them all.
        """
        return self._engine.statistics()

    @property
    def errors(self) -> list[DataError]:
        """The errors of this rank's bad samples so far, one for each, in the source's order."""
        return self._engine.errors()

    @property
    def dataset(self) -> Any:
        """The source, as it was given."""
        return self._dataset

    @property
    def ops(self) -> tuple[Operator, ...]:
        """The operators, as they were given."""
        return self._ops

    @property
    def batch_size(self) -> int:
        """The number of samples in a full batch on this rank."""
        return int(self._settings["batch_size"])

    @property
    def sampler(self) -> "_SamplerView":
        """An object with only `set_epoch`, for scripts that call `loader.sampler.set_epoch`."""
        return _SamplerView(self)

    def close(self) -> None:
        """Stops the threads and worker processes, and frees the prefetched batches.

        This also happens at the end of a `with` block, and when the loader is garbage-collected.
        """
        self._is_closed = True
        self._engine.close()
        self._python.close()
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
        state = self._own_state()
        state.pop("source_items", None)  # The pickle holds the dataset itself, as it is now.
        return {"arguments": arguments, "state": state}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        Loader.__init__(self, **pickled["arguments"])
        self.load_state_dict(pickled["state"])

    def __repr__(self) -> str:
        return f"<Loader of {describe_size(self._source)}, in batches of {self.batch_size}>"

    def _own_state(self, is_latest_unused: bool = False) -> dict[str, Any]:
        in_handler = sys.exc_info()[0] is not None
        return self._call_engine(self._engine.state, in_handler, is_latest_unused)

    def _open_engine(self) -> None:
        self._engine = _core.Engine(self._source._native, *self._engine_arguments)
        self._size_description = describe_size(self._source)
        self._python = PythonCode(self._engine, self._source, self._ops)

    def _sync_length(self) -> None:
        """Restarts the epoch if a Python dataset's length has changed. Call it between loops."""
        if not isinstance(self._source, sources.PythonDataset) or self._is_closed:
            return
        self._source._sync_length()
        if describe_size(self._source) == self._size_description:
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

    def _start_transport(self) -> "RayTransport | None":
        if (place := self._engine.ray_place()) is None:
            return None
        require_ray()
        from feedline.workers.ray.transport import RayTransport

        settings = self._engine_arguments[1]
        return RayTransport(
            self._engine.remote_executor(), place, self._source, self._ops, settings
        )

    def _call_engine(self, method: Callable[..., _T], *arguments: Any) -> _T:
        """Calls an engine method that may need the rank, or may run the user's code."""
        if world := framework_world():
            self._engine.set_process_group(*world)
        try:
            return method(*arguments)
        except Error as error:
            attach_cause(error)
            self._python.attach_cause(error)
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
