"""A shortcut for the usual items, which are flat tuples or dicts of arrays, numbers and strings.

Working out what each value is takes longer than many datasets take to make it. For such an item,
the answer depends only on its *form*: the names, and each value's class, dtype and number of axes.
"""

import contextlib
import sys
from collections.abc import Callable, Hashable
from typing import Any

from feedline._samples import NativeField, NativeSample, encode

# A dataset whose names vary without end must not fill the memory.
_MOST_FORMS = 64

_Converter = Callable[[Any], Any]


class PlainItems:
    def __init__(self) -> None:
        self._converters: dict[type, _Converter | None] = {}
        # For each form, the entries of each field before and after its values.
        self._forms: dict[Hashable, list[tuple[tuple[Any, ...], tuple[Any, ...]]]] = {}

    def split(self, item: Any) -> tuple[Hashable, list[Any]] | None:
        """Returns the item's form and its values as arrays, or None if it is not plain."""
        kind = type(item)
        form: list[Any] = [kind, *item] if kind is dict else [kind]
        arrays = []
        for value in item.values() if kind is dict else item if kind is tuple else (item,):
            value_kind = type(value)
            if value_kind not in self._converters:
                self._converters[value_kind] = _converter_for(value_kind)
            if (convert := self._converters[value_kind]) is None:
                return None
            if (array := convert(value)) is None:
                return None
            form += value_kind, array.dtype, array.ndim
            arrays.append(array)
        return tuple(form), arrays

    def to_fields(self, form: Hashable, arrays: list[Any]) -> NativeSample | None:
        """Returns the fields, or None unless `learn` has seen this form."""
        if (known := self._forms.get(form)) is None:
            return None
        return [
            tuple.__new__(NativeField, (*before, array, *after))
            for (before, after), array in zip(known, arrays, strict=True)
        ]

    def learn(self, form: Hashable, arrays: list[Any], fields: NativeSample) -> None:
        """Remembers what `fields` an item has become, unless its values needed converting."""
        dtypes = [getattr(field.values, "dtype", "none") for field in fields]
        is_unconverted = list(map(str, dtypes)) == [str(array.dtype) for array in arrays]
        if is_unconverted and len(self._forms) < _MOST_FORMS:
            at = NativeField._fields.index("values")
            self._forms[form] = [(field[:at], field[at + 1 :]) for field in fields]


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
