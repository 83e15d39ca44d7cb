"""Runs a loader in a child process, which is paused except while it is being timed.

So several loaders can take short turns on the same cores, and none can prefetch between its turns.
"""

import contextlib
import dataclasses
import json
import math
import os
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from benchmarks.harness.system import child_environment

DEFAULT_TIMEOUT = 300.0
WARM_UP_BATCHES = 8


@dataclasses.dataclass(frozen=True)
class Turn:
    """One timed interval of one loader."""

    samples: int
    seconds: float
    cpu_seconds: float
    peak_memory_mb: float

    @property
    def rate(self) -> float:
        return self.samples / self.seconds

    @property
    def cpu_rate(self) -> float:
        """Samples per CPU second. CPU time comes in whole clock ticks, so it may be 0."""
        return self.samples / self.cpu_seconds if self.cpu_seconds else math.inf


def rates(turns: Iterable[Turn]) -> list[float]:
    return [turn.rate for turn in turns]


def median_rate(turns: Iterable[Turn]) -> float:
    return statistics.median(rates(turns))


class LoaderProcess:
    """A process group that runs `module`, which must call `child.report_batches`.

    The constructor waits for a few batches, and then pauses the group. A loader that exits, or is
    silent for `timeout` seconds, raises a RuntimeError that holds its output.
    """

    def __init__(
        self,
        module: str,
        job: Mapping[str, Any],
        python: str | Path = sys.executable,
        variables: Mapping[str, str] | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        self._timeout = timeout
        self._reports, writer = os.pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._partial_line = b""
        self._process = subprocess.Popen(
            [python, "-m", module, json.dumps({**job, "report_fd": writer})],
            pass_fds=[writer],
            stdout=self._log,
            stderr=self._log,
            env=child_environment(variables),
            start_new_session=True,
        )
        os.close(writer)
        try:
            lines: list[bytes] = []
            while len(lines) <= WARM_UP_BATCHES:
                lines += self._read_lines(wait=True)
            self.version = lines[0].decode()
            self._signal(signal.SIGSTOP)
        except BaseException:
            self.close()
            raise

    def take_turn(self, seconds: float) -> Turn:
        """Lets the loader run until its first batch after `seconds`."""
        self._read_lines(wait=False)  # Batches that were reported after the last turn don't count.
        cpu_before = self._cpu_seconds()
        start = time.perf_counter()
        self._signal(signal.SIGCONT)
        samples = 0
        # Each turn ends with a batch, so the next one starts at a batch boundary too.
        while not samples or time.perf_counter() - start < seconds:
            samples += sum(map(int, self._read_lines(wait=True)))
        self._signal(signal.SIGSTOP)
        elapsed = time.perf_counter() - start
        return Turn(samples, elapsed, self._cpu_seconds() - cpu_before, self._peak_memory_mb())

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._signal(signal.SIGKILL)
        self._process.wait()
        os.close(self._reports)
        self._log.close()

    def _signal(self, number: int) -> None:
        os.killpg(self._process.pid, number)

    def _read_lines(self, wait: bool) -> list[bytes]:
        ready = select.select([self._reports], [], [], self._timeout if wait else 0)[0]
        data = os.read(self._reports, 1 << 16) if ready else b""
        if wait and not data:
            self._log.seek(0)
            raise RuntimeError(f"{self._process.args!r} stopped:\n{self._log.read().decode()}")
        *lines, self._partial_line = (self._partial_line + data).split(b"\n")
        return lines

    def _members(self) -> list[Path]:
        """Returns the /proc folder of every process in the group."""
        members = []
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(ProcessLookupError):
                if os.getpgid(int(folder.name)) == self._process.pid:
                    members.append(folder)
        return members

    def _cpu_seconds(self) -> float:
        rows = [(m / "stat").read_text().rpartition(")")[2].split() for m in self._members()]
        return sum(int(row[11]) + int(row[12]) for row in rows) / os.sysconf("SC_CLK_TCK")

    def _peak_memory_mb(self) -> float:
        """Returns the main process's peak, plus the current private memory of its workers."""
        total = 0
        for member in self._members():
            is_main = int(member.name) == self._process.pid
            file, key = ("status", "VmHWM") if is_main else ("smaps_rollup", "Private_")
            lines = (member / file).read_text().splitlines()
            total += sum(int(line.split()[1]) for line in lines if line.startswith(key))
        return total * 1024 / 1e6
