"""Finds this process's rank in a framework, and checks that the other ranks load their shares."""

import collections
import hashlib
import os
import sys
import time
from typing import Any

from feedline.errors import ConfigError

# How long a rank that has finished its share waits for the others to start theirs. Rank 0 is often
# late, as it writes checkpoints, so the others wait as long as NCCL would.
_PATIENCE_OF_RANK_0_SECONDS = 30.0
_PATIENCE_OF_OTHERS_SECONDS = 600.0

_process_with_group: int | None = None
_finished_loops: collections.Counter[str] = collections.Counter()


def framework_world() -> tuple[int, int] | None:
    """The rank and world size of `torch.distributed` or `jax.distributed`, if one has started."""
    global _process_with_group
    if distributed := _torch_distributed():
        _process_with_group = _process_with_group or os.getpid()
        return distributed.get_rank(), distributed.get_world_size()
    if _process_with_group is not None:
        return 0, 1  # The job is over, though its launcher's variables are still set.
    is_initialized = getattr(sys.modules.get("jax.distributed"), "is_initialized", None)
    if is_initialized and is_initialized():
        jax = sys.modules["jax"]
        return jax.process_index(), jax.process_count()
    return None


def has_other_ranks() -> bool:
    """A forked child must not use its parent's connection to the store."""
    distributed = _torch_distributed()
    return bool(
        distributed
        and distributed.get_world_size() > 1
        and distributed.get_backend() != "fake"
        and _process_with_group == os.getpid()
    )


class Rendezvous:
    """Counts, in the process group's store, the ranks that run one loop over a loader.

    It uses no collective operation, since that would hang where only one rank comes.
    """

    def __init__(self, loop: str) -> None:
        """`loop` describes all that the ranks must agree on for their shares to fit together."""
        distributed = _torch_distributed()
        self._store = distributed.distributed_c10d._get_default_store()
        self._rank, self._size = distributed.get_rank(), distributed.get_world_size()
        self._loop = hashlib.sha256(loop.encode(errors="backslashreplace")).hexdigest()[:32]
        self._number = _finished_loops[self._loop]
        self._key = f"feedline/{self._loop}/{self._number}"
        self._has_arrived = False

    def arrive(self) -> None:
        # A rank that leaves the loop early and starts it again counts once.
        if not self._has_arrived and self._store.add(f"{self._key}/{self._rank}", 1) == 1:
            self._store.add(self._key, 1)
        self._has_arrived = True

    def finish(self) -> None:
        """Raises ConfigError unless all ranks have at least started the loop."""
        self.arrive()
        patience = _PATIENCE_OF_OTHERS_SECONDS if self._rank else _PATIENCE_OF_RANK_0_SECONDS
        deadline = time.monotonic() + patience
        while (arrived := self._count()) < self._size:
            if time.monotonic() > deadline:
                raise ConfigError(
                    f"Loader: rank {self._rank} has loaded its share of the samples, but after "
                    f"{patience:g} s only {arrived} of {self._size} ranks have started on theirs. "
                    "To load all samples on one rank, pass world_size=1. Otherwise give all ranks "
                    "the same source, seed and epoch. If they may be this far apart, pass rank= "
                    "and world_size="
                )
            time.sleep(0.01)
        _finished_loops[self._loop] = self._number + 1

    def _count(self) -> int:
        try:
            return int(self._store.add(self._key, 0))
        except RuntimeError:
            if self._rank == 0:
                raise
            return int(self._size)  # Rank 0 has seen all ranks come, and has ended with the store.


def _torch_distributed() -> Any:
    distributed = sys.modules.get("torch.distributed")
    is_running = distributed and distributed.is_available() and distributed.is_initialized()
    return distributed if is_running else None
