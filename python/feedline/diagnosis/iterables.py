"""Times an iterable that is not a feedline Loader, of which only the batches can be seen."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from feedline._messages import brief
from feedline.diagnosis.machine import Usage
from feedline.diagnosis.timing import Duration, Step, Window, replay, time_window
from feedline.errors import ConfigError
from feedline.integrations.distributed import framework_world
from feedline.sources import Source


class IterableTimings(NamedTuple):
    batch_size: int
    ideal: Window
    as_configured: Window
    alone: Window
    usage: Usage
    notes: list[str]


def has_other_ranks() -> bool:
    group = framework_world()
    return group[1] > 1 if group else os.environ.get("WORLD_SIZE", "1") not in ("", "1")


def measure_iterable(
    iterable: Iterable[Any], step: Step, duration: Duration, batch_size: int | None
) -> IterableTimings:
    """Times the iterable with the step, the iterable alone, and the step alone.

    Each is timed once, and not in rounds, since the iterable's own threads cannot be paused.
    """
    if isinstance(iterable, str | bytes | os.PathLike | Source):
        raise ConfigError(
            f"profile: {brief(iterable)} gives no batches; make a Loader of it, or try the "
            "command `feedline profile FOLDER`"
        )
    try:
        first_pass = iter(iterable)
    except TypeError:
        raise ConfigError(
            f"profile: give a Loader or an iterable of batches, got {brief(iterable)}"
        ) from None
    notes = []
    if first_pass is iterable:
        notes.append("It is an iterator, so the batches that the profile took are gone from it.")
    batches = endless(iterable, first_pass)
    first = next(batches)
    if batch_size is None and _rows(first) is None:
        notes.append("Its batches have no clear size, so rates count batches. Give batch_size=.")

    def samples_in(batch: Any) -> int:
        return batch_size or _rows(batch) or 1

    size = samples_in(first)
    replayed = replay(itertools.chain([first], batches))
    step(next(replayed))  # The first call may compile it.
    step.finish()
    usage = Usage()
    with usage.watching():
        as_configured = time_window(batches, samples_in, duration.times(0.5), step)
    alone = time_window(batches, samples_in, duration.times(0.2))
    batches.close()
    del first_pass
    ideal = time_window(replayed, samples_in, duration.times(0.2), step)
    return IterableTimings(size, ideal, as_configured, alone, usage, notes)


def endless(iterable: Iterable[Any], batches: Iterator[Any]) -> Any:
    while True:
        is_empty = True
        for batch in batches:
            is_empty = False
            yield batch
        if is_empty:
            raise ConfigError(
                "profile: the iterable has no batch left; give the loader itself, and not an "
                "iterator over it, or else lower seconds= or steps="
            )
        batches = iter(iterable)


def _rows(batch: Any) -> int | None:
    """Guesses the batch size from an array's first axis, or else from the length of a list."""
    if shape := tuple(getattr(batch, "shape", None) or ()):
        return int(shape[0]) if shape[0] is not None else None
    if not isinstance(batch, Mapping | tuple | list):
        return None
    items = list(batch.values() if isinstance(batch, Mapping) else batch)
    of_arrays = (_rows(item) for item in items if not isinstance(item, tuple | list))
    of_lists = (len(item) for item in items if isinstance(item, tuple | list))
    return next(filter(None, itertools.chain(of_arrays, of_lists)), None)
