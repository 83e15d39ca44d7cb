"""Has a pool make the records of a prepared set. src/prepare/contractor.h is the other half."""

import concurrent.futures
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from feedline.errors import DeviceError
from feedline.places import Ray
from feedline.workers.ray.pool import Pool, WorkerState, attach

_TICK_SECONDS = 0.05
_CALLS_PER_WORKER = 2


class Contractor:
    """Many threads call it at once. It hires nobody until then, as the set may be finished."""

    def __init__(self, place: Ray, source: Any, ops: Sequence[Any]) -> None:
        self._driver = attach(place)  # Now, so that without a cluster nothing is written.
        self._place = place
        self._workers = place.workers if isinstance(place.workers, int) else place.max_workers
        self.calls = _CALLS_PER_WORKER * self._workers
        self._arguments = (place, source, ops, None)
        self._lock = threading.Lock()
        self._pool: Pool | None = None
        self._failure: str | None = None
        self._in_flight: Counter[int] = Counter()
        self._last_good = time.monotonic()
        self.warnings: set[str] = set()

    def __call__(self, first: int, count: int, must_stop: Callable[[], bool]) -> Any:
        """A node and its reply, None to have it done here, or a str that says what has failed."""
        while not must_stop():
            with self._lock:
                worker = self._choose()
                if self._failure is not None or self._pool is None:
                    return self._failure
                if worker is None and self._pool.has_started() and self._place.fallback:
                    why = self._pool.why_no_worker()
                    self.warnings.add(
                        f"Ray: no worker was left, so this machine did their part. {why}"
                    )
                    return None
                if worker is not None:
                    self._in_flight[worker.number] += 1
                    generation, future = worker.generation, _order(self._pool, worker, first, count)
            if worker is None:
                time.sleep(_TICK_SECONDS)
            elif (reply := self._await(worker, generation, future, must_stop)) is not None:
                self._last_good = time.monotonic()
                return worker.node, reply
        return None

    def close(self) -> None:
        if self._pool is not None:
            self.warnings.update(self._pool.warnings)
            self._pool.close()
        self._driver.close()

    def _choose(self) -> WorkerState | None:
        if self._failure is not None:
            return None
        try:
            if self._pool is None:
                self._pool = Pool(*self._arguments, driver=self._driver)
                self._pool.resize(self._workers)
                self._last_good = time.monotonic()
            self._pool.process_events()
        except Exception as error:
            self._failure = str(error) if isinstance(error, DeviceError) else f"Ray: {error!r}"
            return None
        workers = self._pool.up() if self._pool.has_started() else []
        silence = time.monotonic() - self._last_good
        if not workers and not self._place.fallback and silence > self._place.timeout:
            self._failure = self._pool.failure()
        return min(workers, key=lambda worker: self._in_flight[worker.number], default=None)

    def _await(
        self,
        worker: WorkerState,
        generation: int,
        future: concurrent.futures.Future[Any],
        must_stop: Callable[[], bool],
    ) -> Any:
        start = time.monotonic()
        while not concurrent.futures.wait([future], _TICK_SECONDS).done and not must_stop():
            with self._lock:
                self._choose()  # It renews the leases.
                if worker.generation != generation or self._pool is None:
                    break
                self._pool.replace_if_stuck(worker, time.monotonic() - start)
        with self._lock:
            self._in_flight[worker.number] -= 1
        return future.result() if future.done() else None


def _order(
    pool: Pool, worker: WorkerState, first: int, count: int
) -> concurrent.futures.Future[Any]:
    """If the call fails, the future is never done, and the seat goes down."""
    future: concurrent.futures.Future[Any] = concurrent.futures.Future()
    pool.call(
        worker, "make_records", first, count, then=lambda reply: future.set_result(reply.copy())
    )
    return future
