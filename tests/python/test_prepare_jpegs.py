"""A set that is prepared with DecodeImage alone holds its JPEGs as unpacked coefficients."""

import io
import json
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_batches, cli, encode, picture, pillow, write
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from record_files import checksum
from remote_servers import web_site
from test_prepare import FLOATS, batches, stored_bytes

import feedline as fl

FORMAT_2 = Path(__file__).parent / "format_2"
DECODE = [fl.DecodeImage()]
CROP = [fl.RandomResizedCrop(16), fl.RandomHorizontalFlip()]
DAMAGED = (
    r"record 0 of .*00000.tfrecord: the record is damaged: it fails its checksum; if that file"
)


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return {"exif": exif}


def without_last_scans(file):
    """libjpeg-turbo smooths the blocks of such a file."""
    scans = file.split(b"\xff\xda")
    return b"\xff\xda".join(scans[:2]).rpartition(b"\xff\xc4")[0] + b"\xff\xd9"


UNPACKED = {
    "4:4:4": encode(picture(45, 70, 1), subsampling=0),
    "4:2:2": encode(picture(61, 50, 2), subsampling=1),
    "4:2:0": encode(picture(150, 131, 3), quality=95),
    "gray": encode(picture(66, 47, 4)[..., 0]),
    "progressive": encode(picture(140, 163, 5), progressive=True),
    "restarts": encode(picture(40, 52, 6), restart_marker_blocks=3),
    "turned": encode(picture(38, 59, 7), **turned(6)),
    "turned and progressive": encode(picture(38, 59, 8), progressive=True, **turned(7)),
    "wide quantizers": encode(picture(40, 40, 9), qtables=[[300] * 64] * 2),
}
AS_PIXELS = {
    "CMYK": encode(Image.fromarray(picture(40, 40)).convert("CMYK")),
    "RGB": encode(picture(40, 40), keep_rgb=True),
    "lacking scans": without_last_scans(encode(picture(60, 60), progressive=True)),
    "smaller as pixels": encode(picture(4, 4)),
    "PNG": encode(picture(40, 40), "PNG"),
}


def files_in(root, files):
    for number, file in enumerate(files):
        write(root / f"class{number % 2}" / f"{number:02}.jpg", file)
    return fl.ImageFolder(root)


