"""Remembers the set-up that won each peer's trial, so that later runs can skip the trial."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.harness.comparison import Setup


class SavedSetups:
    """The winners for one job, in a JSON file that many jobs share. With no file, none is kept."""

    def __init__(self, file: Path | None, job: Mapping[str, Any]) -> None:
        self._file = file
        # The scratch folder is new in every run.
        self._job = ", ".join(f"{key}={job[key]}" for key in sorted(job) if key != "scratch")

    def to_try(self, peer: str, setups: Sequence[Setup]) -> Sequence[Setup]:
        """Returns the saved winner if it is still one of `setups`, and otherwise all of them."""
        winner = self._read().get(self._job, {}).get(peer)
        return [winner] if winner in setups else setups

    def save(self, peer: str, winner: Setup) -> None:
        if self._file:
            saved = self._read()
            saved.setdefault(self._job, {})[peer] = winner
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.write_text(json.dumps(saved, indent=2) + "\n")

    def _read(self) -> dict[str, dict[str, Setup]]:
        return json.loads(self._file.read_text()) if self._file and self._file.exists() else {}
