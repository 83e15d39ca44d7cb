"""Measures the CPU time that `fl.prepare` costs and saves, on photos in the page cache."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable

import feedline as fl
from benchmarks.pipelines import NORMALIZE

OPS = [fl.DecodeImage(), fl.Resize(256), fl.RandomCrop(224), fl.RandomHorizontalFlip(), *NORMALIZE]
EPOCHS = 3


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def epoch_seconds(source: fl.Source) -> float:
    with fl.Loader(source, OPS, batch_size=32, shuffle=True, threads=1) as loader:
        sum(1 for _ in loader)  # The first epoch fills the JPEG index.
        return cpu_seconds(lambda: sum(1 for _ in range(EPOCHS) for _ in loader)) / EPOCHS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    source = fl.ImageFolder(parser.parse_args().folder)
    with tempfile.TemporaryDirectory() as path:
        seconds = {
            "preparing": cpu_seconds(lambda: fl.prepare(source, OPS, path)),
            "checking a finished set": cpu_seconds(lambda: fl.prepare(source, OPS, path)),
            "an epoch, unprepared": epoch_seconds(source),
            "an epoch, prepared": epoch_seconds(fl.Prepared(path)),
        }
        stored = sum(entry.stat().st_size for entry in os.scandir(path))
    for name, total in seconds.items():
        print(f"{name}: {total / len(source) * 1e6:,.0f} µs a sample")
    before = sum(map(os.path.getsize, source.column("path")))
    print(
        f"size: {before / len(source) / 1e3:.0f} kB a sample, then {stored / len(source) / 1e3:.0f}"
    )


if __name__ == "__main__":
    main()
