"""The one thread on which a process runs users' code that is not thread-safe.

All loaders use the same thread, since two of them may hold one dataset, and any two datasets may
seed the same global random generator. A lock would not be enough: SQLite connections and the like
work only on the thread that opened them.
"""

import math
import os
import queue
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

# A call is assumed to be stuck if it has run this long and its loader is gone.
_STUCK_SECONDS = 10.0
# How long the idle thread stays when no loader holds it, as between the calls of `prepare`.
_LINGER_SECONDS = 0.1


class _Call:
    def __init__(self, owner: Hashable, function: Callable[[], Any]) -> None:
        self.owner = owner
        self.function = function
        self.caller = threading.get_ident()
        self.began = 0.0
        # Once the call has run this long, calls of other owners stop waiting for it.
        self.detach_after = math.inf
        self.result: Any = None
        self.error: BaseException | None = None
        self.done = threading.Lock()
        self.done.acquire()


class SerialThread:
    def __init__(self) -> None:
        self._users: set[int] = set()
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._calls: queue.SimpleQueue[_Call] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._running: _Call | None = None
        # For each owner with a detached call: that call, and then the calls that wait for it.
        self._detached: dict[Hashable, list[_Call]] = {}

    def run(self, owner: Hashable, function: Callable[[], Any]) -> Any:
        """Returns `function()`. Calls with one `owner` never overlap, even if one is detached."""
        if self.is_current():
            return function()
        call = _Call(owner, function)
        with self._lock:
            self._submit(call)
        while not call.done.acquire(timeout=1):
            running = self._running
            if running and running.owner != owner:
                self.detach_running_call(older_than=running.detach_after)
        if call.error:
            raise call.error
        return call.result

    def is_current(self) -> bool:
        return self._thread is not None and self._thread.ident == threading.get_ident()

    def callers(self) -> list[int]:
        """Returns the ids of the threads whose calls are running, and not just queued."""
        with self._lock:
            calls = [
                *(calls_of_owner[0] for calls_of_owner in self._detached.values()),
                self._running,
            ]
        return [call.caller for call in calls if call]

    def detach_running_call(self, older_than: float = 0) -> None:
        """Leaves the running call on its thread, and starts a new thread for other owners."""
        with self._lock:
            if self._running and time.monotonic() - self._running.began >= older_than:
                self._detached[self._running.owner] = [self._running]
                self._running = None
                self._start()

    def acquire(self, user: int) -> None:
        """Keeps the thread alive, once it has started, until `user` is released."""
        self._users.add(user)

    def release(self, user: int) -> None:
        """Undoes `acquire`. It takes no lock, since the garbage collector may call it anywhere."""
        self._users.discard(user)
        self.limit_running_call()

    def limit_running_call(self, seconds: float = _STUCK_SECONDS) -> None:
        """Lets other owners detach the running call after `seconds`: its loader may be gone."""
        if running := self._running:
            running.detach_after = min(running.detach_after, seconds)

    def _submit(self, call: _Call) -> None:
        self._calls.put(call)
        if self._thread is None:
            self._start()

    def _start(self) -> None:
        thread = threading.Thread(target=self._serve, name="feedline python", daemon=True)
        thread.start()
        self._thread = thread

    def _serve(self) -> None:
        while self._serve_one():
            pass

    def _serve_one(self) -> bool:
        """Runs or defers one call. Returns whether this thread should continue."""
        try:
            call = self._calls.get(timeout=_LINGER_SECONDS)
        except queue.Empty:
            with self._lock:
                if self._users or not self._calls.empty():
                    return True
                self._thread = None
                return False
        with self._lock:
            if call.owner in self._detached:
                self._detached[call.owner].append(call)
                return True
            call.began = time.monotonic()
            self._running = call
        try:
            call.result = call.function()
        except BaseException as error:
            call.error = error
        with self._lock:
            was_detached = self._running is not call
            if was_detached:
                for waiting in self._detached.pop(call.owner, [])[1:]:
                    self._submit(waiting)
            else:
                self._running = None
        call.done.release()
        return not was_detached


serial_thread = SerialThread()
