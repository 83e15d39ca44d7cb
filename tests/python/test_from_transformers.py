"""Hugging Face's image processors are translated to operators that give their `pixel_values`."""

import numpy as np
import pytest
from PIL import Image
from translations import SIZES, assert_same_pixels

from feedline.integrations.transforms import exact_name, translate

pytestmark = pytest.mark.frameworks
SQUARE, SHORT = {"height": 30, "width": 33}, {"shortest_edge": 30}
CROP = {"do_center_crop": True, "crop_size": {"height": 27, "width": 24}}


@pytest.fixture(params=["", "Pil"])
def make(request):
    import transformers

    def make(model, **config):
        backend = "" if model == "DINOv3ViT" else request.param
        return getattr(transformers, f"{model}ImageProcessor{backend}").from_dict(config)

    return make


def assert_same(processor, levels, sizes=SIZES):
    def oracle(image):
        return np.asarray(processor(Image.fromarray(image))["pixel_values"][0])

    level = processor.rescale_factor if processor.do_rescale else 1
    level /= np.min(processor.image_std) if processor.do_normalize else 1
    assert_same_pixels(processor, oracle, levels * level + 1e-4, sizes)


@pytest.mark.parametrize(
    ("model", "config"),
    [
        ("Beit", {"size": SQUARE, "do_reduce_labels": True, **CROP}),
        ("Bit", {"size": SHORT, **CROP}),
        ("Blip", {"size": SQUARE}),
        ("CLIP", {"size": 30, "crop_size": 30}),
        ("ChineseCLIP", {"size": SHORT, **CROP}),
        ("ConvNext", {"size": 31, "crop_pct": 0.9}),
        ("ConvNext", {"size": 31, **CROP}),
        ("DINOv3ViT", {"size": SQUARE, **CROP}),
        ("DeiT", {"size": SQUARE, **CROP}),
        ("Levit", {"size": SHORT, **CROP}),
        ("MobileNetV1", {"size": SHORT, **CROP}),
        ("MobileNetV2", {"size": SHORT, **CROP}),
        ("Pvt", {"size": SQUARE}),
        ("Siglip", {"size": SQUARE}),
        ("ViT", {"size": 32, **CROP}),
    ],
)
def test_a_model(make, model, config):
    # Bicubic differs by more than 2 levels where Pillow resamples vertically first.
    assert_same(make(model, **config), 4)
    assert_same(make(model, **config, resample=2), 2)


def test_convnext_squashes_large_sizes(make):
    assert_same(make("ConvNext", size=384, resample=2), 2, SIZES[:1])


@pytest.mark.parametrize("crop", [(8, 11), (9, 12), (40, 31), (41, 52)])
def test_crops_and_their_padding_are_exact(make, crop):
    size = dict(zip(("height", "width"), crop, strict=True))
    assert_same(make("CLIP", do_resize=False, crop_size=size), 0)


@pytest.mark.parametrize(
    "config",
    [
        {"do_normalize": False},
        {"do_rescale": False},
        {"do_rescale": False, "do_normalize": False},
        {"rescale_factor": 1 / 127.5, "image_mean": 1.0, "image_std": 2.0},
        {"rescale_factor": 0.5, "do_normalize": False},
    ],
)
def test_conversions(make, config):
    assert_same(make("ViT", do_resize=False, **config), 0, SIZES[:1])


def test_pillows_other_filters():
    from transformers import ViTImageProcessor, ViTImageProcessorPil

    for resample, levels in ((0, 0), (1, 4)):
        assert_same(ViTImageProcessorPil(size=SQUARE, resample=resample), levels)
        (unknown,) = translate(ViTImageProcessor(resample=resample)).unknown
        assert unknown == f"transformers.ViTImageProcessor with resample={resample}"


def test_what_is_refused(make):
    vit, patched = make("ViT"), make("ViT")
    patched.resize = abs
    cases = {
        "do_pad": make("ViT", do_pad=True),
        "longest_edge": make("CLIP", size={"shortest_edge": 8, "longest_edge": 20}),
        "resample": make("DINOv3ViT", resample=3),
        "DonutImageProcessor": make("Donut"),
        "Custom": type("Custom", (type(vit),), {})(),
        "with its resize replaced": patched,
    }
    for reason, processor in cases.items():
        (unknown,) = translate(processor).unknown
        assert reason in unknown
    assert exact_name(vit) == f"transformers.{type(vit).__name__}"


def test_crops_that_version_4_does_not_settle_are_refused(monkeypatch):
    from transformers import CLIPImageProcessor, CLIPImageProcessorPil, ViTImageProcessorPil

    processors = CLIPImageProcessor(), ViTImageProcessorPil(**CROP), CLIPImageProcessorPil()
    monkeypatch.setattr("transformers.__version__", "4.57.0")
    assert [bool(translate(each).unknown) for each in processors] == [True, True, False]
