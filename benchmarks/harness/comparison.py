"""Picks each peer's best set-up, races the field, and reports the result."""

import argparse
import contextlib
import json
import statistics
import sys
from pathlib import Path
from typing import Any

from benchmarks.harness.process import Contestant, Turn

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
    name: str,
    python: Path,
    script: str,
    job: dict[str, Any],
    setups: list[dict[str, Any]],
    running: contextlib.ExitStack,
) -> tuple[str, Contestant]:
    field = {}
    for setup in setups:
        contestant = Contestant(python, script, job | setup)
        field[json.dumps(setup)] = running.enter_context(contextlib.closing(contestant))
    if len(field) == 1:
        return field.popitem()
    turns = take_turns(field, TRIAL_ROUNDS, TRIAL_SECONDS)
    for setup, taken in turns.items():
        print(f"  trial: {name} {setup}: {median_rate(taken):.0f}", file=sys.stderr)
    best = max(turns, key=lambda setup: median_rate(turns[setup]))
    return best, field[best]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--peers-dir", type=Path, default=Path(__file__).parents[2] / "build/peers")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=3.0, help="the length of a turn")
    parser.add_argument("--json", action="store_true")


def race(
    field: dict[str, Contestant], setups: dict[str, str], options: argparse.Namespace
) -> list[dict[str, Any]]:
    """A row for each contestant. The peers are those in `setups`."""
    turns = take_turns(field, options.rounds, options.seconds)
    fastest = max(setups or turns, key=lambda name: median_rate(turns[name]))
    return summarize(field, setups, turns, turns[fastest])


def summarize(
    field: dict[str, Contestant],
    setups: dict[str, str],
    turns: dict[str, list[Turn]],
    baseline: list[Turn],
) -> list[dict[str, Any]]:
    """Ratios are taken within each round, so that the machine's drift cancels."""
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
        f"| {pipeline} | version | samples/s | samples/CPU-s | peak MB | x fastest peer (range) |",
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


def report(results: dict[str, list[dict[str, Any]]], options: argparse.Namespace) -> None:
    if options.json:
        print(json.dumps(results, indent=2))
    else:
        print("\n".join(table(pipeline, rows) for pipeline, rows in results.items()))
