"""Keeps one job open on a number of actors, and replaces those that are lost."""

import dataclasses
import hashlib
import itertools
import math
import queue
import time
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from feedline import _core
from feedline.errors import ConfigError, DeviceError
from feedline.places import Ray
from feedline.workers.ray import actor, pickling
from feedline.workers.ray.cluster import find_cluster
from feedline.workers.ray.driver import Driver
from feedline.workers.ray.messages import Cause, Failure

_RENEW_SECONDS = actor.LEASE_SECONDS / 5
_RETRY_SECONDS = 1.0
_RETRY_REFUSED_SECONDS = 60.0
_REATTACH_SECONDS = 30.0
# Once one worker is up, startup waits this long for the others, which may never be scheduled.
_WAIT_FOR_ALL_SECONDS = 5.0
# With a fallback, startup waits at most this long for the cluster to schedule any worker.
_WAIT_FOR_RESOURCES_SECONDS = 10.0
_MIN_STUCK_SECONDS = 60.0
_CALLS_AT_ONCE = 64
_CLUSTER_LOST = "The cluster is lost; check that its head and this machine's node are up."


@dataclasses.dataclass
class WorkerState:
    """The state of one worker of the pool. It outlives the actor, which may be replaced."""

    number: int
    # The number by which the driver knows the current actor.
    actor: int | None = None
    is_up: bool = False
    # Whether the worker is up, but with an earlier version of the job.
    is_outdated: bool = False
    # Grows whenever the worker goes down or the job changes, so that stale replies are ignored.
    generation: int = 0
    # When to call the actor's `open` or `renew` next.
    next_call_at: float = 0
    node: str = ""
    key: int = 0  # A hash of the worker's "home", by which the engine assigns samples to it.
    least_request: int = 1


def attach(place: Ray) -> Driver:
    """Starts a driver, and waits until it has joined the cluster."""
    driver = Driver(find_cluster(place.address), max(place.timeout, _MIN_STUCK_SECONDS))
    driver.wait()
    return driver


