"""The operators against Pillow and NumPy. test_torchvision.py holds them to torchvision."""

import inspect
import pickle

import ml_dtypes
import numpy as np
import pytest
from helpers import MEAN, STD, apply, encode, picture, pillow
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import feedline as fl

FILTERS = {name: Image.Resampling[name.upper()] for name in ("bilinear", "bicubic", "lanczos")}


def pillow_resize(image, size, filter):
    return np.asarray(Image.fromarray(image).resize(size[::-1], filter))


def random_sizes(count):
    return np.random.default_rng(0).integers(1, 300, (count, 2, 2)).tolist()


@pytest.mark.parametrize("name", FILTERS)
def test_resize_is_pillows_across_then_down(name):
    rng = np.random.default_rng(1)
    differences = []
    for before, after in [*random_sizes(40), [[1, 1], [7, 9]], [[1500, 2100], [30, 20]]]:
        for image in (picture(*before), rng.integers(0, 256, (*before, 3), np.uint8)):
            ours = apply([fl.Resize(after, name)], image).astype(int)
            across = pillow_resize(image, (before[0], after[1]), FILTERS[name])
            differences.append((ours - pillow_resize(across, after, FILTERS[name])).ravel())
    difference = np.concatenate(differences)
    assert np.abs(difference).max() <= 2
    assert np.abs(difference).mean() < 0.05
    assert abs(difference.mean()) < 0.01


@pytest.mark.parametrize("name", ["bilinear", "bicubic"])
def test_resize_is_close_to_pillow_on_photos_without_bias(data, name):
    rng = np.random.default_rng(0)
    biases = []
    for path in sorted((data / "photos").glob("*/*"))[::5]:
        image, size = pillow(path.read_bytes()), rng.integers(100, 600, 2).tolist()
        ours = apply([fl.Resize(size, name)], image).astype(int)
        difference = ours - pillow_resize(image, size, FILTERS[name])
        assert name != "bilinear" or np.abs(difference).max() <= 2
        assert np.abs(difference).mean() < 0.3
        biases.append(difference.mean())
    assert abs(np.mean(biases)) < 0.01


def test_nearest_is_pillows():
    for before, after in [*random_sizes(150), [[448, 100], [224, 30]]]:
        image = picture(*before)
        ours = apply([fl.Resize(after, Image.Resampling.NEAREST)], image)
        assert_array_equal(ours, pillow_resize(image, after, Image.Resampling.NEAREST))


@pytest.mark.parametrize("name", FILTERS)
def test_a_flat_image_stays_flat(name):
    for value in (1, 128, 255):
        assert (
            apply([fl.Resize((3, 50), name)], np.full((4000, 7, 1), value, np.uint8)) == value
        ).all()


def test_floats_resize_as_in_pillow():
    image = np.random.default_rng(0).random((40, 50), np.float32)
    ours = apply([fl.Resize((17, 80), "bicubic")], image)
    assert_allclose(ours, pillow_resize(image, (17, 80), FILTERS["bicubic"]), atol=1e-6)


@pytest.mark.parametrize(
    ("op", "before", "after"),
    [
        (fl.Resize(256), (333, 500), (256, 384)),
        (fl.Resize(256), (500, 334), (383, 256)),  # 383.2
        (fl.Resize(100), (30, 50), (100, 166)),  # 166.7: truncated, not rounded
        (fl.Resize([100], max_size=120), (30, 50), (72, 120)),
        (fl.Resize(None, max_size=20), (30, 50), (12, 20)),
    ],
)
def test_resize_keeps_the_aspect_ratio(op, before, after):
    assert apply([op], picture(*before)).shape[:2] == after


@pytest.mark.parametrize(("extent", "offset"), [(5, 0), (7, 2), (9, 2), (11, 4), (8, 2)])
def test_center_crop_rounds_half_to_even(extent, offset):
    image = picture(extent, extent)
    assert_array_equal(apply([fl.CenterCrop(4)], image), image[offset:, offset:][:4, :4])


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
@pytest.mark.parametrize("shape", [(9, 12), (2, 3), (1, 1)])
def test_pad_is_numpys(mode, shape):
    image = picture(*shape)
    ours = apply([fl.Pad((1, 2, 7, 4), padding_mode=mode)], image)
    assert_array_equal(ours, np.pad(image, [(2, 4), (1, 7), (0, 0)], mode))


