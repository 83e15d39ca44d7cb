"""The datasets whose items the engine can make without running their `__getitem__`."""

import bisect
import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from PIL import Image

from feedline.errors import DataError
from feedline.integrations.pytorch import batches
from feedline.integrations.pytorch.batches import Entry, PendingItems, Recipe
from feedline.integrations.pytorch.pinned_memory import PinnedBuffers
from feedline.lifting.image_recipe import NotNativeError, recipe_for
from feedline.lifting.snapshot import Snapshot
from feedline.lifting.views import original_of
from feedline.workers.global_generators import seeded_global_generators

_FOLDER_MODULE = "torchvision.datasets.folder"
# Each class is known by the module that defines its `__getitem__`, and by its name there.
_CLASSES = {
    "torch.utils.data.dataset.Subset": "subset",
    "torch.utils.data.dataset.ConcatDataset": "concatenation",
    f"{_FOLDER_MODULE}.DatasetFolder": "folder",
    "torchvision.datasets.cifar.CIFAR10": "cifar",
    "torchvision.datasets.mnist.MNIST": "mnist",
    "timm.data.dataset.ImageDataset": "timm",
    "timm.data.readers.reader_image_folder.ReaderImageFolder": "timm reader",
    "feedline.integrations.pytorch.dataset.Dataset": "feedline",
}
# A subclass with any of these could make items in its own way.
_ATTRIBUTES = (
    *("__getattr__", "data", "dataset", "datasets", "indices", "loader", "reader", "samples"),
    *("target_transform", "targets", "transform"),
)

_Lookup = Callable[[Any], Entry]


def kind_of(dataset: object) -> str | None:
    """Returns the kind of a dataset whose class makes its items as its library does, or None."""
    kind = type(dataset)
    owner = next((base for base in kind.__mro__ if "__getitem__" in vars(base)), object)
    known = _CLASSES.get(f"{owner.__module__}.{owner.__name__}")
    if known is None or not _is_defined_in(vars(owner)["__getitem__"], owner.__module__):
        return None
    batched = [getattr(each, "__getitems__", None) for each in (kind, owner)]
    if batched[0] is not batched[1] or "__getitems__" in vars(dataset):
        return None
    own = kind.__mro__[: kind.__mro__.index(owner)]
    is_overridden = any(name in vars(base) for base in own for name in _ATTRIBUTES)
    return None if is_overridden or kind.__getattribute__ is not object.__getattribute__ else known


def loads_with_pillow(folder: Any) -> bool:
    """Whether a DatasetFolder opens its files as `Image.open(path).convert("RGB")`."""
    module = sys.modules[_FOLDER_MODULE]
    return (
        folder.loader in (module.default_loader, module.pil_loader)
        and _is_defined_in(folder.loader, _FOLDER_MODULE)
        and _is_defined_in(module.pil_loader, _FOLDER_MODULE)
        and sys.modules["torchvision"].get_image_backend() == "PIL"
    )


def _is_defined_in(function: Any, module: str) -> bool:
    """Tells a library's function from one that has been patched in, even by `functools.wraps`."""
    return bool(getattr(function, "__globals__", {}).get("__name__") == module)


class _Translation:
    """A transform's recipe, or the reason why it has none."""

    def __init__(self, transform: Any, mode: str, size: Any) -> None:
        self.transform = transform  # This keeps its id from being used again.
        self.recipe: Recipe | None = None
        self.reason = ""
        try:
            self.recipe = recipe_for(transform, mode, size)
        except NotNativeError as error:
            self.reason = str(error)
        self.snapshot = Snapshot(transform)


class RecipeCache:
    """Keeps the recipe of each dataset's present transform."""

    def __init__(self) -> None:
        self._by_dataset: dict[int, _Translation] = {}
        self._by_transform: WeakValueDictionary[Any, _Translation] = WeakValueDictionary()

    def get(self, dataset: Any, mode: str, size: Any) -> Recipe:
        key = id(dataset.transform), mode, size, Image.MAX_IMAGE_PIXELS
        found = self._by_transform.get(key)
        if found is None or not found.snapshot.is_current():
            found = self._by_transform[key] = _Translation(dataset.transform, mode, size)
        self._by_dataset[id(dataset)] = found
        if found.recipe is None:
            raise NotNativeError(found.reason)
        return found.recipe


