"""Iterates over a loader in passes of a fixed length, which Keras and tf.data rely on."""

import itertools
from collections.abc import Iterator
from typing import Any

from feedline._hints import EMPTY_EPOCH
from feedline._iterators import EndlessIterator
from feedline.errors import ConfigError
from feedline.loader import Loader
from feedline.ops import PadBatch, Stack
from feedline.samplers import Buckets


def pads(loader: Loader) -> bool:
    return any(isinstance(op, PadBatch) for op in loader.ops)


def stacks_by_bucket(loader: Loader) -> bool:
    """Whether stacked fields may have a different shape in each bucket."""
    stacks = loader._settings["collate"] or any(isinstance(op, Stack) for op in loader.ops)
    return bool(stacks) and isinstance(loader._settings["sampler"], Buckets)


class FixedLengthPasses:
    """Each pass has `len(loader)` batches, and is normally one epoch.

    A pass that starts within an epoch continues into the next one, and the following pass starts
    where it stopped. So no batch is lost or repeated. Abandoning a pass ends its epoch.
    """

    def __init__(self, loader: Loader, owner: str) -> None:
        if not isinstance(loader, Loader):
            raise ConfigError(f"{owner}: give a feedline Loader, got {type(loader).__name__}")
        if len(loader) == 0:
            raise ConfigError(f"{owner}: {EMPTY_EPOCH}")
        self._loader = loader

    def begin(self) -> Iterator[Any]:
        stream = EndlessIterator(self._loader, leaves_epoch_open=False)
        return self._run(stream, len(self._loader))

    def _run(self, stream: EndlessIterator, length: int) -> Iterator[Any]:
        yield from itertools.islice(stream, max(length - 1, 0))
        last = next(stream)
        stream.epoch.leave_epoch_open()  # The caller may never ask for a batch after the last.
        yield last
