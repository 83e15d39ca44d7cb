"""Facts about the machine and this process, and ways to start other Python processes."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CORES = len(os.sched_getaffinity(0))


def processor_name() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return name[1] if name else "unknown"


def memory_mb(key: str) -> float:
    """Returns this process's resident memory for "VmRSS", or the peak of it for "VmHWM"."""
    return int(Path("/proc/self/status").read_text().split(f"{key}:")[1].split()[0]) * 1024 / 1e6


def child_environment(variables: Mapping[str, str] | None = None) -> dict[str, str]:
    """Returns an environment in which any interpreter imports this checkout's benchmarks."""
    path = os.pathsep.join(filter(None, [str(CHECKOUT), os.environ.get("PYTHONPATH")]))
    # PYTHONSAFEPATH keeps packages in the current folder from shadowing ours.
    return {**os.environ, "PYTHONPATH": path, "PYTHONSAFEPATH": "1", **(variables or {})}


def measure_in_new_process(program: str, *arguments: object) -> list[float]:
    """Runs Python source in a fresh interpreter, and returns the numbers that it prints."""
    command = [sys.executable, "-c", program, *map(str, arguments)]
    printed = subprocess.check_output(command, env=child_environment())
    return [float(word) for word in printed.split()]


def locate_builds(baseline: str) -> None:
    """Says where the two builds of feedline are, and exits if `baseline` has none."""

    def locate(python: str) -> str:
        command = [python, "-c", "import feedline; print(feedline.__path__[0])"]
        return subprocess.check_output(command, env=child_environment(), text=True).strip()

    try:
        theirs, ours = locate(baseline), locate(sys.executable)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"--baseline must be an interpreter that has feedline: {error}")
    print(f"Baseline: {theirs}\nThis build: {ours}", file=sys.stderr)
    if theirs == ours:
        print("Both are the same package, so their ratios show only the noise.", file=sys.stderr)


def index_jpegs(folder: Path, cache_folder: str, python: str = sys.executable) -> None:
    """Fills the JPEG index, which is otherwise filled during the first epoch."""
    command = [python, "-m", "feedline", "index", str(folder)]
    environment = child_environment({"FEEDLINE_CACHE_DIR": cache_folder})
    subprocess.run(command, env=environment, stdout=sys.stderr, check=True)


def exit_on_sigterm() -> None:
    """Turns SIGTERM into a normal exit. Otherwise paused loader processes would be left behind."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