class NativeDataset:
    """A known dataset, whose items the engine makes.

    Attributes:
        runs_python: Whether any of the user's code still runs for each sample.
        recipes: The recipes of its parts.
    """

    def __init__(self, dataset: Any, cache: RecipeCache, *, for_one_batch: bool = False) -> None:
        """Raises NotNativeError if some part of `dataset` is not known.

        Like a worker process, it keeps the transforms and the lists of samples that the dataset has
        now. With `for_one_batch` it copies nothing, and looks at a part only once `start` needs it.
        """
        self._dataset, self._cache, self._for_one_batch = dataset, cache, for_one_batch
        self.runs_python = self._is_serial = False
        self.recipes: dict[Recipe, None] = {}
        self._copies: dict[int, Any] = {}
        self.entry = self._lookup_in(dataset)

    def start(
        self,
        indices: Iterable[Any],
        threads: int,
        buffers: PinnedBuffers | None = None,
        generator: Any = None,
    ) -> "PendingBatch":
        """Starts a batch. Without a `generator`, all draws come from the global ones."""
        indices = list(indices)
        try:
            entries = list(map(self.entry, indices))
        except (IndexError, TypeError):
            entries = []  # The dataset's own error is raised when the batch is due.
        count, is_random = len(indices), any(recipe.is_random for recipe in self.recipes)
        seeds = batches.draw_seeds(count, generator) if is_random else [0] * count
        pending = PendingItems(entries, seeds, 1 if self._is_serial else threads, buffers)
        return PendingBatch(self._dataset, indices, entries, pending, seeds if generator else None)

    def _lookup_in(self, dataset: Any) -> _Lookup:
        dataset = original_of(dataset)
        match kind_of(dataset):
            case "subset":
                whole, indices = self._lookup_in(dataset.dataset), self._kept(dataset.indices)
                return lambda index: whole(indices[index])
            case "concatenation":
                return self._lookup_in_parts(dataset)
            case "feedline":
                self.recipes[dataset._recipe] = None
                self.runs_python |= dataset._runs_python
                self._is_serial |= dataset._is_serial
                size = len(dataset)
                return lambda index: dataset._entry(index, size)
            case "folder":
                if not loads_with_pillow(dataset):
                    raise NotNativeError("its loader is not torchvision's default one")
                return self._lookup_in_files(dataset, dataset.samples, "RGB")
            case "timm":
                return self._lookup_in_timm(dataset)
            case "cifar":
                return self._lookup_in_arrays(dataset, dataset.data, dataset.targets, "RGB")
            case "mnist" if all(map(torch.is_tensor, (dataset.data, dataset.targets))):
                if dataset.data.is_cpu and dataset.targets.is_cpu and dataset.targets.ndim == 1:
                    pixels, labels = dataset.data.numpy()[..., None], dataset.targets.numpy()
                    return self._lookup_in_arrays(dataset, pixels, _Integers(labels), "L")
        raise NotNativeError(f"{type(dataset).__name__} makes its items with its own Python code")

    def _lookup_in_parts(self, dataset: Any) -> _Lookup:
        parts, ends = dataset.datasets, self._kept(dataset.cumulative_sizes)
        lookup_of = functools.cache(lambda number: self._lookup_in(parts[number]))
        for number in range(0 if self._for_one_batch else len(parts)):
            lookup_of(number)

        def entry(index: Any) -> Entry:
            index = index + ends[-1] if index < 0 else index
            if index < 0:
                raise IndexError(index)
            number = bisect.bisect_right(ends, index)
            return lookup_of(number)(index - ends[number - 1] if number else index)

        return entry

    def _lookup_in_timm(self, dataset: Any) -> _Lookup:
        is_plain = not dataset.load_bytes and getattr(dataset, "additional_features", None) is None
        if kind_of(dataset.reader) != "timm reader" or not is_plain:
            raise NotNativeError("it does not read plain images from a folder")
        if dataset.input_img_mode not in ("RGB", "L"):
            raise NotNativeError(f"its input_img_mode is {dataset.input_img_mode!r}")
        lookup = self._lookup_in_files(dataset, dataset.reader.samples, dataset.input_img_mode)
        samples = self._kept(dataset.reader.samples)
        # timm gives -1 for a missing label, without calling target_transform.
        return lambda i: lookup(i)._replace(target=-1) if samples[i][1] is None else lookup(i)

    def _lookup_in_files(self, dataset: Any, samples: Any, mode: str) -> _Lookup:
        recipe, to_target = self._recipe_and_target(dataset, mode, None)
        samples = self._kept(samples)
        root = getattr(getattr(dataset, "reader", dataset), "root", None)
        if isinstance(root, str | os.PathLike):
            recipe.use_index_in(os.fsdecode(root))

        def entry(index: Any) -> Entry:
            path, label = samples[index]
            return Entry(recipe, os.fsdecode(path), to_target(label) if to_target else label)

        return entry

    def _lookup_in_arrays(self, dataset: Any, pixels: Any, labels: Any, mode: str) -> _Lookup:
        is_array = type(pixels) in (np.ndarray, np.memmap) and pixels.dtype == np.uint8
        if not is_array or pixels.ndim != 4 or pixels.shape[3] != len(mode):
            raise NotNativeError(f"its data is not a uint8 array of {mode} images")
        recipe, to_target = self._recipe_and_target(dataset, mode, pixels.shape[1:3])
        labels = self._kept(labels)
        if to_target:
            return lambda index: Entry(recipe, pixels[index], to_target(labels[index]))
        return lambda index: Entry(recipe, pixels[index], labels[index])

    def _kept(self, table: Any) -> Any:
        if self._for_one_batch or type(table) is not list:
            return table
        if id(table) not in self._copies:
            self._copies[id(table)] = table.copy()
        return self._copies[id(table)]

    def _recipe_and_target(self, dataset: Any, mode: str, size: Any) -> tuple[Recipe, Any]:
        recipe = self._cache.get(dataset, mode, size)
        self.recipes[recipe] = None
        function = dataset.target_transform
        if function is None:
            return recipe, None
        self.runs_python = True
        return recipe, lambda label: _LateTarget(function, label)


