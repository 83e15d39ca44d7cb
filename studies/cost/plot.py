"""Plots the cost study."""

from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from studies.cost.inputs import PLOT_GPUS, TABLE_GPUS, WORKLOADS
from studies.cost.study import Study
from studies.cost.tables import number

_BAR_COLOURS = ("#0072B2", "#E69F00")
# Many lines coincide, so earlier ones are wider and show around the later ones.
_LINES = {
    "DALI on CPUs": ("#999999", 6, "-"),
    "DALI on CPUs, CoorDL": ("#000000", 1, "-"),
    "DALI, more CPUs": ("#F0E442", 7, "-"),
    "DALI, more GPUs": ("#000000", 1.5, ":"),
    "DALI on GPUs": ("#56B4E9", 4.5, "-"),
    "DALI on GPUs, CoorDL": ("#0072B2", 2.5, "-"),
    "feedline on CPUs": ("#D55E00", 1.8, "--"),
    "feedline, Ray": ("#009E73", 1.8, "-."),
}
_DPU_COLOUR = "#CC79A7"


def draw(study: Study, file: Path) -> None:
    figure = Figure(figsize=(12, 8.5), layout="constrained")
    figure.suptitle("Performance against cost (all modelled). Beside each bar: samples a second")
    top, bottom = figure.subplots(2, len(WORKLOADS), height_ratios=(4, 3))
    approaches = list(study.outcomes("classification", TABLE_GPUS[0]))
    for name, bars, lines in zip(WORKLOADS, top, bottom, strict=True):
        _draw_costs(bars, study, name, approaches)
        _draw_scaling(lines, study, name)
        for axes in (bars, lines):
            axes.spines[["top", "right"]].set_visible(False)
    top[0].set_yticks(range(len(approaches)), approaches)
    bottom[0].set_ylabel("million samples a dollar")
    handles = [one for axes in (top[0], bottom[0]) for one in axes.get_legend_handles_labels()[0]]
    figure.legend(handles=handles, loc="outside lower center", ncols=6, frameon=False)
    # Text is far smaller than its outlines. A fixed salt makes the file reproducible.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "cost"}):
        figure.savefig(file, metadata={"Date": None})


def _draw_costs(axes: Any, study: Study, name: str, approaches: list[str]) -> None:
    for gpus, shift, colour in zip(TABLE_GPUS, (-0.2, 0.2), _BAR_COLOURS, strict=True):
        outcomes = study.outcomes(name, gpus)
        rows = [approaches.index(approach) + shift for approach in outcomes]
        worst, best = (
            [found[end].dollars_a_million for found in outcomes.values()] for end in (0, -1)
        )
        axes.barh(rows, best, 0.38, color=colour, label=f"{gpus:,} GPUs")
        for row, least, most, found in zip(rows, best, worst, outcomes.values(), strict=True):
            if most > least:
                axes.barh(row, most - least, 0.38, least, color=colour, alpha=0.4)
            rates = " to ".join(dict.fromkeys(number(one.rate / 1e3) for one in found))
            axes.text(most, row, f" {rates} k/s", va="center", fontsize=7)
    axes.set(title=name, xlabel="dollars a million samples", yticks=[])
    axes.set_ylim(len(approaches) - 0.5, -0.5)
    axes.set_xlim(0, 1.35 * axes.get_xlim()[1])


def _draw_scaling(axes: Any, study: Study, name: str) -> None:
    sizes = [study.outcomes(name, gpus) for gpus in PLOT_GPUS]
    for approach in sizes[0]:
        low, high = (
            [1 / size[approach][end].dollars_a_million for size in sizes] for end in (0, -1)
        )
        if approach in _LINES:
            colour, width, style = _LINES[approach]
            axes.plot(
                PLOT_GPUS, low, color=colour, linewidth=width, linestyle=style, label=approach
            )
        else:
            axes.fill_between(PLOT_GPUS, low, high, color=_DPU_COLOUR, alpha=0.4, label=approach)
    axes.set(xscale="log", xlabel="GPUs")
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    axes.set_xticks(ticks := [8, 32, 128, 1000], [f"{gpus:,}" for gpus in ticks])
    axes.minorticks_off()
