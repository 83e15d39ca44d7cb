"""The ladder's results, as Markdown."""

import dataclasses
from statistics import median
from typing import Any

# The followed study's seconds an epoch, from its baseline to its ideal.
QUOTED_SECONDS = (122, 115, 97, 58)
RUNGS = {
    "baseline": "stalled baseline",
    "prepared": "prefix prepared",
    "tuned": "tuned",
    "gpu": "tail on the GPU",
    "remote": "remote worker",
    "two cores": "its core, local instead",
    "ideal": "ideal",
}
LOADERS = {"feedline": "feedline", "tf": "tf.data", "dali": "DALI"}


@dataclasses.dataclass(frozen=True)
class Figure:
    """`times` is the time of an epoch over the ideal's, in each round."""

    rate: float
    times: list[float]


def _row(ladder: dict[str, Any], loader: str, rung: str) -> Any:
    loader = "none" if (loader, rung) == ("feedline", "ideal") else loader
    return next((r for r in ladder["rows"] if (r["loader"], r["rung"]) == (loader, rung)), None)


def measured(ladder: dict[str, Any], loader: str, rung: str) -> Figure | None:
    """Ratios are taken within each round, so that the machine's drift cancels."""
    if (row := _row(ladder, loader, rung)) is None:
        return None
    pairs = zip(_row(ladder, "feedline", "ideal")["rates"], row["rates"], strict=True)
    return Figure(median(row["rates"]), [ideal / rate for ideal, rate in pairs])


def modelled(ladder: dict[str, Any], rung: str) -> Figure | None:
    if (rate := ladder["predicted"].get(rung)) is None:
        return None
    return Figure(rate, [ladder["profile"]["ideal_rate"] / rate])


def loaders(ladder: dict[str, Any]) -> list[str]:
    return [loader for loader in LOADERS if _row(ladder, loader, "baseline")]


def _rate(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.1f}"


def _times(figure: Figure | None, with_range: bool = False) -> str:
    if figure is None:
        return ""
    spread = f" ({min(figure.times):.2f} to {max(figure.times):.2f})"
    return f"{median(figure.times):.2f}" + (spread if with_range else "")


def _table(header: list[str], rows: list[list[str]]) -> list[str]:
    lines = ["| " + " | ".join(cells) + " |" for cells in (header, *rows)]
    return [lines[0], "|---" + "|--:" * (len(header) - 1) + "|", *lines[1:], ""]


def _feedline_cells(ladder: dict[str, Any], rung: str) -> list[str]:
    ours = measured(ladder, "feedline", rung)
    return [
        RUNGS[rung],
        _rate(ours.rate) if ours else "",
        _times(ours, with_range=rung != "ideal"),
        _times(modelled(ladder, rung)),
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
        _feedline_cells(ladder, rung) + [_times(measured(ladder, peer, rung)) for peer in peers]
        for rung in RUNGS
    ]
    tuned = [_row(ladder, loader, "tuned") for loader in loaders(ladder)]
    remote = _row(ladder, "feedline", "remote")
    return [
        *_table(header, rows),
        f"The step is {ladder['step_seconds'] * 1e3:.1f} ms for {ladder['batch_size']:,} samples.",
        _diagnosis(ladder["profile"]),
        *(f"{LOADERS[row['loader']]} {row['version']}, tuned: {row['setup']}" for row in tuned),
        *([f"The worker made {remote['remote_share']:.0%} of the samples."] if remote else []),
        "",
    ]


def _resnet_lines(run: dict[str, Any]) -> list[str]:
    rows = [
        [*_feedline_cells(run, row["rung"]), f"{median(row['loader_shares']):.2%}"]
        for row in run["rows"]
    ]
    header = [*_header(run), "the loader's share, measured"]
    return [*_table(header, rows), _diagnosis(run["profile"]), ""]


def markdown(results: dict[str, Any]) -> str:
    lines = [line for ladder in results["ladders"] for line in _ladder_lines(ladder)]
    if results["resnet"]:
        lines += _resnet_lines(results["resnet"])
    quoted = ", ".join(f"{s} s ({s / QUOTED_SECONDS[-1]:.2f} x ideal)" for s in QUOTED_SECONDS)
    lines.append(f"The followed study's epochs (quoted): {quoted}.")
    lines.append(f"Processor: {results['processor']}. GPU: {results['gpu'] or 'none'}.")
    return "\n".join(lines) + "\n"
