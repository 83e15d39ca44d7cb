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
    """Keeps samples in memory or on a local disk. Pass it as `Loader(cache=...)`.

    The cache keeps the samples that are read first and never evicts one, so with shuffling the hit
    rate is the fraction of the data that fits. It never changes a batch. One copy serves all of
    your ranks and jobs on the machine.

    Results of Python code are cached only if that code is known or declared to be pure. Other
    loaders use them only if the code has a `version`, or if feedline can see all that the results
    depend on.

    Args:
        memory: How much to keep in memory, as a size such as "8GB" or a number of bytes.
        disk: How much more to keep in the cache folder, where it lasts between runs.
        after: The step after which samples are cached. By default they are cached as they are read.
            Give one of the loader's operators, its class or its name; a number of steps; or "auto"
            for all the leading steps that are not random.
        name: Only caches with the same name use each other's samples. A name also vouches for files
            whose changes feedline cannot detect, such as those of a writable memory map.

    Raises:
        ConfigError: If an argument is invalid. The loader checks `after` against its steps.

    Examples:
        ```python
        loader = fl.Loader(source, ops, batch_size=64, cache=fl.Cache("8GB", after="auto"))
        ```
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
    """Returns the position of `last` among `steps`, from 1, by identity or else by equality."""
    *_, last = last, *steps_of([last])
    for describe in (id, repr):
        described = [describe(step) for step in steps]
        if describe(last) in described:
            return described.index(describe(last)) + 1
    raise ConfigError(f"Cache: after must be one of the loader's operators, got {last!r}")
