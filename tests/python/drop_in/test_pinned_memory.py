"""pin_memory=True on both loaders. Without a GPU, a stand-in takes the place of the allocator."""

import gc
import threading
import weakref

import pytest
import torch
from helpers import AUGMENT, numbers, wait_until
from torch_helpers import TorchLoader, assert_same, exact_recipe
from torchvision import datasets

import feedline as fl


class Allocator:
    def __init__(self):
        self.storages = weakref.WeakSet()
        self.copied = []
        self.devices = threading.local()
        self._empty = torch.empty

    def empty(self, *shape, pin_memory=False, **options):
        tensor = self._empty(*shape, **options)
        if pin_memory:
            assert self.devices.current == 3
            self.storages.add(tensor.untyped_storage())
        return tensor

    def is_pinned(self, tensor):
        return tensor.untyped_storage() in self.storages

    def pin(self, tensor):
        if self.is_pinned(tensor):
            return tensor
        self.copied.append(tensor.ndim)
        tensor = tensor.clone()
        self.storages.add(tensor.untyped_storage())
        return tensor


@pytest.fixture
def allocator(monkeypatch):
    made = Allocator()
    monkeypatch.setattr(torch, "empty", made.empty)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor, *_: made.pin(tensor))
    accelerator = {
        "is_available": lambda: True,
        "current_accelerator": lambda *_: torch.device("cuda"),
        "current_device_index": lambda: 3,
        "set_device_index": lambda index: setattr(made.devices, "current", index),
    }
    for name, function in accelerator.items():
        monkeypatch.setattr(torch.accelerator, name, function)
    return made


def check(batches, expected, allocator):
    """Checks that the images were built in the allocator's own storages, which are then freed."""
    assert_same(batches, expected)
    assert all(allocator.is_pinned(tensor) for batch in batches for tensor in batch)
    assert set(allocator.copied) <= {1}
    batches.clear()
    gc.collect()
    wait_until(lambda: not allocator.storages)


@pytest.mark.parametrize("workers", [1, 2])
def test_data_loader(folder, allocator, workers):
    dataset = datasets.ImageFolder(folder, exact_recipe())
    batches = list(fl.DataLoader(dataset, 5, num_workers=workers, pin_memory=True))
    check(batches, list(TorchLoader(dataset, 5)), allocator)


def test_loader(folder, allocator):
    ops = [*AUGMENT, fl.ToTensor("bfloat16")]
    settings = {"batch_size": 5, "framework": "torch", "fields": ("image", "index")}
    plain = fl.Loader(fl.ImageFolder(folder), ops, **settings)
    with fl.Loader.from_spec(plain.replace(pin_memory=True).spec()) as loader:
        batches = list(loader)
    check(batches, list(plain), allocator)


def test_lists_of_images_are_pinned_too(folder, allocator):
    source = fl.ImageFolder(folder)
    loader = fl.Loader(source, [fl.DecodeImage()], batch_size=2, framework="torch", pin_memory=True)
    with loader:
        assert all(map(allocator.is_pinned, loader.peek()["image"]))


def test_without_an_accelerator_it_warns_and_loads(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: False)
    loader = fl.Loader(numbers(4), batch_size=2, framework="torch", pin_memory=True)
    with pytest.warns(UserWarning, match="no accelerator") as caught:
        assert len(list(loader)) == 2
    assert [warning.filename for warning in caught] == [__file__]


def test_other_frameworks_are_refused():
    with pytest.raises(fl.ConfigError, match='pin_memory needs framework="torch"'):
        fl.Loader(numbers(4), batch_size=2, pin_memory=True)
