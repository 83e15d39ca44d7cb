"""Arrays in memory, or mapped from files."""

import math
import mmap
import os
from typing import Any

from feedline import _core, _samples
from feedline._hints import is_from
from feedline._messages import brief
from feedline.errors import ConfigError
from feedline.sources._base import Source
from feedline.storage.urls import is_url


class Arrays(Source):
    """Arrays whose first axis is the sample index, like PyTorch's `TensorDataset`.

    The arrays are not copied, so a memory map may be larger than memory. The fields "image" and
    "mask" are taken to be HWC, or CHW if they are PyTorch tensors.

    Args:
        **fields: Each field's values, under its name: an array, a tensor, or a list of strings or
            of bytes. Alternatively, all fields may be the URLs of .npy files.

    Examples:
        ```python
        source = fl.Arrays(image=np.load("images.npy", mmap_mode="r"), label=labels)
        ```
    """

    def __init__(self, /, *unnamed: Any, **fields: Any) -> None:
        if unnamed:
            raise ConfigError("Arrays: give each array a name, as in Arrays(image=x, label=y)")
        if any(map(is_url, fields.values())):
            if others := [name for name, value in fields.items() if not is_url(value)]:
                raise ConfigError(
                    f"Arrays: if one field is a URL, all must be, but {others[0]} is not; save it "
                    "with numpy.save, and upload it"
                )
            self._open("Arrays", [], fields=fields)
            return
        self._fields = fields
        self._native = _core.arrays([_column(name, value) for name, value in fields.items()])

    def __copy__(self) -> "Arrays":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if not hasattr(self, "_fields"):
            return super().__reduce__()
        fields = {name: _by_reference(value) for name, value in self._fields.items()}
        return _unpickle, (fields,)


def _unpickle(fields: dict[str, Any]) -> Arrays:
    return Arrays(**fields)


def _column(name: str, value: Any) -> tuple[str, str, Any, bool, str, int]:
    """Returns a field as the engine takes it: name, dtype, values, is CHW, and file and offset."""
    import numpy as np

    problem = ConfigError(
        f"Arrays: {name} must be an array of numbers, or a list of strings or bytes, got "
        f"{brief(value)}; for arrays of different shapes, pass the Loader a list of dicts"
    )
    try:
        # NumPy would strip zeros from the end of bytes.
        is_strings = isinstance(value, list | tuple) and value and _samples.string_kind(value)
        array = np.asarray(value, object if is_strings else None)
    except (TypeError, ValueError, RuntimeError) as error:
        raise problem from error
    if not _samples.holds_numbers(array):
        kind = _samples.string_kind(array) if array.ndim == 1 else None
        if kind is None:
            raise problem
        return name, kind, map(_samples.encode, array), False, "", 0
    if array.itemsize > 8:
        raise problem

    path, offset = _location_in_file(value)
    # A field of a packed record array may have strides that are no multiple of its item size.
    if not array.dtype.isnative or any(stride % array.itemsize for stride in array.strides):
        array, path = array.astype(array.dtype.newbyteorder("=")), ""
    dtype = array.dtype.name
    # Holding a view stops NumPy from resizing the array in place.
    array = array.view(np.uint16 if dtype == "bfloat16" else array.dtype)
    return name, dtype, array, is_from(value, "torch"), path, offset


def _location_in_file(array: Any) -> tuple[str, int]:
    """Returns the file and offset of a contiguous memory map, or ("", 0) for any other array."""
    import numpy as np

    whole = array
    while isinstance(getattr(whole, "base", None), np.ndarray):
        whole = whole.base
    if not (isinstance(whole, np.memmap) and isinstance(whole.base, mmap.mmap)):
        return "", 0
    if (
        whole.mode == "c"
        or not array.flags.c_contiguous
        or not os.path.isfile(whole.filename or "")
    ):
        return "", 0
    # A slice reports the `offset` of the whole map, so add its distance from the start.
    return str(whole.filename), whole.offset + array.ctypes.data - whole.ctypes.data


class _MappedFile:
    """Pickles a memory map by reference. NumPy would copy the whole array into the pickle."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return _map_again, self._arguments


def _map_again(path: str, dtype: Any, offset: int, shape: tuple[int, ...], checksum: int) -> Any:
    import numpy as np

    if os.path.getsize(path) >= offset + math.prod(shape) * dtype.itemsize:
        array = np.memmap(path, dtype, "r", offset, shape)
        if _checksum(array) == checksum:
            return array
    raise ConfigError(f"Arrays: {path} has changed since it was mapped; make the source anew")


def _checksum(array: Any) -> int:
    return Arrays(values=array)._native.fingerprint()


def _by_reference(array: Any) -> Any:
    path, offset = _location_in_file(array)
    if not (path and array.size):
        return array
    return _MappedFile(path, array.dtype, offset, array.shape, _checksum(array))
