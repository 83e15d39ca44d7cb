"""`feedline preview` shows what the pipeline delivers."""

import json

import numpy as np
from helpers import MEAN, STD, cli
from PIL import Image

import feedline as fl
from feedline.cli.preview.pictures import with_plain_boxes


def sheet(folder, tmp_path, *ops, count=4):
    loader = fl.Loader(
        fl.ImageFolder(folder), [fl.DecodeImage(), *ops], batch_size=8, fields=["index"]
    )
    (tmp_path / "spec.json").write_text(json.dumps(loader.spec()))
    cli("preview", tmp_path / "spec.json", "-o", tmp_path / "sheet.png", "-n", count)
    return np.asarray(Image.open(tmp_path / "sheet.png"))


def test_scaling_is_undone_and_mixing_is_shown(folder, tmp_path):
    crop = fl.CenterCrop(20)
    plain = sheet(folder, tmp_path, crop)
    normalized = [crop, fl.ToTensor(), fl.Normalize(MEAN, STD)]
    assert np.array_equal(sheet(folder, tmp_path, *normalized), plain)
    unscaled = [crop, fl.ToDtype("float32"), fl.Normalize(128, 60)]
    assert np.array_equal(sheet(folder, tmp_path, *unscaled), plain)
    mixed = sheet(folder, tmp_path, *normalized, fl.MixUp(alpha=50, num_classes=3))
    assert (mixed != plain).mean() > 0.3


def test_boxes_are_kept_as_corners():
    def convert(format, normalize, source_format=None):
        return {
            "op": "ConvertBoundingBoxFormat",
            "format": format,
            "normalize": normalize,
            "source_format": source_format,
        }

    first, flip = convert("XYXY", False, "XYWH"), {"op": "RandomHorizontalFlip"}
    views = {
        "op": "Views",
        "views": {"a": [convert("CXCYWH", True)], "b": [flip, {"op": "MatchAnchors"}]},
    }
    assert with_plain_boxes([first, views]) == [
        first,
        {"op": "Views", "views": {"a": [convert("XYXY", False)], "b": [flip]}},
    ]


def test_declared_boxes_become_corners_once_the_images_size_is_known():
    declare = {"op": "Declare", "boxes": "boxes", "format": "CXCYWH", "normalized": True}
    decode, flip = {"op": "DecodeImage"}, {"op": "RandomHorizontalFlip"}
    convert = {"op": "ConvertBoundingBoxFormat", "format": "XYXY"}
    assert with_plain_boxes([declare, decode, flip]) == [declare, decode, convert, flip]


def test_all_of_a_samples_views_are_shown(folder, tmp_path):
    views = fl.Views({"a": [fl.CenterCrop(20)], "b": [fl.CenterCrop(20), fl.RandomInvert(1)]})
    shown = sheet(folder, tmp_path, views, count=1)
    assert np.array_equal(shown[4:24, 4:24], 255 - shown[4:24, 28:48])
