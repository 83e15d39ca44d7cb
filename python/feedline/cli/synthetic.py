"""Synthetic images and sounds, for the commands that can run without any data."""

import wave
from pathlib import Path
from typing import Any

from feedline import _core
from feedline._progress import progress

IMAGE_COUNT = 96
CLIP_RATE = 48000


def make_images(folder: Path) -> None:
    """Writes `IMAGE_COUNT` JPEGs, in four class folders."""
    import numpy as np

    rng = np.random.default_rng(0)
    with progress("Making images", IMAGE_COUNT) as advance:
        for number in range(IMAGE_COUNT):
            path = folder / f"class{number % 4}" / f"{number}.jpg"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(jpeg(waves(rng)))
            advance(1)


def waves(rng: Any, shortest: int = 300, longest: int = 560) -> Any:
    """Returns an image of coloured waves with noise, by default of about a photo's size."""
    import numpy as np

    height, width = rng.integers(shortest, longest, size=2)
    down = np.sin(np.arange(height)[:, None, None] * rng.uniform(0.01, 0.08, 3))
    across = np.sin(np.arange(width)[None, :, None] * rng.uniform(0.01, 0.08, 3))
    grain = rng.integers(-20, 21, (height, width, 1))
    return (128 + 100 * down * across + grain).astype(np.uint8)


def jpeg(
    image: Any,
    quality: int = 90,
    subsampling: tuple[int, int] = (2, 2),
    progressive: bool = False,
    optimize: bool = False,
    restart_interval: int = 0,
) -> bytes:
    return _core.encode_jpeg(image, quality, *subsampling, progressive, optimize, restart_interval)


def make_clips(folder: Path, seconds: list[float]) -> None:
    """Writes 16-bit WAV files of tones and noise, one for each length in `seconds`."""
    import numpy as np

    rng = np.random.default_rng(0)
    for number, length in enumerate(seconds):
        times = np.arange(round(CLIP_RATE * length)) / CLIP_RATE
        tones = np.sin(2 * np.pi * rng.uniform(100, 4000, (4, 1)) * times).sum(axis=0)
        values = 3000 * tones + rng.normal(0, 500, len(times))
        with wave.open(str(folder / f"{number}.wav"), "wb") as file:
            file.setparams((1, 2, CLIP_RATE, 0, "NONE", ""))
            file.writeframes(values.astype("<i2").tobytes())
