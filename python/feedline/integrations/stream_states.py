"""Collects the ranks' positions in a stream on rank 0, whose state is often the only one saved."""

import collections
import json
import time
from typing import Any

from feedline._messages import warn
from feedline.integrations.distributed import (
    RANK_0_TIMEOUT_SECONDS,
    group_store,
    has_other_ranks,
    store_key,
)

# Ranks that never ask for their state must not delay every checkpoint by the full timeout.
_LATER_TIMEOUT_SECONDS = 3.0
# Tells apart loaders that look alike, which all ranks make in the same order.
_loaders_made: collections.Counter[str] = collections.Counter()


class StreamStates:
    """Passes one loader's states through the process group's store.

    It uses no collective operation, since that would hang if only one rank asked for its state.
    """

    def __init__(self, loader: str) -> None:
        """`loader` describes the loader, in the same words on all ranks."""
        digest = store_key(loader)
        self._key = f"feedline/states/{digest}/{_loaders_made[digest]}"
        _loaders_made[digest] += 1
        self._has_timed_out = False
        # A checkpoint may ask twice for one state, which rank 0 has then taken out of the store.
        self._latest: dict[str, Any] = {}
        self._latest_of_all: dict[str, Any] = {}

    def with_all_ranks(self, state: dict[str, Any]) -> dict[str, Any]:
        """Publishes `state` and returns it. On rank 0 the result has every rank's position."""
        own = state.get("stream")
        if own is None or own["world_size"] == 1 or not has_other_ranks():
            return state
        if state == self._latest:
            return state | self._latest_of_all
        store, group_rank = group_store()
        step = f"{self._key}/{state['source']}/{state['seed']}/{state['epoch']}/{state['position']}"
        keys = [f"{step}/{rank}" for rank in range(own["world_size"])]
        try:
            store.set(keys[own["rank"]], json.dumps(own))
        except RuntimeError:  # The store has ended with rank 0.
            return state
        if group_rank == 0:
            if not self._wait_for(store, keys):
                return state
            self._latest_of_all = {"all_streams": [json.loads(store.get(key)) for key in keys]}
            for key in keys:
                store.delete_key(key)
        self._latest = dict(state)
        return state | self._latest_of_all

    def _wait_for(self, store: Any, keys: list[str]) -> bool:
        timeout = _LATER_TIMEOUT_SECONDS if self._has_timed_out else RANK_0_TIMEOUT_SECONDS
        deadline = time.monotonic() + timeout
        for rank, key in enumerate(keys):
            while not store.check([key]):
                if time.monotonic() > deadline:
                    self._has_timed_out = True
                    warn(
                        f"state_dict: rank {rank} has not called state_dict() at this step, so "
                        "this state cannot resume the other ranks' parts of the stream. Call it on "
                        "every rank, even if only rank 0 saves the result",
                        stacklevel=4,
                    )
                    return False
                time.sleep(0.01)
        self._has_timed_out = False
        return True
