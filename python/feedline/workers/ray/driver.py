"""Runs Ray's driver in a child process, since Ray kills a driver that loses its node or head."""

import contextlib
import itertools
import mmap
import os
import pickle
import queue
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline import _core
from feedline.errors import DeviceError
from feedline.workers.ray.messages import ClusterInfo, SharedReply, send

# Samples come through shared memory, which takes one copy where the socket would take two. With
# several buffers, the driver fills one while the trainer reads another.
_BUFFERS = 4
_POLL_SECONDS = 1.0
_EXIT_SECONDS = 5.0
# The kernel kills the process when the thread that started it ends (PR_SET_PDEATHSIG), which works
# even if Ray hangs, or if a fork of the trainer keeps the socket open.
_PROGRAM = """
import ctypes, os, signal, sys
ctypes.CDLL(None).prctl(1, int(signal.SIGKILL), 0, 0, 0)
if os.getppid() == int(sys.argv[1]):
    sys.path[:] = sys.argv[3:]
    from feedline.workers.ray.driver_process import main
    main(*map(int, sys.argv[2].split()))
"""
_VARIABLES = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_AUTO_CONNECT": "0"}


class Driver:
    """The trainer's handle on the driver process. Only `wait` and `close` block.

    The commands are the methods of `driver_process._Actors`.
    """

    def __init__(self, cluster: ClusterInfo, timeout: float) -> None:
        """Starts the process. If it is silent for `timeout` seconds, it counts as lost."""
        self.cluster = cluster
        self.timeout = timeout
        self.is_attached = False
        # Why the process has failed, or None while it works.
        self.failure: str | None = None
        # The actors that were waiting for cluster resources at the last poll.
        self.pending: set[int] = set()
        self._process: subprocess.Popen[bytes] | None = None
        self._outbox: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._callbacks: dict[int, Callable[[Any], object]] = {}
        self._call_numbers = itertools.count()
        self._maps: dict[int, mmap.mmap] = {}
        self._asked_at = time.monotonic()
        self._has_answered = threading.Event()
        self._outbox.put(cluster)
        self._thread = threading.Thread(target=self._run, name="feedline ray replies", daemon=True)
        self._thread.start()

    def tell(self, command: str, *arguments: Any) -> None:
        """Sends a command that has no reply."""
        self._outbox.put((command, *arguments))

    def ask(self, command: str, *arguments: Any, then: Callable[[Any], object]) -> None:
        """Sends a command. `then` gets the reply on another thread, and must not keep an array."""
        number = next(self._call_numbers)
        self._callbacks[number] = then
        self.tell(command, number, *arguments)

    def poll(self) -> None:
        """Refreshes `pending`, and detects a process that hangs. Call it often."""
        seconds = time.monotonic() - self._asked_at
        if not self._has_answered.is_set():
            if seconds > self.timeout:
                self._fail(f"Ray has been silent for {self.timeout:g} s")
        elif seconds > _POLL_SECONDS:
            self._ask_for_pending()

    def wait(self) -> None:
        """Waits until the commands so far are done. Raises DeviceError if the process is lost."""
        try:
            self._wait_for_answer()
            self._ask_for_pending()
            self._wait_for_answer()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Waits for the process to end, and kills it if it does not."""
        self._outbox.put(None)
        if self.is_attached:
            self._thread.join(_EXIT_SECONDS)
        self._fail("The loader is closed")
        self._thread.join(_EXIT_SECONDS)

    def _wait_for_answer(self) -> None:
        while self.failure is None and not self._has_answered.wait(0.05):
            self.poll()
        if self.failure is not None:
            raise DeviceError(
                f"Ray: no cluster answers at {self.cluster.address!r}. Join this machine to one "
                f"with `ray start`, give address=, or call ray.init() first. {self.failure}"
            )

    def _ask_for_pending(self) -> None:
        def note(pending: set[int]) -> None:
            self.pending = pending
            self._has_answered.set()

        self._has_answered.clear()
        self._asked_at = time.monotonic()
        self.ask("list_pending", then=note)

    def _fail(self, reason: str) -> None:
        self.failure = self.failure or reason
        if self._process is not None:
            self._process.kill()

    def _run(self) -> None:
        try:
            with contextlib.ExitStack() as stack:
                self._serve(stack)
        except Exception as error:
            self.failure = self.failure or f"Ray's driver cannot run: {error!r}"
        finally:
            self._callbacks.clear()
            self._maps.clear()

    def _serve(self, stack: contextlib.ExitStack) -> None:
        buffers = []
        for _ in range(_BUFFERS):
            buffers.append(_core.memfd_create("feedline-ray"))
            stack.callback(os.close, buffers[-1])
        ours, theirs = map(stack.enter_context, socket.socketpair())
        with theirs:
            process = self._process = stack.enter_context(_spawn([theirs.fileno(), *buffers]))
        sender = threading.Thread(
            target=self._send_all, args=[ours], name="feedline ray commands", daemon=True
        )
        stack.callback(process.kill)
        # The driver was failed or closed before there was a process to kill.
        if self.failure is not None:
            return
        sender.start()
        try:
            with contextlib.suppress(EOFError, ConnectionError, pickle.UnpicklingError):
                self._receive_all(ours, buffers)
        finally:
            process.kill()
            self._outbox.put(None)
            sender.join()
        self._fail(f"Ray's driver has ended with status {process.wait()}")

    def _send_all(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError):
            for message in iter(self._outbox.get, None):
                send(connection, message)
            send(connection, None)

    def _receive_all(self, connection: socket.socket, buffers: list[int]) -> None:
        with connection.makefile("rb") as replies:
            if (problem := pickle.load(replies)) is not None:
                self._fail(problem)
                return
            self.is_attached = True
            self._has_answered.set()
            while True:
                number, reply = pickle.load(replies)
                then = self._callbacks.pop(number)
                if isinstance(reply, SharedReply):
                    then(self._view(buffers[reply.buffer], reply.size))
                    self.tell("free_buffer", reply.buffer)
                else:
                    then(reply)

    def _view(self, buffer: int, size: int) -> Any:
        if len(self._maps.get(buffer, b"")) < size:
            self._maps[buffer] = mmap.mmap(buffer, size, prot=mmap.PROT_READ)
        return np.frombuffer(self._maps[buffer], np.uint8, size)


def _spawn(descriptors: list[int]) -> "subprocess.Popen[bytes]":
    arguments = [str(os.getpid()), " ".join(map(str, descriptors)), *map(str, sys.path)]
    return subprocess.Popen(
        [sys.executable, "-c", _PROGRAM, *arguments],
        stdin=subprocess.DEVNULL,
        env=os.environ | _VARIABLES,
        pass_fds=descriptors,
        start_new_session=True,  # Shields it from Ctrl-C, which the trainer may survive.
    )
