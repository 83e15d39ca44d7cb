"""Renders a profile as one HTML page. It has no script, and `_tag` escapes all of its text."""

import html
from collections.abc import Sequence
from typing import Any

from feedline.diagnosis import text

_MAX_WAITS = 200
_STYLE = """
:root { color-scheme: light dark; --bar: #0072b2; --model: #56b4e9; --stall: #d55e00 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 56em; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.45em; margin-bottom: .2em }
h2 { font-size: 1.05em; margin: 1.8em 0 .4em }
h1, p, li, td:first-child { overflow-wrap: anywhere }
table { border-collapse: collapse; width: 100% }
th, td { padding: .15em .8em .15em 0; text-align: right; white-space: nowrap; width: 5em }
th { font-weight: normal; opacity: .7; border-bottom: 1px solid #8886 }
tr > :first-child { text-align: left; white-space: normal; width: auto }
tr > :last-child { width: 36%; padding-right: 0 }
.bar { height: 1em; background: var(--bar); min-width: 1px }
.modelled .bar { background: var(--model) }
svg { width: 100%; height: 7em; fill: var(--stall); border-bottom: 1px solid #8886 }
"""
_HEAD = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>feedline profile</title>
<style>{_STYLE}</style>"""

# A row's cells, and the length of its bar.
_Row = tuple[Sequence[str], float]


def render(facts: dict[str, Any], rates_by_cores: dict[int, float]) -> str:
    ideal, rates = facts["ideal_rate"], text.rate_rows(facts)
    operators = [
        (
            (
                row["name"],
                *map(text.format_bytes, (row["bytes_in"], row["bytes_out"])),
                *map(text.format_time, (row["seconds"], row["wait_seconds"])),
            ),
            row["seconds"],
        )
        for row in facts["operators"]
    ]
    use = [((f"core {core}", f"{busy:.0%}"), busy) for core, busy in facts["core_use"].items()]
    use += [((f"GPU {gpu['name']}", f"{gpu['busy']:.0%}"), gpu["busy"]) for gpu in facts["gpu_use"]]
    predicted = [
        ((str(cores), text.format_rate(rate)), rate) for cores, rate in rates_by_cores.items()
    ]
    slowest = [
        ((sample["name"], text.format_time(sample["seconds"])), sample["seconds"])
        for sample in facts["slowest_samples"]
    ]
    parts = [
        _HEAD,
        _tag("h1", facts["verdict"]),
        _tag("p", text.subject(facts)),
        _chart("Rates (measured)", ("", "samples/s", "stall"), rates),
        _chart(
            "One sample on one thread (measured)",
            ("step", "in", "out", "time", "waiting"),
            operators,
        ),
        _waits(facts["waits"][:_MAX_WAITS]),
        _chart("The machine (measured)", ("", "busy"), use, full=1),
        _chart("Other cores (modelled)", ("cores", "samples/s"), predicted, ideal, "modelled"),
        _chart("The slowest of the samples timed (measured)", ("sample", "time"), slowest),
    ]
    for title, items in [("Advice", facts["advice"]), ("Notes", facts["notes"])]:
        if items:
            parts += [_tag("h2", title), "<ul>", *(_tag("li", item) for item in items), "</ul>"]
    return "\n".join([*filter(None, parts), "</html>"])


def _tag(name: str, content: str) -> str:
    return f"<{name}>{html.escape(content)}</{name}>"


def _chart(
    title: str, headings: Sequence[str], rows: Sequence[_Row], full: float = 0, kind: str = ""
) -> str:
    """Returns a table with a bar in each row, scaled to the longest bar or to `full` if larger."""
    if not rows:
        return ""
    full = max(full, *(length for _, length in rows)) or 1
    lines = [_tag("h2", title), f'<table class="{kind}">']
    lines.append(f"<tr>{''.join(_tag('th', heading) for heading in (*headings, ''))}</tr>")
    for cells, length in rows:
        bar = f'<td><div class="bar" style="width: {length / full:.1%}"></div></td>'
        lines.append(f"<tr>{''.join(_tag('td', cell) for cell in cells)}{bar}</tr>")
    return "\n".join([*lines, "</table>"])


def _waits(waits: Sequence[float]) -> str:
    longest = max(waits) or 1
    bars = "".join(
        f'<rect x="{number}" y="{1 - wait / longest:.4f}" width=".8" height="{wait / longest:.4f}">'
        f"{_tag('title', text.format_time(wait))}</rect>"
        for number, wait in enumerate(waits)
    )
    most = text.format_time(max(waits))
    title = f"The wait before each of {len(waits)} steps, up to {most} (measured)"
    frame = f'viewBox="0 0 {len(waits)} 1" preserveAspectRatio="none" role="img"'
    return f"{_tag('h2', title)}\n<svg {frame}>{bars}</svg>"
