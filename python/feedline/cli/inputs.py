"""Opens a command's input: images and annotations, audio, shards, a table or a spec."""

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
from feedline._messages import printable, redacted
from feedline._progress import progress
from feedline.cli import remote_inputs
from feedline.cli.common import open_spec
from feedline.sources._hub import hub_files
from feedline.sources._tables import is_saved_dataset
from feedline.storage.urls import is_url, split_query

_SOURCES_BY_NAME: dict[str, Any] = {
    r"\.json$": None,
    r"\.(tar|tgz|tbz2?|txz|tzst|tar\.(gz|bz2|xz|zstd?))$": fl.WebDataset,
    r"\.(csv|tsv|txt|jsonl|ndjson)(\.(gz|bz2|xz|zst))?$": fl.FileList,
    r"\.(parquet|pq)$": fl.Parquet,
    r"\.(arrows?|feather)$": fl.Arrow,
    r"tfrec": fl.TFRecord,
}
_JSON_LINES = rb'\A(\xef\xbb\xbf)?\s*\{[^\n]*(\}\s*\n\s*\{|"audio_filepath")'
_SAMPLES_TRIED = 8
# The first bytes of bzip2, xz, zstd and pzstd files. Only the engine can decompress all of them.
_COMPRESSION_SIGNATURES = (b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input",
        metavar="INPUT",
        help="a folder of images or audio, a JSON spec, a table of files, or a TFRecord, tar, "
        "Parquet or Arrow file; quote a pattern to give many shards; all but a spec may be a URL",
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
        f"give only one, got {path} too; for many shards quote a pattern, such as "
        "'train-*' or '{a,b}.tar'"
    )


def open_source(arguments: argparse.Namespace) -> fl.Source | None:
    """Opens the input as a source. Returns None if the input is a spec."""
    path, annotations = arguments.input, arguments.annotations
    if is_url(annotations):
        return remote_inputs.open_coco(path, annotations)
    if annotations is not None:
        masks = _file_has(annotations, rb'"segmentation"\s*:\s*(\{|\[\s*\[)')
        keypoints = _file_has(annotations, rb'"keypoints"\s*:\s*\[\s*[-"\d]')
        return fl.Coco(path, annotations, masks, keypoints)
    if arguments.masks is not None:
        return fl.PairedFolders(image=path, mask=arguments.masks)
    name = os.path.basename(split_query(path)[0]).lower()
    kinds = [kind for pattern, kind in _SOURCES_BY_NAME.items() if re.search(pattern, name)]
    if (not kinds and remote_inputs.is_folder(path)) if is_url(path) else os.path.isdir(path):
        return _open_folder(path)
    if is_url(path) and not kinds:
        return remote_inputs.open_shards(path)
    kind = kinds[0] if kinds else _kind_by_content(path)
    if kind is None and _file_has(path, _JSON_LINES):  # NeMo's manifests end in .json.
        kind = fl.FileList
    if kind is None and _file_has(path, rb'"images"\s*:\s*\[\s*\{'):
        raise fl.ConfigError(
            f"{path} holds COCO annotations; give the images' folder, and --annotations {path}"
        )
    try:
        return None if kind is None else kind(path)
    except fl.ConfigError as error:
        path = redacted(path)
        if not re.search(r"\w=", str(error).replace(printable(path), "")):
            raise
        source = {"type": kind.__name__, "table" if kind is fl.FileList else "paths": path}
        spec = {"source": source, "ops": [{"op": "DecodeImage"}], "settings": {"batch_size": 64}}
        raise fl.ConfigError(
            f'{error}. Such options go into the "source" of a spec file: {json.dumps(spec)}'
        ) from None


def is_prepared(path: str) -> bool:
    has_shard = any(os.path.exists(f"{path}/prepared-00000.{end}") for end in ("tfrecord", "index"))
    return has_shard or (is_url(path) and remote_inputs.is_prepared(path))


def refuse_prepared(path: str) -> NoReturn:
    """For the commands that would have to guess which steps are left to do."""
    raise fl.ConfigError(
        f"{path} is a prepared set; give a spec with its steps, whose source is "
        f'{{"type": "Prepared", "path": "{path}"}}'
    )


def _open_folder(path: str) -> fl.Source:
    """Opens a folder as a stored set, as images or audio (whichever has more files), or tables."""
    if is_prepared(path):
        return fl.Prepared(path)
    if is_saved_dataset(path):
        return fl.Arrow(path, split="all")
    options: dict[str, Any] = {"labeled": False, "skip_unsupported": True}
    try:
        images = fl.ImageFolder(path, **options)
    except fl.ConfigError as error:
        with contextlib.suppress(fl.ConfigError):
            return fl.AudioFolder(path, **options)
        if tables := _parquet_files(path):
            return fl.Parquet(tables)
        raise fl.ConfigError(f"{error}; nor is there any audio") from None
    if images.ignored > len(images):
        with contextlib.suppress(fl.ConfigError):
            return max(images, fl.AudioFolder(path, **options), key=len)
    return images


