"""Any object with `__len__` and `__getitem__`, as a source."""

import os
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

from feedline import _core
from feedline._callbacks import Callback
from feedline._hints import is_from
from feedline.errors import ConfigError
from feedline.sources import _hugging_face
from feedline.sources._base import Dataset, Source
from feedline.sources._items import ItemReader
from feedline.sources._urls import shown


def as_source(source: Any, owner: str) -> Source:
    kind = type(source)
    if isinstance(source, Source) and all(
        getattr(kind, name) is getattr(Source, name) for name in ("__len__", "__getitem__")
    ):
        return source
    if isinstance(source, str | bytes | os.PathLike):
        path = shown(str(source))
        raise ConfigError(f"{owner}: a path is not a source; pass ImageFolder({path!r})")
    if isinstance(source, type) or not (
        hasattr(source, "__len__") and hasattr(source, "__getitem__")
    ):
        raise ConfigError(
            f"{owner}: a source must have __len__ and __getitem__, got {reprlib.repr(source)}"
        )
    if isinstance(source, Mapping) and source and 0 not in source:
        raise ConfigError(
            f"{owner}: a dict is not a source; pick one of {reprlib.repr(list(source))}, or pass "
            "arrays to Arrays(**fields)"
        )
    if kind is tuple and len(source) > 1 and getattr(source[0], "ndim", 0) > 0:
        raise ConfigError(
            f"{owner}: a tuple of arrays is not a source; pass Arrays(image=x, label=y), or a list "
            "if each array is one sample"
        )
    return _PythonSource(source)


class _PythonSource(Source):
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        reader = ItemReader(dataset)
        # A column may be read on the user's own thread, where Ctrl-C must get through.
        self._callbacks = [
            Callback("__getitem__", reader, catch) for catch in (BaseException, Exception)
        ]
        for_items, for_columns = (callback.token for callback in self._callbacks)
        excerpt = _hugging_face.excerpt(dataset) if _hugging_face.is_dataset(dataset) else ""
        self._native = _core.python_source(
            for_items, for_columns, len(dataset), _classes(dataset), type(dataset).__name__, excerpt
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _PythonSource, (self._dataset,)


def _classes(dataset: Any) -> list[str]:
    if is_from(dataset, "torch.utils.data") and hasattr(dataset, "indices"):  # From random_split.
        return _classes(dataset.dataset)
    if _hugging_face.is_dataset(dataset):
        return _hugging_face.classes(dataset)
    classes = getattr(dataset, "classes", None)
    return [str(name) for name in classes] if isinstance(classes, Iterable) else []
