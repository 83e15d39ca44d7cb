"""The errors that feedline raises."""

from feedline._messages import printable, redacted


class Error(Exception):
    """The base of every error that feedline raises.

    It is safe to print and to log: URLs lose their login and query, and control characters are
    escaped.
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*(printable(each) if isinstance(each, str) else each for each in args))


class ConfigError(Error, ValueError):
    """A bad setting, argument, spec or state."""


class DeviceError(Error):
    """A device is missing or has failed."""


class DataError(Error):
    """A bad sample.

    Attributes:
        reason: What is wrong with it.
        sample: Its file or record. It is not escaped, so that it can be opened.
        index: Its number in the source.
    """

    def __init__(self, reason: str, sample: str = "", index: int = -1) -> None:
        super().__init__(reason, sample, index)
        self.reason = printable(str(reason))
        self.sample = redacted(str(sample))
        self.index = index

    def __str__(self) -> str:
        return f"{printable(self.sample)}: {self.reason}" if self.sample else self.reason
