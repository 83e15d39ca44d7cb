"""Boxes, keypoints and stacks of masks stay on their objects."""

import numpy as np
import pytest
from helpers import draws, encode, picture, write
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

import feedline as fl

BOXES = np.array([[8 + 13 * i, 10 + 7 * i, 20 + 13 * i, 30 + 7 * i] for i in range(6)])


def scene():
    """Six rectangles, each with its box, its mask, a keypoint in its middle and its own gray."""
    masks = np.zeros((6, 80, 100), np.uint8)
    for mask, (left, top, right, bottom) in zip(masks, BOXES, strict=True):
        mask[top:bottom, left:right] = 1
    middles = np.column_stack([(BOXES[:, :2] + BOXES[:, 2:]) / 2, np.full(6, 2)])
    image = np.tensordot(np.arange(1, 7) * 40, masks, 1).astype(np.uint8)
    return {
        "image": np.dstack([image] * 3),
        "boxes": BOXES,
        "labels": np.arange(1, 7),
        "masks": masks,
        "keypoints": middles[:, None],
    }


def each(batch):
    return [dict(zip(batch, values, strict=True)) for values in zip(*batch.values(), strict=True)]


def box_around(mask):
    ((rows, columns),) = ndimage.find_objects(mask.astype(int))
    return columns.start, rows.start, columns.stop, rows.stop


@pytest.mark.parametrize(
    "ops",
    [
        [fl.RandomResizedCrop(90), fl.RandomHorizontalFlip(), fl.RandomVerticalFlip()],
        [fl.RandomCrop((50, 120), 5, pad_if_needed=True, fill=(1, 2, 3))],
        [fl.RandomZoomOut(), fl.RandomIoUCrop()],
        [fl.RandomRotation(70, expand=True)],
        [fl.Pad(40), fl.RandomAffine(30, (0.1, 0.1), (0.8, 1.2), 10), fl.RandomPerspective(0.2)],
        [fl.ScaleJitter((150, 150), (0.6, 1)), fl.PadIfSmaller(120), fl.CenterCrop(110)],
        [fl.RandomShortestSize([70, 120], 130), fl.Letterbox((140, 90))],
        [fl.RandomChoice([fl.Pad(3), fl.Resize(99)]), fl.RandomZoom(0.1, padding_mode="constant")],
    ],
    ids=lambda ops: type(ops[0]).__name__,
)
def test_everything_stays_on_its_object(ops):
    checked = 0
    for sample in each(draws([*ops, fl.SanitizeBoundingBoxes(4)], scene(), 20)):
        fields = (sample[name] for name in ("boxes", "labels", "masks", "keypoints"))
        for box, label, mask, ((x, y, visible),) in zip(*fields, strict=True):
            assert_allclose(box, box_around(mask), atol=2.1)
            assert np.median(sample["image"][mask == 1]) == 40 * label
            assert (
                not visible
                or mask[np.clip(int(y), 0, len(mask) - 1), min(int(x), mask.shape[1] - 1)]
            )
            checked += 1
    assert checked > 20


def test_a_sample_without_objects_keeps_its_shapes():
    empty = {key: value if key == "image" else value[:0] for key, value in scene().items()}
    ops = [fl.RandomIoUCrop(), fl.RandomRotation(9), fl.Resize((8, 9)), fl.SanitizeBoundingBoxes()]
    (batch,) = fl.Loader([empty, scene()], ops, batch_size=2)
    shapes = [batch[name][0].shape for name in ("boxes", "labels", "masks", "keypoints")]
    assert shapes == [(0, 4), (0,), (0, 8, 9), (0, 1, 3)]
    (padded,) = fl.Loader([empty, scene()], [fl.Resize((8, 9)), fl.PadBatch()], batch_size=2)
    assert (padded["masks"].shape, list(padded["boxes_length"])) == ((2, 6, 8, 9), [0, 6])


