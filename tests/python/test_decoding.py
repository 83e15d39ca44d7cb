import io
import struct
import warnings
import zlib

import numpy as np
import pytest
from helpers import apply, decode, encode, picture, pillow, run_python, write
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import feedline as fl

FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "PPM"]


def expected_pixels(path, mode):
    """Pillow's, but for where it is wrong. None if it cannot read the file."""
    if path.name in ("pal4rle.bmp", "rgb32bf.bmp"):  # It misreads one and refuses the other.
        path = path.with_name({"pal4rle.bmp": "pal4.bmp", "rgb32bf.bmp": "rgb24.bmp"}[path.name])
    try:
        image = Image.open(path)
        image.load()
    except OSError:
        return None
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return np.atleast_3d(np.asarray(image.convert(mode)))


@pytest.mark.parametrize("mode", ["RGB", "L", "RGBA", "LA"])
@pytest.mark.parametrize("kind", ["jpeg", "exif", "png", "bmp", "gif", "tiff", "webp"])
def test_real_files_give_pillows_pixels(data, kind, mode):
    paths = sorted(path for path in (data / "formats" / kind).rglob("*") if path.is_file())
    assert paths
    for path in paths:
        expected = expected_pixels(path, mode)
        if expected is None:
            with pytest.raises(fl.DataError, match=r"12-bit|DNL"):
                decode(path.read_bytes())
            continue
        actual = decode(path.read_bytes(), mode=mode)
        if path.name in ("tbbn0g04.png", "tbwn0g16.png") and mode.endswith("A"):
            # Pillow loses the transparent gray of these, whose corners are transparent.
            assert actual[0, 0, -1] == 0
            actual, expected = actual[..., :-1], expected[..., :-1]
        assert_array_equal(actual, expected, err_msg=str(path))


def test_photos_give_pillows_pixels_in_a_window_too(data):
    source = fl.ImageFolder(data / "photos")
    expected = [pillow(source[i]["image"]) for i in range(len(source))]
    crop = [fl.RandomCrop(48)]
    decoded = [{"image": image} for image in expected]
    for ops in ([], crop):
        ours = fl.Loader(source, [fl.DecodeImage(), *ops], batch_size=1)
        for batch, oracle in zip(ours, fl.Loader(decoded, ops, batch_size=1), strict=True):
            assert_array_equal(batch["image"][0], oracle["image"][0])


@pytest.mark.parametrize("format", FORMATS)
def test_the_bytes_pick_the_codec_not_the_name(tmp_path, format):
    file = encode(picture(21, 35), format)
    write(tmp_path / "a/x.JPEG", file)
    (batch,) = fl.Loader(fl.ImageFolder(tmp_path), [fl.DecodeImage()], batch_size=1)
    assert_array_equal(batch["image"][0], pillow(file))


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "TIFF"])
def test_an_animation_gives_its_first_frame(format):
    frames = [Image.fromarray(picture(20, 30, seed)) for seed in range(3)]
    file = encode(frames[0], format, save_all=True, append_images=frames[1:])
    assert_array_equal(decode(file), pillow(file))


@pytest.mark.filterwarnings("ignore:Palette images")
def test_all_colour_models_share_a_batch():
    image = Image.fromarray(picture(24, 24, channels=4))
    cmyk = encode(Image.frombytes("CMYK", image.size, image.tobytes()))
    transform = cmyk.index(b"Adobe") + 11
    ycck = cmyk[:transform] + b"\x02" + cmyk[transform + 1 :]
    assert not np.array_equal(pillow(cmyk), pillow(ycck))
    files = [cmyk, ycck, encode(image.convert("L"))]
    files += [encode(image.convert(mode), "PNG") for mode in ("P", "RGBA", "LA", "1")]
    (batch,) = fl.Loader(files, [fl.DecodeImage(), fl.CenterCrop(24)], batch_size=len(files))
    assert_array_equal(batch["image"], np.stack([pillow(file) for file in files]))


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_are_scaled_or_kept(format):
    deep = np.arange(0, 65536, 64, dtype=np.uint16).reshape(32, 32) + 3
    file = encode(deep, format)
    assert_array_equal(decode(file, mode="L")[..., 0], deep >> 8)
    for kept in (decode(file, mode="L", dtype="uint16"), decode(file, mode="UNCHANGED")):
        assert_array_equal(kept[..., 0], deep, strict=True)
    floats = apply([fl.DecodeImage("L", dtype=np.uint16), fl.ToTensor()], file)
    assert_array_equal(floats[0], deep.astype(np.float32) / 65535)


def test_eight_bits_widen_to_the_same_white():
    file = encode(picture(9, 9), "PNG")
    assert_array_equal(decode(file, dtype="uint16"), pillow(file).astype(np.uint16) * 257)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_without_its_end_marker_decodes(progressive):
    file = encode(picture(64, 64), progressive=progressive)
    assert_array_equal(decode(file[:-2]), pillow(file))


def test_a_progressive_jpeg_cut_between_scans_is_an_error():
    file = encode(picture(64, 64), progressive=True)
    with pytest.raises(fl.DataError, match="truncated"):
        decode(file[: file.rindex(b"\xff\xda")])


def test_an_arithmetic_jpeg_cut_in_half_is_an_error(data):
    file = (data / "formats/jpeg/libjpeg-turbo/testimgari.jpg").read_bytes()
    assert_array_equal(decode(file[:-2]), pillow(file))
    with pytest.raises(fl.DataError, match="truncated"):
        decode(file[: len(file) // 2])


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.9])
def test_a_cut_file_is_an_error_that_names_it_whatever_the_crop(tmp_path, format, share):
    file = encode(picture(200, 200), format)
    path = write(tmp_path / "a/cut.jpg", file[: int(len(file) * share)])
    for crop in ([], [fl.Pad((0, 0, -190, -190))], [fl.CenterCrop(1)]):
        with pytest.raises(fl.DataError) as caught:
            list(fl.Loader(fl.ImageFolder(tmp_path), [fl.DecodeImage(), *crop], batch_size=1))
        assert str(path) in str(caught.value)
        assert (caught.value.sample, caught.value.index) == (str(path), 0)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_is_one_switch(format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    image = picture(30, 50)
    file = encode(image, format, exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))
    assert_array_equal(decode(file), pillow(encode(image, format)))
    assert_array_equal(decode(file, exif=True), upright)
    ops = [fl.RandomResizedCrop((9, 14)), fl.RandomHorizontalFlip()]
    assert_array_equal(apply([fl.DecodeImage(exif=True), *ops], file), apply(ops, upright))


def test_a_huge_header_is_refused_before_memory_is_taken(tmp_path):
    png = bytearray(encode(picture(4, 4), "PNG"))
    png[16:24] = struct.pack(">II", 60000, 60000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    program = """
        import feedline as fl, helpers, pytest
        with pytest.raises(fl.DataError, match="60000x60000, over the limit"):
            helpers.decode(open(sys.argv[1], "rb").read())
        print(helpers.status("VmHWM"))
    """
    assert int(run_python(program, write(tmp_path / "bomb.png", png))) < 200_000
    with pytest.raises(fl.DataError, match="max_pixels"):
        decode(encode(picture(10, 10)), max_pixels=99)


def test_an_unknown_format_says_what_the_file_holds():
    with pytest.raises(fl.DataError, match="<html>"):
        decode(b"<html>Not found</html>")
