"""The launcher: a fork of the trainer that forks the workers, and ends them."""

import contextlib
import gc
import os
import select
import signal
import socket
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterable
from typing import NoReturn

from feedline import _core
from feedline.errors import Error
from feedline.workers.callbacks import Callback
from feedline.workers.held_objects import HeldObjects
from feedline.workers.processes.open_files import list_open_files
from feedline.workers.processes.worker import (
    WorkerSetup,
    flush_output,
    prepare_to_fork,
    reopen_output,
    run_worker,
)

# How long the fork waits for loaders' threads to finish their samples.
_PAUSE_SECONDS = 0.5
# How long a worker that is told to end may take to finish its sample.
_GRACE_SECONDS = 1.0
_PARENT_CHECK_SECONDS = 0.5
# Terminals and schedulers send these to all of a job's processes.
_JOB_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
_NUMBER_BYTES = 4


def start_launcher(
    executor: _core.ProcessExecutor, workers: int, callbacks: dict[Callback, HeldObjects]
) -> threading.Thread:
    """Forks a launcher and connects `executor` to it. Returns a thread that ends when it does."""
    statuses, trainer = _core.ProcessStatuses(workers), os.getpid()

    def fork() -> int:
        prepare_to_fork()
        setup = WorkerSetup(executor, statuses, callbacks, list_open_files())

        def run() -> None:
            ours.close()
            _Launcher(setup, theirs, trainer).run()

        return _fork(run)

    try:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with ours, theirs:
            ours.setblocking(True)  # Whatever `socket.setdefaulttimeout` says.
            launcher = _core.with_threads_paused(fork, _PAUSE_SECONDS)
            reaper = threading.Thread(
                target=_reap, args=[launcher], name="feedline reaper", daemon=True
            )
            reaper.start()
            executor.connect(ours.detach(), statuses)
    except OSError as error:
        raise Error(f"Loader: cannot start worker processes: {error.strerror}") from error
    return reaper


class _Launcher:
    def __init__(self, setup: WorkerSetup, trainer_socket: socket.socket, trainer: int) -> None:
        self._setup = setup
        self._trainer_socket = trainer_socket
        self._trainer = trainer
        # The number and the socket of each worker, by its process id.
        self._workers: dict[int, tuple[int, socket.socket]] = {}
        self._wakeup, self._wakeup_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._poll = select.poll()

    def run(self) -> None:
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._wakeup_writer, warn_on_full_buffer=False)
        self._poll.register(self._wakeup, select.POLLIN)
        self._poll.register(self._trainer_socket, select.POLLIN)
        try:
            self._serve()
        finally:
            self._end_workers()

    def _serve(self) -> None:
        # The socket stays open after the trainer's death if another of its forks has a copy.
        while os.getppid() == self._trainer:
            if self._trainer_socket.fileno() not in self._wait(_PARENT_CHECK_SECONDS):
                continue
            message, descriptors, _, _ = socket.recv_fds(self._trainer_socket, _NUMBER_BYTES, 1)
            if not descriptors:
                return
            os.set_inheritable(descriptors[0], False)
            self._launch(int.from_bytes(message, sys.byteorder), descriptors[0])

    def _launch(self, number: int, descriptor: int) -> None:
        launcher, end = os.getpid(), socket.socket(fileno=descriptor)
        end.setblocking(True)  # Whatever `socket.setdefaulttimeout` says.

        def run() -> None:
            _core.end_with_parent()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for inherited in (self._trainer_socket, *(each for _, each in self._workers.values())):
                inherited.close()
            if os.getppid() == launcher:
                run_worker(self._setup, number, end.detach())

        self._workers[_fork(run)] = number, end

    def _wait(self, seconds: float) -> list[int]:
        """Waits for a message or a worker's end. Returns the descriptors that can be read."""
        ready = [descriptor for descriptor, _ in self._poll.poll(seconds * 1000)]
        if self._wakeup in ready:
            os.read(self._wakeup, 4096)
        while self._workers and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            number, end = self._workers.pop(ended[0])
            self._setup.statuses.record_end(number, ended[1])
            with end, contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        return ready

    def _end_workers(self) -> None:
        self._poll.unregister(self._trainer_socket)
        self._trainer_socket.close()
        for _, end in self._workers.values():
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._workers and (left := deadline - time.monotonic()) > 0:
            self._wait(left)
        for worker in self._workers:
            os.kill(worker, signal.SIGKILL)
        for worker in self._workers:
            os.waitpid(worker, 0)


def _fork(run: Callable[[], None]) -> int:
    """Calls `run` in a new process, and returns its id."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        # No handler of the trainer's may run in the child.
        signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, *_JOB_SIGNALS))
        with warnings.catch_warnings():
            # Python and JAX warn of locks that other threads hold. Ours hold none, and code that
            # uses JAX is not sent to workers by default.
            warnings.filterwarnings("ignore", r".*(multi-threaded, use of fork|os\.fork\(\) was)")
            child = os.fork()
        if child == 0:
            _run_child(run, mask)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return child


def _run_child(run: Callable[[], None], signal_mask: Iterable[int]) -> NoReturn:
    """Never returns to the trainer's code, and runs none of its exit handlers or finalizers."""
    status = 1
    try:
        gc.freeze()  # A collection would also copy every page that holds an object.
        reopen_output()
        _leave_signals_to_trainer()
        signal.pthread_sigmask(signal.SIG_SETMASK, signal_mask)
        run()
        status = 0
    except BaseException:
        traceback.print_exc()
        flush_output()
    finally:
        os._exit(status)


def _leave_signals_to_trainer() -> None:
    """The trainer may answer a signal by saving a checkpoint, or by training on for a while."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in _JOB_SIGNALS:
        if callable(signal.getsignal(number)):
            # Unlike SIG_IGN, this is not passed on to programs that the user's code runs.
            signal.signal(number, lambda *_: None)
            signal.siginterrupt(number, False)


def _reap(launcher: int) -> None:
    with contextlib.suppress(ChildProcessError):  # The program ignores SIGCHLD, or has waited.
        os.waitpid(launcher, 0)
