"""Interleaved measurements, and their statistics.

A machine's speed drifts. So the cases are measured in rounds, each case once in each round, and
they are compared only within a round.
"""

import random
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

Case = TypeVar("Case")
Result = TypeVar("Result")

_RESAMPLES = 1000


def interleave(
    cases: Iterable[Case], measure: Callable[[Case], Result], rounds: int, alternate: bool = False
) -> dict[Case, list[Result]]:
    """Returns each case's result in every round. `alternate` reverses every second round."""
    results: dict[Case, list[Result]] = {case: [] for case in cases}
    for number in range(rounds):
        for case in reversed(results) if alternate and number % 2 else results:
            results[case].append(measure(case))
    return results


def run_loop(batches: Iterator[object], seconds: float, step_seconds: float) -> tuple[int, float]:
    """Runs a training loop whose step is a sleep. Returns the number of batches and the time."""
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds or not count:
        next(batches)
        time.sleep(step_seconds)
        count += 1
    return count, elapsed


def ratios(values: Iterable[float], references: Iterable[float]) -> list[float]:
    """Divides each round's value by the reference of the same round."""
    return [value / reference for value, reference in zip(values, references, strict=True)]


def medians(rounds: Iterable[Sequence[float]]) -> list[float]:
    """Returns the median of each quantity, where every round measured the same few."""
    return [statistics.median(quantity) for quantity in zip(*rounds, strict=True)]


def median_with_error(groups: Sequence[Sequence[float]]) -> tuple[float, float]:
    """Returns the median of all the values, and its standard error by the bootstrap.

    Values in one group may have an error in common, so this resamples the groups, and then the
    values within each.
    """
    rng = random.Random(0)

    def resampled_median() -> float:
        drawn = rng.choices(groups, k=len(groups))
        return statistics.median(x for group in drawn for x in rng.choices(group, k=len(group)))

    median = statistics.median(x for group in groups for x in group)
    return median, statistics.stdev(resampled_median() for _ in range(_RESAMPLES))
