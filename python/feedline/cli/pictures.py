"""Turns what a pipeline delivers back into pictures that a screen can show."""

from collections.abc import Iterator
from typing import Any

import feedline as fl

_MAX_CHANNELS = 4


class Pictures:
    """Undoes the scaling and the normalization that it finds among a spec's `ops`."""

    def __init__(self, ops: list[dict[str, Any]]) -> None:
        steps = list(_at_any_depth(ops))
        self._normalize = next((op for op in steps[::-1] if op["op"] == "Normalize"), None)
        unscaled = any(op["op"] == "ToDtype" and not op["scale"] for op in steps)
        self._float_white = 255 if unscaled else 1

    def of(self, batch: dict[str, Any]) -> list[list[Any]]:
        """Each sample's images, such as all of its views, as HWC uint8."""
        fields = [
            values
            for name, values in batch.items()
            if not name.endswith("mask") and _is_image(values[0])
        ]
        if not fields:
            raise fl.ConfigError(f"there is no image to show among the fields {', '.join(batch)}")
        return [[self._visible(image) for image in sample] for sample in zip(*fields, strict=True)]

    def _visible(self, image: Any) -> Any:
        import numpy as np

        image = np.atleast_3d(image)
        if image.shape[2] > _MAX_CHANNELS:
            image = image.transpose(1, 2, 0)
        if image.dtype == np.uint8:
            return image
        white = 65535 if image.dtype == np.uint16 else self._float_white
        values = image.astype(np.float32)
        if self._normalize is not None:
            mean, std = (np.resize(self._normalize[key], image.shape[2]) for key in ("mean", "std"))
            values = values * std + mean
        return np.nan_to_num(values * (255 / white)).round().clip(0, 255).astype(np.uint8)


def _is_image(value: Any) -> bool:
    shape: tuple[int, ...] = getattr(value, "shape", ())
    return len(shape) == 3 and min(shape[0], shape[2]) <= _MAX_CHANNELS


def _at_any_depth(part: Any) -> Iterator[dict[str, Any]]:
    if isinstance(part, dict) and isinstance(part.get("op"), str):
        yield part
    if isinstance(part, dict | list):
        for item in part.values() if isinstance(part, dict) else part:
            yield from _at_any_depth(item)
