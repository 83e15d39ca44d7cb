"""The base class of all sources."""

import functools
import operator
import os
from collections.abc import Iterator
from typing import Any, Protocol

from feedline import _core, _samples
from feedline._arguments import jsonable
from feedline._messages import warn
from feedline.errors import NoLengthError


class Dataset(Protocol):
    """Anything that can serve as a source."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


class Source:
    """The base class of the built-in sources, which are like PyTorch's map-style datasets.

    A source has a length, and gives a sample for each index. A sample is a dict of named fields.
    Files are not decoded: that is left to operators such as `DecodeImage`. A source with
    `streaming=True` has neither a length nor indices, and can only be iterated over.

    Opening a source raises `ConfigError` for an invalid argument, and may raise `DataError` for a
    damaged file.
    """

    _native: _core.Source

    def _open(self, type_name: str, paths: list[str], /, **arguments: Any) -> None:
        """Opens the source in the engine. `paths` names the arguments in which "~" is expanded."""
        spec = {key: jsonable(value, f"{type_name}: {key}") for key, value in arguments.items()}
        spec |= {key: _expand_user(spec[key]) for key in paths}
        self._native = _core.open_source({"type": type_name, **spec})
        warn_about(self._native, stacklevel=4)

    @property
    def _without_weights(self) -> "Source":
        """A source with the same samples and numbering, for which any order may be given."""
        return self

    def __len__(self) -> int:
        """Returns the number of samples."""
        if self._native.is_stream():
            raise NoLengthError("a stream has no length; open it without streaming=True to get one")
        return self._native.size()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Yields each sample once, in the source's own order."""
        if not self._native.is_stream():
            yield from (self[index] for index in range(len(self)))
            return
        from feedline.loader import Loader  # That module imports this one.

        with Loader(self, batch_size=1, world_size=1, threads=1, seed=0) as loader:
            for batch in loader:
                yield {name: values[0] for name, values in batch.items() if name != "index"}

    def __getitem__(self, index: int) -> dict[str, Any]:
        """Reads one sample, and returns its fields as they are before any operator.

        Args:
            index: The sample's index. A negative one counts from the end.

        Raises:
            IndexError: If `index` is out of range.
            DataError: If the sample cannot be read.
        """
        index = operator.index(index)
        size = self._native.size()
        if not -size <= index < size:
            raise IndexError(f"there is no sample {index} among {size}")
        return _samples.to_dict(self._native.read(index % size))

    @functools.cached_property
    def classes(self) -> list[str]:
        """The class names, in the order of their labels."""
        return self._native.classes()

    @functools.cached_property
    def class_to_idx(self) -> dict[str, int]:
        """The label of each class name, as in torchvision."""
        return {name: label for label, name in enumerate(self.classes)}

    @property
    def ignored(self) -> int:
        """How many files, folders, tar members or rows were skipped when the source was opened."""
        return self._native.ignored()

    def column(self, name: str) -> Any:
        """Returns one value for every sample, without decoding any.

        Args:
            name: "label" for the labels, "size" for each image's stored height and width,
                "duration" for each clip's seconds, or "path" for the files. A source with fields of
                its own has a column for each field that is a single number or text, and
                "<field>.length" for any other.

        Returns:
            A NumPy array with a row for each sample. Text has the dtype `object`.

        Raises:
            ConfigError: If the source has no such column.
        """
        import numpy as np

        cells = self._native.column(str(name))
        return np.array(cells, object if cells and isinstance(cells[0], str) else None)

    def __reduce__(self) -> tuple[Any, ...]:
        own = {key: value for key, value in vars(self).items() if key != "_native"}
        return _reopen, (type(self), self._native.spec()), own

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {describe_size(self)}>"


def describe_size(source: Source) -> str:
    return "a stream" if source._native.is_stream() else f"{len(source)} samples"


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
