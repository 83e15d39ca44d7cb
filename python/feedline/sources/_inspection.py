"""Inspects a Python dataset to find out whether it is pure, and how to detect changes to it."""

import bisect
import collections
import functools
import hashlib
import sys
from typing import Any, Literal

from feedline import _core
from feedline._samples import NativeSample
from feedline.sources import _hugging_face
from feedline.sources._annotated import Coco
from feedline.sources._base import Source
from feedline.sources._hugging_face_table import Table, file_stamp
from feedline.sources._items import ItemReader
from feedline.sources._summary import digest, summarize

# How a change to an item can be detected, from best to worst: by its stamp, only by reading it, or
# not at all. See `UserDataset::Visibility` in src/pipeline/source_identity.h.
Visibility = Literal["stamps", "reading", "none"]
_VISIBILITIES: tuple[Visibility, ...] = ("stamps", "reading", "none")

_TORCH, _VISION = "torch.utils.data.dataset", "torchvision.datasets"
_IN_MEMORY = ("cifar.CIFAR10", "mnist.MNIST", "stl10.STL10", "svhn.SVHN", "usps.USPS")
# Many projects have a package of their own called "datasets", so that name alone says nothing.
_LIBRARIES = ("builtins", "collections", "numpy", "torch", "torchvision", "typing")
_HUGGING_FACE = ("datasets.arrow_dataset", "datasets.search")
# A subclass may override these, since no item passes through them.
_SAFE_OVERRIDES = {
    *("__dict__", "__weakref__", "__init__", "__len__", "__repr__", "__str__", "extra_repr"),
    *("download", "_check_exists", "_check_integrity", "_load_data", "_load_meta"),
    *("find_classes", "make_dataset", "class_to_idx", "raw_folder", "processed_folder"),
}
_HOOKS = {"__getattr__", "__getitem__", "loader", "transform", "target_transform", "transforms"}
_Stamp = bytes | NativeSample | _core.Sample
_INVALID_STAMP = b""


class DatasetInfo:
    """What is known about a dataset. The subclasses handle the kinds that feedline recognizes.

    Attributes:
        is_pure: Whether its items are made only by a library's code, without random draws.
        visibility: How a change to an item can be detected.
        has_visible_data: Whether `stamp` covers any of its data.
    """

    is_pure = False
    is_thread_safe = False
    visibility: Visibility = "none"
    has_visible_data = False

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def stamp(self, index: int) -> _Stamp:
        """Returns what an item depends on, as far as can be seen without running the user's code.

        It returns b"" if a dataset that was known to be pure has since been given a transform.
        """
        return b"%d" % index

    def summary(self) -> str:
        """Returns a hash by which a saved state tells this dataset from another split, or ""."""
        # The usual way to give a split its own transform is a class that wraps the Subset.
        held = getattr(self._dataset, "__dict__", {}).values()
        return "".join(
            inspect_dataset(each).summary() for each in held if _is_a(each, _TORCH, "Subset")
        )

    def _set_known(self, is_known: bool, visibility: Visibility = "stamps") -> None:
        self.is_pure = self.is_thread_safe = is_known
        self.visibility = visibility if is_known else "none"


def inspect_dataset(dataset: Any) -> DatasetInfo:
    attributes = getattr(dataset, "__dict__", {}).keys()
    if isinstance(dataset, Source) and not overrides_items(dataset):
        return _NativeSource(dataset)
    if _is_a(dataset, _TORCH, "Subset") and {"dataset", "indices"} <= attributes:
        return _Subset(dataset)
    if _is_a(dataset, _TORCH, "ConcatDataset") and {"datasets", "cumulative_sizes"} <= attributes:
        return _Concatenation(dataset)
    if _hugging_face.is_dataset(dataset):
        return _HuggingFace(dataset)
    if _is_a(dataset, f"{_VISION}.vision", "VisionDataset"):
        return _Torchvision(dataset)
    is_container = (
        isinstance(dataset, list | tuple | range | dict | collections.deque)
        or _is_a(dataset, "numpy", "ndarray")
        or _is_a(dataset, "torch", "Tensor")
        or _is_a(dataset, _TORCH, "TensorDataset")
    )
    # A defaultdict makes its items by a function of the user's.
    if is_container and _is_unmodified(dataset) and not hasattr(dataset, "__missing__"):
        return _Container(dataset)
    return DatasetInfo(dataset)


