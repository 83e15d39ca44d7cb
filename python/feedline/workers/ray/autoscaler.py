"""Chooses the number of workers for `workers="auto"`."""

import math

# The trainer counts as waiting if it waits for more than this fraction of its time.
_MAX_WAITING = 0.02
# Workers are added only above this utilization, and removed only if the rest would stay below it.
_BUSY = 0.7
_SECONDS_TO_GROW = 2.0
# Shrinking is slower than growing, since a worker's cache is lost with it.
_SECONDS_TO_SHRINK = 10.0


class Autoscaler:
    def __init__(self, max_workers: int) -> None:
        self._max_workers = max_workers
        self._last_reading = (math.inf, 0.0, 0.0)
        self._up = 0
        self._idle_seconds = 0.0

    def target_count(self, wanted: int, up: int, now: float, waited: float, worked: float) -> int:
        """Returns how many workers to ask for, given that `wanted` were asked for and `up` run.

        `waited` is the trainer's total wait so far, and `worked` is the total busy time of all
        workers, both in seconds.
        """
        then, waited_then, worked_then = self._last_reading
        seconds = now - then
        if up == self._up and 0 <= seconds < _SECONDS_TO_GROW:
            return wanted
        is_comparable = up == self._up and seconds > 0
        self._last_reading, self._up = (now, waited, worked), up
        if not is_comparable:
            return wanted

        is_waiting = waited - waited_then > _MAX_WAITING * seconds
        busy_workers = (worked - worked_then) / seconds
        has_spare = not is_waiting and (up < wanted or busy_workers < _BUSY * (up - 1))
        self._idle_seconds = self._idle_seconds + seconds if has_spare else 0
        if is_waiting and up == wanted and busy_workers > _BUSY * up:
            return min(wanted + math.ceil(wanted / 2), self._max_workers)
        if self._idle_seconds >= _SECONDS_TO_SHRINK:
            self._idle_seconds = 0
            spare = max(wanted - 1 - busy_workers / _BUSY, 1)
            return max(wanted - math.ceil(spare / 2), 1)
        return wanted
