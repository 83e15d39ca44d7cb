"""Makes a Hugging Face dataset give lazy images, which a lifted transform decodes natively."""

import copy
import functools
import io
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from PIL import ExifTags, Image

from feedline.lifting.lazy_image import defer


def is_unmodified(dataset: object) -> bool:
    """Whether it is a `datasets.Dataset` that makes its items as that class does."""
    base = getattr(sys.modules.get("datasets.arrow_dataset"), "Dataset", None)
    return (
        base is not None
        and isinstance(dataset, base)
        and {"_info", "_format_kwargs"} <= vars(dataset).keys()
        and all(
            getattr(type(dataset), name, None) is getattr(base, name, None)
            for name in ("__getitem__", "__getitems__", "_getitem")
        )
    )


def with_lazy_images(info: Any) -> Any:
    """Returns a copy of a `DatasetInfo` that decodes lazily, or `info` if it has no image."""
    if not any(_images_in(info.features)):
        return info
    result = copy.copy(info)
    result.features = copy.deepcopy(info.features)
    for feature in _images_in(result.features):
        feature.decode_example = functools.partial(_decode, feature)
    return result


def _images_in(feature: Any) -> Iterator[Any]:
    if type(feature) is sys.modules["datasets"].Image:
        if feature.decode:
            yield feature
    elif isinstance(feature, Mapping | list):
        for inner in feature.values() if isinstance(feature, Mapping) else feature:
            yield from _images_in(inner)
    elif hasattr(feature, "feature"):
        yield from _images_in(feature.feature)


def _decode(feature: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
    lazy = _open(value) if isinstance(value, dict) and feature.decode else None
    if lazy is None:
        return type(feature).decode_example(feature, value, *args, **kwargs)
    return lazy if feature.mode in (None, lazy.mode) else lazy.convert(feature.mode)


def _open(value: dict[str, Any]) -> Any:
    """Returns None for whatever is unusual, including an image that must be turned upright."""
    if value["bytes"] is None and not os.path.isfile(value["path"] or ""):
        return None
    image = Image.open(value["path"] if value["bytes"] is None else io.BytesIO(value["bytes"]))
    lazy = defer(image, may_resize=False)
    if lazy is not None and lazy.has_work:
        orientation = lazy.getexif().get(ExifTags.Base.Orientation)
        if orientation in (None, 1):
            return lazy if orientation is None else lazy.copy()
    image.close()
    return None
