"""Numbers that carry their sources, so that the labels in the tables are computed."""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple


class Source(NamedTuple):
    letter: str
    label: str  # "measured", "modelled", "quoted" or "assumed"
    description: str


def _traced(operation: Callable[[float, float], float], reflected: bool = False) -> Any:
    def method(self: float, other: float) -> "Figure":
        left, right = (other, self) if reflected else (self, other)
        return modelled(operation(float(left), float(right)), self, other)

    return method


class Figure(float):
    """A float with a label and sources. Arithmetic gives a modelled one with all the sources."""

    label: str
    sources: frozenset[Source]

    def __new__(cls, value: float, label: str, sources: Iterable[Source]) -> "Figure":
        figure = super().__new__(cls, value)
        figure.label, figure.sources = label, frozenset(sources)
        return figure

    __add__ = __radd__ = _traced(operator.add)
    __mul__ = __rmul__ = _traced(operator.mul)
    __sub__, __rsub__ = _traced(operator.sub), _traced(operator.sub, reflected=True)
    __truediv__, __rtruediv__ = _traced(operator.truediv), _traced(operator.truediv, reflected=True)
    __pow__ = _traced(operator.pow)


class Input(Figure):
    """A figure taken directly from one source. `what` describes it, and includes its unit."""

    what: str

    def __new__(cls, value: float, source: Source, what: str = "") -> "Input":
        figure = super().__new__(cls, value, source.label, [source])
        figure.what = what
        return figure


def modelled(value: float, *causes: float) -> Figure:
    """Labels `value` as modelled, with its own sources and those of the `causes`."""
    figures = [figure for figure in (value, *causes) if isinstance(figure, Figure)]
    return Figure(value, "modelled", (source for figure in figures for source in figure.sources))


def round_up(count: float) -> Figure:
    # The tolerance keeps a floating-point error from adding a whole core.
    return modelled(math.ceil(count - 1e-9), count)
