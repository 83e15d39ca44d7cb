"""Maps an Arrow schema to a sample's fields. src/sources/arrow/table_fields.h is the other half."""

import dataclasses
import difflib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NoReturn

import pyarrow as pa

from feedline._messages import brief
from feedline.errors import ConfigError, DataError
from feedline.sources._hugging_face import is_file_struct, label_column

_NUMBERS = {"halffloat": "float16", "float": "float32", "double": "float64", "bool": "bool"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
# For each type of string: what it holds, and the size of an offset.
_STRINGS = {
    "string": ("text", 4),
    "large_string": ("text", 8),
    "binary": ("bytes", 4),
    "large_binary": ("bytes", 8),
}
_MOST_FIELDS = 4096  # Steps find a field by searching the sample.
_VIEWS = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}


@dataclasses.dataclass
class Leaf:
    """A column without children, at any depth of the schema."""

    name: str
    column: int  # The position of the top-level column that holds it.
    route: tuple[str | int, ...]  # Its name in each struct on the way, or its position in a map.
    lengths: tuple[int, ...]  # That of each list on the way, or -1 where it varies.
    type: Any  # What its values are converted to, or None if no field can hold them.
    number: int  # Its position among all leaves, which is that of its Parquet column.
    parquet_columns: range  # Those that pyarrow must read to give it.
    is_file: bool = False  # Whether it has the bytes of a struct of "bytes" and "path".
    is_path: bool = False
    tensor_shape: tuple[int, ...] = ()  # As stored.
    permutation: tuple[int, ...] = ()  # The stored axis for each of the tensor's, if they differ.


