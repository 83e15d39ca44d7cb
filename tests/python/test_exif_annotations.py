"""Annotations of photos that EXIF turns."""

import io
import json
import pickle

import numpy as np
import pytest
from helpers import draws, encode, write
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

import feedline as fl

BOX = [2, 1, 7, 4]


def plane(height=12, width=16):
    pixels = np.zeros((height, width), np.uint8)
    pixels[BOX[1] : BOX[3], BOX[0] : BOX[2]] = 200
    return pixels


def photo(orientation, pixels):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encode(pixels, "PNG", exif=exif)


def upright(file):
    return ImageOps.exif_transpose(Image.open(io.BytesIO(file)))


def annotated_sources(root, file, size):
    write(root / "images/a.png", file)
    write(root / "masks/a.png", encode(plane(*size), "PNG"))
    content = {
        "images": [{"id": 1, "file_name": "a.png", "height": size[0], "width": size[1]}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [2, 1, 5, 3]}],
    }
    notes = write(root / "notes.json", json.dumps(content).encode())
    return [
        lambda **options: fl.Coco(root / "images", notes, **options),
        lambda **options: fl.PairedFolders(image=root / "images", mask=root / "masks", **options),
        lambda **options: fl.PairedFolders(img=root / "images", label=root / "masks", **options),
    ]


@pytest.mark.parametrize(("orientation", "size"), [(3, (12, 16)), (2, (12, 16)), (6, (16, 16))])
def test_a_turn_that_keeps_the_size_must_be_settled(tmp_path, orientation, size):
    sources = annotated_sources(tmp_path, photo(orientation, plane(*size)), size)
    for source in sources:
        with pytest.raises(fl.DataError, match="annotated_upright=False"):
            source()[0]
        assert pickle.loads(pickle.dumps(source(annotated_upright=False)))[0]
    for exif in (False, True):
        ops = [fl.Map(dict), fl.DecodeImage("L", exif)]
        (batch,) = fl.Loader(sources[0](annotated_upright=False), ops, batch_size=1)
        assert tuple(batch["boxes"][0][0]) == Image.fromarray(batch["image"][0][..., 0]).getbbox()


def test_a_size_that_tells_needs_no_answer(tmp_path):
    source = annotated_sources(tmp_path, photo(6, plane()), (12, 16))[0]()
    (batch,) = fl.Loader(source, [fl.DecodeImage()], batch_size=1)
    assert batch["boxes"][0].tolist() == [BOX]


def test_upright_annotations_stay_so_through_a_map(tmp_path):
    source = annotated_sources(tmp_path, photo(3, np.rot90(plane(), 2)), (12, 16))[0]
    ops = [fl.Map(dict), fl.DecodeImage(exif=True)]
    (batch,) = fl.Loader(source(annotated_upright=True), ops, batch_size=1)
    assert batch["boxes"][0].tolist() == [BOX]


def test_any_other_source_settles_it_with_a_declaration():
    sample = {"image": photo(3, plane()), "boxes": [BOX]}
    sideways = {"image": photo(6, plane()), "boxes": [[2, 1, 7, 15]]}  # It is 12 high as stored.
    for unsettled in (sample, sideways):
        with pytest.raises(fl.DataError, match=r"Declare\(annotated_upright=True\)"):
            draws([fl.DecodeImage()], unsettled, 1)
    for is_upright, expected in [(False, plane()), (True, np.rot90(plane(), 2))]:
        ops = [fl.Declare(annotated_upright=is_upright), fl.DecodeImage("L", is_upright)]
        batch = draws(ops, sample, 1)
        assert_array_equal(batch["image"][0][..., 0], expected)
        assert batch["boxes"][0].tolist() == [BOX]
    unannotated = draws([fl.DecodeImage("L")], {"image": sample["image"], "label": 1}, 1)
    assert_array_equal(unannotated["image"][0][..., 0], plane())


@pytest.mark.parametrize(
    "fields",
    [{"bbox": [BOX]}, {"depth": plane()}, {"parts": encode(plane(), "PNG")}],
    ids=lambda fields: next(iter(fields)),
)
def test_a_turn_leaves_no_lookalike_behind(fields):
    with pytest.raises(fl.DataError, match=f'DecodeImage: .*"{next(iter(fields))}"'):
        draws([fl.DecodeImage(exif=True)], {"image": photo(3, plane()), **fields}, 1)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_declared_boxes_and_other_masks_turn_with_the_image(orientation):
    file = photo(orientation, plane())
    sample = {"image": file, "bbox": [np.divide(BOX, [16, 12, 16, 12])], "label": file}
    ops = [
        fl.DecodeImage("L", exif=True, field="label"),
        fl.Declare(boxes="bbox", format="XYXY", normalized=True),
        fl.DecodeImage(exif=True),
    ]
    batch, expected = draws(ops, sample, 1), upright(file)
    assert_array_equal(batch["label"][0][..., 0], expected)
    assert_allclose(batch["bbox"][0][0] * (expected.size * 2), expected.getbbox(), atol=1e-4)


def box_of(image):
    return Image.fromarray(np.atleast_3d(image)[..., 0]).getbbox()


@pytest.mark.parametrize("exif", [False, True])
@pytest.mark.parametrize("orientation", [3, 6])
def test_annotations_turn_with_a_tiff(tmp_path, orientation, exif):
    file = encode(plane(), "TIFF", tiffinfo={274: orientation})
    coco, paired, _ = annotated_sources(tmp_path, file, (12, 16))
    for source in (coco, paired):
        with pytest.raises(fl.DataError, match="annotated_upright=False"):
            source()[0]
    decode = fl.DecodeImage("L", exif)
    (batch,) = fl.Loader(coco(annotated_upright=False), [decode], batch_size=1)
    assert tuple(batch["boxes"][0][0]) == box_of(batch["image"][0]) != tuple(BOX)
    (batch,) = fl.Loader(paired(annotated_upright=False), [fl.DecodeMask(), decode], batch_size=1)
    assert box_of(batch["mask"][0]) == box_of(batch["image"][0])


def test_boxes_turn_with_the_main_image_whatever_lies_beside_it():
    file, boxes = photo(3, plane()), np.float32([BOX])
    ops = [fl.Declare(image="depth"), fl.DecodeImage(exif=True)]
    batch = draws(ops, {"image": file, "depth": plane(), "boxes": boxes}, 1)
    assert tuple(batch["boxes"][0][0]) == box_of(batch["image"][0]) == box_of(batch["depth"][0])
    ops = [fl.DecodeImage("L", exif=True, field="jpg")]
    batch = draws(ops, {"jpg": file, "json": b"{}", "boxes": boxes}, 1)
    assert tuple(batch["boxes"][0][0]) == box_of(batch["jpg"][0]) != tuple(BOX)


def test_a_second_image_may_be_declared_after_both_are_decoded():
    decode = [fl.DecodeImage("L", exif=True, field=name) for name in ("image", "edges")]
    sample = dict.fromkeys(("image", "edges"), photo(3, plane()))
    batch = draws([*decode, fl.Declare(image="edges"), fl.Resize(9)], sample, 1)
    assert_array_equal(batch["edges"][0], batch["image"][0])
