"""Random operators draw as torchvision's, timm's and Keras's do.

Each test compares results, and has a control: a near miss, which it must tell apart.
"""

import random

import numpy as np
import pytest
from helpers import difference, draws, picture
from PIL import Image
from scipy import ndimage, spatial, stats
from scipy.sparse.csgraph import connected_components

import feedline as fl

pytestmark = pytest.mark.frameworks

COUNT = 2000
IMAGE = ndimage.gaussian_filter(picture(30, 42, 3), (0.7, 0.7, 0)) // 5 * 4 + 20


@pytest.fixture
def v2():
    import torch
    from torchvision.transforms import v2

    torch.manual_seed(0)
    return v2


def ours(op, count=COUNT):
    return draws([fl.Stack(), op], IMAGE, count)["image"]


def on_pillow(transform, count=COUNT):
    image = Image.fromarray(IMAGE)
    return np.stack([transform(image) for _ in range(count)])


def on_tensors(transform):
    import torch

    image = torch.from_numpy(IMAGE).permute(2, 0, 1)
    return np.stack([transform(image).permute(1, 2, 0) for _ in range(COUNT)])


def features(images):
    """The mean of each channel in each ninth, the spread of the colours, and the sharpness."""
    images = images.astype(float)
    blocks = images.reshape(len(images), 3, 10, 3, 14, 3).mean((2, 4)).reshape(len(images), -1)
    edges = [np.abs(np.diff(images, axis=axis)).mean((1, 2, 3)) * 4 for axis in (1, 2)]
    return [*blocks.T, *edges, images.std(-1).mean((1, 2)), images.std((1, 2, 3))]


def follow_one_distribution(a, b):
    """A Kolmogorov-Smirnov test of each feature, which forgives half a level of rounding."""

    def excess(x, y):
        x, y = np.sort(x), np.sort(y)
        return (
            (np.searchsorted(x, x, "right") - np.searchsorted(y, x + 0.5, "right")) / COUNT
        ).max()

    pairs = zip(features(a), features(b), strict=True)
    return max(max(excess(x, y), excess(y, x)) for x, y in pairs) < 0.07  # p is about 0.0001.


def have_the_same_outcomes(a, b):
    """For a policy with few outcomes: each is about as frequent on both sides."""
    numbers = {}
    which = [numbers.setdefault(image.tobytes(), len(numbers)) for image in (*a, *b)]
    distinct = [np.frombuffer(content, np.uint8) for content in numbers]
    # Where a shear puts a whole row on a tie between two pixels, either is right.
    near = spatial.distance.cdist(distinct, distinct, "cityblock") < 2 * IMAGE.size
    outcome = connected_components(near)[1][which]
    counts = np.stack(
        [np.bincount(side, minlength=outcome.max() + 1) for side in np.split(outcome, 2)]
    )
    return all(stats.binomtest(int(x), int(x + y)).pvalue > 1e-4 for x, y in counts.T)


@pytest.mark.parametrize(
    ("name", "arguments", "near_miss", "run"),
    [
        ("RandomRotation", ((-10, 40),), ((-10, 30),), on_pillow),
        ("RandomAffine", (0, (0.1, 0.3)), (0, (0.3, 0.1)), on_pillow),
        ("RandomAffine", (9, None, (0.6, 1.2), (0, 30)), (9, None, (0.6, 1.2), 30), on_pillow),
        ("RandomPerspective", (0.6, 0.8, 0), (0.45, 0.8, 0), on_pillow),
        ("ColorJitter", (0.4, 0.4, 0.4, 0.1), (0.3, 0.4, 0.4, 0.05), on_tensors),
        ("ColorJitter", (0, 1.5, (0.2, 0.9)), (0, 1.0, (0.2, 0.9)), on_pillow),
        ("GaussianBlur", ((5, 9),), ((5, 9), (0.1, 1.5)), on_tensors),
        ("RandomErasing", (0.7, (0.1, 0.6), (0.2, 1)), (0.7, (0.1, 0.6), (1, 5)), on_tensors),
        ("RandomGrayscale", (0.3,), (0.4,), on_pillow),
        ("RandomSolarize", (128, 0.2), (128, 0.3), on_pillow),
        ("RandAugment", (3, 15), (2, 15), on_pillow),
        ("TrivialAugmentWide", (), (2,), on_pillow),
    ],
)
def test_parameters_are_torchvisions(v2, name, arguments, near_miss, run):
    theirs = run(getattr(v2, name)(*arguments))
    assert follow_one_distribution(ours(getattr(fl, name)(*arguments)), theirs)
    assert not follow_one_distribution(ours(getattr(fl, name)(*near_miss)), theirs)


