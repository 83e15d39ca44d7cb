"""Keeps samples between epochs, jobs and runs."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from feedline import _core
from feedline._arguments import jsonable
from feedline._operator import Operator
from feedline._steps import steps_of
from feedline.errors import ConfigError


@dataclasses.dataclass(frozen=True)
class Cache:
    """Keeps the samples that are read first, and never evicts one. It never changes a batch.

    Under shuffling, the hit rate is then the share of the data that fits. One copy serves all of
    your ranks and jobs on the machine. It keeps only the results of Python code that is known or
    declared to be pure, and shares them only if that code has a `version` or can be seen whole.

    Args:
        memory: How much to keep in memory, as "8GB" or a number of bytes.
        disk: How much more to keep in the cache folder, where it lasts between runs.
        after: Keep samples after this step, and not as they are read. One of the loader's
            operators, its class or its name, a number of steps, or "auto" for all that never draw.
        name: Only caches with one name are shared. It also vouches for files whose changes
            feedline cannot see, such as those of a writable memory map.
    """

    memory: int | str | None = None
    disk: int | str | None = None
    after: Operator | type[Operator] | str | int | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        _core.check_cache(self._settings(()))

    def _settings(self, operators: Sequence[Operator]) -> dict[str, Any]:
        settings = dict(vars(self))
        if isinstance(self.after, Operator):
            settings["after"] = _position(self.after, steps_of(operators)) if operators else 1
        return {key: jsonable(value, f"Cache: {key}") for key, value in settings.items()}


def _position(last: Operator, steps: list[Operator]) -> int:
    """Counted from 1. An equal operator will do, where the list does not have the very one."""
    *_, last = last, *steps_of([last])
    for describe in (id, repr):
        described = [describe(step) for step in steps]
        if describe(last) in described:
            return described.index(describe(last)) + 1
    raise ConfigError(f"Cache: after must be one of the loader's operators, got {last!r}")
