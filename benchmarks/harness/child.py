"""What every contestant does: load batches for ever, and say how many images it has had."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
SIDE = 224
RESIZED_SIDE = 256
# A small folder is repeated to this length, so that the end of an epoch costs nobody much.
EPOCH_LENGTH = 20_000
SSD_SIDE = 300
RECORD_SIDE = 32
# So many times the file of records makes an epoch.
RECORD_REPEATS = 64
# Frames of 25 ms every 10 ms, and SpecAugment's masks.
RATE, FRAME, HOP, BANDS = 16000, 400, 160, 80
BAND_MASK, TIME_MASK = 27, 20


def listing(folder: str) -> tuple[list[str], list[int]]:
    """The paths and labels of one long epoch."""
    classes = sorted(path for path in Path(folder).iterdir() if path.is_dir())
    pairs = [(str(f), label) for label, c in enumerate(classes) for f in sorted(c.iterdir())]
    pairs *= max(EPOCH_LENGTH // len(pairs), 1)
    return [path for path, _ in pairs], [label for _, label in pairs]


def serve(version: str, make_batches: Callable[[argparse.Namespace], Iterable[Any]]) -> None:
    """`make_batches` gives the shapes of endless batches of float32 images or spectrograms."""
    job = argparse.Namespace(**json.loads(sys.argv[1]))
    report = os.fdopen(job.report_fd, "w", buffering=1)
    side = {"records": RECORD_SIDE, "ssd": SSD_SIDE}.get(job.pipeline, SIDE)
    print(version, file=report)
    for shape in make_batches(job):
        if job.pipeline == "logmel":
            assert shape[1] == BANDS, shape
        elif job.pipeline != "flip":  # Whose images keep their own sizes.
            assert sorted(shape[1:]) == [3, side, side], shape
        print(shape[0], file=report)
