"""Measures how the speed of several pipelines grows with the number of threads.

With --serial it measures instead what share of the CPU time is serial or under a shared lock, which
bounds that growth on any number of cores, and fails if a pipeline is over its limit.

It uses only the public API, so it also runs under older builds of feedline. Those do not mark the
work that is done once for each batch, so --serial leaves that out for them.
"""

import argparse
import dataclasses
import functools
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import feedline as fl
from benchmarks import pipelines
from benchmarks.harness import serial_time
from benchmarks.harness.rounds import interleave
from benchmarks.harness.system import CORES, index_jpegs, processor_name
from benchmarks.harness.tables import markdown_table
from benchmarks.peers.first_epochs import distinct_copies
from benchmarks.workloads import RECORD_SIDE
from feedline.cli.synthetic import make_images

_EPOCH_LENGTH = 400_000
_WARM_UP_BATCHES = 4
_BOXES_PER_IMAGE = 7  # As in COCO.
_MODELLED_CORES = 64


@dataclasses.dataclass(frozen=True)
class Case:
    source: str  # A key of `open_sources`.
    ops: list[Any]
    batch_size: int
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    serial_limit: float | None = None

    @property
    def is_first_epoch(self) -> bool:
        return self.source.startswith("new ")

    @property
    def uses_gpu(self) -> bool:
        return "device" in self.settings


_MIXUP = [*pipelines.TRAINING, fl.MixUp(num_classes=1000)]
_ON_GPU = {"device": "cuda", "framework": "dlpack"}
CASES = {
    "train": Case("photos", pipelines.TRAINING, 256),
    "first-epoch": Case("new photos", pipelines.TRAINING, 256),
    "mixup": Case("photos", _MIXUP, 256, serial_limit=0.01),
    "mixup-first-epoch": Case("new photos", _MIXUP, 256, serial_limit=0.01),
    "cache-fill": Case("photos", pipelines.TRAINING, 256, {"cache": fl.Cache("8GB", after="auto")}),
    "padded": Case("photos", pipelines.PADDED, 16),
    "detection": Case("annotated photos", pipelines.PADDED, 16, serial_limit=0.01),
    "detection-first-epoch": Case("new annotated photos", pipelines.PADDED, 16, serial_limit=0.01),
    "records": Case("records", pipelines.RECORDS[1:], 1024, serial_limit=0.02),
    "rows": Case("rows", [], 1024),
    "gpu-delivery": Case("photos", pipelines.TRAINING, 256, _ON_GPU),
    "gpu": Case("photos", [fl.On("cuda", pipelines.TRAINING)], 256, _ON_GPU),
    "gpu-first-epoch": Case("new photos", [fl.On("cuda", pipelines.TRAINING)], 256, _ON_GPU),
}


def with_boxes(photos: fl.Source, path: Path) -> fl.Coco:
    """Returns the photos with made-up boxes, whose annotations it writes to `path`."""
    rng = np.random.default_rng(0)
    images, boxes = [], []
    names, sizes = photos.column("path"), photos.column("size")
    for number, (name, (height, width)) in enumerate(zip(names, sizes, strict=True)):
        images.append({"id": number, "file_name": name, "height": int(height), "width": int(width)})
        for box in rng.uniform(0.1, 0.5, (_BOXES_PER_IMAGE, 4)) * [width, height, width, height]:
            boxes.append({"image_id": number, "category_id": 1, "bbox": box.tolist()})
    categories = [{"id": 1, "name": "thing"}]
    path.write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}))
    return fl.Coco(path.parent, path)


