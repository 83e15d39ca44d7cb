"""Finds the first difference between a device's batches and the plain CPU loader's."""

from collections.abc import Callable, Sequence
from typing import Any

from feedline import _core

_TOLERANCE = 1e-5  # Of a sample's peak.


def first_difference(
    batches: Sequence[dict[str, Any]],
    expected: Sequence[dict[str, Any]],
    linear: Callable[[Any], Any] | None = None,
) -> str | None:
    if len(batches) != len(expected):
        return f"there are {len(batches)} batches, not {len(expected)}"
    for number, (batch, right) in enumerate(zip(batches, expected, strict=True)):
        if list(batch) != list(right):
            return f"batch {number} has {', '.join(batch)}, not {', '.join(right)}"
        for name in right:
            if problem := _in_field(batch[name], right[name], linear if name == "audio" else None):
                return f'batch {number}, "{name}": {problem}'
    return None


def _in_field(field: Any, right: Any, linear: Callable[[Any], Any] | None) -> str | None:
    items = list(map(_fetch, field)) if isinstance(field, list) else _fetch(field)
    if type(items) is not type(right) or len(items) != len(right):
        return "it is {}, not {}".format(*(f"{type(x).__name__}[{len(x)}]" for x in (items, right)))
    for number in range(len(right)):
        if problem := _in_item(items[number], right[number], linear):
            return f"sample {number} {problem}"
    return None


def _fetch(array: Any) -> Any:
    return array._to_numpy() if isinstance(array, _core.GpuArray) else array


def _in_item(values: Any, right: Any, linear: Callable[[Any], Any] | None) -> str | None:
    import numpy as np

    if right.dtype.name == "bfloat16" and values.dtype == np.uint16:
        values = values.view(right.dtype)
    if (values.shape, values.dtype) != (right.shape, right.dtype):
        return f"is {values.shape} {values.dtype}, not {right.shape} {right.dtype}"
    if linear is None:
        bits = f"u{right.itemsize}"
        wrong = values.view(bits) != right.view(bits)
    else:
        with np.errstate(all="ignore"):
            ours, theirs = (linear(array.astype(np.float64)) for array in (values, right))
            # Negated, so that a NaN is wrong.
            wrong = ~(np.abs(ours - theirs) <= _TOLERANCE * np.abs(theirs).max())
    if not wrong.any():
        return None
    at = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    return (
        f"differs in {wrong.sum():,} of {wrong.size:,} values, first at {at}: "
        f"{values[at]}, not {right[at]}"
    )
