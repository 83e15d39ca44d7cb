"""Index a dataset's JPEGs and shards now, so that the first epoch is as fast as the later ones."""

import argparse

import feedline as fl
from feedline import _core
from feedline.cli.common import BAD_DATA, Report, add_threads, error_facts
from feedline.cli.inputs import add_input, read_everything


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    add_threads(parser)


def execute(arguments: argparse.Namespace) -> Report:
    cache = _core.cache_usage()
    if cache["budget"] == 0:
        raise fl.ConfigError("the index is turned off; unset FEEDLINE_INDEX_BUDGET")
    loader = read_everything(arguments, "Indexing")
    stats, bad, problem = loader.stats(), loader.errors, loader._engine.index_problem()
    added, known = stats["index_added"], stats["index_hits"]
    # Damaged files were looked up and missed, but are counted as bad.
    unsaved = max(stats["index_misses"] - added - len(bad), 0) if problem else 0
    facts = {
        "files": len(loader.dataset),
        "added": added,
        "already_indexed": known,
        "not_saved": unsaved,
        # A sample may hold several JPEGs.
        "not_indexable": max(len(loader.dataset) - added - known - unsaved - len(bad), 0),
        "bad": list(map(error_facts, bad)),
        "folder": cache["folder"],
        "problem": problem or None,
    }
    summary = (
        "{files:,} files: {added:,} added, {already_indexed:,} already indexed, "
        "{not_indexable:,} of a kind that takes no index (not JPEG, progressive, CMYK or tiny)"
    ).format(**facts)
    lines = [*map(str, bad), summary + (f", {len(bad):,} bad" if bad else "")]
    if problem:
        lines.append(f"{unsaved:,} not saved: {problem}")
    return Report(facts, "\n".join(lines), BAD_DATA if bad or problem else 0)
