"""fl.Dataset, in PyTorch's own DataLoader and in ours."""

import pickle

import numpy as np
import pytest
import torch
from helpers import make_folder, numbers, write
from torch.utils import data
from torch_helpers import TOLERANCE, TorchLoader, assert_same, to_floats
from torchvision import datasets, transforms

import feedline as fl

RANDOM = [fl.DecodeImage(), fl.RandomResizedCrop(16), fl.RandomHorizontalFlip(), fl.ToTensor()]


@pytest.mark.parametrize("kind", [TorchLoader, fl.DataLoader])
@pytest.mark.parametrize("workers", [0, 2])
def test_it_gives_what_torchvision_does(folder, kind, workers):
    recipe = transforms.Compose([transforms.Resize(200), transforms.CenterCrop(160), *to_floats()])
    ops = [fl.DecodeImage(), *fl.from_torchvision(recipe)]
    ours = fl.Dataset(fl.ImageFolder(folder), ops, fields=("image", "label"))
    theirs = datasets.ImageFolder(folder, recipe)
    assert ours.classes == theirs.classes
    assert_same([ours[3], ours[-1]], [theirs[3], theirs[-1]], TOLERANCE)
    for collate_fn in None, list, lambda items: torch.stack([image for image, _ in items]) * 1:
        settings = {"batch_size": 4, "num_workers": workers, "collate_fn": collate_fn}
        assert_same(list(kind(ours, **settings)), list(TorchLoader(theirs, **settings)), TOLERANCE)


def test_stacking_twice_in_a_worker_gives_two_tensors(folder):
    def collate(items):
        first, second = (torch.stack([item["image"] for item in items]) for _ in range(2))
        return first.zero_(), second

    dataset = fl.Dataset(fl.ImageFolder(folder), [RANDOM[0], fl.Resize((160, 160)), fl.ToTensor()])
    for first, second in TorchLoader(dataset, 4, num_workers=1, collate_fn=collate):
        assert second.any()
        assert not first.any()


def test_it_draws_from_torchs_generator(folder):
    dataset = fl.Dataset(fl.ImageFolder(folder), RANDOM)
    torch.manual_seed(0)
    together = dataset.__getitems__([2, 2, 5])
    assert not torch.equal(together[0]["image"], together[1]["image"])
    torch.manual_seed(0)
    assert_same([dataset[2], dataset[2], pickle.loads(pickle.dumps(dataset))[5]], list(together))
    for workers in 0, 2:
        loader = TorchLoader(dataset, 2, sampler=[0] * 4, num_workers=workers)
        images = {x.numpy().tobytes() for _ in range(2) for b in loader for x in b["image"]}
        assert len(images) == 8


def test_without_random_steps_it_draws_nothing(folder):
    state = torch.get_rng_state()
    fl.Dataset(fl.ImageFolder(folder), [fl.DecodeImage(), fl.CenterCrop(8)])[0]
    assert_same(torch.get_rng_state(), state)


def test_samples_may_differ_in_shape_and_hold_any_field():
    rows = [{"tokens": np.arange(i), "name": f"row {i}", "weight": i / 2} for i in range(1, 4)]
    dataset = fl.Dataset(rows, [fl.Map(lambda tokens: tokens + 1, "tokens")])
    expected = [row | {"tokens": torch.from_numpy(row["tokens"] + 1)} for row in rows]
    assert_same(list(dataset.__getitems__([0, 1, 2])), expected)
    assert fl.Dataset(rows, fields=("index", "name"))[-1] == (2, "row 3")
    assert len(list(dataset)) == 3


def test_subsets_and_concatenations_run_on_threads(folder):
    dataset = fl.Dataset(fl.ImageFolder(folder), RANDOM, fields=["index"])
    both = data.ConcatDataset([data.Subset(dataset, [7, 3]), dataset])
    loader = fl.DataLoader(both, 4, num_workers=2)
    assert "on threads" in loader.explain()
    assert next(iter(loader))[0].tolist() == [7, 3, 0, 1]


@pytest.mark.parametrize("kind", [TorchLoader, fl.DataLoader])
def test_a_bad_sample_is_named(tmp_path, kind):
    write(tmp_path / "class0" / "bad.jpg", b"nothing")
    with pytest.raises(fl.DataError, match=r"bad\.jpg"):
        list(kind(fl.Dataset(fl.ImageFolder(make_folder(tmp_path, 5)), RANDOM), 4))


def test_an_error_in_python_code_is_the_cause():
    with pytest.raises(fl.DataError) as raised:
        fl.Dataset(numbers(2), [fl.Map(lambda number: 1 // number, "number")])[0]
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    ("ops", "fields", "message"),
    [
        ([*RANDOM, fl.MixUp(num_classes=3)], None, "MixUp works on whole batches"),
        ([fl.On("cuda", RANDOM)], None, "it runs on the CPU"),
        ([fl.Resize(8)], None, "DecodeImage"),
        (RANDOM, ("picture",), 'fields has "picture"'),
        (RANDOM, "image", "must be a tuple of names"),
    ],
)
def test_bad_arguments_are_refused_at_once(folder, ops, fields, message):
    with pytest.raises(fl.ConfigError, match=message):
        fl.Dataset(fl.ImageFolder(folder), ops, fields=fields)


@pytest.mark.parametrize("kind", [TorchLoader, fl.DataLoader])
def test_a_subclass_keeps_its_own_items(kind):
    class Shifted(fl.Dataset):
        def __getitem__(self, index):
            return super().__getitem__(index)["number"] + 100

    assert next(iter(kind(Shifted(numbers(2)), 2))).tolist() == [100, 101]
