"""Flattens a pipeline into steps: each `On` is replaced by its operators. See src/ops/prefix.h."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from feedline import ops as declared
from feedline._operator import Operator


def placed_steps(ops: Sequence[Any], place: Any = "cpu") -> Iterator[tuple[Operator, Any]]:
    """Yields each step and its place, which is that of the outermost `On` other than "cpu"."""
    for op in map(as_operator, ops):
        if isinstance(op, declared.On):
            inner_place, nested = place_and_ops(op)
            yield from placed_steps(nested, inner_place if place == "cpu" else place)
        else:
            yield op, place


def steps_of(ops: Sequence[Any]) -> list[Operator]:
    return [step for step, _ in placed_steps(ops)]


def differ_only_in_places(ops: Sequence[Any], others: Sequence[Any]) -> bool:
    return repr(ops) != repr(others) and repr(steps_of(ops)) == repr(steps_of(others))


def without_steps(ops: Sequence[Any], count: int) -> list[Operator]:
    """Returns `ops` without their first `count` steps. The others keep their places."""
    rest: list[Operator] = []
    for op in map(as_operator, ops):
        if count <= 0:
            rest.append(op)
        elif isinstance(op, declared.On):
            place, nested = place_and_ops(op)
            if inner := without_steps(nested, count):
                rest.append(declared.On(place, inner))
        count -= len(steps_of([op]))
    return rest


def as_operator(op: Any) -> Operator:
    """Returns `op`, or builds it from its JSON form, as found in a spec or a spec's `On`."""
    if not isinstance(op, Mapping):
        result: Operator = op
    else:
        arguments = dict(op)
        result = getattr(declared, arguments.pop("op"))(**arguments)
    return result


def place_and_ops(on: Operator) -> tuple[Any, list[Any]]:
    arguments = vars(on)["_arguments"]
    nested = arguments["ops"]
    return arguments["place"], nested if isinstance(nested, list) else [nested]
