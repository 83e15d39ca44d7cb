"""Albumentations' transforms are translated to operators that give the same results."""

import numpy as np
import pytest
from helpers import STD, apply, draws, picture
from numpy.testing import assert_array_equal
from translations import (
    SIZES,
    assert_same_distribution,
    assert_same_pixels,
    corners,
    moments,
    ramps,
)

import feedline as fl
from feedline.integrations.transforms import exact_name, translate

pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore:ShiftScaleRotate")]
NEAREST, LINEAR, CUBIC, AREA, LINEAR_EXACT = 0, 1, 2, 3, 5
BORDERS = [0, 1, 2, 4]


@pytest.fixture
def al():
    import albumentations

    return albumentations


def oracle(transform):
    transform.set_random_seed(0)
    return lambda image: np.asarray(transform(image=image)["image"])


def assert_same(transform, tolerance, sizes=SIZES):
    assert_same_pixels(transform, oracle(transform), tolerance, sizes)


@pytest.mark.parametrize("interpolation", [LINEAR, LINEAR_EXACT])
def test_resizing(al, interpolation):
    how = {"interpolation": interpolation}
    for step in (
        al.Resize(32, 25, **how),
        al.SmallestMaxSize(24, **how),
        al.LongestMaxSize(40, **how),
        al.SmallestMaxSize(max_size_hw=(20, 31), **how),
        al.LongestMaxSize(max_size_hw=(20, 31), **how),
    ):
        assert_same(step, 1)


@pytest.mark.parametrize("name", ["SmallestMaxSize", "LongestMaxSize"])
def test_sides_that_end_in_a_half_round_as_in_albumentations(al, name):
    transform = getattr(al, name)(21)
    images = [np.zeros((h, w, 3), np.uint8) for h in range(10, 60) for w in range(10, 60)]
    samples = [{"image": image} for image in images]
    (batch,) = fl.Loader(samples, fl.from_torchvision(transform), batch_size=len(samples))
    theirs = oracle(transform)
    assert [x.shape for x in batch["image"]] == [theirs(x).shape for x in images]


def test_the_exact_steps(al):
    for step in (
        al.HorizontalFlip(p=1),
        al.VerticalFlip(p=1),
        al.Transpose(p=1),
        al.InvertImg(p=1),
        al.NoOp(p=1),
        al.CenterCrop(8, 11),
        al.CenterCrop(40, 31, pad_if_needed=True, fill=(1.6, 2.5, 300)),
        al.CenterCrop(40, 31, pad_if_needed=True, pad_position="top_left", fill=9),
        *(al.PadIfNeeded(52, 61, border_mode=mode, fill=7) for mode in BORDERS),
        al.RandomBrightnessContrast((0.13, 0.13), (-0.21, -0.21), p=1),
        al.RandomBrightnessContrast((-0.3, -0.3), (0.7, 0.7), p=1),
    ):
        assert_same(al.Compose([step, al.NoOp(p=1)]), 0)


def test_conversions(al):
    for steps in (
        [al.Normalize()],
        [al.Normalize(0.5, 0.25, max_pixel_value=128), al.ToTensorV2()],
        [al.ToTensorV2()],
        [al.ToFloat()],
        [al.ToFloat(100), al.ToFloat(3), al.Normalize(max_pixel_value=1)],
        [al.Normalize(), al.PadIfNeeded(40, 40, fill=0.5), al.HorizontalFlip(p=1)],
    ):
        assert_same(al.Compose(steps), 0, SIZES[:2])
    assert_same(al.Compose([al.Normalize(), al.Resize(20, 70)]), 1e-4, SIZES[:2])


def test_a_padded_box_is_stacked(al):
    steps = [al.LongestMaxSize(32), al.PadIfNeeded(32, 40), al.Normalize(), al.ToTensorV2()]
    assert_same(al.Compose(steps), 1 / 255 / min(STD))
    batch = draws(fl.from_torchvision(al.Compose(steps)), {"image": picture(9, 20)}, 2)
    assert batch["image"].shape == (2, 3, 32, 40)
    assert_same(al.Compose([al.LongestMaxSize(50), al.PadIfNeeded(32, 40)]), 1)


