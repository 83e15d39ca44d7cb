"""Keeps one job open on a number of actors, and replaces those that are lost."""

import dataclasses
import functools
import hashlib
import math
import queue
import time
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import ray
from ray import cloudpickle
from ray.exceptions import (
    ActorDiedError,
    ActorUnschedulableError,
    OutOfMemoryError,
    RayActorError,
    RayTaskError,
    RuntimeEnvSetupError,
)

from feedline import _core
from feedline._ray import actor
from feedline._ray.cluster import attach
from feedline.errors import ConfigError, DeviceError
from feedline.places import Ray

_RENEW_SECONDS = actor.LEASE_SECONDS / 5
_RETRY_SECONDS = 1.0
_RETRY_REFUSED_SECONDS = 60.0
# Once one worker is up, the start waits this long for the others, which the cluster may not have.
_GATHER_SECONDS = 5.0
# With a fallback, it waits no longer than this for the cluster to find room for one.
_ROOM_SECONDS = 10.0
_LEAST_STUCK_SECONDS = 60.0
_CALLS_AT_ONCE = 64


@dataclasses.dataclass
class Seat:
    """A place in the pool, which one actor after another fills."""

    number: int
    handle: Any = None
    is_up: bool = False
    # Counts its falls, so that news of an earlier life is ignored.
    life: int = 0
    # When to open or renew it next.
    due: float = 0
    node: str = ""
    key: int = 0
    least_request: int = 1


