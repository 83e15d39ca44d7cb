"""`PairedFolders`, `DecodeMask`, and the masks and boxes of Python datasets."""

import json
import pickle

import numpy as np
import pytest
from helpers import cli, encode, picture, write
from numpy.testing import assert_array_equal
from PIL import Image

import feedline as fl


def labels(colors=21, size=(9, 13)):
    return np.random.default_rng(0).integers(0, colors, size).astype(np.uint8)


def with_palette(indices):
    image = Image.fromarray(indices)
    image.putpalette(np.random.default_rng(1).bytes(3 * (int(indices.max()) + 1)))
    return image


def first_batch(source, ops=(), size=1):
    with fl.Loader(source, ops, batch_size=size, threads=1) as loader:
        return next(iter(loader))


def decode_mask(file, **arguments):
    return first_batch([{"mask": file}], [fl.DecodeMask(**arguments)])["mask"][0]


@pytest.mark.parametrize("format", ["PNG", "GIF", "BMP", "TIFF"])
@pytest.mark.parametrize("colors", [2, 4, 16, 256])
def test_a_palette_gives_its_indices(format, colors):
    file = encode(with_palette(labels(colors)), format, optimize=False)
    assert_array_equal(decode_mask(file), labels(colors), strict=True)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
def test_gray_keeps_its_levels(format):
    for mask in (labels(), labels().astype(np.uint16) * 300):
        assert_array_equal(decode_mask(encode(mask, format)), mask, strict=True)
    as_rgb = Image.fromarray(labels()).convert("RGB")
    assert_array_equal(decode_mask(encode(as_rgb, format)), labels(), strict=True)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "BMP"])
def test_one_bit_is_zero_or_one(format):
    assert_array_equal(decode_mask(encode(labels(2) == 1, format)), labels(2), strict=True)


@pytest.mark.parametrize("kind", ["png", "gif", "bmp", "tiff"])
def test_real_files_give_pillows_labels(data, kind):
    tried = 0
    for path in sorted((data / "formats" / kind).rglob(f"*.{kind[:3]}*")):
        if path.name in ("pal4rle.bmp", "rgb32bf.bmp"):  # Pillow is wrong on these.
            continue
        with Image.open(path) as image:
            if kind == "tiff" and image.mode == "P" and image.tag_v2.get(258, (1,)) != (8,):
                with pytest.raises(fl.DataError, match="save it as PNG"):
                    decode_mask(path.read_bytes())
            elif image.mode in ("1", "L", "P", "I;16"):
                assert_array_equal(decode_mask(path.read_bytes()), np.asarray(image), str(path))
                tried += 1
    assert tried


def test_what_is_no_mask_is_refused():
    file = encode(with_palette(labels()), "PNG")
    for bad, arguments, message in [
        (encode(picture(4, 4), "PNG"), {}, "no palette"),
        (file[:-40], {}, "truncated"),
        (file, {"max_pixels": 100}, "over the limit"),
        (labels(), {}, "not a file's bytes"),
    ]:
        with pytest.raises(fl.DataError, match=f"DecodeMask: .*{message}"):
            decode_mask(bad, **arguments)


def pairs(root, images, masks):
    for name in images:
        write(root / "images" / name, encode(picture(9, 13)))
    for number, name in enumerate(masks):
        write(root / "masks" / name, encode(with_palette(labels() + number), "PNG"))
    return {"image": root / "images", "mask": root / "masks"}


def test_files_are_matched_by_stem(tmp_path):
    images = ["a.b.jpg", "a.JPEG", "city/a.jpg", "lonely.jpg", ".hidden.jpg"]
    folders = pairs(tmp_path, images, ["a.png", "a.b.png", "city/a.png", "stray.png"])
    with pytest.warns(UserWarning, match=r'no partner.*"(lonely\.jpg|stray\.png)"$') as caught:
        source = fl.PairedFolders(**folders)
    assert (len(caught), len(source), source.ignored) == (2, 3, 3)
    assert list(source.column("path")) == [str(folders["image"] / images[i]) for i in (1, 0, 2)]
    assert source.column("mask.path")[2] == str(folders["mask"] / "city/a.png")
    assert source.column("size").tolist() == [[9, 13]] * 3

    ops = [fl.DecodeImage(), fl.DecodeMask(), fl.CenterCrop((5, 7)), fl.RandomHorizontalFlip(1)]
    expected = np.stack([labels()[2:7, 9:2:-1] + number for number in range(3)])
    assert_array_equal(first_batch(source, ops, 3)["mask"], expected, strict=True)
    assert isinstance(first_batch(source, ops[:2], 3)["mask"], list)


