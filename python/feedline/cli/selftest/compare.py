"""Finds the first difference between a device's batches and the plain CPU loader's."""

from collections.abc import Callable, Sequence
from typing import Any

from feedline import _core

_TOLERANCE = 1e-5  # Relative to a sample's peak.


def first_difference(
    batches: Sequence[dict[str, Any]],
    expected: Sequence[dict[str, Any]],
    linear: Callable[[Any], Any] | None = None,
) -> str | None:
    if len(batches) != len(expected):
        return f"there are {len(batches)} batches, not {len(expected)}"
    for number, (batch, reference) in enumerate(zip(batches, expected, strict=True)):
        if list(batch) != list(reference):
            return f"batch {number} has {', '.join(batch)}, not {', '.join(reference)}"
        for name in reference:
            if problem := _in_field(
                batch[name], reference[name], linear if name == "audio" else None
            ):
                return f'batch {number}, "{name}": {problem}'
    return None


def _in_field(field: Any, reference: Any, linear: Callable[[Any], Any] | None) -> str | None:
    items = list(map(_fetch, field)) if isinstance(field, list) else _fetch(field)
    if type(items) is not type(reference) or len(items) != len(reference):
        return "it is {}, not {}".format(
            *(f"{type(x).__name__}[{len(x)}]" for x in (items, reference))
        )
    for number in range(len(reference)):
        if problem := _in_item(items[number], reference[number], linear):
            return f"sample {number} {problem}"
    return None


def _fetch(array: Any) -> Any:
    return array._to_numpy() if isinstance(array, _core.GpuArray) else array


def _in_item(values: Any, reference: Any, linear: Callable[[Any], Any] | None) -> str | None:
    import numpy as np

    if reference.dtype.name == "bfloat16" and values.dtype == np.uint16:
        values = values.view(reference.dtype)
    if (values.shape, values.dtype) != (reference.shape, reference.dtype):
        return f"is {values.shape} {values.dtype}, not {reference.shape} {reference.dtype}"
    if linear is None:
        bits = f"u{reference.itemsize}"
        wrong = values.view(bits) != reference.view(bits)
    else:
        with np.errstate(all="ignore"):
            ours, theirs = (linear(array.astype(np.float64)) for array in (values, reference))
            # Negated, so that a NaN is wrong.
            wrong = ~(np.abs(ours - theirs) <= _TOLERANCE * np.abs(theirs).max())
    if not wrong.any():
        return None
    at = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    return (
        f"differs in {wrong.sum():,} of {wrong.size:,} values, first at {at}: "
        f"{values[at]}, not {reference[at]}"
    )
