"""Converts samples between Python values and the engine's form. See src/bindings/convert.h.

NumPy is imported on first use, since it would take most of the time of `import feedline`.
"""

import sys
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from feedline._hints import is_from
from feedline._messages import brief
from feedline.errors import DataError


class NativeField(NamedTuple):
    """One field of a sample. The engine sends plain tuples that lack the last two entries."""

    name: str
    kind: str = "array"
    chw: bool = False
    dtype: str = "uint8"
    values: Any = None  # A NumPy array, or for a list of strings, a list of bytes.
    ragged: bool = False
    uniform: bool = False
    always_upright: bool = False  # The image file must be rotated by its EXIF tag.
    declared: bool = False  # The value's type, and not only the field's name, gave the kind.


NativeSample = list[NativeField]
# Each field's value, or a list of them. For frameworks other than NumPy, an array
# is (dtype, array).
NativeBatch = dict[str, Any]

_KINDS_BY_NAME = {name: name for name in ("image", "mask", "boxes", "keypoints", "audio")} | {
    "bboxes": "boxes"
}
_KINDS_BY_TORCHVISION_TYPE = {"BoundingBoxes": "boxes", "KeyPoints": "keypoints", "Mask": "mask"}
_STRING_LISTS = ("bytes list", "text list")
# Images in these PIL modes are converted first, since their arrays are not gray or RGB values.
_PLAIN_MODES = {"1": "L", "PA": "RGBA"} | dict.fromkeys(
    ("P", "CMYK", "YCbCr", "HSV", "LAB", "RGBX"), "RGB"
)


def to_value(kind: str, dtype: str, array: Any) -> Any:
    """Converts a field to bytes, a string, a list of either, a number or a NumPy array."""
    if kind == "bytes":
        return array.tobytes()
    if kind == "text":
        return array.tobytes().decode(errors="surrogateescape")
    if kind == "bytes list":
        return array
    if kind == "text list":
        return [item.decode(errors="surrogateescape") for item in array]
    if dtype == "bfloat16":
        import ml_dtypes

        array = array.view(ml_dtypes.bfloat16)
    if array.ndim > 0:
        return array
    return array.item() if dtype in ("int64", "float64", "bool") else array[()]


def to_dict(fields: NativeSample) -> dict[str, Any]:
    return {name: to_value(kind, dtype, array) for name, kind, _, dtype, array, *_ in fields}


def from_dict(sample: Mapping[str, Any], before: NativeSample | None = None) -> NativeSample:
    """Converts a dict to fields. One that existed `before` keeps its kind, layout and stacking."""
    earlier = {field[0]: NativeField(*field) for field in before or ()}
    return [to_field(name, value, earlier.get(name)) for name, value in sample.items()]


def to_field(name: str, value: Any, earlier: NativeField | None = None) -> NativeField:
    """Converts one value to a field, with the kind and layout of `earlier` where they still fit."""
    import numpy as np

    if not isinstance(name, str):
        raise DataError(f"a field's name must be a string, got {name!r}")
    if isinstance(value, str | bytes | bytearray | memoryview):
        kind = "text" if isinstance(value, str) else "bytes"
        return NativeField(name, kind, values=np.frombuffer(encode(value), np.uint8))
    _, kind, chw, _, _, ragged, uniform, *_ = earlier or NativeField(name)
    if isinstance(value, list | tuple):
        if value and (found := string_kind(value)):
            return NativeField(name, f"{found} list", values=list(map(encode, value)))
        if not value and kind in _STRING_LISTS:
            return NativeField(name, kind, values=[])
        # An empty array of numbers would be stacked, and so would clash with other samples' lists.
        if not value and kind == "array" and not ragged and name not in _KINDS_BY_NAME:
            return NativeField(name, "text list", values=[])
        if not value and name in ("labels", "iscrowd"):
            value = np.zeros(0, np.int64)  # NumPy would choose float64, unlike for non-empty lists.

    ragged = ragged or kind in _STRING_LISTS
    if kind not in _KINDS_BY_NAME.values():
        kind = _KINDS_BY_NAME.get(name, "array")
        chw = is_from(value, "torch")  # Tensors are CHW, as in torchvision.
    tagged = tagged_kind(value)
    kind = tagged or kind
    if tagged == "boxes":
        value = _to_corners(name, value)
    if kind == "image" and (mode := _PLAIN_MODES.get(pil_mode(value))):
        value = value.convert(mode)
    array = _to_array(name, value)
    if pil_mode(value) == "1":
        array = (array != 0).astype(np.uint8)
    if kind in ("image", "mask") and array.ndim not in (2, 3):
        kind = "array"
    if kind == "audio":
        kind, chw, ragged = "audio" if 1 <= array.ndim <= 3 else "array", False, False
    # Is it one mask per object? The name decides, since the number of planes varies with the data.
    is_stack = name == "masks" or (tagged == "mask" and name != "mask")
    if is_stack and array.ndim == 3 and not pil_mode(value):
        kind, chw, ragged, uniform = "mask", True, True, False
    dtype = array.dtype.name
    array = array.view(np.uint16) if dtype == "bfloat16" else array
    return NativeField(name, kind, chw, dtype, array, ragged, uniform, declared=tagged == "boxes")


def tagged_kind(value: Any) -> str | None:
    """Returns the kind of field that a torchvision tv_tensor stands for, or else None."""
    types = sys.modules.get("torchvision.tv_tensors")
    for name, kind in _KINDS_BY_TORCHVISION_TYPE.items() if types else ():
        if isinstance(value, getattr(types, name, ())):
            return kind
    return None


def _to_corners(name: str, boxes: Any) -> Any:
    """Converts torchvision's BoundingBoxes to an XYXY array."""
    import numpy as np

    form, array = boxes.format.name, _to_array(name, boxes)
    if form == "XYXY":
        return array
    if form not in ("XYWH", "CXCYWH"):
        raise DataError(f'the field "{name}" has rotated boxes ({form}); convert them to XYXY')
    start, size = np.split(array.astype(np.float32), 2, axis=-1)
    corners = (start, start + size) if form == "XYWH" else (start - size / 2, start + size / 2)
    return np.concatenate(corners, axis=-1)


def pil_mode(value: Any) -> str:
    """Returns the mode of a PIL image, or "" for any other value."""
    module = sys.modules.get("PIL.Image")
    is_image = isinstance(value, getattr(module, "Image", ()))
    return str(value.mode) if is_image else ""


def string_kind(items: Iterable[Any]) -> str | None:
    """Returns "text" if all items are strings, "bytes" if all are bytes, and otherwise None."""
    if all(isinstance(item, str) for item in items):
        return "text"
    return "bytes" if all(isinstance(item, bytes) for item in items) else None


def encode(string: str | bytes | bytearray | memoryview) -> bytes:
    return string.encode(errors="surrogateescape") if isinstance(string, str) else bytes(string)


def holds_numbers(array: Any) -> bool:
    return array.dtype.kind in "biuf" or array.dtype.name == "bfloat16"


def _to_array(name: str, value: Any) -> Any:
    import numpy as np

    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        array = np.asarray(None)
    # Hugging Face formats an empty list of lists like this.
    if array.dtype == object and array.size == 0:
        array = array.astype(np.float32)
    if not holds_numbers(array):
        raise DataError(
            f'the field "{name}" must be bytes, a string, a number, an array of numbers or a list '
            f"of strings, got {brief(value)}"
        )
    return np.asarray(array, dtype=array.dtype.newbyteorder("="), order="C")
