"""What timm and open_clip build is translated to operators that give the same results."""

import random

import numpy as np
import pytest
from helpers import STD, apply, picture
from numpy.testing import assert_array_equal
from translations import (
    assert_same_distribution,
    assert_same_pixels,
    corners,
    moments,
    on_pillow,
    ramps,
)

import feedline as fl
from feedline.integrations.transforms import exact_name, only_converts_to_rgb, translate

pytestmark = pytest.mark.frameworks
LEVEL = 1 / 255 / min(STD)


@pytest.fixture
def timm():
    import timm.data

    return timm.data


@pytest.fixture
def open_clip():
    import open_clip.transform

    return open_clip.transform


@pytest.mark.parametrize("prefetcher", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"interpolation": "bicubic", "crop_pct": 0.95},
        {"crop_mode": "squash"},
        {"crop_mode": "border"},
        {"crop_mode": "border", "crop_pct": 1.0, "input_size": (3, 24, 33)},
        {"input_size": (3, 24, 33), "interpolation": "lanczos"},
        {"crop_border_pixels": 2},
        {"is_training": True, "no_aug": True},
    ],
)
def test_validation(timm, options, prefetcher):
    transform = timm.create_transform(**{"input_size": 32, **options}, use_prefetcher=prefetcher)
    assert_same_pixels(transform, on_pillow(transform), 2 if prefetcher else 2 * LEVEL)


@pytest.mark.parametrize("longest", [0, 1])
def test_sides_that_end_in_a_half_round_as_in_timm(timm, longest):
    transform = timm.transforms.ResizeKeepRatio((21, 27), longest)
    sizes = [(h, w) for h in range(10, 60) for w in range(10, 60)]
    samples = [{"image": np.zeros((*size, 3), np.uint8)} for size in sizes]
    (batch,) = fl.Loader(samples, fl.from_torchvision(transform), batch_size=len(sizes))
    for ours, sample in zip(batch["image"], samples, strict=True):
        assert ours.shape == on_pillow(transform)(sample["image"]).shape


def test_the_exact_steps(timm):
    own = timm.transforms
    for step in (
        own.ToNumpy(),
        own.ToTensor(),
        own.MaybeToTensor(),
        own.CenterCropOrPad((40, 31), 7),
        own.CenterCropOrPad((40, 31), padding_mode="reflect"),
    ):
        assert_same_pixels(step, on_pillow(step), 0)
    twice = fl.from_torchvision([own.MaybePILToTensor(), own.MaybeToTensor()])
    assert_array_equal(apply(twice, picture(4, 5)), picture(4, 5).transpose(2, 0, 1), strict=True)
    assert exact_name(own.MaybeToTensor()) == "timm.MaybeToTensor"


def test_random_crops(timm):
    crop = timm.transforms.RandomResizedCropAndInterpolation(40, (0.2, 0.7), (0.5, 1.1), "random")
    assert_same_distribution(crop, on_pillow(crop), corners, ramps())
    assert fl.from_torchvision(crop)[0]._native.spec()["interpolation"] == ["bilinear", "bicubic"]


@pytest.mark.parametrize(
    "options",
    [
        {"vflip": 0.3, "color_jitter_prob": 0.7, "grayscale_prob": 0.2, "gaussian_blur_prob": 0.1},
        {"auto_augment": "rand-m9-mstd0.5-inc1", "re_prob": 0.25, "re_mode": "pixel"},
        {"auto_augment": "rand-m7-n3-p0.8-mstd101", "interpolation": "bicubic"},
        {"auto_augment": "original-mstd0.5"},
        {"auto_augment": "v0r"},
        {"auto_augment": "3a"},
    ],
)
def test_training(timm, options):
    transform = timm.create_transform(32, is_training=True, **options)
    assert_same_distribution(transform, on_pillow(transform), moments)


@pytest.mark.parametrize(
    "config",
    [
        "rand-m10-n2-p0.5",
        "rand-m9-mstd0.5-n2-p0.5-inc1",
        "rand-m15-mstd101-mmax20-n3-p1-inc1",
        "rand-m0-n1-p0.25-t3a",
        "rand-m6-n2-p0.5-t3aw",
        "rand-m6-n2-p0.5-tweights",
    ],
)
def test_the_configuration_is_recovered(timm, config):
    policy = timm.rand_augment_transform(config, {"img_mean": (1, 2, 3), "interpolation": 3})
    (ours,) = fl.from_torchvision(policy)
    assert ours._native.spec() == fl.TimmRandAugment(config, 3, (1, 2, 3))._native.spec()


