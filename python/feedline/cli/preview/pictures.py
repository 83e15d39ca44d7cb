"""Turns what a pipeline delivers back into pictures that a screen can show."""

import math
from collections.abc import Iterator
from typing import Any

import feedline as fl
from feedline.cli.preview.overlays import OVERLAYS
from feedline.cli.preview.sounds import draw_sound, has_spectra

_MAX_CHANNELS = 4
_LARGEST_SIDE = 320


class Pictures:
    """Undoes the scaling and the normalization that it finds among a spec's `ops`."""

    def __init__(self, ops: list[dict[str, Any]]) -> None:
        steps = list(_at_any_depth(ops))
        self._normalize = next((op for op in steps[::-1] if op["op"] == "Normalize"), None)
        unscaled = any(op["op"] == "ToDtype" and not op["scale"] for op in steps)
        self._float_white = 255 if unscaled else 1
        self._has_spectra = has_spectra(steps)
        self._sounds = {"audio"} | {op["field"] for op in steps if op["op"] == "DecodeAudio"}
        if any(op["op"] == "DecodeAudio" for op in steps):
            self._sounds |= {view for op in steps if op["op"] == "Views" for view in op["views"]}

    def of(self, batch: dict[str, Any]) -> list[list[Any]]:
        """Returns each sample's images and sounds, such as all its views, as small RGB pictures."""
        draw = {
            name: self._sound if name in self._sounds else self._annotated
            for name, values in batch.items()
            if (name in self._sounds and getattr(values[0], "ndim", 0) > 0)
            or (not name.endswith(tuple(OVERLAYS)) and _is_image(values[0]))
        }
        if not draw:
            raise fl.ConfigError(
                f"there is no image to show among the fields {', '.join(batch)}, and no sound"
            )
        return [
            [draw[name](batch, name, row) for name in draw] for row in range(len(batch["index"]))
        ]

    def _sound(self, batch: dict[str, Any], name: str, row: int) -> Any:
        lengths = batch.get(f"{name}_length")
        values = batch[name][row][..., : None if lengths is None else lengths[row]]
        return draw_sound(values, self._has_spectra or (values.ndim > 1 and len(values) > 8))

    def _annotated(self, batch: dict[str, Any], name: str, row: int) -> Any:
        image = self._visible(batch[name][row])
        step = math.ceil(max(image.shape[:2]) / _LARGEST_SIDE)
        picture = image[::step, ::step, [0, 1, 2] if image.shape[2] >= 3 else [0, 0, 0]]
        # Views prefixes a view's other fields like this.
        prefix = "" if name == "image" else f"{name}_"
        for field, draw in OVERLAYS.items():
            if prefix + field in batch and hasattr(values := batch[prefix + field][row], "shape"):
                draw(picture, values, step)
        return picture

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


def with_plain_boxes(part: Any) -> Any:
    """Returns a spec's operators, changed so that boxes stay xyxy corners in pixels."""
    if isinstance(part, list):
        steps = [with_plain_boxes(item) for item in part if not _is_op(item, "MatchAnchors")]
        declaring = [n for n, op in enumerate(steps) if _is_op(op, "Declare") and op.get("boxes")]
        decoding = [n for n, op in enumerate(steps) if _is_op(op, "DecodeImage")]
        if declaring:  # Normalized boxes need the image's size.
            convert = {"op": "ConvertBoundingBoxFormat", "format": "XYXY"}
            steps.insert(max(declaring + decoding) + 1, convert)
        return steps
    # Keep the step, since its source_format may be needed.
    if _is_op(part, "ConvertBoundingBoxFormat"):
        return part | {"format": "XYXY", "normalize": False}
    if isinstance(part, dict):
        return {key: with_plain_boxes(item) for key, item in part.items()}
    return part


def _is_op(part: Any, name: str) -> bool:
    return isinstance(part, dict) and part.get("op") == name


def _is_image(value: Any) -> bool:
    shape: tuple[int, ...] = getattr(value, "shape", ())
    return len(shape) == 3 and min(shape[0], shape[2]) <= _MAX_CHANNELS


def _at_any_depth(part: Any) -> Iterator[dict[str, Any]]:
    if isinstance(part, dict) and isinstance(part.get("op"), str):
        yield part
    if isinstance(part, dict | list):
        for item in part.values() if isinstance(part, dict) else part:
            yield from _at_any_depth(item)
