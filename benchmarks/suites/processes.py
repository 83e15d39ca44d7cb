"""Measures Python in worker processes: beside threads, and beside PyTorch's DataLoader.

Each turn is one whole epoch, so that it includes the start and the end of the workers.
"""

import argparse
import io
import os
import statistics
import time
from collections.abc import Iterable, Sized
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision import transforms

import feedline as fl
from benchmarks.harness.rounds import interleave, ratios
from benchmarks.pipelines import spin

BATCH_SIZE = 64


class Rows(torch.utils.data.Dataset[Any]):
    """The smallest samples that there are: a row of 32 floats, and a label."""

    def __init__(self, length: int) -> None:
        self.rows, self.labels = torch.rand(length, 32), list(range(length))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Any:
        return self.rows[index], self.labels[index]


class Pictures(torch.utils.data.Dataset[Any]):
    """Pillow's images through torchvision's transforms. Each is a JPEG, or else an array."""

    def __init__(self, length: int, side: int, *, is_jpeg: bool, crop: Any) -> None:
        noise = np.random.default_rng(0).integers(0, 256, (side // 8, side // 8, 3), np.uint8)
        image = Image.fromarray(noise).resize((side, side))
        image.save(file := io.BytesIO(), "JPEG", quality=90)
        self.length, self.pixels = length, np.asarray(image)
        self.file = file.getvalue() if is_jpeg else None
        self.transform = transforms.Compose(
            [crop, transforms.RandomHorizontalFlip(), transforms.ToTensor()]
        )

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Any:
        image = Image.open(io.BytesIO(self.file)) if self.file else Image.fromarray(self.pixels)
        return self.transform(image), index % 10


def compare(title: str, loaders: dict[str, Iterable[Any]], source: Sized, rounds: int) -> None:
    """Prints each loader's rate, and its ratio to the first loader's in each round."""

    def run_epoch(name: str) -> float:
        start = time.perf_counter()
        for _ in loaders[name]:
            pass
        return len(source) / (time.perf_counter() - start)

    results = interleave(loaders, run_epoch, rounds, alternate=True)
    reference = next(iter(results.values()))
    print(f"{title}:")
    for name, rates in results.items():
        each = ratios(rates, reference)
        print(
            f"  {name}: {statistics.median(rates):,.0f}/s, {statistics.median(each):.2f} times "
            f"({min(each):.2f} to {max(each):.2f})"
        )


def measure_map(options: argparse.Namespace) -> None:
    source = fl.Arrays(label=np.arange(int(4000 * options.scale)))
    step = fl.Map(spin, "label", pure=True)
    pipelines = {"threads": [step], "processes": [fl.On(fl.Processes(options.workers), [step])]}
    loaders: dict[str, Iterable[Any]] = {
        name: fl.Loader(source, ops, batch_size=BATCH_SIZE, threads=options.workers)
        for name, ops in pipelines.items()
    }
    compare("a Map of pure Python", loaders, source, options.rounds)


def measure_dataset(title: str, dataset: Any, options: argparse.Namespace) -> None:
    ops = [] if isinstance(dataset, Rows) else [fl.Stack()]
    loaders: dict[str, Iterable[Any]] = {
        f"DataLoader, {workers} workers": torch.utils.data.DataLoader(
            dataset, BATCH_SIZE, shuffle=True, num_workers=workers
        )
        for workers in (options.workers, 0)
    }
    loaders["feedline"] = fl.Loader(
        dataset,
        ops,
        batch_size=BATCH_SIZE,
        shuffle=True,
        threads=options.workers,
        framework="torch",
    )
    compare(title, loaders, dataset, options.rounds)


def main() -> None:
    cases = ["map", "rows", "small", "photos"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="*", choices=cases, default=cases)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--scale", type=float, default=1, help="multiplies each epoch's length")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if "map" in options.cases:
        measure_map(options)
    if "rows" in options.cases:
        measure_dataset("rows of 32 floats", Rows(int(200_000 * options.scale)), options)
    if "small" in options.cases:
        crop = transforms.RandomCrop(32, padding=4)
        small = Pictures(int(25_000 * options.scale), 32, is_jpeg=False, crop=crop)
        measure_dataset("32x32 images, with CIFAR's recipe", small, options)
    if "photos" in options.cases:
        crop = transforms.RandomResizedCrop(224)
        photos = Pictures(int(2000 * options.scale), 448, is_jpeg=True, crop=crop)
        measure_dataset("JPEGs, with ImageNet's recipe", photos, options)


if __name__ == "__main__":
    main()
