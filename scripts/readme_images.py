"""Draws the README's two images into docs/.

The chart comes from the tables in docs/reference/performance.md. The picture of the profiler's
report is the output of a real run, so make it on a quiet machine, with an optimized build.
"""

import argparse
import html
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
PIPELINES = ("training", "validation")

# Only generic font families, so that an image loads nothing and looks alike everywhere.
SANS, MONOSPACE = "sans-serif", "monospace"
INK, FAINT_INK = "#1f2328", "#59636e"
BAR_COLOURS = {"feedline": "#0b5cad", "feedline, first epoch": "#6fa8dc"}
PEER_COLOUR = "#9aa4ae"


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {attributes}>{html.escape(content, quote=False)}</text>'


def svg(title: str, width: int, height: int, background: str, font: str, body: list[str]) -> str:
    """Returns an image with its own background, so that it is legible on light and dark pages."""
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{font}" font-size="14" fill="{INK}" '
        'role="img">',
        f"<title>{title}</title>",
        f'<rect width="{width}" height="{height}" rx="8" fill="{background}"/>',
        *body,
        "</svg>\n",
    ]
    return "\n".join(lines)


def measured_rates(page: str, pipeline: str) -> dict[str, int]:
    """Returns each loader's images a second, leaving out the row that uses only one core."""
    header = rf"^\| ImageNet photos, {pipeline} \| images/s \|.*\n.*\n"
    table = re.search(rf"{header}((?:\|.*\n)+)", page, re.MULTILINE)
    if not table:
        raise ValueError(f"performance.md has no table for ImageNet photos, {pipeline}")
    rows = [line.split("|")[1:3] for line in table[1].splitlines()]
    rates = {name.strip(" *"): int(rate.replace(",", "")) for name, rate in rows}
    return {name: rate for name, rate in rates.items() if "1 thread" not in name}


def draw_chart(page: str) -> str:
    """Returns a bar chart of the two main tables of `page`, the text of performance.md."""
    machine = re.search(r"## A folder of JPEGs.*?measured on (.*?) virtual machine", page, re.S)
    if not machine:
        raise ValueError("performance.md does not say which machine was measured")
    tables = {pipeline: measured_rates(page, pipeline) for pipeline in PIPELINES}
    left, longest_bar, row_height = 180, 470, 24
    scale = longest_bar / max(rate for rates in tables.values() for rate in rates.values())

    title = "ImageNet photos loaded in a second"
    body = [text(20, 32, title, 'font-size="17" font-weight="bold"')]
    y = 44
    for pipeline, rates in tables.items():
        y += row_height
        body.append(text(left, y, f"{pipeline.capitalize()} pipeline", 'font-weight="bold"'))
        for name, rate in rates.items():
            y += row_height
            length = round(rate * scale)
            colour = BAR_COLOURS.get(name, PEER_COLOUR)
            body += [
                text(left - 10, y, name, 'text-anchor="end"'),
                f'<rect x="{left}" y="{y - 14}" width="{length}" height="18" fill="{colour}"/>',
                text(left + length + 8, y, f"{rate:,}"),
            ]
        y += 12
    caption = f"Measured on {machine[1]} virtual machine."
    body.append(text(20, y + 20, caption, f'font-size="12" fill="{FAINT_INK}"'))
    return svg(title, 720, y + 36, "#ffffff", SANS, body)


def draw_terminal(command: str, output: str, caption: str) -> str:
    """Returns a picture of a command and its output, with the last line highlighted."""
    *report, verdict = output.splitlines()
    lines = [
        (f"$ {command}", "#79c0ff"),
        *((line, "#e6edf3") for line in report),
        (verdict, "#f2cc60"),
        ("", ""),
        (f"# {caption}", "#9198a1"),
    ]
    margin, character_width, line_height = 20, 8.5, 19
    body = [
        text(margin, 32 + number * line_height, line, f'fill="{colour}" xml:space="preserve"')
        for number, (line, colour) in enumerate(lines)
        if line
    ]
    width = round(max(len(line) for line, _ in lines) * character_width) + 2 * margin
    height = len(lines) * line_height + 32
    return svg("The report of feedline profile", width, height, "#0d1117", MONOSPACE, body)


def draw_profile(photos: Path) -> str:
    """Profiles `photos` against a training step of 10 ms, and returns a picture of the report."""
    arguments = ["profile", photos.name, "--step-ms", "10"]
    with tempfile.TemporaryDirectory() as cache:
        output = subprocess.check_output(
            [sys.executable, "-m", "feedline", *arguments],
            cwd=photos.parent,
            env=os.environ | {"FEEDLINE_CACHE_DIR": cache},
            text=True,
        )
    processor = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    caption = f"Measured on {len(os.sched_getaffinity(0))} cores"
    caption += f": {processor[1]}" if processor else ""
    return draw_terminal(" ".join(["feedline", *arguments]), output, caption)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "photos",
        nargs="?",
        type=Path,
        help="a folder of photos to profile; without it, only the chart is drawn",
    )
    photos = parser.parse_args().photos
    (DOCS / "benchmark.svg").write_text(draw_chart((DOCS / "reference/performance.md").read_text()))
    if photos:
        (DOCS / "profile.svg").write_text(draw_profile(photos.resolve()))


if __name__ == "__main__":
    main()
