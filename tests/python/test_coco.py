"""`Coco`, against pycocotools."""

import json
import pickle
import shutil

import numpy as np
import pytest
from helpers import cli, encode, picture, write
from numpy.testing import assert_array_equal
from PIL import Image

import feedline as fl

HEIGHT, WIDTH = 12, 16
CATEGORIES = [{"id": 90, "name": "brush"}, {"id": 0, "name": "ant"}, {"id": 11, "name": "hydrant"}]


def note(image_id=1, category_id=11, bbox=(1, 2, 3, 4), **others):
    return {"image_id": image_id, "category_id": category_id, "bbox": bbox, **others}


def dataset(root, annotations, ids=(1,), size=(HEIGHT, WIDTH), **others):
    """The arguments of a `Coco`."""
    for id in ids:
        write(root / "images" / f"{id}.jpg", encode(picture(*size)))
    images = [{"id": i, "file_name": f"{i}.jpg", "height": size[0], "width": size[1]} for i in ids]
    annotations = [{"id": id, **entry} for id, entry in enumerate(annotations)]
    content = {"annotations": annotations, "images": images, "categories": CATEGORIES, **others}
    return root / "images", write(root / "notes.json", json.dumps(content).encode())


def assert_masks_are_pycocotools(source, oracle):
    for sample in source:
        entries = oracle.imgToAnns[sample["image_id"]]
        assert sample["masks"].dtype == np.uint8
        for mask, entry in zip(sample["masks"], entries, strict=True):
            assert np.array_equal(mask, oracle.annToMask(entry)), entry


@pytest.mark.frameworks
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
class TestAgainstPycocotools:
    @pytest.mark.parametrize("kind", ["instances", "person_keypoints"])
    def test_real_annotations(self, data, kind):
        from pycocotools.coco import COCO

        path = data / f"coco/annotations/{kind}_val2017.json"
        oracle = COCO(path)
        source = fl.Coco(data / "coco/val2017", path, True, keypoints=kind != "instances")
        assert source.column("image_id").tolist() == sorted(oracle.imgs)
        assert source.ignored == 0
        assert_masks_are_pycocotools(source, oracle)
        for sample in source:
            image, entries = oracle.imgs[sample["image_id"]], oracle.imgToAnns[sample["image_id"]]
            assert sample["image"] == (data / "coco/val2017" / image["file_name"]).read_bytes()
            boxes = np.reshape([entry["bbox"] for entry in entries], (-1, 4))
            boxes[:, 2:] += boxes[:, :2]
            assert_array_equal(sample["boxes"], boxes.astype(np.float32), strict=True)
            assert sample["labels"].tolist() == [entry["category_id"] for entry in entries]
            assert sample["iscrowd"].tolist() == [entry["iscrowd"] for entry in entries]
            if kind != "instances":
                points = np.array([entry["keypoints"] for entry in entries], np.float32)
                assert_array_equal(sample["keypoints"], points.reshape(-1, 17, 3), strict=True)
        assert all(source.classes[id] == entry["name"] for id, entry in oracle.cats.items())

    def test_polygons_that_cross_themselves_and_leave_the_image(self, tmp_path):
        from pycocotools.coco import COCO

        rng = np.random.default_rng(0)

        def polygon():
            reach = rng.choice([0, 3, 300])
            numbers = rng.uniform(-reach, 31 + reach, rng.integers(6, 20))
            return numbers.round(rng.integers(0, 3)).tolist()  # Round ones fall on ties.

        notes = [note(segmentation=[polygon() for _ in range(1 + i % 2)]) for i in range(4000)]
        images, path = dataset(tmp_path, notes, size=(23, 31))
        assert_masks_are_pycocotools(fl.Coco(images, path, masks=True), COCO(path))

    def test_compressed_runs(self, tmp_path):
        from pycocotools import mask as tools

        rng = np.random.default_rng(0)
        masks = [rng.random((200, 300)) < share for share in (0, 1e-4, 0.03, 0.5, 0.999, 1)]
        runs = [tools.encode(np.asfortranarray(mask, np.uint8)) for mask in masks]
        notes = [note(segmentation=run | {"counts": run["counts"].decode()}) for run in runs]
        source = fl.Coco(*dataset(tmp_path, notes, size=(200, 300)), masks=True)
        assert_array_equal(source[0]["masks"], masks)


