"""Wraps a loader in the dataset type of Keras or TensorFlow, which is imported on first use."""

import importlib.util
import sys
from typing import Any

from feedline.errors import ConfigError
from feedline.loader import Loader

__all__ = ["to_keras", "to_tf_dataset"]


def to_keras(loader: Loader) -> Any:
    """Wraps a loader for the `fit`, `evaluate` and `predict` of Keras 3, on any backend.

    Args:
        loader: The loader. Unless it has `fields` or `collate`, Keras gets (image, label).

    Returns:
        A `keras.utils.PyDataset` that yields the loader's batches in the loader's order.

    Raises:
        ConfigError: If Keras is not installed, if it would count padding as real samples, or if the
            batches vary in shape on the TensorFlow backend.

    Examples:
        ```python
        model.fit(fl.to_keras(loader), epochs=10)
        ```
    """
    _require("keras", "to_keras")
    from feedline.integrations.keras import KerasDataset

    return KerasDataset(loader)


def to_tf_dataset(loader: Loader, element_spec: Any = None) -> Any:
    """Wraps a loader as a `tf.data.Dataset`. Each iteration over it is a new epoch.

    Args:
        loader: The loader. Its lists of arrays become ragged tensors, and its bytes and text become
            `tf.string`.
        element_spec: The `tf.TensorSpec`s of a batch. By default they are inferred from the
            loader's settings and its next batch.

    Returns:
        A `tf.data.Dataset` whose elements are whole batches.

    Raises:
        ConfigError: If TensorFlow is not installed, or an epoch has no batch.
    """
    _require("tensorflow", "to_tf_dataset")
    from feedline.integrations.tensorflow import make_dataset

    return make_dataset(loader, element_spec)


def _require(package: str, owner: str) -> None:
    if package not in sys.modules and importlib.util.find_spec(package) is None:
        raise ConfigError(f'{owner}: it needs "pip install {package}"')
