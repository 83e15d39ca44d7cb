"""What a field is gets declared once, and geometry leaves no annotation behind."""

import json
import pickle

import numpy as np
import pytest
from helpers import assert_same_batches, draws, encode, picture, write
from numpy.testing import assert_allclose, assert_array_equal
from record_files import tfrecord
from scipy import ndimage

import feedline as fl

HEIGHT, WIDTH = 40, 100
CORNERS = np.float32([[5, 10, 25, 30], [60, 4, 90, 16]])
FLIP = fl.RandomHorizontalFlip(1)
UNIT = np.float32([WIDTH, HEIGHT] * 2)


def classes():
    """A plane on which the two objects have the values 20 and 40."""
    plane = np.zeros((HEIGHT, WIDTH), np.uint8)
    for number, (left, top, right, bottom) in enumerate(CORNERS.astype(int)):
        plane[top:bottom, left:right] = 20 * (number + 1)
    return plane


IMAGE = np.dstack([classes()] * 3)
FILE, MASK_FILE = encode(IMAGE, "PNG"), encode(classes(), "PNG")


def one(ops, sample):
    return {name: values[0] for name, values in draws(ops, sample, 1).items()}


def boxes_in(image):
    found = [ndimage.find_objects((image[..., 0] == value).astype(int))[0] for value in (20, 40)]
    return np.float32([[x.start, y.start, x.stop, y.stop] for y, x in found])


def written(corners, format):
    left, top, right, bottom = corners.T
    columns = {
        "XYXY": (left, top, right, bottom),
        "YXYX": (top, left, bottom, right),
        "XYWH": (left, top, right - left, bottom - top),
        "CXCYWH": ((left + right) / 2, (top + bottom) / 2, right - left, bottom - top),
    }
    return np.stack(columns[format], 1)


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"objects": {"bbox": CORNERS.tolist(), "category": [1, 2]}}, "objects.bbox"),
        ({"objects": {"bbox": []}}, "objects.bbox"),
        ({"target": {"boxes": CORNERS}}, "target.boxes"),
        ({"bbox": [5, 10, 20, 20]}, "bbox"),
        ({"bbox": []}, "bbox"),
        ({"json": '{"objects": [{"bbox": [5, 10, 20, 20]}]}'}, "json"),
        ({"xml": b"<annotation><object><bndbox>"}, "xml"),
        ({"bbox": "[5, 10, 20, 20]"}, "bbox"),
        *(({name: CORNERS}, name) for name in ("gt_boxes", "BBoxes", "GTBoxes", "boundingBox")),
        *(({name: CORNERS}, name) for name in ("rois", "label", "faces", "Boxes", "box2d")),
        ({"labels": np.float32([[3, 0.5, 0.5, 0.1, 0.2]])}, "labels"),
        ({"x_min": 5, "y_min": 10, "x_max": 25, "y_max": 30}, "x_min"),
        ({"x1": 5, "y1": 10, "x2": 25, "y2": 30}, "x1"),
        ({"bbox_x": 5, "bbox_y": 10, "bbox_w": 25, "bbox_h": 30}, "bbox_x"),
        *(({name: CORNERS[:, :2]}, name) for name in ("landmarks", "joints", "kps", "points")),
        ({"KeyPoints": CORNERS.ravel()}, "KeyPoints"),
        ({"polygons": CORNERS.reshape(1, 4, 2)}, "polygons"),
        ({"segmentation": [[5, 10, 25, 10, 25, 30]]}, "segmentation"),
        ({"small_mask": np.ones((4, 10), np.uint8)}, "small_mask"),
        *(({name: MASK_FILE}, name) for name in ("seg.png", "label", "anything")),
        ({"depth": classes()}, "depth"),
    ],
)
def test_a_field_that_looks_like_an_annotation_is_never_left_behind(fields, name):
    sample = {"image": IMAGE, **fields}
    for ops in ([FLIP], [fl.Views({"a": [FLIP]})], [fl.RandomApply([fl.Resize(9)], 0)]):
        with pytest.raises(fl.DataError, match=f'"{name}" .*would not move.*Declare'):
            one(ops, sample)
    untouched = one([], sample)
    moved = one([fl.Declare(plain=sorted(untouched.keys() - {"image", "index"})), FLIP], sample)
    np.testing.assert_equal(moved, untouched | {"image": IMAGE[:, ::-1]})


