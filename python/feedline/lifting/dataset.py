"""The view of a dataset that `fl.DataLoader` gives to PyTorch, and to any tool that rebuilds it."""

import copy
import os
from typing import Any

import torch

from feedline import _core
from feedline.integrations.pytorch import batches
from feedline.lifting.holders import Findings, Search, lift
from feedline.lifting.image_recipe import ImageRecipe, NotNativeError
from feedline.lifting.known_datasets import NativeDataset, RecipeCache, kind_of
from feedline.lifting.lazy_image import LazyImage, is_late_error
from feedline.lifting.views import can_view, original_of, view

_FILES_TRIED = 8
_ITEMS_TRIED = 256
# For fewer small images than this, waking the engine's threads takes longer than Python would.
_LEAST_BATCH_IN_MEMORY = 4


class Lifter:
    """Makes a dataset's items, as natively as its class and its present transforms allow."""

    def __init__(self, original: Any) -> None:
        self.original = original
        self.is_iterable = isinstance(original, torch.utils.data.IterableDataset)
        kinds = {None} if self.is_iterable else _kinds_in(original)
        self.is_known = None not in kinds
        self._least_batch = _LEAST_BATCH_IN_MEMORY if kinds <= {"cifar", "mnist"} else 0
        self.why_not_native = f"{type(original).__name__} makes its items with its own Python code"
        self._recipes = RecipeCache()
        self._has_usual_files: bool | None = None
        self.search_again()

    def search_again(self) -> None:
        """Looks for the transforms that the dataset holds now."""
        self.findings = Findings()
        self.stand_in = lift(self.original, Search(self.findings, not self.is_iterable))
        if not self.findings.has_native_step():  # Opening images lazily would gain nothing.
            self.stand_in = self.original
            self.findings.opened_lazily.clear()
        self._process, self._items_made = os.getpid(), 0

    def native(self) -> NativeDataset | None:
        """Returns the dataset as it is now, or None if it cannot run natively as a whole."""
        if not self.is_known:
            return None
        try:
            native = NativeDataset(self.original, self._recipes)
        except NotNativeError as error:
            self.why_not_native = str(error)
            return None
        if self._has_usual_files is None:
            self._has_usual_files = _has_usual_files(native, len(self.original))
        if not self._has_usual_files:
            self.why_not_native = "many of its files are left to Pillow, such as 16-bit ones"
        return native if self._has_usual_files else None

    def items(self, indices: Any) -> Any:
        indices = indices if hasattr(indices, "__len__") else list(indices)
        if self.is_known and len(indices) >= self._least_batch and (native := self.native()):
            return native.start(indices, batches.threads_here()).items()
        if (stand_in := self._current_stand_in()) is not self.original:
            try:
                items = _fetch(stand_in, indices)
                self._count(len(indices))
                return _with_images_loaded(items) if self.findings.opened_lazily else items
            except Exception as error:
                # The user's code may handle a bad file, if it fails where Pillow would have.
                if not is_late_error(error):
                    raise
        return _fetch(self.original, indices)

    def _count(self, items: int) -> None:
        """Drops the stand-in if its transforms get no PIL images, since it costs a little time."""
        before, self._items_made = self._items_made, self._items_made + items
        if before < _ITEMS_TRIED <= self._items_made and not self.findings.has_native_step(
            in_use=True
        ):
            self.stand_in = self.original

    def iterate(self) -> Any:
        return iter(self._current_stand_in())

    def _current_stand_in(self) -> Any:
        if self._process != os.getpid():  # `worker_init_fn` may have given the dataset a transform.
            self.search_again()
        return self.stand_in


def lift_dataset(original: Any) -> Any:
    """Returns a view that makes batches natively, or `original` if nothing in it can be lifted.

    The view has the original's own attributes and `__getitem__`. Only the method that PyTorch's
    loader calls is replaced.
    """
    if not can_view(original):
        return original
    lifter = Lifter(original)
    if lifter.stand_in is original and lifter.native() is None:
        return original
    members = {
        "_feedline_lifter": lifter,
        "__reduce_ex__": lambda _, protocol: (lift_dataset, (original,)),
        "__copy__": lambda _: lift_dataset(copy.copy(original)),
        "__deepcopy__": lambda _, memo: lift_dataset(copy.deepcopy(original, memo)),
    }
    if lifter.is_iterable:
        return view(original, members | {"__iter__": lambda _: lifter.iterate()})
    return view(original, members | {"__getitems__": lambda _, indices: lifter.items(indices)})


def lifter_of(dataset: object) -> Lifter | None:
    lifter: Lifter | None = vars(type(dataset)).get("_feedline_lifter")
    return lifter


def _kinds_in(dataset: Any) -> set[str | None]:
    """Returns the kinds of dataset within Subsets and ConcatDatasets. None is an unknown one."""
    dataset = original_of(dataset)
    kind = kind_of(dataset)
    if kind == "subset":
        return _kinds_in(dataset.dataset)
    return set().union(*map(_kinds_in, dataset.datasets)) if kind == "concatenation" else {kind}


def _has_usual_files(native: NativeDataset, size: int) -> bool:
    """Tries a few files. If the engine leaves many to Pillow, worker processes are faster."""
    tried = sorted({i * size // _FILES_TRIED for i in range(_FILES_TRIED if size else 0)})
    try:
        entries = [native.entry(index) for index in tried]
    except (IndexError, TypeError):
        return False
    paths = [e.input for e in entries if isinstance(e.recipe, ImageRecipe) and e.recipe.reads_files]
    return sum(not _core.decodes_like_pillow(path) for path in paths) <= _FILES_TRIED // 4


def _fetch(dataset: Any, indices: Any) -> Any:
    if getattr(dataset, "__getitems__", None):
        return dataset.__getitems__(indices)
    return [dataset[index] for index in indices]


def _with_images_loaded(items: Any) -> Any:
    """Leaves the lazy images in dicts, since a Hugging Face item keeps its unused image column."""
    for item in items if type(items) is list else ():
        for value in item if isinstance(item, tuple | list) else (item,):
            if type(value) is LazyImage:
                value.load()
    return items
