import collections
import pickle

import numpy as np
import pytest
from helpers import encode, picture, pillow
from numpy.testing import assert_array_equal
from PIL import Image

import feedline as fl

PHOTO = Image.fromarray(picture(9, 9))
FLIP = [fl.RandomHorizontalFlip(p=1)]


def whole(dataset, ops=(), **settings):
    (batch,) = fl.Loader(dataset, ops, batch_size=len(dataset), **settings)
    return batch


def column(dataset, name):
    return fl.Concat([dataset]).column(name)


@pytest.mark.parametrize(
    ("mode", "plain"), [("1", "L"), ("HSV", "RGB"), ("LAB", "RGB"), ("P", "RGB"), ("L", "L")]
)
def test_an_items_only_pil_image_is_its_image_by_any_name(mode, plain):
    image = PHOTO.convert(mode)
    (flipped,) = whole([{"img": image}], FLIP)["img"]
    assert_array_equal(flipped, np.asarray(image.convert(plain))[:, ::-1], strict=True)


@pytest.mark.parametrize("mode", ["P", "1"])
def test_a_pil_target_is_a_mask(mode):
    mask = PHOTO.convert(mode)
    (flipped,) = whole([(PHOTO, mask)], FLIP)["mask"]
    assert_array_equal(flipped, np.asarray(mask).astype(np.uint8)[:, ::-1], strict=True)


@pytest.mark.parametrize("mode", ["L", "P", "F"])
def test_a_second_pil_image_of_one_channel_moves_with_the_first(mode):
    other = PHOTO.convert(mode)
    for item, name in [({"image": PHOTO, "depth": other}, "depth"), ((PHOTO, other), "mask")]:
        assert_array_equal(whole([item], FLIP)[name][0], np.asarray(other)[:, ::-1], strict=True)


def test_a_second_pil_image_in_colour_is_not_guessed_at():
    with pytest.raises(fl.DataError, match='"annotation" has the image\'s size'):
        whole([{"image": PHOTO, "annotation": PHOTO}], FLIP)


def test_lists_stay_lists_whatever_their_lengths():
    for tags in ([[], []], [[], ["a"]]):
        assert whole([{"tags": each} for each in tags])["tags"] == tags
    batch = whole([(np.ones(3), {"labels": np.ones(2), "id": 5})] * 2)
    assert [type(batch[name]) for name in ("image", "labels", "id")] == [
        np.ndarray,
        list,
        np.ndarray,
    ]


def test_nested_values_none_and_index():
    items = [
        {"index": 9 - n, "label": None, "meta": {"id": n, "ids": [n] * n}, "tags": ["é"] * n}
        for n in (1, 2)
    ]
    batch = whole(items)
    assert list(batch) == ["source_index", "meta.id", "meta.ids", "tags", "index"]
    assert [list(batch[name]) for name in ("source_index", "meta.id")] == [[8, 7], [1, 2]]
    assert [list(ids) for ids in batch["meta.ids"]] == [[1], [2, 2]]
    assert batch["tags"] == [["é"], ["é", "é"]]
    assert list(column(items, "tags.length")) == [1, 2]
    with pytest.raises(fl.DataError, match="returned None"):
        whole([None])


def test_tuples_with_names_or_a_dict_as_the_target():
    named = collections.namedtuple("Item", "a b c")(1, 2, 3)
    assert list(whole([named])) == ["a", "b", "c", "index"]
    assert list(whole([(PHOTO, {"age": 3})])) == ["image", "age", "index"]
    with pytest.raises(fl.ConfigError, match=r"pick one of \['train'\]"):
        whole({"train": [named]})


def test_later_items_become_the_same_fields_as_a_first_one():
    pixels = picture(6, 8)
    values = [
        *(3, 2.5, True, 2**63, np.float16(1), "é\udc80", b"ab", [1, 2], [1, 2.5], [], ["a"]),
        *(pixels, pixels[:, ::-1], pixels[..., 0], pixels[0, 0], pixels.astype(">u2"), pixels[:0]),
        *(Image.fromarray(pixels).convert(mode) for mode in ("RGB", "L", "P", "HSV", "1")),
    ]
    forms = [
        lambda value: value,
        lambda value: (value,),
        lambda value: (PHOTO, value),
        *(lambda value, name=name: {name: value} for name in ("mask", "masks", "audio", "index")),
    ]
    for form in forms:
        source = fl.PythonDataset([form(value) for value in values])
        for index in [*range(len(values))] * 2:
            alone = fl.PythonDataset([form(values[index])])
            assert repr(source._native.read(index)) == repr(alone._native.read(0))


def test_ctrl_c_gets_through_a_column():
    class Interrupted(list):
        def __getitem__(self, index):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        column(Interrupted([0]), "label")


