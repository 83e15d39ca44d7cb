"""Turns the items of a Python dataset into samples."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from feedline import _core, _samples
from feedline._hints import is_from
from feedline._samples import NativeField, NativeSample
from feedline.errors import DataError
from feedline.sources import _hugging_face, _hugging_face_native
from feedline.sources._plain_items import Converters

_MASK_MODES = ("1", "L", "P", "I", "I;16", "F")
_ITEMS_SEARCHED = 100
# These fields describe the whole image, even if their length happens to equal the number of boxes.
_PER_IMAGE = ("image_id", "size", "orig_size")
_RETURN_TARGETS = [
    f"torchvision.datasets.{name}.__getitem__"
    for name in ("folder.DatasetFolder", "cifar.CIFAR10", "mnist.MNIST")
]


class ItemReader:
    def __init__(self, dataset: Any, undecoded: Sequence[str] = ()) -> None:
        """`undecoded` lists the fields of a Hugging Face dataset that are to stay files."""
        self._has_schema = _hugging_face.has_schema(dataset)
        self._original = self._copy = dataset
        self._features = {}
        if self._has_schema:
            with_files = _hugging_face.with_undecoded(dataset, undecoded)
            self._copy = _hugging_face.with_readable_audio(with_files)
            self._features, self._format = with_files.features, dataset.format
        self._dataset = self._copy
        self._conversions = dict(_hugging_face.conversions(self._features))
        self._declared = {field.name: field for field in _hugging_face.fields(self._features)}
        self._images = _hugging_face.image_names(self._features)
        self._columns: dict[str, Any] = {}
        self._plain = _core.PlainItems()
        self._converters = Converters()

    def native_reader(self) -> _core.DatasetReader | None:
        """Returns a reader that makes the same samples of a Hugging Face dataset, or None."""
        return _hugging_face_native.open_reader(self._dataset) if self._has_schema else None

    def __call__(self, index: int, column: str | None = None) -> NativeSample | _core.Sample:
        """Returns the sample. With `column`, it may hold only the field which that column needs."""
        if self._has_schema and self._original.format != self._format:
            self._follow_format()
        columns = self._columns
        if column is not None and column not in columns:
            columns[column] = self._find_column(column)
        read_column = None if column is None else columns[column]
        item = self._dataset[index] if read_column is None else read_column(index)
        if item is None:
            raise DataError("it returned None")
        if not self._has_schema and (sample := self._plain.convert(item, self._converters)):
            return sample
        fields = self._to_fields(item)
        if not _lacks_objects(item):
            if not self._has_schema:
                self._plain.learn(item, self._converters, fields)
        elif read_column is None:
            names = {field.name for field in fields}
            missing = [field for field in self._object_fields if field.name not in names]
            fields += [_without_rows(field, fields) for field in missing]
        return fields

    def _follow_format(self) -> None:
        """Takes on a format or transform that the user has set. A transform gets decoded files."""
        layout = self._original.format
        is_own = self._copy is self._original or layout["type"] == "custom"
        self._dataset = self._original if is_own else self._copy.with_format(**layout)
        self._columns, self._format = {}, layout

    @functools.cached_property
    def _object_fields(self) -> NativeSample:
        """The fields that have a row for each object, from the first item found with boxes."""
        size = len(self._dataset)
        for index in sorted({i * size // _ITEMS_SEARCHED for i in range(_ITEMS_SEARCHED)}):
            try:
                fields = self._to_fields(self._dataset[index])
            except Exception:  # The error is reported when this sample is loaded.
                continue
            counts = [len(f.values) for f in fields if f.kind == "boxes" and f.values.ndim == 2]
            if counts and counts[0]:
                return [field for field in fields if _row_count(field) == counts[0]]
        return []

    def _to_fields(self, item: Any) -> NativeSample:
        if self._has_schema:
            item = _hugging_face.by_columns(item, self._features)
        values = list(_values(item))
        names = [name for name, _, _ in values]
        pictures = [n for n, value, _ in values if n in self._images or _samples.pil_mode(value)]

        fields = []
        for name, value, nested in values:
            if name in self._conversions and _hugging_face.has_schema(self._dataset):
                value = self._conversions[name](value)
            if name in self._declared and name != "audio":
                fields.append(_to_declared(value, self._declared[name]))
                continue
            if isinstance(value, _hugging_face.File):
                fields.append(
                    _samples.to_field(name, value)._replace(always_upright=name != "audio")
                )
                continue
            kind = "array"
            if isinstance(value, _Clip):
                value, kind = value.samples, "audio"
            elif "image" in names:
                if name != "image" and _samples.pil_mode(value) in _MASK_MODES:
                    kind = "mask"
            # If there are several pictures, any of them may be a mask.
            elif pictures == [name] and name != "mask":
                kind = "image"
            ragged = name in pictures or (nested and _has_axes(value))
            template = NativeField(name, kind, is_from(value, "torch"))
            fields.append(_samples.to_field(name, value, template._replace(ragged=ragged)))
        # The name "index" is reserved for the batch's own field.
        return [f._replace(name="source_index") if f.name == "index" else f for f in fields]

    def _find_column(self, column: str) -> Any:
        """Returns a function that reads only the column's field, or None if there is none."""
        dataset, name = self._dataset, column.removesuffix(".length")
        if self._has_schema and name in dataset.column_names:
            return dataset.select_columns([name]).__getitem__
        # Only the datasets in _RETURN_TARGETS are known to return their targets unchanged.
        method = type(dataset).__getitem__
        origin = f"{getattr(method, '__module__', '')}.{method.__qualname__}"
        if column == "label" and origin in _RETURN_TARGETS and dataset.target_transform is None:
            if hasattr(dataset, "samples"):  # Users filter `samples`, and leave `targets` stale.
                return lambda index: {"label": dataset.samples[index][1]}
            return lambda index: {"label": dataset.targets[index]}
        return None


