"""Plots the ladder's results."""

from pathlib import Path
from statistics import median
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from studies.ladder.tables import LOADERS, QUOTED_SECONDS, STAGES, loaders, measured, modelled

_COLOURS = {"feedline": "#0072B2", "tf": "#E69F00", "dali": "#009E73"}
_MARKERS = {"feedline": "o", "tf": "s", "dali": "^"}
_TICKS = (1, 1.5, 2, 3, 5, 10, 20, 30, 50)
# A stage's measured and modelled marks are shifted apart, so that neither hides the other.
_SHIFT = 0.16


def draw(results: dict[str, Any], file: Path) -> None:
    ladders = results["ladders"]
    figure = Figure(figsize=(2 + 4 * len(ladders), 4.2), layout="constrained")
    panels = figure.subplots(1, len(ladders), sharex=True, sharey=True, squeeze=False)[0]
    for axes, ladder in zip(panels, ladders, strict=True):
        axes.set_xscale("log")
        axes.set_xticks(_TICKS, [f"{tick:g}" for tick in _TICKS])
        axes.minorticks_off()
        axes.grid(axis="y", color="0.92")
        axes.set_axisbelow(True)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_title(f"{ladder['title']}, a step of {ladder['step_seconds'] * 1e3:.1f} ms")
        axes.set_xlabel("epoch time / ideal time")
        _draw_ladder(axes, ladder)
    panels[0].autoscale(axis="x")
    panels[0].set_yticks(range(len(STAGES)), STAGES.values())
    panels[0].set_ylim(len(STAGES) - 0.5, -0.5)
    handles, labels = panels[0].get_legend_handles_labels()
    once = dict(zip(labels, handles, strict=True))
    figure.legend(once.values(), once.keys(), loc="outside lower center", ncols=3, frameon=False)
    with rc_context({"svg.fonttype": "none"}):  # Text is far smaller than its outlines.
        figure.savefig(file, metadata={"Date": None})


def _draw_ladder(axes: Any, ladder: dict[str, Any]) -> None:
    for loader in loaders(ladder):
        colour, label = _COLOURS[loader], f"{LOADERS[loader]} (measured)"
        for row, stage in enumerate(STAGES):
            if found := measured(ladder, loader, stage):
                y = row - (_SHIFT if loader != "dali" else -_SHIFT)
                axes.plot([min(found.times), max(found.times)], [y, y], color=colour)
                axes.plot(median(found.times), y, _MARKERS[loader], color=colour, label=label)
    hollow = {"color": _COLOURS["feedline"], "markerfacecolor": "white"}
    for row, stage in enumerate(STAGES):
        if expected := modelled(ladder, stage):
            axes.plot(expected.times, row + _SHIFT, "D", label="feedline (modelled)", **hollow)
    label = f"the original study's {', '.join(map(str, QUOTED_SECONDS))} s (quoted)"
    for seconds in QUOTED_SECONDS:
        axes.axvline(seconds / QUOTED_SECONDS[-1], color="0.6", ls=":", lw=1, zorder=1, label=label)