@pytest.mark.frameworks
def test_torchvision_datasets(folder, tmp_path, monkeypatch):
    import torch
    from torchvision import datasets

    fake = datasets.FakeData(4, (3, 8, 8))
    batch = whole(fake, [fl.CenterCrop(8)], threads=1)  # It draws from torch's one generator.
    assert_array_equal(batch["image"], [np.asarray(image) for image, _ in fake])
    assert list(batch["label"]) == list(column(fake, "label")) == [label for _, label in fake]

    theirs = datasets.ImageFolder(folder)
    ours = whole(fl.ImageFolder(folder), [fl.DecodeImage(), fl.Resize((16, 16))])
    assert_array_equal(whole(theirs, [fl.Resize((16, 16))])["image"], ours["image"])
    assert fl.Concat([torch.utils.data.Subset(theirs, [1])]).classes == theirs.classes
    theirs.loader = None  # The labels need no image.
    assert_array_equal(column(theirs, "label"), ours["label"])
    shifted = datasets.ImageFolder(folder, target_transform=lambda label: label + 1)
    assert_array_equal(column(shifted, "label"), ours["label"] + 1)

    pixels = np.stack([picture(32, 32, seed) for seed in range(3)])
    content = {"data": pixels.transpose(0, 3, 1, 2).reshape(3, -1), "labels": [1, 0, 1]}
    root = tmp_path / datasets.CIFAR10.base_folder
    root.mkdir()
    (root / "test_batch").write_bytes(pickle.dumps(content))
    (root / "batches.meta").write_bytes(pickle.dumps({"label_names": ["cat", "dog"]}))
    monkeypatch.setattr("torchvision.datasets.cifar.check_integrity", lambda *_: True)
    cifar = datasets.CIFAR10(tmp_path, train=False)
    assert_array_equal(whole(cifar, [fl.CenterCrop(32)])["image"], pixels)
    assert (fl.Concat([cifar]).classes, list(column(cifar, "label"))) == (["cat", "dog"], [1, 0, 1])


@pytest.mark.frameworks
def test_a_state_tells_hugging_face_subsets_apart_but_survives_a_move(hf):
    def loader(folder, rows):
        files = hf.Dataset.from_dict({"image": [f"/{folder}/{i}.jpg" for i in range(6)]})
        return fl.Loader(files.cast_column("image", hf.Image()).select(rows), batch_size=1)

    state = loader("here", [0, 2, 4]).state_dict()
    loader("moved", [0, 2, 4]).load_state_dict(state)
    for rows in ([0, 2, 5], []):
        with pytest.raises(fl.ConfigError, match="another source"):
            loader("here", rows).load_state_dict(state)


@pytest.mark.frameworks
def test_hugging_face_datasets(hf):
    file = encode(PHOTO, "PNG")
    features = {
        "img": hf.Image(),
        "fine": hf.ClassLabel(names=["cat", "dog"]),
        "ids": hf.List(hf.Value("int32")),
        "pair": hf.List(hf.Value("float32"), length=2),
        "objects": hf.List(
            {"name": hf.Value("string"), "box": hf.List(hf.Value("float32"), length=4)}
        ),
        "index": hf.Value("int64"),
        "note": hf.Value("string"),
    }
    common = {"img": {"bytes": file, "path": None}, "pair": [0.5, 1], "index": 5, "note": None}
    rows = [
        {"fine": 1, "ids": [], "objects": [], **common},
        {"fine": 0, "ids": [3, 4], "objects": [{"name": "x", "box": [1, 2, 3, 4]}], **common},
    ]
    dataset = hf.Dataset.from_list(rows, hf.Features(features))
    crop = [fl.Declare(plain="objects.box"), fl.CenterCrop(9)]
    batch = whole(dataset, crop)
    assert_array_equal(batch["img"], [pillow(file)] * 2, strict=True)
    assert_array_equal(batch["pair"], np.float32([[0.5, 1]] * 2), strict=True)
    assert_array_equal(batch["ids"][0], np.int32([]), strict=True)
    assert_array_equal(batch["objects.box"][1], np.float32([[1, 2, 3, 4]]), strict=True)
    assert (batch["objects.name"], list(batch["source_index"])) == ([[], ["x"]], [5, 5])
    assert fl.Concat([dataset]).classes == ["cat", "dog"]
    assert [list(column(dataset, name)) for name in ("fine", "ids.length")] == [[1, 0], [0, 2]]
    assert_array_equal(column(dataset, "size"), [[9, 9]] * 2)

    undecoded = dataset.cast_column("img", hf.Image(decode=False))
    decoded = whole(undecoded, [fl.DecodeImage(field="img"), *crop])
    assert_array_equal(decoded["img"], batch["img"])
    for format in ("torch", "numpy"):
        formatted = dataset.select_columns(["img", "ids"]).with_format(format)
        pixels = whole(formatted, [fl.CenterCrop(9), fl.ToTensor("uint8", "HWC")])["img"]
        assert_array_equal(pixels, batch["img"])


def test_an_empty_list_joins_a_batch_of_any_strings():
    items = [{"tags": [], "meta": {"names": []}}, {"tags": [b"a"], "meta": {"names": ["b"]}}]
    (batch,) = fl.Loader(items, batch_size=2)
    assert (batch["tags"], batch["meta.names"]) == ([[], [b"a"]], [[], ["b"]])
