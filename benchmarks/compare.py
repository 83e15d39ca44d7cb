"""Measures feedline beside DALI, tf.data and torchvision, on the same files and cores."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from arena import Contestant, Turn
from peers import PEERS, Peer

TRIAL_SECONDS = 2.0
TRIAL_ROUNDS = 2


def take_turns(field: dict[str, Contestant], rounds: int, seconds: float) -> dict[str, list[Turn]]:
    turns: dict[str, list[Turn]] = {name: [] for name in field}
    for _ in range(rounds):
        for name, contestant in field.items():
            turns[name].append(contestant.take_turn(seconds))
    return turns


def median_rate(turns: list[Turn]) -> float:
    return statistics.median(turn.images_per_second for turn in turns)


def best_setup(
    peer: Peer,
    python: Path,
    job: dict[str, Any],
    setups: list[dict[str, Any]],
    running: contextlib.ExitStack,
) -> tuple[str, Contestant]:
    field = {}
    for setup in setups:
        contestant = Contestant(python, peer.script, job | setup)
        field[json.dumps(setup)] = running.enter_context(contextlib.closing(contestant))
    if len(field) == 1:
        return field.popitem()
    turns = take_turns(field, TRIAL_ROUNDS, TRIAL_SECONDS)
    for setup, taken in turns.items():
        print(f"  trial: {peer.name} {setup}: {median_rate(taken):.0f}", file=sys.stderr)
    best = max(turns, key=lambda setup: median_rate(turns[setup]))
    return best, field[best]


def enter_feedline(
    job: dict[str, Any], cores: int, dct_scaling: bool, running: contextlib.ExitStack
) -> dict[str, Contestant]:
    scratch = running.enter_context(tempfile.TemporaryDirectory())
    variables = {"FEEDLINE_CACHE_DIR": scratch}
    index = [sys.executable, "-m", "feedline", "index", job["folder"]]
    subprocess.run(index, env=os.environ | variables, stdout=sys.stderr, check=True)
    entries: dict[str, dict[str, Any]] = {
        "feedline": {},
        "feedline, 1 thread": {"threads": 1},
        "feedline, first epoch": {"first_epoch": True},
    }
    if dct_scaling:
        entries["feedline, DCT scaling"] = {"dct_scaling": True}
    usual = job | {"threads": cores, "first_epoch": False, "dct_scaling": False, "scratch": scratch}
    field = {}
    for name, changes in entries.items():
        contestant = Contestant(Path(sys.executable), "run_feedline.py", usual | changes, variables)
        field[name] = running.enter_context(contextlib.closing(contestant))
    return field


def compare(options: argparse.Namespace, pipeline: str) -> list[dict[str, Any]]:
    cores = len(os.sched_getaffinity(0))
    job = {"folder": str(options.folder), "pipeline": pipeline, "batch_size": options.batch_size}
    earlier = json.loads(options.setups.read_text()).get(pipeline, []) if options.setups else []
    setups = {}
    with contextlib.ExitStack() as running:
        field = enter_feedline(job, cores, options.dct_scaling, running)
        for peer in (PEERS[key] for key in options.peers):
            python = peer.install(options.peers_dir)
            chosen = [json.loads(row["setup"]) for row in earlier if row["loader"] == peer.name]
            choices = chosen or peer.setups(pipeline, cores)
            setups[peer.name], field[peer.name] = best_setup(peer, python, job, choices, running)
        turns = take_turns(field, options.rounds, options.seconds)

    # Ratios are taken within each round, so that the machine's drift cancels.
    baseline = turns[max(setups or turns, key=lambda name: median_rate(turns[name]))]
    rows = []
    for name, taken in turns.items():
        pairs = zip(taken, baseline, strict=True)
        ratios = [ours.images_per_second / theirs.images_per_second for ours, theirs in pairs]
        rows.append(
            {
                "loader": name,
                "version": field[name].version,
                "setup": setups.get(name),
                "images_per_second": median_rate(taken),
                "images_per_cpu_second": statistics.median(t.images_per_cpu_second for t in taken),
                "peak_memory_mb": max(turn.memory_mb for turn in taken),
                "ratio": statistics.median(ratios),
                "lowest_ratio": min(ratios),
                "highest_ratio": max(ratios),
            }
        )
    return rows


def table(pipeline: str, rows: list[dict[str, Any]]) -> str:
    lines = [
        f"| {pipeline} | version | images/s | images/CPU-s | peak MB | x fastest peer (range) |",
        "|---|---|--:|--:|--:|--:|",
    ]
    lines += [
        "| {loader} | {version} | {images_per_second:,.0f} | {images_per_cpu_second:,.0f} | "
        "{peak_memory_mb:,.0f} | {ratio:.2f} ({lowest_ratio:.2f} to {highest_ratio:.2f}) |".format(
            **row
        )
        for row in rows
    ]
    setups = [f"{row['loader']}: {row['setup']}" for row in rows if row["setup"]]
    return "\n".join([*lines, "", *setups, ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="JPEGs in class folders")
    parser.add_argument(
        "--pipelines", nargs="+", choices=["train", "val"], default=["train", "val"]
    )
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--peers-dir", type=Path, default=Path(__file__).parents[1] / "build/peers")
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=3.0, help="the length of a turn")
    parser.add_argument("--dct-scaling", action="store_true", help="time that approximation too")
    parser.add_argument("--setups", type=Path, help="skip the trials: use this --json result's")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")

    results = {pipeline: compare(options, pipeline) for pipeline in options.pipelines}
    if options.json:
        print(json.dumps(results, indent=2))
    else:
        print("\n".join(table(pipeline, rows) for pipeline, rows in results.items()))


if __name__ == "__main__":
    main()
