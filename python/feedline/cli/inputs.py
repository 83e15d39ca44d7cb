"""Opens what a command is pointed at: a folder of images, shards, a table or a spec."""

import argparse
import contextlib
import os
import re
from typing import Any

import feedline as fl
from feedline.cli.common import open_spec, progress

_SOURCES_BY_NAME: dict[str, Any] = {
    r"\.json$": None,
    r"\.(tar|tgz|tar\.gz)$": fl.WebDataset,
    r"\.(csv|tsv|txt)$": fl.FileList,
    r"tfrec": fl.TFRecord,
}
_SAMPLES_TRIED = 8


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input",
        metavar="INPUT",
        help="a folder of images, a JSON spec, a table of files, or a TFRecord or tar file; quote "
        "a pattern to give many shards",
    )


def open_source(path: str) -> fl.Source | None:
    """None for a spec."""
    if os.path.isdir(path):
        return fl.ImageFolder(path, labeled=False)
    name = os.path.basename(path).lower()
    kinds = (kind for pattern, kind in _SOURCES_BY_NAME.items() if re.search(pattern, name))
    kind = next(kinds, None)
    return None if kind is None else kind(path)


def has_image_files(source: fl.Source) -> bool:
    """Records may hold no images, or raw pixels."""
    if not isinstance(source, fl.TFRecord | fl.WebDataset):
        return True
    for index in range(min(len(source), _SAMPLES_TRIED)):
        with contextlib.suppress(fl.DataError, fl.ConfigError):
            fl.Subset(source, [index]).column("size")
            return True
    return False


def read_everything(path: str, threads: int | None, description: str) -> fl.Loader:
    """Prepares each sample once, and returns the closed loader with its findings."""
    source = open_source(path)
    if source is None:
        given = open_spec(path)
    else:
        decode = [fl.DecodeImage(), fl.CenterCrop(1)]  # Damage is found whatever the crop.
        given = fl.Loader(source, decode if has_image_files(source) else [], batch_size=64)
    count = len(given.dataset)
    loader = given.replace(
        sampler=lambda epoch: range(0 if epoch else count),  # Nothing to prefetch after it.
        shuffle=False,
        last="partial",
        on_error="raise",
        rank=0,
        world_size=1,
        threads=threads,
    )
    with loader, progress(description, count) as advance:
        batches = iter(loader)
        for first in range(0, count, loader.batch_size):
            with contextlib.suppress(fl.DataError):  # loader.errors has all of a batch's.
                next(batches)
            advance(min(loader.batch_size, count - first))
    return loader
