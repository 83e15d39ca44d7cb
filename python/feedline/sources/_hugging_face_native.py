"""Lets the engine read a Hugging Face dataset from its Arrow table, without the GIL."""

import contextlib
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from feedline import _core, ops
from feedline._operator import maps_in
from feedline._steps import steps_of
from feedline.errors import ConfigError, DataError
from feedline.sources import _hugging_face

_PLAIN_FEATURES = {"Value", "ClassLabel", "Array2D", "Array3D", "Array4D", "Array5D"}
_CHANNELS = {None: 0, "L": 1, "RGB": 3}
# `ItemReader` gives an image with one of these names another kind.
_NAMES_OF_OTHER_KINDS = {"audio", "bboxes", "boxes", "keypoints", "masks"}


def has_plain_format(dataset: Any) -> bool:
    """Whether an item has every column, as Python values. A format may be set in place."""
    layout = dataset.format
    return layout["type"] is None and list(layout["columns"]) == dataset.column_names


def open_reader(dataset: Any) -> _core.DatasetReader | None:
    """Returns the engine's reader of the dataset, or None if only Python can make its items."""
    import numpy as np

    from feedline.sources._tables_schema import Schema

    table = dataset.data.table
    try:
        schema = Schema(table.schema, None, dataset.features.to_dict())
        description = schema.describe()
    except ConfigError:
        return None
    fields, layout = description["fields"], schema.own_layout()
    if layout is None or schema.warnings or not _are_usual(fields, schema):
        return None
    description |= {"layout": layout, "decoded": _decoded_images(fields, schema, dataset)}
    rows = None
    if dataset._indices is not None:
        rows = np.ascontiguousarray(dataset._indices.column(0).to_numpy(), np.int64)
    return _core.dataset_reader(description, table.to_batches(), rows)


def _are_usual(fields: list[dict[str, Any]], schema: Any) -> bool:
    for field in fields:
        name = schema.leaves[field["leaf"]].name
        feature = schema.features.get(name, {})
        kind, is_decoded = feature.get("_type"), feature.get("decode", True)
        if field["type"] != "file":
            # `ItemReader` does not give audio the schema's type.
            is_usual = kind in _PLAIN_FEATURES and "audio" not in (name, field["name"])
            # It gives a list without a type, which is always empty, as a list of strings.
            is_usual &= field["type"] != "null" or not field["lengths"]
        elif kind == "Image" and is_decoded:
            is_usual = (
                feature.get("mode") in _CHANNELS
                and name not in _NAMES_OF_OTHER_KINDS
                and not field["lengths"]
            )
        else:
            is_usual = kind is None or not is_decoded
        if not is_usual:
            return False
    return True


def _decoded_images(fields: list[dict[str, Any]], schema: Any, dataset: Any) -> dict[str, Any]:
    decoded = {
        name: feature
        for name, feature in schema.features.items()
        if feature["_type"] == "Image" and feature.get("decode", True)
    }
    pictures = {*decoded, *_hugging_face.image_names(dataset.features)}

    def role(name: str) -> str:
        if name in ("image", "mask"):
            return name
        if any(field["name"] == "image" for field in fields):
            return "beside image"
        return "image" if pictures == {name} else "array"

    return {
        name: {"role": role(name), "channels": _CHANNELS[feature.get("mode")]}
        for name, feature in decoded.items()
    }


class MappedFiles:
    """The files that a dataset has mapped. Python is killed if it reads past the end of one."""

    def __init__(self, dataset: Any) -> None:
        self._files: dict[str, os.stat_result] = {}
        for file in dataset.cache_files:
            with contextlib.suppress(OSError):
                self._files[file["filename"]] = os.stat(file["filename"])

    def check(self) -> None:
        """Raises DataError if a file has been cut off.

        A file that was deleted or replaced is no problem, since the map keeps the old one alive.
        """
        for path, before in self._files.items():
            with contextlib.suppress(OSError):
                now = os.stat(path)
                if now.st_ino == before.st_ino and now.st_size < before.st_size:
                    raise DataError("the file has been cut off since the dataset was opened", path)


def fields_decoded_by(steps: Sequence[Any], dataset: Any) -> set[str]:
    """Returns the dataset's fields whose files `steps` decode, so that `datasets` must not."""
    datasets = sys.modules["datasets"]
    features = _hugging_face.members(dataset.features)
    decoded = set()
    # For each field that no Map has seen, the column that it comes from.
    columns = {name: name for name in features}
    for step in steps_of(steps):
        arguments = getattr(step, "_arguments", {})
        for each in maps_in(step):
            field = each._arguments[1]
            columns = {name: old for name, old in columns.items() if field not in (None, name)}
        if isinstance(step, ops.Rename):
            columns = {arguments["names"].get(name, name): old for name, old in columns.items()}
        for column in filter(None, map(columns.get, _decoded_fields(step, arguments))):
            feature = features[column]
            if type(feature) not in (datasets.Image, datasets.Audio) or not feature.decode:
                continue
            rate = getattr(feature, "sampling_rate", None)
            if rate is None or arguments.get("sample_rate") is not None:
                decoded.add(column)
    return decoded


def _decoded_fields(step: Any, arguments: Mapping[str, Any]) -> list[str]:
    defaults = {ops.DecodeImage: "image", ops.DecodeMask: "mask", ops.DecodeAudio: "audio"}
    if type(step) not in defaults:
        return []
    fields = arguments.get("field", defaults[type(step)])
    return [fields] if isinstance(fields, str) else list(fields)
