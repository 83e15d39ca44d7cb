"""Waits for a storage client, but not for a server that is too slow, nor for a caller that left."""

import concurrent.futures
import contextlib
import contextvars
import os
import threading
import time
from collections.abc import AsyncIterable, Callable
from typing import Any, TypeVar

from feedline._messages import warn
from feedline.storage.failures import Problem, asked_pause, classify

_T = TypeVar("_T")

# As src/io/remote/retry.h and retry.cc have them.
_MIN_BYTES_PER_SECOND = 256
_LONGEST_ASKED_PAUSE = 3600
_SHORTEST_ANNOUNCED_PAUSE = 10

# In an operation's thread. It is done once the engine has stopped waiting for the operation.
abandoned: contextvars.ContextVar["concurrent.futures.Future[Any]"] = contextvars.ContextVar(
    "abandoned"
)


def timeout() -> float:
    return float(os.environ.get("FEEDLINE_REMOTE_TIMEOUT") or 30)


def check_wanted() -> None:
    if abandoned.get().done():
        raise Problem("setback", "the request was abandoned")


class Progress:
    """How a reply is coming along. It must grow by the least rate within each timeout."""

    def __init__(self) -> None:
        self._timeout = timeout()
        self._is_given_up = False
        self.restart()

    def restart(self) -> None:
        """For the end of the headers."""
        self._deadline = time.monotonic() + self._timeout
        self._bytes = 0

    def add(self, piece: bytes) -> bytes:
        """Counts a piece of the body, and returns it. It raises if no one waits any more."""
        if self._is_given_up:
            raise concurrent.futures.CancelledError
        self._bytes += len(piece)
        if self._bytes >= _MIN_BYTES_PER_SECOND * self._timeout:
            self.restart()
        return piece

    async def collect(self, pieces: AsyncIterable[bytes], at_most: int = -1) -> bytes:
        """The body, or its start if `at_most` is not -1."""
        self.restart()
        body = bytearray()
        async for piece in pieces:
            body += self.add(piece)
            if 0 <= at_most < len(body):
                del body[at_most:]
                break
        return bytes(body)

    def wait_for(self, future: "concurrent.futures.Future[_T]") -> _T:
        try:
            while not future.done():
                check_wanted()
                if (seconds := self._deadline - time.monotonic()) <= 0:
                    raise Problem(
                        "setback",
                        f"the server is silent, or sends under {_MIN_BYTES_PER_SECOND} bytes a "
                        f"second, for {self._timeout:g} s",
                    )
                either = [future, abandoned.get()]
                concurrent.futures.wait(either, seconds, concurrent.futures.FIRST_COMPLETED)
        except Problem:
            self._is_given_up = True
            future.cancel()
            raise
        return future.result()


def run_blocking(request: Callable[[Progress], _T]) -> _T:
    """Makes a request of a client that blocks, on a thread that can be left behind."""
    progress = Progress()
    future: concurrent.futures.Future[_T] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(request(progress))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, name="feedline", daemon=True).start()
    return progress.wait_for(future)


def announce_wait(origin: str) -> None:
    # If warnings are errors, no one could catch this one.
    with contextlib.suppress(UserWarning):
        warn(f"the server of {origin} limits the rate of requests; waiting as long as it asks")


def pause_after(error: BaseException, seconds: float, origin: str) -> None:
    """Waits for `seconds` and for what the server asks. Raises `error` if it is no use to retry."""
    asked = asked_pause(error)
    if classify(error)[0] != "setback" or asked > _LONGEST_ASKED_PAUSE:
        raise error
    if asked >= _SHORTEST_ANNOUNCED_PAUSE:
        announce_wait(origin)
    concurrent.futures.wait([abandoned.get()], seconds + asked)
    check_wanted()


def retried(request: Callable[[], _T], origin: str) -> _T:
    """For a part of a listing, where one setback among a million files must not start it over."""
    retries = int(os.environ.get("FEEDLINE_REMOTE_RETRIES") or 3)
    for seconds in (0.1, 0.4, 1.6)[:retries]:
        try:
            return request()
        except Exception as error:
            pause_after(error, seconds, origin)
    return request()
