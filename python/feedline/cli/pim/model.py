"""Turns a simulation's counts into rates and a verdict, as studies/pim/README.md explains."""

from typing import Any

from feedline.diagnosis.pim_rates import RANKS_PER_DIMM, Range, dpu_seconds, sdk_copy_seconds

_RANKS_OF = {"1_dimm": RANKS_PER_DIMM, "20_dimms": 20 * RANKS_PER_DIMM}
# The numbers of ranks to model the link for. The time for one rank estimates the SDK's copies.
RANKS = [1, *_RANKS_OF.values()]
_WINNING_SPEEDUP = 2


def estimate(
    counts: dict[str, Any], measured: dict[str, Any], error: float, cores: int
) -> dict[str, Any]:
    """Returns the modelled figures of one case. Counts and times are per sample."""
    one_rank, *links = (Range(*seconds) for seconds in counts["link_seconds"])
    copies = sdk_copy_seconds(one_rank)
    host = Range(*(measured["host_seconds"] + seconds for seconds in copies))
    packing = measured["host_seconds_by_stage"]["packing"]
    on_chip = "DMA" if counts["dma_cycles"] > counts["instructions"] else "issue"

    rates, limits = {}, {}
    for (machine, ranks), link in zip(_RANKS_OF.items(), links, strict=True):
        seconds = dpu_seconds(counts["rank_seconds"], packing, link, ranks, error)
        rates[machine] = Range(1 / seconds.high, 1 / seconds.low)
        limits[machine] = "host link" if link.middle > counts["rank_seconds"] / ranks else on_chip

    rate = rates["20_dimms"]
    cpu_rate = measured["cpu_samples_per_core_second"]
    baseline = cores * cpu_rate
    speedup = Range(
        min(rate.low, cores / host.high) / baseline, min(rate.high, cores / host.low) / baseline
    )
    verdict, reason = judge(speedup, host.low * cpu_rate)
    passed_on = ("cycles", "instructions", "dma_bytes", "bytes_to_dpus", "bytes_from_dpus")
    return {
        **{key: counts[key] for key in (*passed_on, "resident", "balance")},
        "limit": limits,
        "samples_per_second": {machine: rate._asdict() for machine, rate in rates.items()},
        "sdk_copy_seconds": copies._asdict(),
        "host_cores_for_20_dimms": Range(rate.low * host.low, rate.high * host.high)._asdict(),
        "cpu_cores_as_fast_as_20_dimms": Range(*(end / cpu_rate for end in rate))._asdict(),
        "baseline_samples_per_second": baseline,
        "speedup": speedup._asdict(),
        "verdict": verdict,
        "reason": reason,
    }


def judge(speedup: Range, best_host_ratio: float) -> tuple[str, str]:
    """Returns the verdict and its reason.

    `best_host_ratio` is the host's CPU time with DPUs, at the low estimate, over its time without.
    """
    if best_host_ratio >= 1:
        return "loss", "costs the host more than doing it"
    if speedup.high < 1:
        return "loss", "slower even at the high estimate"
    if speedup.low >= _WINNING_SPEEDUP:
        return "win", f"at least {_WINNING_SPEEDUP} times as fast"
    return "unclear", f"under {_WINNING_SPEEDUP} times at the low estimate"
