"""The options, the measurement and the output of a suite that compares feedline with CPU peers."""

import argparse
import contextlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.harness.comparison import Candidate, Comparison, Row, Setup, fastest, setup_lines
from benchmarks.harness.environments import DEFAULT_PEERS_FOLDER, PEERS, peer_python, peer_variables
from benchmarks.harness.system import CORES, exit_on_sigterm
from benchmarks.harness.tables import markdown_table
from benchmarks.harness.tuning import SavedSetups

_COLUMNS = {
    "version": "{version}",
    "samples/s": "{images_per_second:,.0f}",
    "samples/CPU-s": "{images_per_cpu_second:,.0f}",
    "peak MB": "{peak_memory_mb:,.0f}",
    "x fastest peer (range)": "{ratio:.2f} ({lowest_ratio:.2f} to {highest_ratio:.2f})",
}
_BASELINE_COLUMN = {
    "x baseline (range)": "{baseline_ratio:.2f} "
    "({lowest_baseline_ratio:.2f} to {highest_baseline_ratio:.2f})"
}
_TRIAL_SECONDS = 2.0


def add_arguments(parser: argparse.ArgumentParser, peers: Sequence[str]) -> None:
    add = parser.add_argument
    add("--peers", nargs="*", choices=peers, default=peers)
    add("--peers-dir", type=Path, default=DEFAULT_PEERS_FOLDER, help="where they are installed")
    add("--setups", type=Path, help="a JSON file that keeps the trials' winners for later runs")
    add("--rounds", type=int, default=7)
    add("--seconds", type=float, default=3.0, help="the length of a turn")
    add("--json", action="store_true")


def compare_with_peers(
    job: Mapping[str, Any],
    family: str,
    peer_setups: Mapping[str, Sequence[Setup]],
    options: argparse.Namespace,
    ours: Sequence[Candidate] = (Candidate("feedline", "cpu_feedline", [{}]),),
    baseline: str | None = None,
) -> list[Row]:
    """Returns a row for each of `ours` and for each peer, with ratios to the fastest peer.

    `peer_setups` has the set-ups to try for each key of `PEERS` that can run the job. That peer's
    module is `benchmarks.peers.FAMILY_KEY`. The peers are also compared with the loader `baseline`.
    `job["scratch"]` is a temporary folder, which also serves as feedline's cache.
    """
    exit_on_sigterm()
    keys = [key for key in options.peers if key in peer_setups]
    saved = SavedSetups(options.setups, {**job, "cores": CORES})
    with contextlib.closing(Comparison(job, {"FEEDLINE_CACHE_DIR": job["scratch"]})) as comparison:
        for candidate in ours:
            comparison.add(candidate)
        for key in keys:
            name, python = PEERS[key].name, peer_python(key, options.peers_dir)
            setups = saved.to_try(name, peer_setups[key])
            variables = peer_variables(key, options.peers_dir)
            peer = Candidate(name, f"{family}_{key}", setups, python, variables, baseline)
            comparison.add(peer, trial_seconds=min(options.seconds, _TRIAL_SECONDS))
            saved.save(name, comparison.setup_of(name))
        turns = comparison.run(options.rounds, options.seconds)
        peers = [PEERS[key].name for key in keys]
        return comparison.rows(turns, fastest(turns, peers or turns), peers)


def print_results(results: Mapping[str, list[Row]], options: argparse.Namespace) -> None:
    """A row may have, in place of figures, the reason why its loader was "skipped"."""
    if options.json:
        print(json.dumps(results, indent=2))
        return
    for title, rows in results.items():
        measured = [row for row in rows if "skipped" not in row]
        has_baseline = all(row["baseline_ratio"] for row in measured)
        columns = _COLUMNS | (_BASELINE_COLUMN if has_baseline else {})
        cells = ([row["loader"], *(x.format(**row) for x in columns.values())] for row in measured)
        skipped = [f"{row['loader']}: {row['skipped']}" for row in rows if "skipped" in row]
        table = markdown_table([title, *columns], cells)
        print(table, "", *setup_lines(measured), *skipped, "", sep="\n")
