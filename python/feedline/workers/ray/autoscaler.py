"""How many workers `workers="auto"` should have."""

import math

# The trainer counts as waiting above this share of its time.
_MAX_WAITING = 0.02
# More workers help only if those there are busy. One goes only if the rest would stay below that.
_BUSY = 0.7
_SECONDS_TO_GROW = 2.0
# Longer, since a worker that goes takes its cache along.
_SECONDS_TO_SHRINK = 10.0


class Autoscaler:
    def __init__(self, most: int) -> None:
        self._most = most
        self._since = (math.inf, 0.0, 0.0)
        self._up = 0
        self._idle_seconds = 0.0

    def target_count(self, wanted: int, up: int, now: float, waited: float, worked: float) -> int:
        """`waited` and `worked` are the seconds so far, of the trainer and of all workers."""
        then, waited_then, worked_then = self._since
        seconds = now - then
        if up == self._up and 0 <= seconds < _SECONDS_TO_GROW:
            return wanted
        is_comparable = up == self._up and seconds > 0
        self._since, self._up = (now, waited, worked), up
        if not is_comparable:
            return wanted

        is_waiting = waited - waited_then > _MAX_WAITING * seconds
        at_work = (worked - worked_then) / seconds
        has_spare = not is_waiting and (up < wanted or at_work < _BUSY * (up - 1))
        self._idle_seconds = self._idle_seconds + seconds if has_spare else 0
        if is_waiting and up == wanted and at_work > _BUSY * up:
            return min(wanted + math.ceil(wanted / 2), self._most)
        if self._idle_seconds >= _SECONDS_TO_SHRINK:
            self._idle_seconds = 0
            spare = max(wanted - 1 - at_work / _BUSY, 1)
            return max(wanted - math.ceil(spare / 2), 1)
        return wanted
