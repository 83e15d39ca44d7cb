"""Sources give numbered samples."""

import functools
import operator
import os
import reprlib
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn, Protocol

from feedline import _core, _samples
from feedline._arguments import indices as to_indices
from feedline._arguments import plain
from feedline._callbacks import Callback
from feedline._hints import refuse_unknown
from feedline.errors import ConfigError, DataError

__all__ = ["Concat", "ImageFolder", "Source", "Subset"]


class Dataset(Protocol):
    """What serves as a source."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


class Source:
    """The base of the built-in sources."""

    _native: _core.Source

    def __len__(self) -> int:
        return self._native.size()

    def __getitem__(self, index: int) -> dict[str, Any]:
        """One sample's fields, before any operator."""
        index = operator.index(index)
        size = self._native.size()
        if not -size <= index < size:
            raise IndexError(f"there is no sample {index} among {size}")
        return _samples.to_dict(self._native.read(index % size))

    @functools.cached_property
    def classes(self) -> list[str]:
        """The names that labels stand for."""
        return self._native.classes()

    @functools.cached_property
    def class_to_idx(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self.classes)}

    @property
    def ignored(self) -> int:
        """How many files and folders were passed over when the source was opened."""
        return self._native.ignored()

    def column(self, name: str) -> Any:
        """A fact about every sample that needs no decoding.

        An `ImageFolder` has "label" (an array), "path" (a list) and "size" (an array of stored
        height and width, for which it reads every file's header).
        """
        import numpy as np

        cells = self._native.column(str(name))
        return cells if cells and isinstance(cells[0], str) else np.array(cells)

    def __reduce__(self) -> tuple[Any, ...]:
        own = {key: value for key, value in vars(self).items() if key != "_native"}
        return _reopen, (type(self), self._native.spec()), own

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} samples>"


class ImageFolder(Source):
    """Images in a folder per class, at any depth, in torchvision's order and with its labels.

    The fields are "image" (the file's bytes) and "label". Hidden entries, the litter of operating
    systems and files with other extensions are passed over, and counted in `ignored`.

    Args:
        root: The folder that holds the class folders.
        classes: The class folders to use, in label order. By default all, sorted by name.
        labeled: If False, takes every image below `root`, and gives no label.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        classes: Sequence[str] | None = None,
        *,
        labeled: bool = True,
        **unknown: NoReturn,
    ) -> None:
        refuse_unknown("ImageFolder", unknown, ["root", "classes", "labeled"])
        if callable(classes):
            refuse_unknown("ImageFolder", ["transform"], [])
        spec = {"type": "ImageFolder", "root": root, "classes": classes, "labeled": labeled}
        spec = {key: plain(value, f"ImageFolder: {key}") for key, value in spec.items()}
        if isinstance(spec["root"], str):
            spec["root"] = os.path.expanduser(spec["root"])
        self._native = _core.open_source(spec)
        warn_about(self._native)


class Subset(Source):
    """The samples of `source` at `indices`, numbered from 0."""

    def __init__(self, source: Dataset, indices: Iterable[int]) -> None:
        self._parts = (as_source(source, "Subset"), to_indices(indices, "Subset: indices"))
        self._native = _core.subset(self._parts[0]._native, self._parts[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return (Subset, self._parts) if hasattr(self, "_parts") else super().__reduce__()


class Concat(Source):
    """The samples of all `sources`, one source after another. Their classes must agree."""

    def __init__(self, sources: Sequence[Dataset]) -> None:
        if not isinstance(sources, list | tuple):
            raise ConfigError(f"Concat: give a list of sources, got {reprlib.repr(sources)}")
        self._parts = [as_source(source, "Concat") for source in sources]
        self._native = _core.concat([part._native for part in self._parts])

    def __reduce__(self) -> tuple[Any, ...]:
        return (Concat, (self._parts,)) if hasattr(self, "_parts") else super().__reduce__()


class _PythonSource(Source):
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._callback = Callback("__getitem__", functools.partial(_read_item, dataset))
        classes = getattr(dataset, "classes", None)
        names = [str(name) for name in classes] if isinstance(classes, Iterable) else []
        self._native = _core.python_source(
            self._callback.token, len(dataset), names, type(dataset).__name__
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _PythonSource, (self._dataset,)


def _read_item(dataset: Dataset, index: int) -> _samples.NativeSample:
    item = dataset[index]
    if isinstance(item, tuple):
        if len(item) not in (1, 2):
            raise DataError(f"a tuple must be (image, label), got {len(item)} values; use a dict")
        item = dict(zip(("image", "label"), item, strict=False))
    return _samples.from_dict(item if isinstance(item, Mapping) else {"image": item})


def as_source(source: Any, owner: str) -> Source:
    kind = type(source)
    if isinstance(source, Source) and all(
        getattr(kind, name) is getattr(Source, name) for name in ("__len__", "__getitem__")
    ):
        return source
    if isinstance(source, str | bytes | os.PathLike):
        raise ConfigError(f"{owner}: a path is not a source; pass ImageFolder({str(source)!r})")
    if isinstance(source, type) or not (
        hasattr(source, "__len__") and hasattr(source, "__getitem__")
    ):
        raise ConfigError(
            f"{owner}: a source must have __len__ and __getitem__, got {reprlib.repr(source)}"
        )
    return _PythonSource(source)


def warn_about(native: _core.Source) -> None:
    for message in native.warnings():
        warnings.warn(message, stacklevel=3)


def wrap(native: _core.Source, type_name: str) -> Source:
    """The Python face of a source that was opened from a spec."""
    source: Source = object.__new__(globals()[type_name])
    source._native = native
    return source


def _reopen(kind: type[Source], spec: dict[str, Any]) -> Source:
    source = object.__new__(kind)
    source._native = _core.open_source(spec)
    return source
