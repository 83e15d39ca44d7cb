"""Recipes that are converted from torchvision give its results."""

import numpy as np
import pytest
from helpers import MEAN, STD, apply, picture
from numpy.testing import assert_allclose
from PIL import Image

import feedline as fl
from feedline.integrations.transforms import exact_name, only_converts_to_rgb, translate

pytestmark = pytest.mark.frameworks


@pytest.fixture(params=["v1", "v2"])
def tv(request):
    from torchvision import transforms
    from torchvision.transforms import v2

    return v2 if request.param == "v2" else transforms


@pytest.fixture
def v2():
    from torchvision.transforms import v2

    return v2


def specs(ops):
    return [op._native.spec() for op in ops]


def assert_same_result(transform, levels):
    image = picture(48, 60)
    expected = np.asarray(transform(Image.fromarray(image)))
    ours = apply(fl.from_torchvision(transform), image)
    assert ours.dtype == expected.dtype
    assert_allclose(ours.astype(float), expected, atol=levels)


def test_a_validation_recipe(tv):
    steps = [
        tv.Resize(40, antialias=False),
        tv.CenterCrop(30),
        tv.ToTensor(),
        tv.Normalize(MEAN, STD),
    ]
    assert_same_result(tv.Compose(steps), 2 / 255 / min(STD))


def test_a_recipe_on_tensors(v2):
    import torch

    steps = [v2.ToImage(), v2.Resize((20, 20), antialias=False), v2.Pad((1, 2), 9), v2.Identity()]
    assert_same_result(v2.Compose(steps), 1)
    ending = [v2.ToDtype(torch.float32, scale=True), v2.ToPureTensor()]
    assert_same_result(v2.Compose([*steps, *ending]), 1.01 / 255)
    assert_same_result(v2.Compose([v2.PILToTensor(), v2.ConvertImageDtype()]), 1e-6)


@pytest.mark.parametrize("center", [None, (10, 30)])
def test_affine_geometry(tv, center):
    exact = tv.RandomAffine((20, 20), None, (1.3, 1.3), (11, 11, -23, -23), fill=5, center=center)
    image = picture(48, 60)
    wrong = apply(fl.from_torchvision(exact), image) != np.asarray(exact(Image.fromarray(image)))
    assert wrong.mean() < 0.005


def test_perspective_geometry(v2):
    """With insets of 0 or 1 pixels, each result is that of one of 256 sets of corners."""
    image = picture(20, 30)
    corners = np.array([[0, 0], [29, 0], [29, 19], [0, 19]])
    inwards = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
    possible = [
        v2.functional.perspective(
            Image.fromarray(image),
            corners.tolist(),
            (corners + inwards * np.reshape(bits, (4, 2))).tolist(),
        )
        for bits in np.ndindex(*[2] * 8)
    ]
    for seed in range(10):
        ours = apply([fl.RandomPerspective(0.11, 1)], image, seed=seed)
        errors = np.abs(np.stack(possible).astype(int) - ours)[:, 3:-3, 3:-3]
        assert errors.max((1, 2, 3)).min() <= 1


def test_every_argument_is_carried_over(tv):
    bicubic = tv.InterpolationMode.BICUBIC
    cases = {
        "RandomResizedCrop": ((9, 8), (0.2, 0.9), (0.5, 2.0), bicubic),
        "RandomCrop": ((4, 5), [1, 2, 3, 4], True, 3, "edge"),
        "Pad": ([1, 2, 3, 4], 5, "reflect"),
        "RandomHorizontalFlip": (0.3,),
        "RandomVerticalFlip": (0.2,),
        "RandomRotation": ((1.0, 2.0), bicubic, True, (3, 4), 5),
        "RandomAffine": ((1.0, 2.0), (0.1, 0.2), (0.5, 2.0), (3.0, 4.0), bicubic, 5, (6, 7)),
        "RandomPerspective": (0.1, 0.2, bicubic, 3),
        "ColorJitter": ((0.5, 1.5), None if "v2" in tv.__name__ else 0, (0.1, 0.2), (-0.1, 0.1)),
        "GaussianBlur": ((3, 5), (0.5, 0.6)),
        "Grayscale": (3,),
        "RandomGrayscale": (0.4,),
        "RandomSolarize": (100, 0.1),
        "RandomPosterize": (3, 0.1),
        "RandomAdjustSharpness": (2.0, 0.1),
        "RandomAutocontrast": (0.1,),
        "RandomEqualize": (0.2,),
        "RandomInvert": (0.3,),
        "RandomErasing": (0.1, (0.2, 0.3), (0.4, 0.5), "random"),
        "RandAugment": (3, 4, 20, bicubic, [1, 2, 3]),
        "TrivialAugmentWide": (20, bicubic, 4),
        "AutoAugment": (tv.AutoAugmentPolicy.SVHN, bicubic, 4),
    }
    for name, arguments in cases.items():
        converted = fl.from_torchvision(getattr(tv, name)(*arguments))
        same = [None if a == 0 else a for a in arguments]
        assert specs(converted) == specs([getattr(fl, name)(*same)])


