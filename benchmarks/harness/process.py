"""Runs loaders in turns on the same cores.

Each contestant is a process group that loads batches for ever. All are stopped but the one whose
turn it is, so turns can be short and alternate, and nobody gains by prefetching off the clock.
"""

import contextlib
import dataclasses
import json
import math
import os
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

_CHECKOUT = Path(__file__).resolve().parents[2]
_WARM_UP_BATCHES = 8


@dataclasses.dataclass
class Turn:
    images_per_second: float
    images_per_cpu_second: float
    memory_mb: float


class Contestant:
    def __init__(
        self,
        python: Path,
        script: str,
        job: dict[str, Any],
        variables: dict[str, str] | None = None,
        patience_seconds: float = 300,
    ) -> None:
        self._patience = patience_seconds
        self._reports, writer = os.pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._unread = b""
        module = script if "." in script else f"benchmarks.peers.{script}"
        path = os.pathsep.join(filter(None, [str(_CHECKOUT), os.environ.get("PYTHONPATH")]))
        self._process = subprocess.Popen(
            [python, "-m", module, json.dumps(job | {"report_fd": writer})],
            pass_fds=[writer],
            stdout=self._log,
            stderr=self._log,
            env=os.environ | {"PYTHONPATH": path, "PYTHONSAFEPATH": "1"} | (variables or {}),
            start_new_session=True,
        )
        os.close(writer)
        try:
            lines: list[bytes] = []
            while len(lines) <= _WARM_UP_BATCHES:
                lines += self._read(self._patience, required=True)
            self.version = lines[0].decode()
            self._signal(signal.SIGSTOP)
        except BaseException:
            self.close()
            raise

    def take_turn(self, seconds: float) -> Turn:
        self._read(0)
        cpu_before = self._cpu_seconds()
        start = time.perf_counter()
        self._signal(signal.SIGCONT)
        images = 0
        # A turn ends on a batch, as the one before it did.
        while time.perf_counter() - start < seconds:
            images += sum(map(int, self._read(self._patience, required=True)))
        self._signal(signal.SIGSTOP)
        elapsed = time.perf_counter() - start
        cpu = self._cpu_seconds() - cpu_before  # In whole ticks, so it may be 0.
        return Turn(images / elapsed, images / cpu if cpu else math.inf, self._peak_mb())

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._signal(signal.SIGKILL)
        self._process.wait()
        os.close(self._reports)
        self._log.close()

    def _signal(self, number: int) -> None:
        os.killpg(self._process.pid, number)

    def _read(self, timeout: float, required: bool = False) -> list[bytes]:
        ready = select.select([self._reports], [], [], timeout)[0]
        data = os.read(self._reports, 1 << 16) if ready else b""
        if required and not data:
            self._log.seek(0)
            raise RuntimeError(f"{self._process.args} stopped:\n{self._log.read().decode()}")
        *lines, self._unread = (self._unread + data).split(b"\n")
        return lines

    def _members(self) -> list[Path]:
        members = []
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(ProcessLookupError):
                if os.getpgid(int(folder.name)) == self._process.pid:
                    members.append(folder)
        return members

    def _cpu_seconds(self) -> float:
        rows = [(m / "stat").read_text().rpartition(")")[2].split() for m in self._members()]
        return sum(int(row[11]) + int(row[12]) for row in rows) / os.sysconf("SC_CLK_TCK")

    def _peak_mb(self) -> float:
        """The main process's peak, and what its workers hold of their own now."""
        total = 0
        for member in self._members():
            main = int(member.name) == self._process.pid
            file, keys = ("status", "VmHWM") if main else ("smaps_rollup", "Private_")
            lines = (member / file).read_text().splitlines()
            total += sum(int(line.split()[1]) for line in lines if line.startswith(keys))
        return total * 1024 / 1e6