def test_an_image_without_annotations_is_kept(tmp_path):
    full = note(7, segmentation=[[0, 0, 4, 0, 4, 4]], keypoints=[1, 2, 2, 0, 0, 0])
    source = fl.Coco(*dataset(tmp_path, [full], ids=(7, 3)), masks=True, keypoints=True)
    (batch,) = fl.Loader(source, [fl.DecodeImage()], batch_size=2)
    assert batch["image_id"].tolist() == [3, 7]
    expected = {
        "boxes": ("float32", (4,)),
        "labels": ("int64", ()),
        "iscrowd": ("int64", ()),
        "masks": ("uint8", (HEIGHT, WIDTH)),
        "keypoints": ("float32", (2, 3)),
    }
    for name, (dtype, row) in expected.items():
        assert [(a.dtype, a.shape) for a in batch[name]] == [(dtype, (n, *row)) for n in (0, 1)]
    alone = next(iter(fl.Loader(source, batch_size=1)))
    assert all(isinstance(alone[name], list) for name in expected)


def test_fields_stay_aligned_when_boxes_are_clipped_and_dropped(tmp_path):
    def column(x):
        counts = [x * HEIGHT, HEIGHT, (WIDTH - x - 1) * HEIGHT]
        return {"segmentation": {"counts": counts, "size": [HEIGHT, WIDTH]}, "keypoints": [x, 1, 2]}

    notes = [
        note(1, 90, [-0.2, 2, WIDTH + 0.4, HEIGHT - 1.8], **column(0)),
        note(1, 11, [3, 3, 0, 5], **column(1)),
        note(99, 11, **column(2)),
        note(1, 0, iscrowd=1, **column(3)),
        note(1, 11, [WIDTH, 0, 5, 5], **column(4)),
        note(1, 11, segmentation=[[5, 0, 6, 0, 6, HEIGHT, 5, HEIGHT]], keypoints=[5, 1, 2]),
    ]
    with pytest.warns(UserWarning, match="notes.json") as caught:
        source = fl.Coco(*dataset(tmp_path, notes), masks=True, keypoints=True)
    assert [str(w.message).split()[-2:] for w in caught] == [["image:", "2"], ["listed:", "1"]]
    assert source.ignored == 3
    sample = source[0]
    assert sample["boxes"].tolist() == [[0, 2, WIDTH, HEIGHT], [1, 2, 4, 6], [1, 2, 4, 6]]
    assert sample["labels"].tolist() == [90, 0, 11]
    assert sample["iscrowd"].tolist() == [0, 1, 0]
    assert_array_equal(sample["masks"].sum(1), HEIGHT * np.eye(WIDTH)[[0, 3, 5]])
    assert sample["keypoints"][:, 0, 0].tolist() == [0, 3, 5]


def test_labels_are_the_ids_unless_asked(tmp_path):
    arguments = dataset(tmp_path, [note(1, id) for id in (90, 0, 11)])
    for first, labels in [(None, [90, 0, 11]), (0, [2, 0, 1]), (1, [3, 1, 2])]:
        source = fl.Coco(*arguments, first_label=first)
        assert source[0]["labels"].tolist() == labels
        assert [source.classes[label] for label in labels] == ["brush", "ant", "hydrant"]
        assert len(source.classes) == max(labels) + 1
    huge = dataset(tmp_path, [note(1, 10**12)], categories=[{"id": 10**12, "name": "far"}])
    with pytest.warns(UserWarning, match="first_label"):
        assert fl.Coco(*huge).classes == []


