"""COCO files as annotation tools and converters write them."""

import json

import numpy as np
import pytest
from helpers import assert_same_batches, encode, picture, write
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import feedline as fl

SIDE = 100
FLIP = [fl.DecodeImage(), fl.RandomHorizontalFlip(1)]


def coco(root, annotations, ids=(1,), categories=({"id": 1, "name": "thing"},), **options):
    images = [
        {"id": id, "file_name": f"{n}.jpg", "height": SIDE, "width": SIDE}
        for n, id in enumerate(ids)
    ]
    for image in images:
        write(root / image["file_name"], encode(picture(SIDE, SIDE)))
    usual = {"image_id": ids[0], "category_id": 1, "bbox": [1, 2, 3, 4]}
    notes = [usual | entry for entry in annotations]
    content = {"images": images, "annotations": notes, "categories": categories}
    return fl.Coco(root, write(root / "notes.json", json.dumps(content).encode()), **options)


@pytest.mark.parametrize("ids", [["b_2", "a_10", "a_1"], ["010", "002", "001"], ["10", "2", "1"]])
def test_image_ids_may_be_strings(tmp_path, ids):
    notes = [{"image_id": id, "bbox": [n, 0, 5, 5]} for n, id in enumerate(ids)]
    source = coco(tmp_path, notes, ids)
    (batch,) = fl.Loader(source, batch_size=3)
    assert batch["image_id"] == list(source.column("image_id")) == ids[::-1]
    assert [boxes[:, 0].tolist() for boxes in batch["boxes"]] == [[2], [1], [0]]
    assert source.column("path")[0].endswith("2.jpg")


def test_numbers_in_quotes_are_numbers(tmp_path):
    sample = coco(tmp_path, [{"image_id": "1", "category_id": "1"}])[0]
    assert (sample["image_id"], sample["labels"].tolist()) == (1, [1])


@pytest.mark.parametrize("bbox", [[], None])
def test_an_annotation_without_a_box_is_dropped_and_counted(tmp_path, bbox):
    with pytest.warns(UserWarning, match="box is missing.*: 1"):
        source = coco(tmp_path, [{}, {"bbox": bbox, "segmentation": []}, {}])
    assert (len(source[0]["boxes"]), source.ignored) == (2, 1)


def test_an_outline_gives_the_box_that_is_missing(tmp_path):
    runs = {"counts": [3 * SIDE + 5, 10, SIDE - 8, 20, 96 * SIDE - 27], "size": [SIDE, SIDE]}
    outlines = [[[10, 20, 40, 20, 40, 60, 10, 60]], runs]
    notes = [{"bbox": [], "segmentation": outline} for outline in outlines]
    masks = coco(tmp_path, notes, masks=True)[0]["masks"]
    for with_masks in (False, True):
        boxes = coco(tmp_path, notes, masks=with_masks)[0]["boxes"]
        assert_array_equal(boxes, [Image.fromarray(mask).getbbox() for mask in masks])


@pytest.mark.parametrize("outline", [[[1, 2, 3, 4]], [[]], [], None])
def test_an_object_without_an_outline_gets_no_empty_mask(tmp_path, outline):
    notes = [{"segmentation": [[0, 0, 9, 0, 9, 9]]}, {"segmentation": outline}]
    with pytest.warns(UserWarning, match="without a segmentation"):
        source = coco(tmp_path, notes, masks=True)
    with pytest.raises(fl.DataError, match=r"annotations\[1\].*segmentation is missing"):
        source[0]


@pytest.mark.parametrize("degrees", [0, 30, 90, 200.5, -45])
def test_a_rotated_box_gives_the_box_around_it(tmp_path, degrees):
    note = {"bbox": [10, 45, 80, 10], "segmentation": []}
    rotated = coco(tmp_path, [note | {"attributes": {"occluded": False, "rotation": degrees}}])
    drawn = Image.new("L", (SIDE, SIDE))
    drawn.paste(1, (10, 45, 90, 55))
    assert_allclose(rotated[0]["boxes"][0], drawn.rotate(-degrees).getbbox(), atol=1)
    # States that were saved when the angle was passed over must still load.
    state = fl.Loader(coco(tmp_path, [note]), batch_size=1).state_dict()
    fl.Loader(rotated, batch_size=1).load_state_dict(state)


