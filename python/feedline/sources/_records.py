"""Sources with many samples in a file."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from feedline._hints import is_from, refuse_unknown
from feedline.errors import ConfigError
from feedline.sources._base import Source

_Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class TFRecord(Source):
    """The `Example` or `SequenceExample` records in TFRecord files, plain or compressed.

    Each feature becomes a field of the sample. TensorFlow is not needed.

    Args:
        paths: A path or a pattern, such as "train-*" or "train-{000..127}", or a list of those.
        features: The features to read, by default all. Either a list of keys, or a dict from each
            field's name to one of: a dtype ("bytes", "text", "int64" or "float32"); a dict with any
            of "dtype", "shape", "default" and "key"; or a feature of `tf.io`. A shape may start
            with -1, for any length. What is not given is inferred.
        classes: The class names, in label order.
        streaming: Whether to read the files front to back, with no scan. The source then has no
            length, and a loader shuffles it by shard and through a buffer.

    Examples:
        ```python
        features = {"image": {"key": "image/encoded"}, "label": {"key": "image/class/label"}}
        source = fl.TFRecord("train-*", features)
        ```
    """

    def __init__(
        self,
        paths: _Paths,
        features: Mapping[str, Any] | Sequence[str] | None = None,
        *,
        classes: Sequence[str] | None = None,
        streaming: bool = False,
        **unknown: NoReturn,
    ) -> None:
        if isinstance(features, Mapping):
            features = {name: _feature(name, value) for name, value in features.items()}
        arguments = {
            "paths": _listed(paths),
            "features": features,
            "classes": classes,
            "streaming": streaming,
        }
        refuse_unknown("TFRecord", unknown, arguments)
        self._open("TFRecord", ["paths"], **arguments)

    @property
    def features(self) -> dict[str, dict[str, Any]]:
        """How each field is read, in the form that `features=` takes."""
        features: dict[str, dict[str, Any]] = self._native.spec()["features"]
        return features


class WebDataset(Source):
    """The samples in WebDataset tar files, plain or compressed with GZIP, bzip2, xz or zstd.

    Neighbouring members whose names differ only in the extension form one sample, and the field
    "__key__" holds the rest of their name. The extension "cls" gives an integer, "txt" and "json"
    give text, and all others give bytes.

    Args:
        paths: A path or a pattern, such as "train-{000..127}.tar" or "*.tar", or a list of those.
        fields: Maps each field's name to its member's extension, or to alternatives, as in
            "jpg;png". A final "?" makes the member optional, and the field is then a list of one
            value or none. By default all members are read: a sample's only image becomes "image",
            its only audio clip "audio", and "cls" becomes "label".
        last_dot: Whether an extension starts at the last dot of a name instead of the first.
        classes: The class names, in label order.
        streaming: Whether to read the files front to back, with no scan. The source then has no
            length, and a loader shuffles it by shard and through a buffer.

    Examples:
        ```python
        source = fl.WebDataset("train-{000..127}.tar", {"image": "jpg;png", "label": "cls"})
        ```
    """

    def __init__(
        self,
        paths: _Paths,
        fields: Mapping[str, str | Sequence[str]] | None = None,
        *,
        last_dot: bool = False,
        classes: Sequence[str] | None = None,
        streaming: bool = False,
        **unknown: NoReturn,
    ) -> None:
        arguments = {
            "paths": _listed(paths),
            "fields": fields,
            "last_dot": last_dot,
            "classes": classes,
            "streaming": streaming,
        }
        refuse_unknown("WebDataset", unknown, arguments)
        self._open("WebDataset", ["paths"], **arguments)


def _listed(paths: Any) -> Any:
    """Sorts a set or an iterator such as `Path.glob`, whose order differs from run to run."""
    return sorted(map(os.fsdecode, paths)) if isinstance(paths, Iterator | set) else paths


def _feature(name: str, value: Any) -> Any:
    """Converts a feature of `tf.io` to a dict, and returns any other value unchanged."""
    if not (is_from(value, "tensorflow") and isinstance(value, tuple)):
        return value
    kind, given = type(value).__name__, value._asdict()  # type: ignore[attr-defined]
    if kind not in ("FixedLenFeature", "FixedLenSequenceFeature", "VarLenFeature"):
        raise ConfigError(
            f'TFRecord: the feature "{name}" is a {kind}, which is not supported; use VarLenFeature'
        )
    is_fixed = kind == "FixedLenFeature"
    dtype, default = given["dtype"].name, given.get("default_value")
    return {
        "dtype": "bytes" if dtype == "string" else dtype,
        "shape": ([] if is_fixed else [-1]) + list(given.get("shape", [])),
        # A sequence's default is only what TensorFlow pads with.
        "default": getattr(default, "numpy", lambda: default)() if is_fixed else None,
    }
