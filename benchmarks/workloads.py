"""The sizes and constants of the benchmark pipelines, so that every loader does the same work.

The peers import this module in environments without feedline, so it uses only the standard library.
"""

from collections.abc import Sequence
from pathlib import Path

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
SIDE = 224
RESIZED_SIDE = 256
SSD_SIDE = 300
RECORD_SIDE = 32
# A small dataset is repeated up to this many samples, so that epoch boundaries cost little.
EPOCH_LENGTH = 20_000
# An epoch of records reads the TFRecord file this many times.
RECORD_REPEATS = 64
# Audio at 16 kHz becomes 80 mel bands, from frames of 25 ms every 10 ms and 512-point FFTs.
RATE, FRAME, HOP, N_FFT, BANDS = 16000, 400, 160, 512, 80
# SpecAugment's widest masks, in bands and in frames.
BAND_MASK, TIME_MASK = 27, 20


def repeats_per_epoch(dataset_size: int) -> int:
    return max(EPOCH_LENGTH // dataset_size, 1)


def list_files(folder: str) -> tuple[list[str], list[int]]:
    """Returns the paths and labels of a folder of class folders, repeated to make one epoch."""
    classes = sorted(path for path in Path(folder).iterdir() if path.is_dir())
    pairs = [(str(f), label) for label, c in enumerate(classes) for f in sorted(c.iterdir())]
    pairs *= repeats_per_epoch(len(pairs))
    return [path for path, _ in pairs], [label for _, label in pairs]


def image_side(pipeline: str) -> int:
    return {"records": RECORD_SIDE, "ssd": SSD_SIDE}.get(pipeline, SIDE)


def check_shape(pipeline: str, shape: Sequence[int]) -> None:
    """Checks the shape of a batch. Images may have their channels first or last."""
    if pipeline == "logmel":
        assert shape[1] == BANDS, shape
    elif pipeline not in ("flip", "arrays"):  # These two resize nothing.
        side = image_side(pipeline)
        assert sorted(shape[1:]) == [3, side, side], shape
