"""Show or clear what feedline keeps between runs: the index, shards, samples and sets."""

import argparse
from typing import Any

from feedline import _core
from feedline.cli.common import Report
from feedline.diagnosis import planned_sets
from feedline.diagnosis.text import format_bytes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("action", nargs="?", choices=["show", "clear"], help="default: show")
    either.add_argument("--clear", action="store_true", help="the same as the action clear")


def execute(arguments: argparse.Namespace) -> Report:
    usage = _usage()
    held = f"{usage['entries']:,} images in {format_bytes(usage['bytes'])}"
    unpacked = f"{usage['unpacked_shards']:,} unpacked in {format_bytes(usage['unpacked_bytes'])}"
    tables = (
        f"{usage['offset_tables']:,} offset tables in {format_bytes(usage['offset_table_bytes'])}"
    )
    if arguments.clear or arguments.action == "clear":
        _core.clear_cache()
        _core.clear_sample_cache()
        planned_sets.clear()
        freed = sum(count for name, count in usage.items() if name.endswith("bytes"))
        facts = _usage() | {"freed_bytes": freed}
        return Report(facts, f"Cleared {usage['folder']}, which freed {format_bytes(freed)}")
    lines = [
        f"folder:     {usage['folder'] or 'none'}",
        f"index:      {held}",
        f"its budget: {format_bytes(usage['budget']) if usage['budget'] else 'turned off'}",
        f"shards:     {unpacked}, {tables}",
        f"samples:    {usage['sample_caches']:,} caches in {format_bytes(usage['sample_bytes'])}",
        f"prepared:   {usage['prepared_sets']:,} sets in {format_bytes(usage['prepared_bytes'])}",
        "Set FEEDLINE_CACHE_DIR or FEEDLINE_INDEX_BUDGET to change the folder or the budget.",
    ]
    return Report(usage, "\n".join(lines))


def _usage() -> dict[str, Any]:
    caches, size = _core.sample_cache_usage()
    sets, set_bytes = planned_sets.usage()
    return _core.cache_usage() | {
        "sample_caches": caches,
        "sample_bytes": size,
        "prepared_sets": sets,
        "prepared_bytes": set_bytes,
    }
