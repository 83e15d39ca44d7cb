"""Rotations, affine maps, perspectives and zooms, against SciPy and Pillow."""

import numpy as np
import pytest
from helpers import apply, difference, draws, picture
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

import feedline as fl

SCIPY_MODES = {
    "constant": "grid-constant",
    "edge": "nearest",
    "reflect": "mirror",
    "symmetric": "reflect",
}


def scipy_zoom(image, factors, **border):
    centre = (np.array(image.shape) - 1) / 2
    scales = np.array([*factors, 1])
    offset = centre * (1 - scales)
    return ndimage.affine_transform(image.astype(float), np.diag(scales), offset, order=1, **border)


@pytest.mark.parametrize("mode", SCIPY_MODES)
@pytest.mark.parametrize("shape", [(32, 32), (45, 71), (3, 60)])
def test_bilinear_is_scipys(mode, shape):
    image = picture(*shape)
    ours = {"interpolation": "bilinear", "fill": 77, "padding_mode": mode}
    theirs = {"mode": SCIPY_MODES[mode], "cval": 77}
    cases = [
        (
            fl.RandomRotation((angle, angle), **ours),
            ndimage.rotate(image.astype(float), angle, reshape=False, order=1, **theirs),
        )
        for angle in (-36, 7.3, 90, 171)
    ]
    cases += [
        (fl.RandomZoom((0.1, 0.1), **ours), scipy_zoom(image, (1.1, 1.1), **theirs)),
        (fl.RandomZoom((-0.3, -0.3), (0.9, 0.9), **ours), scipy_zoom(image, (0.7, 1.9), **theirs)),
    ]
    for op, expected in cases:
        error = difference(apply([op], image), expected)
        assert np.abs(error).max() < 0.6
        assert_allclose(apply([op], image.astype(np.float32)), expected, atol=0.03)


@pytest.mark.parametrize("angle", [-100.3, 11.7, 90, 180, 0])
@pytest.mark.parametrize(
    "arguments",
    [{}, {"expand": True}, {"center": (5, 20)}, {"expand": True, "center": (5, 20)}],
    ids=str,
)
def test_rotation_is_pillows(angle, arguments):
    for image in (picture(40, 40), picture(33, 57), picture(20, 46)):
        pillow = Image.fromarray(image)
        ours = apply([fl.RandomRotation((angle, angle), fill=(1, 2, 3), **arguments)], image)
        wrong = difference(ours, pillow.rotate(angle, fillcolor=(1, 2, 3), **arguments)).any(-1)
        assert wrong.mean() < 0.005

        ours = apply([fl.RandomRotation((angle, angle), "bicubic", **arguments)], image)
        inner = np.pad(np.ones(np.subtract(image.shape[:2], 6), np.uint8), 3)
        inside = np.asarray(Image.fromarray(inner).rotate(angle, **arguments)) == 1
        error = difference(ours, pillow.rotate(angle, Image.BICUBIC, **arguments))
        assert np.abs(error[inside]).max(initial=0) <= 1


def test_a_quarter_turn_is_exact():
    image = picture(7, 12)
    for interpolation in ("nearest", "bilinear", "bicubic"):
        op = fl.RandomRotation((90, 90), interpolation, expand=True)
        assert_array_equal(apply([op], image), np.rot90(image))


@pytest.mark.parametrize(
    "op",
    [
        fl.RandomRotation(80, "bicubic"),
        fl.RandomAffine(20, (0.2, 0.2), (0.7, 1.2), 10, "bilinear"),
        fl.RandomPerspective(p=1),
        fl.RandomZoom(0.5),
    ],
    ids=repr,
)
def test_a_mask_moves_with_its_image(op):
    mask = np.zeros((60, 80), np.int64)
    mask[15:40, 10:50] = 2**60 + 1
    image = (mask > 0).astype(np.uint8) * 255
    batch = draws([fl.Stack(), op], {"image": image, "mask": mask}, 8)
    assert set(np.unique(batch["mask"])) == {0, 2**60 + 1}
    assert ((batch["mask"] > 0) != (batch["image"] > 127)).mean() < 0.002
    assert len({moved.tobytes() for moved in batch["mask"]}) > 5


def test_a_policy_moves_a_mask_but_keeps_its_values():
    sample = {"image": picture(30, 30), "mask": np.full((30, 30), 5, np.uint8)}
    batch = draws([fl.Stack(), fl.TimmRandAugment("rand-m9-n4")], sample, 50)
    assert set(np.unique(batch["mask"])) == {0, 5}


