"""Compares the speed of this interpreter's feedline with that of another build.

The two builds take many short turns, in pairs. A ratio over 1 means that this build is faster.
"""

import argparse
import contextlib
import json
import math
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.harness.process import LoaderProcess, Turn, median_rate, rates
from benchmarks.harness.rounds import interleave, median_with_error, ratios
from benchmarks.harness.system import exit_on_sigterm, locate_builds
from benchmarks.harness.tables import markdown_table
from feedline.cli.synthetic import make_clips, make_images

BATCH_SIZES = {
    "train": 64,
    "first-epoch": 64,
    "arrays": 256,
    "records": 1024,
    "logmel": 32,
    "ssd": 32,
    "cached": 64,
}
# These pipelines have no synthetic data, and so need the option that is named here.
_REQUIRED_OPTIONS = {"records": "records", "ssd": "coco"}
_COLUMNS = {
    "baseline, samples/s": "{baseline_rate:,.0f}",
    "this build, samples/s": "{rate:,.0f}",
    "ratio ± standard error": "{ratio:.3f} ± {standard_error:.3f}",
    "ratio per CPU second": "{cpu_ratio:.3f}",
    "baseline, peak MB": "{baseline_peak_memory_mb:,.0f}",
    "this build, peak MB": "{peak_memory_mb:,.0f}",
}

# The turns of both builds in one start of their processes, under "baseline" and "this".
Pairs = dict[str, list[Turn]]


def make_job(pipeline: str, options: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    path = {"records": options.records, "logmel": options.clips}.get(pipeline, options.photos)
    if path is None and pipeline == "logmel":
        (scratch / "data/all").mkdir(parents=True)
        make_clips(scratch / "data/all", [2 + number / 8 for number in range(32)])
    elif path is None and pipeline in ("train", "first-epoch", "cached"):
        (scratch / "data").mkdir()
        make_images(scratch / "data")
    return {
        "pipeline": "train" if pipeline == "first-epoch" else pipeline,
        "path": str(path or scratch / "data"),
        "coco": options.coco,
        "batch_size": options.batch_size or BATCH_SIZES[pipeline],
        "threads": options.threads,
        "index_first": pipeline in ("train", "ssd"),
        "first_epoch": pipeline == "first-epoch",
        "first_epoch_bytes": options.first_epoch_mb * 1e6,
        "scratch": str(scratch),
    }


def time_pairs(
    job: dict[str, Any], pythons: dict[str, str], options: argparse.Namespace, scratch: Path
) -> Pairs:
    """Starts a process for each build, and times them in alternating order."""
    with contextlib.ExitStack() as stack:
        loaders = {}
        for build, python in pythons.items():
            # Separate folders keep one build from using the other's JPEG index or cache.
            variables = {"FEEDLINE_CACHE_DIR": str(scratch / build)}
            loader = LoaderProcess("benchmarks.peers.cpu_feedline", job, python, variables)
            loaders[build] = stack.enter_context(contextlib.closing(loader))

        def take_turn(build: str) -> Turn:
            return loaders[build].take_turn(options.seconds)

        interleave(loaders, take_turn, 1)  # This pair is a warm-up.
        return interleave(loaders, take_turn, options.pairs, alternate=True)


def summarize(starts: Sequence[Pairs]) -> dict[str, float]:
    ours, baseline = ([t for pairs in starts for t in pairs[x]] for x in ("this", "baseline"))
    by_start = [ratios(rates(pairs["this"]), rates(pairs["baseline"])) for pairs in starts]
    # With a cache in memory, the process that starts second can be 10% faster, whichever build it
    # is. Successive starts have opposite orders, so their geometric mean cancels that.
    ratio, error = median_with_error(
        [
            [math.sqrt(a * b) for a, b in zip(first, second, strict=True)]
            for first, second in zip(by_start[::2], by_start[1::2], strict=True)
        ]
    )

    # A short turn has too few clock ticks of CPU time, so this adds up all the turns.
    def cpu_cost(turns: list[Turn]) -> float:
        return sum(turn.cpu_seconds for turn in turns) / sum(turn.samples for turn in turns)

    return {
        "baseline_rate": median_rate(baseline),
        "rate": median_rate(ours),
        "ratio": ratio,
        "standard_error": error,
        "cpu_ratio": cpu_cost(baseline) / cpu_cost(ours),
        "baseline_peak_memory_mb": max(turn.peak_memory_mb for turn in baseline),
        "peak_memory_mb": max(turn.peak_memory_mb for turn in ours),
    }


def compare(pipeline: str, options: argparse.Namespace) -> dict[str, float]:
    print(f"Timing {pipeline}", file=sys.stderr)
    pythons = {"baseline": options.baseline, "this": sys.executable}
    starts = []
    with tempfile.TemporaryDirectory() as scratch:
        job = make_job(pipeline, options, Path(scratch))
        # A process can be fast or slow for its whole life, for example through its memory layout.
        # Restarting both lets the standard error include that.
        for _ in range(options.starts):
            starts.append(time_pairs(job, pythons, options, Path(scratch)))
            pythons = dict(reversed(pythons.items()))
    return summarize(starts)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--baseline", required=True, metavar="PYTHON", help="an interpreter with the other build")
    add("--photos", type=Path, help="a few hundred images in class folders; default: synthetic")
    add("--clips", type=Path, help="audio files in class folders; default: synthetic")
    add("--records", type=Path, help='a TFRecord of raw 32x32x3 "image"s and "label"s')
    add("--coco", nargs=2, metavar=("IMAGES", "ANNOTATIONS"), help="for SSD-300")
    add("--pipelines", nargs="+", choices=list(BATCH_SIZES), help="default: all that have data")
    add("--batch-size", type=int, help="default: each pipeline's own")
    add("--first-epoch-mb", type=float, default=600, help="the size of its copies of the photos")
    add("--threads", type=int, help="default: the loader's own default")
    add("--starts", type=int, default=6, help="how many times both processes are started")
    add("--pairs", type=int, default=8, help="the pairs of turns after each start")
    add("--seconds", type=float, default=0.25, help="the length of a turn")
    add("--json", action="store_true")
    options = parser.parse_args()
    if options.starts < 4 or options.starts % 2 or options.pairs < 1 or options.seconds < 0.05:
        parser.error(
            "give an even --starts of at least 4, and at least --pairs 1 and --seconds 0.05"
        )
    missing = {key: name for key, name in _REQUIRED_OPTIONS.items() if not getattr(options, name)}
    for pipeline, name in missing.items():
        if options.pipelines is None:
            print(f"Skipping {pipeline}, which needs --{name}", file=sys.stderr)
        elif pipeline in options.pipelines:
            parser.error(f"the pipeline {pipeline} needs --{name}")
    options.pipelines = options.pipelines or [key for key in BATCH_SIZES if key not in missing]
    return options


def main() -> None:
    options = parse_arguments()
    exit_on_sigterm()
    locate_builds(options.baseline)
    results = {pipeline: compare(pipeline, options) for pipeline in options.pipelines}
    if options.json:
        print(json.dumps(results, indent=2))
    else:
        rows = ([name, *(x.format(**r) for x in _COLUMNS.values())] for name, r in results.items())
        print(markdown_table(["pipeline", *_COLUMNS], rows))


if __name__ == "__main__":
    main()