@pytest.mark.parametrize(
    "change",
    [
        lambda policy: policy.ops.pop(),
        lambda policy: setattr(policy, "choice_weights", [1 / 15] * 15),
        lambda policy: setattr(policy.ops[4], "magnitude", 3),
        lambda policy: setattr(policy.ops[4], "prob", 1),
        lambda policy: setattr(policy.ops[4], "aug_fn", abs),
        lambda policy: policy.ops[3].kwargs.update(resample=0),
        lambda policy: policy.ops[-1].hparams.update(translate_pct=0.1),
        lambda policy: [setattr(op, "magnitude_std", 200) for op in policy.ops],
        lambda policy: [op.kwargs.update(fillcolor=128) for op in policy.ops],
    ],
)
def test_a_changed_policy_is_refused(timm, change):
    policy = timm.rand_augment_transform("rand-m9", {})
    change(policy)
    assert translate(policy).unknown[0].startswith("timm.RandAugment with ")


def test_each_entry_of_auto_augment(timm):
    """An entry with a random sign must give one of timm's two results."""
    policies = timm.auto_augment
    names = {
        op.name
        for policy in ("original", "originalr", "v0", "v0r", "3a")
        for row in policies.auto_augment_policy(policy)
        for op in row
    }
    image = picture(40, 50)
    random.seed(0)
    for name in sorted(names - {"GaussianBlurRand"}):
        entry = policies.AugmentOp(name, 1, 3, {"interpolation": 2})
        policy = policies.AutoAugment([[entry]])
        theirs = np.stack([on_pillow(policy)(image) for _ in range(12)]).astype(int)
        errors = np.abs(theirs - apply(fl.from_torchvision(policy), image))
        # Warps differ along the image's edges.
        assert errors[:, 10:-10, 10:-10].max((1, 2, 3)).min() <= 1, name


def test_auto_augments_blur(timm):
    def roughness(image):
        return [np.abs(np.diff(image.astype(int), axis=0)).mean() // 2]

    policy = timm.auto_augment_transform("3a", {})
    del policy.policy[:2]
    assert_same_distribution(policy, on_pillow(policy), roughness, count=200)


def test_a_changed_auto_augment_is_refused(timm):
    policy = timm.auto_augment_transform("v0", {})
    policy.policy[3][1].level_fn = abs
    assert "other settings" in translate(policy).unknown[0]
    for table in ([], [[("Rotate", 1)]], [[("Spin", 1, 1)]], [[("Rotate", 2, 1)]], ["Rotate"]):
        with pytest.raises(fl.ConfigError, match=r"TimmAutoAugment.* must be"):
            fl.TimmAutoAugment(table)


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "pixel"},
        {"mode": "rand", "min_aspect": 0.8, "max_aspect": 4},
        {"max_count": 3},
        {"min_count": 2, "mode": "rand"},
    ],
)
def test_erasing(timm, options):
    from torchvision.transforms import Compose, ToTensor

    def erased(image):
        box = image[0] != 1
        values = image[:, box] if box.any() else np.ones((3, 1))
        colours = min(len(np.unique(values[0])), 5)
        return box.sum(), box.any(0).sum(), box.any(1).sum(), colours, values[0, 0] - values[1, 0]

    steps = Compose([ToTensor(), timm.random_erasing.RandomErasing(0.7, device="cpu", **options)])
    assert_same_distribution(steps, on_pillow(steps), erased, np.full((30, 41, 3), 255, np.uint8))


def test_what_is_refused(timm):
    def unknown(**options):
        return translate(timm.create_transform(32, is_training=True, **options)).unknown

    assert unknown(train_crop_mode="rkrc") == ["timm.ResizeKeepRatio with random_scale_prob=0.5"]
    assert unknown(auto_augment="augmix-m5") == ["timm.AugMixAugment"]
    assert "interpolation" in unknown(interpolation="hamming")[0]
    own = timm.transforms
    assert translate([own.ToNumpy(), own.MaybeToTensor()]).unknown
    assert translate([own.MaybeToTensor(), own.ResizeKeepRatio(8)]).unknown


@pytest.mark.parametrize("size", [32, (24, 33)])
@pytest.mark.parametrize("mode", ["shortest", "longest", "squash"])
def test_open_clip_validation(open_clip, mode, size):
    transform = open_clip.image_transform(size, False, resize_mode=mode, fill_color=9)
    # Bicubic differs by more where Pillow resamples vertically first.
    assert_same_pixels(transform, on_pillow(transform), 3 * LEVEL)


@pytest.mark.parametrize(
    "augmentation",
    [
        {"scale": (0.3, 1)},
        {"color_jitter": (0.4, 0.3, 0.2, 0.1), "color_jitter_prob": 0.6, "gray_scale_prob": 0.3},
        {"use_timm": True, "re_prob": 0.5, "re_count": 2},
    ],
)
def test_open_clip_training(open_clip, augmentation):
    transform = open_clip.image_transform(32, True, aug_cfg=augmentation)
    assert_same_distribution(transform, on_pillow(transform), moments, ramps())


def test_open_clips_conversions(open_clip):
    assert only_converts_to_rgb(open_clip._convert_to_rgb)
    assert only_converts_to_rgb(open_clip.MaybeConvertMode())
    assert translate(open_clip.MaybeConvertMode("L")).unknown == [
        "open_clip.MaybeConvertMode with mode='L'"
    ]
    assert exact_name(open_clip.MaybeToTensor()) == "open_clip.MaybeToTensor"