@pytest.mark.parametrize("step", ["Rename", "Map"])
def test_a_lookalike_that_a_step_makes_is_refused_too(step):
    make = {
        "Rename": fl.Rename({"raw": "gt_bbox"}),
        "Map": fl.Map(lambda sample: {"image": sample["image"], "gt_bbox": sample["raw"]}),
    }
    with pytest.raises(fl.DataError, match='"gt_bbox" looks like boxes'):
        one([make[step], FLIP], {"image": IMAGE, "raw": CORNERS})


def test_ordinary_fields_are_not_taken_for_annotations():
    fields = {
        "label": np.float32([0, 1, 0, 0]),
        "targets": np.eye(4)[:3],
        "num_boxes": 4,
        "box_office": 1.5,
        "landmark_id": 7,
        "caption": "4 boxes, and a mask",
        "mask_path": "0001 a.png",
        "wears_mask": "yes",
        "attention_mask": np.ones((2, 7), int),
        "loss_mask": np.ones((1, 77)),
        "semantic_ids": np.ones((12, 12), int),
        "camera_pose": np.eye(3),
        "joint_positions": np.zeros((3, 7)),
        "quaternions": np.full((3, 4), 0.5),
        "width": WIDTH,
        "height": HEIGHT,
        "class_label": b"cat",
        "thumbnail": encode(picture(8, 8)),
    }
    result = one([fl.RandomResizedCrop(16), FLIP], {"image": IMAGE, **fields})
    np.testing.assert_equal({name: result[name] for name in fields}, fields)


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("format", ["XYXY", "XYWH", "CXCYWH", "YXYX"])
def test_declared_boxes_stay_on_their_objects_in_their_own_format(format, normalized):
    given = written(CORNERS / UNIT if normalized else CORNERS, format)
    declare = fl.Declare(boxes="objects.bbox", format=format, normalized=normalized)
    moves = [fl.Pad((3, 1, 7, 9)), FLIP, fl.Resize((100, 330), "nearest")]
    sample = {"image": FILE, "objects": {"bbox": given.tolist()}}
    for start in ([declare, fl.DecodeImage()], [fl.DecodeImage(), declare]):
        result = one([*start, *moves], sample)
        corners = boxes_in(result["image"])
        expected = written(corners / ([330, 100] * 2) if normalized else corners, format)
        assert_allclose(result["objects.bbox"], expected, rtol=1e-5)
    in_pixels = one([*start, *moves, fl.ConvertBoundingBoxFormat("XYXY")], sample)
    assert_allclose(in_pixels["objects.bbox"], corners, rtol=1e-5)


def test_declared_keypoints_move():
    sample = {"image": IMAGE, "flat": [[5, 10, 2, 60, 4, 0]], "shares": [[0.25, 0.5]]}
    declare = [
        fl.Declare(keypoints="flat", keypoint_format="XYV"),
        fl.Declare(keypoints="shares", normalized=True),
    ]
    result = one([*declare, FLIP, fl.Pad((0, 0, 0, HEIGHT))], sample)
    assert result["flat"].tolist() == [[[WIDTH - 1 - 5, 10, 2], [0, 0, 0]]]
    assert result["shares"].tolist() == [[0.75, 0.25]]


@pytest.fixture
def records(tmp_path):
    """As TensorFlow's Object Detection API writes them. The second has no objects."""
    edges = dict(zip(("xmin", "ymin", "xmax", "ymax"), (CORNERS / UNIT).T, strict=True))
    objects = {f"image/object/bbox/{key}": values.tolist() for key, values in edges.items()}
    objects |= {"image/object/class/label": [1, 2], "image/object/class/text": [b"a", b"b"]}
    content = tfrecord(*({"image/encoded": [FILE], **fields} for fields in (objects, {})))
    return fl.TFRecord(write(tmp_path / "train.record", content))


def declare_edges():
    edges = [f"image/object/bbox/{key}" for key in ("xmin", "ymin", "xmax", "ymax")]
    return fl.Declare(boxes={"boxes": edges}, format="XYXY", normalized=True)


START = [fl.Rename({"image/encoded": "image"}), fl.DecodeImage()]


