"""Measures what feedline costs besides speed: import time, opening a huge folder, and memory."""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.harness.system import measure_in_new_process

IMPORT = """
import time
start = time.perf_counter()
import feedline
print(time.perf_counter() - start)
"""

PRELUDE = """
import sys, time, numpy, feedline as fl
from benchmarks.harness.system import memory_mb
before = memory_mb("VmRSS")
"""

OPEN = """
start = time.perf_counter()
source = fl.ImageFolder(sys.argv[1])
print(time.perf_counter() - start, memory_mb("VmRSS") - before)
"""

# The peak includes the batches that the loop holds and those that the loader prefetches.
TRAIN = """
from benchmarks.pipelines import TRAINING
source = fl.Concat([fl.ImageFolder(sys.argv[1])] * 4)
loader = fl.Loader(source, TRAINING, batch_size=256, shuffle=True, last="pad")
for _, batch in zip(range(20), loader.repeat()):
    pass
print(memory_mb("VmHWM"), before, batch["image"].nbytes / 1e6)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="photos in class folders")
    parser.add_argument("--files", type=int, default=1_000_000)
    options = parser.parse_args()

    seconds = statistics.median(measure_in_new_process(IMPORT)[0] for _ in range(9))
    print(f"import feedline: {seconds:.3f} s")
    peak, before, batch = measure_in_new_process(PRELUDE + TRAIN, options.folder)
    print(f"training: a peak of {peak:.0f} MB, with batches of {batch:.0f} MB;", end=" ")
    print(f"Python, NumPy and feedline took {before:.0f} MB before the first")
    with tempfile.TemporaryDirectory() as root:
        for number in range(options.files):
            path = Path(root, f"n{number // 1000:08}", f"n{number // 1000:08}_{number}.JPEG")
            if number % 1000 == 0:
                path.parent.mkdir()
            path.touch()
        seconds, megabytes = measure_in_new_process(PRELUDE + OPEN, root)
    print(f"opening {options.files:,} files, listed recently: {seconds:.2f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
