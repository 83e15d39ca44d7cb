"""Measures feedline on a GPU, beside torchvision, DALI and nvImageCodec where they are installed.

A batch counts once it is complete on the GPU. CUDA_VISIBLE_DEVICES chooses which GPU that is.
"""

import argparse
import contextlib
import dataclasses
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import feedline as fl
from benchmarks.harness.comparison import (
    Candidate,
    Comparison,
    Row,
    fastest,
    setup_lines,
    setups_in,
)
from benchmarks.harness.system import CORES, exit_on_sigterm, index_jpegs
from benchmarks.harness.tables import markdown_table
from feedline import _core
from feedline.cli.pim.dali_client import find_dali
from feedline.cli.synthetic import make_images

TITLES = {"flip": "decode + flip", "train": "training pipeline", "step": "ResNet-50 step"}
ON_GPU, NO_LOADER = "feedline, GPU", "no loader"
DECODER_ALONE = "nvImageCodec, decoding alone"
PEERS = ["dali", "nvimagecodec", "torch"]
TARGET_RATIO = 2


def our_candidates(pipeline: str, options: argparse.Namespace) -> list[Candidate]:
    later_epoch = {"on_gpu": True, "first_epoch_bytes": 0}
    candidates = [
        Candidate("feedline, CPU", "gpu_feedline", [later_epoch | {"on_gpu": False}]),
        Candidate(ON_GPU, "gpu_feedline", [later_epoch]),
    ]
    if pipeline == "step":
        return [Candidate(NO_LOADER, "resnet_step", [{}]), *candidates]
    first_epoch = later_epoch | {"first_epoch_bytes": options.first_epoch_mb * 1e6}
    return [*candidates, Candidate(f"{ON_GPU}, first epoch", "gpu_feedline", [first_epoch])]


def is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:  # Its parent package is missing.
        return False


def find_peers(options: argparse.Namespace) -> list[Candidate]:
    peers = []
    if "torch" in options.peers and is_installed("torchvision"):
        peers.append(Candidate("torchvision", "gpu_torch", [{"threads": n} for n in (1, 2, 4)]))
    if "dali" in options.peers and (python := options.dali or find_dali()):
        # `hw_decoder_load` is the fraction of JPEGs for the hardware decoder, if the GPU has one.
        # `nvimagecodec` selects DALI's newer decoders.
        setups = [
            {"threads": CORES, "hw_decoder_load": load, "nvimagecodec": is_new}
            for load, is_new in [(0.65, False), (0.8, False), (1.0, False), (0.8, True)]
        ]
        peers.append(Candidate("DALI", "gpu_dali", setups, python))
    if "nvimagecodec" in options.peers and is_installed("nvidia.nvimgcodec"):
        setups = [
            {"decoders": decoders, "hw_decoder_load": load}
            for decoders, load in [(1, 0.8), (2, 0.8), (2, 1.0), (4, 1.0)]
        ]
        peers.append(Candidate(DECODER_ALONE, "gpu_nvimagecodec", setups))
    return peers


def compare(pipeline: str, peers: list[Candidate], options: argparse.Namespace) -> dict[str, Any]:
    is_step = pipeline == "step"
    with contextlib.ExitStack() as stack:
        job = {
            "path": str(options.folder),
            "pipeline": pipeline,
            "device": options.device,
            "batch_size": options.step_batch_size if is_step else options.batch_size,
            "scratch": stack.enter_context(tempfile.TemporaryDirectory()),
        }
        # Time on a GPU is expensive. So one failure does not end the run, and the loaders, which
        # spend most of their start on imports, all start together.
        comparison = Comparison(job, timeout=options.timeout, keep_going=True)
        stack.callback(comparison.close)
        candidates = [*our_candidates(pipeline, options), *peers]
        comparison.add(*candidates, trial_seconds=options.seconds / 2, start_together=True)
        turns = comparison.run(options.rounds, options.seconds)
        peer_names = [peer.name for peer in peers]
        baseline = fastest(turns, [NO_LOADER] if is_step else peer_names)
        rows = comparison.rows(turns, baseline, peer_names)
    failed = {name: reason for name, reason in comparison.failures.items() if name not in turns}
    return {"batch_size": job["batch_size"], "baseline": baseline, "rows": rows, "failed": failed}


def with_one_setup(peer: Candidate, results: dict[str, Any]) -> Candidate:
    """Keeps the set-up that won in "train". With a step, each set-up would hold a model."""
    best = setups_in(results.get("train", {}).get("rows", []), peer.name)
    return dataclasses.replace(peer, setups=best or peer.setups[1:2])


