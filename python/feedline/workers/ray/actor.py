"""The Ray actor. It serves any number of loaders (clients), with one engine per distinct job."""

import contextlib
import dataclasses
import os
import pickle
import socket
import threading
import time
from typing import Any

import numpy as np
import ray

from feedline import _core
from feedline._operator import maps_in
from feedline.sources._datasets import python_datasets
from feedline.workers.global_generators import Seeding
from feedline.workers.held_objects import find_held_objects
from feedline.workers.ray import pickling

# A worker in a named pool drops a client that is silent for this long, and exits with its last one.
LEASE_SECONDS = 15.0
_MAX_RANKS = 4096


def versions() -> dict[str, object]:
    return {"stream version": _core.STREAM_VERSION, "message version": _core.PACKING_VERSION}


def _claim_local_rank(holder: socket.socket) -> int:
    """Returns the lowest rank that is free on this machine, and binds `holder` to reserve it."""
    for rank in range(_MAX_RANKS):
        with contextlib.suppress(OSError):
            holder.bind(f"\0feedline-worker-{rank}")
            return rank
    return os.getpid()


@dataclasses.dataclass
class _Session:
    source: Any
    ops: list[Any]  # Keeps the Maps alive, so that the engine can call them.
    engine: _core.RemoteWorker


class Worker:
    def __init__(self, threads: int, is_shared: bool) -> None:
        self._threads = threads
        self._rank_socket = socket.socket(socket.AF_UNIX)
        self._rank = _claim_local_rank(self._rank_socket)
        self._lock = threading.Lock()
        self._opening = threading.Lock()
        self._sessions: dict[str, _Session] = {}
        # For each client, its job's key and the time of its last call.
        self._clients: dict[str, tuple[str, float]] = {}
        self._needed_at = time.monotonic()
        if is_shared:
            itself = ray.get_runtime_context().current_actor
            threading.Thread(target=self._exit_when_unused, args=[itself], daemon=True).start()

    def open(self, client: str, job: dict[str, Any], pickled: bytes) -> dict[str, Any]:
        """Starts serving `job` for `client`.

        Returns the worker's "home" and "node", and either its "least_request" or a "refusal".
        """
        address = ray.util.get_node_ip_address()
        # A machine's caches outlive its actors. Samples are assigned by "home", so a replacement
        # with the same local rank gets the same samples.
        location: dict[str, Any] = {
            "home": f"{address} {self._rank}",
            "node": f"{socket.gethostname()} ({address})",
        }
        for name, version in versions().items():
            if job[name] != version:
                refusal = f"has {name} {version}, not {job[name]}; install the trainer's feedline"
                return location | {"refusal": refusal}
        with self._opening:
            try:
                session = self._sessions.get(job["key"]) or self._start(job, pickled)
            except Exception as error:
                return location | {"refusal": f"cannot start: {type(error).__name__}: {error}"}
            if differing := pickling.differing_modules(job["modules"]):
                names = ", ".join(differing)
                return location | {
                    "refusal": f"has other code in {names}; give every node the same"
                }
            source = session.source._native
            if (source.size(), source.fingerprint()) != job["source"]:
                samples = {"names": _core.sample_names(source)} if job["is_starting"] else {}
                return location | {"refusal": "has another source"} | samples
            with self._lock:
                self._sessions[job["key"]] = session
                self._clients[client] = (job["key"], time.monotonic())
                self._clients.pop(job.get("replaces", ""), None)
            self._drop_unused_sessions()
        return location | {"least_request": session.engine.least_request()}

    # `answer` and `renew` return None if the client must call `open` again.

    def answer(self, client: str, request: bytes) -> Any:
        session = self._session_of(client)
        if session is None:
            return None
        return session.engine.answer(np.frombuffer(request, np.uint8))

    def renew(self, client: str) -> list[str] | None:
        """Renews the client's lease, and returns any warnings for the user."""
        if (session := self._session_of(client)) is None:
            return None
        return session.engine.problems()

    def close(self, client: str) -> None:
        with self._lock:
            self._clients.pop(client, None)
            self._needed_at = 0

    def _start(self, job: dict[str, Any], pickled: bytes) -> _Session:
        source, ops = pickle.loads(pickled)
        callbacks = [dataset._callbacks["read"] for dataset in python_datasets(source)]
        for callback in (*callbacks, *(step._callback for step in maps_in(ops))):
            if not callback.is_thread_safe:
                callback.seeding = Seeding(find_held_objects(callback.subject).generators)
        native, natives, settings = source._native, [op._native for op in ops], job["settings"]
        if settings is None:  # The client is `prepare`, whose samples are finished records.
            native, natives, settings = _core.record_source(native, natives), [], {"batch_size": 1}
        engine = _core.RemoteWorker(native, natives, settings | {"threads": self._threads})
        return _Session(source, ops, engine)

    def _session_of(self, client: str) -> _Session | None:
        with self._lock:
            if client not in self._clients:
                return None
            key, _ = self._clients[client]
            self._clients[client] = (key, time.monotonic())
            return self._sessions[key]

    def _exit_when_unused(self, itself: Any) -> None:
        while self._is_needed():
            time.sleep(0.2)
        ray.kill(itself)

    def _is_needed(self) -> bool:
        now = time.monotonic()
        with self._lock:
            clients = self._clients.items()
            self._clients = {name: seen for name, seen in clients if now - seen[1] < LEASE_SECONDS}
            if self._opening.locked():
                self._needed_at = now
            is_needed = bool(self._clients) or now - self._needed_at < LEASE_SECONDS
        self._drop_unused_sessions()
        return is_needed

    def _drop_unused_sessions(self) -> None:
        with self._lock:
            in_use = {key for key, _ in self._clients.values()}
            unused = [self._sessions.pop(key) for key in self._sessions.keys() - in_use]
        del unused  # Destroyed outside the lock, since an engine waits for its threads.
