"""Compares fl.Cache, which never evicts, with LRU, on modelled storage of limited bandwidth."""

import argparse
import os
import threading
import time
from collections import OrderedDict
from pathlib import Path

import feedline as fl
from benchmarks.pipelines import TRAINING

EPOCHS = 4


class SlowDisk:
    """A dataset whose reads are delayed, one after another, to `bandwidth` bytes a second."""

    def __init__(self, paths: list[str], bandwidth: float) -> None:
        self.paths, self.bandwidth = paths, bandwidth
        self.bytes_read = 0
        self._free_at = 0.0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> dict[str, bytes]:
        content = Path(self.paths[index]).read_bytes()
        with self._lock:
            self.bytes_read += len(content)
            start = max(self._free_at, time.perf_counter())
            self._free_at = arrival = start + len(content) / self.bandwidth
        time.sleep(max(arrival - time.perf_counter(), 0))
        return {"image": content}


class LeastRecentlyUsed:
    """A cache of `budget` bytes that stands for the operating system's page cache."""

    def __init__(self, disk: SlowDisk, budget: int) -> None:
        self._disk, self._free_bytes = disk, budget
        self._kept: OrderedDict[int, dict[str, bytes]] = OrderedDict()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._disk)

    def __getitem__(self, index: int) -> dict[str, bytes]:
        with self._lock:
            if index in self._kept:
                self._kept.move_to_end(index)
                return self._kept[index]
        sample = self._disk[index]
        with self._lock:
            if self._kept.setdefault(index, sample) is sample:
                self._free_bytes -= len(sample["image"])
            while self._free_bytes < 0:
                self._free_bytes += len(self._kept.popitem(last=False)[1]["image"])
        return sample


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--fraction", type=float, default=0.35, help="of the data that fits")
    parser.add_argument("--bandwidth", type=float, default=100, help="in MB/s")
    parser.add_argument("--repeats", type=int, default=4, help="samples to make of each file")
    options = parser.parse_args()
    paths = list(fl.ImageFolder(options.folder).column("path")) * options.repeats
    total = sum(map(os.path.getsize, paths))
    budget = int(total * options.fraction)
    print(f"{len(paths):,} samples, {total / 1e6:.0f} MB; the {EPOCHS} epochs after the first")
    for policy in ("no cache", "LRU", "fl.Cache"):
        disk = SlowDisk(paths, options.bandwidth * 1e6)
        dataset = LeastRecentlyUsed(disk, budget) if policy == "LRU" else disk
        source = fl.PythonDataset(dataset, pure=True, thread_safe=True)
        cache = fl.Cache(budget) if policy == "fl.Cache" else None
        with fl.Loader(
            source, TRAINING, batch_size=25, shuffle=True, read_ahead=8, cache=cache
        ) as loader:
            sum(1 for _ in loader)
            before, start = disk.bytes_read, time.perf_counter()
            sum(1 for _ in range(EPOCHS) for _ in loader)
            rate = EPOCHS * len(paths) / (time.perf_counter() - start)
            read = (disk.bytes_read - before) / EPOCHS / total
        print(f"{policy:>9}: {read:.1%} of the data read in an epoch, {rate:,.0f} images a second")


if __name__ == "__main__":
    main()
