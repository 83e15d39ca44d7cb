"""Converts users' arguments to the JSON types that the engine checks."""

import abc
import enum
import os
from collections.abc import Mapping, Sequence
from typing import Any

from feedline._messages import brief
from feedline.errors import ConfigError

_MAX_NESTING = 64


class HasSpec(abc.ABC):
    """An argument, such as `Ray(...)`, that knows its own JSON form."""

    @abc.abstractmethod
    def _spec(self) -> dict[str, object]: ...


def jsonable(value: object, what: str, depth: int = 0) -> Any:
    """Converts `value` to JSON types. `what` names it in an error, as in "Resize: size"."""
    if depth > _MAX_NESTING:
        raise ConfigError(f"{what} is nested more than {_MAX_NESTING} deep")
    if isinstance(value, HasSpec):
        return value._spec()
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value.value, str) else value.name
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike | bytes):
        return os.fsdecode(value)
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: jsonable(item, what, depth + 1) for key, item in value.items()}
    if isinstance(value, Sequence):
        return [jsonable(item, what, depth + 1) for item in value]
    if (name := _dtype_name(value)) is not None:
        return name
    if callable(value) and (getattr(value, "__module__", None) or "").startswith("torch"):
        return str(getattr(value, "__name__", value)).removesuffix("_window")
    if hasattr(value, "tolist") and not isinstance(value, type):
        return jsonable(value.tolist(), what, depth + 1)
    raise ConfigError(
        f"{what} must be of another type than {type(value).__name__}, got {brief(value)}"
    )


def _dtype_name(value: object) -> str | None:
    """Returns the name of a dtype such as `torch.float16` or `numpy.float16`, or else None."""
    if isinstance(value, type):
        return value.__name__
    if "dtype" in type(value).__name__.lower():
        return str(value).rpartition(".")[2]
    return None


def indices(value: Any, what: str, mask_size: int | None = None) -> Any:
    """Copies the sample indices in `value` to an int64 array.

    With `mask_size`, `value` may instead be a boolean mask of that length.
    """
    import numpy as np

    problem = ConfigError(f"{what} must be a sequence of integers, got {brief(value)}")
    if isinstance(value, str | bytes | Mapping | set | frozenset):
        raise problem
    try:
        array = np.asarray(value if hasattr(value, "__array__") else list(value))
    except (TypeError, ValueError) as error:
        raise problem from error
    if mask_size is not None and array.dtype == bool and array.ndim == 1:
        if len(array) != mask_size:
            raise ConfigError(f"{what} is a mask of {len(array)} bools, for {mask_size} samples")
        array = np.flatnonzero(array)
    if array.ndim != 1 or (array.size > 0 and array.dtype.kind not in "iu"):
        raise problem
    if len(array) == mask_size and len(array) > 2 and 0 <= array.min() <= array.max() <= 1:
        raise ConfigError(
            f"{what} is a 0 or a 1 for each sample; if it is a mask, make it bools, as with == 1"
        )
    return np.array(array, dtype=np.int64)
