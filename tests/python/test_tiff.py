"""What Pillow applies to a TIFF as it opens it: the orientation, and premultiplied alpha."""

import io
import struct

import numpy as np
import pytest
from helpers import decode, encode, picture, pillow, write
from numpy.testing import assert_array_equal
from PIL import Image

import feedline as fl

ORIENTATION = 274


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "1", "P", "CMYK"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_it_is_upright_and_turned_only_once(mode, orientation):
    image = Image.fromarray(picture(14, 23)).convert(mode)
    file = encode(image, "TIFF", tiffinfo={ORIENTATION: orientation}, compression="tiff_lzw")
    for exif in (False, True):
        assert_array_equal(decode(file, exif=exif), pillow(file))


@pytest.mark.parametrize("mode", ["L", "P", "1", "I;16"])
def test_masks_and_sizes_turn_with_it(mode, tmp_path):
    labels = Image.fromarray(picture(14, 23)[..., 0]).convert(mode)
    mask = encode(labels, "TIFF", tiffinfo={ORIENTATION: 6})
    write(tmp_path / "masks/a.tif", mask)
    write(tmp_path / "images/a.tif", encode(picture(14, 23), "TIFF", tiffinfo={ORIENTATION: 6}))
    source = fl.PairedFolders(image=tmp_path / "images", mask=tmp_path / "masks")
    assert source.column("size").tolist() == [[23, 14]]
    for exif in (False, True):
        (batch,) = fl.Loader(source, [fl.DecodeMask(), fl.DecodeImage(exif=exif)], batch_size=1)
        assert_array_equal(batch["mask"][0], np.asarray(Image.open(io.BytesIO(mask))))
        assert batch["image"][0].shape == (23, 14, 3)


def premultiplied_tiff(pixels):
    """Pillow writes only straight alpha."""
    height, width, _ = pixels.shape
    body = pixels.tobytes()
    tags = {256: width, 257: height, 258: 8 * pixels.itemsize, 259: 1, 262: 2, 273: 8, 277: 4}
    tags |= {278: height, 279: len(body), 338: 1}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    return b"II*\0" + struct.pack("<I", 8 + len(body)) + body + directory


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_premultiplied_alpha_is_divided_out(dtype):
    white = np.iinfo(dtype).max
    pixels = np.random.default_rng(0).integers(0, white, (20, 30, 4), dtype, endpoint=True)
    pixels[0, :, 3], pixels[1, :, 3] = 0, white
    file = premultiplied_tiff(pixels)
    for mode in ("RGB", "RGBA", "L", "LA"):
        assert_array_equal(decode(file, mode=mode), pillow(file, mode))
    colours, alpha = pixels[1:, :, :3].astype(int), pixels[1:, :, 3:].astype(int)
    straight = np.where(alpha, colours * white // alpha.clip(1), 0).clip(0, white)
    assert_array_equal(decode(file, mode="UNCHANGED")[1:, :, :3], straight)
