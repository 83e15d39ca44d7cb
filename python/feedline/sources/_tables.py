"""Sources with a sample for each row of a table."""

import json
import operator
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from feedline import _core, _samples
from feedline._hints import refuse_unknown
from feedline._messages import brief
from feedline.errors import ConfigError
from feedline.sources._base import Source
from feedline.sources._hub import hub_files
from feedline.sources._records import _listed
from feedline.storage.urls import is_url, split_query

_Path = str | os.PathLike[str]
_Paths = _Path | Iterable[_Path]
_REPOSITORY = re.compile(r"hf://datasets/[^/*?{]+(/[^/*?{]+)?(@refs/(convert|pr)/[^/]+)?/?")
_TABLE_NAME = re.compile(r"\.(parquet|parq|pq|arrow|arrows|feather|ipc)$|[*{]", re.IGNORECASE)


class _Table(Source):
    def __getitem__(self, index: int) -> dict[str, Any]:
        """Reads one row, and returns its fields as they are before any operator.

        A cell that no batch can hold is given too: a null as None, and a list with nulls or with
        lists of different lengths as a Python list.

        Args:
            index: The row's index. A negative one counts from the end.

        Raises:
            IndexError: If `index` is out of range.
            DataError: If the row cannot be read.
        """
        index, size = operator.index(index), len(self)
        if not -size <= index < size:
            raise IndexError(f"there is no sample {index} among {size}")
        fields, others = _core.read_table_row(self._native, index % size)
        plain = {name: _with_strings(value, is_text) for name, is_text, value in others}
        return _samples.to_dict(fields) | plain


class Parquet(_Table):
    """The rows of Parquet files, such as those on the Hugging Face Hub. It needs `feedline[arrow]`.

    Each column becomes a field, and each member of a struct a field such as "objects.bbox". An
    image or audio column gives the file's bytes, with one read for each sample.

    Args:
        paths: A path or a pattern, such as "data/train-*.parquet", or a list of those. Or a
            dataset's repository: a folder, or a URL such as "hf://datasets/owner/name".
        columns: The columns or fields to read, by default all.
        split: The repository's split, such as "train". It is needed if there are several.
        name: The repository's configuration, as for `datasets.load_dataset`.
        streaming: Whether to read the files front to back, with no index.
        root: The folder in which the paths of cells without bytes start. By default it is the
            folder of each file.
        classes: The class names, in label order. By default those of the `ClassLabel` column.

    Examples:
        ```python
        source = fl.Parquet("data/train-*.parquet", ["image", "label"])
        ```
    """

    def __init__(
        self,
        paths: _Paths,
        columns: Sequence[str] | None = None,
        *,
        split: str | None = None,
        name: str | None = None,
        streaming: bool = False,
        root: _Path | None = None,
        classes: Sequence[str] | None = None,
        **unknown: NoReturn,
    ) -> None:
        options = {"columns": columns, "streaming": streaming, "root": root, "classes": classes}
        refuse_unknown("Parquet", unknown, ["paths", "split", "name", *options])
        files = _files("Parquet", paths, split, name)
        self._open("Parquet", ["paths", "root"], paths=files, **options)


class Arrow(_Table):
    """The rows of Arrow or Feather files, or of a folder from Hugging Face's `save_to_disk`.

    It needs `feedline[arrow]`. The fields are those of `Parquet`. Files are read in place unless
    they are compressed.

    Args:
        paths: A path or a pattern, or a list of those. Or a folder from `save_to_disk`, or a
            dataset's repository.
        columns: The columns or fields to read, by default all.
        split: The split of a saved `DatasetDict` or of a repository, such as "train". It is needed
            if there are several.
        name: The repository's configuration, as for `datasets.load_dataset`.
        root: The folder in which the paths of cells without bytes start. By default it is the
            folder of each file.
        classes: The class names, in label order. By default those of the `ClassLabel` column.

    Examples:
        ```python
        source = fl.Arrow("saved", split="train")
        ```
    """

    def __init__(
        self,
        paths: _Paths,
        columns: Sequence[str] | None = None,
        *,
        split: str | None = None,
        name: str | None = None,
        root: _Path | None = None,
        classes: Sequence[str] | None = None,
        **unknown: NoReturn,
    ) -> None:
        options = {"columns": columns, "root": root, "classes": classes}
        refuse_unknown("Arrow", unknown, ["paths", "split", "name", *options])
        files = _files("Arrow", paths, split, name)
        self._open("Arrow", ["paths", "root"], paths=files, **options)


