"""Any object with `__len__` and `__getitem__`, as a source."""

import functools
import operator
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from feedline import _core
from feedline._hints import is_from
from feedline._messages import brief
from feedline.errors import ConfigError
from feedline.sources import _hugging_face, _hugging_face_native, _inspection
from feedline.sources._base import Dataset, Source
from feedline.sources._items import ItemReader
from feedline.sources._tables import is_saved_dataset
from feedline.workers.callbacks import Callback
from feedline.workers.declarations import check_flags, version_text


class PythonDataset(Source):
    """Wraps a Python dataset, to declare what feedline may assume about it.

    A loader also accepts a dataset without this wrapper. It then assumes that the dataset is
    random, stateful and not thread-safe, and reads it in worker processes. Lists, and the datasets
    of torchvision and Hugging Face without a transform, are known to be pure and thread-safe,
    whatever is declared.

    Args:
        dataset: Any object with `__len__` and `__getitem__`. An item is a dict of fields, an
            (image, label) pair or an image.
        pure: Whether the dataset always gives the same item for an index. Only then can its items
            be cached, prepared or shared between jobs.
        version: A label for the dataset's code and data. It is needed wherever results outlive the
            loader, as in a prepared set. Change it whenever they change.
        thread_safe: Whether several threads may call `__getitem__` at once.
        processes: Whether worker processes read it. Pass False if it must change objects of your
            process, as a counter or a cache does, or to use a debugger. By default they do, unless
            it is thread-safe or holds something that cannot cross a fork.

    Examples:
        ```python
        source = fl.PythonDataset(dataset, pure=True, version="v1", thread_safe=True)
        ```
    """

    # The fields of a Hugging Face dataset whose files a pipeline's steps decode.
    _undecoded: tuple[str, ...] = ()

    def __init__(
        self,
        dataset: Dataset,
        *,
        pure: bool = False,
        version: str | int | None = None,
        thread_safe: bool = False,
        processes: bool | None = None,
    ) -> None:
        _check_dataset(dataset, "PythonDataset")
        check_flags("PythonDataset", pure=pure, thread_safe=thread_safe)
        if processes is not None:
            check_flags("PythonDataset", processes=processes)
        self._dataset = dataset
        self._declared: dict[str, Any] = {
            "pure": pure,
            "version": version,
            "thread_safe": thread_safe,
            "processes": processes,
        }
        self._version = version_text("PythonDataset", version)
        self._info = info = _inspection.inspect_dataset(dataset)
        self._is_thread_safe = thread_safe or info.is_thread_safe
        is_pure = pure or info.is_pure
        reader = ItemReader(dataset, self._undecoded)
        # A column may be read on the user's own thread, where Ctrl-C must get through.
        self._callbacks = {
            role: Callback(
                "__getitem__", reader, catch, thread_safe=self._is_thread_safe, subject=dataset
            )
            for role, catch in [("read", BaseException), ("read_column", Exception)]
        }
        stamp = functools.partial(_stamp_of_undecoded, info, self._undecoded)
        self._callbacks["stamp"] = Callback(
            "__getitem__", stamp if self._undecoded else info.stamp, Exception
        )
        is_hugging_face = _hugging_face.is_dataset(dataset)
        facts = {
            "size": len(dataset),
            "classes": _classes(dataset),
            "type_name": type(dataset).__name__,
            "excerpt": _hugging_face.excerpt(dataset) if is_hugging_face else "",
            "summary": info.summary() or self._version,
            "is_pure": is_pure,
            "version": self._version,
            "visibility": info.visibility,
            "has_visible_data": is_pure and info.has_visible_data,
        }
        tokens = {role: callback.token for role, callback in self._callbacks.items()}
        table = reader.native_reader() if is_hugging_face and info.is_pure else None
        self._native = _core.python_source(facts | tokens, table)
        self._has_table = table is not None
        self._mapped = _hugging_face_native.MappedFiles(dataset) if is_hugging_face else None
        self._sync_format()

    def __getitem__(self, index: int) -> dict[str, Any]:
        self._sync_format()
        return super().__getitem__(index)

    def _sync_format(self) -> None:
        """Lets the engine read a Hugging Face dataset's table, unless that has a format by now."""
        if self._has_table:
            self._native.use_table(_hugging_face_native.has_plain_format(self._dataset))

    def _recheck_thread_safety(self) -> None:
        """Inspects the dataset again, since it may have been given a transform meanwhile."""
        self._sync_format()
        if self._mapped:
            self._mapped.check()
        if self._is_thread_safe and not self._declared["thread_safe"]:
            self._is_thread_safe = _inspection.inspect_dataset(self._dataset).is_thread_safe
            for role in ("read", "read_column"):
                self._callbacks[role].is_thread_safe = self._is_thread_safe

    def _sync_length(self) -> None:
        """Updates the source's length to the dataset's current one."""
        self._sync_format()
        size = len(self._dataset)
        if size != self._native.size():
            self._native.resize(
                size, _inspection.inspect_dataset(self._dataset).summary() or self._version
            )

    def __reduce__(self) -> tuple[Any, ...]:
        make = functools.partial(_python_dataset, undecoded=self._undecoded, **self._declared)
        return make, (self._dataset,)


