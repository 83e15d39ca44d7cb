"""Formats profiles and plans for a terminal."""

import textwrap
from collections.abc import Sequence
from typing import Any

_WIDTH = 100
_MAX_CORES_LISTED = 16
_RATES = {
    "ideal_rate": "ideal: one batch replayed",
    "in_memory_rate": "with the data in memory",
    "rate": "as it is",
    "cold_rate": "from cold storage, no cache",
}
_CAUSES = {
    "fetch": "mostly for samples to be read{}",
    "preparation": "mostly for samples to be prepared, where {} takes longest",
    "python": "mostly for Python code: {}",
    "input": "for its input",
}


def verdict(bottleneck: str, stall: float, culprit: str) -> str:
    if bottleneck == "model":
        return f"The model is the limit: input costs only {stall:.0%} of the time."
    return f"Training waits {stall:.0%} of the time, {_CAUSES[bottleneck].format(culprit)}."


def rate_rows(facts: dict[str, Any]) -> list[tuple[tuple[str, str, str], float]]:
    """Returns, for each measured rate, its cells (name, rate and stall) and its value."""
    rates = ((name, facts[key]) for key, name in _RATES.items() if facts[key] is not None)
    ideal = facts["ideal_rate"]
    return [((name, format_rate(rate), f"{1 - rate / ideal:.0%}"), rate) for name, rate in rates]


def format_rate(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def format_bytes(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def format_time(seconds: float) -> str:
    micros = seconds * 1e6
    if micros < 9.95:
        return f"{micros:.1f} µs"
    return f"{micros:,.0f} µs" if micros < 10_000 else f"{micros / 1000:,.1f} ms"


def subject(facts: dict[str, Any]) -> str:
    threads = f", with threads={facts['threads']}" if facts["threads"] else ""
    return f"{facts['subject']}{threads}"


def describe_profile(facts: dict[str, Any]) -> str:
    rates = [cells for cells, _ in rate_rows(facts)]
    parts = [subject(facts), table([("measured", "samples/s", "stall"), *rates])]
    if facts["operators"]:
        rows = [
            (
                row["name"],
                *map(format_time, (row["seconds"], row["wait_seconds"])),
                *map(format_bytes, (row["bytes_in"], row["bytes_out"])),
            )
            for row in facts["operators"]
        ]
        parts.append(table([("one sample on one thread", "time", "waiting", "in", "out"), *rows]))
    lines = [*_usage(facts), *(_paragraph(note, "Note: ") for note in facts["notes"])]
    lines += [_paragraph(item, "Advice: ") for item in facts["advice"]]
    return "\n\n".join(filter(None, [*parts, "\n".join(lines), facts["verdict"]]))


def _usage(facts: dict[str, Any]) -> list[str]:
    busy = list(facts["core_use"].values())
    lines = []
    if len(busy) > _MAX_CORES_LISTED:
        mean = sum(busy) / len(busy)
        lines.append(f"{len(busy)} cores busy: {mean:.0%}, from {min(busy):.0%} to {max(busy):.0%}")
    elif busy:
        lines.append("Cores busy: " + " ".join(f"{fraction:.0%}" for fraction in busy))
    for gpu in facts["gpu_use"]:
        lines.append(
            f"GPU {gpu['name']} busy: {gpu['busy']:.0%}, {format_bytes(gpu['used_bytes'])} used"
        )
    return lines


def describe_plan(facts: dict[str, Any]) -> str:
    options, profile = facts["options"], facts["profile"]
    rows = [
        (
            f"{number} {o['name']}",
            format_rate(o["rate"]),
            "" if o["noise"] is None else f"±{o['noise']:.0%}",
            _gain(o),
            f"{o['cost_per_million']:.3g}",
            o["basis"],
        )
        for number, o in enumerate(options)
    ]
    parts = [
        f"{profile['verdict']}\nThe ideal is {format_rate(profile['ideal_rate'])} samples/s.",
        table([("option", "samples/s", "noise", "gain", "cost a million", "basis"), *rows]),
        _describe_option("Best", options[0]),
    ]
    if len(options) > 1 and all((option["gain"] or 0) < 1 for option in options):
        parts[-1] += ". No option gains more than the noise."
    # A rewrite is shown even if it is not the best, since its name does not say what to write.
    shown = {options[0]["name"].partition(" + ")[0]}
    for number, option in enumerate(options):
        kind = option["name"].partition(" + ")[0]
        if option["caveat"] and (option["gain"] or 0) > 1 and kind not in shown:
            shown.add(kind)
            parts.append(_describe_option(f"Option {number}", option))
    sections = {
        "Not weighed:": [f"{remedy}: {why}" for remedy, why in facts["left_out"].items()],
        "Advice, which changes results or code, and is never applied:": facts["advice"],
    }
    for heading, items in sections.items():
        if items:
            parts.append("\n".join([heading, *(_paragraph(item, "- ") for item in items)]))
    parts.append("\n".join(_paragraph(note, "Note: ") for note in profile["notes"]))
    return "\n\n".join(filter(None, parts))


def _gain(option: dict[str, Any]) -> str:
    if option["gain"] is None:
        return "within noise" if option["changes"] else ""
    return f"{option['gain']:.2f}x"


def _describe_option(title: str, option: dict[str, Any]) -> str:
    lines = [f"{title}: {option['name']}", *(f"  {change}" for change in option["changes"])]
    return "\n".join([*lines, _paragraph(option["caveat"], "  # ", "  # ")]).rstrip()


def table(rows: Sequence[Sequence[str]]) -> str:
    """Formats a table. The first column is aligned left, and the others right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]) for row in rows
    )


def _paragraph(words: str, start: str, later: str = "") -> str:
    shown = "".join(letter if letter.isprintable() else "?" for letter in words)
    return textwrap.fill(
        shown,
        _WIDTH,
        initial_indent=start,
        subsequent_indent=later or " " * len(start),
        break_long_words=False,
        break_on_hyphens=False,
    )
