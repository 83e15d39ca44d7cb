"""The errors that feedline raises."""

import os


def _printable(text: str) -> str:
    """`text`, with the bytes of a file name that are not UTF-8 spelled out."""
    return os.fsencode(text).decode(errors="backslashreplace")


class Error(Exception):
    """The base of every error that feedline raises."""


class ConfigError(Error, ValueError):
    """A bad setting, argument, spec or state."""


class DeviceError(Error):
    """A device is missing or has failed."""


class DataError(Error):
    """A bad sample.

    Attributes:
        reason: What is wrong with it.
        sample: Its file or record.
        index: Its number in the source.
    """

    def __init__(self, reason: str, sample: str = "", index: int = -1) -> None:
        super().__init__(reason, sample, index)
        self.reason = reason
        self.sample = sample
        self.index = index

    def __str__(self) -> str:
        return _printable(f"{self.sample}: {self.reason}" if self.sample else self.reason)