def _python_dataset(dataset: Any, undecoded: Iterable[str], **declared: Any) -> PythonDataset:
    source = PythonDataset.__new__(PythonDataset)
    source._undecoded = tuple(sorted(undecoded))
    PythonDataset.__init__(source, dataset, **declared)
    return source


def _stamp_of_undecoded(info: _inspection.DatasetInfo, fields: Sequence[str], index: int) -> Any:
    """A cache must not take a file for its pixels. An empty stamp is invalid, and stays so."""
    stamp = info.stamp(index)
    return stamp and repr((stamp, fields)).encode()


def as_source(source: Any, owner: str, ops: Sequence[Any] = ()) -> Source:
    """Returns `source` as a Source. A Hugging Face dataset leaves to `ops` what they decode."""
    source = _undecoded_for(source, ops) if ops else source
    if isinstance(source, Source) and not _inspection.overrides_items(source):
        for dataset in python_datasets(source):
            dataset._sync_format()
        return source
    if _inspection.is_subset_of_keypoints(source):
        from feedline.sources._combined import Subset  # That module imports this one.

        return Subset(source.dataset, source.indices)
    _check_dataset(source, owner)
    return PythonDataset(source)


def _undecoded_for(source: Any, ops: Sequence[Any]) -> Any:
    from feedline.sources._combined import Concat, Mix, Subset  # That module imports this one.

    is_ours = isinstance(source, Source) and not _inspection.overrides_items(source)
    is_wrapped = is_ours and isinstance(source, PythonDataset)
    dataset = source._dataset if is_wrapped else source
    if _hugging_face.has_schema(dataset):
        before, declared = (source._undecoded, source._declared) if is_wrapped else ((), {})
        fields = _hugging_face_native.fields_decoded_by(ops, dataset).union(before)
        return _python_dataset(dataset, fields, **declared) if fields != set(before) else source
    if type(source).__module__ == "torch.utils.data.dataset":  # No subclass has changed its items.
        if type(source).__name__ == "Subset":
            whole = _undecoded_for(source.dataset, ops)
            return source if whole is source.dataset else Subset(whole, source.indices)
        if type(source).__name__ == "ConcatDataset":
            parts = [_undecoded_for(part, ops) for part in source.datasets]
            return source if all(map(operator.is_, parts, source.datasets)) else Concat(parts)
    if not (is_ours and (python_datasets(source) or isinstance(source, Mix))):
        return source
    # A source that holds datasets pickles as a call, whose first argument is its part or parts.
    make, (held, *others) = source.__reduce__()[:2]
    has_several = isinstance(held, list) and not is_wrapped
    parts = held if has_several else [held]
    replaced = [_undecoded_for(part, ops) for part in parts]
    if all(map(operator.is_, replaced, parts)):
        return source
    return make(replaced if has_several else replaced[0], *others)


def python_datasets(source: object) -> list[PythonDataset]:
    """Returns the Python datasets in `source`, including those within a Subset or a Concat."""
    if isinstance(source, PythonDataset):
        return [source]
    return [found for part in getattr(source, "_parts", ()) for found in python_datasets(part)]


def _check_dataset(source: Any, owner: str) -> None:
    if isinstance(source, str | bytes | os.PathLike):
        raise ConfigError(f"{owner}: a path is not a source; pass {_call_for(source)}")
    if is_from(source, "datasets") and type(source).__name__ == "IterableDataset":
        raise ConfigError(
            f"{owner}: an IterableDataset is not a source; open its files with "
            "Parquet(paths, streaming=True), or give it to fl.DataLoader"
        )
    if type(source) in (list, tuple) and source and isinstance(source[0], Source):
        raise ConfigError(f"{owner}: a list of sources is not a source; pass Concat or Mix of it")
    if isinstance(source, type) or not (
        hasattr(source, "__len__") and hasattr(source, "__getitem__")
    ):
        raise ConfigError(
            f"{owner}: a source must have __len__ and __getitem__, got {brief(source)}"
        )
    if isinstance(source, Mapping) and source and 0 not in source:
        raise ConfigError(
            f"{owner}: a dict is not a source; pick one of {brief(list(source))}, or pass "
            "arrays to Arrays(**fields)"
        )
    if type(source) is tuple and len(source) > 1 and getattr(source[0], "ndim", 0) > 0:
        raise ConfigError(
            f"{owner}: a tuple of arrays is not a source; pass Arrays(image=x, label=y), or a list "
            "if each array is one sample"
        )


def _call_for(path: Any) -> str:
    """Returns the call that would open `path`, judging by its name."""
    name = os.fsdecode(path)
    if re.search(r"\.(parquet|pq)\b|^hf://datasets/[^/]+/[^/]+/?$", name):
        return f"Parquet({name!r})"
    if re.search(r"\.(arrow|feather)\b", name) or is_saved_dataset(name):
        return f"Arrow({name!r})"
    if re.search(r"\.(tar|tgz)\b", name):
        return f"WebDataset({name!r})"
    return f"ImageFolder({str(path)!r})"


def _classes(dataset: Any) -> list[str]:
    if is_from(dataset, "torch.utils.data") and hasattr(dataset, "indices"):  # From random_split.
        return _classes(dataset.dataset)
    if _hugging_face.is_dataset(dataset):
        return _hugging_face.classes(dataset)
    classes = getattr(dataset, "classes", None)
    return [str(name) for name in classes] if isinstance(classes, Iterable) else []
