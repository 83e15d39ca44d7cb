"""Writes Parquet and Arrow files with pyarrow, and says what feedline should read from them."""

import decimal
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import encode, picture, write

import feedline as fl

FILE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


def with_features(table, **features):
    """Adds the metadata that Hugging Face's `datasets` writes."""
    return table.replace_schema_metadata(
        {"huggingface": json.dumps({"info": {"features": features}})}
    )


def image_table(files, labels, classes=("cat", "dog", "eel")):
    cells = [{"bytes": file, "path": f"{i}.jpg"} for i, file in enumerate(files)]
    table = pa.table({"image": pa.array(cells, FILE), "label": list(labels)})
    label = {"_type": "ClassLabel", "names": list(classes)}
    return with_features(table, image={"_type": "Image"}, label=label)


def photos(count, side=96, seed=0):
    files = [encode(picture(side + i, side, seed + i), quality=95) for i in range(count)]
    return image_table(files, [i % 3 for i in range(count)])


def parquet_bytes(table, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **options)
    return sink.getvalue().to_pybytes()


def arrow_bytes(table, footer=False, rows=None, **options):
    sink = pa.BufferOutputStream()
    new = pa.ipc.new_file if footer else pa.ipc.new_stream
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)
    return sink.getvalue().to_pybytes()


def assert_equals_table(source, table):
    """Compares each row of a source with pyarrow's Python values."""
    assert len(source) == len(table)
    columns = [column.cast(_without_times(column.type)).to_pylist() for column in table.columns]
    for row in range(len(table)):
        expected = {}
        for field, column in zip(table.schema, columns, strict=True):
            name = "source_index" if field.name == "index" else field.name
            expected |= _fields(name, field.type, column[row])
        actual = source[row]
        assert list(actual) == list(expected)
        for name, value in actual.items():
            is_json = isinstance(value, str) and isinstance(expected[name], list)
            plain = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
            assert repr(json.loads(value) if is_json else plain) == repr(expected[name]), name


def _without_times(kind):
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_times(field.type)) for field in kind])
    if pa.types.is_temporal(kind):
        return pa.int64() if kind.bit_width == 64 else pa.int32()
    return kind


def _fields(name, kind, value, depth=0):
    """Returns the fields of a value of the type `kind`, which lies within `depth` lists."""

    def each(function, inner=value, left=depth):
        if inner is None:
            return None
        return [each(function, item, left - 1) for item in inner] if left else function(inner)

    if kind == FILE:
        return {name: each(lambda file: file["bytes"])}
    if pa.types.is_map(kind):
        value = each(lambda pairs: [{"key": key, "value": item} for key, item in pairs])
        kind = pa.list_(pa.struct([("key", kind.key_type), ("value", kind.item_type)]))
    if pa.types.is_struct(kind):
        fields = {}
        for field in kind:
            member = each(lambda struct, key=field.name: struct[key])
            fields |= _fields(f"{name}.{field.name}", field.type, member, depth)
        return fields
    if pa.types.is_nested(kind):
        return _fields(name, kind.value_type, value, depth + 1)
    return {name: each(lambda x: float(x) if isinstance(x, decimal.Decimal | np.floating) else x)}


CROP = [fl.DecodeImage(), fl.RandomResizedCrop(16)]
# Each way to store a table: the source, and a function that returns the file's bytes.
FORMS = {
    "plain": (fl.Parquet, lambda t: parquet_bytes(t, compression="none", use_dictionary=False)),
    "snappy": (fl.Parquet, lambda t: parquet_bytes(t, row_group_size=7)),
    "zstd": (fl.Parquet, lambda t: parquet_bytes(t, compression="zstd", row_group_size=9)),
    "gzip": (fl.Parquet, lambda t: parquet_bytes(t, compression="gzip", data_page_version="2.0")),
    "stream": (fl.Arrow, lambda t: arrow_bytes(t, rows=7)),
    "legacy stream": (fl.Arrow, lambda t: arrow_bytes(t, use_legacy_format=True)),
    "file": (fl.Arrow, lambda t: arrow_bytes(t, footer=True, rows=9)),
    "lz4": (fl.Arrow, lambda t: arrow_bytes(t, footer=True, rows=9, compression="lz4")),
}
every_form = pytest.mark.parametrize("form", FORMS)
both_formats = pytest.mark.parametrize("form", ["snappy", "stream"])


def store(tmp_path, table, form="snappy", name="table", **options):
    kind, to_bytes = FORMS[form]
    return kind(write(tmp_path / name, to_bytes(table)), **options)


def whole(source, ops=()):
    (batch,) = fl.Loader(source, ops, batch_size=len(source))
    return batch
