"""Show the JPEG index that feedline keeps between runs, or clear it."""

import argparse

from feedline import _core
from feedline.cli.common import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("action", nargs="?", choices=["show", "clear"], help="default: show")
    either.add_argument("--clear", action="store_true", help="the same as the action clear")


def execute(arguments: argparse.Namespace) -> Report:
    usage = _core.cache_usage()
    held = f"{usage['entries']:,} images in {_size(usage['bytes'])}"
    if arguments.clear or arguments.action == "clear":
        _core.clear_cache()
        facts = _core.cache_usage() | {"freed_bytes": usage["bytes"]}
        return Report(facts, f"Cleared the JPEG index in {usage['folder']}: it held {held}")
    lines = [
        f"folder:     {usage['folder'] or 'none'}",
        f"JPEG index: {held}",
        f"budget:     {_size(usage['budget']) if usage['budget'] else 'turned off'}",
        "Set FEEDLINE_CACHE_DIR or FEEDLINE_INDEX_BUDGET to change them.",
    ]
    return Report(usage, "\n".join(lines))


def _size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"
