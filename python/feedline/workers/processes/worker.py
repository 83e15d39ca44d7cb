"""The life of one worker process."""

import contextlib
import ctypes
import dataclasses
import functools
import io
import os
import sys
from typing import Any

from feedline import _core
from feedline.workers.callbacks import Callback, recent_cause
from feedline.workers.global_generators import Seeding
from feedline.workers.held_objects import HeldObjects, find_held_objects
from feedline.workers.processes.exceptions import pack_exception
from feedline.workers.processes.open_files import OpenFile, reopen

_is_worker = False
_inherited_streams: list[Any] = []  # Destroying one would flush it.


@dataclasses.dataclass
class WorkerSetup:
    """What every worker of one launcher starts from."""

    executor: _core.ProcessExecutor
    statuses: _core.ProcessStatuses
    callbacks: dict[Callback, HeldObjects]
    files: list[OpenFile]


def is_worker() -> bool:
    """Whether this process is a worker: one of ours, of PyTorch's `DataLoader`, or of a pool."""
    module = sys.modules.get("multiprocessing.process")
    return _is_worker or bool(module and module.current_process().daemon)


def run_worker(setup: WorkerSetup, number: int, socket: int) -> None:
    """Answers the trainer's requests, until it closes `socket`."""
    global _is_worker
    _is_worker = True
    reopen(setup.files)
    use_one_thread()
    for callback, held in setup.callbacks.items():
        callback.is_thread_safe = True  # There is only this thread.
        callback.seeding = Seeding(held.generators, functools.partial(_generators_in, callback))
        callback.failures.clear()
        for database in held.databases:
            database.execute("PRAGMA query_only = ON")  # Writing from a fork can corrupt it.
    # The queues and proxies of multiprocessing expect this of the processes that use them.
    if multiprocessing := sys.modules.get("multiprocessing.util"):
        multiprocessing._finalizer_registry.clear()
        multiprocessing._run_after_forkers()
    setup.executor.serve(setup.statuses, number, socket, _describe_cause, flush_output)
    if multiprocessing:
        multiprocessing._run_finalizers()


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):  # It is None, or closed.
            stream.flush()


def prepare_to_fork() -> None:
    """Runs in the trainer, just before it forks."""
    flush_output()  # Otherwise each worker would write what is buffered once more.
    # GNU OpenMP would wait in a fork for the threads that it has here. It starts them again itself.
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        libraries = {line.split(maxsplit=5)[-1].strip() for line in maps if "/libgomp" in line}
    for library in libraries:
        with contextlib.suppress(AttributeError, OSError):  # It is too old, or has been deleted.
            ctypes.CDLL(library).omp_pause_resource_all(1)


def reopen_output() -> None:
    """Runs first in a fork. Another thread may have held the lock of an inherited stream."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if type(stream) is io.TextIOWrapper:
            with contextlib.suppress(OSError, ValueError):
                arguments = stream.fileno(), "w", 1, stream.encoding, stream.errors
                setattr(sys, name, open(*arguments, closefd=False))  # noqa: SIM115
                _inherited_streams.append(stream)


def use_one_thread() -> None:
    """The workers fill the cores, and a thread pool that the trainer has used would hang here."""
    os.environ["OMP_NUM_THREADS"] = "1"
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    if set_opencv_threads := getattr(sys.modules.get("cv2"), "setNumThreads", None):
        set_opencv_threads(0)  # With 1, it would wait for the trainer's threads to end.


def _generators_in(callback: Callback) -> list[Any]:
    return find_held_objects(callback.subject).generators


def _describe_cause(reason: str) -> bytes:
    cause = recent_cause(reason)
    return b"" if cause is None else pack_exception(cause)
