"""From the counts of a simulation to the speed of DPUs. studies/pim/README.md has the reasons."""

from typing import NamedTuple

# How far modelled cycles may be from the true ones, as a share of those.
LOOP_ERROR = 0.25
JPEG_ERROR = 0.4
RANKS_PER_DIMM = 2
# The host threads that the SDK is assumed to keep busy while it copies to or from a rank.
_FEWEST_COPYING, _MOST_COPYING = 1, 4


class Range(NamedTuple):
    low: float
    high: float

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2


def sdk_copy_seconds(link_of_one_rank: Range) -> Range:
    """The host's CPU time for a sample's transfers."""
    return Range(_FEWEST_COPYING * link_of_one_rank.low, _MOST_COPYING * link_of_one_rank.high)


def dpu_seconds(
    rank_seconds: float, packing: float, link: Range, ranks: int, error: float
) -> Range:
    """For a sample. A rank does one thing at a time: it computes, transfers, or awaits the host."""
    return Range(
        (rank_seconds / (1 + error) + packing) / ranks + link.low,
        (rank_seconds / (1 - error) + packing) / ranks + link.high,
    )
