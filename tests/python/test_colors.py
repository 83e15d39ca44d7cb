"""The operators that change values and move nothing, against Pillow and SciPy."""

import colorsys

import numpy as np
import pytest
from helpers import MEAN, STD, apply, difference, draws, picture
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageEnhance, ImageOps
from scipy import ndimage, stats

import feedline as fl

IMAGES = [
    picture(61, 83),
    picture(70, 45, 1) // 3 + 40,
    picture(50, 50, 2)[..., 0],
    picture(1, 1),
    picture(2, 37),
]


@pytest.mark.parametrize(
    ("op", "oracle"),
    [
        (fl.RandomInvert(1), ImageOps.invert),
        (fl.RandomSolarize(100, 1), lambda image: ImageOps.solarize(image, 100)),
        (fl.RandomPosterize(3, 1), lambda image: ImageOps.posterize(image, 3)),
        (fl.RandomEqualize(1), ImageOps.equalize),
        (fl.Grayscale(), ImageOps.grayscale),
        (fl.Grayscale(3), lambda image: image.convert("L").convert("RGB")),
        (fl.RandomGrayscale(1), lambda image: image.convert("L").convert(image.mode)),
        (fl.RandomInvert(0), lambda image: image),
        (fl.ColorJitter(), lambda image: image),
    ],
    # A function's repr holds its address, and parallel workers must agree on the names of tests.
    ids=lambda value: getattr(value, "__name__", repr(value)),
)
def test_exact_changes_are_pillows(op, oracle):
    for image in IMAGES:
        assert not difference(apply([op], image), oracle(Image.fromarray(image))).any()


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_rgb_is_pillows(mode):
    image = Image.fromarray(picture(9, 11, channels=4)).convert(mode)
    assert_array_equal(apply([fl.RGB()], np.asarray(image)), image.convert("RGB"))


def test_a_wide_blur_keeps_its_tolerance():
    image = np.random.default_rng(0).choice([0, 255], (120, 130)).astype(np.uint8)
    expected = ndimage.gaussian_filter(image.astype(float), 17, mode="mirror", radius=50)
    assert np.abs(apply([fl.GaussianBlur(101, 17)], image) - expected).max() <= 1


def test_autocontrast_is_pillows():
    for image in IMAGES:
        expected = ImageOps.autocontrast(Image.fromarray(image))
        error = difference(apply([fl.RandomAutocontrast(1)], image), expected)
        assert np.abs(error).max() <= 1
        assert np.abs(error).mean() < 0.05


@pytest.mark.parametrize("factor", [0, 0.3137, 1.4142, 9.871])
@pytest.mark.parametrize(
    ("make", "enhancer"),
    [
        (lambda f: fl.ColorJitter(brightness=(f, f)), ImageEnhance.Brightness),
        (lambda f: fl.ColorJitter(contrast=(f, f)), ImageEnhance.Contrast),
        (lambda f: fl.ColorJitter(saturation=(f, f)), ImageEnhance.Color),
        (lambda f: fl.RandomAdjustSharpness(f, 1), ImageEnhance.Sharpness),
    ],
)
def test_enhancements_are_pillows(make, enhancer, factor):
    for image in IMAGES:
        error = difference(
            apply([make(factor)], image), enhancer(Image.fromarray(image)).enhance(factor)
        )
        assert np.abs(error).max() <= 1
        assert np.abs(error).mean() < 0.02


@pytest.mark.parametrize("turn", [-0.5, -0.21, 0.03, 0.4, 0.5])
def test_hue_turns_as_in_hsv(turn):
    image = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    image[0, :3] = [(9, 9, 9), (255, 255, 0), (0, 255, 255)]

    def turned(pixel):
        hue, saturation, value = colorsys.rgb_to_hsv(*map(float, pixel))
        return colorsys.hsv_to_rgb((hue + turn) % 1, saturation, value)

    expected = np.apply_along_axis(turned, -1, image)
    op = fl.ColorJitter(hue=(turn, turn))
    assert_allclose(apply([op], image), expected, atol=0.55)
    assert_allclose(apply([op], image / 255), expected / 255, atol=2e-4)