def test_flips_happen_at_their_rate():
    image = picture(4, 6)
    for op, axis in ((fl.RandomHorizontalFlip, 1), (fl.RandomVerticalFlip, 0)):
        assert_array_equal(apply([op(p=0)], image), image)
        assert_array_equal(apply([op(p=1)], image), np.flip(image, axis))
        (batch,) = fl.Loader([image] * 2000, [op(p=0.3)], batch_size=2000)
        assert 520 < sum(not np.array_equal(out, image) for out in batch["image"]) < 680


def test_random_crop_reaches_every_place_evenly():
    grid = np.arange(20, dtype=np.uint8).reshape(4, 5)
    (batch,) = fl.Loader([grid] * 2400, [fl.RandomCrop(2)], batch_size=2400)
    corners, counts = np.unique(batch["image"][:, 0, 0], return_counts=True)
    assert_array_equal(corners, grid[:3, :4].ravel())
    assert 150 < counts.min() <= counts.max() < 250


@pytest.mark.parametrize("layout", ["CHW", "HWC"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_to_tensor_and_normalize_are_exact(dtype, layout):
    image = np.arange(256, dtype=np.uint8).repeat(3).reshape(4, 64, 3)
    axes = (2, 0, 1) if layout == "CHW" else (0, 1, 2)
    unit = (image.astype(np.float32) / 255).astype(dtype)
    normal = ((unit.astype(np.float32) - np.float32(MEAN)) / np.float32(STD)).astype(dtype)
    for ops, expected in (([], unit), ([fl.Normalize(MEAN, STD)], normal)):
        ours = apply([fl.ToTensor(dtype, layout), *ops], image)
        assert (ours.dtype, ours.tobytes()) == (dtype, expected.transpose(axes).tobytes())


def test_to_tensor_leaves_uint8_as_it_is():
    image = picture(5, 7)
    assert_array_equal(apply([fl.ToTensor("uint8")], image), image.transpose(2, 0, 1), strict=True)


def test_a_mask_moves_with_its_image_and_keeps_its_values():
    mask = np.random.default_rng(0).choice([3, 200], (30, 40))
    sample = {"image": mask.astype(np.uint8), "mask": mask}
    ops = [
        fl.Pad(5, fill={"image": 9, "mask": 9}),
        fl.RandomResizedCrop(16, interpolation="nearest"),
        fl.RandomHorizontalFlip(),
        fl.ToTensor(),
    ]
    (batch,) = fl.Loader([sample] * 8, ops, batch_size=8)
    assert_array_equal(batch["mask"], (batch["image"][:, 0] * 255).round().astype(int), strict=True)
    (batch,) = fl.Loader([sample], [fl.Resize((11, 13))], batch_size=1)
    assert set(np.unique(batch["mask"])) == {3, 200}


def test_field_narrows_an_operator():
    sample = {"image": picture(8, 8), "depth": picture(6, 6)}
    (batch,) = fl.Loader([sample], [fl.CenterCrop(2, field="depth")], batch_size=1)
    assert (batch["image"][0].shape, batch["depth"].shape) == ((8, 8, 3), (1, 2, 2, 3))


def test_a_mask_by_another_name_is_not_left_behind_silently():
    pairs = [(picture(9, 12), np.zeros((9, 12), int))]
    with pytest.raises(fl.DataError, match='"label" has the image\'s size'):
        list(fl.Loader(pairs, [fl.RandomHorizontalFlip()], batch_size=1))
    assert len(list(fl.Loader(pairs, [fl.RandomHorizontalFlip(field="image")], batch_size=1))) == 1


def test_a_decoded_mask_is_a_mask():
    mask = np.random.default_rng(0).choice([0, 20], (30, 40)).astype(np.uint8)
    sample = {"image": picture(30, 40), "mask": encode(mask, "PNG")}
    ops = [fl.DecodeImage("L", field="mask"), fl.Resize((17, 17)), fl.ToTensor()]
    (batch,) = fl.Loader([sample], ops, batch_size=1)
    assert_array_equal(np.unique(batch["mask"]), np.uint8([0, 20]), strict=True)


def test_an_image_in_the_other_layout_is_refused():
    with pytest.raises(fl.DataError, match=r"\(3, 40, 50\) must be HWC"):
        apply([fl.CenterCrop(8)], np.zeros((3, 40, 50), np.uint8))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fl.Resize(0), "Resize: size must be .* got 0"),
        (lambda: fl.Resize((1, 2, 3)), r"Resize: size .* got \[1, 2, 3\]"),
        (lambda: fl.Resize(22.5), "Resize: size .* got 22.5"),
        (lambda: fl.Resize(True), "Resize: size .* got True"),
        (lambda: fl.Resize(224, 224), "Resize: interpolation .* got 224"),
        (lambda: fl.Resize(8, "cubic"), 'interpolation .*"bicubic".* got "cubic"'),
        (lambda: fl.Resize(8, max_size=8), "max_size must be larger than size"),
        (lambda: fl.Resize(), "Resize: the argument size is missing"),
        (lambda: fl.Resize(8, interpolaton=2), 'did you mean "interpolation"'),
        (lambda: fl.CenterCrop(3, 4), "CenterCrop: got 2 positional"),
        (lambda: fl.CenterCrop(object()), "CenterCrop: size must be"),
        (lambda: fl.RandomResizedCrop(8, scale=(1, 0.1)), r"scale .* got \[1, 0.1\]"),
        (lambda: fl.RandomResizedCrop(8, ratio=(0, 1)), "ratio must be"),
        (lambda: fl.RandomHorizontalFlip(float("nan")), "p must be .* got nan"),
        (lambda: fl.Pad((1, 2, 3)), "Pad: padding"),
        (lambda: fl.ToTensor("int8"), "ToTensor: dtype"),
        (lambda: fl.Normalize(0, 0), "Normalize: std"),
        (lambda: fl.Normalize((0, 0), (1, 1, 1)), "as long as mean"),
        (lambda: fl.DecodeImage("HSV"), "DecodeImage: mode"),
        (lambda: fl.Map(3), "Map: fn"),
        (lambda: fl.Map(lambda image, rng: image), "two with rng=True"),
    ],
)
def test_a_bad_argument_is_named(make, message):
    with pytest.raises(fl.ConfigError, match=message):
        make()


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        ([fl.Resize(8)], "put DecodeImage"),
        ([fl.DecodeImage(), fl.DecodeImage()], "already decoded"),
        ([fl.DecodeImage(), fl.Normalize(MEAN, STD)], "put ToTensor"),
        ([fl.DecodeImage("L"), fl.ToTensor(), fl.Normalize(MEAN, STD)], "3 values.*1 channels"),
        ([fl.DecodeImage(), fl.Resize((8, 8)), fl.RandomCrop(9)], "pad_if_needed"),
        ([fl.DecodeImage(), fl.Resize(200), fl.RandomCrop(224)], "a side of 200"),
        ([fl.DecodeImage(), fl.Pad(1, fill=300)], "fill must be from 0 to 255"),
        ([fl.DecodeImage(field="picture")], 'no field "picture"'),
        ([fl.Map(abs, "label"), fl.ToTensor()], "put DecodeImage"),
        ([fl.DecodeImage], r"write DecodeImage\(\)"),
        ([abs], "Map"),
    ],
)
def test_a_pipeline_that_cannot_work_fails_at_construction(folder, ops, message):
    with pytest.raises(fl.ConfigError, match=message):
        fl.Loader(fl.ImageFolder(folder), ops, batch_size=1)


def test_an_image_too_small_for_a_crop_is_a_bad_sample():
    with pytest.raises(fl.DataError, match="does not fit"):
        apply([fl.DecodeImage(), fl.RandomCrop(20)], encode(picture(10, 30)))


def test_operators_print_pickle_and_show_their_signature():
    op = fl.RandomCrop(np.int64(4), padding_mode="edge")
    assert repr(pickle.loads(pickle.dumps(op))) == "RandomCrop(size=4, padding_mode='edge')"
    assert inspect.signature(fl.RandomResizedCrop).parameters["scale"].default == (0.08, 1.0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fl.CenterCrop(8, rounding="up"), "rounding must be"),
        (lambda: fl.Resize(8, fit="around"), "fit must be"),
        (lambda: fl.Resize(8, max_size=9, fit="inside"), "max_size must be None"),
        (lambda: fl.Resize(None, fit="inside"), "size must be"),
        (lambda: fl.RandomBrightnessContrast((0, 2)), "brightness_limit must be"),
    ],
)
def test_bad_roundings_fits_and_limits(make, message):
    with pytest.raises(fl.ConfigError, match=message):
        make()
