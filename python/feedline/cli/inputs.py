"""Opens what a command is pointed at: a folder of images, shards, a table or a spec."""

import argparse
import contextlib
import json
import os
import re
import tarfile
import zlib
from typing import Any, NoReturn

import feedline as fl
from feedline import _core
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
    parser.add_argument(
        "more", nargs="*", type=_refuse_more, metavar="INPUT", help=argparse.SUPPRESS
    )


def _refuse_more(path: str) -> NoReturn:
    raise argparse.ArgumentTypeError(
        f"give only one, got {path} too; for many shards quote a pattern, such as 'train-*' or "
        "'{a,b}.tar'"
    )


def open_source(path: str) -> fl.Source | None:
    """None for a spec."""
    if os.path.isdir(path):
        return fl.ImageFolder(path, labeled=False)
    name = os.path.basename(path).lower()
    kinds = [kind for pattern, kind in _SOURCES_BY_NAME.items() if re.search(pattern, name)]
    kind = kinds[0] if kinds else _kind_by_content(path)
    try:
        return None if kind is None else kind(path)
    except fl.ConfigError as error:
        if not re.search(r"\w=", str(error).replace(path, "")):
            raise
        source = {"type": kind.__name__, "table" if kind is fl.FileList else "paths": path}
        spec = {"source": source, "ops": [{"op": "DecodeImage"}], "settings": {"batch_size": 64}}
        raise fl.ConfigError(
            f'{error}\nSuch options go into the "source" of a spec file: {json.dumps(spec)}'
        ) from None


def _kind_by_content(pattern: str) -> Any:
    """By the first bytes of the first file. None for a spec."""
    if pattern.lstrip().startswith(('{"', "{ ", "{\n")):  # The spec's text itself.
        return None
    first = _core.expand_paths(os.path.expanduser(pattern))[0]
    if not os.path.isfile(first):  # A pipe can be read only once.
        return None
    with open(first, "rb") as file:
        head = file.read(1 << 16)
    with contextlib.suppress(zlib.error):
        head = zlib.decompressobj(zlib.MAX_WBITS + 32).decompress(head, tarfile.BLOCKSIZE)
    with contextlib.suppress(tarfile.HeaderError):
        tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "replace")
        return fl.WebDataset
    if head[4:8] == bytes(4):  # The high half of the first record's length.
        return fl.TFRecord
    if head.decode(json.detect_encoding(head), "replace").lstrip().startswith("{"):
        return None
    raise fl.ConfigError(
        f"{first} is not a spec, a TFRecord or a tar file; for images give their folder, and call "
        "a table .csv, .tsv or .txt"
    )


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
