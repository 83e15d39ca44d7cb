"""Datasets and comparisons for the tests of the drop-in loader."""

import contextlib
import random
from collections.abc import Mapping
from unittest import mock

import numpy as np
import torch
from helpers import MEAN, STD, picture
from PIL import Image, ImageFile
from torchvision import datasets, transforms

import feedline as fl

TorchLoader = torch.utils.data.DataLoader
# Two levels of 255, which is the tolerance of a bilinear resize, after normalizing.
TOLERANCE = 2.01 / 255 / min(STD)


def to_floats(tv=transforms):
    return [tv.ToTensor(), tv.Normalize(MEAN, STD)]


def exact_recipe():
    """The engine computes these steps exactly."""
    return transforms.Compose([transforms.CenterCrop(24), *to_floats()])


def training_recipe():
    crop = [transforms.RandomResizedCrop(24), transforms.RandomHorizontalFlip()]
    return transforms.Compose([*crop, *to_floats()])


class Photos(torch.utils.data.Dataset):
    """The dataset that people write."""

    def __init__(self, root, transform, converts=True):
        self.paths = sorted(root.rglob("*.*"))
        self.transform, self.converts = transform, converts

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        image = Image.open(self.paths[index])
        return self.transform(image.convert("RGB") if self.converts else image), index


def in_memory(kind, transform, count=20):
    """Returns torchvision's CIFAR10 or MNIST with made-up contents, laid out as they load them."""
    dataset = object.__new__(kind)
    dataset.transform, dataset.target_transform, dataset.root = transform, None, None
    if issubclass(kind, datasets.MNIST):
        dataset.data = torch.from_numpy(
            np.stack([picture(28, 28, i)[..., 0] for i in range(count)])
        )
        dataset.targets = torch.arange(count) % 10
    else:
        planes = np.stack([picture(32, 32, i).transpose(2, 0, 1) for i in range(count)])
        dataset.data = np.ascontiguousarray(planes).transpose(0, 2, 3, 1)
        dataset.targets = [i % 10 for i in range(count)]
    return dataset


def seed_all(seed):
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)


def assert_same(ours, theirs, tolerance=0):
    """Compares two batches of any structure, with their types."""
    assert type(ours) is type(theirs)
    if isinstance(theirs, torch.Tensor):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        is_image = theirs.ndim >= 3
        torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance if is_image else 0)
    elif isinstance(theirs, np.ndarray | Image.Image):
        assert getattr(ours, "mode", None) == getattr(theirs, "mode", None)
        assert_same(torch.tensor(np.array(ours)), torch.tensor(np.array(theirs)), tolerance)
    elif isinstance(theirs, Mapping):
        assert list(ours) == list(theirs)
        assert_same(list(ours.values()), list(theirs.values()), tolerance)
    elif isinstance(theirs, list | tuple):
        for a, b in zip(ours, theirs, strict=True):
            assert_same(a, b, tolerance)
    else:
        assert ours == theirs


def assert_like_torch(dataset, tolerance=0, has_bad_files=False, **settings):
    """Runs both loaders from the same state of the generators, and returns ours."""
    settings = {"batch_size": 5} | settings
    loader = fl.DataLoader(dataset, **settings)
    seed_all(1)
    # Making a batch again without lifting would hide a fault, so only a bad file may cause it.
    no_retry = mock.patch("feedline.lifting.dataset.is_late_error", return_value=False)
    with contextlib.nullcontext() if has_bad_files else no_retry:
        ours = list(loader)
    seed_all(1)
    assert_same(ours, list(TorchLoader(dataset, **settings)), tolerance)
    return loader


@contextlib.contextmanager
def pillow_forbidden(*, decoding=True):
    """Makes Pillow fail if it resizes or decodes, even in workers that are forked meanwhile."""
    refuse = mock.Mock(side_effect=AssertionError("Pillow did the work"))
    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.object(Image.Image, "resize", refuse))
        if decoding:
            patches.enter_context(mock.patch.object(ImageFile.ImageFile, "load", refuse))
        yield


def run_natively(loader, **what):
    """Runs an epoch in which Pillow must not do the work."""
    if isinstance(loader, fl.DataLoader):
        loader.explain()  # This tries the transform once, on a blank image.
    with pillow_forbidden(**what):
        return list(loader)
