"""The process that is connected to Ray and holds the actors. `driver.Driver` starts it.

It runs the trainer's commands in order and makes no decisions. `pool`, in the trainer, does.
"""

import logging
import os
import pickle
import queue
import socket
import sys
import threading
import traceback
from concurrent.futures import Future
from typing import Any, NoReturn

import numpy as np
import ray
from ray import exceptions
from ray.job_config import JobConfig

from feedline.workers.ray.actor import Worker
from feedline.workers.ray.messages import Cause, ClusterInfo, Failure, SharedReply, send


def main(connection_number: int, *buffers: int) -> NoReturn:
    connection = socket.socket(fileno=connection_number)
    commands = connection.makefile("rb")
    try:
        problem = _attach(pickle.load(commands))
        send(connection, problem)
        if problem is None:
            actors = _Actors(_Replies(connection, buffers))
            while (command := pickle.load(commands)) is not None:
                name, *arguments = command
                getattr(actors, name)(*arguments)
            ray.shutdown()
    except (EOFError, ConnectionError):  # The trainer has gone.
        pass
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)  # Ray's exit handlers can hang when the cluster is gone.


def _attach(cluster: ClusterInfo) -> str | None:
    """Connects to the cluster. Returns an error message, or None on success."""
    sys.argv = cluster.argv
    if cluster.script is not None:
        sys.modules["__main__"].__file__ = cluster.script
    options: dict[str, Any] = {}
    if cluster.runtime_env is not None:
        # The runtime_env already includes what a job and hooks add, and Ray refuses to merge twice.
        os.environ.pop("RAY_JOB_CONFIG_JSON_ENV_VAR", None)
        options |= {"runtime_env": cluster.runtime_env, "_skip_env_hook": True}
    if cluster.node_address is not None:
        options["_node_ip_address"] = cluster.node_address
        options["job_config"] = JobConfig(_py_driver_sys_path=cluster.module_paths)
    try:
        ray.init(cluster.address, logging_level=logging.WARNING, **options)
    except Exception as error:
        return f"Ray says: {error}"
    return None


class _Replies:
    """Sends results from a thread of its own, so that Ray's threads never wait for the trainer."""

    def __init__(self, connection: socket.socket, buffers: tuple[int, ...]) -> None:
        self._connection = connection
        self._buffers = buffers
        self.waiting: queue.SimpleQueue[tuple[int, object]] = queue.SimpleQueue()
        self.free_buffers: queue.SimpleQueue[int] = queue.SimpleQueue()
        for number in range(len(buffers)):
            self.free_buffers.put(number)
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        try:
            while True:
                self._send(*self.waiting.get())
        except ConnectionError:
            os._exit(0)
        except Exception:
            traceback.print_exc()
            os._exit(1)

    def _send(self, call: int, reply: object) -> None:
        if isinstance(reply, np.ndarray):
            number, written = self.free_buffers.get(), 0
            while written < reply.size:
                written += os.pwrite(self._buffers[number], reply.data[written:], written)
            reply = SharedReply(number, reply.size)
        send(self._connection, (call, reply))


class _Actors:
    """Each public method is a command. The trainer chooses the numbers of actors and calls."""

    def __init__(self, replies: _Replies) -> None:
        self._replies = replies
        self._class: Any = ray.remote(Worker)
        self._handles: dict[int, Any] = {}
        self._creation_failures: dict[int, Failure] = {}
        self._closing: list[Any] = []
        self._pickled: Any = None

    def store(self, pickled: bytes) -> None:
        """Stores the pickled source and steps, which each later `open` call receives."""
        self._pickled = ray.put(pickled)

    def create_actor(self, actor: int, options: dict[str, Any], *arguments: Any) -> None:
        try:
            self._handles[actor] = self._class.options(**options).remote(*arguments)
        except (TypeError, ValueError) as error:
            self._creation_failures[actor] = Failure(Cause.BAD_OPTIONS, str(error))

    def call(self, call: int, actor: int, method: str, *arguments: Any) -> None:
        def settle(future: Future[Any]) -> None:
            error = future.exception()
            self._replies.waiting.put((call, future.result() if error is None else _failure(error)))

        if actor in self._creation_failures:
            self._replies.waiting.put((call, self._creation_failures[actor]))
            return
        if method == "open":
            arguments = (*arguments, self._pickled)
        getattr(self._handles[actor], method).remote(*arguments).future().add_done_callback(settle)

    def list_pending(self, call: int) -> None:
        """Replies with the actors that are still waiting for cluster resources."""
        pending = {actor for actor, handle in self._handles.items() if _is_pending(handle)}
        self._replies.waiting.put((call, pending))

    def free_buffer(self, number: int) -> None:
        self._replies.free_buffers.put(number)

    def forget(self, actor: int) -> None:
        self._handles.pop(actor, None)

    def kill(self, actor: int) -> None:
        if (handle := self._handles.pop(actor, None)) is not None:
            ray.kill(handle)

    def leave(self, actor: int, client: str) -> None:
        """Disconnects from an actor of a named pool, which exits with its last client."""
        # An actor that has never started cannot exit by itself, so it is killed. Any other loader
        # that needs it creates it again.
        if actor not in self._handles or _is_pending(self._handles[actor]):
            self.kill(actor)
        else:
            self._closing.append(self._handles.pop(actor).close.remote(client))

    def leave_all(self, client: str) -> None:
        # A handle looks pending until its first call, even if the actor is serving other loaders.
        _wait_briefly([h.renew.remote(client) for h in self._handles.values() if _is_pending(h)])
        for actor in list(self._handles):
            self.leave(actor, client)
        _wait_briefly(self._closing)  # Calls that are not yet sent would be lost at exit.


def _wait_briefly(calls: list[Any]) -> None:
    if calls:
        ray.wait(calls, num_returns=len(calls), timeout=1, fetch_local=False)


def _is_pending(handle: Any) -> bool:
    """Whether the actor has yet to start. In Ray's ActorTableData.ActorState, 2 means alive."""
    state = getattr(handle, "_get_local_state", lambda: 2)()
    return state is None or state < 2


def _failure(error: BaseException) -> Failure:
    broken = (
        exceptions.RayTaskError
        | exceptions.RuntimeEnvSetupError
        | exceptions.ActorUnschedulableError
    )
    if isinstance(error, broken) or getattr(error, "actor_init_failed", False):
        return Failure(Cause.BROKEN, str(error))
    if isinstance(error, exceptions.ActorDiedError | exceptions.OutOfMemoryError):
        return Failure(Cause.DIED, str(error))
    if isinstance(error, exceptions.RayActorError):
        return Failure(Cause.UNREACHABLE, str(error))
    return Failure(Cause.OTHER, type(error).__name__)
