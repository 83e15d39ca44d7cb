"""Index a dataset's images and shards now, so that the first epoch is as fast as the later ones."""

import argparse
import contextlib
import os
import tempfile
from typing import Any

import feedline as fl
from feedline import _core
from feedline.cli.common import BAD_DATA, Report, add_threads, error_facts
from feedline.cli.inputs import add_input, loader_of_everything, run_through
from feedline.diagnosis.text import format_bytes
from feedline.storage.upload import Upload
from feedline.storage.urls import is_url


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    add_threads(parser)
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--save",
        action="store_true",
        help=f"also write the index to {_core.INDEX_FILE_NAME} in the dataset's folder or bucket, "
        "where loaders on all machines find it",
    )
    either.add_argument(
        "--output",
        metavar="FILE",
        help="also write the index to this path or URL, for a loader's index_file",
    )


def execute(arguments: argparse.Namespace) -> Report:
    cache = _core.cache_usage()
    if cache["budget"] == 0:
        raise fl.ConfigError("the index is turned off; unset FEEDLINE_INDEX_BUDGET")
    saves = arguments.save or arguments.output is not None
    # A sample that comes from a cache is not decoded, and so would get no entry in the file.
    loader = loader_of_everything(arguments, **({"cache": None, "share": None} if saves else {}))
    saved = None
    if saves:
        count, saved = _index_to_file(arguments, loader, cache["folder"])
    else:
        count = run_through(loader, "Indexing")
    stats, bad, problem = loader.stats(), loader.errors, loader._engine.index_problem()
    added, known = stats["index_added"], stats["index_hits"]
    # Damaged files were looked up and missed, but are counted as bad.
    unsaved = max(stats["index_misses"] - added - len(bad), 0) if problem else 0
    facts = {
        "files": count,
        "added": added,
        "already_indexed": known,
        "not_saved": unsaved,
        # A sample may hold several images.
        "not_indexable": max(count - added - known - unsaved - len(bad), 0),
        "bad": list(map(error_facts, bad)),
        "folder": cache["folder"],
        "problem": problem or None,
        "index_file": saved,
    }
    summary = (
        "{files:,} files: {added:,} added, {already_indexed:,} already indexed, "
        "{not_indexable:,} of a kind or size that takes no index"
    ).format(**facts)
    lines = [*map(str, bad), summary + (f", {len(bad):,} bad" if bad else "")]
    if unsaved:
        lines.append(f"{unsaved:,} not saved in the cache folder: {problem}")
    if saved:
        size = format_bytes(saved["bytes"])
        lines.append(f"Wrote {saved['entries']:,} entries in {size} to {saved['path']}")
    # The file gets every entry, even if the cache folder takes none.
    return Report(facts, "\n".join(lines), BAD_DATA if bad or (unsaved and not saved) else 0)


def _destination(arguments: argparse.Namespace, loader: fl.Loader) -> str:
    if is_url(path := arguments.output):
        return str(path + _core.INDEX_FILE_NAME if path.endswith("/") else path)
    if path is not None:
        path = os.path.abspath(os.path.expanduser(path))
        return str(os.path.join(path, _core.INDEX_FILE_NAME) if os.path.isdir(path) else path)
    folders = _core.index_folders(loader._source._native)
    if len(folders) != 1:
        cause = "is in several folders" if folders else "has no folder for an index file"
        raise fl.ConfigError(f"--save: the dataset {cause}; give --output FILE instead")
    if not is_url(folders[0]) and not os.access(folders[0], os.W_OK):
        raise fl.ConfigError(f"--save: {folders[0]} is read-only; give --output FILE instead")
    return folders[0] + _core.INDEX_FILE_NAME


def _index_to_file(
    arguments: argparse.Namespace, loader: fl.Loader, cache_folder: str
) -> tuple[int, dict[str, Any]]:
    """Runs the loader, and writes its entries with those that the destination already has.

    Returns the number of samples, and facts about the file.
    """
    path = destination = _destination(arguments, loader)
    _core.check_index_destination(destination)
    upload = None
    with contextlib.ExitStack() as stack:
        if is_url(destination):
            upload = Upload(destination, arguments.input if is_url(arguments.input) else "")
            # The system's folder for temporary files is often small, or in memory.
            with contextlib.suppress(OSError):
                os.makedirs(cache_folder, exist_ok=True)
            parent = cache_folder if os.access(cache_folder, os.W_OK) else None
            # It has no name, so a kill leaves nothing behind.
            file = stack.enter_context(tempfile.TemporaryFile(dir=parent))
            path = f"/proc/self/fd/{file.fileno()}"
        writer = _core.IndexWriter(path, in_place=upload is not None)
        loader._engine.record_index(writer)
        count = run_through(loader, "Indexing")
        entries = writer.finish(destination)
        if upload:
            upload.send(path)
        shown = upload.url if upload else path
        return count, {"path": shown, "entries": entries, "bytes": os.path.getsize(path)}
