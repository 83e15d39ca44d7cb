"""Measures the CPU time that `fl.prepare` costs and saves, on photos in the page cache."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial

import feedline as fl
from benchmarks.pipelines import NORMALIZE, TRAINING

RESIZED = [
    fl.DecodeImage(),
    fl.Resize(256),
    fl.RandomCrop(224),
    fl.RandomHorizontalFlip(),
    *NORMALIZE,
]
PIPELINES = {
    "resized": RESIZED,
    "unpacked": TRAINING,
    "pixels": [TRAINING[0], fl.Pad(0), *TRAINING[1:]],
}
EPOCHS = 3


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def epoch_seconds(source: fl.Source, ops: list[fl.Operator], seed: int) -> float:
    # An epoch has many batches, so that those made ahead are a small part of it.
    batch_size = min(32, max(len(source) // 8, 1))
    with fl.Loader(
        source, ops, batch_size=batch_size, shuffle=True, seed=seed, threads=1
    ) as loader:
        sum(1 for _ in loader)  # The first epoch fills the JPEG index.
        return cpu_seconds(lambda: sum(1 for _ in range(EPOCHS) for _ in loader)) / EPOCHS


def measure(source: fl.Source, ops: list[fl.Operator], rounds: int) -> None:
    with tempfile.TemporaryDirectory() as path:
        prepare = partial(fl.prepare, source, ops, path)
        seconds = {
            "preparing": cpu_seconds(prepare),
            "checking a finished set": cpu_seconds(prepare),
        }
        # The two take turns with the same crops, so that a change in the machine's load hits both.
        pairs = [
            (epoch_seconds(source, ops, seed), epoch_seconds(fl.Prepared(path), ops, seed))
            for seed in range(rounds)
        ]
        stored = sum(entry.stat().st_size for entry in os.scandir(path))
    seconds["an epoch, unprepared"] = statistics.median(before for before, _ in pairs)
    seconds["an epoch, prepared"] = statistics.median(after for _, after in pairs)
    for name, total in seconds.items():
        print(f"  {name}: {total / len(source) * 1e6:,.0f} µs a sample")
    ratios = [before / after for before, after in pairs]
    print(f"  speedup: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
    original = sum(map(os.path.getsize, source.column("path")))
    print(
        f"  size: {original / len(source) / 1e3:,.0f} kB a sample, then "
        f"{stored / len(source) / 1e3:,.0f}, or {stored / original:.2f} times as much"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--pipelines", nargs="+", choices=PIPELINES, default=list(PIPELINES))
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    source = fl.ImageFolder(arguments.folder)
    for name in arguments.pipelines:
        print(f"{name}:")
        measure(source, PIPELINES[name], arguments.rounds)


if __name__ == "__main__":
    main()
