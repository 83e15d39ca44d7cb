"""Read and decode every sample of a dataset, and list the bad ones with their causes."""

import argparse
import re

from feedline import Prepared
from feedline.cli.common import BAD_DATA, Report, add_threads, error_facts
from feedline.cli.inputs import add_input, loader_of_everything, run_through


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    add_threads(parser)


def execute(arguments: argparse.Namespace) -> Report:
    loader = loader_of_everything(arguments)
    count = run_through(loader, "Checking")
    source, bad = loader.dataset, loader.errors
    facts = {"checked": count, "ignored": source.ignored, "bad": list(map(error_facts, bad))}
    summary = f"{count:,} checked, {len(bad):,} bad, {source.ignored:,} ignored"
    facts["decoded"] = bool(re.search("Decode(Image|Audio)", repr(loader.ops)))
    if not facts["decoded"] and not isinstance(source, Prepared):
        summary += "; no image was decoded and no audio, for which give a spec with a decoder"
    return Report(facts, "\n".join([*map(str, bad), summary]), BAD_DATA if bad else 0)
