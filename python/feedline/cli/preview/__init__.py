"""Save a contact sheet of augmented samples as a PNG."""

import argparse
import math
import struct
import zlib
from itertools import islice
from pathlib import Path
from typing import Any

import feedline as fl
from feedline.cli.common import Report, open_spec, positive, training_ops
from feedline.cli.inputs import (
    add_input,
    decoders,
    has_audio_files,
    has_image_files,
    open_source,
    refuse_prepared,
)
from feedline.cli.preview.pictures import Pictures, with_plain_boxes
from feedline.storage.urls import is_url

_GAP = 4
_BACKGROUND = 32
_MAX_SAMPLES = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input(parser)
    parser.add_argument("-o", "--output", default="preview.png", help="default: preview.png")
    parser.add_argument("-n", "--count", type=positive, default=32, metavar="N", help="default: 32")
    parser.add_argument("--seed", type=int, help="default: the spec's, or 0")
    parser.add_argument("--force", action="store_true", help="overwrite any file at the output")


def execute(arguments: argparse.Namespace) -> Report:
    if is_url(arguments.output):
        raise fl.ConfigError(f"the output must be a local file, got {arguments.output}")
    output = Path(arguments.output)
    if arguments.count > _MAX_SAMPLES:
        raise fl.ConfigError(f"--count must be at most {_MAX_SAMPLES}, got {arguments.count}")
    if output.suffix.lower() != ".png":
        raise fl.ConfigError(f"the output must be a .png file, got {output}")
    if not output.parent.is_dir() or output.is_dir():
        raise fl.ConfigError(f"cannot write {output}: give a file in a folder that exists")
    if output.exists() and not arguments.force and not _is_contact_sheet(output):
        raise fl.ConfigError(f"{output} exists and is not an earlier preview; pass --force")

    with _open(arguments) as loader:
        pictures = Pictures(loader.spec()["ops"])
        samples = (sample for batch in loader.repeat() for sample in pictures.of(batch))
        images = [image for sample in islice(samples, arguments.count) for image in sample]
    sheet = _contact_sheet(images)
    output.write_bytes(_png(sheet))
    facts = {
        "output": str(output),
        "samples": arguments.count,
        "height": sheet.shape[0],
        "width": sheet.shape[1],
    }
    return Report(facts, f"Saved {arguments.count} samples to {output}")


def _usual_ops(source: fl.Source, name: str) -> list[fl.Operator]:
    if isinstance(source, fl.Prepared):
        refuse_prepared(name)
    if has_image_files(source):
        is_annotated = isinstance(source, fl.Coco | fl.PairedFolders)
        return decoders(source) if is_annotated else training_ops()
    if has_audio_files(source):
        middle = fl.CenterCropAudio(seconds=10, pad_if_needed=False)
        return [
            fl.DecodeAudio(16000),
            middle,
            fl.MelSpectrogram(n_fft=512, hop_length=128, n_mels=64),
        ]
    raise fl.ConfigError(
        f'{name} has no image files in a field "image", and no audio files in "audio"; give a spec '
        "that says how to read it"
    )


def _open(arguments: argparse.Namespace) -> fl.Loader:
    if (source := open_source(arguments)) is not None:
        loader = fl.Loader(
            source,
            _usual_ops(source, arguments.input),
            batch_size=1,
            shuffle=True,
            seed=arguments.seed or 0,
            on_error="replace",
        )
    else:
        loader = open_spec(arguments.input, seed=arguments.seed)
        spec = loader.spec()
        if (ops := with_plain_boxes(spec["ops"])) != spec["ops"]:
            loader = fl.Loader.from_spec(spec | {"ops": ops})
    # Batch operators such as MixUp need two samples. Beyond that, load only what is shown.
    batch_size = min(loader.batch_size, max(arguments.count, 2))
    return loader.replace(
        batch_size=batch_size, last="partial", rank=0, world_size=1, framework="numpy", fields=None
    )


def _contact_sheet(images: list[Any]) -> Any:
    import numpy as np

    height, width = (max(image.shape[axis] for image in images) + _GAP for axis in (0, 1))
    columns = min(len(images), math.ceil(math.sqrt(2 * len(images))))
    rows = math.ceil(len(images) / columns)
    sheet = np.full((rows * height + _GAP, columns * width + _GAP, 3), _BACKGROUND, np.uint8)
    for number, image in enumerate(images):
        top, left = number // columns * height + _GAP, number % columns * width + _GAP
        sheet[top : top + image.shape[0], left : left + image.shape[1]] = image
    return sheet


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


_MARK = _chunk(b"tEXt", b"Software\0feedline preview")


def _is_contact_sheet(path: Path) -> bool:
    with path.open("rb") as file:
        return _MARK in file.read(128)


def _png(image: Any) -> bytes:
    header = struct.pack(">IIBBBBB", image.shape[1], image.shape[0], 8, 2, 0, 0, 0)  # 8-bit RGB.
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in image))
    chunks = [_chunk(b"IHDR", header), _MARK, _chunk(b"IDAT", rows), _chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)
