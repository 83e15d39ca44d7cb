"""Measures how the speed of several pipelines grows with the number of threads.

It uses only the public API, so it also runs under older builds of feedline.
"""

import argparse
import dataclasses
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import feedline as fl
from benchmarks import pipelines
from benchmarks.harness.rounds import interleave
from benchmarks.harness.system import CORES, index_jpegs, processor_name
from benchmarks.harness.tables import markdown_table
from benchmarks.peers.first_epochs import distinct_copies
from benchmarks.workloads import RECORD_SIDE
from feedline.cli.synthetic import make_images

_EPOCH_LENGTH = 400_000
_WARM_UP_BATCHES = 4


@dataclasses.dataclass(frozen=True)
class Case:
    source: str  # A key of `open_sources`.
    ops: list[Any]
    batch_size: int
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def uses_gpu(self) -> bool:
        return "device" in self.settings


_MIXUP = [*pipelines.TRAINING, fl.MixUp(num_classes=1000)]
_ON_GPU = {"device": "cuda", "framework": "dlpack"}
CASES = {
    "train": Case("photos", pipelines.TRAINING, 256),
    "first-epoch": Case("new photos", pipelines.TRAINING, 256),
    "mixup": Case("photos", _MIXUP, 256),
    "mixup-first-epoch": Case("new photos", _MIXUP, 256),
    "cache-fill": Case("photos", pipelines.TRAINING, 256, {"cache": fl.Cache("8GB", after="auto")}),
    "padded": Case("photos", pipelines.PADDED, 16),
    "records": Case("records", pipelines.RECORDS[1:], 1024),
    "rows": Case("rows", [], 1024),
    "gpu-delivery": Case("photos", pipelines.TRAINING, 256, _ON_GPU),
    "gpu": Case("photos", [fl.On("cuda", pipelines.TRAINING)], 256, _ON_GPU),
    "gpu-first-epoch": Case("new photos", [fl.On("cuda", pipelines.TRAINING)], 256, _ON_GPU),
}


def open_sources(options: argparse.Namespace, scratch: Path) -> dict[str, Callable[[], fl.Source]]:
    photos = fl.ImageFolder(options.folder)
    rng = np.random.default_rng(0)
    labels = np.arange(_EPOCH_LENGTH) % 10
    records = rng.integers(256, size=(10_000, RECORD_SIDE, RECORD_SIDE, 3), dtype=np.uint8)

    def repeated(source: fl.Source) -> fl.Source:
        return fl.Concat([source] * (_EPOCH_LENGTH // len(source) + 1))

    return {
        "photos": lambda: repeated(photos),
        "new photos": lambda: distinct_copies(photos, scratch / "new", options.new_mb * 1e6),
        "records": lambda: repeated(fl.Arrays(image=records, label=labels[: len(records)])),
        "rows": lambda: fl.Arrays(x=rng.random((_EPOCH_LENGTH, 16), np.float32), label=labels),
    }


def time_turn(case: Case, source: fl.Source, threads: int, seconds: float) -> tuple[float, float]:
    """Returns the samples per second, and how many cores were busy."""
    is_first_epoch = case.source == "new photos"
    settings = {"batch_size": case.batch_size, "threads": threads, **case.settings}
    with fl.Loader(source, case.ops, shuffle=True, drop_last=True, **settings) as loader:
        batches = iter(loader) if is_first_epoch else loader.repeat()
        for _ in range(_WARM_UP_BATCHES):
            next(batches)
        count, cpu_start, start = 0, time.process_time(), time.perf_counter()
        for batch in batches:
            if case.uses_gpu:
                batch["index"]._to_numpy()  # This waits until the batch is complete on the GPU.
            count += case.batch_size
            if (elapsed := time.perf_counter() - start) >= seconds:
                break
        if count == 0:
            raise SystemExit("The first epoch ended during the warm-up; raise --new-mb.")
        return count / elapsed, (time.process_time() - cpu_start) / elapsed


def sweep(
    case: Case, source: fl.Source, options: argparse.Namespace, scratch: Path
) -> list[dict[str, float]]:
    def take_turn(threads: int) -> tuple[float, float]:
        with tempfile.TemporaryDirectory(dir=scratch) as empty:
            index = empty if case.source == "new photos" else scratch / "cache"
            os.environ["FEEDLINE_CACHE_DIR"] = str(index)
            return time_turn(case, source, threads, options.seconds)

    return [
        {
            "threads": threads,
            "samples_per_second": statistics.median(rate for rate, _ in turns),
            "busy_cores": statistics.median(cores for _, cores in turns),
        }
        for threads, turns in interleave(options.threads, take_turn, options.rounds).items()
    ]


def describe(results: dict[str, list[dict[str, float]]], counts: list[int]) -> str:
    def cells(points: list[dict[str, float]]) -> list[str]:
        speedup = points[-1]["samples_per_second"] / points[0]["samples_per_second"]
        each = ("{samples_per_second:,.0f} ({busy_cores:.1f})".format(**x) for x in points)
        return [*each, f"{speedup:.1f}"]

    headings = ["samples/s (busy cores), by threads", *map(str, counts), "last / first"]
    return markdown_table(headings, ([name, *cells(points)] for name, points in results.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    on_cpu = [name for name, case in CASES.items() if not case.uses_gpu]
    doubling = sorted({min(1 << power, CORES) for power in range(CORES.bit_length() + 1)})
    add("folder", type=Path, nargs="?", help="JPEGs in class folders; default: synthetic ones")
    add("--pipelines", nargs="+", choices=list(CASES), default=on_cpu, help="default: no GPU")
    add("--threads", nargs="+", type=int, default=doubling)
    add("--new-mb", type=float, default=125 * CORES, help="the size of the first epoch's files")
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=1.0, help="the length of a turn")
    add("--json", action="store_true")
    options = parser.parse_args()
    if options.folder is not None and not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if options.folder is None:
            options.folder = scratch / "images"
            options.folder.mkdir()
            make_images(options.folder)
        index_jpegs(options.folder, str(scratch / "cache"))
        cases = {name: CASES[name] for name in options.pipelines}
        openers = open_sources(options, scratch)
        sources = {key: openers[key]() for key in {case.source for case in cases.values()}}
        results = {name: sweep(x, sources[x.source], options, scratch) for name, x in cases.items()}
    if options.json:
        print(json.dumps(results, indent=2))
    else:
        print(f"{processor_name()}, {CORES} cores\n\n{describe(results, options.threads)}")


if __name__ == "__main__":
    main()