def test_its_boxes_are_not_converted_from_the_files_format_again(tmp_path):
    convert = fl.ConvertBoundingBoxFormat("XYXY", source_format="XYWH")
    with pytest.raises(fl.ConfigError, match="known to be XYXY"):
        fl.Loader(coco(tmp_path, [{}]), [convert], batch_size=1)


def posed(root, *skeletons):
    """An object for each list of names, whose nth keypoint has the y coordinate n."""
    categories = [{"id": n, "name": str(n), "keypoints": s} for n, s in enumerate(skeletons)]
    points = [5, 0, 2, 6, 1, 2, 7, 2, 2]
    notes = [
        {"category_id": n, "keypoints": points, "bbox": [60 * n, 0, 9, 9]}
        for n in range(len(skeletons))
    ]
    return coco(root, notes, categories=categories, keypoints=True)


def order_after(source, ops):
    (batch,) = fl.Loader(source, ops, batch_size=1)
    return batch["keypoints"][0][..., 1].tolist()


@pytest.mark.parametrize(
    ("names", "order"),
    [
        (["nose", "left_eye", "right_eye"], [0, 2, 1]),
        (["RShoulder", "Neck", "LShoulder"], [2, 1, 0]),
        (["ankle.l", "ankle.r", "pelvis"], [1, 0, 2]),
        (["Front Left Paw", "tail", "Front Right Paw"], [2, 1, 0]),
        (["head", "belly", "tail"], [0, 1, 2]),
    ],
)
def test_a_flip_swaps_the_keypoints_that_the_file_names_left_and_right(tmp_path, names, order):
    source = posed(tmp_path, names)
    assert order_after(source, FLIP) == order_after(source, [fl.Map(dict), *FLIP]) == [order]
    assert order_after(source, [*FLIP, FLIP[1]]) == [[0, 1, 2]]
    unswapped = [FLIP[0], fl.RandomHorizontalFlip(1, keypoint_pairs=[])]
    assert order_after(source, unswapped) == [[0, 1, 2]]


def test_each_category_has_its_own_sides(tmp_path):
    source = posed(tmp_path, ["left", "right", "top"], ["top", "left", "right"])
    assert order_after(source, FLIP) == [[1, 0, 2], [0, 2, 1]]
    first_only = fl.Pad((0, 0, -50, 0))
    assert order_after(source, [FLIP[0], first_only, fl.SanitizeBoundingBoxes(), FLIP[1]]) == [
        [1, 0, 2]
    ]


@pytest.mark.parametrize("names", [[], ["1", "2", "3"], ["nose", "left_eye", "ear"]])
def test_names_that_do_not_tell_the_sides_are_an_error(tmp_path, names):
    with pytest.raises(fl.ConfigError, match="keypoint_pairs="):
        fl.Loader(posed(tmp_path, names), FLIP, batch_size=1)


def test_the_sides_survive_a_cache_and_a_prepared_set(data, tmp_path):
    files = data / "coco/val2017", data / "coco/annotations/person_keypoints_val2017.json"
    source = fl.Subset(fl.Coco(*files, keypoints=True), range(12))
    start = [fl.DecodeImage(), fl.Resize((32, 32))]
    told = fl.Loader(
        source, [*start, fl.RandomHorizontalFlip(1, keypoint_pairs="coco")], batch_size=12
    )
    assert np.concatenate(told.peek()["keypoints"]).any()
    ops = [*start, FLIP[1]]
    cached = fl.Loader(source, ops, batch_size=12, cache=fl.Cache("10MB", after="Resize"))
    fl.prepare(source, ops, tmp_path / "set")
    for loader in (cached, cached, fl.Loader(fl.Prepared(tmp_path / "set"), ops, batch_size=12)):
        assert_same_batches(loader, told)