class Pool:
    """Not thread-safe. The driver's thread only queues events, which `process_events` handles."""

    def __init__(
        self,
        place: Ray,
        source: Any,
        ops: Sequence[Any],
        settings: dict[str, Any] | None,
        uses_gpu: bool = False,
        driver: Driver | None = None,
    ) -> None:
        self.place = place
        self.workers: dict[int, WorkerState] = {}
        self.warnings: deque[str] = deque(maxlen=100)
        self.on_change: Callable[[WorkerState], None] = lambda worker: None
        self.on_event: Callable[[], None] = lambda: None
        self._source = source._native
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._client = uuid.uuid4().hex
        self._first_up = math.inf
        self._has_started = False
        self._last_refusal = ""
        self._bad_options: str | None = None
        self._actor_numbers = itertools.count()
        self._reattach_at = math.inf

        self._settings = settings
        self._describe_job(*pickling.pack(source, ops))
        self._options = {"num_gpus": 1} if uses_gpu else {}
        self._driver = driver or attach(place)
        self._began = time.monotonic()
        try:
            self._driver.tell("store", self._pickled)
            self.resize(place.workers if isinstance(place.workers, int) else 1)
            self.process_events()
            self._driver.wait()
            if self._bad_options is not None:
                raise ConfigError(f"Ray: it refuses options={place.options!r}: {self._bad_options}")
        except BaseException:
            self.close()
            raise

    def up(self) -> list[WorkerState]:
        return [worker for worker in self.workers.values() if worker.is_up]

    def has_started(self) -> bool:
        """Whether startup is over: all workers are up, or the wait for them has timed out."""
        now = time.monotonic()
        self._has_started |= (
            len(self.up()) == len(self.workers)
            or now - self._first_up > _WAIT_FOR_ALL_SECONDS
            or now - self._began > self.place.timeout
            or (
                self.place.fallback
                and now - self._began > _WAIT_FOR_RESOURCES_SECONDS
                and self._are_all_pending()
            )
        )
        return self._has_started

    def update(self, pickled: bytes, modules: dict[str, str]) -> None:
        """Sends the workers a newer copy of the source and the steps, if it differs."""
        if pickled == self._pickled:
            return
        self._describe_job(pickled, modules)
        # Use a new client name, so that no call can be answered from the old copy.
        self._job["replaces"], self._client = self._client, uuid.uuid4().hex
        self._driver.tell("store", pickled)
        for worker in self.workers.values():
            worker.is_outdated, worker.next_call_at = worker.is_up, 0
            worker.generation += 1

    def resize(self, count: int) -> None:
        for number in range(len(self.workers), count):
            self.workers[number] = WorkerState(number)
        while len(self.workers) > count:
            self._release(self.workers.popitem()[1])

    def process_events(self) -> None:
        """Handles queued replies, creates missing actors and renews leases. Call it often.

        Raises DeviceError if a worker refuses the job during startup.
        """
        while not self._events.empty():
            self._events.get()()
        if not self._ensure_driver():
            return
        now = time.monotonic()
        for worker in self.workers.values():
            if worker.next_call_at > now:
                continue
            worker.next_call_at = math.inf
            if worker.is_up and not worker.is_outdated:
                self.call(worker, "renew", then=self._deferred(self._on_renewed, worker))
            else:
                if worker.actor is None:
                    worker.actor = self._create_actor(worker.number)
                opened = self._deferred(self._on_opened, worker)
                self.call(
                    worker, "open", self._job | {"is_starting": not self._has_started}, then=opened
                )

    def call(
        self, worker: WorkerState, method: str, *arguments: Any, then: Callable[[Any], object]
    ) -> None:
        """Calls a method of the worker's actor. If the call fails, the worker is marked down.

        Otherwise `then` gets the result on the driver's thread. An array is valid only until `then`
        returns.
        """
        on_failure = self._deferred(self._on_failure, worker)

        def settle(result: Any) -> None:
            if isinstance(result, Failure) and result.cause is Cause.BAD_OPTIONS:
                self._bad_options = result.text
            try:
                has_failed = result is None or isinstance(result, Failure)
                (on_failure if has_failed else then)(result)
            except Exception as error:
                on_failure(Failure(Cause.OTHER, type(error).__name__))

        self._driver.ask("call", worker.actor, method, self._client, *arguments, then=settle)

    def replace_if_stuck(self, worker: WorkerState, silent_seconds: float) -> None:
        if worker.is_up and silent_seconds > self._driver.timeout:
            self.warnings.append(f"Ray: the worker on {worker.node} is stuck, and is replaced")
            self._driver.tell("kill", worker.actor)
            worker.actor = None
            self._mark_down(worker, 0)

    def failure(self) -> str:
        return f"Ray: no worker has answered for {self.place.timeout:g} s. {self.why_no_worker()}"

    def why_no_worker(self) -> str:
        return self._last_refusal or (
            f"Check `ray status` for a node with {self.place.cpus} free CPU. Loaders with one "
            "pool= share their workers"
        )

    def close(self) -> None:
        for worker in self.workers.values():
            self._mark_down(worker, math.inf)
        self.workers.clear()
        # Actors outside a named pool end with their driver.
        if self.place.pool is not None:
            self._driver.tell("leave_all", self._client)
        self._driver.close()

    def _describe_job(self, pickled: bytes, modules: dict[str, str]) -> None:
        identity = (self._source.size(), self._source.fingerprint())
        key = hashlib.sha256(pickled + repr((self._settings, identity, modules)).encode())
        self._pickled = pickled
        self._job: dict[str, Any] = {
            "key": key.hexdigest(),
            "source": identity,
            "settings": self._settings,
            "modules": modules,
            **actor.versions(),
        }

    def _ensure_driver(self) -> bool:
        """Returns whether the driver is attached. A lost one is replaced after a pause."""
        driver, now = self._driver, time.monotonic()
        driver.poll()
        if driver.failure is None:
            if driver.is_attached and self._last_refusal.startswith(_CLUSTER_LOST):
                self._last_refusal = ""
            return driver.is_attached
        if self._reattach_at == math.inf:
            self._reattach_at = now + _REATTACH_SECONDS
            self._last_refusal = f"{_CLUSTER_LOST} {driver.failure}"
            self._has_started = True
            for worker in self.workers.values():
                worker.actor = None
                self._mark_down(worker, 0)
        elif now > self._reattach_at:
            self._reattach_at = math.inf
            self._driver = Driver(driver.cluster, driver.timeout)
            self._driver.tell("store", self._pickled)
        return False

    def _are_all_pending(self) -> bool:
        return all(worker.actor in self._driver.pending for worker in self.workers.values())

    def _create_actor(self, number: int) -> int:
        place = self.place
        options = {"num_cpus": place.cpus, "scheduling_strategy": "SPREAD"} | self._options
        options |= dict(place.options or {}) | {"max_concurrency": _CALLS_AT_ONCE}
        if place.pool is not None:
            name = {"name": f"{place.pool}-{number}", "namespace": "feedline"}
            options |= name | {"get_if_exists": True, "lifetime": "detached"}
        actor_number = next(self._actor_numbers)
        self._driver.tell("create_actor", actor_number, options, place.cpus, place.pool is not None)
        return actor_number

    def _release(self, worker: WorkerState) -> None:
        self._mark_down(worker, math.inf)
        if worker.actor is not None and self.place.pool is None:
            self._driver.tell("kill", worker.actor)
        elif worker.actor is not None:
            self._driver.tell("leave", worker.actor, self._client)
        worker.actor = None

    def _deferred(
        self, action: Callable[[WorkerState, Any], None], worker: WorkerState
    ) -> Callable[[Any], None]:
        """Returns a callback that queues `action`, to run only in the current generation."""
        generation = worker.generation

        def post(value: Any) -> None:
            self._events.put(
                lambda: action(worker, value) if worker.generation == generation else None
            )
            self.on_event()

        return post

    def _on_opened(self, worker: WorkerState, reply: dict[str, Any]) -> None:
        worker.node = reply["node"]
        if "refusal" in reply:
            difference = (
                f": {self._describe_difference(reply['names'])}" if "names" in reply else ""
            )
            return self._on_refusal(worker, reply["refusal"] + difference)
        worker.key = int.from_bytes(hashlib.sha256(reply["home"].encode()).digest()[:8], "little")
        worker.is_up, worker.is_outdated, worker.least_request = True, False, reply["least_request"]
        worker.next_call_at = time.monotonic()
        self._first_up = min(self._first_up, worker.next_call_at)
        return self.on_change(worker)

    def _on_renewed(self, worker: WorkerState, problems: list[str]) -> None:
        worker.next_call_at = time.monotonic() + _RENEW_SECONDS
        self.warnings.extend(f"on {worker.node}: {problem}" for problem in problems)

    def _on_failure(self, worker: WorkerState, failure: Failure | None) -> None:
        if failure is None or failure.cause is Cause.UNREACHABLE:
            pass
        elif failure.cause is Cause.DIED:
            self._driver.tell("forget", worker.actor)
            worker.actor = None
        elif failure.cause is Cause.OTHER:
            self.warnings.append(f"Ray: a reply from {worker.node} is lost: {failure.text}")
        else:
            return self._on_refusal(worker, f"has failed: {failure.text}")
        return self._mark_down(worker, time.monotonic() + _RETRY_SECONDS)

    def _on_refusal(self, worker: WorkerState, reason: str) -> None:
        message = f"Ray: the worker on {worker.node or 'some node'} {reason}"
        if not self._has_started:
            raise DeviceError(message)
        # One bad machine that joins late must not end a long run.
        self.warnings.append(message + "; it is left out")
        self._last_refusal = message
        self._release(worker)
        worker.next_call_at = time.monotonic() + _RETRY_REFUSED_SECONDS

    def _mark_down(self, worker: WorkerState, next_call_at: float) -> None:
        worker.is_up, worker.is_outdated, worker.next_call_at = False, False, next_call_at
        worker.generation += 1
        self.on_change(worker)

    def _describe_difference(self, theirs: list[str]) -> str:
        """Says how the source differs from a worker's, whose samples are named `theirs`."""
        ours = _core.sample_names(self._source)
        for verb, names, others in [("lacks", ours, set(theirs)), ("also has", theirs, set(ours))]:
            if unmatched := [name for name in names if name not in others]:
                more = f" and {len(unmatched) - 1} more" if len(unmatched) > 1 else ""
                return f"it {verb} {unmatched[0]}{more}; give every node the same files"
        return "its samples have the same names, but other labels, sizes or contents"
