"""Formats the result of `feedline pim report` as text."""

import math
from collections.abc import Callable, Sequence
from typing import Any

LEFT_TO_CPU = "left to the CPU"

_Facts = dict[str, Any]
_NOTICE = """\
Every DPU figure is modelled: the programs have met neither the vendor's compiler nor hardware.
A range runs from the low estimate to the high one. Counts and times are for one sample."""


def describe(facts: _Facts) -> str:
    cases = facts["cases"]
    dali = f"DALI {facts['dali']}" if facts["dali"] else "DALI"
    parts = [
        _NOTICE,
        _table(
            "On the DPUs (all modelled). Rates are samples a second.",
            ["instructions", "DMA bytes", "balance", "1 DIMM", "limit", "20 DIMMs", "limit"],
            cases,
            _on_dpus,
        ),
        _table(
            "On one core, without DPUs (measured). Rates are samples a second.",
            ["feedline", dali],
            cases,
            _without_dpus,
        ),
        _table(
            "The host's CPU time, in microseconds, and the cores that keep 20 DIMMs busy.",
            [
                "without DPUs\nmeasured",
                "with DPUs\nmeasured",
                "plus SDK copies\nmodelled",
                "cores\nmodelled",
            ],
            cases,
            _on_host,
        ),
        _table(
            f"A host of {facts['cores']} cores with 20 DIMMs, against the same without "
            "(modelled, as is the scaling to cores).",
            ["20 DIMMs match", "speed-up", "verdict", ""],
            cases,
            _verdict,
        ),
        "\n".join(_notes(facts)),
    ]
    return "\n\n".join(filter(None, parts))


def _table(
    title: str, columns: Sequence[str], cases: list[_Facts], cells: Callable[[_Facts], list[str]]
) -> str:
    """Formats a table, whose column names may have two lines.

    A row with too few cells affects only the width of the first column.
    """
    headings = zip(*(name.split("\n") for name in columns), strict=True)
    rows = [["", *line] for line in headings] + [[case["title"], *cells(case)] for case in cases]
    full = [row for row in rows if len(row) > len(columns)]
    widths = [max(map(len, column)) for column in zip(*full, strict=True)]
    widths[0] = max(len(row[0]) for row in rows)
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([title, *lines])


def _on_dpus(case: _Facts) -> list[str]:
    if not (modelled := case["modelled"]):
        return [LEFT_TO_CPU]
    cells = [rounded(modelled["instructions"]), rounded(modelled["dma_bytes"])]
    cells.append(f"{modelled['balance']:.2f}")
    for machine, rate in modelled["samples_per_second"].items():
        cells += [span(rate), modelled["limit"][machine]]
    return cells


def _without_dpus(case: _Facts) -> list[str]:
    measured = case["measured"]
    dali = case["no_dali"] or rounded(measured["dali_samples_per_core_second"])
    return [rounded(measured["cpu_samples_per_core_second"]), dali]


def _on_host(case: _Facts) -> list[str]:
    if not (modelled := case["modelled"]):
        return [LEFT_TO_CPU]
    return [
        rounded(1e6 / case["measured"]["cpu_samples_per_core_second"]),
        rounded(1e6 * case["measured"]["host_seconds"]),
        span(modelled["sdk_copy_seconds"], 1e6),
        span(modelled["host_cores_for_20_dimms"]),
    ]


def _verdict(case: _Facts) -> list[str]:
    if not (modelled := case["modelled"]):
        return [LEFT_TO_CPU]
    cores = span(modelled["cpu_cores_as_fast_as_20_dimms"])
    return [f"{cores} cores", span(modelled["speedup"]), modelled["verdict"], modelled["reason"]]


def _notes(facts: _Facts) -> list[str]:
    notes = []
    if facts["made_up"]:
        notes.append(f"feedline made up these inputs: {', '.join(facts['made_up'])}.")
    if "images" in facts["made_up"]:
        notes.append("For figures that mean more, run: feedline pim report YOUR_PHOTOS")
    for case in facts["cases"]:
        if case["left_to_cpu"] and case["modelled"]:
            notes.append(
                f"{case['title']}: {case['left_to_cpu']} of {case['samples']} samples were "
                f"{LEFT_TO_CPU}, and count in the host's time."
            )
        if error := case["measured"]["largest_error"]:
            notes.append(f"{case['title']}: within {error:.1e} of the CPU's peak (measured).")
    return notes


def rounded(number: float, digits: int = 3) -> str:
    if number == 0:
        return "0"
    decimals = digits - 1 - math.floor(math.log10(number))
    return f"{round(number, decimals):,.{max(decimals, 0)}f}"


def span(ends: dict[str, float], scale: float = 1) -> str:
    return f"{rounded(scale * ends['low'], 2)} to {rounded(scale * ends['high'], 2)}"
