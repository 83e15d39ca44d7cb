"""Samples as Python code sees them. src/bindings/convert.h is the other half.

NumPy is imported on first use, since it would be most of the time that `import feedline` takes.
"""

import reprlib
from collections.abc import Mapping
from typing import Any

from feedline._hints import is_from
from feedline.errors import DataError

# Name, kind, whether it is CHW, dtype, and a NumPy array.
NativeField = tuple[str, str, bool, str, Any]
NativeSample = list[NativeField]
# Name, kind, and (dtype, array) if it is stacked or else a list of those.
NativeBatch = list[tuple[str, str, Any]]

_KINDS_BY_NAME = {name: name for name in ("image", "mask", "boxes", "keypoints")} | {
    "bboxes": "boxes"
}


def to_value(kind: str, dtype: str, array: Any) -> Any:
    """Bytes, a string, a number or a NumPy array."""
    if kind == "bytes":
        return array.tobytes()
    if kind == "text":
        return array.tobytes().decode(errors="surrogateescape")
    if dtype == "bfloat16":
        import ml_dtypes

        array = array.view(ml_dtypes.bfloat16)
    if array.ndim > 0:
        return array
    return array.item() if dtype in ("int64", "float64", "bool") else array[()]


def to_dict(fields: NativeSample) -> dict[str, Any]:
    return {name: to_value(kind, dtype, array) for name, kind, _, dtype, array in fields}


def from_dict(sample: Mapping[str, Any], before: NativeSample | None = None) -> NativeSample:
    """A field that was there `before` keeps its kind and layout, if its value allows."""
    earlier = {name: (kind, chw) for name, kind, chw, _, _ in before or ()}
    return [_to_field(name, value, earlier.get(name)) for name, value in sample.items()]


def _to_field(name: str, value: Any, earlier: tuple[str, bool] | None) -> NativeField:
    import numpy as np

    if not isinstance(name, str):
        raise DataError(f"a field's name must be a string, got {name!r}")
    if isinstance(value, str):
        encoded = value.encode(errors="surrogateescape")
        return name, "text", False, "uint8", np.frombuffer(encoded, np.uint8)
    if isinstance(value, bytes | bytearray | memoryview):
        return name, "bytes", False, "uint8", np.frombuffer(bytes(value), np.uint8)

    kind, chw = earlier or ("", False)
    if kind not in _KINDS_BY_NAME.values():
        kind = _KINDS_BY_NAME.get(name, "array")
        chw = is_from(value, "torch")  # As in torchvision.
    if kind == "image" and getattr(value, "mode", None) in ("P", "CMYK", "YCbCr"):
        value = value.convert("RGB")  # A PIL image whose array would not hold its colours.
    array = _to_array(name, value)
    if kind in ("image", "mask") and array.ndim not in (2, 3):
        kind = "array"
    dtype = array.dtype.name
    return name, kind, chw, dtype, array.view(np.uint16) if dtype == "bfloat16" else array


def _to_array(name: str, value: Any) -> Any:
    import numpy as np

    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.dtype.kind not in "biuf" and array.dtype.name != "bfloat16":
        raise DataError(
            f'the field "{name}" must be bytes, a string, a number or an array of numbers, '
            f"got {reprlib.repr(value)}"
        )
    return np.asarray(array, dtype=array.dtype.newbyteorder("="), order="C")
