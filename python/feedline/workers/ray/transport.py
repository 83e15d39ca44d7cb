"""Sends a loader's requests to the Ray workers, and their replies to the engine."""

import atexit
import functools
import os
import threading
import time
from collections.abc import Sequence
from typing import Any

from feedline import _core
from feedline._operator import maps_in
from feedline.errors import ConfigError, DeviceError
from feedline.places import Ray
from feedline.workers.ray import pickling
from feedline.workers.ray.autoscaler import Autoscaler
from feedline.workers.ray.driver import Driver
from feedline.workers.ray.pool import Pool, WorkerState

_TICK_SECONDS = 0.1
# Workers that are up but silent for this long cause a warning.
_SILENCE_SECONDS = 5.0


class RayTransport:
    """Runs a thread that moves messages between the engine and a `Pool`.

    It does not refer to the loader. The thread ends when the engine closes, which also happens when
    the loader is dropped.
    """

    def __init__(
        self,
        executor: _core.RemoteExecutor,
        spec: dict[str, Any],
        source: Any,
        ops: Sequence[Any],
        settings: dict[str, Any] | None,
        driver: Driver | None = None,
    ) -> None:
        """`settings` are a loader's, or None to have the workers make records for `prepare`."""
        self._executor = executor
        place = Ray._from_spec(spec)
        self._what_follows = "this machine makes the records"
        if settings is not None:
            self._what_follows = "the trainer makes all batches"
            # Only these affect a sample, so loaders that differ in others use one worker engine.
            kept = ("cache", "read_ahead", "gpu_memory", "index_file")
            settings = {key: settings[key] for key in kept}
            settings["batch_size"] = 1
        self._pool = Pool(place, source, ops, settings, spec.get("uses_gpu", False), driver)
        self._pool.on_change = self._report_state
        self._pool.on_event = executor.interrupt
        self.warnings = self._pool.warnings
        self._autoscaler = Autoscaler(place.max_workers) if place.workers == "auto" else None
        self._has_begun = self._is_lost = self._must_stop = False
        self._stale_because = ""
        self._last_good = self._last_bad = time.monotonic()
        self._worked = self._watched = 0.0
        self._stalled_since: dict[int, float] = {}
        self._process = os.getpid()
        self._pool_lock = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="feedline ray", daemon=True)
        atexit.register(self.close)
        self._thread.start()

    def close(self) -> None:
        """Frees the workers, and ends the driver's process."""
        self._must_stop = True
        if os.getpid() == self._process and threading.current_thread() is not self._thread:
            self._executor.interrupt()
            self._thread.join(timeout=10)

    def refresh(self, source: Any, ops: Sequence[Any]) -> None:
        """Before an epoch, sends the workers what the program has changed in its Python objects."""
        is_pure = source._native.is_pure() and all(step._pure for step in maps_in(ops))
        if is_pure or os.getpid() != self._process or not self._thread.is_alive():
            return
        try:
            packed = pickling.pack(source, ops)
        except ConfigError as error:
            # This need not be the user's error: the dataset may just have opened a file while it
            # made samples on the trainer.
            self._stale_because = f"{error}, so the workers' copy may be out of date"
            self._executor.interrupt()
            self._thread.join(timeout=10)
            return
        with self._pool_lock:
            self._pool.update(*packed)
        self._executor.interrupt()
        # A worker that takes longer refuses requests, and so counts as down until it is ready.
        deadline = time.monotonic() + self._pool.place.timeout
        while time.monotonic() < deadline and self._has_outdated_worker():
            time.sleep(0.005)

    def _has_outdated_worker(self) -> bool:
        with self._pool_lock:
            return any(worker.is_outdated for worker in self._pool.workers.values())

    def _run(self) -> None:
        try:
            self._serve()
        except Exception as error:
            message = str(error) if isinstance(error, DeviceError) else f"Ray: {error!r}"
            for number in self._pool.workers:
                self._executor.remove_worker(number)
            if self._has_begun and self._pool.place.fallback:
                self.warnings.append(f"{message}; {self._what_follows} from now on")
            else:
                self._executor.fail(message)
        finally:
            atexit.unregister(self.close)
            with self._pool_lock:
                self._pool.close()

    def _serve(self) -> None:
        executor = self._executor
        while (
            not self._must_stop and (requests := executor.await_requests(_TICK_SECONDS)) is not None
        ):
            if self._stale_because:
                raise DeviceError(self._stale_because)
            with self._pool_lock:
                self._send_requests(requests)

    def _send_requests(self, requests: list[tuple[int, int, bytes]]) -> None:
        pool, executor = self._pool, self._executor
        pool.process_events()
        for number, worker_number, message in requests:
            if (worker := pool.workers[worker_number]).is_up:
                deliver = functools.partial(executor.deliver, number)
                pool.call(worker, "answer", message, then=deliver)
        if not self._has_begun and pool.has_started():
            self._has_begun = True
            executor.begin()
        if self._has_begun and (not requests or time.monotonic() - self._watched > _TICK_SECONDS):
            self._watched = time.monotonic()
            self._check_workers(self._watched, **executor.load())

    def _report_state(self, worker: WorkerState) -> None:
        if worker.is_up:
            self._executor.add_worker(worker.number, worker.node, worker.key, worker.least_request)
        else:
            self._executor.remove_worker(worker.number)

    def _check_workers(self, now: float, waited: float, worked: float, stalled: list[int]) -> None:
        """Resizes the pool, replaces stuck workers, and warns or fails if none is answering."""
        pool, place = self._pool, self._pool.place
        if self._autoscaler:
            pool.resize(
                self._autoscaler.target_count(
                    len(pool.workers), len(pool.up()), now, waited, worked
                )
            )
        self._stalled_since = {number: self._stalled_since.get(number, now) for number in stalled}
        for worker in pool.up():
            pool.replace_if_stuck(worker, now - self._stalled_since.get(worker.number, now))
        if any(worker.number not in stalled for worker in pool.up()):
            # Workers that come up only to die again do not count.
            if worked > self._worked or now - self._last_bad > place.timeout:
                self._last_good = now
            self._worked, self._is_lost = worked, False
            return
        self._last_bad = now
        silence = now - self._last_good
        if not place.fallback and silence > place.timeout:
            self._executor.fail(pool.failure())
        elif place.fallback and not self._is_lost and (not pool.up() or silence > _SILENCE_SECONDS):
            self._is_lost = True
            self.warnings.append(
                f"Ray: no worker is left, so {self._what_follows}. {pool.why_no_worker()}"
            )
