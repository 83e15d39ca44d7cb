"""What the schema of a Hugging Face dataset says about its items."""

import copy
import datetime
import functools
import hashlib
import importlib.util
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from feedline._samples import NativeField
from feedline.errors import ConfigError

_STRING_KINDS = {"string": "text", "binary": "bytes"}
_TIMES = ("timestamp", "time32", "time64", "date32", "date64", "duration")
_EXCERPT_ROWS = 16


def is_dataset(dataset: object) -> bool:
    return isinstance(dataset, getattr(sys.modules.get("datasets.arrow_dataset"), "Dataset", ()))


def has_schema(dataset: Any) -> bool:
    """Whether the items follow a Hugging Face schema. With a transform they may be anything."""
    return is_dataset(dataset) and dataset.format["type"] != "custom"


def is_file_struct(kind: Any) -> bool:
    """Whether an Arrow type has the members in which `datasets` stores an image or a clip."""
    return kind.num_fields == 2 and {kind.field(i).name for i in (0, 1)} == {"bytes", "path"}


def label_column(class_labels: Sequence[str]) -> str | None:
    """Returns which `ClassLabel` names a source's classes: "label", or else the only one."""
    if "label" in class_labels:
        return "label"
    return class_labels[0] if len(class_labels) == 1 else None


def classes(dataset: Any) -> list[str]:
    features = dataset.features
    column = label_column([name for name in features if hasattr(features[name], "names")])
    return [] if column is None else [str(name) for name in features[column].names]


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


def members(feature: Any, name: str = "") -> dict[str, Any]:
    """Returns the features of the columns and of their structs' members, by their fields' names."""
    if not isinstance(feature, Mapping):
        return {name: feature}
    found = (members(inner, f"{name}.{key}" if name else key) for key, inner in feature.items())
    return {field: inner for each in found for field, inner in each.items()}


def with_undecoded(dataset: Any, names: Sequence[str]) -> Any:
    """Returns the dataset, with the files of these fields left undecoded."""

    def undecoded(feature: Any, name: str) -> Any:
        if isinstance(feature, Mapping):
            return {key: undecoded(inner, f"{name}.{key}") for key, inner in feature.items()}
        return type(feature)(decode=False) if name in names else feature

    if not names:
        return dataset
    # For a struct, `cast_column` would rewrite the table, although its types stay the same.
    result = copy.deepcopy(dataset)
    for column, feature in dataset.features.items():
        result.info.features[column] = undecoded(feature, column)
    return result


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


def fields(features: Any) -> Iterator[NativeField]:
    """Yields the kind and dtype of each numeric or list field, which an empty list cannot show."""
    for name, feature, depth, ragged in _leaves(features):
        dtype = _dtype(feature)
        if dtype in _STRING_KINDS and depth:
            yield NativeField(name, f"{_STRING_KINDS[dtype]} list")
        elif depth and not getattr(feature, "decode", True):
            yield NativeField(name, "bytes list")
        elif dtype.startswith(_TIMES):
            yield NativeField(name, dtype=f"int{feature.pa_type.bit_width}", ragged=ragged)
        elif dtype.startswith(("int", "uint", "float", "bool")):
            varies = ragged or None in getattr(feature, "shape", ())
            yield NativeField(name, dtype=dtype, ragged=varies)


def conversions(features: Any) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    """Yields a function for each field whose Python value must get the form that tables give it."""
    for name, feature, depth, _ in _leaves(features):
        dtype = _dtype(feature)
        if dtype.startswith(_TIMES):
            yield name, functools.partial(_stored_times, feature.pa_type)
        elif dtype == "string" and depth > 1:
            yield name, _to_json
        elif depth and (dtype == "binary" or not getattr(feature, "decode", True)):
            yield name, _flat_bytes


def _leaves(
    feature: Any, name: str = "", depth: int = 0, ragged: bool = False
) -> Iterator[tuple[str, Any, int, bool]]:
    """Yields each field's name and feature, how many lists it is in, and whether any varies."""
    if isinstance(feature, Mapping):
        for key, inner in feature.items():
            yield from _leaves(inner, f"{name}.{key}" if name else key, depth, ragged)
    elif (inner := _element(feature)) is not None:
        yield from _leaves(inner, name, depth + 1, ragged or getattr(feature, "length", -1) < 0)
    else:
        yield name, feature, depth, ragged


def _dtype(feature: Any) -> str:
    return str(getattr(feature, "dtype", "")).removeprefix("large_")


def _stored_times(kind: Any, value: Any) -> Any:
    import pyarrow as pa

    if isinstance(value, list):
        return [_stored_times(kind, item) for item in value]
    is_time = isinstance(value, datetime.date | datetime.time | datetime.timedelta)
    return pa.array([value], kind).view(f"int{kind.bit_width}")[0].as_py() if is_time else value


def _to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=list)


def _flat_bytes(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return [file_bytes(value)]
    if value is None or isinstance(value, bytes):
        return [value]
    return [leaf for item in value for leaf in _flat_bytes(item)]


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