class _Integers:
    def __init__(self, values: Any) -> None:
        self._values = values

    def __getitem__(self, index: Any) -> int:
        return int(self._values[index])


class _LateTarget:
    """A call of `target_transform`. It waits for the image, since a bad one is made by Python."""

    def __init__(self, function: Callable[[Any], Any], label: Any) -> None:
        self.function, self.label = function, label


class PendingBatch:
    """A batch that the engine has started. Any sample that it cannot make, the dataset makes."""

    def __init__(
        self,
        dataset: Any,
        indices: list[Any],
        entries: list[Entry],
        pending: PendingItems,
        seeds: list[int] | None,
    ) -> None:
        self._dataset, self._indices, self._entries = dataset, indices, entries
        self._pending, self._seeds = pending, seeds
        self.wait = pending.wait

    def items(self) -> list[Any]:
        if not self._entries:
            return [self._python_item(slot) for slot in range(len(self._indices))]
        items = self._pending.items(self._python_item)
        for slot, entry in enumerate(self._entries):
            if type(entry.target) is _LateTarget and items[slot][1] is entry.target:
                items[slot] = items[slot][0], entry.target.function(entry.target.label)
        return items

    def _python_item(self, slot: int, error: DataError | None = None) -> Any:
        # In place of a worker process, it must leave this process's generators alone.
        seeded = self._seeds and seeded_global_generators(self._seeds[slot])
        with seeded or contextlib.nullcontext():
            return self._dataset[self._indices[slot]]