class Schema:
    """The chosen columns of a table.

    Attributes:
        leaves: The leaves that the fields need. The engine knows each by its position here.
        features: Hugging Face's description of each leaf or file, by its name.
    """

    def __init__(
        self, schema: Any, columns: Sequence[str] | None, features: Any | None = None
    ) -> None:
        self._schema = schema
        features = _stored_features(schema) if features is None else features
        self.features = dict(_flat_features(features, ""))
        self.warnings: list[str] = []
        every: list[Leaf] = []
        for position, field in enumerate(schema):
            start = Leaf(field.name, position, (), (), None, 0, range(0))
            _add_leaves(field.type, start, every)
        self.leaf_count = len(every)
        self.leaves = self._choose(every, columns)

    def describe(self) -> dict[str, Any]:
        """Returns what the engine's `TableSchema` takes."""
        paths = {leaf.name: i for i, leaf in enumerate(self.leaves) if leaf.is_path}
        names = self._field_names()
        fields = [
            {
                "name": names[leaf.name],
                "type": "file" if leaf.is_file else _field_type(leaf.type),
                "type_name": "file" if leaf.is_file else _type_name(leaf.type),
                "lengths": self._lengths(leaf),
                "tensor_shape": list(leaf.tensor_shape),
                "permutation": list(leaf.permutation),
                "classes": self._classes(leaf),
                "leaf": position,
                "path_leaf": paths[leaf.name] if leaf.is_file else -1,
            }
            for position, leaf in enumerate(self.leaves)
            if not leaf.is_path
        ]
        seen: set[object] = set()
        for field in fields:
            if field["name"] in seen:
                raise ConfigError(f'two of its columns would be the field "{field["name"]}"')
            seen.add(field["name"])
        labels = [
            names[leaf.name]
            for leaf in self.leaves
            if not leaf.route and not leaf.lengths and self._classes(leaf)
        ]
        return {"fields": fields, "label": label_column(labels) or "", "warnings": self.warnings}

    def own_layout(self) -> list[Any] | None:
        """Returns the layout of the table's own batches, or None if a leaf must be converted."""
        try:
            starts = _starts(field.type for field in self._schema)
            known: dict[int, list[tuple[int, int]]] = {}
            return [
                _levels(self._schema[leaf.column].type, leaf.route, *starts[leaf.column], known)
                for leaf in self.leaves
            ]
        except _NotInPlaceError:
            return None

    def flat_schema(self, chosen: Sequence[int]) -> Any:
        """Returns a schema with a column for each chosen leaf: its values, within its lists."""
        kinds = (self._schema[self.leaves[position].column].type for position in chosen)
        return pa.schema(
            (str(position), _flat_type(kind, self.leaves[position], self.leaves[position].route))
            for position, kind in zip(chosen, kinds, strict=True)
        )

    def flat_layout(self, flat_schema: Any) -> list[Any]:
        starts = _starts(field.type for field in flat_schema)
        layout: list[Any] = [[] for _ in self.leaves]
        for field, start in zip(flat_schema, starts, strict=False):
            layout[int(field.name)] = _levels(field.type, (), *start, {})
        return layout

    def _choose(self, every: list[Leaf], columns: Sequence[str] | None) -> list[Leaf]:
        if columns is None:
            chosen = every
        else:
            named = self._by_name(every)
            for name in columns:
                if name not in named:
                    self._refuse_missing(name, list(named))
            chosen = list({leaf.number: leaf for name in columns for leaf in named[name]}.values())
        for leaf in chosen:
            if leaf.type is None:
                kind = self._schema[leaf.column].type
                problem = f'no field can hold "{leaf.name}", of the type {brief(str(kind))}'
                if columns is not None and leaf.name in columns:
                    raise ConfigError(f"{problem}; remove it from columns=")
                self.warnings.append(f"{problem}, so it is left out")
        chosen = [leaf for leaf in chosen if leaf.type is not None]
        if not chosen:
            raise ConfigError("it has no column that a field can hold")
        if (count := sum(not leaf.is_path for leaf in chosen)) > _MOST_FIELDS:
            raise ConfigError(
                f"it has {count} fields, over the limit of {_MOST_FIELDS}; choose some with "
                "columns=, or store the values in one list column"
            )
        return chosen

    def _by_name(self, every: list[Leaf]) -> dict[str, list[Leaf]]:
        """Returns the leaves of each column, and of each member of a struct."""
        named: dict[str, list[Leaf]] = {}
        tops = self._schema.names
        for leaf in every:
            for end in range(len(tops[leaf.column]), len(leaf.name) + 1):
                if leaf.name[end : end + 1] in ("", "."):
                    named.setdefault(leaf.name[:end], []).append(leaf)
        return named

    def _refuse_missing(self, name: str, known: list[str]) -> NoReturn:
        close = difflib.get_close_matches(name, known, 1)
        hint = f'did you mean "{close[0]}"?' if close else f"it has {brief(self._schema.names)}"
        raise ConfigError(f'it has no column "{name}"; {hint}')

    def _field_names(self) -> dict[str, str]:
        names = {leaf.name: leaf.name for leaf in self.leaves}
        # The name "index" is reserved for the batch's own field.
        renamed = {"index": "source_index"}
        if "audio.array" in names:  # This is Hugging Face's form of decoded audio.
            renamed |= {"audio.array": "audio", "audio.sampling_rate": "sample_rate"}
        return names | {
            old: new for old, new in renamed.items() if new not in names or old == "index"
        }

    def _lengths(self, leaf: Leaf) -> list[int]:
        """Hugging Face stores an Array2D as lists of any length, and its shape as a feature."""
        shape = self.features.get(leaf.name, {}).get("shape")
        if not isinstance(shape, list | tuple) or not 0 < len(shape) <= len(leaf.lengths):
            return list(leaf.lengths)
        sides = [side if isinstance(side, int) and 0 < side < 2**31 else -1 for side in shape]
        return [*leaf.lengths[: -len(shape)], *sides]

    def _classes(self, leaf: Leaf) -> list[str]:
        """Returns the names of a `ClassLabel`, and otherwise none."""
        names = self.features.get(leaf.name, {}).get("names")
        return list(map(str, names)) if isinstance(names, list) else []


