"""Measures feedline on a GPU, beside torchvision's nvJPEG path and DALI where they are installed.

A batch counts once it is complete on the GPU. CUDA_VISIBLE_DEVICES chooses which GPU that is.
"""

import argparse
import contextlib
import dataclasses
import importlib.util
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import feedline as fl
from benchmarks.harness import comparison as race
from benchmarks.harness.field import Entry, Field
from feedline import _core
from feedline.cli.pim.dali_client import find_dali
from feedline.cli.synthetic import make_images

TITLES = {"flip": "decode + flip", "train": "training pipeline", "step": "ResNet-50 step"}
OURS, ALONE = "feedline, GPU", "no loader"
TARGET = 2


def our_entries(contest: str, options: argparse.Namespace) -> list[Entry]:
    warm = {"on_gpu": True, "first_epoch_bytes": 0}
    entries = [
        Entry("feedline, CPU", "gpu_feedline", [warm | {"on_gpu": False}]),
        Entry(OURS, "gpu_feedline", [warm]),
    ]
    if contest == "step":
        return [Entry(ALONE, "gpu_step", [{}]), *entries]
    first = warm | {"first_epoch_bytes": options.first_epoch_mb * 1e6}
    return [*entries, Entry(f"{OURS}, first epoch", "gpu_feedline", [first])]


def peer_entries(options: argparse.Namespace) -> list[Entry]:
    entries = []
    if "torch" in options.peers and importlib.util.find_spec("torchvision"):
        setups = [{"threads": threads} for threads in (1, 2, 4)]
        entries.append(Entry("torchvision", "gpu_torch", setups, is_peer=True))
    if "dali" in options.peers and (python := options.dali or find_dali()):
        threads = len(os.sched_getaffinity(0))
        # The share of the hardware decoder, on GPUs that have one, and which of DALI's decoders.
        choices = [(0.65, False), (0.8, False), (1.0, False), (0.8, True)]
        setups = [
            {"threads": threads, "hw_decoder_load": load, "nvimagecodec": is_new}
            for load, is_new in choices
        ]
        entries.append(Entry("DALI", "gpu_dali", setups, Path(python), is_peer=True))
    return entries


def hold(contest: str, peers: list[Entry], options: argparse.Namespace) -> dict[str, Any]:
    is_step = contest == "step"
    with contextlib.ExitStack() as stack:
        job = {
            "folder": str(options.folder),
            "pipeline": contest,
            "device": options.device,
            "batch_size": options.step_batch_size if is_step else options.batch_size,
            "scratch": stack.enter_context(tempfile.TemporaryDirectory()),
        }
        field = stack.enter_context(contextlib.closing(Field(job, options.patience)))
        field.start([*our_entries(contest, options), *peers])
        field.keep_best_setups(options.seconds / 2)
        turns = field.race(options.rounds, options.seconds)
        setups = {peer.name: field.setups[peer.name] for peer in peers if peer.name in turns}
        fastest = max(setups, key=lambda name: race.median_rate(turns[name]), default=None)
        baseline = (ALONE if ALONE in turns else None) if is_step else fastest
        stand_in = next(iter(turns.values()), [])
        rows = race.summarize(field.contestants, setups, turns, turns.get(baseline, stand_in))
    if baseline is None:
        rows = [row | dict.fromkeys(("ratio", "lowest_ratio", "highest_ratio")) for row in rows]
    failed = {name: reason for name, reason in field.failures.items() if name not in turns}
    return {"batch_size": job["batch_size"], "baseline": baseline, "rows": rows, "failed": failed}


def for_the_step(peer: Entry, results: dict[str, Any]) -> Entry:
    """One set-up, the best without the step, since each holds a model on the GPU."""
    rows = results.get("train", {}).get("rows", [])
    best = [json.loads(row["setup"]) for row in rows if row["loader"] == peer.name]
    return dataclasses.replace(peer, setups=best or peer.setups[1:2])