def test_a_mask_gets_neither_colours_nor_the_images_fill(al):
    steps = [al.Resize(20, 28), al.PadIfNeeded(25, 33, fill=200), al.InvertImg(p=1)]
    recipe = al.Compose([*steps, al.Normalize(), al.ToTensorV2()])
    sample = {"image": picture(10, 14), "mask": picture(10, 14)[..., 0] % 5}
    (ours,) = draws(fl.from_torchvision(recipe), sample, 1)["mask"]
    assert_array_equal(ours, recipe(**sample)["mask"].numpy(), strict=True)


@pytest.mark.parametrize("name", ["CenterCrop", "RandomCrop"])
def test_a_small_image_is_an_error_in_both(al, name):
    crop = getattr(al, name)(10, 10)
    with pytest.raises(Exception, match="exceeds image dimensions"):
        crop(image=picture(9, 20))
    with pytest.raises(fl.DataError, match="does not fit"):
        apply(fl.from_torchvision(crop), picture(9, 20))


def test_colours(al):
    assert_same(al.ToGray(p=1), 1)
    unchanged = {"brightness": 0, "contrast": 0, "saturation": 0, "hue": 0}
    for key, levels in (("brightness", 1), ("contrast", 1), ("saturation", 2)):
        for factor in (0.63, 1.37, 1.9):
            assert_same(al.ColorJitter(**unchanged | {key: (factor, factor)}, p=1), levels)
    for turn in (-0.077, 0.033, 0.31):
        hue = al.ColorJitter(**unchanged | {"hue": (turn, turn)}, p=1)
        assert_same(hue, 14)  # On uint8 it rounds to 180 hues.
        image = picture(40, 50)
        exact = 255 * oracle(hue)(image.astype(np.float32) / 255)
        assert np.abs(apply(fl.from_torchvision(hue), image) - exact).max() <= 1.01


@pytest.mark.parametrize("border", BORDERS)
def test_warps(al, border):
    how = {"border_mode": border, "fill": 9.7, "p": 1}
    for step in (
        al.Rotate((23, 23), **how),
        al.Affine(scale={"x": (0.8, 0.8), "y": (1.3, 1.3)}, rotate=(-31, -31), **how),
        al.ShiftScaleRotate(0, (0.2, 0.2), (10, 10), **how),
    ):
        assert_same(step, 1)


