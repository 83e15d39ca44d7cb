"""A pipeline's steps, with the operators of each On in its place, as in src/ops/prefix.h."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from feedline import ops as declared
from feedline._operator import Operator


def placed_steps(ops: Sequence[Any], place: Any = "cpu") -> Iterator[tuple[Operator, Any]]:
    """Each step, with the place of the outermost On around it that is not the CPU."""
    for op in map(as_operator, ops):
        if isinstance(op, declared.On):
            inner_place, held = _parts(op)
            yield from placed_steps(held, inner_place if place == "cpu" else place)
        else:
            yield op, place


def steps_of(ops: Sequence[Any]) -> list[Operator]:
    return [step for step, _ in placed_steps(ops)]


def differ_only_in_places(ops: Sequence[Any], others: Sequence[Any]) -> bool:
    return repr(ops) != repr(others) and repr(steps_of(ops)) == repr(steps_of(others))


def without_steps(ops: Sequence[Any], count: int) -> list[Operator]:
    """`ops` without their first `count` steps. The rest stay where On placed them."""
    rest: list[Operator] = []
    for op in map(as_operator, ops):
        if count <= 0:
            rest.append(op)
        elif isinstance(op, declared.On):
            place, held = _parts(op)
            if inner := without_steps(held, count):
                rest.append(declared.On(place, inner))
        count -= len(steps_of([op]))
    return rest


def as_operator(op: Any) -> Operator:
    """From its JSON form, if need be, in which an On that came from a spec holds them too."""
    if not isinstance(op, Mapping):
        result: Operator = op
    else:
        arguments = dict(op)
        result = getattr(declared, arguments.pop("op"))(**arguments)
    return result


def _parts(on: Operator) -> tuple[Any, list[Any]]:
    arguments = vars(on)["_arguments"]
    held = arguments["ops"]
    return arguments["place"], held if isinstance(held, list) else [held]