@pytest.mark.parametrize(
    ("name", "arguments", "near_miss"),
    [
        ("RandAugment", (1, 11), (1, 13)),
        ("TrivialAugmentWide", (4,), (5,)),
        ("AutoAugment", ("imagenet",), ("svhn",)),
        ("AutoAugment", ("cifar10",), ("imagenet",)),
        ("AutoAugment", ("svhn",), ("cifar10",)),
    ],
)
def test_policies_have_torchvisions_outcomes(v2, name, arguments, near_miss):
    given = [v2.AutoAugmentPolicy(a) if isinstance(a, str) else a for a in arguments]
    theirs = on_pillow(getattr(v2, name)(*given), 4000)
    assert have_the_same_outcomes(ours(getattr(fl, name)(*given), 4000), theirs)
    assert not have_the_same_outcomes(ours(getattr(fl, name)(*near_miss), 4000), theirs)


def timms(config, count):
    from timm.data.auto_augment import rand_augment_transform

    random.seed(0)
    np.random.seed(0)
    return on_pillow(rand_augment_transform(config, {"interpolation": Image.NEAREST}), count)


@pytest.mark.parametrize(
    ("config", "near_miss"),
    [
        ("rand-m7-n1-inc1", "rand-m7-n1-inc0"),
        ("rand-m3-n1-p0.9", "rand-m4-n1-p0.9"),
        ("rand-m13-mmax20-n1-inc1", "rand-m13-n1-inc1"),
        ("rand-m7-n1-tweights", "rand-m7-n1-inc1"),
        ("rand-m6-n1-t3a", "rand-m6-n1-t3aw"),
        ("rand-m6-n1-t3aw", "rand-m6-n1-t3a"),
    ],
)
def test_timms_strings_have_its_outcomes(config, near_miss):
    theirs = timms(config, 4000)
    assert have_the_same_outcomes(ours(fl.TimmRandAugment(config, "nearest"), 4000), theirs)
    assert not have_the_same_outcomes(ours(fl.TimmRandAugment(near_miss, "nearest"), 4000), theirs)


@pytest.mark.parametrize(
    ("config", "near_miss"),
    [
        ("rand-m9-mstd0.5-inc1", "rand-m9-mstd0.5-inc1-n3"),
        ("rand-m3-mstd4-n1-p1-t3a", "rand-m3-mstd1-n1-p1-t3a"),
        ("rand-m9-mstd101-p1-inc1", "rand-m9-p1-inc1"),
    ],
)
def test_timms_noise_on_the_magnitude(config, near_miss):
    theirs = timms(config, COUNT)
    assert follow_one_distribution(ours(fl.TimmRandAugment(config, "nearest")), theirs)
    assert not follow_one_distribution(ours(fl.TimmRandAugment(near_miss, "nearest")), theirs)


def test_zoom_is_keras(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    import keras

    def theirs(*factors, count=COUNT):
        images = np.repeat(IMAGE[None].astype(np.float32), count, 0)
        return keras.ops.convert_to_numpy(keras.layers.RandomZoom(*factors, seed=0)(images))

    for factors in [(0.3,), ((-0.4, 0.1), (0, 0.5))]:
        assert follow_one_distribution(ours(fl.RandomZoom(*factors)), theirs(*factors))
    assert not follow_one_distribution(ours(fl.RandomZoom(0.2)), theirs(0.3))
    error = difference(ours(fl.RandomZoom((0.4, 0.4)), 1)[0], theirs((0.4, 0.4), count=1)[0])
    assert np.abs(error).max() < 0.6


def test_cutmix_boxes_are_torchvisions(v2):
    import torch

    samples = [{"image": np.zeros((20, 30), np.uint8), "label": i % 2} for i in range(2 * COUNT)]

    def shares(alpha):
        loader = fl.Loader(
            samples, [fl.Stack(), fl.CutMix(alpha=alpha, num_classes=2)], batch_size=2
        )
        return np.round([float(batch["label"][0, 0]) for batch in loader], 5)

    mix = v2.CutMix(alpha=0.5, num_classes=2)
    theirs = [mix(torch.zeros(2, 1, 20, 30), torch.arange(2))[1][0, 0].item() for _ in range(COUNT)]
    assert stats.ks_2samp(shares(0.5), np.round(theirs, 5)).pvalue > 0.001
    assert stats.ks_2samp(shares(1), np.round(theirs, 5)).pvalue < 0.001