def test_containers_are_followed(tv):
    import torch

    flips = torch.nn.ModuleList([tv.RandomHorizontalFlip(), tv.RandomVerticalFlip()])
    choice = tv.RandomChoice([tv.Grayscale(), tv.Compose([tv.RandomInvert()])], [0.25, 0.75])
    recipe = tv.Compose([torch.nn.Sequential(tv.RandomApply(flips, 0.1)), tv.Compose([choice])])
    assert specs(fl.from_torchvision(recipe)) == specs(
        [
            fl.RandomApply([fl.RandomHorizontalFlip(), fl.RandomVerticalFlip()], 0.1),
            fl.RandomChoice([[fl.Grayscale()], [fl.RandomInvert()]], [0.25, 0.75]),
        ]
    )


def test_each_choice_starts_from_the_same_image(tv):
    choices = [tv.Compose([step, tv.ToTensor()]) for step in (tv.CenterCrop(8), tv.Resize((8, 8)))]
    (choice,) = specs(fl.from_torchvision(tv.RandomChoice(choices)))
    assert [branch[-1]["op"] for branch in choice["transforms"]] == ["ToTensor"] * 2


def test_a_models_own_transforms():
    from torchvision.models import ResNet50_Weights

    assert_same_result(ResNet50_Weights.DEFAULT.transforms(), 2 / 255 / min(STD))


def test_the_other_nearest_is_refused(v2):
    modes = v2.InterpolationMode
    assert_same_result(v2.Compose([v2.ToImage(), v2.Resize((16, 20), modes.NEAREST_EXACT)]), 0)
    with pytest.raises(fl.ConfigError, match="NEAREST on tensors"):
        fl.from_torchvision([v2.ToImage(), v2.Resize((20, 25), modes.NEAREST)])


def test_mixup_is_torchvisions(v2):
    import torch

    samples = [{"image": picture(9, 9, i), "label": i} for i in range(4)]
    ops = [fl.Stack(), fl.ToTensor()]
    mixup = v2.MixUp(num_classes=4)
    (plain,) = fl.Loader(samples, ops, batch_size=4, framework="torch")
    (ours,) = fl.Loader(samples, [*ops, *fl.from_torchvision(mixup)], batch_size=4)
    mixup.make_params = lambda inputs: {"lam": float(ours["label"][0, 0])}
    images, labels = mixup(plain["image"], torch.arange(4))
    assert_allclose(ours["image"], images, atol=2e-7)
    assert_allclose(ours["label"], labels, atol=1e-7)


def test_what_v2_alone_has(v2):
    from torchvision import tv_tensors

    pad = v2.Pad(1, {tv_tensors.Image: 3, tv_tensors.Mask: 255, "others": 0})
    assert specs(fl.from_torchvision([pad, v2.MixUp(alpha=0.2, num_classes=9)])) == specs(
        [fl.Pad(1, {"image": 3, "mask": 255}), fl.MixUp(alpha=0.2, num_classes=9)]
    )
    with pytest.raises(fl.ConfigError, match="CutMix with a labels_getter"):
        fl.from_torchvision(v2.CutMix(labels_getter=lambda batch: batch[2]))