class Pool:
    """One thread at a time may use it. Ray's threads only leave news for `tend`."""

    def __init__(
        self,
        place: Ray,
        source: Any,
        ops: Sequence[Any],
        settings: dict[str, Any] | None,
        uses_gpu: bool = False,
    ) -> None:
        self.place = place
        self.seats: dict[int, Seat] = {}
        self.warnings: deque[str] = deque(maxlen=100)
        self.on_change: Callable[[Seat], None] = lambda seat: None
        self.on_news: Callable[[], None] = lambda: None
        self._source = source._native
        self._news: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._client = uuid.uuid4().hex
        self._first_up = math.inf
        self._has_started = False
        self._last_refusal = ""

        pickled = _pickle(source, ops)
        identity = (self._source.size(), self._source.fingerprint())
        key = hashlib.sha256(pickled + repr((settings, identity)).encode()).hexdigest()
        self._job = {"key": key, "source": identity, "settings": settings} | actor.versions()
        self._options = {"num_gpus": 1} if uses_gpu else {}
        attach(place.address)
        self._began = time.monotonic()
        self._pickled = ray.put(pickled)
        self.resize(place.workers if isinstance(place.workers, int) else 1)
        try:
            self.tend()
        except (TypeError, ValueError) as error:
            raise ConfigError(f"Ray: it refuses options={place.options!r}: {error}") from error

    def up(self) -> list[Seat]:
        return [seat for seat in self.seats.values() if seat.is_up]

    def has_started(self) -> bool:
        """Whether all workers are up, or have had their time."""
        now = time.monotonic()
        self._has_started |= (
            len(self.up()) == len(self.seats)
            or now - self._first_up > _GATHER_SECONDS
            or now - self._began > self.place.timeout
            or (self.place.fallback and now - self._began > _ROOM_SECONDS and self._has_no_room())
        )
        return self._has_started

    def resize(self, count: int) -> None:
        for number in range(len(self.seats), count):
            self.seats[number] = Seat(number)
        while len(self.seats) > count:
            self._release(self.seats.popitem()[1])

    def tend(self) -> None:
        """Throws DeviceError if a worker refuses the job at the start, or Ray is shut down."""
        # Any call would otherwise start a cluster.
        if not ray.is_initialized():
            raise DeviceError("Ray: it has been shut down")
        while not self._news.empty():
            self._news.get()()
        now = time.monotonic()
        for seat in self.seats.values():
            if seat.due > now:
                continue
            seat.due = math.inf
            if seat.is_up:
                self.call(seat, "renew", then=self._later(self._renewed, seat))
            else:
                seat.handle = seat.handle or self._hire(seat.number)
                opened = self._later(self._opened, seat)
                self.call(
                    seat,
                    "open",
                    self._job | {"is_starting": not self._has_started},
                    self._pickled,
                    then=opened,
                )

    def call(
        self, seat: Seat, method: str, *arguments: Any, then: Callable[[Any], object]
    ) -> Future[Any]:
        """`then` gets the result, on a thread of Ray's. Without one, the seat goes down."""
        lose = self._later(self._lose, seat)

        def settle(future: Future[Any]) -> None:
            try:
                result = future.result()
                lose(None) if result is None else then(result)
            except Exception as error:
                lose(error)

        future: Future[Any] = getattr(seat.handle, method).remote(self._client, *arguments).future()
        future.add_done_callback(settle)
        return future

    def replace_if_stuck(self, seat: Seat, silent_seconds: float) -> None:
        if seat.is_up and silent_seconds > max(self.place.timeout, _LEAST_STUCK_SECONDS):
            self.warnings.append(f"Ray: the worker on {seat.node} is stuck, and is replaced")
            if ray.is_initialized():
                ray.kill(seat.handle)
            seat.handle = None
            self._mark_down(seat, 0)

    def failure(self) -> str:
        return f"Ray: no worker has answered for {self.place.timeout:g} s. {self.why_no_worker()}"

    def why_no_worker(self) -> str:
        return self._last_refusal or (
            f"Check `ray status` for a node with {self.place.cpus} free CPU. Loaders with one "
            "pool= share their workers"
        )

    def close(self) -> None:
        if self.place.pool is not None:
            # So that one which serves others is not taken for one that has never started.
            self._await([seat.handle for seat in self.seats.values() if not seat.is_up], "renew")
        handles = [self._release(seat) for seat in self.seats.values()]
        self.seats.clear()
        self._await(handles, "close")  # A call that is not yet sent would be lost at the exit.

    def _has_no_room(self) -> bool:
        return all(seat.handle and _is_pending(seat.handle) for seat in self.seats.values())

    def _await(self, handles: list[Any], method: str) -> None:
        if ray.is_initialized() and any(handles):
            calls = [getattr(handle, method).remote(self._client) for handle in handles if handle]
            ray.wait(calls, num_returns=len(calls), timeout=1, fetch_local=False)

    def _hire(self, number: int) -> Any:
        place = self.place
        options = {"num_cpus": place.cpus, "scheduling_strategy": "SPREAD"} | self._options
        options |= dict(place.options or {}) | {"max_concurrency": _CALLS_AT_ONCE}
        if place.pool is not None:
            name = {"name": f"{place.pool}-{number}", "namespace": "feedline"}
            options |= name | {"get_if_exists": True, "lifetime": "detached"}
        return _actor_class().options(**options).remote(place.cpus, place.pool is not None)

    def _release(self, seat: Seat) -> Any:
        """Returns the actor, if it may live on."""
        self._mark_down(seat, math.inf)
        if seat.handle is None or not ray.is_initialized():
            return None
        handle, seat.handle = seat.handle, None
        # One that has never started cannot end by itself. Any other loader asks for it anew.
        if self.place.pool is not None and not _is_pending(handle):
            handle.close.remote(self._client)
            return handle
        return ray.kill(handle)

    def _later(self, action: Callable[[Seat, Any], None], seat: Seat) -> Callable[[Any], None]:
        life = seat.life

        def post(value: Any) -> None:
            self._news.put(lambda: action(seat, value) if seat.life == life else None)
            self.on_news()

        return post

    def _opened(self, seat: Seat, reply: dict[str, Any]) -> None:
        seat.node = reply["node"]
        if "refusal" in reply:
            difference = f": {self._compare(reply['names'])}" if "names" in reply else ""
            return self._refuse(seat, reply["refusal"] + difference)
        seat.key = int.from_bytes(hashlib.sha256(reply["home"].encode()).digest()[:8], "little")
        seat.is_up, seat.least_request = True, reply["least_request"]
        seat.due = time.monotonic()
        self._first_up = min(self._first_up, seat.due)
        return self.on_change(seat)

    def _renewed(self, seat: Seat, problems: list[str]) -> None:
        seat.due = time.monotonic() + _RENEW_SECONDS
        self.warnings.extend(f"on {seat.node}: {problem}" for problem in problems)

    def _lose(self, seat: Seat, error: Exception | None) -> None:
        if isinstance(error, ActorDiedError | OutOfMemoryError):
            seat.handle = None
        is_hopeless = isinstance(
            error, RayTaskError | RuntimeEnvSetupError | ActorUnschedulableError
        )
        if is_hopeless or getattr(error, "actor_init_failed", False):
            return self._refuse(seat, f"has failed: {error}")
        if error is not None and not isinstance(error, RayActorError):
            self.warnings.append(f"Ray: a reply from {seat.node} is lost: {type(error).__name__}")
        return self._mark_down(seat, time.monotonic() + _RETRY_SECONDS)

    def _refuse(self, seat: Seat, reason: str) -> None:
        message = f"Ray: the worker on {seat.node or 'some node'} {reason}"
        if not self._has_started:
            raise DeviceError(message)
        # One bad machine that joins late must not end a long run.
        self.warnings.append(message + "; it is left out")
        self._last_refusal = message
        self._release(seat)
        seat.due = time.monotonic() + _RETRY_REFUSED_SECONDS

    def _mark_down(self, seat: Seat, due: float) -> None:
        seat.is_up, seat.due = False, due
        seat.life += 1
        self.on_change(seat)

    def _compare(self, theirs: list[str]) -> str:
        ours = _core.sample_names(self._source)
        for verb, names, others in [("lacks", ours, set(theirs)), ("also has", theirs, set(ours))]:
            if odd := [name for name in names if name not in others]:
                more = f" and {len(odd) - 1} more" if len(odd) > 1 else ""
                return f"it {verb} {odd[0]}{more}; give every node the same files"
        return "its samples have the same names, but other labels, sizes or contents"


@functools.cache
def _actor_class() -> Any:
    return ray.remote(actor.Worker)


def _is_pending(handle: Any) -> bool:
    """By Ray's ActorTableData.ActorState, in which 2 is alive."""
    state = getattr(handle, "_get_local_state", lambda: 2)()
    return state is None or state < 2


def _pickle(source: Any, ops: Sequence[Any]) -> bytes:
    try:
        return bytes(cloudpickle.dumps((source, list(ops))))
    except Exception as error:
        raise ConfigError(
            f"Ray: the source and the functions must pickle, to reach the workers: {error}"
        ) from error
