"""Crops of PNG and WebP files, which are read to their end only once."""

import io

import numpy as np
import pytest
from helpers import apply, encode, picture, pillow
from numpy.testing import assert_array_equal
from PIL import Image

import feedline as fl

KINDS = {
    "png": ("RGB", "PNG", {}),
    "png-fast": ("RGB", "PNG", {"compress_level": 1}),
    "png-alpha": ("RGBA", "PNG", {"optimize": True}),
    "png-gray": ("L", "PNG", {}),
    "png-gray-alpha": ("LA", "PNG", {}),
    "png-palette": ("P", "PNG", {}),
    "png-bits": ("1", "PNG", {}),
    "webp": ("RGB", "WEBP", {"quality": 90}),
    "webp-alpha": ("RGBA", "WEBP", {}),
    "webp-lossless": ("RGBA", "WEBP", {"lossless": True}),
}


def make_file(kind):
    mode, format, options = KINDS[kind]
    return encode(Image.fromarray(picture(211, 173, channels=4)).convert(mode), format, **options)


def crops(image, *ops, seed):
    """Returns eight random crops, and the loader's statistics."""
    samples = [{"image": image}] * 8
    steps = [*ops, fl.RandomCrop((37, 50))]
    with fl.Loader(samples, steps, batch_size=8, seed=seed, threads=1) as loader:
        (batch,) = loader
        return batch["image"], loader.stats()


@pytest.mark.filterwarnings("ignore:Palette images")
@pytest.mark.parametrize("mode", ["RGB", "L", "RGBA"])
@pytest.mark.parametrize("kind", KINDS)
def test_crops_have_pillows_pixels_on_first_and_later_reads(kind, mode):
    file = make_file(kind)
    for seed in range(2):
        ours, stats = crops(file, fl.DecodeImage(mode), seed=seed)
        assert_array_equal(ours, crops(pillow(file, mode), seed=seed)[0])
        assert stats["index_added"] == stats["index_misses"] == (1 if seed == 0 else 0)


@pytest.mark.parametrize("kind", ["png", "png-palette", "webp", "webp-lossless"])
def test_damage_below_the_crop_is_an_error_on_every_read(kind):
    good = make_file(kind)
    if kind.startswith("png"):
        bad = good[:-1000] + bytes(20) + good[-980:]
    else:  # The last bytes are lost, and the container agrees.
        size = len(good) - 400
        bad = b"RIFF" + (size - 8).to_bytes(4, "little") + good[8:16]
        bad += (size - 20).to_bytes(4, "little") + good[20:size]
    steps = [fl.DecodeImage(), fl.Pad((0, 0, -170, -208))]
    assert len(list(fl.Loader([{"image": good}], steps, batch_size=1))) == 1
    for _ in range(2):
        with pytest.raises(fl.DataError, match="damaged"):
            list(fl.Loader([{"image": bad}], steps, batch_size=1))


@pytest.mark.parametrize("classes", [2, 4, 16, 200])
@pytest.mark.parametrize("mode", ["P", "L"])
def test_a_large_mask_has_pillows_labels(mode, classes):
    labels = picture(90, 111)[..., 0].repeat(9, 0).repeat(7, 1) % classes
    image = Image.fromarray(labels)
    if mode == "P":
        image.putpalette(bytes(range(classes)) * 3)
    file = encode(image, "PNG")
    (batch,) = fl.Loader([{"mask": file}], [fl.DecodeMask()], batch_size=1)
    assert_array_equal(batch["mask"][0], np.asarray(Image.open(io.BytesIO(file))))
    assert_array_equal(batch["mask"][0], labels)


@pytest.mark.parametrize("lost_bytes", [0, 14])
def test_damage_to_a_pngs_last_pixels_never_passes(lost_bytes):
    pixels = picture(30, 40)
    good = encode(pixels, "PNG")
    refused = 0
    for at in range(len(good) - 60, len(good) - 12):
        for bit in range(8):
            bad = good[:at] + bytes([good[at] ^ 1 << bit]) + good[at + 1 :]
            bad = bad[: len(bad) - lost_bytes]
            try:
                assert_array_equal(apply([fl.DecodeImage()], bad), pixels)
            except fl.DataError:
                refused += 1
    # The last four of those bytes are the chunk's CRC, and the stream's own checksum still holds.
    # Up to seven bits only pad the stream.
    assert 43 * 8 < refused <= 44 * 8
