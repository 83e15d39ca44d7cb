"""Loaders whose bottleneck is known from how they are built, each with some changes to predict."""

import dataclasses
import io
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import feedline as fl
from benchmarks.pipelines import RECORDS, TRAINING, VALIDATION
from benchmarks.suites.cache import SlowDisk
from feedline.cli.synthetic import make_clips

LOG_MEL = [
    fl.DecodeAudio(16000),
    fl.MelSpectrogram(16000, 512, 400, 160, n_mels=80),
    fl.AmplitudeToDB(),
    fl.TimeMasking(40),
    fl.PadBatch(),
]
# These cases cover each kind of bottleneck once.
TYPICAL = ["slow disk", "photos", "Map that holds the GIL", "slow model"]
CACHE_FILES = fl.Cache("2GB")
CACHE_PREFIX = fl.Cache("2GB", after="auto")


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    limit: str
    loader: fl.Loader
    step_ms: float
    # Sets of arguments for `predict`. A Loader takes all but `gpu_speedup` and `prepared` too.
    changes: list[dict[str, Any]]


class Dataset:
    def __init__(self, paths: list[str], read: Callable[[str], Any]) -> None:
        self._paths, self._read = paths, read

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {"image": self._read(self._paths[index])}


def read_with_latency(path: str) -> bytes:
    time.sleep(0.003)
    return Path(path).read_bytes()


def decode_with_pillow(path: str) -> Any:
    return np.asarray(Image.open(io.BytesIO(Path(path).read_bytes())).convert("RGB"))


def hold_the_gil(label: Any, rng: Any) -> Any:
    end = time.thread_time() + 0.0015
    while time.thread_time() < end:
        sum(range(1000))
    return label


def ask_a_server(label: Any, rng: Any) -> Any:
    time.sleep(0.004)
    return label


def make_cases(photos: str, records: str, scratch: Path) -> list[Case]:
    folder = fl.Concat([fl.ImageFolder(photos)] * 4)
    paths = list(folder.column("path"))
    make_clips(scratch, list(np.linspace(2, 10, 128)))
    third = fl.Cache(sum(Path(path).stat().st_size for path in paths) // 3)

    def loader(source: Any, ops: list[fl.Operator], size: int = 50, **settings: Any) -> fl.Loader:
        if not isinstance(source, fl.Source):
            source = fl.PythonDataset(source, pure=True, thread_safe=True)
        return fl.Loader(source, ops, batch_size=size, shuffle=True, last="drop", **settings)

    def with_map(function: Callable[[Any, Any], Any]) -> list[fl.Operator]:
        return [*TRAINING, fl.Map(function, field="label", rng=True, pure=True)]

    return [
        Case(
            "slow disk",
            "fetch",
            loader(SlowDisk(paths, 80e6), TRAINING, read_ahead=8),
            25,
            [
                {"cache": third},
                {"cache": CACHE_FILES},
                {"threads": 1},
                {"cache": CACHE_FILES, "gpu_speedup": 3},
            ],
        ),
        Case(
            "far storage",
            "fetch",
            loader(Dataset(paths, read_with_latency), TRAINING, threads=2),
            30,
            [{"threads": 4}, {"read_ahead": 4}, {"read_ahead": 32}, {"cache": third}],
        ),
        Case(
            "photos",
            "preparation",
            loader(folder, TRAINING, threads=1),
            8,
            [{"threads": 2}, {"cache": CACHE_PREFIX}, {"prepared": True}, {"gpu_speedup": 0.25}],
        ),
        Case(
            "validation",
            "preparation",
            loader(folder, VALIDATION, threads=2),
            5,
            [{"threads": 1}, {"prepared": True}, {"cache": CACHE_PREFIX, "threads": 1}],
        ),
        Case(
            "raw CIFAR",
            "preparation",
            loader(fl.Concat([fl.TFRecord(records)] * 16), RECORDS, 500, threads=1),
            2,
            [{"threads": 2}, {"cache": CACHE_PREFIX}, {"prepared": True, "threads": 2}],
        ),
        Case(
            "log-mel",
            "preparation",
            loader(fl.Concat([fl.AudioFolder(scratch, labeled=False)] * 4), LOG_MEL, 32, threads=1),
            5,
            [{"threads": 2}, {"cache": CACHE_PREFIX}, {"cache": CACHE_FILES}],
        ),
        Case(
            "Map that holds the GIL",
            "python",
            loader(folder, with_map(hold_the_gil), threads=1),
            30,
            [{"threads": 2}, {"cache": CACHE_PREFIX}, {"gpu_speedup": 2}],
        ),
        Case(
            "Map that waits",
            "python",
            loader(folder, with_map(ask_a_server), threads=2),
            40,
            [{"threads": 1}, {"threads": 4}, {"threads": 8}],
        ),
        Case(
            "Pillow in __getitem__",
            "python",
            loader(Dataset(paths[:500], decode_with_pillow), TRAINING[1:], threads=2),
            20,
            [{"threads": 1}, {"cache": CACHE_FILES}],
        ),
        Case(
            "slow model",
            "model",
            loader(folder, TRAINING, threads=2),
            60,
            [{"gpu_speedup": 2}, {"gpu_speedup": 10}, {"gpu_speedup": 10, "threads": 1}],
        ),
    ]