def test_a_flip_swaps_pairs_and_a_crop_hides_keypoints():
    sample = {"image": picture(10, 20), "keypoints": np.array([[[1, 2, 2], [5, 6, 1], [0, 0, 0]]])}
    flip = fl.RandomHorizontalFlip(1, keypoint_pairs=[(0, 1)])
    assert_array_equal(
        draws([flip], sample, 1)["keypoints"][0], [[[14, 6, 1], [18, 2, 2], [0, 0, 0]]]
    )
    cropped = draws([fl.Pad((-3, 0, 0, 0))], sample, 1)["keypoints"][0]
    assert_array_equal(cropped, [[[0, 0, 0], [2, 6, 1], [0, 0, 0]]])
    with pytest.raises(fl.DataError, match="only 3"):
        draws([fl.RandomHorizontalFlip(0, keypoint_pairs="coco")], sample, 1)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_annotations_turn_upright_with_the_image(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    sample = scene()
    sample["image"] = encode(sample["image"], "PNG", exif=exif)
    (turned,) = each(draws([fl.DecodeImage(exif=True)], sample, 1))
    for number, (box, mask) in enumerate(zip(turned["boxes"], turned["masks"], strict=True)):
        assert_array_equal(box, box_around(mask))
        assert_array_equal(mask == 1, turned["image"][..., 0] == 40 * (number + 1))
    assert_array_equal(draws([fl.DecodeImage(exif="image_only")], sample, 1)["boxes"][0], BOXES)


def test_boxes_follow_a_dct_scaled_image():
    sample = {"image": encode(picture(400, 600)), "boxes": np.array([[60, 40, 300, 200]])}
    ops = [fl.DecodeImage(dct_scaling=True), fl.Pad(-20), fl.Resize((36, 56))]
    assert_allclose(draws(ops, sample, 1)["boxes"][0], [[4, 2, 28, 18]])


def test_letterbox_is_a_resize_and_a_pad():
    sample = {"image": picture(30, 50), "mask": np.ones((30, 50), np.uint8)}
    ours = draws([fl.Letterbox(40)], sample, 1)
    expected = draws([fl.Resize((24, 40)), fl.Pad((0, 8), {"image": 114})], sample, 1)
    for name in sample:
        assert_array_equal(ours[name], expected[name])
    small = draws([fl.Letterbox(60, center=False, scale_up=False)], sample, 1)["image"][0]
    assert_array_equal(
        small, np.pad(sample["image"], ((0, 30), (0, 10), (0, 0)), constant_values=114)
    )


def test_box_formats():
    sample = {"image": picture(20, 40), "boxes": [[4, 2, 10, 8]]}
    first = fl.ConvertBoundingBoxFormat("XYXY", source_format="XYWH")
    assert_array_equal(draws([first], sample, 1)["boxes"][0], [[4, 2, 14, 10]])
    last = fl.ConvertBoundingBoxFormat("CXCYWH", normalize=True)
    assert_allclose(draws([first, last], sample, 1)["boxes"][0], [[9 / 40, 0.3, 0.25, 0.4]])


def test_labels_stay_with_their_boxes():
    cut = [fl.Pad((0, 0, -70, 0)), fl.SanitizeBoundingBoxes()]
    renamed = draws([fl.Rename({"labels": "gt_labels", "masks": "objects"}), *cut], scene(), 1)
    assert [len(renamed[name][0]) for name in ("boxes", "gt_labels", "objects")] == [2, 2, 2]
    views = draws([fl.Views({"all": [], "cut": cut})], scene(), 1)
    assert [len(views[name][0]) for name in ("all_labels", "cut_labels", "cut_masks")] == [6, 2, 2]


def test_what_belongs_to_boxes_is_listed_whoever_makes_it():
    def annotate(sample):
        count = sample.pop("count")
        return sample | {"boxes": BOXES[:count].tolist(), "labels": [7] * count}

    samples = [{"image": picture(80, 100), "count": count} for count in (2, 2, 0, 1)]
    batches = fl.Loader(samples, [fl.Map(annotate), fl.SanitizeBoundingBoxes()], batch_size=2)
    assert [[list(row) for row in b["labels"]] for b in batches] == [[[7, 7]] * 2, [[], [7]]]
    arrays = fl.Arrays(**{name: np.stack([value] * 2) for name, value in scene().items()})
    batch = fl.Loader(arrays, batch_size=2).peek()
    assert all(isinstance(batch[name], list) for name in ("boxes", "labels", "keypoints"))


def test_padding_gives_all_objects_one_axis():
    batch = draws([fl.PadBatch(multiple=32)], scene(), 1)
    assert [batch[name].shape[1] for name in ("boxes", "labels", "masks")] == [6, 6, 6]
    assert (batch["masks"].shape[2:], batch["masks_length"]) == ((96, 128), 6)


def test_a_keypoint_at_the_edge_survives_resizing_and_flipping():
    sample = {"image": picture(20, 30), "keypoints": np.array([[[29, 5, 2]]])}
    ops = [fl.Resize((10, 15)), fl.RandomHorizontalFlip(1), fl.Resize((80, 120))]
    assert draws(ops, sample, 1)["keypoints"][0][0, 0, 2] == 2


def test_field_says_what_moves():
    batch = draws([fl.Pad(1, field=["image", "boxes"])], scene(), 1)
    assert_array_equal(batch["boxes"][0], BOXES + 1)
    assert_array_equal(batch["keypoints"][0], scene()["keypoints"])


@pytest.mark.parametrize(
    ("changes", "ops", "message"),
    [
        ({"boxes": np.ones((6, 5))}, [fl.Pad(1)], r"shape \(N, 4\), got \(6, 5\)"),
        ({"boxes": BOXES * np.nan}, [fl.Pad(1)], "not finite"),
        ({"boxes": BOXES[:, ::-1]}, [fl.Pad(1)], "left, top, right, bottom"),
        ({"masks": np.ones((6, 9, 9), np.uint8)}, [fl.Pad(1)], "the same size"),
        ({"labels": [1]}, [fl.SanitizeBoundingBoxes()], "each of the 6 boxes"),
        ({"labels": [1]}, [fl.MatchAnchors([(0, 0, 9, 9)])], "each of the 6 boxes"),
        ({}, [fl.MatchAnchors("ssd300")], "300x300"),
        ({}, [fl.MatchAnchors([(0, 0, 9, 9)]), fl.Pad(1)], "put MatchAnchors after"),
        ({"mask": b"a file"}, [fl.Pad(1)], "put DecodeMask"),
        ({}, [fl.Drop("labels"), fl.SanitizeBoundingBoxes()], "finds no labels"),
        ({}, [fl.RandomApply([fl.ConvertBoundingBoxFormat("XYWH")])], "by chance"),
        ({}, [fl.Pad(1, {"masks": [1] * 6})], "fill has 6 values"),
        ({}, [fl.Pad(1, field="boxes")], "name an image too"),
        ({}, [fl.Stack("image"), fl.CutMix(num_classes=3)], "cannot mix"),
    ],
)
def test_bad_annotations_are_named(changes, ops, message):
    with pytest.raises(fl.DataError, match=message):
        draws(ops, scene() | changes, 1)


def test_a_pipeline_with_masks_is_checked_up_front(data):
    files = data / "coco/val2017", data / "coco/annotations/instances_val2017.json"
    ops = [
        fl.DecodeImage(),
        fl.RandomHorizontalFlip(),
        fl.SanitizeBoundingBoxes(),
        fl.Normalize(0, 1),
    ]
    with pytest.raises(fl.ConfigError, match="put ToTensor"):
        fl.Loader(fl.Coco(*files, masks=True), ops, batch_size=1)


def test_a_source_that_is_annotated_upright_keeps_its_mask(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 3
    upright = picture(6, 8)[..., 0]
    write(tmp_path / "images/a.png", encode(np.rot90(upright, 2), "PNG", exif=exif))
    write(tmp_path / "masks/a.png", encode(upright, "PNG"))
    source = fl.PairedFolders(
        image=tmp_path / "images", mask=tmp_path / "masks", annotated_upright=True
    )
    (batch,) = fl.Loader(source, [fl.DecodeImage("L", exif=True), fl.DecodeMask()], batch_size=1)
    assert_array_equal(batch["image"][0][..., 0], batch["mask"][0])
    with pytest.raises(fl.ConfigError, match="pass exif=True"):
        fl.Loader(source, [fl.DecodeImage()], batch_size=1)
