"""Lets the engine build batches in PyTorch's page-locked memory."""

import functools
import weakref
from typing import Any

import torch

from feedline import _core


def is_available() -> bool:
    return bool(torch.accelerator.is_available())


class PinnedBuffers:
    """Memory for batches, pinned for the accelerator that is current when this object is made.

    The memory is PyTorch's, and a batch is delivered as a view of the tensor that was allocated.
    Only then does PyTorch keep it from being reused while an asynchronous copy still reads it.
    """

    def __init__(self) -> None:
        self._blocks: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        device = torch.accelerator.current_device_index()
        self.native = _core.Buffers(functools.partial(_allocate, device, self._blocks))

    def view_of(self, tensor: Any) -> Any:
        """Returns `tensor` as a view of its buffer, or unchanged if it lies elsewhere."""
        block = self._blocks.get(tensor.data_ptr())
        if block is None:
            return tensor
        return block.base[: tensor.nbytes].view(tensor.dtype).view(tensor.shape)


def _allocate(device: int, blocks: Any, size: int) -> Any:
    # The engine's threads start on device 0, where every rank would then open a context.
    torch.accelerator.set_device_index(device)
    block = torch.empty(max(size, 1), dtype=torch.uint8, device="cpu", pin_memory=True).numpy()
    blocks[block.ctypes.data] = block
    return block
