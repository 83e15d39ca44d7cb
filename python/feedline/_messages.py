"""Makes text safe to show: URLs lose their credentials, and control characters are escaped.

The rules are in src/core/message.cc. Errors apply them by themselves.
"""

import re
import reprlib
import warnings
from collections.abc import Callable

from feedline import _core

# os.fsdecode turns each byte that is not valid UTF-8 into one of these surrogates.
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


def _apply(rule: Callable[[bytes], bytes], text: str) -> str:
    return rule(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


def redacted(text: str) -> str:
    """Returns `text` without the login and the query of each URL in it."""
    return _apply(_core.redacted, text)


def printable(text: str) -> str:
    """Returns `redacted(text)` as one line, with control characters and invalid bytes escaped."""
    text = _apply(_core.printable, text)
    text = _UNDECODED_BYTE.sub(lambda byte: f"\\x{ord(byte[0]) - 0xDC00:02x}", text)
    return text.encode(errors="backslashreplace").decode()


def printable_lines(text: str) -> str:
    """Like `printable`, but keeps line breaks."""
    return "\n".join(map(printable, text.split("\n")))


class _Text:
    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text


class _Brief(reprlib.Repr):
    """Redacts before it truncates, since the end of a URL cannot be recognized alone."""

    def repr_str(self, x: str, level: int) -> str:
        return super().repr_str(redacted(x), level)

    def repr_instance(self, x: object, level: int) -> str:
        try:
            text = redacted(repr(x))
        except Exception:
            text = object.__repr__(x)
        return super().repr_instance(_Text(text), level)


def brief(value: object) -> str:
    """Returns `repr(value)`, redacted and shortened for a message."""
    return _Brief().repr(value)


def warn(message: str, stacklevel: int = 1) -> None:
    """`warnings.warn` for a message that may hold a name or a URL."""
    warnings.warn(printable(message), stacklevel=stacklevel + 1)


def redacted_cause(cause: BaseException) -> BaseException:
    """Returns `cause`, or a redacted stand-in with its traceback if its chain shows credentials."""
    seen: set[int] = set()
    link: BaseException | None = cause
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        if any(redacted(text) != text for text in (str(link), repr(link))):
            stand_in = RuntimeError(printable(f"{type(cause).__name__}: {cause}"))
            return stand_in.with_traceback(cause.__traceback__)
        link = link.__cause__ or link.__context__
    return cause
