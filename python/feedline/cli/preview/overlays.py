"""Draws annotations over an RGB picture, in place. An object has one colour in all overlays.

The picture is subsampled: it has every `step`th pixel of the image that the annotations describe.
"""

import colorsys
from collections.abc import Callable
from typing import Any

_GOLDEN_RATIO = 0.618034  # Steps of this size keep any number of hues apart.
_DOT_RADIUS = 2


def _color(number: int) -> list[int]:
    return [round(255 * value) for value in colorsys.hsv_to_rgb(number * _GOLDEN_RATIO % 1, 1, 1)]


def _tint(picture: Any, where: Any, color: Any) -> None:
    picture[where] = (picture[where].astype(int) + color) // 2


def draw_mask(picture: Any, mask: Any, step: int) -> None:
    """Tints the picture by a mask that holds a label or a colour per pixel. 0 is the background."""
    import numpy as np

    mask = np.atleast_3d(mask)
    if mask.shape[2] > 4:
        mask = mask.transpose(1, 2, 0)
    mask = mask[::step, ::step]
    if mask.shape[:2] != picture.shape[:2]:
        return
    labelled = mask[..., :3].any(axis=2)
    if mask.shape[2] >= 3:
        _tint(picture, labelled, mask[labelled][:, :3])
    elif labelled.any():
        labels, numbers = np.unique(np.nan_to_num(mask[labelled][:, 0]), return_inverse=True)
        _tint(picture, labelled, np.array([_color(int(label)) for label in labels])[numbers])


def draw_masks(picture: Any, masks: Any, step: int) -> None:
    if masks.ndim == 3 and (planes := masks[:, ::step, ::step]).shape[1:] == picture.shape[:2]:
        for number, plane in enumerate(planes):
            _tint(picture, plane != 0, _color(number))


def draw_boxes(picture: Any, boxes: Any, step: int) -> None:
    import numpy as np

    if boxes.shape[-1:] != (4,):
        return
    height, width = picture.shape[:2]
    corners = (boxes.reshape(-1, 4).astype(float) / step).clip(0, [width, height] * 2)
    for number, box in enumerate(corners):
        if box[0] < box[2] and box[1] < box[3]:  # Padding has no area.
            left, top = box[:2].astype(int)
            right, bottom = np.ceil(box[2:]).astype(int)
            picture[[top, bottom - 1], left:right] = _color(number)
            picture[top:bottom, [left, right - 1]] = _color(number)


def draw_keypoints(picture: Any, keypoints: Any, step: int) -> None:
    if keypoints.size == 0 or keypoints.ndim < 2 or keypoints.shape[-1] not in (2, 3):
        return
    height, width = picture.shape[:2]
    for number, points in enumerate(keypoints.reshape(-1, *keypoints.shape[-2:])):
        for x, y, *visibility in points.astype(float):
            if all(visibility) and 0 <= x < width * step and 0 <= y < height * step:
                picture[_around(y / step), _around(x / step)] = _color(number)


def _around(at: float) -> slice:
    return slice(max(int(at) - _DOT_RADIUS, 0), int(at) + _DOT_RADIUS + 1)


# The overlay of each field, from the bottom layer up.
OVERLAYS: dict[str, Callable[[Any, Any, int], None]] = {
    "mask": draw_mask,
    "masks": draw_masks,
    "boxes": draw_boxes,
    "bboxes": draw_boxes,
    "keypoints": draw_keypoints,
}
