"""Measures the share of CPU time that is serial or under a shared lock.

benchmarks/micro/serial_time.cc does the counting, and says what each part is.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PARTS = ("consumer", "batch", "mutexes", "files", "mappings")

_CHECKOUT = Path(__file__).parents[2]
_KNOWN_SHARES = {"consumer": 0.02, "batch": 0.03, "mutexes": 0.05, "files": 0.0, "mappings": 0.0}
_TOLERANCE = 0.005


def is_preloaded() -> bool:
    return hasattr(ctypes.CDLL(None), "serial_time_start")


def run_again_preloaded() -> int:
    """Runs this program again with the counting library, and returns its exit code."""
    with tempfile.TemporaryDirectory() as folder:
        libraries = []
        for name in ("serial_time", "known_serial_time"):
            libraries.append(f"{folder}/{name}.so")
            flags = ["-std=c++20", "-O2", "-shared", "-fPIC", f"-I{_CHECKOUT}/src"]
            source = _CHECKOUT / f"benchmarks/micro/{name}.cc"
            compiler = os.environ.get("CXX", "c++")
            subprocess.run([compiler, *flags, source, "-o", libraries[-1], "-ldl"], check=True)
        variables = os.environ | {"LD_PRELOAD": ":".join(libraries)}
        return subprocess.run([sys.executable, *sys.orig_argv[1:]], env=variables).returncode


def start() -> None:
    """Starts a measurement, in which the calling thread is the consumer."""
    ctypes.CDLL(None).serial_time_start()


def shares() -> dict[str, float]:
    """Returns each part's share of the process's CPU time since `start`."""
    nanoseconds = (ctypes.c_int64 * (len(PARTS) + 1))()
    ctypes.CDLL(None).serial_time_read(nanoseconds)
    return {part: nanoseconds[i] / nanoseconds[len(PARTS)] for i, part in enumerate(PARTS)}


def check_on_known_workload(threads: int) -> dict[str, float]:
    """Returns the shares measured for a workload whose own are known. Exits if they differ."""
    start()
    ctypes.CDLL(None).run_known_workload(threads, 2000 // threads)
    measured = shares()
    if any(abs(measured[part] - share) > _TOLERANCE for part, share in _KNOWN_SHARES.items()):
        raise SystemExit(f"The measurement is off: it gives {measured} for {_KNOWN_SHARES}.")
    return measured
