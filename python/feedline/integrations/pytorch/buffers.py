"""Lets the engine build batches in memory that PyTorch has allocated."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch

from feedline import _core


class TensorBuffers:
    """Memory for batches, which comes from a function that returns a uint8 tensor of a given size.

    A batch must be delivered as a view of that very tensor. Only then does PyTorch know that it is
    shared, or keep pinned memory from being reused while an asynchronous copy still reads it.
    """

    def __init__(self, allocate: Callable[[int], Any]) -> None:
        self._blocks: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.native = _core.Buffers(functools.partial(_allocate_block, allocate, self._blocks))

    def view_of(self, tensor: Any) -> Any:
        """Returns `tensor` as a view of its buffer, or unchanged if it lies elsewhere."""
        block = self._blocks.get(tensor.data_ptr())
        if block is None:
            return tensor
        return block.base[: tensor.nbytes].view(tensor.dtype).view(tensor.shape)


def _allocate_block(allocate: Callable[[int], Any], blocks: Any, size: int) -> Any:
    block = allocate(max(size, 1)).numpy()
    blocks[block.ctypes.data] = block
    return block


def pinned_buffers() -> TensorBuffers:
    """Returns page-locked memory, for the accelerator that is current on the calling thread."""
    device = torch.accelerator.current_device_index()

    def allocate(size: int) -> Any:
        # A new thread starts on device 0, where every rank would then open a context.
        torch.accelerator.set_device_index(device)
        return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)

    return TensorBuffers(allocate)


def shared_buffers() -> TensorBuffers:
    """Returns memory that a DataLoader's worker can pass to the main process without a copy."""

    def allocate(size: int) -> Any:
        storage = torch.UntypedStorage._new_shared(size)
        return torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage)

    return TensorBuffers(allocate)