def extract(array: Any, leaf: Leaf, route: tuple[str | int, ...]) -> Any:
    """Returns a leaf's values within its lists, in the type that `flat_schema` has for it."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return extract(array.storage, leaf, route)
    if pa.types.is_dictionary(kind):
        return extract(array.dictionary_decode(), leaf, route)
    if pa.types.is_struct(kind):
        return extract(_member(array, _position(kind, route[0])), leaf, route[1:])
    if not _is_list(kind):
        return array if kind == leaf.type else array.cast(leaf.type, safe=False)
    values = extract(array.values, leaf, route)
    buffers = array.buffers()[: 1 if pa.types.is_fixed_size_list(kind) else 2]
    return pa.Array.from_buffers(
        _list_like(kind, values.type), len(array), buffers, offset=array.offset, children=[values]
    )


class _NotInPlaceError(Exception):
    pass


def _stored_features(schema: Any) -> Any:
    try:
        return json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
    except (KeyError, TypeError, ValueError):
        return {}


def _flat_features(feature: Any, name: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    if isinstance(feature, list) and feature:
        yield from _flat_features(feature[0], name)
    elif isinstance(feature, Mapping) and not isinstance(feature.get("_type"), str):
        for key, inner in feature.items():
            yield from _flat_features(inner, f"{name}.{key}" if name else key)
    elif isinstance(feature, Mapping) and "feature" in feature:
        yield from _flat_features(feature["feature"], name)
    elif isinstance(feature, Mapping):
        yield name, feature


def _children(kind: Any) -> list[Any]:
    return [kind.field(i) for i in range(kind.num_fields)]


def _position(struct: Any, step: str | int) -> int:
    return step if isinstance(step, int) else int(struct.get_all_field_indices(step)[0])


def _member(structs: Any, position: int) -> Any:
    """Returns one member of an array of structs, with a null where the struct is null."""
    if not structs.null_count:
        return structs.field(position)
    import pyarrow.compute as pc  # It is slow to import.

    return pc.struct_field(structs, [position])


def _is_list(kind: Any) -> bool:
    types = pa.types
    return any(
        test(kind)
        for test in (types.is_list, types.is_large_list, types.is_fixed_size_list, types.is_map)
    )


def _list_like(kind: Any, item: Any) -> Any:
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(item, kind.list_size)
    return pa.large_list(item) if pa.types.is_large_list(kind) else pa.list_(item)


def _decoded(kind: Any) -> Any:
    if isinstance(kind, pa.BaseExtensionType):
        return _decoded(kind.storage_type)
    return _decoded(kind.value_type) if pa.types.is_dictionary(kind) else kind


def _holds_file(kind: Any) -> bool:
    """Whether it is a struct of "bytes" and "path" whose members have the types for a file."""
    if not is_file_struct(kind):
        return False
    content, path = (_value_type(_decoded(kind.field(name).type)) for name in ("bytes", "path"))
    return (
        content is not None
        and path is not None
        and _field_type(content) in ("bytes", "null")
        and _field_type(path) in ("text", "null")
    )


def _count_leaves(kind: Any) -> int:
    return sum(_count_leaves(field.type) for field in _children(_decoded(kind))) or 1


def _add_leaves(stored: Any, at: Leaf, leaves: list[Leaf], is_map: bool = False) -> None:
    """Appends the leaves below `at`, which has the type `stored`."""
    kind, replace = _decoded(stored), dataclasses.replace
    whole = range(len(leaves), len(leaves) + _count_leaves(kind))
    # pyarrow cannot read a part of these.
    if not at.parquet_columns and (kind != stored or pa.types.is_map(kind)):
        at = replace(at, parquet_columns=whole)
    if isinstance(stored, pa.FixedShapeTensorType) and not stored.value_type.num_fields:
        axes = tuple(stored.permutation or ())
        if axes and sorted(axes) != list(range(len(stored.shape))):
            raise DataError(f'its tensor "{at.name}" has the invalid permutation {brief(axes)}')
        permutation = axes if list(axes) != sorted(axes) else ()
        at = replace(at, tensor_shape=tuple(stored.shape), permutation=permutation)
    if _holds_file(kind):
        for field in _children(kind):
            flags: dict[str, Any] = {"is_file" if field.name == "bytes" else "is_path": True}
            _add_leaves(field.type, replace(at, route=(*at.route, field.name), **flags), leaves)
    elif pa.types.is_struct(kind) and kind.num_fields:
        for position, field in enumerate(_children(kind)):
            name = f"{at.name}.{('key', 'value')[position] if is_map else field.name}"
            route = (*at.route, position if is_map else field.name)
            _add_leaves(field.type, replace(at, name=name, route=route), leaves)
    elif _is_list(kind):
        length = kind.list_size if pa.types.is_fixed_size_list(kind) else -1
        inner = replace(at, lengths=(*at.lengths, length))
        _add_leaves(kind.field(0).type, inner, leaves, pa.types.is_map(kind))
    else:
        values = _value_type(kind)
        leaves += [
            replace(at, type=values, number=n, parquet_columns=at.parquet_columns or whole)
            for n in whole
        ]


def _value_type(kind: Any) -> Any:
    """Returns the type in which the engine reads these values, or None if there is none."""
    if pa.types.is_decimal(kind):
        return pa.float64()
    return _VIEWS.get(str(kind), kind if _field_type(kind) else None)


def _field_type(kind: Any) -> str:
    if pa.types.is_temporal(kind) and "interval" not in str(kind):
        return f"int{kind.bit_width}"
    if pa.types.is_fixed_size_binary(kind) and not pa.types.is_decimal(kind):
        return "bytes"
    if pa.types.is_null(kind):
        return "null"
    return _NUMBERS.get(str(kind)) or _STRINGS.get(str(kind), ("", 0))[0]


def _type_name(kind: Any) -> str:
    """Returns what must be equal for two columns' values to mean the same."""
    if pa.types.is_timestamp(kind):
        return f"timestamp[{kind.unit}]"  # With any time zone, the numbers are in UTC.
    return str(kind) if pa.types.is_temporal(kind) else _field_type(kind)


