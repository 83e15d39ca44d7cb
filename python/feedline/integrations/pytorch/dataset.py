"""A source and its operators, as a map-style dataset of PyTorch's."""

import operator
from collections.abc import Sequence
from typing import Any, NoReturn

import torch

from feedline import _core, sources
from feedline._messages import brief
from feedline._operator import Operator, check_operators, maps_in
from feedline._steps import placed_steps
from feedline.errors import ConfigError, DataError
from feedline.integrations.pytorch import batches, shared_memory
from feedline.integrations.pytorch.batches import Columns, Entry, PendingItems, Recipe, rows_of
from feedline.sources._base import Dataset as AnyDataset
from feedline.sources._datasets import as_source, python_datasets
from feedline.workers.callbacks import attach_cause

_PYTHON_TYPES = (torch.int64, torch.float64, torch.bool)


class Dataset(torch.utils.data.Dataset):  # type: ignore[misc]
    """A map-style dataset that runs natively, for any tool that builds its own `DataLoader`.

    An item is a dict of fields. Arrays are tensors, and labels are Python numbers. A `DataLoader`
    asks for a whole batch at once, which is made on all of this rank's cores, or on one thread in
    each worker process.

    Like a torchvision transform, it draws from torch's global generator. So each epoch differs, and
    `torch.manual_seed` reproduces a run. Without random operators, it draws nothing.

    Args:
        source: A feedline source, or any object with `__len__` and `__getitem__`.
        ops: The operators to apply to each sample, in order. They run on the CPU, and none may work
            on whole batches.
        fields: If given, each item is a tuple of these fields. "index" is the sample's index.

    Raises:
        ConfigError: If an argument is invalid, or the operators do not fit the source's fields.

    Examples:
        ```python
        ops = [fl.DecodeImage(), fl.RandomResizedCrop(224), fl.ToTensor()]
        dataset = fl.Dataset(fl.ImageFolder("imagenet/train"), ops, fields=("image", "label"))
        image, label = dataset[0]
        ```
    """

    def __init__(
        self,
        source: AnyDataset,
        ops: Sequence[Operator] = (),
        *,
        fields: Sequence[str] | None = None,
    ) -> None:
        self._given_source = source
        self._ops = check_operators(ops, "Dataset")
        self._source = as_source(source, "Dataset", self._ops)
        self._fields = fields
        _check_steps(self._ops)
        self._recipe = _FieldsRecipe(self._source._native, self._ops, fields)
        _check_fields(fields, self._recipe.field_names())
        datasets, maps = python_datasets(self._source), list(maps_in(self._ops))
        self._runs_python = bool(datasets or maps)
        # Code that may draw from a global generator must see the samples in a fixed order.
        self._is_serial = not (
            all(dataset._is_thread_safe for dataset in datasets) and all(m._pure for m in maps)
        )

    @property
    def source(self) -> Any:
        """The source, as it was given."""
        return self._given_source

    @property
    def ops(self) -> tuple[Operator, ...]:
        """The operators, as they were given."""
        return self._ops

    @property
    def classes(self) -> list[str]:
        """The source's class names, in the order of their labels."""
        return self._source.classes

    def __len__(self) -> int:
        """Returns the number of samples."""
        if isinstance(self._source, sources.PythonDataset):
            self._source._sync_length()
        return len(self._source)

    def __getitem__(self, index: int) -> Any:
        """Returns one item. A negative index counts from the end.

        Raises:
            IndexError: If `index` is out of range.
            DataError: If the sample is bad.
        """
        return self._items([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """Returns the items that `[dataset[i] for i in indices]` would, but makes them together."""
        if type(self).__getitem__ is not Dataset.__getitem__:
            return [self[index] for index in indices]
        return self._items(indices)

    def _items(self, indices: Sequence[int]) -> list[Any]:
        size = len(self)
        entries = [self._entry(index, size) for index in indices]
        count = len(entries)
        seeds = batches.draw_seeds(count) if self._recipe.is_random else [0] * count
        threads = 1 if self._is_serial else batches.threads_here()
        return PendingItems(entries, seeds, threads).items(_raise)

    def __getstate__(self) -> dict[str, Any]:
        derived = ("_source", "_recipe")
        return {name: value for name, value in vars(self).items() if name not in derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        Dataset.__init__(self, self._given_source, self._ops, fields=self._fields)

    def __repr__(self) -> str:
        return f"<Dataset of {len(self)} samples, with {len(self._ops)} operators>"

    def _entry(self, index: int, size: int) -> Entry:
        index = operator.index(index)
        if not -size <= index < size:
            raise IndexError(f"there is no sample {index} among {size}")
        return Entry(self._recipe, index % size)


class _FieldsRecipe(Recipe):
    def __init__(
        self, source: _core.Source, ops: Sequence[Operator], fields: Sequence[str] | None
    ) -> None:
        super().__init__(source, ops)
        self._fields = fields

    def field_names(self) -> list[str] | None:
        """Tries the steps in a dry run. Returns None if the names depend on the data."""
        assert self._source is not None
        return _core.field_names(self._source, [op._native for op in self.ops])

    def to_items(self, columns: Columns, targets: list[Any]) -> list[Any]:
        _check_fields(self._fields, list(columns))
        names = self._fields or [name for name in columns if name != "index"]
        rows = zip(*(_values_of(columns[name]) for name in names), strict=True)
        return list(rows) if self._fields else [dict(zip(names, row, strict=True)) for row in rows]


def _values_of(column: Any) -> Sequence[Any]:
    if not isinstance(column, list) and column.ndim == 1 and column.dtype in _PYTHON_TYPES:
        return list(column.tolist())
    return rows_of(column, shared_memory.row_class(column))


def _check_steps(ops: Sequence[Operator]) -> None:
    for step, place in placed_steps(ops):
        name = type(step).__name__
        if place != "cpu":
            raise ConfigError(
                f"Dataset: it runs on the CPU, but {name} is within On({brief(place)}); remove On, "
                "or use a Loader"
            )
        if step._native.works_on_batches():
            raise ConfigError(
                f"Dataset: {name} works on whole batches, but a dataset gives single items; do "
                "that in the DataLoader's collate_fn, or use a Loader"
            )


def _check_fields(fields: Any, available: list[str] | None) -> None:
    if fields is None:
        return
    if not (isinstance(fields, tuple | list) and fields and all(type(f) is str for f in fields)):
        raise ConfigError(
            f'Dataset: fields must be a tuple of names, such as ("image", "label"), got '
            f"{brief(fields)}"
        )
    for name in fields:
        if available is not None and name not in available:
            raise ConfigError(
                f'Dataset: fields has "{name}", but the samples have {", ".join(available)}'
            )


def _raise(slot: int, error: DataError) -> NoReturn:
    attach_cause(error)
    raise error
