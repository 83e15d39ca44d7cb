"""Lets the engine call the user's Python code. src/bindings/callbacks.h is the other half."""

import itertools
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

from feedline import _core
from feedline._messages import printable, redacted_cause
from feedline.errors import DataError, Error

_tokens = itertools.count()
_callbacks: "weakref.WeakValueDictionary[int, Callback]" = weakref.WeakValueDictionary()


class Callback:
    """A function that the engine may call, by its token, for as long as this object lives."""

    def __init__(
        self,
        label: str,
        function: Callable[..., Any],
        catch: type[BaseException] = BaseException,
        *,
        thread_safe: bool = True,
    ) -> None:
        """`label` starts the message if `function` raises an exception of the class `catch`."""
        self.token = next(_tokens)
        self.failures: deque[tuple[str, BaseException]] = deque(maxlen=16)
        self._label = label
        self._function = function
        self._catch = catch
        self._thread_safe = thread_safe
        _callbacks[self.token] = self

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self._function(*arguments)
        except MemoryError:  # No fault of the sample, so it must not be replaced or skipped.
            return None
        except self._catch as error:
            detail = error if isinstance(error, Error) else f"{type(error).__name__}: {error}"
            message = printable(f"{self._label} failed: {detail}")
            self.failures.append((message, error))
            return message


def attach_cause(error: Error) -> None:
    """Gives `error` the user's exception as its cause, so that the traceback shows their line."""
    reason = error.reason if isinstance(error, DataError) else str(error)
    for reference in _callbacks.valuerefs():
        callback = reference()
        for message, cause in reversed(callback.failures.copy() if callback else ()):
            if message == reason:
                error.__cause__ = redacted_cause(cause)
                return


def _dispatch(token: int, *arguments: Any) -> Any:
    callback = _callbacks.get(token)
    return "the loader is gone" if callback is None else callback(*arguments)


_core.set_dispatcher(_dispatch)
