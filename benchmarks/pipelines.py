"""feedline's operators for the pipelines that several benchmarks run."""

import feedline as fl
from benchmarks.workloads import (
    BAND_MASK,
    BANDS,
    FRAME,
    HOP,
    MEAN,
    N_FFT,
    RATE,
    RECORD_SIDE,
    RESIZED_SIDE,
    SIDE,
    SSD_SIDE,
    STD,
    TIME_MASK,
)

NORMALIZE = [fl.ToTensor(), fl.Normalize(MEAN, STD)]
TRAINING = [fl.DecodeImage(), fl.RandomResizedCrop(SIDE), fl.RandomHorizontalFlip(), *NORMALIZE]
VALIDATION = [fl.DecodeImage(), fl.Resize(RESIZED_SIDE), fl.CenterCrop(SIDE), *NORMALIZE]

_RECORDS_START = [
    fl.DecodeRaw((RECORD_SIDE, RECORD_SIDE, 3)),
    fl.Dilate(3),
    fl.GaussianBlur(11, 0.8),
    fl.RandomHorizontalFlip(),
]
RECORDS = [*_RECORDS_START, fl.RandomRotation(36, "bilinear"), fl.RandomZoom(0.1), fl.ToTensor()]
RECORDS_ONE_WARP = [
    *_RECORDS_START,
    fl.RandomAffine(36, scale=(0.9, 1.1), interpolation="bilinear"),
    fl.ToTensor(),
]

# This follows NVIDIA's SSD, for which DALI's detection operators were made.
SSD = [
    fl.DecodeImage(),
    fl.RandomIoUCrop(),
    fl.Resize((SSD_SIDE, SSD_SIDE)),
    fl.ColorJitter(0.125, 0.5, 0.5, 0.05),
    fl.RandomHorizontalFlip(),
    fl.SanitizeBoundingBoxes(),
    *NORMALIZE,
    fl.MatchAnchors("ssd300"),
]

# As in DETR, photos keep their shapes, and each batch is padded to its largest.
PADDED = [
    fl.DecodeImage(),
    fl.RandomHorizontalFlip(),
    fl.Resize(640, max_size=1066),
    *NORMALIZE,
    fl.PadBatch(multiple=32),
]

LOG_MEL = [
    fl.DecodeAudio(RATE),
    fl.MelSpectrogram(RATE, N_FFT, FRAME, HOP, n_mels=BANDS),
    fl.AmplitudeToDB(),
    fl.FrequencyMasking(BAND_MASK),
    fl.TimeMasking(TIME_MASK),
    fl.PadBatch(),
]


def spin(label: int) -> int:
    """A step of pure Python, which holds the GIL for about half a millisecond."""
    total = 0
    for number in range(20_000):
        total += number & label
    return total % 1000
