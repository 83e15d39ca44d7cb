"""What the image peers have in common: the files' format, crop windows, and a check of batches."""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness.child import Shape
from benchmarks.harness.process import WARM_UP_BATCHES
from benchmarks.workloads import MEAN, RESIZED_SIDE, SIDE, STD

# The left, top, width and height of a crop.
Window = tuple[int, int, int, int]

_BLACK = min(-mean / std for mean, std in zip(MEAN, STD, strict=True))
_WHITE = max((1 - mean) / std for mean, std in zip(MEAN, STD, strict=True))
_TOLERANCE = 0.01
_SIGNATURES = {"JPEG": (0, b"\xff\xd8\xff"), "PNG": (0, b"\x89PNG"), "WebP": (8, b"WEBP")}


def formats_of(paths: Iterable[str]) -> set[str]:
    """Returns the formats of the files, by their contents."""
    formats = set()
    for path in set(paths):
        with Path(path).open("rb") as file:
            start = file.read(12)
        found = [name for name, (at, mark) in _SIGNATURES.items() if start.startswith(mark, at)]
        formats.update(found or ["other formats"])
    return formats


def centre_window(width: int, height: int) -> Window:
    """Returns the part of an image that the validation pipeline keeps."""
    side = min(width, height) * SIDE // RESIZED_SIDE
    return (width - side) // 2, (height - side) // 2, side, side


def random_window(width: int, height: int) -> Window:
    """Draws a window from RandomResizedCrop's distribution."""
    for _ in range(10):
        area = width * height * random.uniform(0.08, 1)
        ratio = (4 / 3) ** random.uniform(-1, 1)
        w, h = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if 0 < w <= width and 0 < h <= height:
            return random.randint(0, width - w), random.randint(0, height - h), w, h
    w, h = min(width, round(height * 4 / 3)), min(height, round(width * 4 / 3))
    return (width - w) // 2, (height - h) // 2, w, h


def check_pixels(batch: np.ndarray) -> None:
    """Raises unless the batch holds normalized images. Some loaders put zeros for a bad file."""
    if batch.dtype != np.float32:
        raise ValueError(f"the batch is {batch.dtype}, not float32")
    if not _BLACK - _TOLERANCE <= batch.min() <= batch.max() <= _WHITE + _TOLERANCE:
        raise ValueError(f"the batch is not normalized: it spans {batch.min()} to {batch.max()}")
    if not all(image.any() for image in batch):
        raise ValueError("the batch has an image of zeros")


def checked_shapes(
    batches: Iterable[Any], to_numpy: Callable[[Any], np.ndarray] = np.asarray
) -> Iterator[Shape]:
    """Yields each batch's shape, and checks the pixels of those that come before the timing."""
    for number, batch in enumerate(batches):
        if number < WARM_UP_BATCHES:
            pixels = to_numpy(batch)
            check_pixels(pixels)
            image_shape = pixels.shape[1:]
        yield (len(batch), *image_shape)
