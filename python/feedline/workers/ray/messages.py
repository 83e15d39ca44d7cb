"""The messages between the trainer and the driver process, which go over a socket pair."""

import dataclasses
import enum
import pickle
import socket


@dataclasses.dataclass(frozen=True)
class ClusterInfo:
    """The first message: how to join the cluster as the trainer's process would."""

    address: str
    # Ray uses `argv` and `script` to tell workers where the script's modules are.
    argv: list[str]
    script: str | None
    # If the trainer is connected to Ray itself, the remaining fields come from that connection.
    node_address: str | None = None
    runtime_env: dict[str, object] | None = None
    module_paths: list[str] = dataclasses.field(default_factory=list)


class Cause(enum.Enum):
    UNREACHABLE = enum.auto()  # The actor may come back.
    DIED = enum.auto()  # A new actor may succeed.
    BROKEN = enum.auto()  # A new actor would fail in the same way.
    BAD_OPTIONS = enum.auto()
    OTHER = enum.auto()


@dataclasses.dataclass(frozen=True)
class Failure:
    """The reply to a call that has failed."""

    cause: Cause
    text: str


@dataclasses.dataclass(frozen=True)
class SharedReply:
    """A reply that lies in a shared-memory buffer. The trainer frees the buffer after use."""

    buffer: int
    size: int


def send(connection: socket.socket, message: object) -> None:
    # MSG_NOSIGNAL avoids SIGPIPE if the other side has died. A script may not be ignoring it.
    connection.sendall(pickle.dumps(message), socket.MSG_NOSIGNAL)
