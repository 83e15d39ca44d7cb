"""Measures feedline beside other loaders, on the same images and the same cores."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import suite
from benchmarks.harness.comparison import Candidate, Row, Setup
from benchmarks.harness.environments import PEERS
from benchmarks.harness.system import CORES, index_jpegs, locate_builds
from benchmarks.peers.image_batches import formats_of
from benchmarks.workloads import list_files

PIPELINES = ["train", "val"]
_ALL_FORMATS = {"JPEG", "PNG", "WebP"}
# The peers, and the formats that each can decode.
FORMATS = dict.fromkeys(["dali", "tf", "torch", "spdl"], _ALL_FORMATS) | {"turboloader": {"JPEG"}}
_THREADS = (CORES, CORES + 1)


def setups_to_try(peer: str, pipeline: str) -> list[Setup]:
    if peer == "tf":
        return [{"threads": threads} for threads in (CORES, 2 * CORES, 0)]  # 0 is AUTOTUNE.
    if peer == "dali":
        return [
            {"threads": threads, "fast_idct": fast, "antialias": antialias}
            for threads in _THREADS
            for fast, antialias in ((False, True), (False, False), (True, False))
        ]
    if peer == "spdl":
        decoders = [{"decoder": "ffmpeg", "scaler": name} for name in ("bilinear", "fast_bilinear")]
        decoders.append({"decoder": "torchvision"})
        return [{"threads": threads} | decoder for threads in _THREADS for decoder in decoders]
    if peer == "turboloader":
        if pipeline == "val":
            return [{"threads": threads} for threads in (*_THREADS, 2 * CORES)]
        return [{"prefetch": n, "reuse_buffers": reuse} for n in (0, 4) for reuse in (True, False)]
    setups: list[Setup] = [
        {"threads": threads, "normalize_batch": batched}
        for threads, batched in ((CORES, True), (CORES, False), (CORES + 1, False))
    ]
    if pipeline == "train":
        return setups
    # `crop_first` swaps Resize and CenterCrop, which is faster and gives similar pixels.
    return [setup | {"crop_first": first} for setup in setups for first in (True, False)]


def feedline_candidates(options: argparse.Namespace, scratch: str) -> list[Candidate]:
    """Fills each build's own index. A first epoch's baseline is the other build's first epoch."""
    first_epoch: Setup = {"first_epoch": True, "first_epoch_bytes": options.first_epoch_mb * 1e6}
    both_builds = {"": {}, ", first epoch": first_epoch}
    this_build = both_builds | {", 1 thread": {"threads": 1}}
    if options.dct_scaling:
        this_build[", DCT scaling"] = {"dct_scaling": True}
    builds = [("feedline", sys.executable, this_build)]
    if options.baseline:
        builds.append(("baseline", options.baseline, both_builds))

    candidates = []
    for build, python, setups in builds:
        cache = f"{scratch}/{build}"
        index_jpegs(options.folder, cache, python)
        for suffix, setup in setups.items():
            baseline = f"baseline{suffix}" if suffix in both_builds else "baseline"
            variables = {"FEEDLINE_CACHE_DIR": cache}
            candidates.append(
                Candidate(build + suffix, "cpu_feedline", [setup], python, variables, baseline)
            )
    return candidates


def compare(options: argparse.Namespace, pipeline: str, formats: set[str]) -> list[Row]:
    setups, skipped = {}, []
    for peer in options.peers:
        if unreadable := sorted(formats - FORMATS[peer]):
            reason = f"cannot read {' or '.join(unreadable)}"
            skipped.append({"loader": PEERS[peer].name, "skipped": reason})
        else:
            setups[peer] = setups_to_try(peer, pipeline)
    with tempfile.TemporaryDirectory() as scratch:
        job = {
            "path": str(options.folder.resolve()),
            "pipeline": pipeline,
            "batch_size": options.batch_size,
            "threads": CORES,
            "scratch": scratch,
        }
        ours = feedline_candidates(options, scratch)
        return suite.compare_with_peers(job, "images", setups, options, ours, "baseline") + skipped


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="JPEG, PNG or WebP files in class folders")
    add("--pipelines", nargs="+", choices=PIPELINES, default=PIPELINES)
    add("--batch-size", type=int, default=64)
    add("--baseline", metavar="PYTHON", help="an interpreter with another build of feedline")
    add("--dct-scaling", action="store_true", help="also time DecodeImage(dct_scaling=True)")
    add("--first-epoch-mb", type=float, default=600, help="the size of its copies of the files")
    suite.add_arguments(parser, list(FORMATS))
    options = parser.parse_args()
    if not any(options.folder.glob("*/*")):
        parser.error(f"{options.folder} has no files in class folders")
    formats = formats_of(list_files(options.folder)[0])
    if options.baseline:
        locate_builds(options.baseline)
    results = {name: compare(options, name, formats) for name in options.pipelines}
    suite.print_results(results, options)


if __name__ == "__main__":
    main()
