"""Sources with a file for each sample."""

import os
from collections.abc import Mapping, Sequence
from typing import ClassVar, NoReturn

from feedline._hints import refuse_unknown
from feedline._operator import Operator
from feedline.errors import ConfigError
from feedline.sources._base import Source


class _ClassFolders(Source):
    _TYPE: ClassVar[str]

    def __init__(
        self,
        root: str | os.PathLike[str],
        classes: Sequence[str] | None = None,
        *,
        labeled: bool = True,
        skip_unsupported: bool = False,
        **unknown: NoReturn,
    ) -> None:
        refuse_unknown(self._TYPE, unknown, ["root", "classes", "labeled", "skip_unsupported"])
        given = classes if isinstance(classes, list | tuple) else [classes]
        if any(callable(item) or isinstance(item, Operator) for item in given):
            refuse_unknown(self._TYPE, ["transform"], [])
        self._open(
            self._TYPE,
            ["root"],
            root=root,
            classes=classes,
            labeled=labeled,
            skip_unsupported=skip_unsupported,
        )


class ImageFolder(_ClassFolders):
    """Images in a folder per class, at any depth, in torchvision's order and with its labels.

    The fields are "image" (the file's bytes) and "label". Hidden entries, the litter of operating
    systems and files with other extensions are passed over, and counted in `ignored`.

    Args:
        root: The folder that holds the class folders.
        classes: The class folders to use, in label order. By default all, sorted by name.
        labeled: If False, takes every image below `root`, and gives no label.
        skip_unsupported: Whether to leave out images that cannot be decoded, such as HEIC. If
            False, one is an error, unless a converted file with its stem lies beside it.
    """

    _TYPE = "ImageFolder"


class AudioFolder(_ClassFolders):
    """Audio files in a folder per class, found as `ImageFolder` finds images.

    The fields are "audio" (the file's bytes) and "label". The columns "duration" (in seconds),
    "sample_rate" and "channels" come from the files' headers.

    Args:
        root: The folder that holds the class folders.
        classes: The class folders to use, in label order. By default all, sorted by name.
        labeled: If False, takes every audio file below `root`, and gives no label.
        skip_unsupported: Whether to leave out files that cannot be decoded, such as M4A. If
            False, one is an error, unless a converted file with its stem lies beside it.
    """

    _TYPE = "AudioFolder"


class FileList(Source):
    """The files that a table names: CSV, TSV, or DALI's lines of a path and a label.

    The fields are "image" (the file's bytes), or "audio" if the first file is named as audio, and,
    if the table has labels, "label". The delimiter, the header and the columns are found. Where
    they are ambiguous, an error says what to pass.

    Args:
        table: The table's file.
        root: Where relative paths start. By default the table's folder.
        classes: The labels' names, in label order. By default those in the table, sorted.
        labeled: If False, gives no label.
        path_column: A name in the header, or a position from 0.
        label_column: The same, for the labels.
        suffix: Added to each path, as ".jpg" to an id.
        delimiter: One character. " " parts each line at its last white space.
        encoding: The table's, such as "cp1252". A byte-order mark overrides it.
        quoting: If False, a quote is a character like any other, as in Common Voice's tables.
        fields: Columns that each sample carries too: their names, or a dict from a field's name to
            a column's name or position.
        label_separator: What parts several labels in one cell, such as " " or "|". "label" is then
            float32, with 1 for each of them and 0 for the other classes. With "", each cell is one
            label. By default it is too, but cells that look like lists are an error.
    """

    def __init__(
        self,
        table: str | os.PathLike[str],
        root: str | os.PathLike[str] | None = None,
        *,
        classes: Sequence[str] | None = None,
        labeled: bool = True,
        path_column: str | int | None = None,
        label_column: str | int | None = None,
        suffix: str = "",
        delimiter: str | None = None,
        encoding: str = "utf-8",
        quoting: bool = True,
        fields: Sequence[str] | Mapping[str, str | int] | None = None,
        label_separator: str | None = None,
        **unknown: NoReturn,
    ) -> None:
        arguments = {
            "table": table,
            "root": root,
            "classes": classes,
            "labeled": labeled,
            "path_column": path_column,
            "label_column": label_column,
            "suffix": suffix,
            "delimiter": delimiter,
            "encoding": encoding,
            "quoting": quoting,
            "fields": fields,
            "label_separator": label_separator,
        }
        refuse_unknown("FileList", unknown, arguments)
        if not isinstance(table, str | bytes | os.PathLike):
            raise ConfigError(
                f"FileList: table must be a file's path, got {type(table).__name__}; save it as "
                'CSV, or give the Loader a dataset of {"image": the file\'s bytes, "label": ...}'
            )
        self._open("FileList", ["table", "root"], **arguments)