@pytest.mark.parametrize(("kernel", "sigma"), [(11, 0.8), (23, 2.0), ((3, 9), 5.0), (5, 0.1)])
def test_blur_is_scipys(kernel, sigma):
    width, height = np.broadcast_to(kernel, 2)
    for image in map(np.atleast_3d, IMAGES):
        expected = ndimage.gaussian_filter(
            image.astype(float),
            (sigma, sigma, 0),
            mode="mirror",
            radius=(height // 2, width // 2, 0),
        )
        op = fl.GaussianBlur(kernel, sigma)
        error = difference(apply([op], image), expected)
        assert np.abs(error).max() < 0.75
        assert image.size < 1000 or abs(error.mean()) < 0.04
        assert_allclose(apply([op], image / 255), expected / 255, atol=1e-4)


@pytest.mark.parametrize("box", [(3, 3), (1, 6), (4, 5), (90, 2)])
@pytest.mark.parametrize(
    ("kind", "oracle"), [(fl.Dilate, ndimage.maximum_filter), (fl.Erode, ndimage.minimum_filter)]
)
def test_morphology_is_scipys(kind, oracle, box):
    for image in [*map(np.atleast_3d, IMAGES), IMAGES[0] - np.float32(99)]:
        assert_array_equal(apply([kind(box)], image), oracle(image, (*box, 1), mode="nearest"))


def test_masks_keep_their_values_and_images_share_draws():
    image = picture(20, 20)
    sample = {"image": image, "twin": image, "mask": image[..., 0]}
    ops = [fl.CenterCrop(20, field=["image", "twin", "mask"]), fl.ColorJitter(0.5, 0.5, 0.5, 0.2)]
    batch = draws([*ops, fl.GaussianBlur(5), fl.RandomErasing(1), fl.RandomInvert()], sample, 6)
    assert_array_equal(batch["image"], batch["twin"])
    assert len({result.tobytes() for result in batch["image"]}) == 6
    assert (batch["mask"] == sample["mask"]).all()


@pytest.mark.parametrize("layout", ["CHW", "HWC"])
def test_erasing_fills_one_box(layout):
    ops = [fl.Stack(), fl.ToTensor(layout=layout), fl.Normalize(MEAN, STD)]
    before = draws(ops, picture(30, 40), 1)["image"][0]
    after = draws([*ops, fl.RandomErasing(1, value=(7, 8, 9))], picture(30, 40), 20)["image"]
    if layout == "CHW":
        before, after = before.transpose(1, 2, 0), after.transpose(0, 2, 3, 1)
    for image in after:
        (box,) = ndimage.find_objects((image != before).any(-1).astype(int))
        assert (image[box] == (7, 8, 9)).all()


def test_erasing_with_noise_is_standard_normal():
    ops = [fl.Stack(), fl.RandomErasing(1, value="random")]
    images = draws(ops, np.full((100, 100, 3), 99, np.float32), 100)["image"]
    noise = images[images != 99]
    assert stats.kstest(noise, "norm").statistic < 0.007
    assert abs(np.corrcoef(noise[1:], noise[:-1])[0, 1]) < 0.01


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fl.GaussianBlur(4), "kernel_size must be one or two odd"),
        (lambda: fl.GaussianBlur(3, 0), "sigma must be"),
        (lambda: fl.Dilate(0), "Dilate: kernel_size"),
        (lambda: fl.ColorJitter(-1), "brightness must be"),
        (lambda: fl.ColorJitter(hue=0.6), "hue must be a number from 0 to 0.5"),
        (lambda: fl.Grayscale(2), "1 or 3"),
        (lambda: fl.RandomPosterize(9), "bits must be"),
        (lambda: fl.RandomErasing(value="pixel"), '"random"'),
    ],
)
def test_a_bad_argument_is_named(make, message):
    with pytest.raises(fl.ConfigError, match=message):
        make()


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        ([fl.DecodeImage(), fl.ToTensor(), fl.RandomEqualize(0.01)], "before ToTensor"),
        ([fl.DecodeImage(), fl.ToTensor(), fl.RandAugment()], "before ToTensor"),
        ([fl.DecodeImage("RGBA"), fl.ColorJitter(0.1)], "gray or RGB"),
        ([fl.DecodeImage(), fl.RandomErasing(0.01, value="random")], "after Normalize"),
        ([fl.DecodeImage(), fl.RandomErasing(value=(1, 2))], "value has 2 values"),
    ],
)
def test_a_step_in_the_wrong_place_fails_at_construction(folder, ops, message):
    with pytest.raises(fl.ConfigError, match=message):
        fl.Loader(fl.ImageFolder(folder), ops, batch_size=1)
