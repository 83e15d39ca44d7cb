"""From the counts of a simulation to rates and a verdict. studies/pim/README.md has the reasons."""

from typing import Any

from feedline.diagnosis.pim_rates import RANKS_PER_DIMM, Range, dpu_seconds, sdk_copy_seconds

_RANKS_OF = {"1_dimm": RANKS_PER_DIMM, "20_dimms": 20 * RANKS_PER_DIMM}
# The link is modelled for each of these. One rank's time gives the allowance for the SDK's copies.
RANKS = [1, *_RANKS_OF.values()]
_LEAST_WIN = 2


def estimate(
    counts: dict[str, Any], measured: dict[str, Any], error: float, cores: int
) -> dict[str, Any]:
    """Everything that is modelled. Counts and times are those of one sample."""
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


def judge(speedup: Range, least_host_share: float) -> tuple[str, str]:
    """`least_host_share` is the host's time with DPUs, at best, over its time without."""
    if least_host_share >= 1:
        return "loss", "costs the host more than doing it"
    if speedup.high < 1:
        return "loss", "slower even at the high estimate"
    if speedup.low >= _LEAST_WIN:
        return "win", f"at least {_LEAST_WIN} times as fast"
    return "unclear", f"under {_LEAST_WIN} times at the low estimate"
