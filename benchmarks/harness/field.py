"""A field of contestants that goes on when one of them fails, since time on a GPU is dear."""

import dataclasses
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.harness import comparison as race
from benchmarks.harness.process import Contestant, Turn

_TRIAL_ROUNDS = 2
# What a contestant that dies, hangs or cannot be started comes to.
_FAILURES = (RuntimeError, OSError, ValueError, ZeroDivisionError)


@dataclasses.dataclass(frozen=True)
class Entry:
    name: str
    script: str
    setups: list[dict[str, Any]]
    python: Path = Path(sys.executable)
    is_peer: bool = False


class Field:
    """Contestants are keyed by their entry's name and their set-up, as JSON."""

    def __init__(self, job: dict[str, Any], patience_seconds: float) -> None:
        self.failures: dict[str, str] = {}
        self._job = job
        self._patience = patience_seconds
        self._running: dict[tuple[str, str], Contestant] = {}

    def start(self, entries: list[Entry]) -> None:
        """All at once, since most of that time goes into importing."""
        with ThreadPoolExecutor(sum(len(entry.setups) for entry in entries)) as pool:
            starts = [pool.submit(self._start, e, setup) for e in entries for setup in e.setups]
        keys = [start.result() for start in starts]
        self._running = {key: self._running[key] for key in keys if key in self._running}

    def keep_best_setups(self, seconds: float) -> None:
        names = [name for name, _ in self._running]
        rivals = [key for key in self._running if names.count(key[0]) > 1]
        turns = self._take_turns(rivals, _TRIAL_ROUNDS, seconds)
        rates = {key: race.median_rate(taken) for key, taken in turns.items()}
        for (name, setup), rate in rates.items():
            print(f"  trial: {name} {setup}: {rate:.0f}", file=sys.stderr)
            if (name, setup) != max(
                (key for key in rates if key[0] == name), key=rates.__getitem__
            ):
                self._running.pop((name, setup)).close()

    def race(self, rounds: int, seconds: float) -> dict[str, list[Turn]]:
        """The turns of those that lasted."""
        turns = self._take_turns(list(self._running), rounds, seconds)
        return {name: taken for (name, _), taken in turns.items()}

    @property
    def contestants(self) -> dict[str, Contestant]:
        return {name: contestant for (name, _), contestant in self._running.items()}

    @property
    def setups(self) -> dict[str, str]:
        return dict(self._running.keys())

    def close(self) -> None:
        while self._running:
            self._running.popitem()[1].close()

    def _start(self, entry: Entry, setup: dict[str, Any]) -> tuple[str, str]:
        key, job = (entry.name, json.dumps(setup)), self._job | setup
        try:
            self._running[key] = Contestant(entry.python, entry.script, job, None, self._patience)
        except _FAILURES as error:
            self._note_failure(key, error)
        return key

    def _take_turns(
        self, keys: list[tuple[str, str]], rounds: int, seconds: float
    ) -> dict[tuple[str, str], list[Turn]]:
        turns: dict[tuple[str, str], list[Turn]] = {key: [] for key in keys}
        for _ in range(rounds):
            for key in list(turns):
                try:
                    turns[key].append(self._running[key].take_turn(seconds))
                except _FAILURES as error:
                    self._note_failure(key, error)
                    del turns[key]
                    self._running.pop(key).close()
        return turns

    def _note_failure(self, key: tuple[str, str], error: Exception) -> None:
        print(f"  {' '.join(key)} failed: {error}", file=sys.stderr)
        self.failures[key[0]] = str(error).strip().rpartition("\n")[2]