def test_a_records_four_coordinates_are_refused_or_joined(records):
    with pytest.raises(fl.ConfigError, match=r'bbox/\w+" looks like boxes.*Declare\(boxes=\{'):
        fl.Loader(records, [*START, FLIP], batch_size=2)
    ops = [*START, declare_edges(), FLIP, fl.Pad((0, 0, -50, 0)), fl.SanitizeBoundingBoxes()]
    (batch,) = fl.Loader(records, ops, batch_size=2)
    assert_allclose(batch["boxes"][0] * ([50, HEIGHT] * 2), [[10, 4, 40, 16]], rtol=1e-5)
    assert batch["boxes"][1].shape == (0, 4)
    assert [list(labels) for labels in batch["image/object/class/label"]] == [[2], []]
    assert batch["image/object/class/text"] == [[b"b"], []]


def test_declarations_survive_specs_pickles_caches_and_prepared_sets(records, tmp_path):
    swap = fl.ConvertBoundingBoxFormat("YXYX", normalize=True)
    ops = [*START, declare_edges(), swap, fl.Resize((20, 50)), FLIP]
    loader = fl.Loader(records, ops, batch_size=2)
    expected = list(loader)
    flipped = boxes_in(IMAGE[:, ::-1]) / UNIT
    assert_allclose(expected[0]["boxes"][0], written(flipped, "YXYX"), atol=1e-6)

    cached = fl.Loader(records, ops, batch_size=2, cache=fl.Cache("10MB", after="Resize"))
    fl.prepare(records, ops, tmp_path / "set")
    for other in (
        fl.Loader.from_spec(json.dumps(loader.spec())),
        pickle.loads(pickle.dumps(loader)),
        cached,
        cached,
        fl.Loader(fl.Prepared(tmp_path / "set"), ops, batch_size=2),
    ):
        assert_same_batches(other, expected)


def test_declarations_survive_a_map_and_views():
    sample = {"image": IMAGE, "bbox": written(CORNERS, "XYWH"), "boxes": CORNERS, "gt": classes()}
    declare = fl.Declare(boxes="bbox", format="XYWH", plain="boxes", mask="gt")
    first_only = fl.Map(lambda sample: sample | {"bbox": sample["bbox"][:1]})
    result = one([declare, first_only, fl.Views({"a": [FLIP, fl.Resize((80, 200))]})], sample)
    assert result["a_bbox"].tolist() == [[150, 20, 40, 40]]
    assert_array_equal(result["a_gt"], classes()[:, ::-1].repeat(2, 0).repeat(2, 1))
    assert_array_equal(result["boxes"], CORNERS)


@pytest.mark.parametrize(
    ("name", "value", "flipped"),
    [
        ("boxes", CORNERS, boxes_in(IMAGE[:, ::-1])),
        ("boxes", [], np.zeros((0, 4))),
        ("keypoints", [[5, 10]], [[WIDTH - 1 - 5, 10]]),
        ("masks", np.stack([classes()] * 5), np.stack([classes()[:, ::-1]] * 5)),
    ],
)
def test_a_renamed_field_is_what_its_name_says(name, value, flipped):
    result = one([fl.Rename({"raw": name}), FLIP], {"image": IMAGE, "raw": value})
    assert_array_equal(result[name], flipped)


def test_it_is_too_late_to_declare_what_the_image_has_moved_without():
    def parse(sample):
        return {"image": sample["image"], "boxes": json.loads(sample["json"])}

    for fields, step in [
        ({"raw": CORNERS}, fl.Rename({"raw": "boxes"})),
        ({"raw": encode(classes()[::2, ::2], "PNG")}, fl.DecodeMask(field="raw")),
        ({"json": json.dumps(CORNERS.tolist())}, fl.Map(parse)),
        ({"raw": CORNERS}, fl.Declare(boxes="raw", format="XYXY")),
    ]:
        with pytest.raises(fl.DataError, match="the image has moved without"):
            one([FLIP, step], {"image": IMAGE, **fields})


def test_boxes_that_are_parsed_in_time_move():
    parse = fl.Map(lambda sample: sample | json.loads(sample["json"]))
    result = one([parse, FLIP], {"image": IMAGE, "json": json.dumps({"boxes": CORNERS.tolist()})})
    assert_array_equal(result["boxes"], boxes_in(result["image"]))


def test_a_field_argument_that_only_finds_the_image_leaves_nothing_behind():
    sample = {"img": IMAGE, "boxes": CORNERS}
    with pytest.raises(fl.DataError, match='"boxes" would not move'):
        one([fl.RandomHorizontalFlip(1, field="img")], sample)
    result = one([fl.Declare(image="img"), FLIP], sample)
    assert_array_equal(result["boxes"], boxes_in(result["img"]))


