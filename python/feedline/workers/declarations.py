"""Checks what users declare about their Python code, for `Map` and `PythonDataset`."""

from feedline._messages import brief
from feedline.errors import ConfigError


def check_flags(owner: str, **flags: object) -> None:
    for name, value in flags.items():
        if not isinstance(value, bool):
            raise ConfigError(f"{owner}: {name} must be True or False, got {brief(value)}")


def version_text(owner: str, version: object) -> str:
    """Checks a `version=` argument, and returns it as a string, which is "" for None."""
    if version is None:
        return ""
    if isinstance(version, bool) or not isinstance(version, str | int) or version == "":
        raise ConfigError(
            f'{owner}: version must be a name such as "v2", an integer or None, got '
            f"{brief(version)}"
        )
    # A prepared set stores it as JSON, which cannot hold the surrogates of a non-UTF-8 path.
    return str(version).encode(errors="backslashreplace").decode()
