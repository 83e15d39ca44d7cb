"""The iterators over a loader. src/order/position.h has the rules by which they move it."""

import math
import signal
import traceback
import weakref
import zlib
from typing import TYPE_CHECKING, Any

from feedline._hints import EMPTY_EPOCH, EMPTY_PASS, is_from
from feedline._samples import NativeBatch
from feedline._waiting import wait_for_batch
from feedline.errors import ConfigError, DataError
from feedline.integrations.accelerate import refuse_under_accelerate
from feedline.integrations.batch_format import PADDING_NEEDS_INDEX
from feedline.integrations.distributed import Rendezvous, has_other_ranks
from feedline.samplers import Sampler
from feedline.sources import Subset
from feedline.sources._base import describe_size

if TYPE_CHECKING:
    from feedline.loader import Loader


class EpochIterator:
    """Yields one epoch's batches. Unlike a generator, it can continue after raising an error."""

    _loop: int | None = None

    def __init__(self, loader: "Loader") -> None:
        refuse_under_accelerate(loader._settings["world_size"])
        self._loader = loader
        self._engine = loader._engine
        self._pass = self._engine.begin_iteration()
        loader._sync_length()
        if loader._transport:
            loader._transport.refresh(loader._source, loader._ops)
        if loader._engine is not self._engine:
            self._engine = loader._engine
            self._pass = self._engine.begin_iteration()
        self._python = loader._python
        self._is_new = True
        self._has_padding = False
        self._rendezvous: Rendezvous | None = None

    def __del__(self) -> None:
        if self._loop is not None:
            self._python.end_loop(self._loop)

    def __iter__(self) -> "EpochIterator":
        return self

    def __next__(self) -> Any:
        try:
            batch = self._next()
        except StopIteration:
            raise
        except BaseException:
            self._engine.put_back(self._pass)
            raise
        # Python runs no signal handler between these two lines. So the position advances past a
        # batch only if that batch is returned.
        self._pass.is_in_transit = False
        return batch

    def leave_epoch_open(self) -> None:
        """Makes the loader's next iterator continue from where this one stops."""
        self._pass.is_continued = True

    def _next(self) -> Any:
        # The workers have pushed this thread's code out of the processor's caches, which makes each
        # call here cost microseconds. So it makes only those that this batch needs.
        loader, is_first = self._loader, self._is_new
        if is_first:
            self._has_padding = _check_padding(loader)
            loader._warnings.before_epoch(loader)
            self._rendezvous = _rendezvous_for(loader)
            if self._rendezvous:
                weakref.finalize(self, self._rendezvous.leave).atexit = False
            self._loop = self._python.begin_loop()
            self._is_new = False
        formatter, warnings = loader._formatter, loader._warnings
        try:
            if self._python.has_workers:
                native = self._wait_with_workers(is_first)
            else:
                native = wait_for_batch(
                    loader, self._engine.next, self._pass, formatter.dlpack, stacklevel=4
                )
        except DataError:
            self._meet_other_ranks(is_first)
            raise
        if is_first or native is None or loader._transport or warnings.warn_on_replacement:
            warnings.after_wait(loader, is_first=is_first, is_end=native is None)
        if native is None:
            raise StopIteration
        if self._rendezvous:
            self._meet_other_ranks(is_first)
        if not formatter.changes_batches:
            return native
        try:
            return formatter(native, must_use_index=self._has_padding)
        except Exception as error:
            # If `collate` raises, the batch is skipped, like one with a bad sample.
            if not isinstance(error, MemoryError) and not _is_from_signal_handler(error):
                self._pass.is_in_transit = False
            raise

    def _wait_with_workers(self, is_first: bool) -> NativeBatch | None:
        loader = self._loader
        if self._pass.is_finished:  # Only the end is left to report, which needs no workers.
            loader._call_engine(self._engine.next, self._pass, False, math.inf)
            return None
        try:
            with self._python.lending_generators(is_first_batch=is_first):
                return wait_for_batch(
                    loader, self._engine.next, self._pass, loader._formatter.dlpack, stacklevel=5
                )
        finally:
            if self._pass.is_finished:
                self._python.end_loop()

    def _meet_other_ranks(self, is_first_batch: bool) -> None:
        if self._rendezvous and self._pass.is_finished:
            self._rendezvous.finish()
        elif self._rendezvous and not is_first_batch:  # One batch is only a peek.
            self._rendezvous.arrive()


class EndlessIterator:
    """Yields the batches of one epoch after another, without end."""

    def __init__(self, loader: "Loader", *, leaves_epoch_open: bool) -> None:
        self._loader = loader
        self._leaves_epoch_open = leaves_epoch_open
        self._begin_epoch()

    def __iter__(self) -> "EndlessIterator":
        return self

    def __next__(self) -> Any:
        is_whole_epoch = False
        while True:
            try:
                return self.epoch.__next__()
            except StopIteration:
                pass
            if self._loader._engine.has_length():
                if len(self._loader) == 0:
                    raise ConfigError(f"repeat: {EMPTY_EPOCH}")
            elif is_whole_epoch:
                raise ConfigError(f"repeat: {EMPTY_PASS}")
            self._begin_epoch()
            is_whole_epoch = True

    def _begin_epoch(self) -> None:
        self.epoch = EpochIterator(self._loader)
        if self._leaves_epoch_open:
            self.epoch.leave_epoch_open()


def _check_padding(loader: "Loader") -> bool:
    """Raises ConfigError if `fields=` would hide that some samples are padding.

    It runs before a loop's first batch, so that all ranks raise together. Returns whether `collate`
    will get padding that the user has not asked for.
    """
    formatter = loader._formatter
    if formatter.gives_dicts or not loader._call_engine(loader._engine.pads):
        return False
    if formatter.hides_index:
        raise ConfigError(PADDING_NEEDS_INDEX.format("add it to fields="))
    return str(loader._settings["last"]).lower() != "pad"


def _rendezvous_for(loader: "Loader") -> Rendezvous | None:
    """Returns the check that all ranks run the coming loop, or None if none is needed.

    It is not needed with one rank, or if the user has said which ranks take part.
    """
    settings, engine = loader._settings, loader._engine
    if settings["rank"] is not None or settings["world_size"] == 1 or not has_other_ranks():
        return None
    position, order = loader._call_engine(engine.upcoming_position_and_order)
    loop = f"{describe_size(loader._source)} in batches of {loader.batch_size} from {position} on"
    if settings["epoch_size"]:
        loop += f", with epoch_size={settings['epoch_size']}"
    sampler = settings["sampler"]
    if settings["shuffle"] or (isinstance(sampler, Sampler) and sampler._spec.get("shuffle", True)):
        loop += f", in epoch {engine.upcoming_epoch()} with the seed {engine.seed(False)}"
    steps = [type(op).__name__ for op in loader.ops]
    config_hash = zlib.crc32(repr((steps, order, _hash_of_subset_indices(loader.dataset))).encode())
    return Rendezvous(f"{loop}, and the hash {config_hash:08x} of its steps, subset and sampler")


def _hash_of_subset_indices(source: Any) -> int | None:
    """Only the indices are hashed, since synthetic samples may differ between ranks."""
    import numpy as np

    if isinstance(source, Subset) and hasattr(source, "_parts"):
        return zlib.crc32(source._parts[1].tobytes())
    if is_from(source, "torch.utils.data") and hasattr(source, "indices"):
        return zlib.crc32(np.asarray(source.indices, np.int64).tobytes())
    return None


def _is_from_signal_handler(error: Exception) -> bool:
    handlers = {getattr(signal.getsignal(n), "__code__", None) for n in signal.valid_signals()}
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))