@pytest.mark.parametrize("name", ["label", "seg.png", "Annotation", "gt_mask"])
def test_a_mask_by_another_name_is_not_blended(name):
    resize = fl.Resize((57, 33))
    expected = one([resize], {"image": IMAGE, "mask": classes()})["mask"]
    decoded = [fl.DecodeImage(), fl.DecodeImage("L", field=name), resize, fl.ToTensor()]
    assert_array_equal(one(decoded, {"image": FILE, name: MASK_FILE})[name][..., 0], expected)
    named = fl.Resize((57, 33), field=["image", name])
    assert_array_equal(one([named], {"image": IMAGE, name: classes()})[name], expected)


def test_a_gray_file_beside_the_image_is_a_mask_or_an_image_as_declared():
    decode, resize = [fl.DecodeImage(), fl.DecodeImage("L", field="parts")], fl.Resize((57, 33))
    sample = {"image": FILE, "parts": MASK_FILE}
    with pytest.raises(fl.DataError, match='"parts" may be a mask'):
        one([*decode, resize], sample)
    as_mask = one([*decode, fl.Declare(mask="parts"), resize], sample)
    assert np.unique(as_mask["parts"]).tolist() == [0, 20, 40]
    as_image = one([*decode, fl.Declare(image="parts"), resize], sample)
    assert_array_equal(as_image["parts"][..., 0], as_image["image"][..., 0])
    with pytest.raises(fl.DataError, match='"parts" may be a mask'):
        one([fl.DecodeImage("L"), decode[1], resize], sample)
    pair = one(
        [fl.DecodeImage("L", field=name) for name in "ab"] + [resize], {"a": FILE, "b": FILE}
    )
    assert_array_equal(pair["a"], pair["b"])


@pytest.mark.parametrize(("name", "file"), [("label", FILE), ("gt", MASK_FILE)])
def test_a_file_in_colour_is_neither_taken_for_a_mask_nor_blended_unasked(name, file):
    decode, sample = [fl.DecodeImage(), fl.DecodeImage(field=name)], {"image": FILE, name: file}
    with pytest.raises(fl.DataError, match="may be a mask or a second image"):
        one([*decode, fl.Resize(9)], sample)
    result = one([*decode, fl.Declare(image=name), fl.Resize(9), fl.ToTensor()], sample)
    assert_array_equal(result[name], result["image"], strict=True)


def test_a_folder_of_labels_cannot_be_decoded_after_a_flip(tmp_path):
    write(tmp_path / "images/a.png", FILE)
    write(tmp_path / "labels/a.png", MASK_FILE)
    source = fl.PairedFolders(image=tmp_path / "images", label=tmp_path / "labels")
    for moves in ([fl.DecodeImage(), FLIP], [fl.DecodeImage(exif=True)]):
        for decode in (fl.DecodeMask(field="label"), fl.DecodeImage("L", field="label")):
            with pytest.raises(fl.ConfigError, match='moved without "label"'):
                fl.Loader(source, [*moves, decode], batch_size=1)


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 0, 0), (255,)])
def test_a_mask_in_the_alpha_channel_is_read(colour):
    layer = np.dstack([*(np.full_like(classes(), value) for value in colour), classes()])
    assert_array_equal(one([fl.DecodeMask()], {"mask": encode(layer, "PNG")})["mask"], classes())
    opaque = np.dstack([np.zeros_like(IMAGE), np.full_like(classes(), 255)])
    assert not one([fl.DecodeMask()], {"mask": encode(opaque, "PNG")})["mask"].any()


def test_boxes_that_may_be_normalized_are_not_taken_for_pixels():
    with pytest.raises(fl.DataError, match="may be normalized"):
        one([FLIP], {"image": IMAGE, "boxes": CORNERS / UNIT})


def test_boxes_are_not_converted_twice():
    convert = fl.ConvertBoundingBoxFormat("XYXY", source_format="XYWH")
    with pytest.raises(fl.DataError, match="known to be XYXY here, not XYWH"):
        one([convert, convert], {"image": IMAGE, "boxes": written(CORNERS, "XYWH")})
    rewrite = fl.Map(lambda boxes: written(boxes, "XYWH"), "boxes")
    result = one([fl.Pad(0), rewrite, convert], {"image": IMAGE, "boxes": CORNERS})
    assert_array_equal(result["boxes"], CORNERS)


