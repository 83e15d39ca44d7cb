"""Measures the host's CPU time for a sample that goes to a GPU. It needs no GPU.

The tests' emulated driver stands in, and is told to do nothing. So this is feedline's own share,
without a real driver's calls, and says nothing of how fast a GPU is.
"""

import argparse
import ctypes
import statistics
import time
from pathlib import Path

import feedline as fl
from feedline.cli.common import training_ops

EMULATOR = Path(__file__).parents[2] / "build/release/cuda/emulator/libcuda.so.1"
BATCH_SIZE = 256
BATCHES = 24


def time_turn(loader: fl.Loader) -> tuple[float, float]:
    """Microseconds a sample, on all threads and on the courier's."""

    def courier_seconds() -> float:
        threads = Path("/proc/self/task").iterdir()
        ours = [path for path in threads if "cuda" in (path / "comm").read_text()]
        return sum(int((path / "schedstat").read_text().split()[0]) for path in ours) / 1e9

    with loader:
        batches = loader.repeat()
        for _ in range(4):
            next(batches)
        before = time.process_time(), courier_seconds()
        for _ in range(BATCHES):
            next(batches)
        scale = 1e6 / (BATCHES * BATCH_SIZE)
        return (time.process_time() - before[0]) * scale, (courier_seconds() - before[1]) * scale


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="JPEGs")
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    driver = ctypes.CDLL(str(EMULATOR))
    photos = fl.ImageFolder(options.folder, labeled=False)
    source = fl.Concat([photos] * (BATCH_SIZE * BATCHES // len(photos) + 1))
    ops = training_ops()
    on_cpu = fl.Loader(
        source, ops, batch_size=BATCH_SIZE, shuffle=True, seed=0, drop_last=True, threads=1
    )
    to_gpu = {"device": "cuda", "framework": "dlpack"}
    on_cpu.replace(batch_size=1, **to_gpu).peek()  # The first use checks the GPU.
    driver.fl_emulator_set(b"idle", ctypes.c_int64(1))
    settings = {
        "on the CPU": {},
        'device="cuda"': to_gpu,
        'On("cuda") after decoding': to_gpu | {"ops": [ops[0], fl.On("cuda", ops[1:])]},
        'On("cuda") with decoding': to_gpu | {"ops": [fl.On("cuda", ops)]},
    }
    turns = [
        {name: time_turn(on_cpu.replace(**given)) for name, given in settings.items()}
        for _ in range(1 + options.turns)
    ]
    for name in settings:
        total, courier = (statistics.median(t[name][i] for t in turns[1:]) for i in (0, 1))
        print(f"{name}: {total:.0f} µs a sample, of which {courier:.0f} on the courier")


if __name__ == "__main__":
    main()
