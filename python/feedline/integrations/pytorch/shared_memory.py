"""Reuses the shared memory in which a DataLoader's worker sends its batches.

PyTorch makes a new segment for each batch. For photos, touching its pages takes longer than
decoding them natively.
"""

import fcntl
import mmap
import os
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any

import torch

from feedline import _core

# A smaller batch costs less to allocate than to manage.
_LEAST_BYTES = 1 << 20
_MOST_SEGMENTS = 16
_IDLE_SECONDS = 5.0


class _Segment:
    """A file in memory.

    Each batch in it gets a new description of the file, with a lock. Every descriptor and mapping
    of the batch, in any process, keeps that alive. So the kernel knows when the last one is gone.
    """

    def __init__(self, size: int) -> None:
        self._file = open(_core.memfd_create("feedline-batch"), "r+b", buffering=0)  # noqa: SIM115
        self._file.truncate(size)
        self.size = size
        self.memory = torch.frombuffer(mmap.mmap(self._file.fileno(), size), dtype=torch.uint8)
        self.used_at = time.monotonic()

    def __del__(self) -> None:
        self._file.close()

    def lend(self) -> Any:
        """Returns the segment as a shared storage, or None if an earlier one is still in use."""
        descriptor = os.open(f"/proc/self/fd/{self._file.fileno()}", os.O_RDWR)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.used_at = time.monotonic()
            return torch.UntypedStorage._new_shared_fd_cpu(descriptor, self.size)
        except BlockingIOError:
            return None
        finally:
            os.close(descriptor)


class _Pool:
    def __init__(self) -> None:
        self.process = os.getpid()
        self._segments: list[_Segment] = []
        self._lock = threading.Lock()
        threading.Thread(target=self._drop_idle, name="feedline memory", daemon=True).start()

    def take(self, size: int) -> tuple[Any, Any]:
        """Returns a tensor to write `size` bytes to, and the storage with which to send them."""
        with self._lock:
            for segment in self._segments:
                if segment.size == size and (storage := segment.lend()) is not None:
                    return segment.memory, storage
            segment = _Segment(size)
            # The user may keep every batch, so the oldest segments are left to their batches.
            self._segments = [*self._segments[1 - _MOST_SEGMENTS :], segment]
            return segment.memory, segment.lend()

    def _drop_idle(self) -> None:
        """Frees the memory of a worker that has no work, as a validation loader's mostly has."""
        while True:
            time.sleep(_IDLE_SECONDS)
            with self._lock:
                since = time.monotonic() - _IDLE_SECONDS
                self._segments = [each for each in self._segments if each.used_at > since]


_pool: _Pool | None = None
_latest_sizes: list[int] = []


def stack_in_worker(tensors: Sequence[Any]) -> Any:
    """Returns `torch.stack(tensors)` in reused shared memory, or None where that does not apply."""
    global _pool
    if not _is_in_worker() or type(first := tensors[0]) not in _stackable_classes():
        return None
    with torch._C.DisableTorchFunctionSubclass():
        if not _is_plain(first) or (size := first.nbytes * len(tensors)) < _LEAST_BYTES:
            return None
        form, shape = (first.shape, first.dtype), (len(tensors), *first.shape)
        if not all(_is_plain(each) and (each.shape, each.dtype) == form for each in tensors):
            return None
        if not _is_recurring(size):
            return None
        if _pool is None or _pool.process != os.getpid():
            _pool = _Pool()
        memory, storage = _pool.take(size)
        torch.stack(list(tensors), out=memory.view(first.dtype).view(shape))
        return torch.empty(0, dtype=first.dtype, device="cpu").set_(storage, 0, shape)


def _is_recurring(size: int) -> bool:
    """Whether a batch of this size came lately. Segments of other sizes would only pile up."""
    is_recurring = size in _latest_sizes
    _latest_sizes[:] = [*_latest_sizes[-3:], size]
    return is_recurring


def _is_in_worker() -> bool:
    return torch.utils.data.get_worker_info() is not None


def _is_plain(tensor: Any) -> bool:
    return (
        isinstance(tensor, torch.Tensor)
        and tensor.is_cpu
        and tensor.layout is torch.strided
        and not (tensor.requires_grad or tensor.is_nested or tensor.is_quantized)
    )


def _stackable_classes() -> tuple[Any, ...]:
    """Returns the classes of tensor for which `torch.stack` gives a plain one."""
    return torch.Tensor, _Row, getattr(sys.modules.get("torchvision.tv_tensors"), "Image", None)


class _Row(torch.Tensor):  # type: ignore[misc]
    """A tensor that any `collate_fn` stacks into reused memory. All results are plain tensors."""

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        is_stack = function is torch.stack and args[1:] in ((), (0,)) and kwargs in ({}, {"dim": 0})
        if is_stack and args and (stacked := stack_in_worker(args[0])) is not None:
            return stacked
        with torch._C.DisableTorchFunctionSubclass():
            return function(*args, **kwargs)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self.clone()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return torch.as_tensor, (self.as_subclass(torch.Tensor),)


def row_class(column: Any) -> type:
    """Returns the class for the rows of a batch whose `collate_fn` is not known."""
    is_large = isinstance(column, torch.Tensor) and column.nbytes >= _LEAST_BYTES
    return _Row if is_large and _is_in_worker() else torch.Tensor