def test_only_an_expanding_rotation_makes_a_list():
    def is_stacked(op):
        return isinstance(draws([fl.CenterCrop(9), op], picture(9, 9), 1)["image"], np.ndarray)

    assert is_stacked(fl.RandomRotation(30))
    assert not is_stacked(fl.RandomRotation(30, expand=True))


@pytest.mark.parametrize(
    "make", [lambda f: fl.Resize((9, 9), f), lambda f: fl.RandomRotation((9, 9), f)]
)
def test_random_interpolation_draws_each_filter(make):
    def outcomes(interpolation):
        images = draws([make(interpolation)], picture(20, 20), 40)["image"]
        return {image.tobytes() for image in images}

    assert outcomes("random") == outcomes("bilinear") | outcomes("bicubic")
    assert outcomes(["nearest", Image.BICUBIC]) == outcomes("nearest") | outcomes("bicubic")


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 2), (3, 2)])
def test_tiny_images_survive_wild_warps(shape):
    ops = [
        fl.RandomPerspective(1, 1, padding_mode="edge"),
        fl.RandomAffine(180, (1, 1), (1e-5, 1e-4), (90, 90), padding_mode="reflect"),
        fl.RandomZoom((-1, -1)),
    ]
    assert (draws([fl.Stack(), *ops], np.full(shape, 9, np.uint8), 30)["image"] == 9).all()


def test_a_side_over_the_limit_is_a_bad_sample():
    with pytest.raises(fl.DataError, match="limit for a side is 16384"):
        apply([fl.RandomRotation(5)], np.zeros((2, 16385), np.uint8))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fl.RandomRotation(-5), "degrees must be"),
        (lambda: fl.RandomRotation((5, 1)), "the smaller first"),
        (lambda: fl.RandomRotation(5, "lanczos"), "interpolation must be"),
        (lambda: fl.RandomRotation(5, center=3), r"center must be \(x, y\)"),
        (lambda: fl.RandomAffine(0, translate=(2, 0)), "translate must be"),
        (lambda: fl.RandomAffine(0, scale=(0, 1)), "scale must be"),
        (lambda: fl.RandomAffine(0, shear=(1, 2, 3)), "shear must be"),
        (lambda: fl.RandomAffine(0, shear=()), "shear must be"),
        (lambda: fl.RandomZoom(1.5), "factor must be"),
        (lambda: fl.RandAugment("rand-m9"), "TimmRandAugment"),
        (lambda: fl.RandAugment(2, 31), "magnitude must be an integer from 0 to 30"),
        (lambda: fl.AutoAugment("mnist"), "policy must be"),
        (lambda: fl.TimmRandAugment("augmix-m5"), "config must be like"),
        (lambda: fl.TimmRandAugment("rand-m9-w0"), 'cannot read "w0"'),
        (lambda: fl.TimmRandAugment("rand-m9x"), 'cannot read "m9x"'),
        (lambda: fl.TimmRandAugment("rand-n16-tweights"), "no more than it has"),
    ],
)
def test_a_bad_argument_is_named(make, message):
    with pytest.raises(fl.ConfigError, match=message):
        make()


def test_the_input_stall_pipeline_is_scipys_at_every_step(data):
    source = fl.TFRecord(data / "records/cifar-raw.tfrecord")
    source = fl.Subset(source, range(0, 1000, 25))
    rotation = {"reshape": False, "order": 1, "mode": "grid-constant"}
    steps = [
        (fl.Dilate(3), lambda x: ndimage.maximum_filter(x, (3, 3, 1)), 0),
        (
            fl.GaussianBlur(11, 0.8),
            lambda x: ndimage.gaussian_filter(x, (0.8, 0.8, 0), mode="mirror", radius=(5, 5, 0)),
            0.6,
        ),
        (fl.RandomHorizontalFlip(1), lambda x: x[:, ::-1], 0),
        (fl.RandomRotation((31, 31), "bilinear"), lambda x: ndimage.rotate(x, 31, **rotation), 0.6),
        (fl.RandomZoom((0.08, 0.08)), lambda x: scipy_zoom(x, (1.08, 1.08), mode="reflect"), 0.6),
        (fl.ToTensor(layout="HWC"), lambda x: x / 255, 1e-7),
    ]
    ops = [fl.DecodeRaw((32, 32, 3))]
    images = np.stack([np.frombuffer(s["image"], np.uint8).reshape(32, 32, 3) for s in source])
    for op, oracle, tolerance in steps:
        expected = [oracle(image.astype(float)) for image in images]
        ops.append(op)
        images = fl.Loader(source, ops, batch_size=len(source)).peek()["image"]
        assert_allclose(images, expected, rtol=0, atol=tolerance)
