"""Starts and ends the worker processes of one loader."""

import os
import threading
from collections.abc import Sequence

from feedline import _core
from feedline._messages import redacted_cause
from feedline.errors import DataError, Error
from feedline.workers.callbacks import Callback
from feedline.workers.held_objects import HeldObjects
from feedline.workers.processes.exceptions import unpack_exception
from feedline.workers.processes.launcher import start_launcher

_LONGEST_END_SECONDS = 10.0


class ProcessPool:
    """Belongs to one engine in one process. The workers also end when that engine closes."""

    def __init__(self, executor: _core.ProcessExecutor) -> None:
        self._executor = executor
        self._process = os.getpid()
        self._reapers: list[threading.Thread] = []
        self.is_running = False

    def is_inherited(self) -> bool:
        """Whether this process is a fork of the pool's. No other method may be called then."""
        return os.getpid() != self._process

    def is_lost(self) -> bool:
        return self._executor.is_lost()

    def start(
        self, workers: int, datasets: Sequence[_core.Source], callbacks: dict[Callback, HeldObjects]
    ) -> None:
        """Replaces any workers by forks of this process as it is now."""
        self.stop()
        self._executor.take_work(list(datasets))
        self._reapers = [reaper for reaper in self._reapers if reaper.is_alive()]
        self._reapers.append(start_launcher(self._executor, workers, callbacks))
        self.is_running = True

    def stop(self) -> None:
        """Tells the workers to end. The batches that they are working on must be dropped."""
        self.is_running = False
        self._executor.disconnect()

    def leave_work_to_threads(self) -> None:
        self.stop()
        self._executor.take_no_work()

    def close(self) -> None:
        """Ends the workers, and waits until they are gone."""
        self.stop()
        for reaper in self._reapers:
            reaper.join(_LONGEST_END_SECONDS)

    def attach_cause(self, error: Error) -> None:
        """Gives `error` the exception that a worker has raised as its cause, if there is one."""
        reason = error.reason if isinstance(error, DataError) else str(error)
        if packed := self._executor.cause_of(reason):
            error.__cause__ = redacted_cause(unpack_exception(packed))