def _parquet_files(folder: str) -> list[str]:
    try:
        return hub_files(folder, "all")
    except fl.ConfigError:
        return []


def _file_has(path: str, pattern: bytes) -> bool:
    """Whether the file matches `pattern`. If it is unreadable, a later open reports that."""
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
    """Returns the source class that the first file's first bytes suggest, or None for a spec."""
    if pattern.lstrip().startswith(('{"', "{ ", "{\n")):  # The spec's text itself.
        return None
    first = _core.expand_paths(os.path.expanduser(pattern))[0]
    if not os.path.isfile(first):  # A pipe can be read only once.
        return None
    with open(first, "rb") as file:
        head = file.read(1 << 16)
    if head.startswith(b"PAR1"):
        return fl.Parquet
    if head.startswith((b"ARROW1", b"\xff" * 4)):
        return fl.Arrow
    if head.startswith(_COMPRESSION_SIGNATURES):
        return type(remote_inputs.open_shards(first))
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
        f"{first} is not a spec, a TFRecord or a tar file; for images or audio give their folder, "
        "and call a table .csv, .tsv, .txt or .jsonl"
    )


def _has_files(source: fl.Source, column: str, field: str) -> bool:
    """Whether `field` of the records holds encoded files. It may be absent, or hold raw values."""
    for index in range(min(len(source), _SAMPLES_TRIED)):
        with contextlib.suppress(fl.DataError, fl.ConfigError):
            if isinstance(source[index].get(field), bytes):
                fl.Subset(source, [index]).column(column)
                return True
    return False


def has_audio_files(source: fl.Source) -> bool:
    if isinstance(source, fl.TFRecord | fl.WebDataset | fl.Parquet | fl.Arrow):
        return _has_files(source, "channels", "audio")
    with contextlib.suppress(fl.ConfigError):
        fl.Loader(source, [fl.DecodeAudio()], batch_size=1).close()
        return True
    return False


def has_image_files(source: fl.Source) -> bool:
    if isinstance(source, fl.TFRecord | fl.WebDataset | fl.Parquet | fl.Arrow):
        return _has_files(source, "size", "image")
    return not has_audio_files(source)


def decoders(source: fl.Source) -> list[fl.Operator]:
    masks: list[fl.Operator] = [fl.DecodeMask()] if isinstance(source, fl.PairedFolders) else []
    return [*masks, fl.DecodeImage()]


def loader_of_everything(arguments: argparse.Namespace, **settings: Any) -> fl.Loader:
    """Returns a loader whose epoch reads and decodes each sample once, in order."""
    source = open_source(arguments)
    if source is None:
        given = open_spec(arguments.input)
    elif isinstance(source, fl.Prepared):
        given = fl.Loader(source, batch_size=1)  # Samples need not fit in one batch.
    else:
        ops: list[fl.Operator] = []
        if has_image_files(source):  # Damage is found whatever the crop.
            ops += [*decoders(source), fl.CenterCrop(1, field="image")]
        if has_audio := has_audio_files(source):
            ops.append(fl.DecodeAudio())
        is_large = has_audio or isinstance(source, fl.Coco | fl.PairedFolders)
        given = fl.Loader(source, ops, batch_size=8 if is_large else 64)
    source = given._source._without_weights
    if source._native.is_stream():
        settings |= {"shuffle_buffer": None, "batch_size": 1}  # Each batch then counts one sample.
    else:
        count = len(source)
        # With a function, no second epoch is prefetched.
        settings["sampler"] = lambda _: range(count)
    return given.replace(
        source=source,
        epoch_size=None,
        shuffle=False,
        last="partial",
        on_error="raise",
        rank=0,
        world_size=1,
        threads=arguments.threads,
        **settings,
    )


def run_through(loader: fl.Loader, description: str) -> int:
    """Runs and closes a `loader_of_everything`, and returns the number of its samples."""
    count = len(loader.dataset) if loader._engine.has_length() else None
    done = 0
    with loader, progress(description, count) as advance:
        batches = iter(loader)
        while loader.epoch == 0:
            with contextlib.suppress(fl.DataError):  # loader.errors collects every bad sample.
                if next(batches, None) is None:
                    break
            size = loader.batch_size if count is None else min(loader.batch_size, count - done)
            advance(size)
            done += size
    return done
