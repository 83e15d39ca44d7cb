"""Makes arrays of the values in plain items. src/bindings/plain_items.h says what those are."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

from feedline._samples import encode

_Converter = Callable[[Any], Any]


class Converters(dict[type, _Converter | None]):
    """The converter for each class of value that a dataset has given."""

    def __missing__(self, kind: type) -> _Converter | None:
        return self.setdefault(kind, _converter_for(kind))


def _converter_for(kind: type) -> _Converter | None:
    """Returns a function from a value to a contiguous array, or to None if it is unusual."""
    import numpy as np

    def from_array(value: Any) -> Any:
        return np.asarray(value, order="C")

    def from_list(value: list[Any]) -> Any:
        with contextlib.suppress(TypeError, ValueError):
            return np.asarray(value) if value and type(value[0]) in (int, float) else None
        return None

    def from_tensor(value: Any) -> Any:
        try:
            return np.asarray(value.numpy(), order="C")
        except (TypeError, RuntimeError):
            return None

    if kind in (int, float, bool) or issubclass(kind, np.number | np.bool_):
        return np.asarray
    if kind in (np.ndarray, np.memmap):
        return from_array
    if kind in (bytes, str):
        return lambda value: np.frombuffer(encode(value), np.uint8)
    if kind is list:
        return from_list
    if kind is getattr(sys.modules.get("torch"), "Tensor", None):
        return from_tensor
    if issubclass(kind, getattr(sys.modules.get("PIL.Image"), "Image", ())):
        return lambda value: from_array(value) if value.mode in ("RGB", "L") else None
    return None
