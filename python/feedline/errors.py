"""The errors that feedline raises."""

from feedline._messages import printable, redacted


class Error(Exception):
    """The base class of every error that feedline raises.

    Its message is safe to print and to log: URLs lose their login and query, and control characters
    are escaped.
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*(printable(each) if isinstance(each, str) else each for each in args))


class ConfigError(Error, ValueError):
    """A setting, argument, spec or saved state is invalid."""


class DeviceError(Error):
    """A GPU, the DPUs or the Ray cluster is missing, is out of memory, or has failed."""


class DataError(Error):
    """A sample cannot be read or processed. If your code raised, that is the `__cause__`.

    Attributes:
        reason: What is wrong with the sample.
        sample: The sample's file or record. It is not escaped, so that it can be opened.
        index: The sample's index in the source, or -1 if the error is not about one sample.
    """

    def __init__(self, reason: str, sample: str = "", index: int = -1) -> None:
        super().__init__(reason, sample, index)
        self.reason = printable(str(reason))
        self.sample = redacted(str(sample))
        self.index = index

    def __str__(self) -> str:
        return f"{printable(self.sample)}: {self.reason}" if self.sample else self.reason


class NoLengthError(ConfigError, TypeError):
    """Raised by `len` of a stream. Python and the frameworks expect a TypeError there."""
