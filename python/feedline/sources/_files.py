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
        labeled: bool | None = None,
        skip_unsupported: bool = False,
        captions: bool | str | Sequence[str] = False,
        **unknown: NoReturn,
    ) -> None:
        known = ["root", "classes", "labeled", "skip_unsupported", "captions"]
        refuse_unknown(self._TYPE, unknown, known)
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
            captions=captions,
        )


class ImageFolder(_ClassFolders):
    """Images in one folder per class, at any depth, with torchvision's order and labels.

    A sample has the fields "image" (the file's bytes, for `DecodeImage`) and "label". Hidden
    entries, operating systems' metadata files and files with other extensions are skipped, and
    counted in `ignored`.

    Args:
        root: The folder that holds the class folders, as a path or a URL.
        classes: The class folders to use, in label order. By default all, sorted by name.
        labeled: If False, every image below `root` is a sample, and there is no "label". By default
            it is False only with `captions` and without `classes`.
        skip_unsupported: Whether to skip images in formats that cannot be decoded, such as HEIC. If
            False, such a file is an error, unless a converted file with the same stem lies beside
            it.
        captions: Whether to add the field "text", from the a.txt or a.caption beside a.jpg. It may
            also be the extension to use. An image without a caption is skipped, with a warning.

    Examples:
        ```python
        loader = fl.Loader(fl.ImageFolder("imagenet/train"), [fl.DecodeImage()], batch_size=64)
        ```
    """

    _TYPE = "ImageFolder"


class AudioFolder(_ClassFolders):
    """Audio files in one folder per class, found in the same way as `ImageFolder` finds images.

    A sample has the fields "audio" (the file's bytes, for `DecodeAudio`) and "label". The columns
    "duration" (in seconds), "sample_rate" and "channels" come from the files' headers.

    Args:
        root: The folder that holds the class folders, as a path or a URL.
        classes: The class folders to use, in label order. By default all, sorted by name.
        labeled: If False, every audio file below `root` is a sample, and there is no "label". By
            default it is False only with `captions` and without `classes`.
        skip_unsupported: Whether to skip files in formats that cannot be decoded, such as M4A. If
            False, such a file is an error, unless a converted file with the same stem lies beside
            it.
        captions: Whether to add the field "text", from the a.txt or a.caption beside a.wav. It may
            also be the extension to use. A file without one is skipped, with a warning.
    """

    _TYPE = "AudioFolder"


class FileList(Source):
    """The files that a table lists. The table is CSV, TSV, JSON Lines, or a list for DALI.

    A sample has the field "image" (the file's bytes), or "audio" if the first file has an audio
    extension. It also has "label" if the table has labels. The delimiter, the header and the
    columns are detected. Where they are ambiguous, an error says which argument to pass.

    The other keys of JSON Lines are fields too. So this reads Hugging Face's metadata.jsonl, and
    the manifests of NeMo and Lhotse, whose rows may stand for parts of audio files.

    Args:
        table: The table's file.
        root: The folder to which the paths are relative. By default the table's folder.
        classes: The class names, in label order. By default those in the table, sorted.
        labeled: If False, there is no "label".
        path_column: The column of the paths: a name in the header, or a position from 0.
        label_column: The column of the labels: a name in the header, or a position from 0.
        suffix: Appended to each path, such as ".jpg" if the table holds ids.
        delimiter: The character between columns. " " splits each line at its last white space.
        encoding: The table's text encoding, such as "cp1252". A byte-order mark overrides it.
        quoting: If False, a quote is an ordinary character, as in Common Voice's tables.
        fields: Further columns to add to each sample: a list of their names, or a dict from a
            field's name to a column's name or position. By default none, or all keys of JSON Lines.
        label_separator: The separator between several labels in one cell, such as " " or "|".
            "label" is then a float32 vector, with 1 for those classes and 0 for the others. With
            "", each cell is one label. By default each cell is one label too, but cells that look
            like lists are an error.
        offset_column: The column with the second at which a row's audio starts in its file. By
            default it is the key "offset" of JSON Lines, except in Hugging Face's metadata. With
            "", each row stands for a whole file.
        duration_column: The column with the seconds that the audio lasts from the offset on. By
            default "duration".
        end_column: The column with the second at which it ends, in place of `duration_column`.

    Examples:
        ```python
        source = fl.FileList("train.csv", "images", path_column="id", suffix=".jpg")
        ```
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
        offset_column: str | int | None = None,
        duration_column: str | int | None = None,
        end_column: str | int | None = None,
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
            "offset_column": offset_column,
            "duration_column": duration_column,
            "end_column": end_column,
        }
        refuse_unknown("FileList", unknown, arguments)
        if (
            isinstance(table, list | tuple)
            and table
            and str(table[0]).endswith((".json", ".jsonl", ".csv", ".tsv"))
        ):
            raise ConfigError("FileList: it reads one table; for several, use Concat of FileLists")
        if not isinstance(table, str | bytes | os.PathLike):
            raise ConfigError(
                f"FileList: table must be a file's path, got {type(table).__name__}; save it as "
                'CSV, or give the Loader a dataset of {"image": the file\'s bytes, "label": ...}'
            )
        self._open("FileList", ["table", "root"], **arguments)