def is_subset_of_keypoints(dataset: Any) -> bool:
    """Whether it is torch's Subset of a `Coco` with keypoints. Items cannot carry their names."""
    if not (_is_a(dataset, _TORCH, "Subset") and _is_unmodified(dataset)):
        return False
    whole = dataset.dataset
    if isinstance(whole, Coco) and not overrides_items(whole):
        return bool(whole._native.spec().get("keypoints"))
    return is_subset_of_keypoints(whole)


def overrides_items(source: Source) -> bool:
    methods = (type(source).__len__, type(source).__getitem__)
    return not all(getattr(m, "__module__", "").startswith("feedline.sources.") for m in methods)


class _Container(DatasetInfo):
    """A list, array or other container. Its items are in memory, so each is its own stamp."""

    has_visible_data = True

    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset)
        self._set_known(True)
        self._read = ItemReader(dataset)

    def stamp(self, index: int) -> _Stamp:
        return self._read(index)

    def summary(self) -> str:
        dataset = self._dataset
        item_at = dataset.get if isinstance(dataset, dict) else dataset.__getitem__
        return summarize(len(dataset), item_at)


class _Torchvision(DatasetInfo):
    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset)
        attributes = vars(dataset)
        self._is_folder = _is_a(dataset, f"{_VISION}.folder", "DatasetFolder")
        self._is_fake = _is_a(dataset, f"{_VISION}.fakedata", "FakeData")
        self._labels = "targets" if "targets" in attributes else "labels"
        is_in_memory = any(_is_a(dataset, *f"{_VISION}.{n}".rsplit(".", 1)) for n in _IN_MEMORY)
        table = attributes.get("samples" if self._is_folder else "data")
        self.has_visible_data = self._is_fake or (
            (self._is_folder or is_in_memory) and table is not None and len(table) == len(dataset)
        )
        is_known = _is_unmodified(dataset) and not self._runs_users_code()
        # Middlebury2014Stereo draws one of several views.
        is_known = is_known and not attributes.get("use_ambient_views")
        self._set_known(is_known, "stamps" if self.has_visible_data else "reading")
        # FakeData seeds torch's global generator for each item.
        self.is_thread_safe &= not self._is_fake

    def stamp(self, index: int) -> _Stamp:
        if self.is_pure and self._runs_users_code():
            return _INVALID_STAMP
        if not self.has_visible_data:
            return super().stamp(index)
        data, label = self._entry(index)
        if self._is_folder:
            data = file_stamp(data), getattr(self._dataset.loader, "__name__", None)
        elif not self._is_fake:
            array = data.numpy() if hasattr(data, "numpy") else data
            data = array.shape, hashlib.sha256(array.tobytes()).digest()
        return _encode(data, label.tolist() if hasattr(label, "tolist") else label)

    def summary(self) -> str:
        return summarize(len(self._dataset), self._portable_entry) if self.has_visible_data else ""

    def _entry(self, index: int) -> tuple[Any, Any]:
        dataset = self._dataset
        if self._is_fake:
            return (index + dataset.random_offset, dataset.image_size), dataset.num_classes
        if self._is_folder:
            return dataset.samples[index][0], dataset.samples[index][1:]
        labels = getattr(dataset, self._labels, None)
        return dataset.data[index], None if labels is None else labels[index]

    def _portable_entry(self, index: int) -> tuple[Any, Any]:
        data, label = self._entry(index)
        return str(data).rpartition("/")[2] if self._is_folder else data, label

    def _runs_users_code(self) -> bool:
        """Whether the dataset has any transform, or a loader that is not torchvision's."""
        for name, value in vars(self._dataset).items():
            # These datasets never call `transforms`, which stays when `transform` is set to None.
            if not callable(value) or (name == "transforms" and self.has_visible_data):
                continue
            origin = getattr(value, "__module__", None) or ""
            if "transform" in name or not origin.startswith((_VISION, "torchvision.io")):
                return True
        return False


