"""Formats the ladder's results as Markdown."""

import dataclasses
from statistics import median
from typing import Any

from benchmarks.harness.rounds import ratios
from benchmarks.harness.tables import markdown_table, median_and_range

# The seconds per epoch in the study that this one follows, from its baseline to its ideal.
QUOTED_SECONDS = (122, 115, 97, 58)
STAGES = {
    "baseline": "stalled baseline",
    "prepared": "prefix prepared",
    "tuned": "tuned",
    "gpu": "rest on the GPU",
    "remote": "remote worker",
    "two cores": "second local core",
    "ideal": "ideal",
}
LOADERS = {"feedline": "feedline", "tf": "tf.data", "dali": "DALI"}


@dataclasses.dataclass(frozen=True)
class Result:
    """`times` has an epoch's time divided by the ideal time, for each round."""

    rate: float
    times: list[float]


def _row(ladder: dict[str, Any], loader: str, stage: str) -> Any:
    loader = "none" if (loader, stage) == ("feedline", "ideal") else loader
    return next((r for r in ladder["rows"] if (r["loader"], r["stage"]) == (loader, stage)), None)


def measured(ladder: dict[str, Any], loader: str, stage: str) -> Result | None:
    """Ratios are taken within each round, so that the machine's drift cancels."""
    if (row := _row(ladder, loader, stage)) is None:
        return None
    ideal = _row(ladder, "feedline", "ideal")
    return Result(median(row["rates"]), ratios(ideal["rates"], row["rates"]))


def modelled(ladder: dict[str, Any], stage: str) -> Result | None:
    if (rate := ladder["predicted"].get(stage)) is None:
        return None
    return Result(rate, [ladder["profile"]["ideal_rate"] / rate])


def loaders(ladder: dict[str, Any]) -> list[str]:
    return [loader for loader in LOADERS if _row(ladder, loader, "baseline")]


def _rate(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.1f}"


def _times(result: Result | None, with_range: bool = False) -> str:
    if result is None:
        return ""
    return median_and_range(result.times) if with_range else f"{median(result.times):.2f}"


def _feedline_cells(ladder: dict[str, Any], stage: str) -> list[str]:
    ours = measured(ladder, "feedline", stage)
    return [
        STAGES[stage],
        _rate(ours.rate) if ours else "",
        _times(ours, with_range=stage != "ideal"),
        _times(modelled(ladder, stage)),
    ]


def _header(ladder: dict[str, Any]) -> list[str]:
    return [ladder["title"], "samples/s, measured", "x ideal, measured", "x ideal, modelled"]


def _diagnosis(profile: dict[str, Any]) -> str:
    return (
        f"The baseline's profile (measured): {_rate(profile['rate'])} samples/s of an ideal "
        f"{_rate(profile['ideal_rate'])}, stalled {profile['stall_fraction']:.1%} of the time, "
        f'bottleneck "{profile["bottleneck"]}". The costliest part is {profile["costliest"]}, at '
        f"{profile['costliest_seconds'] * 1e6:,.1f} µs a sample."
    )


def _ladder_lines(ladder: dict[str, Any]) -> list[str]:
    peers = loaders(ladder)[1:]
    header = _header(ladder) + [f"{LOADERS[peer]} x ideal, measured" for peer in peers]
    rows = [
        _feedline_cells(ladder, stage) + [_times(measured(ladder, peer, stage)) for peer in peers]
        for stage in STAGES
    ]
    tuned = [_row(ladder, loader, "tuned") for loader in loaders(ladder)]
    remote = _row(ladder, "feedline", "remote")
    return [
        markdown_table(header, rows),
        "",
        f"The step is {ladder['step_seconds'] * 1e3:.1f} ms for {ladder['batch_size']:,} samples.",
        _diagnosis(ladder["profile"]),
        *(f"{LOADERS[row['loader']]} {row['version']}, tuned: {row['setup']}" for row in tuned),
        *([f"The worker made {remote['remote_fraction']:.0%} of the samples."] if remote else []),
        "",
    ]


def _resnet_lines(run: dict[str, Any]) -> list[str]:
    rows = [
        [*_feedline_cells(run, row["stage"]), f"{median(row['loader_fractions']):.2%}"]
        for row in run["rows"]
    ]
    header = [*_header(run), "time in the loader, measured"]
    return [markdown_table(header, rows), "", _diagnosis(run["profile"]), ""]


def markdown(results: dict[str, Any]) -> str:
    lines = [line for ladder in results["ladders"] for line in _ladder_lines(ladder)]
    if results["resnet"]:
        lines += _resnet_lines(results["resnet"])
    quoted = ", ".join(f"{s} s ({s / QUOTED_SECONDS[-1]:.2f} x ideal)" for s in QUOTED_SECONDS)
    lines.append(f"The original study's epochs (quoted): {quoted}.")
    lines.append(f"Processor: {results['processor']}. GPU: {results['gpu'] or 'none'}.")
    return "\n".join(lines) + "\n"