def version_of(path):
    return json.loads((path / "manifest.json").read_text())["version"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return files_in(tmp_path_factory.mktemp("photos"), (UNPACKED | AS_PIXELS).values())


@pytest.fixture(scope="module")
def path(source, tmp_path_factory):
    path = tmp_path_factory.mktemp("set")
    fl.prepare(source, DECODE, path)
    return path


@pytest.mark.parametrize("name", UNPACKED | AS_PIXELS)
def test_a_file_is_unpacked_only_if_it_keeps_its_pixels(name, tmp_path):
    file = (UNPACKED | AS_PIXELS)[name]
    source = files_in(tmp_path / "photos", [file])
    prepared = fl.prepare(source, DECODE, tmp_path / "set")
    assert version_of(tmp_path / "set") == (2 if name in UNPACKED else 1)
    assert_same_batches(batches(prepared, DECODE), batches(source, DECODE))
    if name in UNPACKED:
        assert_array_equal(prepared[0]["image"], pillow(file), strict=True)


def test_photos_take_under_twice_their_size(data, tmp_path):
    source = fl.Subset(fl.ImageFolder(data / "photos"), range(0, 250, 25))
    ops = [*DECODE, fl.RandomResizedCrop(224), *FLOATS]
    assert_same_batches(batches(fl.prepare(source, ops, tmp_path), ops), batches(source, ops))
    assert stored_bytes(tmp_path) < 2 * sum(len(sample["image"]) for sample in source)


@pytest.mark.parametrize(
    "ops",
    [
        [*DECODE, *CROP, *FLOATS],
        [*DECODE, *FLOATS],
        [fl.DecodeImage("L"), *CROP],
        [fl.DecodeImage("RGBA", exif=True), *CROP],
        [fl.DecodeImage("UNCHANGED"), fl.RandomVerticalFlip()],
        [fl.DecodeImage(dtype="uint16"), fl.RandomHorizontalFlip()],
        [*DECODE, fl.Views({"a": CROP, "b": CROP})],
    ],
    ids=repr,
)
def test_the_batches_stay_the_same(source, ops, tmp_path):
    prepared = fl.prepare(source, ops, tmp_path)
    assert version_of(tmp_path) == 2
    assert_same_batches(batches(prepared, ops), batches(source, ops))


@pytest.mark.filterwarnings("error")
def test_a_later_resize_still_chooses_the_scale(tmp_path):
    source = files_in(tmp_path / "photos", UNPACKED.values())
    decode = [fl.DecodeImage(dct_scaling=True)]
    prepared = fl.prepare(source, decode, tmp_path / "set")
    assert version_of(tmp_path / "set") == 2
    for size in (4, 8, 16, 32):
        ops = [*decode, fl.RandomResizedCrop(size, (0.8, 1))]
        assert_same_batches(batches(prepared, ops), batches(source, ops))


def test_one_more_step_stores_pixels(source, tmp_path):
    ops = [*DECODE, fl.Pad(0)]
    assert_same_batches(batches(fl.prepare(source, ops, tmp_path), ops), batches(source, DECODE))
    assert version_of(tmp_path) == 1


@pytest.mark.parametrize("after", [None, "auto"])
def test_it_can_be_cached(source, path, after):
    ops = [*DECODE, fl.Resize(30), *CROP]
    cache = fl.Cache("10MB", after=after)
    with fl.Loader(
        fl.Prepared(path), ops, batch_size=4, shuffle=True, seed=3, cache=cache
    ) as loader:
        assert_same_batches([*loader, *loader], batches(source, ops))
        assert loader.stats()["cache_hits"] > 0


def test_later_steps_can_run_on_dpus(source, path):
    ops = [*DECODE, fl.On(fl.Pim(4, simulate=True), CROP)]
    with fl.Loader(fl.Prepared(path), ops, batch_size=4, shuffle=True, seed=3) as loader:
        assert_same_batches([*loader, *loader], batches(source, [*DECODE, *CROP]))
        assert loader.stats()["offloaded"] >= 2 * len(source)


def test_later_steps_can_run_in_processes(source, path):
    ops = [*DECODE, fl.On(fl.Processes(1), [fl.Map(np.flipud, "image"), *CROP])]
    assert_same_batches(batches(fl.Prepared(path), ops), batches(source, ops))


def test_a_url_takes_one_request_for_a_sample(source, path, serve):
    server = serve(web_site(path))
    prepared = fl.Prepared(server.url)
    for index in range(len(source)):
        server.requests.clear()
        assert_array_equal(prepared[index]["image"], fl.Prepared(path)[index]["image"])
        assert len(server.requests) == 1


def flip_bit(file, at):
    with file.open("r+b") as opened:
        opened.seek(at)
        byte = opened.read(1)[0]
        opened.seek(at)
        opened.write(bytes([byte ^ 4]))


def test_damage_to_any_byte_is_found(tmp_path):
    source = files_in(tmp_path / "photos", [encode(picture(24, 24), quality=30)])
    prepared = fl.prepare(source, DECODE, tmp_path / "set")
    records = tmp_path / "set/prepared-00000.tfrecord"
    assert version_of(tmp_path / "set") == 2
    for at in range(records.stat().st_size):
        flip_bit(records, at)
        # The first 12 bytes are the frame's length, and its checksum.
        with pytest.raises(fl.DataError, match=DAMAGED if at >= 12 else "record 0 of"):
            prepared[0]
        flip_bit(records, at)


def test_a_crop_reads_only_its_rows_once_the_record_has_been_checked(tmp_path):
    source = files_in(tmp_path / "photos", [UNPACKED["4:2:0"]])
    prepared = fl.prepare(source, DECODE, tmp_path / "set")

    def load(source, ops, **settings):
        with fl.Loader(source, ops, batch_size=1, sampler=lambda _: [0], **settings) as loader:
            return list(loader)

    ops = [*DECODE, fl.CenterCrop(20)]
    load(prepared, ops)
    records = tmp_path / "set/prepared-00000.tfrecord"
    flip_bit(records, records.stat().st_size - 100)  # This is in the bottom row.
    assert_same_batches(load(prepared, ops), load(source, ops))
    with pytest.raises(fl.DataError, match=DAMAGED):
        load(prepared, [*DECODE, fl.Resize(20)])
    with pytest.raises(fl.DataError, match=DAMAGED):  # A cache must not keep the damage.
        load(prepared, ops, cache=fl.Cache("1MB"))
    with pytest.raises(fl.DataError, match=DAMAGED):
        load(fl.Prepared(tmp_path / "set"), ops)
    assert "1 checked, 1 bad" in cli("check", tmp_path / "set", code=1).stdout


def test_a_set_of_version_1_stays_one_when_it_is_mended(tmp_path):
    source = files_in(tmp_path / "photos", [encode(picture(40, 50), "PNG")] * 64)
    fl.prepare(source, DECODE, tmp_path / "set", threads=2)
    assert len(list((tmp_path / "set").glob("*.tfrecord"))) > 1
    max(path for path in (tmp_path / "photos").rglob("*") if path.is_file()).write_bytes(
        UNPACKED["4:2:0"]
    )
    mended = fl.prepare(source, DECODE, tmp_path / "set", threads=2, overwrite=True)
    assert version_of(tmp_path / "set") == 1
    ours, expected = (list(fl.Loader(each, DECODE, batch_size=1)) for each in (mended, source))
    assert_same_batches(ours, expected)


def test_a_record_of_another_set_is_refused(tmp_path):
    file = UNPACKED["4:4:4"]
    table = file.index(b"\xff\xdb") + 5
    other = file[:table] + bytes([file[table] + 1]) + file[table + 1 :]
    for name, content in [("a", file), ("b", other)]:
        fl.prepare(files_in(tmp_path / f"{name}-photos", [content]), DECODE, tmp_path / name)
    prepared = fl.Prepared(tmp_path / "a")
    shutil.copyfile(tmp_path / "b/prepared-00000.tfrecord", tmp_path / "a/prepared-00000.tfrecord")
    with pytest.raises(fl.DataError, match="it is of another set"):
        prepared[0]


def test_the_pinned_set_opens():
    prepared = fl.Prepared(FORMAT_2 / "set")
    files = sorted(FORMAT_2.glob("photos/*/*"))
    assert len(prepared) == len(files) == 5
    for index, file in enumerate(files):
        upright = ImageOps.exif_transpose(Image.open(file)).convert("RGB")
        assert_array_equal(prepared[index]["image"], np.asarray(upright), strict=True)


def test_the_pinned_records_are_still_written(tmp_path):
    fl.prepare(fl.ImageFolder(FORMAT_2 / "photos"), [fl.DecodeImage(exif=True)], tmp_path)
    name = "prepared-00000.tfrecord"
    assert (tmp_path / name).read_bytes() == (FORMAT_2 / "set" / name).read_bytes()


def masked(crc):
    """Turns a CRC-32C into TFRecord's form."""
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def test_the_format_is_as_documented(tmp_path):
    original = encode(picture(48, 40)[..., 0])
    fl.prepare(files_in(tmp_path / "photos", [original]), DECODE, tmp_path / "set")
    record = (tmp_path / "set/prepared-00000.tfrecord").read_bytes()[12:-4]
    file = record[record.index(b"\xff\xd8\xff") :]
    header = Image.open(io.BytesIO(file))
    assert (header.size, header.mode) == ((40, 48), "L")
    table = file.index(b"\xff\xda") + 10

    def bits(section):
        return np.unpackbits(np.frombuffer(section, np.uint8), bitorder="little").reshape(-1, 8) > 0

    blocks, begin = np.zeros((6, 5, 8, 8)), table + 6 * 8
    for row, (end, crc) in enumerate(struct.iter_unpack("<II", file[table:begin])):
        assert masked(crc) == checksum(file[begin:end])
        sections = io.BytesIO(file[begin:end])
        row_mask_bytes, nibble_bytes = struct.unpack("<II", sections.read(8))
        present = np.zeros((5, 8, 8), bool)
        block_masks = bits(sections.read(5))
        present[block_masks] = bits(sections.read(row_mask_bytes))
        pairs = np.frombuffer(sections.read(nibble_bytes), np.uint8).astype(int)
        values = (np.stack([pairs & 15, pairs >> 4], 1).ravel()[: present.sum()] ^ 8) - 8
        values[values == 0] = np.frombuffer(sections.read(), "<i2")
        blocks[row][present], begin = values, end
    assert begin == len(file)

    k, x = np.ogrid[:8, :8]
    basis = np.cos((2 * x + 1) * k * np.pi / 16) * np.where(k == 0, 8**-0.5, 0.5)
    samples = basis.T @ (blocks * np.reshape(header.quantization[0], (8, 8))) @ basis + 128
    image = samples.transpose(0, 2, 1, 3).reshape(48, 40, 1).clip(0, 255)
    assert_allclose(image, pillow(original, "L"), atol=1)
