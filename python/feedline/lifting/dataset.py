"""The view of a dataset that `fl.DataLoader` gives to PyTorch, and to any tool that rebuilds it."""

import copy
import functools
import sys
from collections.abc import Mapping
from typing import Any

import torch

from feedline import _core
from feedline.integrations.pytorch import batches
from feedline.lifting.holders import Findings, Search, lift
from feedline.lifting.image_recipe import ImageRecipe, NotNativeError
from feedline.lifting.known_datasets import NativeDataset, RecipeCache, kind_of
from feedline.lifting.lazy_image import LazyImage
from feedline.lifting.opened_file import is_late_error
from feedline.lifting.views import can_view, original_of, view

_FILES_TRIED = 8
_ITEMS_TRIED = 256
# For fewer small images than this, waking the engine's threads takes longer than Python would.
_LEAST_BATCH_IN_MEMORY = 4


class Lifter:
    """Makes a dataset's items, as natively as its class and its present transforms allow.

    It looks at the dataset only on first use, since one that is being unpickled is incomplete.
    """

    def __init__(self, original: Any) -> None:
        self.original = original
        self.is_iterable = isinstance(original, torch.utils.data.IterableDataset)
        self.why_not_native = ""
        self.findings = Findings()
        self._recipes = RecipeCache()
        self._items_made = 0

    @functools.cached_property
    def is_known(self) -> bool:
        """Whether its classes would let it run natively as a whole, with suitable transforms."""
        return not self.is_iterable and None not in self._kinds

    @functools.cached_property
    def stand_in(self) -> Any:
        """A view in which the transforms are lifted, or the original. This fills `findings`."""
        lifted = lift(self.original, Search(self.findings, not self.is_iterable))
        if self.findings.has_native_step():
            return lifted
        self.findings.opens_folder_lazily = self.findings.opens_table_lazily = False
        return self.original

    def native(self) -> NativeDataset | None:
        """Returns the dataset as it is now, or None if it cannot run natively as a whole."""
        try:
            return self._native(for_one_batch=False) if self.is_known else None
        except NotNativeError as error:
            self.why_not_native = str(error)
            return None

    def items(self, indices: Any) -> Any:
        indices = indices if hasattr(indices, "__len__") else list(indices)
        if self.is_known and len(indices) >= self._least_batch:
            try:
                batch = self._native(for_one_batch=True).start(indices, batches.threads_here())
            except NotNativeError:
                pass
            else:
                return batch.items()
        if self.stand_in is not self.original:
            try:
                return self._items_of_stand_in(indices)
            except Exception as error:
                # The user's code may handle a bad file, if it fails where Pillow would have.
                if not is_late_error(error):
                    raise
        return _fetch(self.original, indices)

    @functools.cached_property
    def _kinds(self) -> set[str | None]:
        return _kinds_in(self.original)

    @functools.cached_property
    def _least_batch(self) -> int:
        return _LEAST_BATCH_IN_MEMORY if self._kinds <= {"cifar", "mnist"} else 0

    @functools.cached_property
    def _decodes_most_files(self) -> bool:
        """Tries a few files. If the engine leaves many to Pillow, worker processes are faster."""
        native = NativeDataset(self.original, self._recipes, for_one_batch=True)
        size = len(self.original)
        try:
            tried = {i * size // _FILES_TRIED for i in range(_FILES_TRIED if size else 0)}
            entries = list(map(native.entry, tried))
        except (IndexError, TypeError):
            return False
        paths = [
            e.input for e in entries if isinstance(e.recipe, ImageRecipe) and e.recipe.reads_files
        ]
        return sum(not _core.decodes_like_pillow(path) for path in paths) <= _FILES_TRIED // 4

    def _native(self, *, for_one_batch: bool) -> NativeDataset:
        if not self._decodes_most_files:
            raise NotNativeError("many of its files are left to Pillow, such as 16-bit ones")
        return NativeDataset(self.original, self._recipes, for_one_batch=for_one_batch)

    def _items_of_stand_in(self, indices: Any) -> Any:
        items, findings = _fetch(self.stand_in, indices), self.findings
        if findings.opens_lazily and type(items) is list:
            # A Hugging Face item usually keeps its image column, which nothing reads.
            _load_images(items, in_dicts=not findings.opens_table_lazily)
        # The stand-in costs a little time, so it is dropped if its transforms get no PIL images.
        before, self._items_made = self._items_made, self._items_made + len(indices)
        if before < _ITEMS_TRIED <= self._items_made and not findings.has_native_step(in_use=True):
            self.stand_in = self.original
        return items


def lift_dataset(original: Any) -> Any:
    """Returns a view that makes batches natively, or `original` if nothing in it can be lifted.

    The view has the original's own attributes and `__getitem__`. Only the method that PyTorch's
    loader calls is replaced.
    """
    if not can_view(original):
        return original
    lifter = Lifter(original)
    is_liftable = lifter.native() is not None or lifter.stand_in is not original
    return _view_of(original, lifter) if is_liftable else original


def lifter_of(dataset: object) -> Lifter | None:
    lifter: Lifter | None = vars(type(dataset)).get("_feedline_lifter")
    return lifter


def _view_of(original: Any, given: Lifter | None = None) -> Any:
    lifter = given or Lifter(original)

    def get_items(_: Any) -> Any:
        # A wrapper that forwards its attributes to this view must keep its own `__getitem__`.
        if sys._getframe(1).f_code.co_name == "__getattr__":
            return original.__getitems__
        return lifter.items

    members = {
        "_feedline_lifter": lifter,
        "__reduce_ex__": lambda _, protocol: (_view_of, (original,)),
        "__copy__": lambda _: _view_of(copy.copy(original)),
        "__deepcopy__": lambda _, memo: _view_of(copy.deepcopy(original, memo)),
    }
    if lifter.is_iterable:
        return view(original, members | {"__iter__": lambda _: iter(lifter.stand_in)})
    return view(original, members | {"__getitems__": property(get_items)})


def _kinds_in(dataset: Any) -> set[str | None]:
    """Returns the kinds of dataset within Subsets and ConcatDatasets. None is an unknown one."""
    dataset = original_of(dataset)
    kind = kind_of(dataset)
    if kind == "subset":
        return _kinds_in(dataset.dataset)
    return set().union(*map(_kinds_in, dataset.datasets)) if kind == "concatenation" else {kind}


def _fetch(dataset: Any, indices: Any) -> Any:
    if getattr(dataset, "__getitems__", None):
        return dataset.__getitems__(indices)
    return [dataset[index] for index in indices]


def _load_images(items: list[Any], *, in_dicts: bool) -> None:
    for item in items:
        if isinstance(item, Mapping):
            values: Any = item.values() if in_dicts else ()
        else:
            values = item if isinstance(item, tuple | list) else (item,)
        for value in values:
            if type(value) is LazyImage:
                value.load()
