"""A loader as a `tf.data.Dataset`. Importing this imports TensorFlow."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from feedline._samples import string_kind
from feedline._waiting import wait_for_batch
from feedline.errors import ConfigError
from feedline.integrations.passes import FixedLengthPasses, pads, stacks_by_bucket
from feedline.loader import Loader
from feedline.samplers import Buckets

# An axis up to this length, in the expected position, holds channels or box coordinates.
_MAX_CHANNELS = 4


def make_dataset(loader: Loader, element_spec: Any) -> Any:
    passes = FixedLengthPasses(loader, "to_tf_dataset")
    if element_spec is None:
        describe = functools.partial(_tensor_spec, _fixed_batch_size(loader))
        example = _as_tuple(loader.peek())
        element_spec = _map_fields(describe, example, _which_vary(loader, example))

    def batches() -> Iterator[Any]:
        for batch in passes.begin():
            yield _map_fields(_convert, element_spec, _as_tuple(batch))

    dataset = tf.data.Dataset.from_generator(batches, output_signature=element_spec)
    if callable(loader._settings["sampler"]):  # Its epochs may differ in length.
        return dataset
    return dataset.apply(tf.data.experimental.assert_cardinality(len(loader)))


def _fixed_batch_size(loader: Loader) -> int | None:
    settings = loader._settings
    partial = settings["last"].lower() == "partial" and not settings["drop_last"]
    budgeted = isinstance(settings["sampler"], Buckets) and "budget" in settings["sampler"]._spec
    return None if partial or budgeted else loader.batch_size


def _which_vary(loader: Loader, example: Any) -> Any:
    """Returns, for each field of `example`, whether its shape may differ between batches."""
    padded, bucketed = pads(loader), stacks_by_bucket(loader)
    if loader._settings["collate"] is not None or not (padded or bucketed):
        return _map_fields(lambda *_: padded or bucketed, example, example)
    # `fields` may leave out the sizes and lengths that show what PadBatch has padded.
    names = set(wait_for_batch(loader, loader._engine.peek, False) or ())

    def varies(name: str) -> bool:
        is_size = name.endswith("_size") and name.removesuffix("_size") in names
        return (bucketed and not is_size) or f"{name}_size" in names or f"{name}_length" in names

    fields = loader._settings["fields"]
    return tuple(map(varies, fields)) if fields else {name: varies(name) for name in names}


def _as_tuple(batch: Any) -> Any:
    """Makes a tuple of a list that `collate` returned, since any other list is one field."""
    return tuple(batch) if isinstance(batch, list) else batch


def _map_fields(function: Callable[[Any, Any], Any], structure: Any, batch: Any) -> Any:
    """Calls `function` on each pair of fields, following the dicts and tuples of `structure`."""
    if isinstance(structure, Mapping):
        return {name: _map_fields(function, part, batch[name]) for name, part in structure.items()}
    if isinstance(structure, tuple):
        parts = [_map_fields(function, *pair) for pair in zip(structure, batch, strict=True)]
        return type(structure)(*parts) if hasattr(structure, "_fields") else tuple(parts)
    return function(structure, batch)


def _tensor_spec(batch_size: int | None, value: Any, varies: bool) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], bytes | str):
        return tf.TensorSpec([batch_size], tf.string)
    if isinstance(value, list) and all(isinstance(row, list) and string_kind(row) for row in value):
        return tf.RaggedTensorSpec([batch_size, None], tf.string)
    if isinstance(value, list) and value and np.ndim(value[0]) > 0:
        items = [np.asarray(item) for item in value]
        rank, last = items[0].ndim, items[0].shape[-1]
        uniform = rank > 1 and last <= _MAX_CHANNELS and all(a.shape[-1] == last for a in items)
        shape = [batch_size, *[None] * (rank - 1), last if uniform else None]
        return tf.RaggedTensorSpec(shape, tf.as_dtype(items[0].dtype), ragged_rank=rank - uniform)

    array = np.asarray(value)
    if array.dtype.kind == "O":
        raise ConfigError(f"to_tf_dataset: collate must return arrays, got {type(value).__name__}")
    axes: list[int | None] = list(array.shape)
    if varies:
        channels = 3 if array.ndim == 4 and array.shape[3] <= _MAX_CHANNELS else 1
        axes = [n if (array.ndim, i) == (4, channels) else None for i, n in enumerate(axes)]
    if axes:
        axes[0] = batch_size if batch_size == len(array) else None
    return tf.TensorSpec(axes, tf.as_dtype(array.dtype))


def _convert(spec: Any, value: Any) -> Any:
    dtype = object if spec.dtype == tf.string else None  # NumPy's own strings lose trailing zeros.
    if not isinstance(spec, tf.RaggedTensorSpec):
        return np.asarray(value, dtype)
    items = [np.asarray(item, dtype) for item in value]
    ragged = spec.ragged_rank
    flat = [item.reshape(math.prod(item.shape[:ragged]), *item.shape[ragged:]) for item in items]
    lengths = [
        np.repeat([a.shape[axis] for a in items], [math.prod(a.shape[:axis]) for a in items])
        for axis in range(ragged)
    ]
    return tf.RaggedTensor.from_nested_row_lengths(np.concatenate(flat), lengths, validate=False)
