"""Compares several loaders on one job, each with the fastest of its set-ups."""

import contextlib
import dataclasses
import json
import statistics
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.harness.process import DEFAULT_TIMEOUT, LoaderProcess, Turn, median_rate, rates
from benchmarks.harness.rounds import interleave, ratios

# Settings that are added to the job, such as the number of threads.
Setup = dict[str, Any]
# One loader's results, as the suites print them in JSON.
Row = dict[str, Any]
# A loader's name, and one of its set-ups as JSON.
_Key = tuple[str, str]

_TRIAL_ROUNDS = 2
# A loader that dies, hangs or cannot be started raises one of these.
_FAILURES = (RuntimeError, OSError, ValueError)


@dataclasses.dataclass(frozen=True)
class Candidate:
    """A loader to measure. `module` is the name of a module in `benchmarks.peers`.

    `variables` are added to its environment. `baseline` names a loader to compare it with.
    """

    name: str
    module: str
    setups: Sequence[Setup]
    python: str | Path = sys.executable
    variables: Mapping[str, str] = dataclasses.field(default_factory=dict)
    baseline: str | None = None


class Comparison:
    """Owns the loaders' processes, so it must be closed.

    With `keep_going`, a loader that fails is left out, and `failures` has the reason.
    """

    def __init__(
        self,
        job: Mapping[str, Any],
        variables: Mapping[str, str] | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        keep_going: bool = False,
    ) -> None:
        self.failures: dict[str, str] = {}
        self._job, self._variables, self._timeout = job, variables or {}, timeout
        self._keep_going = keep_going
        self._running: dict[_Key, LoaderProcess] = {}
        self._chosen: list[_Key] = []
        self._baselines: dict[str, str | None] = {}

    def add(
        self, *candidates: Candidate, trial_seconds: float = 2.0, start_together: bool = False
    ) -> None:
        """Starts every set-up of the candidates, and keeps the fastest of each in a short trial."""
        starts = [(candidate, setup) for candidate in candidates for setup in candidate.setups]
        if start_together:
            with ThreadPoolExecutor(len(starts)) as pool:
                keys = list(pool.map(lambda start: self._start(*start), starts))
        else:
            keys = [self._start(*start) for start in starts]

        names = [key[0] for key in keys if key in self._running]
        on_trial = [key for key in keys if names.count(key[0]) > 1]
        trials = self._take_turns(on_trial, _TRIAL_ROUNDS, trial_seconds)
        speed = {key: median_rate(turns) for key, turns in trials.items()}
        for (name, setup), rate in speed.items():
            print(f"  trial: {name} {setup}: {rate:.0f}", file=sys.stderr)

        for candidate in candidates:
            own = [key for key in keys if key[0] == candidate.name and key in self._running]
            own.sort(key=lambda key: speed.get(key, 0), reverse=True)
            self._chosen += own[:1]
            self._baselines[candidate.name] = candidate.baseline
            for key in own[1:]:
                self._running.pop(key).close()

    def setup_of(self, name: str) -> Setup:
        """Returns the set-up that `add` has kept for a loader."""
        return json.loads(dict(self._chosen)[name])

    def run(self, rounds: int, seconds: float) -> dict[str, list[Turn]]:
        """Returns the turns of every loader that lasted to the end, by its name."""
        turns = self._take_turns(self._chosen, rounds, seconds)
        return {name: taken for (name, _), taken in turns.items()}

    def rows(
        self, turns: Mapping[str, list[Turn]], reference: str | None, peers: Iterable[str]
    ) -> list[Row]:
        """Summarizes `run`. Ratios are to the loader `reference`. Only `peers` show a set-up."""
        setups, peers = dict(self._chosen), set(peers)
        rows = []
        for name, taken in turns.items():
            rows.append(
                {
                    "loader": name,
                    "version": self._running[name, setups[name]].version,
                    "setup": setups[name] if name in peers else None,
                    "images_per_second": median_rate(taken),
                    "images_per_cpu_second": statistics.median(turn.cpu_rate for turn in taken),
                    "peak_memory_mb": max(turn.peak_memory_mb for turn in taken),
                    **_summarize_ratios("ratio", taken, turns.get(reference)),
                    **_summarize_ratios("baseline_ratio", taken, turns.get(self._baselines[name])),
                }
            )
        return rows

    def close(self) -> None:
        while self._running:
            self._running.popitem()[1].close()

    def _start(self, candidate: Candidate, setup: Setup) -> _Key:
        key = candidate.name, json.dumps(setup)
        with self._catch_failure(key):
            self._running[key] = LoaderProcess(
                f"benchmarks.peers.{candidate.module}",
                {**self._job, **setup},
                candidate.python,
                {**self._variables, **candidate.variables},
                self._timeout,
            )
        return key

    def _take_turns(self, keys: list[_Key], rounds: int, seconds: float) -> dict[_Key, list[Turn]]:
        def take_turn(key: _Key) -> Turn | None:
            if key in self._running:
                with self._catch_failure(key):
                    return self._running[key].take_turn(seconds)
            return None

        turns = interleave(keys, take_turn, rounds)
        return {key: list(filter(None, turns[key])) for key in keys if key in self._running}

    @contextlib.contextmanager
    def _catch_failure(self, key: _Key) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            if not self._keep_going:
                raise
            print(f"  {' '.join(key)} failed: {error}", file=sys.stderr)
            self.failures[key[0]] = str(error).strip().rpartition("\n")[2]
            if key in self._running:
                self._running.pop(key).close()


def _summarize_ratios(key: str, turns: list[Turn], references: list[Turn] | None) -> Row:
    each = ratios(rates(turns), rates(references)) if references else []
    return {
        key: statistics.median(each) if each else None,
        f"lowest_{key}": min(each, default=None),
        f"highest_{key}": max(each, default=None),
    }


def fastest(turns: Mapping[str, list[Turn]], names: Iterable[str]) -> str | None:
    """Returns the name with the highest median rate, or None if none of them has turns."""
    measured = (name for name in names if name in turns)
    return max(measured, key=lambda name: median_rate(turns[name]), default=None)


def setups_in(rows: Iterable[Row], name: str) -> list[Setup]:
    """Returns the set-up that a peer had in earlier results, as a list of at most one."""
    return [json.loads(row["setup"]) for row in rows if row["loader"] == name]


def setup_lines(rows: Iterable[Row]) -> list[str]:
    return [f"{row['loader']}: {row['setup']}" for row in rows if row["setup"]]
