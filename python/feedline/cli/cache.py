"""Show the JPEG index and the shards that feedline keeps between runs, or clear them."""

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
    unpacked = f"{usage['unpacked_shards']:,} unpacked in {_size(usage['unpacked_bytes'])}"
    tables = f"{usage['offset_tables']:,} offset tables in {_size(usage['offset_table_bytes'])}"
    if arguments.clear or arguments.action == "clear":
        _core.clear_cache()
        freed = usage["bytes"] + usage["unpacked_bytes"] + usage["offset_table_bytes"]
        facts = _core.cache_usage() | {"freed_bytes": freed}
        return Report(facts, f"Cleared {usage['folder']}, which freed {_size(freed)}")
    lines = [
        f"folder:     {usage['folder'] or 'none'}",
        f"JPEG index: {held}",
        f"its budget: {_size(usage['budget']) if usage['budget'] else 'turned off'}",
        f"shards:     {unpacked}, {tables}",
        "Set FEEDLINE_CACHE_DIR or FEEDLINE_INDEX_BUDGET to change the folder or the budget.",
    ]
    return Report(usage, "\n".join(lines))


def _size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"
