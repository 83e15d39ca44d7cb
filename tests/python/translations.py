"""Comparisons between a library's transform and its translation."""

import random

import numpy as np
from helpers import apply, draws, picture
from PIL import Image

import feedline as fl

# Odd and even, small and large. Scaled to the tests' sizes, some have sides that end in a half.
SIZES = [(37, 50), (64, 64), (51, 20), (9, 14), (333, 500), (75, 48), (45, 96), (35, 33)]


def on_pillow(transform):
    return lambda image: np.asarray(transform(Image.fromarray(image)))


def assert_same_pixels(transform, oracle, tolerance, sizes=SIZES):
    steps = fl.from_torchvision(transform)
    for size in sizes:
        image = picture(*size)
        ours, theirs = apply(steps, image), oracle(image)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert np.abs(ours.astype(float) - theirs).max() <= tolerance + 1e-5


def assert_same_distribution(transform, oracle, statistics, image=None, count=600):
    """Compares each of the numbers that `statistics` gives for a result, over many draws."""
    import torch
    from scipy.stats import ks_2samp

    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    image = picture(30, 41) if image is None else image
    ours = draws(fl.from_torchvision(transform), {"image": image}, count)["image"]
    theirs = [oracle(image) for _ in range(count)]
    assert (ours[0].ndim, ours[0].dtype) == (theirs[0].ndim, theirs[0].dtype)
    columns = [np.array([statistics(x) for x in side], float).T for side in (ours, theirs)]
    for a, b in zip(*columns, strict=True):
        assert ks_2samp(a, b, method="asymp").pvalue > 1e-3


def ramps(height=60, width=80):
    """Returns an image whose red is the row and whose green is the column, times three."""
    y, x = np.mgrid[:height, :width] * 3
    return np.stack([y, x, np.full_like(y, 200)], -1).astype(np.uint8)


def corners(image):
    """Tells which part of `ramps` an HWC image shows, coarsely enough to hide rounding."""
    return (image[[0, -1], [0, -1], :2].ravel().astype(int) + 4) // 12


def moments(image):
    """Describes a normalized CHW image, coarsely enough to hide rounding."""
    return np.round([*image.mean((1, 2)), image.std(), image[:, :4, :4].mean()], 1)
