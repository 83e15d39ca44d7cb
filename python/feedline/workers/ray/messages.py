"""What the trainer and the driver process say to each other, over a socket pair."""

import dataclasses
import enum
import pickle
import socket


@dataclasses.dataclass(frozen=True)
class ClusterInfo:
    """How to join a cluster as the trainer's process would. It is the first message."""

    address: str
    # Ray looks at these to tell workers where the script's modules are.
    argv: list[str]
    script: str | None
    # The rest is set if the trainer is connected to Ray itself, and is taken from that connection.
    node_address: str | None = None
    runtime_env: dict[str, object] | None = None
    module_paths: list[str] = dataclasses.field(default_factory=list)


class Cause(enum.Enum):
    UNREACHABLE = enum.auto()  # The actor may come back.
    DIED = enum.auto()  # Another actor may do better.
    BROKEN = enum.auto()  # Another actor would fail alike.
    BAD_OPTIONS = enum.auto()
    OTHER = enum.auto()


@dataclasses.dataclass(frozen=True)
class Failure:
    """The reply to a call that has no result."""

    cause: Cause
    text: str


@dataclasses.dataclass(frozen=True)
class SharedReply:
    """An array of bytes, in a buffer that both processes share. The trainer frees it after use."""

    buffer: int
    size: int


def send(connection: socket.socket, message: object) -> None:
    # The flag keeps the other side's death from raising SIGPIPE, which a script may not ignore.
    connection.sendall(pickle.dumps(message), socket.MSG_NOSIGNAL)
