"""Decode every image below a folder, and list the bad files with their causes."""

import argparse
import contextlib

import feedline as fl
from feedline.cli.common import BAD_DATA, Report, add_threads, error_facts, progress

_BATCH_SIZE = 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER")
    add_threads(parser)


def execute(arguments: argparse.Namespace) -> Report:
    source = fl.ImageFolder(arguments.folder, labeled=False)
    # Damage is found whatever the crop, so one pixel is enough.
    ops = [fl.DecodeImage(), fl.CenterCrop(1)]
    loader = fl.Loader(source, ops, batch_size=_BATCH_SIZE, world_size=1, threads=arguments.threads)
    with loader, progress("Checking", len(source)) as advance:
        batches = iter(loader)
        for first in range(0, len(source), _BATCH_SIZE):
            with contextlib.suppress(fl.DataError):  # loader.errors has all of a batch's.
                next(batches)
            advance(min(_BATCH_SIZE, len(source) - first))

    bad = loader.errors
    facts = {"checked": len(source), "ignored": source.ignored, "bad": list(map(error_facts, bad))}
    summary = f"{len(source):,} checked, {len(bad):,} bad, {source.ignored:,} ignored as not images"
    return Report(facts, "\n".join([*map(str, bad), summary]), BAD_DATA if bad else 0)
