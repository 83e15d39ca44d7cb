"""Loaders for the frameworks that want a type of their own. Each is imported on first use."""

import importlib.util
import sys
from typing import Any

from feedline.errors import ConfigError
from feedline.loader import Loader

__all__ = ["to_keras", "to_tf_dataset"]


def to_keras(loader: Loader) -> Any:
    """A `keras.utils.PyDataset` for `fit`, `evaluate` and `predict`, on any backend of Keras 3.

    It gives (image, label), unless the loader has `fields` or `collate`.
    """
    _require("keras", "to_keras")
    from feedline.integrations.keras import KerasDataset

    return KerasDataset(loader)


def to_tf_dataset(loader: Loader, element_spec: Any = None) -> Any:
    """A `tf.data.Dataset` of the loader's batches. Each iteration over it is a new epoch.

    Args:
        loader: Its lists of arrays become ragged tensors, and its bytes and text `tf.string`.
        element_spec: By default it follows from the settings and the next batch.
    """
    _require("tensorflow", "to_tf_dataset")
    from feedline.integrations.tensorflow import make_dataset

    return make_dataset(loader, element_spec)


def _require(package: str, owner: str) -> None:
    if package not in sys.modules and importlib.util.find_spec(package) is None:
        raise ConfigError(f'{owner}: it needs "pip install {package}"')