def test_the_habits_of_exporters_are_accepted(tmp_path):
    notes = [
        note(
            1.0,
            iscrowd=True,
            segmentation=[[0, 0, 1, 0, 1, 1, 0, 1]],
            area=float("nan"),
            keypoints=[1, 1, 2],
        ),
        note(segmentation=[[0, 0, 2, 0, 2, 2, 0, 2], [], [1, 1]], attributes={"bbox": "é"}),
    ]
    images, path = dataset(tmp_path, notes)
    write(images / "é/a.jpg", (images / "1.jpg").read_bytes())
    content = json.loads(path.read_text())
    content["images"][0] |= {"file_name": "é\\a.jpg", "width": float(WIDTH)}
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8-sig")
    sample = fl.Coco(images, path, masks=True, keypoints=True)[0]
    assert sample["iscrowd"].tolist() == [1, 0]
    assert sample["masks"].sum((1, 2)).tolist() == [1, 4]
    assert sample["keypoints"].tolist() == [[[1, 1, 2]], [[0, 0, 0]]]

    del content["annotations"]  # As for a test set.
    path.write_text(json.dumps(content))
    assert fl.Coco(images, path, masks=True)[0]["masks"].shape == (0, HEIGHT, WIDTH)


def test_columns_specs_pickles_and_states(tmp_path):
    notes = [note(5, segmentation=[[0, 0, 4, 0, 4, 4]])] * 2
    images, path = dataset(tmp_path / "a", notes, ids=(5, 2))
    source = fl.Coco(images, path, masks=True, first_label=1)
    assert source.column("size").tolist() == [[HEIGHT, WIDTH]] * 2
    assert source.column("boxes.length").tolist() == [0, 2]
    assert source.column("path").tolist() == [str(images / "2.jpg"), str(images / "5.jpg")]
    with pytest.raises(fl.ConfigError, match="choose from"):
        source.column("label")

    loader = fl.Loader(source, batch_size=1)
    for copy in (fl.Loader.from_spec(loader.spec()).dataset, pickle.loads(pickle.dumps(source))):
        assert isinstance(copy, fl.Coco)
        np.testing.assert_equal(list(copy), list(source))
    moved = shutil.copytree(tmp_path / "a", tmp_path / "b")
    state = loader.state_dict()
    loader.replace(source=fl.Coco(moved / "images", moved / "notes.json")).load_state_dict(state)
    other = fl.Coco(*dataset(tmp_path / "c", notes[:1], ids=(5, 2)))
    with pytest.raises(fl.ConfigError, match="source"):
        loader.replace(source=other).load_state_dict(state)
    with pytest.raises(fl.ConfigError, match="DecodeImage"):
        loader.replace(ops=[fl.ToTensor()])


def test_malformed_json_is_refused(tmp_path):
    images, path = dataset(tmp_path, [note()])
    whole = path.read_bytes()
    damaged = [whole[:end] for end in range(len(whole))]
    damaged += [whole + whole, whole.replace(b",", b"", 1), b"[]", b"\xff" + whole, b"[" * 10**5]
    for content in damaged:
        with pytest.raises(fl.ConfigError, match=r"^Coco .*notes\.json: "):
            fl.Coco(images, write(path, content))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"category_id": None}, r'annotations\[1\]: "category_id" is missing'),
        ({"bbox": [1, 2, 3]}, r"annotations\[1\].bbox: .* got 3 numbers"),
        ({"bbox": [1, 2, 3, float("nan")]}, "bbox: expected a number"),
        ({"bbox": [1, 2, 3, 1e300]}, "too large"),
        ({"category_id": "a"}, "category_id: expected a whole number"),
        ({"image_id": 1.5}, "got 1.5"),
        ({"category_id": 5}, r"annotations\[1\] has the category 5"),
        ({"keypoints": [1, 2]}, "keypoints: .* got 2 numbers"),
        ({"segmentation": [1, 2, 3, 4, 5, 6]}, "segmentation: expected a list"),
        ({"segmentation": [[0, 0, 1e12, 0, 1, 1]]}, "over the limit"),
        ({"segmentation": {"counts": [1]}}, '"size"'),
        ({"segmentation": {"counts": [-1], "size": [1, 1]}}, "got -1"),
        ({"segmentation": {"counts": "o" * 20, "size": [1, 1]}}, "damaged"),
    ],
)
def test_a_bad_annotation_is_named(tmp_path, entry, message):
    with pytest.raises(fl.ConfigError, match=f"notes.json: .*{message}"):
        fl.Coco(*dataset(tmp_path, [note(), note() | entry]), masks=True, keypoints=True)