def test_everything_unknown_is_named(tv):
    class Resize(tv.Resize):
        pass

    def sharpen(image):
        return image

    recipe = tv.Compose([Resize(9), tv.RandomApply([tv.Lambda(abs)]), tv.FiveCrop(3), sharpen])
    with pytest.raises(
        fl.ConfigError, match=r"test_from_torchvision.Resize.*Lambda.*FiveCrop.*sharpen"
    ):
        fl.from_torchvision(recipe)


def test_only_a_librarys_own_class_has_a_name(v2):
    import torch
    from torchvision import transforms

    class RandomCrop(v2.RandomCrop):
        __module__ = v2.RandomCrop.__module__

    assert exact_name(transforms.RandomCrop(3)) == "torchvision.RandomCrop"
    assert exact_name(v2.RandomCrop(3)) == "torchvision.v2.RandomCrop"
    assert exact_name(torch.nn.Sequential()) == "torch.Sequential"
    assert [exact_name(other) for other in (RandomCrop(3), v2.RandomCrop, abs, None)] == [None] * 4


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda step: step.register_forward_hook(print), "with a forward hook"),
        (lambda step: step.register_forward_pre_hook(print), "with a forward hook"),
        (lambda step: setattr(step, "forward", abs), "with its forward replaced"),
        (lambda step: setattr(step, "get_params", abs), "with its get_params replaced"),
    ],
)
def test_a_modified_instance_is_refused(tv, change, reason):
    step = tv.RandomCrop(3)
    change(step)
    assert exact_name(step) is None
    with pytest.raises(fl.ConfigError, match=f"RandomCrop {reason}"):
        fl.from_torchvision(tv.Compose([step]))


def test_a_hook_on_all_modules_is_refused(v2):
    from torch.nn.modules.module import register_module_forward_hook

    with register_module_forward_hook(print):
        assert translate(v2.Resize(3)).unknown == ["torchvision.v2.Resize with a forward hook"]


def test_translate_lists_every_problem_and_raises_none(tv):
    broken = tv.Resize(3)
    del broken.size
    box = tv.Resize(3, tv.InterpolationMode.BOX)
    recipe = [tv.CenterCrop(3), box, broken, tv.RandomApply([tv.PILToTensor()]), 7]
    translation = translate(recipe)
    assert translation.steps == []
    reasons = ["interpolation must be", "no attribute 'size'", "by chance", "int"]
    assert all(a in b for a, b in zip(reasons, translation.unknown, strict=True))


def documented(picture):
    """A docstring shifts the constants."""
    if picture.mode != "RGB":
        picture = picture.convert("RGB")
    return picture


def with_else(image):
    if image.mode == "RGB":
        return image
    else:
        return image.convert("RGB")


def test_what_only_converts_to_rgb(tv, v2):
    for step in (
        documented,
        with_else,
        lambda x: x.convert("RGB"),
        lambda x: x.convert(mode="RGB"),
        lambda x: x.convert("RGB") if x.mode != "RGB" else x,
        tv.Lambda(lambda x: x if x.mode == "RGB" else x.convert("RGB")),
        v2.Lambda(documented, Image.Image),
        v2.RGB(),
    ):
        assert only_converts_to_rgb(step)
        for mode in ("P", "RGBA", "CMYK", "LA"):
            image = Image.fromarray(picture(5, 6, channels=4)).convert(mode)
            assert step(image) == image.convert("RGB")
        assert_same_result(tv.Compose([tv.Grayscale(), step]), 0)


def test_what_does_more_than_convert_to_rgb(v2):
    mode, other = "RGB", Image.new("L", (1, 1))
    for step in (
        lambda x: x.convert("L"),
        lambda x: x.convert(mode),
        lambda x: x.convert(matrix="RGB"),
        lambda x: x.getchannel("RGB"),
        lambda x: other.convert("RGB"),
        lambda x: x.convert("RGB").rotate(90),
        lambda x: x.convert("RGB") if x.mode == "RGB" else x,
        lambda x: x.convert("RGB") if x.mode != "L" else x,
        lambda *x: x.convert("RGB"),
        v2.Lambda(documented, int),
        other.convert,
    ):
        assert not only_converts_to_rgb(step)
        assert translate(step).unknown
    assert translate([v2.ToImage(), documented]).unknown == ["documented"]
