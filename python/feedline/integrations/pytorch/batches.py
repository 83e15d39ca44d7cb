"""Makes batches of listed samples in the engine, and turns them into PyTorch's items."""

import operator
import os
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils.data._utils import collate as torch_collate
from torch.utils.weak import WeakTensorKeyDictionary

from feedline import _core
from feedline._messages import warn
from feedline._operator import Operator
from feedline.errors import DataError
from feedline.integrations.pytorch import shared_memory
from feedline.integrations.pytorch.pinned_memory import PinnedBuffers

# For each field: a tensor with a row for each sample, or a list.
Columns = dict[str, Any]


# For the first row of a stacked column: the column, and its other rows. With that, `collate` can
# give the column itself if it is asked to stack these rows.
_columns = WeakTensorKeyDictionary()


def rows_of(column: Any, kind: type = torch.Tensor) -> Sequence[Any]:
    """Splits a column into each sample's value, without a copy. Tensors get the class `kind`."""
    if isinstance(column, list):
        rows = column
    elif column.ndim == 1 or column.dtype is torch.bfloat16:
        rows = list(column.unbind())
    else:  # Each gets a storage of its own, so that saving one does not save the batch.
        rows = list(map(torch.from_numpy, column.numpy()))
    if kind is not torch.Tensor:
        rows = [row.as_subclass(kind) for row in rows]
    if not isinstance(column, list):
        _columns[rows[0]] = column, rows[1:]
    return rows


def collate(items: Any) -> Any:
    """PyTorch's `default_collate`, but it reuses memory, and does not stack a batch again."""
    if not _columns and torch.utils.data.get_worker_info() is None:
        return torch_collate.default_collate(items)
    functions = {**torch_collate.default_collate_fn_map, torch.Tensor: _stack}
    return torch_collate.collate(items, collate_fn_map=functions)


def _stack(tensors: Sequence[Any], **options: Any) -> Any:
    if (shared := shared_memory.stack_in_worker(tensors)) is not None:
        return shared
    column, others = _columns.pop(tensors[0], (None, None))
    is_whole = others is not None and len(others) == len(tensors) - 1
    if is_whole and all(map(operator.is_, others, tensors[1:])):
        return column
    return torch_collate.default_collate_fn_map[torch.Tensor](tensors, **options)


class Recipe:
    """Steps that the engine runs, and the form that their results take as a dataset's items."""

    def __init__(self, source: _core.Source | None, ops: Sequence[Operator]) -> None:
        self.ops = ops
        self.is_random = not all(op._native.is_deterministic() for op in ops)
        self._source = source
        self._makers: dict[tuple[int, int], _core.BatchMaker] = {}
        self._index_folders: list[str] = []
        self._has_warned_of_index = False

    def use_index_in(self, folder: str) -> None:
        """Has later batches use the index file in `folder`, if there is one."""
        folder = os.path.join(os.path.abspath(folder), "")
        if folder in self._index_folders or not os.path.isfile(folder + _core.INDEX_FILE_NAME):
            return
        self._index_folders.append(folder)
        self._makers.clear()

    def start(
        self, inputs: list[Any], seeds: list[int], threads: int, buffers: PinnedBuffers | None
    ) -> _core.PendingBatch:
        key = os.getpid(), threads  # Threads do not survive a fork.
        if (maker := self._makers.get(key)) is None:
            natives = [op._native for op in self.ops]
            maker = self._makers[key] = _core.BatchMaker(
                self._source, natives, threads, self._index_folders
            )
        if not self._has_warned_of_index and (cause := maker.index_problem()):
            self._has_warned_of_index = True
            warn(f"some JPEGs will stay slower to load, since {cause}")
        return maker.start(self.pack(inputs), seeds, buffers.native if buffers else None)

    def pack(self, inputs: list[Any]) -> Any:
        """Returns the inputs in the form that the engine takes."""
        return inputs

    def to_items(self, columns: Columns, targets: list[Any]) -> list[Any]:
        """Returns the items of finished samples."""
        raise NotImplementedError


class Entry(NamedTuple):
    """One sample to make: an index, a path or an array for a recipe, and what goes with it."""

    recipe: Recipe
    input: Any
    target: Any = None


class PendingItems:
    """The items of one batch, which the engine has started on. Dropping it cancels them."""

    def __init__(
        self,
        entries: Sequence[Entry],
        seeds: list[int],
        threads: int,
        buffers: PinnedBuffers | None = None,
    ) -> None:
        self._entries, self._seeds = entries, seeds
        self._threads, self._buffers = threads, buffers
        slots_by_recipe: dict[Recipe, list[int]] = {}
        for slot, entry in enumerate(entries):
            slots_by_recipe.setdefault(entry.recipe, []).append(slot)
        self._parts = [(slots, self._start(slots)) for slots in slots_by_recipe.values()]

    def wait(self, seconds: float) -> bool:
        """Returns whether the engine has finished within `seconds`."""
        deadline = time.monotonic() + seconds
        return all(part.wait(deadline - time.monotonic()) for _, part in self._parts)

    def items(self, on_error: Callable[[int, DataError], Any]) -> list[Any]:
        """Waits for the items. `on_error` gets a bad sample's slot, and returns its item."""
        batch: list[Any] = [None] * len(self._entries)
        for slots, part in self._parts:
            try:
                self._collect(slots, part, batch)
                continue
            except DataError:
                # Either some sample is bad, or the samples differ too much to be in one batch.
                singles = [(slot, self._start([slot])) for slot in slots]
            for slot, single in singles:
                try:
                    self._collect([slot], single, batch)
                    continue
                except DataError as error:
                    failure = error
                batch[slot] = on_error(slot, failure)
        return batch

    def _start(self, slots: list[int]) -> _core.PendingBatch:
        entries = self._entries
        inputs, seeds = [entries[s].input for s in slots], [self._seeds[s] for s in slots]
        buffers = self._buffers if len(slots) == len(entries) else None
        return entries[slots[0]].recipe.start(inputs, seeds, self._threads, buffers)

    def _collect(self, slots: list[int], part: _core.PendingBatch, batch: list[Any]) -> None:
        columns = {name: self._to_column(value) for name, value in part.result().items()}
        targets = [self._entries[slot].target for slot in slots]
        items = self._entries[slots[0]].recipe.to_items(columns, targets)
        for slot, item in zip(slots, items, strict=True):
            batch[slot] = item

    def _to_column(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._to_column(each) for each in value]
        if not isinstance(value, tuple):
            return value
        tensor = torch.from_dlpack(value[1])
        return self._buffers.view_of(tensor) if self._buffers else tensor


def draw_seeds(count: int, generator: Any = None) -> list[int]:
    """Draws a seed for each sample, from torch's global generator by default."""
    seeds = torch.empty(count, dtype=torch.int64, device="cpu").random_(generator=generator)
    return list(seeds.tolist())


def threads_here() -> int:
    """Returns how many threads a dataset may use. PyTorch gives each worker process one core."""
    return 1 if torch.utils.data.get_worker_info() else _core.default_threads()