@pytest.mark.frameworks
def test_torchvisions_boxes_are_not_converted_twice():
    from torchvision.tv_tensors import BoundingBoxes

    boxes = BoundingBoxes(written(CORNERS, "XYWH"), format="XYWH", canvas_size=(HEIGHT, WIDTH))
    convert = fl.ConvertBoundingBoxFormat("XYXY", source_format="XYWH")
    for before in ([], [fl.Map(dict)]):
        with pytest.raises(fl.DataError, match="known to be XYXY here, not XYWH"):
            one([*before, convert], {"image": IMAGE, "boxes": boxes})


def test_an_area_changes_with_its_object():
    sample = {"image": IMAGE, "boxes": CORNERS, "area": [400, 360], "orig_area": [400, 360]}
    for ops in (
        [FLIP],
        [fl.Resize((80, 300), "nearest")],
        [fl.Pad((-15, 0, -20, 0))],
        [fl.Pad(60), fl.RandomRotation((30, 30))],
    ):
        result = one(ops, sample)
        pixels = [(result["image"][..., 0] == value).sum() for value in (20, 40)]
        assert_allclose(result["area"], pixels, rtol=0.02)
        assert (result["area"].dtype, list(result["orig_area"])) == (np.int64, [400, 360])


def test_every_entry_of_a_dropped_object_goes_with_it():
    cut = [fl.Pad((0, 0, -50, 0)), fl.SanitizeBoundingBoxes()]
    target = {"boxes": CORNERS, "labels": [1, 2], "track_ids": [7, 8], "class_names": ["a", "b"]}
    result = one(cut, (IMAGE, target | {"orig_size": [HEIGHT, WIDTH]}))
    kept = [list(result[name]) for name in ("labels", "track_ids", "class_names", "orig_size")]
    assert kept == [[1], [7], ["a"], [HEIGHT, WIDTH]]
    views = one([fl.Views({"cut": cut})], (IMAGE, target))
    assert list(views["cut_track_ids"]) == [7]

    unknown = (IMAGE, target | {"speed": [3, 4]})
    with pytest.raises(fl.DataError, match='"speed" has 2 entries'):
        one(cut, unknown)
    named = fl.SanitizeBoundingBoxes(labels_getter=["default", "speed"])
    assert list(one([cut[0], named], unknown)["speed"]) == [3]
    assert list(one([fl.Declare(plain="speed"), *cut], unknown)["speed"]) == [3, 4]


def test_crowds_are_not_trained_on():
    sample = {"image": IMAGE, "boxes": CORNERS, "labels": [1, 2], "iscrowd": [1, 0]}
    assert one([fl.MatchAnchors(CORNERS)], sample)["labels"].tolist() == [0, 2]
    assert one([fl.SanitizeBoundingBoxes()], sample)["labels"].tolist() == [2]
    assert one([fl.SanitizeBoundingBoxes(keep_crowds=True)], sample)["labels"].tolist() == [1, 2]


def test_a_zoom_does_not_mirror_objects_that_have_no_box():
    sample = {"image": IMAGE, "boxes": CORNERS}
    with pytest.raises(fl.DataError, match='padding_mode="constant"'):
        one([fl.RandomZoom(0.5)], sample)
    assert len(one([fl.RandomZoom((-0.5, 0))], sample)["boxes"]) == 2


FULL = {"boxes": CORNERS, "labels": np.array([1, 2]), "masks": np.stack([classes()] * 2)}


@pytest.mark.parametrize("batch_size", [1, 2])
@pytest.mark.parametrize("empty", [{"image_id": 8}, {"image_id": 8, "boxes": None}])
def test_an_image_without_objects_needs_no_boxes(empty, batch_size):
    items = [(IMAGE[:30], empty), (IMAGE, FULL | {"image_id": 7})]
    ops = [fl.RandomIoUCrop(sampler_options=[1]), FLIP, fl.SanitizeBoundingBoxes()]
    batch = next(iter(fl.Loader(items, ops, batch_size=batch_size)))
    forms = [(batch[name][0].shape, batch[name][0].dtype) for name in FULL]
    assert forms == [((0, 4), "float32"), ((0,), "int64"), ((0, 30, WIDTH), "uint8")]
    padded = next(iter(fl.Loader(items, [fl.PadBatch()], batch_size=2)))
    assert list(padded["boxes_length"]) == list(padded["masks_length"]) == [0, 2]


