"""Pickles a source and its steps for the workers, and checks that they have the same code."""

import contextlib
import hashlib
import io
import sys
import types
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ray import cloudpickle

from feedline._installed import is_installed
from feedline.errors import ConfigError


class _Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    """Records the modules that the pickle refers to."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if isinstance(value, types.ModuleType):
            self.modules.add(value.__name__)
        elif reduced is NotImplemented and isinstance(value, type | types.FunctionType):
            self.modules.add(value.__module__)  # It is pickled by name, not by value.
        return reduced


def pack(source: Any, ops: Sequence[Any]) -> tuple[bytes, dict[str, str]]:
    """Returns the pickle, and a digest of each of the user's own modules that it refers to."""
    file = io.BytesIO()
    pickler = _Pickler(file)
    try:
        pickler.dump((source, list(ops)))
    except Exception as error:
        raise ConfigError(
            f"Ray: the source and the functions must pickle, to reach the workers: {error}"
        ) from error
    digests = {name: _digest(name) for name in sorted(pickler.modules)}
    return file.getvalue(), {name: digest for name, digest in digests.items() if digest}


def differing_modules(digests: dict[str, str]) -> list[str]:
    """Returns the modules whose files differ from the trainer's. Call it after unpickling."""
    return [name for name, digest in digests.items() if _digest(name) not in (digest, None)]


def _digest(name: str) -> str | None:
    """Returns a hash of the module's file, if the module is the user's own, and otherwise None.

    Python's, feedline's and installed modules are exempt, since their builds may differ harmlessly.
    """
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file or name.partition(".")[0] in {"__main__", "feedline"}:
        return None
    path = Path(file)
    if path.suffix != ".py" or is_installed(file):
        return None
    with contextlib.suppress(OSError):
        return hashlib.sha256(path.read_bytes()).hexdigest()
    return None
