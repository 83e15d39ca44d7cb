"""Timeouts, cancellation and retries for the requests of storage clients."""

import concurrent.futures
import contextlib
import contextvars
import os
import threading
import time
from collections.abc import AsyncIterable, Callable
from typing import Any, TypeVar

from feedline._messages import warn
from feedline.storage.failures import StorageFailure, classify, retry_after

_T = TypeVar("_T")

# These must match the libcurl reader's values, in src/io/remote/retry.h and retry.cc.
_MIN_BYTES_PER_SECOND = 256
_MAX_RETRY_AFTER = 3600
_MIN_ANNOUNCED_WAIT = 10

# Set on each operation's thread: a future that completes when the engine stops waiting for it.
abandoned: contextvars.ContextVar["concurrent.futures.Future[Any]"] = contextvars.ContextVar(
    "abandoned"
)


def timeout() -> float:
    return float(os.environ.get("FEEDLINE_REMOTE_TIMEOUT") or 30)


def raise_if_abandoned() -> None:
    if abandoned.get().done():
        raise StorageFailure("transient", "the request was abandoned")


class Progress:
    """Times out a response that arrives slower than the minimum rate for a whole timeout."""

    def __init__(self) -> None:
        self._timeout = timeout()
        self._is_cancelled = False
        self.restart()

    def restart(self) -> None:
        """Restarts the timeout, such as when the headers have arrived."""
        self._deadline = time.monotonic() + self._timeout
        self._bytes = 0

    def add(self, piece: bytes) -> bytes:
        """Counts a piece of the body, and returns it. Raises if the request has been cancelled."""
        if self._is_cancelled:
            raise concurrent.futures.CancelledError
        self._bytes += len(piece)
        if self._bytes >= _MIN_BYTES_PER_SECOND * self._timeout:
            self.restart()
        return piece

    async def collect(self, pieces: AsyncIterable[bytes], at_most: int = -1) -> bytes:
        """Returns the body, or only its first `at_most` bytes if that is not -1."""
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
                raise_if_abandoned()
                if (seconds := self._deadline - time.monotonic()) <= 0:
                    raise StorageFailure(
                        "transient",
                        f"the server is silent, or sends under {_MIN_BYTES_PER_SECOND} bytes a "
                        f"second, for {self._timeout:g} s",
                    )
                either = [future, abandoned.get()]
                concurrent.futures.wait(either, seconds, concurrent.futures.FIRST_COMPLETED)
        except StorageFailure:
            self._is_cancelled = True
            future.cancel()
            raise
        return future.result()


def run_blocking(request: Callable[[Progress], _T]) -> _T:
    """Runs a request of a blocking client, on a thread that is abandoned on timeout."""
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
    # If warnings are turned into errors, the user could not catch this one on this thread.
    with contextlib.suppress(UserWarning):
        warn(f"the server of {origin} limits the rate of requests; waiting as long as it asks")


def wait_before_retry(error: BaseException, seconds: float, origin: str) -> None:
    """Waits `seconds` plus what the server asks for. Raises `error` if a retry cannot help."""
    asked = retry_after(error)
    if classify(error)[0] != "transient" or asked > _MAX_RETRY_AFTER:
        raise error
    if asked >= _MIN_ANNOUNCED_WAIT:
        announce_wait(origin)
    concurrent.futures.wait([abandoned.get()], seconds + asked)
    raise_if_abandoned()


def with_retries(request: Callable[[], _T], origin: str) -> _T:
    """Retries one request of a listing, so that a transient error does not restart all of it."""
    retries = int(os.environ.get("FEEDLINE_REMOTE_RETRIES") or 3)
    for seconds in (0.1, 0.4, 1.6)[:retries]:
        try:
            return request()
        except Exception as error:
            wait_before_retry(error, seconds, origin)
    return request()