def test_bad_arguments(tmp_path):
    images, path = dataset(tmp_path, [note()])
    for arguments, options, message in [
        ((images, tmp_path / "none.json"), {}, "none.json: cannot open"),
        ((tmp_path, path), {}, r"not there, such as .*1\.jpg"),
        ((images, path), {"masks": True}, "no segmentations"),
        ((images, path), {"keypoints": True}, "no keypoints"),
        ((images, path), {"first_label": 2}, "first_label"),
        ((images, path), {"mask": True}, "did you mean masks"),
        (dataset(tmp_path / "twice", [], ids=(1, 1)), {}, "both have the id 1"),
        (dataset(tmp_path / "empty", [], ids=()), {}, 'no "images"'),
    ]:
        with pytest.raises(fl.ConfigError, match=message):
            fl.Coco(*arguments, **options)


def test_bad_samples_are_named_and_checked_for(tmp_path):
    notes = [
        note(4, segmentation={"counts": [HEIGHT * WIDTH], "size": [WIDTH, HEIGHT]}),
        note(5, segmentation={"counts": [5, 2**31 - 1, 5, 5], "size": [HEIGHT, WIDTH]}),
    ]
    images, path = dataset(tmp_path, notes, ids=range(1, 6))
    (images / "2.jpg").unlink()
    write(images / "3.jpg", encode(picture(HEIGHT, 20)))
    source = fl.Coco(images, path, masks=True)
    for index, message in [
        (1, r"2\.jpg.*No such file"),
        (2, r"3\.jpg.*is 12x20, but .*notes\.json says 12x16"),
        (3, r"4\.jpg.*annotations\[0\] in .*notes\.json: its mask is 16x12"),
        (4, r"5\.jpg.*runs cover"),
    ]:
        with pytest.raises(fl.DataError, match=message):
            source[index]
    facts = json.loads(cli("check", images, "--annotations", path, "--json", code=1).stdout)
    assert [bad["path"] for bad in facts["bad"]] == source.column("path")[1:].tolist()
    assert "--annotations" in cli("check", path, code=2).stderr


def test_annotations_of_a_photo_as_exif_turns_it(tmp_path):
    images, path = dataset(tmp_path, [note()])
    exif = Image.Exif()
    exif[0x0112] = 6
    write(images / "1.jpg", encode(picture(WIDTH, HEIGHT), exif=exif))
    with pytest.raises(fl.DataError, match="annotated_upright=True"):
        fl.Coco(images, path)[0]
    source = pickle.loads(pickle.dumps(fl.Coco(images, path, annotated_upright=True)))
    assert source[0]["boxes"].tolist() == [[1, 2, 4, 6]]


def test_masks_past_the_limit_take_no_memory(tmp_path):
    notes = [note(segmentation=[[0, 0, 4, 0, 4, 4]])] * 3000
    with pytest.raises(fl.DataError, match=r"\(3000, 1000, 1000\), over the limit"):
        fl.Coco(*dataset(tmp_path, notes, size=(1000, 1000)), masks=True)[0]


def test_preview_draws_the_annotations(tmp_path):
    square = [[30, 30, 50, 30, 50, 50, 30, 50]]
    entry = note(bbox=[10, 20, 60, 40], segmentation=square, keypoints=[20, 70, 2, 70, 70, 0])
    images, path = dataset(tmp_path, [entry], size=(80, 90))
    write(images / "1.jpg", encode(np.zeros((80, 90), np.uint8)))
    cli("preview", images, "--annotations", path, "-n", 1, "-o", tmp_path / "sheet.png")
    expected = np.zeros((80, 90))
    expected[20:60, 10:70] = 255
    expected[21:59, 11:69] = 0
    expected[30:50, 30:50] = 127
    expected[68:73, 18:23] = 255
    assert_array_equal(np.asarray(Image.open(tmp_path / "sheet.png"))[4:-4, 4:-4, 0], expected)
