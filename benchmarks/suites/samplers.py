"""Measures the time and memory that each sampler takes on 14 million samples."""

import time
from pathlib import Path

import numpy as np

import feedline as fl

COUNT = 14_000_000


class Numbers:
    def __len__(self):
        return COUNT

    def __getitem__(self, index):
        return {"number": index}


def megabytes(key):
    return int(Path("/proc/self/status").read_text().split(f"{key}:")[1].split()[0]) / 1000


def measure(name, make_sampler):
    Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak.
    before, start = megabytes("VmRSS"), time.perf_counter()
    with fl.Loader(Numbers(), batch_size=256, sampler=make_sampler()) as loader:
        made = time.perf_counter()
        for epoch in range(2):
            loader.set_epoch(epoch)
            next(iter(loader))
        print(
            f"{name}: made in {made - start:.2f} s, an epoch starts in "
            f"{(time.perf_counter() - made) / 2:.3f} s, {megabytes('VmRSS') - before:.0f} MB, "
            f"{megabytes('VmHWM') - before:.0f} MB at most"
        )


if __name__ == "__main__":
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
