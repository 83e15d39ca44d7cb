"""Markdown output."""

import statistics
from collections.abc import Iterable, Sequence


def markdown_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], align: str = "--:"
) -> str:
    """The first column is aligned left, and `align` applies to the others."""
    lines = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
    lines.insert(1, "|---|" + f"{align}|" * (len(headings) - 1))
    return "\n".join(lines)


def median_and_range(values: Sequence[float], form: str = ".2f") -> str:
    """Returns text such as "1.20 (1.14 to 1.44)"."""
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"
