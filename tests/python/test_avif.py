"""AVIF, against Pillow. Its libavif is another version, which converts colours a little apart."""

import ctypes
import ctypes.util
import io
import struct

import numpy as np
import pytest
from helpers import decode, difference, encode, picture, pillow, write
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps
from record_files import tar

import feedline as fl


def avif(image, **options):
    return encode(image, "AVIF", speed=10, **options)


def assert_close(actual, expected):
    assert np.abs(difference(actual, expected)).max() <= 3


def deep_avif(gray, depth):
    """Pillow writes only 8 bits, so this asks the system's libavif."""

    class Frame(ctypes.Structure):
        _fields_ = [
            ("format", ctypes.c_uint32 * 6),
            ("planes", ctypes.c_void_p * 3),
            ("row_bytes", ctypes.c_uint32 * 3),
        ]

    class Output(ctypes.Structure):
        _fields_ = [("data", ctypes.c_void_p), ("size", ctypes.c_size_t)]

    library = ctypes.CDLL(ctypes.util.find_library("avif"))
    library.avifImageCreate.restype = ctypes.POINTER(Frame)
    library.avifEncoderCreate.restype = ctypes.POINTER(ctypes.c_char)
    only_luma, colour_planes = 4, 1
    frame = library.avifImageCreate(gray.shape[1], gray.shape[0], depth, only_luma)
    library.avifImageAllocatePlanes(frame, colour_planes)
    for y, row in enumerate(gray.astype(np.uint16)):
        start = frame.contents.planes[0] + y * frame.contents.row_bytes[0]
        ctypes.memmove(start, row.tobytes(), row.nbytes)
    output = Output()
    assert library.avifEncoderWrite(library.avifEncoderCreate(), frame, ctypes.byref(output)) == 0
    return ctypes.string_at(output.data, output.size)


@pytest.mark.parametrize("subsampling", ["4:2:0", "4:2:2", "4:4:4", "4:0:0"])
@pytest.mark.parametrize("levels", ["full", "limited"])
def test_colours(subsampling, levels):
    file = avif(picture(37, 51), subsampling=subsampling, range=levels)
    for mode in ("RGB", "L", "RGBA"):
        assert_close(decode(file, mode=mode), pillow(file, mode))
    assert decode(file, mode="UNCHANGED").shape == (37, 51, 1 if subsampling == "4:0:0" else 3)


@pytest.mark.parametrize("premultiplied", [False, True])
def test_alpha(premultiplied):
    image = picture(24, 30, channels=4)
    image[..., 3] |= 128  # Dividing by a small alpha magnifies the difference in rounding.
    file = avif(image, alpha_premultiplied=premultiplied, subsampling="4:4:4")
    assert_close(decode(file, mode="UNCHANGED"), pillow(file, "RGBA"))
    assert_array_equal(decode(file, mode="LA")[..., 1], pillow(file, "RGBA")[..., 3])
    assert_close(decode(file), pillow(file))


@pytest.mark.parametrize("depth", [10, 12])
def test_more_than_eight_bits_are_scaled_or_kept(depth):
    ramp = np.linspace(0, 1, 32 * 32).reshape(32, 32)
    file = deep_avif(ramp * (2**depth - 1), depth)
    assert_close(decode(file), pillow(file))
    kept = decode(file, mode="UNCHANGED")
    assert (kept.dtype, kept.shape) == (np.uint16, (32, 32, 1))
    assert np.abs(kept[..., 0] / 65535 - ramp).max() < 0.02
    assert len(np.unique(kept)) > 256


def test_an_animation_gives_its_first_frame():
    frames = [Image.fromarray(picture(20, 30, seed)) for seed in range(3)]
    file = avif(frames[0], save_all=True, append_images=frames[1:])
    assert file[8:12] == b"avis"
    assert_close(decode(file), pillow(file))


def test_the_brand_need_not_come_first():
    file = avif(picture(16, 16))
    assert_array_equal(decode(file[:8] + b"mif1" + file[12:]), decode(file))
    with pytest.raises(fl.DataError, match="HEIC"):
        decode(file.replace(b"avif", b"heic"))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_its_rotation_counts_as_exif(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = avif(picture(20, 30), exif=exif)
    assert_close(decode(file), pillow(file))
    assert_close(decode(file, exif=True), ImageOps.exif_transpose(Image.open(io.BytesIO(file))))


def test_a_cut_or_damaged_file_is_a_bad_sample():
    file = avif(picture(64, 64))
    data = file.index(b"mdat") + 4
    cuts = [file[:length] for length in (20, 100, data, len(file) // 2, len(file) - 1)]
    for bad in [*cuts, file[:data] + b"\xff" * (len(file) - data)]:
        with pytest.raises(fl.DataError, match="the AVIF is damaged"):
            decode(bad)


def test_max_pixels_holds_whatever_the_header_says():
    with pytest.raises(fl.DataError, match="max_pixels"):
        decode(avif(picture(10, 10)), max_pixels=99)
    file = bytearray(avif(np.zeros((2100, 2100), np.uint8)))
    size = file.index(b"ispe") + 8
    for side, reason in [(16_000, "max_pixels"), (60_000, "AVIF"), (10, "AVIF")]:
        struct.pack_into(">II", file, size, side, side)
        with pytest.raises(fl.DataError, match=reason):
            decode(bytes(file))


def test_avif_and_mpo_in_folders_lists_and_shards(tmp_path):
    second_view = {"save_all": True, "append_images": [Image.fromarray(picture(20, 30, 1))]}
    files = {
        "1.avif": avif(picture(20, 30)),
        "2.jpg": encode(picture(20, 30)),
        "3.MPO": encode(picture(20, 30), "MPO", **second_view),
    }
    for name, file in files.items():
        write(tmp_path / "photos/a" / name, file)
    for source in [
        fl.ImageFolder(tmp_path / "photos"),
        fl.FileList(write(tmp_path / "photos/a/list.txt", "\n".join(files).encode())),
        fl.WebDataset(write(tmp_path / "a.tar", tar(files))),
    ]:
        assert source.column("size").tolist() == [[20, 30]] * 3
        (batch,) = fl.Loader(source, [fl.DecodeImage()], batch_size=3)
        for image, file in zip(batch["image"], files.values(), strict=True):
            assert_close(image, pillow(file))


def test_a_stored_spec_that_takes_any_image_takes_the_newer_formats_too(tmp_path):
    stored = ["jpg", "jpeg", "jpe", "jfif", "png", "webp", "gif", "tif", "tiff", "bmp"]
    stored += ["ppm", "pgm", "pnm"]
    members = {"1.jpg": encode(picture(8, 8)), "2.jpg": encode(picture(8, 8))}
    first = fl.Loader(fl.WebDataset(write(tmp_path / "a.tar", tar(members))), [], batch_size=1)
    assert first.spec()["source"]["fields"] == {"image": stored}

    members |= {"3.avif": avif(picture(8, 8)), "4.jpg": b"", "4.png": b""}
    source = fl.WebDataset(write(tmp_path / "b.tar", tar(members)), fields={"image": stored})
    assert source[2]["image"] == members["3.avif"]
    with pytest.raises(fl.DataError, match="several images"):
        source[3]