def test_suffixes_specs_and_pickles(tmp_path):
    folders = pairs(tmp_path, ["a_left.jpg"], ["a_color.png", "a_ids.png", "a_ids.gif"])
    with pytest.raises(fl.ConfigError, match=r"a_ids\.gif and a_ids\.png .* one stem"):
        fl.PairedFolders(**folders)
    with pytest.raises(fl.ConfigError, match=r'no stem .*"a_left\.jpg", "a_color\.png"'):
        fl.PairedFolders(**folders, suffixes={"mask": "_color"})
    source = fl.PairedFolders(**folders, suffixes={"image": "_left", "mask": "_ids.png"})
    spec = json.dumps(fl.Loader(source, batch_size=1).spec())
    for copy in (source, fl.Loader.from_spec(spec).dataset, pickle.loads(pickle.dumps(source))):
        assert decode_mask(copy[0]["mask"]).min() == 1
        assert copy.ignored == 2


def test_bad_folders(tmp_path):
    folders = pairs(tmp_path, ["a.jpg"], ["a.png"])
    for arguments, message in [
        ({"image": tmp_path}, "two folders"),
        (folders | {"mask": tmp_path / "none"}, "cannot read the folder"),
        (folders | {"mask": 3}, "mask must be a string"),
        (folders | {"suffixes": {"masks": "_m"}}, 'names "masks"'),
        (folders | {"suffixes": {"mask": "_m"}}, "no images"),
    ]:
        with pytest.raises(fl.ConfigError, match=f"PairedFolders: .*{message}"):
            fl.PairedFolders(**arguments)


def test_check_names_bad_masks(tmp_path):
    folders = pairs(tmp_path, ["a.jpg", "b.jpg", "c.jpg"], ["a.png"])
    write(folders["mask"] / "b.png", encode(labels(size=(9, 14)), "PNG"))
    write(folders["mask"] / "c.png", encode(picture(9, 13), "PNG"))
    lines = cli("check", folders["image"], "--masks", folders["mask"], code=1).stdout.splitlines()
    assert "b.png" in lines[0]
    assert "9x13, but the mask is 9x14" in lines[0]
    assert "c.png" in lines[1]
    assert lines[2] == "3 checked, 2 bad, 0 ignored"


def test_preview_tints_the_mask_of_each_view(tmp_path):
    folders = pairs(tmp_path, ["a.jpg"], ["a.png"])
    write(folders["image"] / "a.jpg", encode(np.zeros((9, 13), np.uint8)))
    views = fl.Views({"a": [fl.ToTensor()], "b": [fl.RandomHorizontalFlip(1)]})
    ops = [fl.DecodeImage(), fl.DecodeMask(), views]
    spec = fl.Loader(fl.PairedFolders(**folders), ops, batch_size=1).spec()
    cli("preview", json.dumps(spec), "-n", 1, "-o", tmp_path / "sheet.png")
    tinted = np.asarray(Image.open(tmp_path / "sheet.png")).any(axis=2)[4:13]
    assert_array_equal(tinted[:, 4:17], labels() != 0)
    assert_array_equal(tinted[:, 21:34], labels()[:, ::-1] != 0)


def form(source, name):
    """What operators are told of a field: its kind, whether it is CHW, and whether it varies."""
    subset = fl.Subset(source, [0])
    fields = subset._native.read(0)
    return next((kind, chw, ragged) for key, kind, chw, _, _, ragged, _ in fields if key == name)


@pytest.mark.parametrize("count", [0, 1, 7])
def test_three_dimensional_masks_are_one_for_each_object(count):
    masks = labels(2, (count, 9, 13))
    for source in ([{"masks": masks}], [(picture(9, 13), {"masks": masks})]):
        assert form(source, "masks") == ("mask", True, True)
    assert form(fl.Arrays(masks=masks[None]), "masks") == ("mask", True, True)
    assert form([{"masks": np.ones((count, 9))}], "masks") == ("array", False, False)

    for step in (fl.Map(lambda sample: sample), fl.Map(np.copy, field="masks")):
        batch = first_batch([{"masks": masks}] * 2, [step], 2)
        assert isinstance(batch["masks"], list)
        assert_array_equal(batch["masks"][1], masks, strict=True)


@pytest.mark.frameworks
def test_torchvisions_types_are_understood():
    import torch
    from torchvision import tv_tensors
    from torchvision.ops import box_convert

    def boxes(values, format):
        return tv_tensors.BoundingBoxes(values, format=format, canvas_size=(9, 13))

    corners = torch.tensor([[1.0, 2, 6, 5], [0, 0, 13, 9]])
    for format in ("XYXY", "XYWH", "CXCYWH"):
        source = [{"objects": boxes(box_convert(corners, "xyxy", format.lower()), format)}]
        assert form(source, "objects")[0] == "boxes"
        assert_array_equal(first_batch(source)["objects"][0], corners)
    with pytest.raises(fl.DataError, match="rotated"):
        first_batch([{"boxes": boxes(torch.ones(1, 5), "XYWHR")}])

    stack = tv_tensors.Mask(labels(2, (5, 9, 13)))
    assert form([{"instances": stack}], "instances") == ("mask", True, True)
    assert form([(picture(9, 13), tv_tensors.Mask(labels()))], "mask") == ("mask", True, False)