class _Clip(NamedTuple):
    samples: Any


def _lacks_objects(item: Any) -> bool:
    """Whether `item` has the form that detection datasets give to an image without objects."""
    if isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], Mapping):
        target = item[1]
        if not target:
            return True
    elif isinstance(item, Mapping):
        target = item
    else:
        return False
    if "boxes" in target:
        return target["boxes"] is None
    return "image_id" in target and target.keys() <= {"image", "image_id"}


def _row_count(field: NativeField) -> int | None:
    if field.kind in ("bytes", "text", "image", "audio") or field.name in _PER_IMAGE:
        return None
    if field.kind == "mask" and not (field.ragged and field.chw):
        return None
    return len(field.values) if _has_axes(field.values) else None


def _without_rows(field: NativeField, others: NativeSample) -> NativeField:
    import numpy as np

    if isinstance(field.values, list):
        return field._replace(values=[])
    row = field.values.shape[1:]
    image = next((other for other in others if other.kind == "image"), None)
    if field.kind == "mask" and image is not None:
        row = image.values.shape[-2:] if image.chw else image.values.shape[:2]
    elif field.kind == "mask":  # The size of an undecoded image is unknown; batches add the masks.
        return NativeField(field.name, "text list", values=[])
    return field._replace(values=np.zeros((0, *row), field.values.dtype))


def _has_axes(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _to_declared(value: Any, declared: NativeField) -> NativeField:
    """Converts `value` to the schema's dtype, since Python's numbers and lists have none."""
    if declared.kind != "array" and hasattr(value, "tolist"):
        value = value.tolist()
    field = _samples.to_field(declared.name, value, declared)
    if declared.kind == "array" and isinstance(value, int | float | list):
        return field._replace(dtype=declared.dtype, values=field.values.astype(declared.dtype))
    return field


def _values(item: Any) -> Iterator[tuple[str, Any, bool]]:
    """Yields the name and value of each field, and whether it was in a nested dict."""
    is_pair = isinstance(item, tuple) and len(item) == 2 and not hasattr(item, "_fields")
    if is_pair and isinstance(item[1], Mapping) and "image" not in item[1]:
        yield from _flatten({"image": item[0]}, "")
        yield from ((name, value, True) for name, value, _ in _flatten(item[1], ""))
    else:
        yield from _flatten(_as_dict(item), "")


def _as_dict(item: Any) -> Mapping[str, Any]:
    if isinstance(item, Mapping):
        return item
    if not isinstance(item, tuple):
        return {"image": item}
    if hasattr(item, "_fields"):
        return dict(zip(item._fields, item, strict=True))
    if len(item) not in (1, 2):
        raise DataError(f"a tuple must be (image, label), got {len(item)} values; use a dict")
    target = item[1] if len(item) == 2 else None
    is_mask = _samples.pil_mode(target) in _MASK_MODES or _samples.tagged_kind(target) == "mask"
    name = "mask" if is_mask else "label"
    return {"image": item[0], name: target}


def _flatten(item: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any, bool]]:
    for key, value in item.items():
        name = f"{prefix}{key}" if prefix else key
        if isinstance(value, Mapping) and value.keys() == {"bytes", "path"}:
            value = _hugging_face.file_bytes(value)
        # This is Hugging Face's form of decoded audio.
        if name == "audio" and isinstance(value, Mapping) and "array" in value:
            yield name, value["array"], False
            yield from _flatten({"sample_rate": value.get("sampling_rate")}, "")
        elif (clip := _hugging_face.decoded_audio(value)) is not None:
            yield name, _Clip(clip[0]), False
            yield "sample_rate" if name == "audio" else f"{name}_sample_rate", clip[1], False
        elif isinstance(value, Mapping):
            yield from _flatten(value, f"{name}.")
        elif value is not None:
            yield name, value, bool(prefix)
