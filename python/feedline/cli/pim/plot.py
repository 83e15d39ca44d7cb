"""Draws the result of `feedline pim report`."""

import importlib.util
from pathlib import Path
from typing import Any

import feedline as fl
from feedline.cli.pim.text import LEFT_TO_CPU

_COLOURS = {"win": "#009E73", "unclear": "#E69F00", "loss": "#D55E00"}
_MODELLED, _MEASURED = "#56B4E9", "#0072B2"


def check(file: str) -> None:
    """Raises if the plot could not be saved, so that a run does not fail at its end."""
    if importlib.util.find_spec("matplotlib") is None:
        raise fl.ConfigError("--plot needs Matplotlib; run: pip install 'feedline[plot]'")
    if Path(file).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise fl.ConfigError(f"--plot must end in .png, .svg or .pdf, got {file!r}")
    if not Path(file).parent.is_dir():
        raise fl.ConfigError(f"--plot must be in a folder that exists, got {file!r}")


def draw(facts: dict[str, Any], file: str) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    cases = facts["cases"]
    figure = Figure(figsize=(11, 2.2 + 0.3 * len(cases)), layout="constrained")
    speed, host = figure.subplots(1, 2, sharey=True)
    for axes in (speed, host):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.tick_params(which="minor", labelbottom=False)
        axes.grid(color="0.92")
        axes.set_axisbelow(True)
        axes.use_sticky_edges = False
        axes.spines[["top", "right"]].set_visible(False)
    speed.set_yticks(range(len(cases)), [case["title"] for case in cases])
    speed.set_ylim(len(cases) - 0.5, -0.5)
    speed.set_title(f"Speed-up from 20 DIMMs, on a host of {facts['cores']} cores")
    speed.set_xlabel("times, from the low estimate to the high (modelled)")
    speed.axvline(1, color="black", linewidth=1, label="no gain")
    speed.axvline(2, color="black", linewidth=1, linestyle=":", label="the least that is a win")
    host.set_title("The host's CPU time")
    host.set_xlabel("microseconds a sample")
    for row, case in enumerate(cases):
        _draw_case(speed, host, row, case)
    legend = {
        label: handle
        for axes in (speed, host)
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        legend.values(), legend.keys(), loc="outside lower center", ncols=4, frameon=False
    )
    with rc_context({"svg.fonttype": "none"}):  # Text is far smaller than outlines.
        figure.savefig(file, dpi=100)


def _draw_case(speed: Any, host: Any, row: int, case: dict[str, Any]) -> None:
    measured, modelled = case["measured"], case["modelled"]
    alone = 1e6 / measured["cpu_samples_per_core_second"]
    host.plot(alone, row, "o", color="black", zorder=4, label="without DPUs (measured)")
    if dali := measured["dali_samples_per_core_second"]:
        host.plot(1e6 / dali, row, "x", color="0.4", zorder=3, label="DALI on the CPU (measured)")
    if not modelled:
        speed.text(0.02, row, LEFT_TO_CPU, va="center", transform=speed.get_yaxis_transform())
        return
    low, high = modelled["speedup"].values()
    verdict = modelled["verdict"]
    speed.barh(row, high - low, 0.5, low, color=_COLOURS[verdict], label=f"{verdict} (modelled)")
    remaining = 1e6 * measured["host_seconds"]
    low, high = (remaining + 1e6 * end for end in modelled["sdk_copy_seconds"].values())
    host.plot(remaining, row, "D", color=_MEASURED, label="with DPUs (measured)")
    label = "plus SDK copies (modelled)"
    host.barh(row, high - low, 0.5, low, color=_MODELLED, label=label)
