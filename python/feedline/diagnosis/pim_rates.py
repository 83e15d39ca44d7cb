"""Turns a simulation's counts into the speed of DPUs, as studies/pim/README.md explains."""

from typing import NamedTuple

# How far modelled cycles may be from the true ones, as a fraction of the true ones.
LOOP_ERROR = 0.25
JPEG_ERROR = 0.4
RANKS_PER_DIMM = 2
# The host threads that the SDK is assumed to keep busy while it copies to or from a rank.
_MIN_COPY_THREADS, _MAX_COPY_THREADS = 1, 4


class Range(NamedTuple):
    low: float
    high: float

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2


def sdk_copy_seconds(link_of_one_rank: Range) -> Range:
    """Returns the host's CPU time for one sample's transfers."""
    return Range(
        _MIN_COPY_THREADS * link_of_one_rank.low, _MAX_COPY_THREADS * link_of_one_rank.high
    )


def dpu_seconds(
    rank_seconds: float, packing: float, link: Range, ranks: int, error: float
) -> Range:
    """Returns the seconds per sample on `ranks` ranks.

    The times add up, since a rank either computes, transfers, or waits for the host.
    """
    return Range(
        (rank_seconds / (1 + error) + packing) / ranks + link.low,
        (rank_seconds / (1 - error) + packing) / ranks + link.high,
    )
