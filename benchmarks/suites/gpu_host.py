"""Measures the host's CPU time for a sample that goes to a GPU. It needs no GPU.

It uses the tests' emulated driver, set to do nothing. So it measures only feedline's own work,
without a real driver's calls, and says nothing about the speed of a GPU.
"""

import argparse
import ctypes
import os
import time
from pathlib import Path
from typing import Any

import feedline as fl
from benchmarks.harness.rounds import interleave, medians
from benchmarks.harness.system import CHECKOUT
from benchmarks.pipelines import TRAINING

EMULATOR = CHECKOUT / "build/release/cuda/emulator/libcuda.so.1"
BATCH_SIZE = 256
BATCHES = 24
_NO_INDEX = ", with no JPEG index"


def time_turn(loader: fl.Loader) -> tuple[float, float]:
    """Returns the µs of CPU time per sample, on all threads and on the submitter thread."""

    def submitter_seconds() -> float:
        threads = Path("/proc/self/task").iterdir()
        ours = [path for path in threads if "cuda" in (path / "comm").read_text()]
        return sum(int((path / "schedstat").read_text().split()[0]) for path in ours) / 1e9

    with loader:
        batches = loader.repeat()
        for _ in range(4):
            next(batches)
        before = time.process_time(), submitter_seconds()
        for _ in range(BATCHES):
            next(batches)
        scale = 1e6 / (BATCHES * BATCH_SIZE)
        return (time.process_time() - before[0]) * scale, (submitter_seconds() - before[1]) * scale


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="JPEGs")
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    driver = ctypes.CDLL(str(EMULATOR))
    photos = fl.ImageFolder(options.folder, labeled=False)
    source = fl.Concat([photos] * (BATCH_SIZE * BATCHES // len(photos) + 1))
    ops = TRAINING
    on_cpu = fl.Loader(
        source, ops, batch_size=BATCH_SIZE, shuffle=True, seed=0, drop_last=True, threads=1
    )
    to_gpu: dict[str, Any] = {"device": "cuda", "framework": "dlpack"}
    on_cpu.replace(batch_size=1, **to_gpu).peek()  # The first use checks the GPU.
    driver.fl_emulator_set(b"idle", ctypes.c_int64(1))
    settings: dict[str, dict[str, Any]] = {
        "on the CPU": {},
        'device="cuda"': to_gpu,
        'On("cuda") after decoding': to_gpu | {"ops": [ops[0], fl.On("cuda", ops[1:])]},
        'On("cuda") with decoding': to_gpu | {"ops": [fl.On("cuda", ops)]},
    }
    settings |= {
        name + _NO_INDEX: settings[name] for name in ("on the CPU", 'On("cuda") with decoding')
    }

    def take_turn(name: str) -> tuple[float, float]:
        os.environ["FEEDLINE_INDEX_BUDGET"] = "0" if name.endswith(_NO_INDEX) else ""
        return time_turn(on_cpu.replace(**settings[name]))

    turns = interleave(settings, take_turn, 1 + options.turns)
    for name, taken in turns.items():
        total, submitting = medians(taken[1:])  # The first round is a warm-up.
        print(f"{name}: {total:.0f} µs a sample, {submitting:.0f} of them on the submitter thread")


if __name__ == "__main__":
    main()