def describe(pipeline: str, result: dict[str, Any], on_gpu: bool) -> str:
    def cells(row: Row) -> list[str]:
        ratios = [row["ratio"], row["lowest_ratio"], row["highest_ratio"]]
        if result["baseline"] is None:
            ratio = "-"
        elif pipeline == "step":
            ratio = "{0:+.1%} ({2:+.1%} to {1:+.1%})".format(*(1 / x - 1 for x in ratios))
        else:
            ratio = "{:.2f} ({:.2f} to {:.2f})".format(*ratios)
        rates = (f"{row[key]:,.0f}" for key in ("images_per_second", "images_per_cpu_second"))
        return [row["loader"], row["version"], *rates, ratio]

    rows = result["rows"]
    last = "added time per step" if pipeline == "step" else "x fastest peer"
    headings = [TITLES[pipeline], "version", "samples/s", "samples/CPU-s", f"{last} (range)"]
    lines = [markdown_table(headings, map(cells, rows)), "", *setup_lines(rows)]
    lines += [f"{name} failed: {reason}" for name, reason in result["failed"].items()]
    ratio = next((row["ratio"] for row in rows if row["loader"] == ON_GPU), None)
    if on_gpu and pipeline != "step" and ratio is not None:
        peer = result["baseline"]
        lines.append(f"{ON_GPU} is {ratio:.2f} times as fast as {peer} (target: {TARGET_RATIO}).")
    return "\n".join([*lines, ""])


def measure(options: argparse.Namespace, gpu: str | None, synthetic: bool) -> dict[str, Any]:
    # Each table is printed as soon as it is ready, in case the run is cut short.
    out = sys.stderr if options.json else sys.stdout
    peers = find_peers(options)
    images = len(fl.ImageFolder(options.folder))
    print(
        f"{gpu or 'No GPU, so this only tests the benchmark'}; {CORES} cores; "
        f"{images:,} {'synthetic ' * synthetic}images; "
        f"peers: {', '.join(peer.name for peer in peers) or 'none'}\n",
        file=out,
        flush=True,
    )
    index_jpegs(options.folder, os.environ["FEEDLINE_CACHE_DIR"])
    results: dict[str, Any] = {}
    for pipeline in (name for name in TITLES if name in options.pipelines):
        if pipeline == "step" and not is_installed("torchvision"):
            print(f"The {TITLES[pipeline]} was skipped: it needs torchvision.", file=out)
            continue
        chosen = [
            with_one_setup(peer, results) if pipeline == "step" else peer
            for peer in peers
            if pipeline == "flip" or peer.name != DECODER_ALONE
        ]
        results[pipeline] = compare(pipeline, chosen, options)
        print(describe(pipeline, results[pipeline], gpu is not None), file=out, flush=True)
    return {
        "gpu": gpu,
        "cores": CORES,
        "images": images,
        "synthetic": synthetic,
        "pipelines": results,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, nargs="?", help="JPEGs in class folders; default: synthetic ones")
    add("--pipelines", nargs="+", choices=list(TITLES), default=list(TITLES))
    add("--peers", nargs="*", choices=PEERS, default=PEERS)
    add("--dali", metavar="PYTHON", help="an interpreter that has DALI; default: this one")
    add("--device", choices=["cuda", "cpu"], default="cuda", help="cpu only tests the benchmark")
    add("--batch-size", type=int, default=256)
    add("--step-batch-size", type=int, default=128, help="five models must fit in the GPU's memory")
    add("--first-epoch-mb", type=float, default=2000, help="the size of the temporary images")
    add("--rounds", type=int, default=5)
    add("--seconds", type=float, default=1.5, help="the length of a turn")
    add("--timeout", type=float, default=90, help="a loader fails after so many silent seconds")
    add("--json", action="store_true", help="the tables then go to standard error")
    options = parser.parse_args()
    if options.folder is not None and not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    exit_on_sigterm()

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FEEDLINE_CACHE_DIR"] = f"{scratch}/cache"
        try:
            gpu = _core.gpu_name(0) if options.device == "cuda" else None
            if synthetic := options.folder is None:
                options.folder = Path(scratch, "images")
                options.folder.mkdir()
                make_images(options.folder)
            results = measure(options, gpu, synthetic)
        except (fl.Error, subprocess.CalledProcessError) as error:
            sys.exit(str(error))
    if options.json:
        print(json.dumps(results, indent=2))
    return 1 if any(result["failed"] for result in results["pipelines"].values()) else 0


if __name__ == "__main__":
    sys.exit(main())
