"""Lets the engine call the user's Python code. src/bindings/callbacks.h is the other half."""

import errno
import itertools
import os
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

from feedline import _core
from feedline._messages import printable, redacted_cause
from feedline.errors import DataError, Error
from feedline.workers.global_generators import Seeding
from feedline.workers.serial_thread import serial_thread

# Errors that mean the process lacks a resource. The sample is not bad, and must not be replaced.
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS, errno.ENOSPC)

_tokens = itertools.count()
_callbacks: "weakref.WeakValueDictionary[int, Callback]" = weakref.WeakValueDictionary()


class Callback:
    """A function that the engine may call, by its token, for as long as this object lives.

    A failure is returned to the engine, and not raised: None means out of memory, an int is the
    errno of another shortage, and a str is an error message.
    """

    def __init__(
        self,
        label: str,
        function: Callable[..., Any],
        catch: type[BaseException] = BaseException,
        *,
        thread_safe: bool = True,
        subject: object = None,
    ) -> None:
        """`label` starts the message if `function` raises an exception of the class `catch`.

        Unless it is `thread_safe`, the function runs on the serial thread. `subject` is the user's
        object behind it. Calls with the same subject never overlap there.
        """
        self.token = next(_tokens)
        self.failures: deque[tuple[str, BaseException]] = deque(maxlen=16)
        self._label = label
        self._function = function
        self._catch = catch
        self.is_thread_safe = thread_safe
        self.subject = function if subject is None else subject
        # Set wherever, and for as long as, the global generators are this function's to use.
        self.seeding: Seeding | None = None
        _callbacks[self.token] = self

    def call(self, seed: int | None, arguments: tuple[Any, ...]) -> Any:
        """Calls the function on this thread."""
        try:
            if seed is not None and (seeding := self.seeding):
                return seeding.run(seed, self._function, arguments)
            return self._function(*arguments)
        except MemoryError:
            return None
        except self._catch as error:
            if (number := _shortage(error)) is not None:
                # This must match the message that src/bindings/callbacks.cc makes from the errno.
                message = "Python code failed through no fault of the sample: "
                self.failures.append((message + os.strerror(number), error))
                return number
            detail = error if isinstance(error, Error) else f"{type(error).__name__}: {error}"
            message = printable(f"{self._label} failed: {detail}")
            self.failures.append((message, error))
            return message


def _shortage(error: BaseException) -> int | None:
    """Returns the errno of a shortage behind `error`, which libraries often wrap or only quote."""
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in seen:
        for number in _SHORTAGES:
            if getattr(cause, "errno", None) == number or os.strerror(number) in str(cause):
                return number
        seen.append(cause)
        cause = cause.__cause__ or cause.__context__
    return None


def attach_cause(error: Error) -> None:
    """Gives `error` the user's exception as its cause, so that the traceback shows their line."""
    cause = recent_cause(error.reason if isinstance(error, DataError) else str(error))
    if cause is not None:
        error.__cause__ = redacted_cause(cause)


def recent_cause(reason: str) -> BaseException | None:
    """Returns the exception for which a callback in this process has lately returned `reason`."""
    for reference in _callbacks.valuerefs():
        callback = reference()
        for message, cause in reversed(callback.failures.copy() if callback else ()):
            if message == reason:
                return cause
    return None


def _dispatch(token: int, seed: int | None, *arguments: Any) -> Any:
    if (callback := _callbacks.get(token)) is None:
        return "the loader is gone"
    if callback.is_thread_safe:
        return callback.call(seed, arguments)
    return serial_thread.run(id(callback.subject), lambda: callback.call(seed, arguments))


_core.set_dispatcher(_dispatch)