def open_sources(options: argparse.Namespace, scratch: Path) -> dict[str, Callable[[], fl.Source]]:
    photos = fl.ImageFolder(options.folder)
    rng = np.random.default_rng(0)
    labels = np.arange(_EPOCH_LENGTH) % 10
    records = rng.integers(256, size=(10_000, RECORD_SIDE, RECORD_SIDE, 3), dtype=np.uint8)

    def repeated(source: fl.Source) -> fl.Source:
        return fl.Concat([source] * (_EPOCH_LENGTH // len(source) + 1))

    @functools.cache
    def new_photos() -> fl.Source:
        return distinct_copies(photos, scratch / "new", options.new_mb * 1e6)

    return {
        "photos": lambda: repeated(photos),
        "new photos": new_photos,
        "annotated photos": lambda: repeated(with_boxes(photos, scratch / "boxes.json")),
        "new annotated photos": lambda: with_boxes(new_photos(), scratch / "new-boxes.json"),
        "records": lambda: repeated(fl.Arrays(image=records, label=labels[: len(records)])),
        "rows": lambda: fl.Arrays(x=rng.random((_EPOCH_LENGTH, 16), np.float32), label=labels),
    }


def time_turn(case: Case, source: fl.Source, threads: int, seconds: float) -> dict[str, float]:
    """Returns the samples per second, how many cores were busy, and any serial shares."""
    settings = {"batch_size": case.batch_size, "threads": threads, **case.settings}
    with fl.Loader(source, case.ops, shuffle=True, drop_last=True, **settings) as loader:
        batches = iter(loader) if case.is_first_epoch else loader.repeat()
        for _ in range(_WARM_UP_BATCHES):
            next(batches)
        if counts_serial := serial_time.is_preloaded():
            serial_time.start()
        count, cpu_start, start = 0, time.process_time(), time.perf_counter()
        for batch in batches:
            if case.uses_gpu:
                batch["index"]._to_numpy()  # This waits until the batch is complete on the GPU.
            count += case.batch_size
            if (elapsed := time.perf_counter() - start) >= seconds:
                break
        if count == 0:
            raise SystemExit("The first epoch ended during the warm-up; raise --new-mb.")
        cores = (time.process_time() - cpu_start) / elapsed
        shares = serial_time.shares() if counts_serial else {}
        total = {"serial": sum(shares.values())} if shares else {}
        return {"samples_per_second": count / elapsed, "busy_cores": cores} | shares | total


def sweep(
    case: Case, source: fl.Source, options: argparse.Namespace, scratch: Path
) -> list[dict[str, float]]:
    def take_turn(threads: int) -> dict[str, float]:
        with tempfile.TemporaryDirectory(dir=scratch) as empty:
            index = empty if case.is_first_epoch else scratch / "cache"
            os.environ["FEEDLINE_CACHE_DIR"] = str(index)
            return time_turn(case, source, threads, options.seconds)

    return [
        {"threads": threads} | {key: statistics.median(x[key] for x in turns) for key in turns[0]}
        for threads, turns in interleave(options.threads, take_turn, options.rounds).items()
    ]


def describe(results: dict[str, list[dict[str, float]]], counts: list[int]) -> str:
    def cells(points: list[dict[str, float]]) -> list[str]:
        speedup = points[-1]["samples_per_second"] / points[0]["samples_per_second"]
        each = ("{samples_per_second:,.0f} ({busy_cores:.1f})".format(**x) for x in points)
        return [*each, f"{speedup:.1f}"]

    headings = ["samples/s (busy cores), by threads", *map(str, counts), "last / first"]
    return markdown_table(headings, ([name, *cells(points)] for name, points in results.items()))


def describe_serial(results: dict[str, list[dict[str, float]]], known: dict[str, float]) -> str:
    def row(name: str, shares: dict[str, float], limit: float | None) -> list[str]:
        speedup = 1 / (shares["serial"] + (1 - shares["serial"]) / _MODELLED_CORES)  # Amdahl's law.
        cells = [f"{shares[part]:.2%}" for part in (*serial_time.PARTS, "serial")]
        return [name, *cells, f"{limit:.0%}" if limit else "", f"{speedup:.0f}"]

    rows = [row("known: 2%, 3% and 5%", known | {"serial": sum(known.values())}, None)]
    for name, points in results.items():
        rows += [
            row(f"{name}, {x['threads']} threads", x, CASES[name].serial_limit) for x in points
        ]
    modelled = f"speed-up on {_MODELLED_CORES} cores (modelled)"
    return markdown_table(["share of CPU time", *serial_time.PARTS, "all", "limit", modelled], rows)


def over_their_limits(results: dict[str, list[dict[str, float]]]) -> list[str]:
    limits = {name: CASES[name].serial_limit or 1 for name in results}
    return [name for name in results if any(x["serial"] > limits[name] for x in results[name])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    on_cpu = [name for name, case in CASES.items() if not case.uses_gpu]
    doubling = sorted({min(1 << power, CORES) for power in range(CORES.bit_length() + 1)})
    add("folder", type=Path, nargs="?", help="JPEGs in class folders; default: synthetic ones")
    add("--pipelines", nargs="+", choices=list(CASES), default=on_cpu, help="default: no GPU")
    add("--threads", nargs="+", type=int, help="default: 1, 2, 4 ...; or 8 with --serial")
    add("--serial", action="store_true", help="measure serial time; it needs a C++ compiler")
    add("--new-mb", type=float, default=125 * CORES, help="the size of the first epoch's files")
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=1.0, help="the length of a turn")
    add("--json", action="store_true")
    options = parser.parse_args()
    if options.folder is not None and not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    options.threads = options.threads or ([8] if options.serial else doubling)
    known = {}
    if options.serial:
        if min(options.threads) < 2:
            parser.error("--serial needs at least 2 threads, or no lock is shared")
        if not serial_time.is_preloaded():
            sys.exit(serial_time.run_again_preloaded())
        known = serial_time.check_on_known_workload(options.threads[-1])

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
        table = describe_serial(results, known) if known else describe(results, options.threads)
        print(f"{processor_name()}, {CORES} cores\n\n{table}")
    if options.serial and (over := over_their_limits(results)):
        sys.exit(f"Over the limit: {', '.join(over)}")


if __name__ == "__main__":
    main()
