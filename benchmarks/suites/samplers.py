"""Measures the time and memory that each sampler takes on 14 million samples."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import feedline as fl
from benchmarks.harness.system import memory_mb

COUNT = 14_000_000


class Numbers:
    def __len__(self) -> int:
        return COUNT

    def __getitem__(self, index: int) -> dict[str, int]:
        return {"number": index}


def measure(name: str, make_sampler: Callable[[], Any]) -> None:
    Path("/proc/self/clear_refs").write_text("5")  # This resets the process's peak memory.
    before, start = memory_mb("VmRSS"), time.perf_counter()
    with fl.Loader(Numbers(), batch_size=256, sampler=make_sampler()) as loader:
        made = time.perf_counter()
        for epoch in range(2):
            loader.set_epoch(epoch)
            next(iter(loader))
        print(
            f"{name}: made in {made - start:.2f} s, an epoch starts in "
            f"{(time.perf_counter() - made) / 2:.3f} s, {memory_mb('VmRSS') - before:.0f} MB, "
            f"{memory_mb('VmHWM') - before:.0f} MB at most"
        )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    rng = np.random.default_rng(0)
    weights, labels = rng.random(COUNT), rng.integers(0, 21_000, COUNT)
    lengths = rng.lognormal(4, 0.8, COUNT).astype(np.int64) + 1
    sizes = rng.integers(100, 900, (COUNT, 2))
    measure("weights", lambda: fl.Weighted(weights))
    measure("balance", lambda: fl.Weighted(balance=labels))
    measure("no replacement", lambda: fl.Weighted(weights, replacement=False))
    measure("repeats", fl.RepeatedAugmentation)
    measure("blocks", fl.Blocks)
    measure("lengths", lambda: fl.Buckets(lengths, budget=16_000))
    measure("sizes", lambda: fl.Buckets(sizes))


if __name__ == "__main__":
    main()
