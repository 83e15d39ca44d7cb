"""Writes small files of every kind that our parsers take: make_seeds.py FOLDER"""

import gzip
import io
import itertools
import json
import struct
import sys
import tarfile
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
import sounds
from record_files import example, frames, tar

NOISE_BYTES = 64  # See fuzz_index.cc.


def save(target, number, content):
    path = Path(sys.argv[1], target, f"seed{number}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


rng = np.random.default_rng(0)
exif = Image.Exif()
exif[0x0112] = 6
kinds = itertools.product([None, 0, 1, 2], [20, 97], [0, 3], [False, True])
for number, (subsampling, quality, restarts, optimize) in enumerate(kinds):
    image = Image.fromarray(rng.integers(0, 256, (*rng.integers(1, 20, 2), 3), np.uint8))
    image = image.resize(rng.integers(1, 60, 2).tolist()).convert(
        "L" if subsampling is None else "RGB"
    )
    file = io.BytesIO()
    options = {"quality": quality, "restart_marker_blocks": restarts, "optimize": optimize}
    image.save(file, "JPEG", subsampling=subsampling or 0, exif=exif, **options)
    for target in ("header", "decoder", "index"):
        save(target, number, bytes(NOISE_BYTES if target == "index" else 0) + file.getvalue())
    file = io.BytesIO()
    image.save(file, "JPEG", subsampling=subsampling or 0, progressive=True, **options)
    save("progressive", number, file.getvalue())

for number, (mode, colors) in enumerate(
    [("1", 0), ("L", 0), ("LA", 0), ("RGB", 0), ("RGBA", 0), ("I;16", 0), ("P", 4), ("P", 40)] * 3
):
    image = Image.fromarray(rng.integers(0, 256, (*rng.integers(1, 9, 2), 4), np.uint8))
    image = image.resize(rng.integers(1, 45, 2).tolist())
    file = io.BytesIO()
    level = [0, 1, 9][number // 8]
    converted = image.quantize(colors) if colors else image.convert(mode.replace("I;16", "L"))
    converted.convert(mode).save(file, "PNG", compress_level=level)
    save("png", number, file.getvalue())

    strategy = [zlib.Z_DEFAULT_STRATEGY, zlib.Z_FIXED, zlib.Z_RLE][number % 3]
    deflater = zlib.compressobj(level, wbits=-15, memLevel=1 + number % 4, strategy=strategy)
    blocks = deflater.compress(converted.tobytes()[:2000]) + deflater.flush(zlib.Z_SYNC_FLUSH)
    blocks += deflater.compress(converted.tobytes()[:50] * 2000 if level else b"")
    save("inflate", number, blocks + deflater.flush())

    file = io.BytesIO()
    options = {"lossless": number % 3 == 0, "quality": 4 * number, "alpha_quality": 4 * number}
    image.convert("RGBA" if number % 2 else "RGB").save(file, "WEBP", **options)
    save("webp", number, file.getvalue())


def unpacked_row(blocks, density):
    """A row of MCUs of an unpacked JPEG, with random coefficients."""
    present = rng.random((blocks, 8, 8)) < density
    row_masks = np.packbits(present, axis=2, bitorder="little")[:, :, 0]
    block_masks = np.packbits(row_masks != 0, axis=1, bitorder="little")
    nibbles = rng.integers(0, 16, ((present.sum() + 1) // 2, 2), np.uint8)
    sections = [block_masks, row_masks[row_masks != 0], nibbles[:, 0] | nibbles[:, 1] << 4]
    sizes = np.array([len(sections[1]), len(nibbles)], "<u4")
    return b"".join(map(bytes, [sizes, *sections])) + rng.bytes(2 * (nibbles == 0).sum())


# The mode, Pillow's subsampling, and the height, width and number of blocks of an MCU.
mcus = [("L", 0, 8, 8, 1), ("RGB", 0, 8, 8, 3), ("RGB", 1, 8, 16, 4), ("RGB", 2, 16, 16, 6)]
kinds = itertools.product(mcus, [(3, 3, 0.3), (2, 2, 1), (1, 70, 0.03)])
for number, ((mode, subsampling, height, width, blocks), (down, across, density)) in enumerate(
    kinds
):
    file = io.BytesIO()
    image = Image.new(mode, (across * width - 3, down * height - 1))
    image.save(file, "JPEG", subsampling=subsampling, optimize=True)
    scan = file.getvalue().index(b"\xff\xda")
    header = file.getvalue()[: scan + 8 + 2 * len(mode)]
    rows = [unpacked_row(across * blocks, density) for _ in range(down)]
    table = np.zeros((down, 2), "<u4")  # The fuzzer fills in the checksums.
    table[:, 0] = len(header) + table.nbytes + np.cumsum(list(map(len, rows)))
    save("unpacked", number, header + table.tobytes() + b"".join(rows))

records = [
    example({"image": [b"pixels"], "label": [3]}),
    example({"label": [-1], "box": [0.5, 1.0, 2.0, 4.0], "names": [b"a", b""], "none": []}),
    example({"label": [1, 300], "box": [0.5, 1.0]}, packed=False),
    example({"label": [7]}, steps={"box": [[0.5, 1.0], [2.0, 4.0]], "names": [[b"a"], [b"b"]]}),
]
for number, record in enumerate(records):
    save("example", number, record)
for number, pack in enumerate([bytes, gzip.compress, zlib.compress]):
    save("tfrecord", number, pack(frames(records)))

members = {"a.jpg": b"x", "a.cls": b"1", "._a.jpg": b"", f"v1.0/{'long/' * 25}\u00e9.seg.png": b"y"}
for format in (tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
    save("tar", format, tar(members, format=format).rstrip(b"\0") + bytes(1023))

save("index_file", 0, bytes(64))  # The fuzzer edits a file that it writes itself.

tables = [
    "a.jpg 0\nb c.jpg 1\n",
    '\ufeffPhotos;;\r\n\r\nFile;Label;Weight\r\n"a;""b"".jpg";cat;0.5\r\nb.png;dog;2\r\n',
    ",id,target\n0,a,0.5\n1,b,3.0\n# end\n",
    "cat\ta\\b.jpg\ndog\t/c.jpg",
    "path,offset,duration\na.wav,0.5,2\nb.wav,,1\n",
    '{"file_name": "a.jpg", "label": "cat", "objects": {"bbox": [[1, 2.5]], "tag": ["a"]}}\r\n\n'
    '{"file_name": "b.jpg", "label": "dog", "objects": {"bbox": [], "tag": [null]}, "n": NaN}\n',
    '{"file": "a.jpg", "labels": [1, 4], "objects": [{"box": [1, 2], "is": true}, {"box": [3, 4]}]}'
    '\n{"file": "b.jpg", "labels": [], "objects": [], "hash": 18446744073709551615}',
    '{"audio_filepath": "a.wav", "offset": 1, "duration": 0.5, "text": "\\u00e9"}\n' * 2,
    '{"file_name": "a.png", "mask_file_name": "b.png", "boxes": [[[1], [2]], [[3], [4]]]}\n',
    '{"id": "a", "start": 1, "duration": 2, "channel": [1], "supervisions": [{"text": "a"}], '
    '"recording": {"transforms": [{"name": "Resample"}], "duration": 2, "sources": '
    '[{"type": "file", "channels": [0, 1], "source": "a.wav"}]}, "type": "MonoCut"}\n',
]
for number, table in enumerate(tables):
    save("list", number, table.encode())

segmentations = [
    [[0.5, 1, 7.25, -2, 9, 11, 1, 5], [2, 2, 3, 2, 3, 4]],
    {"size": [6, 8], "counts": [5, 20, 23]},
    {"size": [6, 8], "counts": "5d07N5"},
]
for number, segmentation in enumerate(segmentations):
    note = {"image_id": 7, "category_id": 1, "bbox": [1, 2.5, 3, 4], "iscrowd": 0}
    content = {
        "images": [{"id": 7, "file_name": "a.jpg", "height": 6, "width": 8}],
        "annotations": [note | {"segmentation": segmentation, "keypoints": [1, 2, 2]}, note],
        "categories": [{"id": 1, "name": "cat", "keypoints": ["nose"]}],
    }
    save("coco", number, json.dumps(content).encode())

for number, format in enumerate(
    ["WAV", "RF64", "FLAC", "OGG", "MP3", "AIFF", "AU", "CAF", "NIST", "W64"]
):
    save("audio", number, sounds.encode(sounds.sound(600, 1 + number % 2), 8000, format))

# Snappy shrinks the long cells to a few kilobytes, which still span several of its blocks.
short_cells = [b"ab" * 40, None, b"", rng.bytes(90), b"ab" * 40, *[b"x"] * 20, None, rng.bytes(3)]
long_cells = [rng.bytes(20) * 1500, rng.bytes(70), bytes(40_000), None, b"abc" * 20_000, b"abcab"]
kinds = itertools.product(
    [("none", 0), ("snappy", 1), ("zstd", 4)],
    [None, "PLAIN", "DELTA_LENGTH_BYTE_ARRAY"],
    ["1.0", "2.0"],
    [(short_cells, 4, False), (short_cells * 6, 999, True), (long_cells, 999, False)],
)
for number, ((codec, codec_number), encoding, version, (cells, batch, crc)) in enumerate(kinds):
    if cells is long_cells and codec == "none":
        continue
    file = io.BytesIO()
    pq.write_table(
        pa.table({"cell": cells}),
        file,
        compression=codec,
        use_dictionary=not encoding,
        column_encoding=encoding,
        data_page_version=version,
        data_page_size=1,
        dictionary_pagesize_limit=100,
        write_batch_size=batch,
        write_page_checksum=crc,
    )
    chunk = pq.read_metadata(file).row_group(0).column(0)
    settings = struct.pack("<BBHB", codec_number, 1, len(cells), 150)  # See fuzz_parquet.cc.
    save("parquet", number, settings + file.getvalue()[4 : 4 + chunk.total_compressed_size])

# fuzz_arrow.cc has the layout of these columns.
pairs = pa.large_list(pa.list_(pa.float32(), 2))
table = pa.table(
    {
        "number": pa.array([1, None, 3], pa.int16()),
        "flag": [True, False, None],
        "file": [{"bytes": b"abc"}, None, {"bytes": None}],
        "pairs": pa.array([[[1, 2], [3, 4]], [], None], pairs),
        "words": pa.array([["a", None], None, ["", "bc"]], pa.list_(pa.large_string())),
        "code": pa.array([b"abc", None, b"def"], pa.binary(3)),
        "nothing": pa.nulls(3),
    }
)
kinds = itertools.product([pa.ipc.new_stream, pa.ipc.new_file], [False, True], [2, 3])
for number, (new_writer, is_legacy, rows) in enumerate(kinds):
    file = io.BytesIO()
    options = pa.ipc.IpcWriteOptions(use_legacy_format=is_legacy)
    with new_writer(file, table.schema, options=options) as writer:
        writer.write_table(table, rows)
        if rows == 3:
            writer.write_batch(table.to_batches()[0][:0], {"feedline.damage": "2 a cause"})
    save("arrow", number, file.getvalue())
