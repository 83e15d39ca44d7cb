"""Collects the ranks' positions in a stream on rank 0, whose state is often the only one saved."""

import collections
import json
import time
from typing import Any

from feedline._messages import warn
from feedline.integrations.distributed import RANK_0_TIMEOUT_SECONDS, group_store, has_other_ranks

# Tells apart the loaders of one stream, which all ranks first save in the same order.
_loaders_saved: collections.Counter[str] = collections.Counter()


class StreamStates:
    """Passes one loader's states through the process group's store.

    It uses no collective operation, since that would hang if only one rank asked for its state.
    """

    def __init__(self) -> None:
        self._key: str | None = None
        self._latest_step: str | None = None
        self._has_timed_out = False

    def with_all_ranks(self, state: dict[str, Any]) -> dict[str, Any]:
        """Publishes `state` and returns it. On rank 0 the result has every rank's position."""
        own = state.get("stream")
        if own is None or own["world_size"] == 1 or not has_other_ranks():
            return state
        if self._key is None:
            stream = f"{state['source']}/{state['seed']}/{own['world_size']}"
            self._key = f"feedline/states/{stream}/{_loaders_saved[stream]}"
            _loaders_saved[stream] += 1
        store, group_rank = group_store()
        step = f"{self._key}/{state['epoch']}/{state['position']}"
        try:
            store.set(f"{self._key}/has_saved/{own['rank']}", "")
            store.set(f"{step}/{own['rank']}", json.dumps(own))
        except RuntimeError:  # The store has ended with rank 0.
            return state
        if group_rank != 0:
            return state
        # The last step's entries stay until now, since a checkpoint may ask for the state twice.
        if self._latest_step not in (None, step):
            for rank in range(own["world_size"]):
                store.delete_key(f"{self._latest_step}/{rank}")
        self._latest_step = step

        streams = []
        deadline = time.monotonic() + RANK_0_TIMEOUT_SECONDS
        for rank in range(own["world_size"]):
            if (stream := self._wait_for(store, rank, step, deadline)) is None:
                self._has_timed_out = True
                warn(
                    f"state_dict: rank {rank} has not called state_dict() at this step, so this "
                    "state cannot resume the other ranks' parts of the stream. Call it on every "
                    "rank, even if only rank 0 saves the result",
                    stacklevel=3,
                )
                return state
            streams.append(stream)
        return state | {"all_streams": streams}

    def _wait_for(self, store: Any, rank: int, step: str, deadline: float) -> Any:
        # A rank that never saves must not delay every checkpoint.
        if self._has_timed_out and not store.check([f"{self._key}/has_saved/{rank}"]):
            return None
        while not store.check([f"{step}/{rank}"]):
            if time.monotonic() > deadline:
                return None
            time.sleep(0.01)
        return json.loads(store.get(f"{step}/{rank}"))