def open_table(table: _core.OpenTable, kind: str, columns: Sequence[str] | None) -> Any:
    """The engine calls this for each file that it needs pyarrow for."""
    try:
        from feedline.sources._tables_parquet import ParquetReader
        from feedline.sources._tables_reader import ArrowReader, EngineFile
    except ImportError as error:
        raise ConfigError(
            f'reading it needs pyarrow ({error}); run pip install "feedline[arrow]"'
        ) from None
    return (ParquetReader if kind == "Parquet" else ArrowReader)(EngineFile(table), columns)


def is_saved_dataset(path: str) -> bool:
    """Whether `path` is a local folder from `save_to_disk`."""
    has = [
        os.path.isfile(f"{path}/{name}.json") for name in ("dataset_dict", "dataset_info", "state")
    ]
    return has[0] or all(has[1:])


def _files(owner: str, paths: Any, split: str | None, name: str | None) -> Any:
    """Returns the files of a folder or a repository, or else `paths` itself."""
    is_chosen = split is not None or name is not None
    if not isinstance(paths, str | os.PathLike):
        if is_chosen:
            raise ConfigError(
                f"{owner}: split= and name= need one folder or repository, got {brief(paths)}"
            )
        return _listed(paths)
    path = os.path.expanduser(os.fsdecode(paths))
    if not (is_chosen or _is_folder(owner, path)):
        return path
    folder = _core.absolute_folder(owner, path)
    saved = _saved_files(owner, folder, split) if name is None else None
    return hub_files(path, split, name, owner=owner) if saved is None else saved


def _is_folder(owner: str, path: str) -> bool:
    if not is_url(path):
        return os.path.isdir(path)
    bare = split_query(path)[0]
    if _TABLE_NAME.search(bare):
        return False
    if bare.endswith("/") or _REPOSITORY.fullmatch(bare):
        return True
    return not _core.is_file(owner, path)


def _saved_files(owner: str, folder: str, split: str | None) -> list[str] | None:
    """Returns the files of a folder from `save_to_disk`, or None for any other folder."""
    is_dict = _core.is_file(owner, f"{folder}dataset_dict.json")
    if not is_dict and not (
        _core.is_file(owner, f"{folder}state.json")
        and _core.is_file(owner, f"{folder}dataset_info.json")
    ):
        return None
    if owner != "Arrow":
        raise ConfigError(f"{owner}: {folder} is from save_to_disk; open it with Arrow")
    path = folder + ("dataset_dict.json" if is_dict else "state.json")
    try:
        state = json.loads(_core.read_file(owner, path))
        entries = state["splits"] if is_dict else [f["filename"] for f in state["_data_files"]]
        names = [entry + "" for entry in entries]
    except (KeyError, TypeError, ValueError) as error:
        raise ConfigError(f"{owner}: {path} is damaged: {error!r}") from None
    if not is_dict:
        if split is not None and str(split) not in ("all", state.get("_split")):
            raise ConfigError(f"{owner}: {folder} holds a single dataset; leave out split=")
        return [folder + name for name in names]
    takes_all = split is None or (split == "all" and split not in names)
    wanted = names if takes_all else str(split).split("+")
    if not set(wanted) <= set(names) or (split is None and len(names) != 1):
        raise ConfigError(
            f"{owner}: split must be one of {brief(names)} in {folder}, got {split!r}"
        )
    files: list[str] = []
    for part in wanted:
        found = _saved_files(owner, f"{folder}{part}/", None)
        if found is None:
            raise ConfigError(f"{owner}: {folder}{part} lacks state.json or dataset_info.json")
        files += found
    return files


def _with_strings(value: Any, is_text: bool) -> Any:
    """Restores the strings in nested lists, which the engine has decoded as file names."""
    if isinstance(value, list):
        return [_with_strings(item, is_text) for item in value]
    if not isinstance(value, str):
        return value
    return os.fsencode(value).decode(errors="surrogateescape") if is_text else os.fsencode(value)
