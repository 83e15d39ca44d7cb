"""The iterators over a loader. src/engine/position.h has the rules by which they move it."""

import signal
import traceback
from typing import TYPE_CHECKING, Any

from feedline._ranks import Rendezvous, has_other_ranks
from feedline.errors import ConfigError, DataError
from feedline.samplers import Sampler

if TYPE_CHECKING:
    from feedline.loader import Loader


class EpochIterator:
    """One epoch's batches. It is no generator, so that it can go on after a bad sample."""

    def __init__(self, loader: "Loader") -> None:
        self._loader = loader
        self._engine = loader._engine
        self._pass = self._engine.begin_pass()
        loader._follow_length()
        if loader._pump:
            loader._pump.refresh(loader._source, loader._ops)
        if loader._engine is not self._engine:
            self._engine = loader._engine
            self._pass = self._engine.begin_pass()
        self._is_new = True
        self._rendezvous: Rendezvous | None = None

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
        # Python runs no signal handler between these two lines. So the position passes a batch
        # only if the batch is returned.
        self._pass.is_in_transit = False
        return batch

    def leave_epoch_open(self) -> None:
        """Makes the loader's next iterator go on from where this one stops."""
        self._pass.is_continued = True

    def _next(self) -> Any:
        loader, is_first = self._loader, self._is_new
        if is_first:
            _refuse_hidden_padding(loader)
            loader._notices.before_epoch(loader)
            self._rendezvous = _rendezvous_for(loader)
            self._is_new = False
        try:
            native = loader._await(self._engine.next, self._pass, loader._present.dlpack)
        except DataError:
            self._meet_other_ranks(is_first)
            raise
        loader._notices.after_wait(loader, is_first=is_first, is_end=native is None)
        if native is None:
            raise StopIteration
        self._meet_other_ranks(is_first)
        try:
            return loader._present(native)
        except Exception as error:
            # A batch that `collate` refuses is passed, as one with a bad sample is.
            if not isinstance(error, MemoryError) and not _is_from_signal_handler(error):
                self._pass.is_in_transit = False
            raise

    def _meet_other_ranks(self, is_first_batch: bool) -> None:
        if self._rendezvous and self._pass.is_finished:
            self._rendezvous.finish()
        elif self._rendezvous and not is_first_batch:  # That alone is only a look at the data.
            self._rendezvous.arrive()


class EndlessIterator:
    """Epoch after epoch."""

    def __init__(self, loader: "Loader", *, leaves_epoch_open: bool) -> None:
        self._loader = loader
        self._leaves_epoch_open = leaves_epoch_open
        self._begin_epoch()

    def __iter__(self) -> "EndlessIterator":
        return self

    def __next__(self) -> Any:
        while True:
            for batch in self.epoch:
                return batch
            if len(self._loader) == 0:
                raise ConfigError("repeat: an epoch has no batch; lower batch_size, or drop none")
            self._begin_epoch()

    def _begin_epoch(self) -> None:
        self.epoch = EpochIterator(self._loader)
        if self._leaves_epoch_open:
            self.epoch.leave_epoch_open()


def _refuse_hidden_padding(loader: "Loader") -> None:
    """Before a loop's first batch, so that all ranks refuse alike."""
    if loader._present.hides_index and loader._use(loader._engine.pads):
        raise ConfigError(
            'Loader: some batch needs padding, which only the field "index" tells from real '
            "samples; add it to fields= and pass over the rows where it is -1, or choose a last= "
            "and batch_size that need no padding"
        )


def _rendezvous_for(loader: "Loader") -> Rendezvous | None:
    """For the coming loop, unless the user has said which ranks take part."""
    settings = loader._settings
    if settings["rank"] is not None or settings["world_size"] == 1 or not has_other_ranks():
        return None
    loop = [len(loader._source), loader.batch_size, [type(op).__name__ for op in loader.ops]]
    sampler = settings["sampler"]
    if settings["shuffle"] or (isinstance(sampler, Sampler) and sampler._spec.get("shuffle", True)):
        loop += [loader._engine.seed(False), loader._engine.upcoming_epoch()]
    return Rendezvous(repr(loop))


def _is_from_signal_handler(error: Exception) -> bool:
    handlers = {getattr(signal.getsignal(n), "__code__", None) for n in signal.valid_signals()}
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))
