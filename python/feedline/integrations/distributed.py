"""Finds this process's rank in a framework, and checks that all ranks run the same loop."""

import collections
import contextlib
import hashlib
import os
import sys
import time
from typing import Any

from feedline.errors import ConfigError

# How long a rank that has finished its part of a loop waits for the others to start theirs. Rank 0
# is often late, as it writes checkpoints, so the others wait as long as NCCL would.
RANK_0_TIMEOUT_SECONDS = 30.0
_OTHER_RANKS_TIMEOUT_SECONDS = 600.0

_process_with_group: int | None = None
_finished_loops: collections.Counter[str] = collections.Counter()


def framework_world() -> tuple[int, int] | None:
    """Returns the rank and world size of `torch.distributed` or `jax.distributed`, or None."""
    global _process_with_group
    if "torch.distributed" not in sys.modules and "jax.distributed" not in sys.modules:
        return None
    if distributed := _torch_distributed():
        _process_with_group = _process_with_group or os.getpid()
        return distributed.get_rank(), distributed.get_world_size()
    if _process_with_group is not None or _has_had_process_group():
        return 0, 1  # The job is over, though its launcher's variables are still set.
    is_initialized = getattr(sys.modules.get("jax.distributed"), "is_initialized", None)
    if is_initialized and is_initialized():
        jax = sys.modules["jax"]
        return jax.process_index(), jax.process_count()
    return None


def has_other_ranks() -> bool:
    """Whether this process can reach other ranks through `torch.distributed`.

    A forked child cannot, since it must not use its parent's connection to the store.
    """
    distributed = _torch_distributed()
    return bool(
        distributed
        and distributed.get_world_size() > 1
        and distributed.get_backend() != "fake"
        and _process_with_group == os.getpid()
    )


def group_store() -> tuple[Any, int]:
    """Returns the key-value store of the `torch.distributed` group, and this process's rank."""
    distributed = _torch_distributed()
    return distributed.distributed_c10d._get_default_store(), distributed.get_rank()


def store_key(description: str) -> str:
    """Returns a short name for any text, for use in the store's keys."""
    return hashlib.sha256(description.encode(errors="backslashreplace")).hexdigest()[:32]


class Rendezvous:
    """Counts, in the process group's store, the ranks that run one loop over a loader.

    It uses no collective operation, since that would hang if only one rank ran the loop.
    """

    def __init__(self, loop: str) -> None:
        """`loop` describes everything that the ranks must agree on to split an epoch correctly."""
        self._store, self._rank = group_store()
        self._size = _torch_distributed().get_world_size()
        self._loop = store_key(loop)
        self._number = _finished_loops[self._loop]
        self._key = f"feedline/{self._loop}/{self._number}"
        self._description = loop
        self._has_arrived = self._has_finished = False

    def arrive(self) -> None:
        if self._has_arrived:
            return
        self._has_arrived = True
        self._store.set(f"feedline/latest/{self._rank}", self._description)
        # A rank counts once, though it may still hold the iterator of a loop that it has left.
        if self._store.add(f"{self._key}/{self._rank}", 1) == 1:
            self._store.add(self._key, 1)

    def leave(self) -> None:
        """Withdraws this rank from an unfinished loop, so that a later loop does not count it."""
        if self._has_arrived and not self._has_finished and has_other_ranks():
            with contextlib.suppress(RuntimeError):  # The store may have ended with rank 0.
                if self._store.add(f"{self._key}/{self._rank}", -1) == 0:
                    self._store.add(self._key, -1)

    def finish(self) -> None:
        """Raises ConfigError unless all ranks have at least started the loop."""
        self.arrive()
        self._has_finished = True
        timeout = _OTHER_RANKS_TIMEOUT_SECONDS if self._rank else RANK_0_TIMEOUT_SECONDS
        deadline = time.monotonic() + timeout
        while (arrived := self._count()) < self._size:
            if time.monotonic() > deadline:
                raise ConfigError(
                    f"Loader: rank {self._rank} has loaded its part of {self._description}. After "
                    f"{timeout:g} s, only {arrived} of {self._size} ranks have started that loop"
                    f"{self._describe_differing_rank()}. If this rank is to load all samples "
                    "alone, pass world_size=1. If not, give all ranks the same source, sampler, "
                    "seed and state, since the loader shards by itself"
                )
            time.sleep(0.01)
        _finished_loops[self._loop] = self._number + 1

    def _describe_differing_rank(self) -> str:
        for rank in range(self._size):
            key = f"feedline/latest/{rank}"
            if self._store.check([key]):
                latest = self._store.get(key).decode()
                if latest != self._description:
                    return f", and rank {rank} last started one of {latest}"
        return ""

    def _count(self) -> int:
        try:
            return int(self._store.add(self._key, 0))
        except RuntimeError:
            if self._rank == 0:
                raise
            # Rank 0 has counted all ranks and exited, which closed the store.
            return int(self._size)


def _has_had_process_group() -> bool:
    """Whether a process group has existed. Only its exception hook remains once it is destroyed."""
    code = getattr(sys.excepthook, "__code__", None)
    return code is not None and code.co_name == "_distributed_excepthook"


def _torch_distributed() -> Any:
    distributed = sys.modules.get("torch.distributed")
    is_running = distributed and distributed.is_available() and distributed.is_initialized()
    return distributed if is_running else None
