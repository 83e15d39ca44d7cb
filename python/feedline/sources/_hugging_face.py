"""What the schema of a Hugging Face dataset says about its items."""

import hashlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from feedline._samples import NativeField
from feedline.errors import ConfigError

_STRING_KINDS = {"string": "text", "binary": "bytes"}
_EXCERPT_ROWS = 16


def is_dataset(dataset: object) -> bool:
    return isinstance(dataset, getattr(sys.modules.get("datasets.arrow_dataset"), "Dataset", ()))


def has_schema(dataset: Any) -> bool:
    """Whether the items follow a Hugging Face schema. With a transform they may be anything."""
    return is_dataset(dataset) and dataset.format["type"] != "custom"


def classes(dataset: Any) -> list[str]:
    """Returns the names of the `ClassLabel` called "label", or else of the only `ClassLabel`."""
    labels = {name: f.names for name, f in dataset.features.items() if hasattr(f, "names")}
    only = next(iter(labels.values())) if len(labels) == 1 else []
    return [str(name) for name in labels.get("label", only)]


def excerpt(dataset: Any) -> str:
    """Returns a hash of a few stored rows. The dataset's own fingerprint changes if it is moved."""
    size = len(dataset)
    chosen = sorted({i * size // _EXCERPT_ROWS for i in range(_EXCERPT_ROWS if size else 0)})
    rows = dataset.with_format("arrow")[chosen].to_pylist()
    return hashlib.sha256(repr(_without_folders(rows)).encode()).hexdigest()


def _without_folders(value: Any) -> Any:
    if isinstance(value, dict) and value.keys() == {"bytes", "path"}:
        return value["bytes"] or Path(value["path"] or "").name
    if isinstance(value, dict):
        return [_without_folders(value[key]) for key in sorted(value)]
    return list(map(_without_folders, value)) if isinstance(value, list) else value


def image_names(features: Mapping[str, Any]) -> list[str]:
    """Returns the image columns. Only the schema shows them if they are formatted as arrays."""
    return [name for name, feature in features.items() if type(feature).__name__ == "Image"]


def with_readable_audio(dataset: Any) -> Any:
    """Returns the dataset, with undecoded audio if `datasets` (4 or later) lacks torchcodec."""
    datasets = sys.modules["datasets"]
    for name, feature in dataset.features.items():
        if not (isinstance(feature, datasets.Audio) and feature.decode):
            continue
        if int(datasets.__version__.split(".")[0]) < 4 or importlib.util.find_spec("torchcodec"):
            break
        if feature.sampling_rate or getattr(feature, "num_channels", None):
            raise ConfigError(
                f'Loader: the column "{name}" needs torchcodec to be converted; install that, or '
                f'use cast_column("{name}", datasets.Audio(decode=False)) and '
                f"DecodeAudio({feature.sampling_rate or ''})"
            )
        dataset = dataset.cast_column(name, datasets.Audio(decode=False))
    return dataset


def decoded_audio(value: Any) -> tuple[Any, int] | None:
    """Returns the samples and rate of an `AudioDecoder` of `datasets` 4, and otherwise None."""
    if type(value).__name__ != "AudioDecoder":
        return None
    clip = value.get_all_samples()
    return clip.data.mean(0).numpy(), int(clip.sample_rate)  # Mono, like its own ["array"].


def fields(feature: Any, name: str = "", ragged: bool | None = None) -> Iterator[NativeField]:
    """Yields the kind and dtype of each numeric or list field, which an empty list cannot show.

    `ragged` is None outside any list.
    """
    if isinstance(feature, Mapping):
        for key, inner in feature.items():
            yield from fields(inner, f"{name}.{key}" if name else key, ragged)
    elif (inner := _element(feature)) is not None:
        yield from fields(inner, name, bool(ragged) or getattr(feature, "length", -1) < 0)
    else:
        dtype = str(getattr(feature, "dtype", "")).removeprefix("large_")
        varies = bool(ragged) or None in getattr(feature, "shape", ())
        if dtype in _STRING_KINDS and ragged is not None:
            yield NativeField(name, f"{_STRING_KINDS[dtype]} list")
        elif dtype.startswith(("int", "uint", "float", "bool")):
            yield NativeField(name, dtype=dtype, ragged=varies)


def by_columns(value: Any, feature: Any) -> Any:
    """Returns `value`, with each list of dicts turned into a dict of lists."""
    if isinstance(feature, Mapping) and isinstance(value, Mapping):
        return {key: by_columns(inner, feature.get(key)) for key, inner in value.items()}
    row = _element(feature)
    if isinstance(row, Mapping) and isinstance(value, list):
        return {key: by_columns([item[key] for item in value], [row[key]]) for key in row}
    return value


class File(bytes):
    """An undecoded image or audio file. `datasets` would rotate such an image by its EXIF tag."""


def file_bytes(value: Mapping[str, Any]) -> File:
    content: bytes | None = value["bytes"]
    return File(Path(value["path"]).read_bytes() if content is None else content)


def _element(feature: Any) -> Any:
    """Returns the feature of a list's elements, or None if `feature` is not a list."""
    return feature[0] if isinstance(feature, list) else getattr(feature, "feature", None)
