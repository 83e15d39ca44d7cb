"""What the profiler needs for a loader whose Python code runs in worker processes."""

import contextlib
import functools
import gc
import itertools
import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from feedline import _core
from feedline import ops as declared
from feedline._operator import Operator
from feedline._steps import placed_steps
from feedline.diagnosis import machine
from feedline.errors import Error
from feedline.loader import Loader
from feedline.workers.placement import Placement, place_code
from feedline.workers.processes.open_files import list_open_files, reopen
from feedline.workers.processes.worker import (
    flush_output,
    prepare_to_fork,
    reopen_output,
    use_one_thread,
)

_T = TypeVar("_T")
_PAUSE_SECONDS = 0.5


def placement_of(loader: Loader) -> Placement:
    return place_code(loader._source, loader.ops)


def is_processes(place: Any) -> bool:
    return isinstance(place, dict) and place["type"] == "Processes"


def host_ops(ops: Sequence[Operator]) -> list[Operator]:
    """Returns the steps without any `On`, except those that send them to worker processes."""
    result: list[Operator] = []
    for place, group in itertools.groupby(placed_steps(ops), lambda placed: placed[1]):
        steps = [step for step, _ in group]
        result += [declared.On(place, steps)] if is_processes(place) else steps
    return result


def descendants_cpu() -> float:
    """Returns the CPU time of all processes below this one, including those that have ended."""
    children: dict[int, list[tuple[int, int]]] = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):
        if words := machine._read(Path("/proc", name, "stat")).rpartition(")")[2].split():
            # The parent, and the user and system ticks of the process and of its reaped children.
            children.setdefault(int(words[1]), []).append((int(name), sum(map(int, words[11:15]))))
    found = children.pop(os.getpid(), [])
    for process, _ in found:
        found += children.pop(process, [])
    own = os.times()
    running = sum(ticks for _, ticks in found) / os.sysconf("SC_CLK_TCK")
    return running + own.children_user + own.children_system


def in_fork(function: Callable[[], _T]) -> _T:
    """Returns `function()`, as computed by a fork of this process.

    Code that is meant for workers must not run here: a file or a decoder that it opened and kept
    would be inherited by every later worker.
    """
    reading, writing = os.pipe()
    with open(reading, "rb") as reader:
        with open(writing, "wb") as writer:
            fork = functools.partial(_fork, function, writer)
            child = _core.with_threads_paused(fork, _PAUSE_SECONDS)
        try:
            packed = reader.read()
        finally:
            with contextlib.suppress(ChildProcessError):  # The program may ignore SIGCHLD.
                if os.waitpid(child, os.WNOHANG)[0] == 0:  # It works on if Ctrl-C was pressed.
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)
    if not packed:
        raise Error("profile: the process that was timing your Python code has died")
    result: _T | Exception = pickle.loads(packed)
    if isinstance(result, Exception):
        raise result
    return result


def _fork(function: Callable[[], object], writer: BinaryIO) -> int:
    prepare_to_fork()
    files = list_open_files()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python warns of other threads' locks. Ours hold none.
        if child := os.fork():
            return child
    try:
        # The code must find what it would in a worker.
        gc.freeze()
        reopen_output()
        reopen(files)
        use_one_thread()
        if multiprocessing := sys.modules.get("multiprocessing.util"):
            multiprocessing._run_after_forkers()
        try:
            result = function()
        except Exception as error:
            result = error
        flush_output()
        writer.write(pickle.dumps(result))
        writer.flush()
    finally:
        os._exit(0)