@pytest.mark.parametrize("empty", [{}, dict.fromkeys(FULL, [])])  # noqa: RUF024
def test_missing_fields_and_empty_lists_join_full_ones(empty):
    items = [{"image": IMAGE[:30], **empty}, {"image": IMAGE, **FULL}]
    (batch,) = fl.Loader(items, [FLIP], batch_size=2)
    assert [batch[name][0].shape for name in FULL] == [(0, 4), (0,), (0, 30, WIDTH)]
    assert batch["labels"][0].dtype == np.int64


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "name a field"),
        ({"boxes": "a"}, "format must be"),
        ({"boxes": {"a": ["b", "c"]}, "format": "XYXY"}, "four fields"),
        ({"mask": "a", "plain": "a"}, "named twice"),
        ({"mask": "a", "normalized": True}, "normalized must be"),
        ({"boxes": "nothing", "format": "XYXY"}, 'no field "nothing"'),
        ({"boxes": "flat", "format": "XYXY"}, r"shape \(N, 4\), got \(6\)"),
        ({"keypoints": "flat"}, "needs keypoint_format"),
        ({"mask": "file"}, r'DecodeMask\(field="file"\)'),
        ({"masks": "flat"}, r"\(N, H, W\)"),
        ({"annotated_upright": True}, "before DecodeImage"),
    ],
)
def test_a_bad_declaration_is_named(arguments, message):
    with pytest.raises((fl.ConfigError, fl.DataError), match=f"Declare.*{message}"):
        one([fl.Declare(**arguments)], {"image": IMAGE, "flat": np.arange(6), "file": MASK_FILE})


def test_a_field_of_the_whole_image_is_not_cut_for_having_the_boxes_length():
    whole = {"gt_rotation": np.eye(2), "scene_class": np.array([1, 0])}
    sample = {"image": IMAGE, "boxes": CORNERS, "labels": [1, 2], "shape_labels": [3, 4], **whole}
    result = one([fl.Pad((0, 0, -50, 0)), fl.SanitizeBoundingBoxes()], sample)
    np.testing.assert_equal({name: result[name] for name in whole}, whole)
    assert list(result["shape_labels"]) == [3]


def test_a_map_that_renames_boxes_keeps_their_format():
    declare = fl.Declare(boxes="bbox", format="XYWH")
    rename = fl.Map(lambda sample: {"image": sample["image"], "boxes": sample["bbox"]})
    result = one([declare, rename, FLIP], {"image": IMAGE, "bbox": written(CORNERS, "XYWH")})
    assert_array_equal(result["boxes"], written(boxes_in(result["image"]), "XYWH"))


def test_a_map_cannot_resize_the_image_alone():
    with pytest.raises(fl.DataError, match='changes the size of "image"'):
        one([fl.Map(lambda image: image[::2, ::2], "image")], {"image": IMAGE, "boxes": CORNERS})


def test_a_cache_remembers_what_the_image_has_moved_without():
    ops = [fl.Resize((20, 20)), fl.Declare(boxes="raw", format="XYXY")]
    rows = [{"image": IMAGE, "raw": CORNERS}]
    loader = fl.Loader(rows, ops, batch_size=1, cache=fl.Cache("1MB", after=1))
    for _ in range(2):
        with pytest.raises(fl.DataError, match="moved without"):
            list(loader)


def test_pixels_and_shares_are_not_taken_for_each_other():
    declare = fl.Declare(boxes="bbox", format="XYXY", normalized=True)
    with pytest.raises(fl.DataError, match="declared normalized"):
        one([declare, FLIP], {"image": IMAGE, "bbox": CORNERS})
    with pytest.raises(fl.DataError, match="may be normalized"):
        one([FLIP], {"image": IMAGE, "keypoints": [[0.2, 0.3, 2], [0.5, 0.6, 2]]})


def test_a_class_with_a_transparent_void_keeps_its_number():
    layer = np.dstack([np.full_like(IMAGE, 3), classes()])
    assert np.unique(one([fl.DecodeMask()], {"mask": encode(layer, "PNG")})["mask"]).tolist() == [3]
