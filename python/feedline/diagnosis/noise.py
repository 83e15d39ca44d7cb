"""Tells a real difference between two timings from their noise."""

import math
import statistics
from collections.abc import Sequence

# However steady the timings are, rates whose ratio is below this count as equal.
LEAST_GAIN = 1.03
# Student's t at 95%, one-sided, for 2 timings, for 3, and so on.
_T = (6.31, 2.92, 2.35, 2.13, 2.02)


def noise_of(timings: Sequence[float]) -> float:
    """Returns the fraction by which the mean of repeated timings may be off, or 0 for one timing.

    It works on logarithms, since a busy machine multiplies times.
    """
    if len(timings) < 2:
        return 0
    error = statistics.stdev(math.log(max(each, 1e-12)) for each in timings) / len(timings) ** 0.5
    return math.expm1(_T[min(len(timings) - 2, len(_T) - 1)] * error)


def exceeds_noise(ratio: float, *noises: float) -> bool:
    """Whether one rate really is higher than another, given their ratio and the noise of each."""
    return ratio > max(LEAST_GAIN, math.exp(math.hypot(*map(math.log1p, noises))))
