"""A drop-in replacement for PyTorch's `DataLoader`."""

import inspect
import math
from collections import deque
from typing import Any

import torch
from torch.utils.data import dataloader as torch_loader
from torch.utils.data._utils.pin_memory import pin_memory

from feedline import _core
from feedline.integrations.pytorch import batches
from feedline.integrations.pytorch.pinned_memory import PinnedBuffers
from feedline.lifting import explanation
from feedline.lifting.dataset import lift_dataset, lifter_of
from feedline.lifting.known_datasets import NativeDataset
from feedline.lifting.views import original_of
from feedline.workers.declarations import check_flags


class DataLoader(torch_loader.DataLoader):  # type: ignore[misc]
    """PyTorch's `DataLoader`, which runs natively whatever part of a dataset it recognizes.

    It has the arguments and the meaning of `torch.utils.data.DataLoader`, and gives the same order
    for the same generator. So it does not divide the data among ranks by itself. Python code that
    it does not recognize runs unchanged, in PyTorch's own workers. Your dataset is not modified.

    Args:
        dataset: Any dataset that PyTorch takes.
        *args: The other arguments of PyTorch's `DataLoader`.
        lift: Whether recognized parts of the dataset run natively.
        **kwargs: The other arguments of PyTorch's `DataLoader`.

    Examples:
        ```python
        loader = fl.DataLoader(dataset, batch_size=64, shuffle=True, num_workers=2)
        print(loader.explain())
        ```
    """

    def __init__(self, dataset: Any, *args: Any, lift: bool = True, **kwargs: Any) -> None:
        super().__init__(original_of(dataset), *args, **kwargs)
        self.lift = lift

    def __setattr__(self, name: str, value: Any) -> None:
        # Lightning may rebuild a loader without `lift=`, and then repeat this assignment.
        if name == "lift":
            check_flags("DataLoader", lift=value)
            self._set_lifted(value)
        super().__setattr__(name, value)

    def explain(self) -> str:
        """Returns what runs natively, what does not, and the smallest change that moves the rest.

        It reads no item, and its wording may change.
        """
        return explanation.explain(self, self._threaded_dataset() is not None)

    def _set_lifted(self, is_lifted: bool) -> None:
        # Accelerate and others build a new loader from this one's dataset and collate_fn. So these
        # two carry all that is native, and this class only adds a faster way to run them.
        original = original_of(self.dataset)
        dataset = self.__dict__["dataset"] = lift_dataset(original) if is_lifted else original
        choices = torch_loader.default_collate, batches.collate
        if any(self.collate_fn is each for each in choices):
            self.__dict__["collate_fn"] = choices[dataset is not original]

    def _get_iterator(self) -> Any:
        native = self._threaded_dataset()
        return super()._get_iterator() if native is None else _ThreadedIterator(self, native)

    def _threaded_dataset(self) -> NativeDataset | None:
        """Returns the native dataset, if there are workers but no Python for them to run."""
        lifter = lifter_of(self.dataset)
        if not (lifter and self.num_workers and self._auto_collation and self.prefetch_factor):
            return None
        if self.worker_init_fn is not None or self.collate_fn is not batches.collate:
            return None
        native = lifter.native()
        return None if native is None or native.runs_python else native


def _add_torchs_arguments(function: Any) -> None:
    """Lightning rebuilds a loader by its signature, which differs between PyTorch's releases."""
    torchs = inspect.signature(torch_loader.DataLoader.__init__)
    own = inspect.signature(function).parameters["lift"]
    function.__signature__ = torchs.replace(parameters=[*torchs.parameters.values(), own])


_add_torchs_arguments(DataLoader.__init__)


class _ThreadedIterator(torch_loader._BaseDataLoaderIter):  # type: ignore[misc]
    """Makes batches on threads, in place of worker processes.

    It takes indices from the sampler, and numbers from the generator, at the very moments at which
    PyTorch's multi-process iterator does. So the order is the same even if the training step uses
    that generator too.
    """

    def __init__(self, loader: DataLoader, dataset: NativeDataset) -> None:
        super().__init__(loader)
        self._native = dataset
        self._depth = loader.prefetch_factor * loader.num_workers
        self._threads = min(loader.num_workers, _core.default_threads())
        self._generator = torch.Generator().manual_seed(self._base_seed)
        self._buffers = PinnedBuffers() if self._pin_memory else None
        self._pending: deque[Any] = deque()
        self._reset(loader, first_iter=True)

    def _reset(self, loader: DataLoader, first_iter: bool = False) -> None:
        super()._reset(loader, first_iter)
        self._pending.clear()
        for _ in range(self._depth):
            self._start_next()

    def _shutdown_workers(self) -> None:
        """Private in PyTorch, but programs call it to free a loader early."""
        self._pending.clear()

    def _start_next(self) -> None:
        try:
            indices = self._next_index()
        except StopIteration:
            return
        self._pending.append(
            self._native.start(indices, self._threads, self._buffers, self._generator)
        )

    def _next_data(self) -> Any:
        if not self._pending:
            raise StopIteration
        if not self._pending[0].wait(self._timeout or math.inf):
            raise RuntimeError(f"DataLoader timed out after {self._timeout} seconds")
        finished = self._pending.popleft()
        self._start_next()
        batch = self._collate_fn(finished.items())
        return pin_memory(batch, self._pin_memory_device) if self._pin_memory else batch
