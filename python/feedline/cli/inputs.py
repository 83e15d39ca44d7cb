"""Opens what a command is pointed at: images and their annotations, shards, a table or a spec."""

import argparse
import contextlib
import json
import mmap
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
    labels = parser.add_mutually_exclusive_group()
    labels.add_argument("--annotations", metavar="FILE", help="a COCO file for the folder INPUT")
    labels.add_argument(
        "--masks", metavar="FOLDER", help="a mask for each image in the folder INPUT"
    )


def _refuse_more(path: str) -> NoReturn:
    raise argparse.ArgumentTypeError(
        f"give only one, got {path} too; for many shards quote a pattern, such as 'train-*' or "
        "'{a,b}.tar'"
    )


def open_source(arguments: argparse.Namespace) -> fl.Source | None:
    """None for a spec."""
    path, annotations = arguments.input, arguments.annotations
    if annotations is not None:
        masks = _file_has(annotations, rb'"segmentation"\s*:\s*(\{|\[\s*\[)')
        keypoints = _file_has(annotations, rb'"keypoints"\s*:\s*\[\s*[-"\d]')
        return fl.Coco(path, annotations, masks, keypoints)
    if arguments.masks is not None:
        return fl.PairedFolders(image=path, mask=arguments.masks)
    if os.path.isdir(path):
        return fl.ImageFolder(path, labeled=False)
    name = os.path.basename(path).lower()
    kinds = [kind for pattern, kind in _SOURCES_BY_NAME.items() if re.search(pattern, name)]
    kind = kinds[0] if kinds else _kind_by_content(path)
    if kind is None and _file_has(path, rb'"images"\s*:\s*\[\s*\{'):
        raise fl.ConfigError(
            f"{path} holds COCO annotations; give the images' folder, and --annotations {path}"
        )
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


def _file_has(path: str, pattern: bytes) -> bool:
    """False too if it cannot be read, which whatever opens it next will explain."""
    if not os.path.isfile(path):  # A pipe can be read only once.
        return False
    with (
        contextlib.suppress(OSError, ValueError),
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return re.search(pattern, content) is not None
    return False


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


def decoders(source: fl.Source) -> list[fl.Operator]:
    masks: list[fl.Operator] = [fl.DecodeMask()] if isinstance(source, fl.PairedFolders) else []
    return [*masks, fl.DecodeImage()]


def read_everything(arguments: argparse.Namespace, description: str) -> fl.Loader:
    """Prepares each sample once, and returns the closed loader with its findings."""
    source = open_source(arguments)
    if source is None:
        given = open_spec(arguments.input)
    else:
        # Damage is found whatever the crop.
        decode = [*decoders(source), fl.CenterCrop(1, field="image")]
        batch_size = 8 if isinstance(source, fl.Coco | fl.PairedFolders) else 64  # Masks are large.
        given = fl.Loader(source, decode if has_image_files(source) else [], batch_size=batch_size)
    count = len(given.dataset)
    loader = given.replace(
        sampler=lambda epoch: range(0 if epoch else count),  # Nothing to prefetch after it.
        shuffle=False,
        last="partial",
        on_error="raise",
        rank=0,
        world_size=1,
        threads=arguments.threads,
    )
    with loader, progress(description, count) as advance:
        batches = iter(loader)
        for first in range(0, count, loader.batch_size):
            with contextlib.suppress(fl.DataError):  # loader.errors has all of a batch's.
                next(batches)
            advance(min(loader.batch_size, count - first))
    return loader
