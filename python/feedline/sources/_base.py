"""What all sources have."""

import functools
import operator
import os
from typing import Any, Protocol

from feedline import _core, _samples
from feedline._arguments import jsonable
from feedline._messages import warn


class Dataset(Protocol):
    """What serves as a source."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


class Source:
    """The base of the built-in sources."""

    _native: _core.Source

    def _open(self, type_name: str, paths: list[str], /, **arguments: Any) -> None:
        """`paths` names the arguments in which "~" stands for the home folder."""
        spec = {key: jsonable(value, f"{type_name}: {key}") for key, value in arguments.items()}
        spec |= {key: _expand_user(spec[key]) for key in paths}
        self._native = _core.open_source({"type": type_name, **spec})
        warn_about(self._native, stacklevel=4)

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
        """How many files, folders, members or rows were passed over when the source was opened."""
        return self._native.ignored()

    def column(self, name: str) -> Any:
        """A fact about every sample that needs no decoding.

        It is an array, of objects if it holds text. "label" is the label, "size" the image's
        stored height and width, "duration" the clip's seconds, and "path" the file. A source with
        fields of its own has a column for each that is one number or text, and "<field>.length"
        for any other.
        """
        import numpy as np

        cells = self._native.column(str(name))
        return np.array(cells, object if cells and isinstance(cells[0], str) else None)

    def __reduce__(self) -> tuple[Any, ...]:
        own = {key: value for key, value in vars(self).items() if key != "_native"}
        return _reopen, (type(self), self._native.spec()), own

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} samples>"


def _reopen(kind: type[Source], spec: dict[str, Any]) -> Source:
    source = object.__new__(kind)
    source._native = _core.open_source(spec)
    return source


def warn_about(native: _core.Source, stacklevel: int = 3) -> None:
    for message in native.warnings():
        warn(message, stacklevel=stacklevel)


def _expand_user(paths: Any) -> Any:
    if isinstance(paths, list):
        return list(map(_expand_user, paths))
    if isinstance(paths, dict):
        return {key: _expand_user(path) for key, path in paths.items()}
    return os.path.expanduser(paths) if isinstance(paths, str) else paths
