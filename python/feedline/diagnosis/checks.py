"""Checks the numbers that users give to the profiler and the planner."""

from typing import Any

from feedline import _core
from feedline._arguments import jsonable
from feedline._messages import brief
from feedline.errors import ConfigError


def number(value: object, what: str, *, may_be_zero: bool = False) -> float:
    """Checks and returns a positive number. `what` names it, as in "profile: seconds"."""
    given = jsonable(value, what)
    is_number = isinstance(given, int | float) and not isinstance(given, bool)
    if not is_number or not 0 <= given < 1e18 or not (given or may_be_zero):
        rule = "0 or more" if may_be_zero else "more than 0"
        raise ConfigError(f"{what} must be a number, {rule}, got {brief(value)}")
    return float(given)


def count(value: object, what: str, least: int = 1, most: int = 1_000_000) -> int:
    given = jsonable(value, what)
    if type(given) is not int or not least <= given <= most:
        raise ConfigError(f"{what} must be an integer from {least} to {most:,}, got {brief(value)}")
    return given


def size(value: object, what: str) -> int:
    owner, _, name = what.partition(": ")
    return _core.read_size(owner, name, jsonable(value, what))


def flag(value: Any, what: str) -> bool:
    if not isinstance(value, bool):
        raise ConfigError(f"{what} must be True or False, got {brief(value)}")
    return value
