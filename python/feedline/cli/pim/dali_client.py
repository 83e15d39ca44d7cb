"""Times DALI in a separate process, which runs dali.py."""

import contextlib
import importlib.util
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import feedline as fl
from feedline.cli.pim.cases import Samples


def find_dali() -> str | None:
    with contextlib.suppress(ImportError):
        if importlib.util.find_spec("nvidia.dali") is not None:
            return sys.executable
    return None


class Dali:
    def __init__(self, python: str, scratch: Path) -> None:
        self._inputs = scratch / "dali.npz"
        self._log = scratch / "dali.log"
        try:
            with self._log.open("w") as log:
                self._process = subprocess.Popen(
                    [python, Path(__file__).with_name("dali.py")],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    text=True,
                )
        except OSError as error:
            raise fl.ConfigError(f"--dali must be a Python interpreter; {error}") from None
        try:
            self.version: str = self._ask({})
        except fl.Error as error:
            self.close()
            raise fl.ConfigError(f"{error}; give --dali an interpreter that has it") from None

    def prepare(self, case: str, samples: Samples) -> str | None:
        """Builds DALI's pipeline for a case. Returns None, or the reason why there is none."""
        import numpy as np

        arrays: dict[str, Any] = {}
        for number in range(len(samples)):
            for name, value in samples[number].items():
                is_file = isinstance(value, bytes)
                arrays[f"{name} {number}"] = np.frombuffer(value, np.uint8) if is_file else value
        np.savez(self._inputs, anchors=ssd300_anchors(), **arrays)
        problem: str | None = self._ask({"case": case, "inputs": str(self._inputs)})
        return problem

    def time(self, seconds: float) -> float:
        """Runs the prepared pipeline for `seconds`, and returns its CPU seconds per sample."""
        return float(self._ask({"seconds": seconds}))

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _ask(self, request: dict[str, Any]) -> Any:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        with contextlib.suppress(BrokenPipeError, ValueError):
            print(json.dumps(request), file=self._process.stdin, flush=True)
            return json.loads(self._process.stdout.readline())
        last_line = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise fl.Error(f"DALI did not answer: {last_line or 'it gave no reason'}")


def ssd300_anchors() -> Any:
    """Returns the corners of SSD300's anchors, as fractions of the image's side.

    It recovers them from the offsets that MatchAnchors gives for a box that fills the image.
    """
    import numpy as np

    sample = {
        "image": np.zeros((300, 300, 1), np.uint8),
        "boxes": np.array([[0, 0, 300, 300]], np.float32),
        "labels": np.array([1]),
    }
    match = fl.MatchAnchors("ssd300", threshold=1e-6, weights=(1, 1, 1, 1))
    with fl.Loader([sample], [match], batch_size=1, world_size=1) as loader:
        shifts, stretches = np.hsplit(loader.peek()["boxes"][0], 2)
    sides = np.exp(-stretches)
    centres = 0.5 - shifts * sides
    return np.hstack([centres - sides / 2, centres + sides / 2])