def _flat_type(stored: Any, leaf: Leaf, route: tuple[str | int, ...]) -> Any:
    kind = _decoded(stored)
    if pa.types.is_struct(kind):
        return _flat_type(kind.field(_position(kind, route[0])).type, leaf, route[1:])
    if _is_list(kind):
        return _list_like(kind, _flat_type(kind.field(0).type, leaf, route))
    return leaf.type


def _storage(kind: Any) -> Any:
    return _storage(kind.storage_type) if isinstance(kind, pa.BaseExtensionType) else kind


def _buffer_count(kind: Any) -> int:
    """Returns how many buffers an array has, apart from those of its children."""
    if pa.types.is_union(kind) or str(kind) in _VIEWS or str(kind).startswith("run_end_encoded"):
        raise _NotInPlaceError  # It depends on the data, or on the format's version.
    return 0 if pa.types.is_null(kind) else int(kind.num_buffers)


def _starts(kinds: Any, node: int = 0, buffer: int = 0) -> list[tuple[int, int]]:
    """Returns the first node and buffer of each of these sibling arrays, and those after them."""
    starts = [(node, buffer)]
    for kind in map(_storage, kinds):
        children = (field.type for field in _children(kind))
        node, buffer = _starts(children, node + 1, buffer + _buffer_count(kind))[-1]
        starts.append((node, buffer))
    return starts


def _levels(
    stored: Any,
    route: tuple[str | int, ...],
    node: int,
    buffer: int,
    known: dict[int, list[tuple[int, int]]],
) -> list[list[Any]]:
    """Returns a leaf's entry in the layout that the engine's `RecordBatches` takes.

    `known` keeps the `_starts` of each node's children, which all members of a struct need.
    """
    kind = _storage(stored)
    child = 0
    if pa.types.is_struct(kind):
        level, width, child, route = "struct", 0, _position(kind, route[0]), route[1:]
    elif pa.types.is_fixed_size_list(kind):
        level, width = "fixed list", kind.list_size
    elif _is_list(kind):
        level, width = "list", 8 if pa.types.is_large_list(kind) else 4
    elif str(kind) in _STRINGS:
        level, width = "string", _STRINGS[str(kind)][1]
    elif _field_type(kind) == "bytes":
        level, width = "fixed string", kind.byte_width
    elif _field_type(kind):
        level, width = _field_type(kind), 0
    else:
        raise _NotInPlaceError
    levels = [[level, node, buffer, width]]
    if kind.num_fields:
        if node not in known:
            children = (field.type for field in _children(kind))
            known[node] = _starts(children, node + 1, buffer + _buffer_count(kind))
        levels += _levels(kind.field(child).type, route, *known[node][child], known)
    return levels
