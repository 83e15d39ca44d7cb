"""Decode every image below a folder, and list the bad files with their causes."""

import argparse

from feedline.cli.common import BAD_DATA, Report, add_threads, error_facts, read_everything


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER")
    add_threads(parser)


def execute(arguments: argparse.Namespace) -> Report:
    loader = read_everything(arguments.folder, arguments.threads, "Checking")
    source, bad = loader.dataset, loader.errors
    facts = {"checked": len(source), "ignored": source.ignored, "bad": list(map(error_facts, bad))}
    summary = f"{len(source):,} checked, {len(bad):,} bad, {source.ignored:,} ignored as not images"
    return Report(facts, "\n".join([*map(str, bad), summary]), BAD_DATA if bad else 0)
