"""The options, the measurement and the output of a suite that compares feedline with CPU peers."""

import argparse
import contextlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.harness.comparison import Candidate, Comparison, Row, Setup, fastest, setup_lines
from benchmarks.harness.environments import DEFAULT_PEERS_FOLDER, PEERS, peer_python
from benchmarks.harness.system import exit_on_sigterm
from benchmarks.harness.tables import markdown_table

_COLUMNS = {
    "version": "{version}",
    "samples/s": "{images_per_second:,.0f}",
    "samples/CPU-s": "{images_per_cpu_second:,.0f}",
    "peak MB": "{peak_memory_mb:,.0f}",
    "x fastest peer (range)": "{ratio:.2f} ({lowest_ratio:.2f} to {highest_ratio:.2f})",
}


def add_arguments(parser: argparse.ArgumentParser, peers: Sequence[str]) -> None:
    add = parser.add_argument
    add("--peers", nargs="*", choices=peers, default=peers)
    add("--peers-dir", type=Path, default=DEFAULT_PEERS_FOLDER, help="where they are installed")
    add("--rounds", type=int, default=7)
    add("--seconds", type=float, default=3.0, help="the length of a turn")
    add("--json", action="store_true")


def compare_with_peers(
    job: Mapping[str, Any],
    family: str,
    peer_setups: Mapping[str, Sequence[Setup]],
    options: argparse.Namespace,
    feedline_setups: Mapping[str, Setup] | None = None,
) -> list[Row]:
    """Returns a row for feedline and for each peer, with ratios to the fastest peer.

    `peer_setups` has the set-ups to try for each key of `PEERS` that can run the job. That peer's
    module is `benchmarks.peers.FAMILY_KEY`. `feedline_setups` has one entry for each row of
    feedline's. `job["scratch"]` is a temporary folder, which also serves as feedline's cache.
    """
    exit_on_sigterm()
    keys = [key for key in options.peers if key in peer_setups]
    with contextlib.closing(Comparison(job, {"FEEDLINE_CACHE_DIR": job["scratch"]})) as comparison:
        for name, setup in (feedline_setups or {"feedline": {}}).items():
            comparison.add(Candidate(name, "cpu_feedline", [setup]))
        for key in keys:
            python = peer_python(key, options.peers_dir)
            comparison.add(Candidate(PEERS[key].name, f"{family}_{key}", peer_setups[key], python))
        turns = comparison.run(options.rounds, options.seconds)
        peers = [PEERS[key].name for key in keys]
        return comparison.rows(turns, fastest(turns, peers or turns), peers)


def print_results(results: Mapping[str, list[Row]], options: argparse.Namespace) -> None:
    if options.json:
        print(json.dumps(results, indent=2))
        return
    for title, rows in results.items():
        cells = ([row["loader"], *(x.format(**row) for x in _COLUMNS.values())] for row in rows)
        print(markdown_table([title, *_COLUMNS], cells), "", *setup_lines(rows), "", sep="\n")