class _HuggingFace(DatasetInfo):
    has_visible_data = True

    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset)
        self._set_known(_is_unmodified(dataset) and _hugging_face.has_schema(dataset))
        self._table = Table(dataset)

    def stamp(self, index: int) -> _Stamp:
        layout = self._dataset.format
        # Leave out the format, since a function's repr holds its address.
        if layout["type"] == "custom":
            return _INVALID_STAMP if self.is_pure else _encode(self._table.stamp(index))
        return _encode(self._table.stamp(index), layout)

    def summary(self) -> str:
        return self._table.summary


class _NativeSource(DatasetInfo):
    """One of feedline's sources, within torch's Subset or ConcatDataset."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._native, facts = source._native, source._native.describe_reuse()
        self._summary = f"{self._native.fingerprint()} {facts['fine_fingerprint']}"
        self.has_visible_data = facts["has_stamps"]
        self._set_known(not facts["why_impure"], "stamps" if facts["has_stamps"] else "reading")
        if facts["why_unversioned"]:
            self.visibility = "none"

    def stamp(self, index: int) -> _Stamp:
        if not self.has_visible_data:
            return super().stamp(index)
        stamp = self._native.stamp(index)
        return _INVALID_STAMP if stamp is None else _encode(self._identity, stamp)

    def summary(self) -> str:
        return self._summary

    @functools.cached_property
    def _identity(self) -> int:
        return self._native.identity()


class _Combination(DatasetInfo):
    """A dataset made of others. It is pure, or thread-safe, if all of its parts are."""

    has_visible_data = True

    def __init__(self, dataset: Any, parts: list[Any]) -> None:
        super().__init__(dataset)
        self._parts = [inspect_dataset(part) for part in parts]
        visibilities = (part.visibility for part in self._parts)
        self._set_known(
            _is_unmodified(dataset) and all(part.is_pure for part in self._parts),
            max(visibilities, key=_VISIBILITIES.index, default="stamps"),
        )
        self.is_thread_safe &= all(part.is_thread_safe for part in self._parts)

    def _stamp_of_part(self, number: int, part: Any, index: int) -> _Stamp:
        if number >= len(self._parts) or part is not self._parts[number]._dataset:
            return _INVALID_STAMP
        stamp = self._parts[number].stamp(index if index >= 0 else index + len(part))
        return b"%d %b" % (number, stamp) if stamp and isinstance(stamp, bytes) else stamp


class _Subset(_Combination):
    def __init__(self, subset: Any) -> None:
        super().__init__(subset, [subset.dataset])

    def stamp(self, index: int) -> _Stamp:
        subset = self._dataset
        return self._stamp_of_part(0, subset.dataset, int(subset.indices[index]))

    def summary(self) -> str:
        indices = self._dataset.indices
        listed = indices.tolist() if hasattr(indices, "tolist") else indices
        return digest(self._parts[0].summary() + ",".join(map(str, listed)))


class _Concatenation(_Combination):
    def __init__(self, concatenation: Any) -> None:
        super().__init__(concatenation, concatenation.datasets)

    def stamp(self, index: int) -> _Stamp:
        ends = self._dataset.cumulative_sizes
        number = bisect.bisect_right(ends, index)
        start = ends[number - 1] if number else 0
        return self._stamp_of_part(number, self._dataset.datasets[number], index - start)

    def summary(self) -> str:
        parts = [(type(part._dataset).__name__, part.summary()) for part in self._parts]
        return digest(repr((parts, list(self._dataset.cumulative_sizes))))


def _encode(*parts: object) -> bytes:
    return repr(parts).encode(errors="backslashreplace")


def _is_a(value: object, module: str, name: str) -> bool:
    """Like `isinstance`, without importing `module`. If that is not loaded, it has no instances."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_unmodified(dataset: object) -> bool:
    """Whether the dataset's class overrides nothing with which its library makes the items."""
    classes = type(dataset).__mro__
    library_classes = [
        kind
        for kind in classes
        if kind.__module__.partition(".")[0] in _LIBRARIES or kind.__module__ in _HUGGING_FACE
    ]
    for kind in classes:
        if kind in library_classes:
            continue
        for name, value in vars(kind).items():
            is_method = callable(value) or hasattr(value, "__get__")
            overrides = name in _HOOKS or any(name in vars(base) for base in library_classes)
            # A property may stand in for an attribute that the library's code reads.
            is_property = isinstance(value, property | functools.cached_property)
            if name not in _SAFE_OVERRIDES and (is_property or (is_method and overrides)):
                return False
    return True
