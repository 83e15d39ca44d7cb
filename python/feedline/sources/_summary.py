"""Hashes a sample of a dataset's items, so that a saved state can tell one split from another.

The hash is computed whenever a dataset is opened, so it covers a bounded part of a bounded number
of items. It is the same in every process, and after the data has moved to another folder.
"""

import hashlib
import itertools
import math
import numbers
import os
from collections.abc import Callable, Mapping
from typing import Any

_ITEMS = 256
_VALUES = 16  # How many values are taken from each container and array.
_BYTES = 1024
_DEPTH = 4


def summarize(size: int, item_at: Callable[[int], object]) -> str:
    """Returns a hash of items that are spread evenly over the dataset."""
    chosen = sorted({i * size // _ITEMS for i in range(_ITEMS if size else 0)})
    return digest(repr([_describe_item(item_at, index) for index in chosen]))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def portable(text: str) -> str:
    """Truncates `text`, and reduces an absolute path to the file's name."""
    return (text.rpartition("/")[2] if text.startswith("/") else text)[:_BYTES]


def _describe_item(item_at: Callable[[int], object], index: int) -> object:
    try:
        return _describe(item_at(index), _DEPTH)
    except Exception:  # An item may be anything. If it is bad, its batch reports that.
        return None


def _describe(value: Any, depth: int) -> object:
    if value is None or isinstance(value, numbers.Number):
        return str(value)
    if isinstance(value, str | os.PathLike):
        return portable(os.fsdecode(value))
    if isinstance(value, bytes):
        return len(value), value[:: len(value) // _BYTES + 1]
    if isinstance(value, Mapping) and depth:
        # A dict that was made from a set has another order in each process.
        keys = sorted(itertools.islice(value, _BYTES), key=str)[:_VALUES]
        return [(str(key), _describe(value[key], depth - 1)) for key in keys]
    if isinstance(value, list | tuple) and depth:
        return len(value), [_describe(item, depth - 1) for item in value[:_VALUES]]
    if hasattr(value, "getpixel"):
        return _describe_picture(value)
    if hasattr(value, "shape") and hasattr(value, "item"):
        return _describe_array(value)
    return type(value).__name__


def _describe_picture(image: Any) -> object:
    if hasattr(image, "filename"):  # Reading its pixels would decode the file.
        return image.size, _describe(image.filename, 0)
    width, height = image.size
    steps = range(_VALUES if width and height else 0)
    diagonal = [(i * width // _VALUES, i * height // _VALUES) for i in steps]
    return image.size, list(map(image.getpixel, diagonal))


def _describe_array(array: Any) -> object:
    """Describes an array or tensor by its shape and some diagonal values, without copying it."""
    shape = tuple(array.shape)
    steps = range(min(math.prod(shape), _VALUES))
    diagonal = tuple([i * side // len(steps) for i in steps] for side in shape)
    return shape, _describe(array[diagonal].tolist() if shape else array.item(), 1)
