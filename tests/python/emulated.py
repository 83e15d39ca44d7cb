"""The emulated libcuda, and a DLPack consumer for it. Its GPUs' memory is the host's."""

import ctypes
import functools

import ml_dtypes
import numpy as np


@functools.cache
def libcuda():
    """Loads the emulator on first use, so that pytest can import this module without it."""
    library = ctypes.CDLL("libcuda.so.1")
    library.fl_emulator_get.restype = ctypes.c_int64
    return library


def get(name):
    """Returns one of the emulator's counters, such as "allocated"."""
    return libcuda().fl_emulator_get(name.encode())


def put(name, value):
    """Sets one of the emulator's counters or switches, such as "peak" or "gpus"."""
    libcuda().fl_emulator_set(name.encode(), ctypes.c_int64(value))


class Gpu:
    """Makes a GPU the current one, as `torch.cuda.device` does."""

    def __init__(self, number=0):
        self._context = ctypes.c_void_p()
        libcuda().cuDevicePrimaryCtxRetain(ctypes.byref(self._context), number)

    def __enter__(self):
        libcuda().cuCtxPushCurrent_v2(self._context)

    def __exit__(self, *exception):
        libcuda().cuCtxPopCurrent_v2(ctypes.byref(self._context))


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


def start_reading(array, stream=None):
    """Queues a copy to the host on the current GPU's stream, and releases the array at once."""
    capsule = array.__dlpack__(stream=stream)
    get_pointer = ctypes.pythonapi.PyCapsule_GetPointer
    get_pointer.restype = ctypes.POINTER(_Tensor)
    tensor = get_pointer(ctypes.py_object(capsule), b"dltensor").contents
    assert (tensor.device_type, tensor.device_id) == array.__dlpack_device__()
    assert (tensor.device_type, (tensor.data or 0) % 256, tensor.byte_offset) == (2, 0, 0)
    dtype = {4: ml_dtypes.bfloat16, 6: bool}.get(tensor.code)
    values = np.zeros(
        tensor.shape[: tensor.ndim], dtype or f"{'iuf'[tensor.code]}{tensor.bits // 8}"
    )
    if values.size:
        parts = (values.ctypes.data, tensor.data, values.nbytes, max(stream or 0, 0))
        assert libcuda().cuMemcpyAsync(*map(ctypes.c_void_p, parts)) == 0
    return values


def synchronize(stream=None):
    assert libcuda().cuStreamSynchronize(ctypes.c_void_p(max(stream or 0, 0))) == 0


def to_host(value):
    """Returns the batch with a NumPy array in place of each array on a GPU."""
    if isinstance(value, dict):
        return {name: to_host(field) for name, field in value.items()}
    if isinstance(value, list):
        return list(map(to_host, value))
    if isinstance(value, str | bytes):
        return value
    with Gpu(value.__dlpack_device__()[1]):
        values = start_reading(value)
        synchronize()
    return values
