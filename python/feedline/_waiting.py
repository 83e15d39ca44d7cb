"""Waits for a loader's next batch, and explains a wait that is too long."""

import functools
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from feedline._messages import warn
from feedline._samples import NativeBatch
from feedline.errors import Error
from feedline.workers.serial_thread import serial_thread

if TYPE_CHECKING:
    from feedline.loader import Loader

_LONG_WAIT_SECONDS = 30.0

_Poll = Callable[..., NativeBatch | Literal[False] | None]


def wait_for_batch(
    loader: "Loader", poll: _Poll, *arguments: Any, stacklevel: int = 3
) -> NativeBatch | None:
    """Returns the engine's next batch, or None at the epoch's end.

    It warns after a long wait, and raises on timeout. `poll` is the engine's `next` or `peek`.
    """
    # This loader runs inside a dataset or a Map of another loader.
    if serial_thread.is_current():
        serial_thread.detach_running_call()
    if loader._formatter.pins_memory:
        loader._formatter.lend_memory_to(loader._engine, stacklevel + 1)
    call: _Poll = loader._call_engine
    if loader._python.has_workers:
        call = functools.partial(loader._python.poll, call)
    timeout = loader._settings["timeout"] or math.inf
    seconds = limit = timeout if timeout < _LONG_WAIT_SECONDS else _LONG_WAIT_SECONDS
    start = 0.0
    while (batch := call(poll, *arguments, seconds)) is False:
        start = start or time.monotonic() - limit
        cause = loader._engine.describe_stall(serial_thread.callers())
        if limit == timeout:
            serial_thread.limit_running_call(seconds=timeout / 2)
            raise Error(f"Loader: no batch within the timeout of {timeout:g} s: {cause}")
        warn(
            f"Loader: no batch for {limit:g} s: {cause}; timeout= would end the wait",
            stacklevel=stacklevel,
        )
        limit = min(2 * limit, timeout)
        seconds = limit - (time.monotonic() - start)
    return batch