def test_random_geometry(al):
    def layout(image):
        return [*image.shape, *corners(image), *image[image.shape[0] // 2, 10, :2] // 6]

    for step in (
        al.RandomResizedCrop((40, 40), (0.2, 0.7), (0.5, 1.1)),
        al.RandomCrop(20, 90, pad_if_needed=True, border_mode=4),
        al.SmallestMaxSize([20, 30, 30]),
        al.RandomRotate90(p=0.8),
        al.Rotate((-10, 40), border_mode=1),
        al.ShiftScaleRotate(0.2, 0.3, 20, border_mode=1, p=0.9),
    ):
        assert_same_distribution(step, oracle(step), layout, ramps())


def test_shifts_are_rounded_towards_zero(al):
    step = al.Affine(translate_percent={"x": (-0.02, 0.02), "y": (-0.04, 0.04)}, p=1)
    assert_same_distribution(step, oracle(step), lambda image: image[30, 40, :2], ramps())


@pytest.mark.parametrize("keep_ratio", [False, True])
def test_the_two_scales_are_drawn_apart(al, keep_ratio):
    def stretch(image):
        return [abs(int(image[40, 40, 0]) - int(image[40, 40, 1])) // 3]

    step = al.Affine(scale=(0.7, 1.6), keep_ratio=keep_ratio, p=1)
    assert_same_distribution(step, oracle(step), stretch, ramps(60, 60))


def test_quarter_turns_are_exact(al):
    image = picture(7, 10)
    turned = draws(fl.from_torchvision(al.RandomRotate90()), {"image": image}, 40)["image"]
    assert {x.tobytes() for x in turned} == {np.rot90(image, k).tobytes() for k in range(4)}


def test_the_chances_in_containers(al):
    flips = al.Sequential([al.HorizontalFlip(p=0.3), al.VerticalFlip(p=1)], p=0.2)
    choice = al.OneOf([flips, al.InvertImg(p=0.1), al.OneOf([al.Transpose(p=0.1)], p=0.3)], p=0.7)
    recipe = al.Compose([choice, al.Compose([al.HorizontalFlip(p=0.9)], p=0.2)], p=0.8)
    image = picture(4, 4)
    assert_same_distribution(recipe, oracle(recipe), lambda x: x[0, 0], image, count=4000)


def test_a_training_recipe(al):
    recipe = al.Compose(
        [
            al.RandomResizedCrop((24, 24)),
            al.HorizontalFlip(),
            al.OneOf([al.RandomBrightnessContrast(0.3, 0.1), al.ColorJitter(hue=0.1)], p=0.9),
            al.ToGray(p=0.2),
            al.Normalize(),
            al.ToTensorV2(),
        ]
    )
    assert_same_distribution(recipe, oracle(recipe), moments, ramps())


def test_what_is_refused(al, monkeypatch):
    from torchvision.transforms import CenterCrop, Compose

    class Flip(al.HorizontalFlip):
        pass

    flip, patched = al.HorizontalFlip(), al.HorizontalFlip()
    patched.apply = abs
    cases = {
        "Resize with interpolation=0": al.Resize(8, 8, NEAREST),
        "Resize with interpolation=2": al.Resize(8, 8, CUBIC),
        "Resize with interpolation=3": al.Resize(8, 8, AREA),
        "area_for_downscale": al.Resize(8, 8, area_for_downscale="image"),
        "max_size_hw": al.LongestMaxSize(max_size_hw=(8, None)),
        "bbox_params": al.Compose([al.VerticalFlip()], bbox_params={"format": "coco"}),
        "keypoint_params": al.Compose([al.VerticalFlip()], keypoint_params={"format": "xy"}),
        "additional_targets": al.Compose([al.NoOp()], additional_targets={"b": "image"}),
        "save_applied_params": al.Compose([flip], save_applied_params=True),
        "ReplayCompose": al.ReplayCompose([al.NoOp()]),
        "by chance": al.Normalize(p=0.5),
        "normalization": al.Normalize(normalization="image"),
        "ColorJitter on an HWC array of floats": al.Compose([al.ToFloat(), al.ColorJitter()]),
        "HorizontalFlip on a tensor": al.Compose([al.ToTensorV2(), flip]),
        "position": al.PadIfNeeded(8, 8, position="random"),
        "pad_height_divisor": al.PadIfNeeded(None, None, 8, 8),
        "border_mode": al.PadIfNeeded(8, 8, border_mode=3),
        "fill": al.PadIfNeeded(8, 8, fill=(1, 2)),
        "fill_mask": al.PadIfNeeded(8, 8, fill_mask=255),
        "mask_interpolation": al.Resize(8, 8, mask_interpolation=LINEAR),
        "num_output_channels": al.ToGray(1),
        "brightness_by_max": al.RandomBrightnessContrast(brightness_by_max=False),
        "crop_border": al.Rotate(crop_border=True),
        "Rotate with interpolation=2": al.Rotate(interpolation=CUBIC),
        "shear": al.Affine(shear=5),
        "translate_px": al.Affine(translate_px=3),
        "lopsided": al.Affine(translate_percent=(0, 0.1)),
        "GaussNoise": al.GaussNoise(),
        "test_from_albumentations.Flip": al.Compose([Flip()]),
        "with its apply replaced": patched,
        "holds albumentations.HorizontalFlip": Compose([flip]),
    }
    for reason, transform in cases.items():
        (unknown,) = translate(transform).unknown
        assert reason in unknown
    mixed = al.Compose([flip])
    mixed.transforms.append(CenterCrop(3))
    assert "holds torchvision.CenterCrop" in translate(mixed).unknown[0]
    assert exact_name(flip) == "albumentations.HorizontalFlip"
    monkeypatch.setattr(al, "__version__", "2.1.0")
    assert translate(flip).unknown == ["albumentations.HorizontalFlip of version 2.1.0"]
