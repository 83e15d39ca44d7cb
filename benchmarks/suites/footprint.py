"""Measures what feedline costs besides speed: import time, opening a huge folder, and memory."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

IMPORT = """
import time
start = time.perf_counter()
import feedline
print(time.perf_counter() - start)
"""

PRELUDE = """
import sys, time, numpy, feedline as fl
def megabytes(key):
    return int(open("/proc/self/status").read().split(key + ":")[1].split()[0]) * 1024 / 1e6
before = megabytes("VmRSS")
"""

OPEN = """
start = time.perf_counter()
source = fl.ImageFolder(sys.argv[1])
print(time.perf_counter() - start, megabytes("VmRSS") - before)
"""

# In flight are the two batches that the loop holds while it waits, and the two prefetched.
TRAIN = """
from feedline.cli.common import training_ops
source = fl.Concat([fl.ImageFolder(sys.argv[1])] * 4)
loader = fl.Loader(source, training_ops(), batch_size=256, shuffle=True, last="pad")
for _, batch in zip(range(20), loader.repeat()):
    pass
print(megabytes("VmHWM"), before, batch["image"].nbytes / 1e6)
"""


def measure(program: str, *arguments: object) -> list[float]:
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return [float(word) for word in subprocess.check_output(command).split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="photos in class folders")
    parser.add_argument("--files", type=int, default=1_000_000)
    options = parser.parse_args()

    print(f"import feedline: {statistics.median(measure(IMPORT)[0] for _ in range(9)):.3f} s")
    peak, before, batch = measure(PRELUDE + TRAIN, options.folder)
    print(f"training: a peak of {peak:.0f} MB, with batches of {batch:.0f} MB;", end=" ")
    print(f"Python, NumPy and feedline took {before:.0f} MB before the first")
    with tempfile.TemporaryDirectory() as root:
        for number in range(options.files):
            path = Path(root, f"n{number // 1000:08}", f"n{number // 1000:08}_{number}.JPEG")
            if number % 1000 == 0:
                path.parent.mkdir()
            path.touch()
        seconds, megabytes = measure(PRELUDE + OPEN, root)
    print(f"opening {options.files:,} files, listed lately: {seconds:.2f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
