"""The life of one worker process."""

import contextlib
import dataclasses
import os
import sys

from feedline import _core
from feedline.workers.callbacks import Callback, recent_cause
from feedline.workers.global_generators import Seeding
from feedline.workers.held_objects import HeldObjects
from feedline.workers.processes.exceptions import pack_exception
from feedline.workers.processes.open_files import OpenFile, reopen

_is_worker = False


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
        callback.seeding = Seeding(held.generators)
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


def use_one_thread() -> None:
    """The workers fill the cores, and a thread pool that the trainer has used would hang here."""
    os.environ["OMP_NUM_THREADS"] = "1"
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    if set_opencv_threads := getattr(sys.modules.get("cv2"), "setNumThreads", None):
        set_opencv_threads(0)  # With 1, it would wait for the trainer's threads to end.


def _describe_cause(reason: str) -> bytes:
    cause = recent_cause(reason)
    return b"" if cause is None else pack_exception(cause)