def table(contest: str, result: dict[str, Any], on_gpu: bool) -> str:
    def comparison(row: dict[str, Any]) -> str:
        ratios = [row["ratio"], row["lowest_ratio"], row["highest_ratio"]]
        if result["baseline"] is None:
            return "-"
        if contest == "step":
            return "{0:+.1%} ({2:+.1%} to {1:+.1%})".format(*(1 / ratio - 1 for ratio in ratios))
        return "{:.2f} ({:.2f} to {:.2f})".format(*ratios)

    rows = result["rows"]
    last = "time a step" if contest == "step" else "x fastest peer"
    lines = [
        f"| {TITLES[contest]} | version | samples/s | samples/CPU-s | {last} (range) |",
        "|---|---|--:|--:|--:|",
        *(
            f"| {row['loader']} | {row['version']} | {row['images_per_second']:,.0f} | "
            f"{row['images_per_cpu_second']:,.0f} | {comparison(row)} |"
            for row in rows
        ),
        "",
        *(f"{row['loader']}: {row['setup']}" for row in rows if row["setup"]),
        *(f"{name} failed: {reason}" for name, reason in result["failed"].items()),
    ]
    ratio = next((row["ratio"] for row in rows if row["loader"] == OURS), None)
    if on_gpu and contest != "step" and ratio is not None:
        lines.append(
            f"{OURS} is {ratio:.2f} times as fast as {result['baseline']} (target: {TARGET})."
        )
    return "\n".join([*lines, ""])


def measure(options: argparse.Namespace, gpu: str | None, made_up: bool) -> dict[str, Any]:
    # Each table shows at once, so that a run that is cut short has not been in vain.
    out = sys.stderr if options.json else sys.stdout
    peers = peer_entries(options)
    images, cores = len(fl.ImageFolder(options.folder)), len(os.sched_getaffinity(0))
    print(
        f"{gpu or 'A rehearsal, with no GPU'}; {cores} cores; "
        f"{images:,} {'made-up ' * made_up}images; "
        f"peers: {', '.join(peer.name for peer in peers) or 'none'}\n",
        file=out,
        flush=True,
    )
    index = [sys.executable, "-m", "feedline", "index", options.folder]
    subprocess.run(index, stdout=sys.stderr, check=True)
    results: dict[str, Any] = {}
    for contest in (name for name in TITLES if name in options.contests):
        if contest == "step" and not importlib.util.find_spec("torchvision"):
            print(f"The {TITLES[contest]} was skipped: it needs torchvision.", file=out)
            continue
        entered = [for_the_step(peer, results) if contest == "step" else peer for peer in peers]
        results[contest] = hold(contest, entered, options)
        print(table(contest, results[contest], gpu is not None), file=out, flush=True)
    return {"gpu": gpu, "cores": cores, "images": images, "made_up": made_up, "contests": results}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, nargs="?", help="JPEGs in class folders; default: made-up ones")
    add("--contests", nargs="+", choices=list(TITLES), default=list(TITLES))
    add("--peers", nargs="*", choices=["dali", "torch"], default=["dali", "torch"])
    add("--dali", metavar="PYTHON", help="an interpreter that has DALI; default: this one")
    add("--device", choices=["cuda", "cpu"], default="cuda", help="cpu only rehearses")
    add("--batch-size", type=int, default=256)
    add("--step-batch-size", type=int, default=128, help="five models share the GPU's memory")
    add("--first-epoch-mb", type=float, default=2000, help="of temporary copies of the images")
    add("--rounds", type=int, default=5)
    add("--seconds", type=float, default=1.5, help="the length of a turn")
    add("--patience", type=float, default=90, help="seconds of silence that fail a contestant")
    add("--json", action="store_true", help="the tables then go to standard error")
    options = parser.parse_args()
    if options.folder is not None and not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    # Stopped contestants would outlive us, and keep their GPU memory.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FEEDLINE_CACHE_DIR"] = f"{scratch}/cache"
        try:
            gpu = _core.gpu_name(0) if options.device == "cuda" else None
            if made_up := options.folder is None:
                options.folder = Path(scratch, "images")
                options.folder.mkdir()
                make_images(options.folder)
            results = measure(options, gpu, made_up)
        except (fl.Error, subprocess.CalledProcessError) as error:
            sys.exit(str(error))
    if options.json:
        print(json.dumps(results, indent=2))
    return 1 if any(result["failed"] for result in results["contests"].values()) else 0


if __name__ == "__main__":
    sys.exit(main())
