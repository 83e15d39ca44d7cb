"""fl.DataLoader means what PyTorch's DataLoader does."""

import collections
import copy
import gc
import inspect
import os
import pickle
import random
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import make_folder, run_python, status, wait_until
from torch.utils import data
from torch_helpers import (
    TOLERANCE,
    Photos,
    TorchLoader,
    assert_like_torch,
    assert_same,
    exact_recipe,
    in_memory,
    run_natively,
    seed_all,
    training_recipe,
)
from torchvision import datasets, transforms

import feedline as fl

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

Pair = collections.namedtuple("Pair", ["first", "second"])
SHAPES = [
    lambda i, x: x,
    lambda i, x: (x, i, f"name {i}"),
    lambda i, x: [x, [i, i / 2]],
    lambda i, x: {"x": x, "meta": {"number": np.int16(i), "row": np.arange(3) * i}},
    lambda i, x: Pair(x, (i % 2 == 0, torch.rand(2), random.random())),
]


class Shaped(data.Dataset):
    def __init__(self, pairs, shape):
        self.pairs, self.shape = pairs, shape

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, index):
        return self.shape(int(index), self.pairs[index][0])


class Stream(data.IterableDataset):
    def __init__(self, root, shape):
        self.photos, self.shape = Photos(root, exact_recipe()), shape

    def __iter__(self):
        worker = data.get_worker_info()
        start, step = (worker.id, worker.num_workers) if worker else (0, 1)
        for index in range(start, len(self.photos), step):
            yield self.shape(index, self.photos[index][0])


def random_dataset(dice, folder):
    def known():
        return dice.choice(
            [
                datasets.ImageFolder(folder, exact_recipe()),
                datasets.ImageFolder(folder, exact_recipe(), lambda label: label * 2),
                in_memory(datasets.CIFAR10, exact_recipe()),
            ]
        )

    shape = dice.choice(SHAPES)
    return dice.choice(
        [
            known(),
            known(),
            data.Subset(known(), torch.tensor(dice.sample(range(-20, 20), 13))),
            data.ConcatDataset([known(), data.Subset(known(), range(3, 12))]),
            data.ConcatDataset([known(), Photos(folder, exact_recipe())]),
            Shaped(known(), shape),
            Shaped(Photos(folder, exact_recipe(), converts=False), shape),
            Shaped(data.TensorDataset(torch.arange(34.0).view(17, 2)), shape),
            Stream(folder, shape),
        ]
    )


def random_settings(dice, dataset):
    """Samplers have state, so each loader needs its own call."""
    generator = dice.choice([None, torch.Generator().manual_seed(dice.randrange(100))])
    settings = {"generator": generator, "num_workers": dice.choice([0, 0, 1, 2, 3])}
    if settings["num_workers"]:
        settings["persistent_workers"] = dice.random() < 0.4
        settings["prefetch_factor"] = dice.choice([None, 1, 3])
        settings["worker_init_fn"] = dice.choice([None, None, None, random.seed])
    settings["collate_fn"] = dice.choice([None, None, None, lambda items: (len(items), items[-1])])
    batching = {"batch_size": dice.choice([1, 3, 8, 50]), "drop_last": dice.random() < 0.3}
    if dice.random() < 0.1:
        batching, settings["collate_fn"] = {"batch_size": None}, None
    if isinstance(dataset, data.IterableDataset):
        return settings | batching
    size = len(dataset)
    shuffled = data.RandomSampler(dataset, generator=generator)
    orders = [
        {},
        {"shuffle": True},
        {"shuffle": True},
        {"sampler": data.WeightedRandomSampler(range(1, size + 1), 19, generator=generator)},
        {"sampler": data.DistributedSampler(dataset, 3, 1)},
        {"sampler": np.array([size - 1, 0, 0, -2, 5])},
    ]
    batch_samplers = [data.BatchSampler(shuffled, 4, False), [[2], [0, 1, 2, 3], [4, 4]]]
    if dice.random() < 0.2:
        return settings | {"batch_sampler": dice.choice(batch_samplers)}
    return settings | batching | dice.choice(orders)


@pytest.mark.parametrize("seed", range(60))
def test_random_settings_give_torchs_batches(folder, seed):
    dataset = random_dataset(random.Random(seed), folder)

    def run(loader_class):
        seed_all(seed)
        settings = random_settings(random.Random(seed + 1000), dataset)
        loader = loader_class(dataset, **settings)
        seen = [] if isinstance(dataset, data.IterableDataset) else [len(loader)]
        for epoch in range(3):
            if hasattr(loader.sampler, "set_epoch"):
                loader.sampler.set_epoch(epoch)
            for step, batch in enumerate(loader):
                # The training step draws from the generators that the loader uses.
                seen += [batch, torch.rand(1), torch.rand(1, generator=settings["generator"])]
                # Workers that have run ahead of a `break` have made a varying number of draws.
                if epoch == step == 1 and not (isinstance(dataset, Shaped | Stream)):
                    break
        return seen

    assert_same(run(fl.DataLoader), run(TorchLoader))


def test_it_has_torchs_signature():
    ours, theirs = (inspect.signature(kind).parameters for kind in (fl.DataLoader, TorchLoader))
    assert list(ours) == [*theirs, "lift"]
    assert issubclass(fl.DataLoader, TorchLoader)
    with pytest.raises(ValueError, match="mutually exclusive"):
        fl.DataLoader([1], 1, True, [0])
    with pytest.raises(fl.ConfigError, match="lift must be True or False"):
        fl.DataLoader([1], lift="no")


def test_importing_all_names_imports_no_framework():
    program = """
        from feedline import *
        import feedline
        print("torch" in sys.modules, "DataLoader" in dir(feedline))
        print(feedline.DataLoader.__name__, "DataLoader" in dir(feedline))
    """
    assert run_python(program).split() == ["False", "False", "DataLoader", "True"]


@pytest.mark.parametrize("workers", [0, 2])
def test_random_steps_keep_the_order_and_differ_between_epochs(folder, workers):
    dataset = datasets.ImageFolder(folder, training_recipe())
    dataset.samples = [(path, i) for i, (path, _) in enumerate(dataset.samples)]

    def run(kind):
        torch.manual_seed(0)
        generator = torch.Generator().manual_seed(3)
        loader = kind(dataset, 23, True, num_workers=workers, generator=generator)
        return [batch for _ in range(2) for batch in loader]

    ours = run(fl.DataLoader)
    assert_same([labels for _, labels in ours], [labels for _, labels in run(TorchLoader)])
    assert_same(ours, run(fl.DataLoader))
    first, second = (images[labels.argsort()] for images, labels in ours)
    assert not any(map(torch.equal, first, second))


def test_copies_of_an_image_get_different_draws(folder):
    dataset = datasets.ImageFolder(folder, training_recipe())
    for settings in {}, {"num_workers": 2}, {"num_workers": 2, "worker_init_fn": random.seed}:
        torch.manual_seed(0)
        loader = fl.DataLoader(dataset, 2, sampler=[0] * 8, **settings)
        images = {x.numpy().tobytes() for _ in range(2) for batch, _ in loader for x in batch}
        assert len(images) == 16


def test_the_dataset_is_not_changed_and_the_loader_shows_it(folder):
    dataset = datasets.ImageFolder(folder, training_recipe())
    before = dict(vars(dataset))
    loader = fl.DataLoader(dataset, 4)
    list(loader)
    assert type(dataset) is datasets.ImageFolder
    assert vars(dataset) == before
    shown = loader.dataset
    assert isinstance(shown, datasets.ImageFolder)
    assert (shown, repr(shown), len(shown)) == (dataset, repr(dataset), 23)
    assert shown.transform is dataset.transform
    other = copy.copy(shown)
    other.transform = None
    assert dataset.transform is not None
    shown.transform = exact_recipe()
    assert dataset.transform is shown.transform


def test_what_cannot_be_lifted_is_left_as_it_is(folder):
    for dataset, lift in [(list(range(5)), True), (Photos(folder, exact_recipe()), False)]:
        loader = fl.DataLoader(dataset, 2, lift=lift)
        assert loader.dataset is dataset
        assert loader.collate_fn is data.default_collate


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("make", [datasets.ImageFolder, lambda *both: Photos(*both, False)])
def test_a_loader_rebuilt_from_the_dataset_stays_native(folder, make, workers):
    recipe = transforms.Compose([transforms.Resize(30), exact_recipe()])
    loader = fl.DataLoader(make(folder, recipe), 5)
    for dataset in loader.dataset, pickle.loads(pickle.dumps(loader.dataset)):
        next(iter(TorchLoader(dataset)))
        rebuilt = TorchLoader(dataset, 5, num_workers=workers, collate_fn=loader.collate_fn)
        assert_same(run_natively(rebuilt), list(TorchLoader(make(folder, recipe), 5)), TOLERANCE)


def test_spawned_workers_get_the_dataset(folder):
    both = [datasets.ImageFolder(folder, exact_recipe())] * 2
    loader = fl.DataLoader(
        data.ConcatDataset(both),
        9,
        num_workers=1,
        worker_init_fn=np.random.seed,
        multiprocessing_context="spawn",
    )
    assert_same(list(loader), list(TorchLoader(data.ConcatDataset(both), 9)))


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("make", [datasets.ImageFolder, Photos])
def test_changes_between_epochs_are_seen(folder, make, workers):
    dataset = make(folder, exact_recipe())
    loader = fl.DataLoader(dataset, 6, num_workers=workers)
    table = "samples" if make is datasets.ImageFolder else "paths"
    changes = [
        lambda: None,
        lambda: setattr(dataset.transform.transforms[0], "size", (20, 16)),
        lambda: setattr(dataset.transform.transforms[2], "mean", torch.zeros(3)),
        lambda: dataset.transform.transforms[2].mean.fill_(0.25),
        lambda: dataset.transform.transforms.insert(0, transforms.RandomVerticalFlip(1)),
        lambda: dataset.transform.transforms[3].register_forward_hook(lambda *x: x[2] + 1),
        lambda: setattr(dataset, "transform", exact_recipe()),
        lambda: getattr(dataset, table).reverse(),
        lambda: setattr(dataset, table, getattr(dataset, table)[:7]),
        lambda: torch.set_default_dtype(torch.float64),
    ]
    try:
        for change in changes:
            change()
            assert_same(list(loader), list(TorchLoader(dataset, 6)))
    finally:
        torch.set_default_dtype(torch.float32)


def test_worker_init_fn_can_change_the_workers_dataset(folder):
    def flip(number):
        data.get_worker_info().dataset.transform.transforms.append(transforms.RandomVerticalFlip(1))

    dataset = datasets.ImageFolder(folder, exact_recipe())
    assert_like_torch(dataset, num_workers=2, worker_init_fn=flip)


@pytest.mark.parametrize("workers", [0, 2])
def test_an_error_comes_with_its_own_batch_and_the_loop_can_go_on(tmp_path, workers):
    dataset = datasets.ImageFolder(make_folder(tmp_path, 8), exact_recipe())
    os.remove(dataset.samples[3][0])
    batches = iter(fl.DataLoader(dataset, 2, sampler=[0, 1, 2, 3, 99, 4, 5], num_workers=workers))
    next(batches)
    with pytest.raises(FileNotFoundError, match=Path(dataset.samples[3][0]).name):
        next(batches)
    with pytest.raises(IndexError):
        next(batches)
    assert_same(list(batches), list(TorchLoader(dataset, sampler=[5])))


def test_the_timeout_ends_a_wait():
    may_return = threading.Event()
    dataset = fl.Dataset([{"x": 1}], [fl.Map(lambda x: may_return.wait() and x, "x", pure=True)])
    dataset._runs_python = False  # So the Map stands in for slow storage, and runs on threads.
    batches = iter(fl.DataLoader(dataset, num_workers=1, timeout=0.05))
    with pytest.raises(RuntimeError, match=r"DataLoader timed out after 0\.05 seconds"):
        next(batches)
    may_return.set()


@pytest.mark.parametrize("settings", [{}, {"worker_init_fn": random.seed}])
def test_batches_that_are_kept_stay_as_they_were(folder, settings):
    # These batches are large enough for their memory to be reused.
    recipe = transforms.Compose([transforms.CenterCrop(160), transforms.ToTensor()])
    dataset = data.ConcatDataset([datasets.ImageFolder(folder, recipe)] * 8)
    loader = fl.DataLoader(dataset, 4, num_workers=1, **settings)
    kept = [(images[1:], images[1:].clone()) for i, (images, _) in enumerate(loader) if i % 2]
    assert all(torch.equal(*pair) for pair in kept)
    assert_same(list(loader), list(TorchLoader(dataset, 4)))


def test_a_workers_shared_memory_is_reused_and_freed_when_idle(folder, monkeypatch):
    monkeypatch.setattr("feedline.integrations.pytorch.shared_memory._IDLE_SECONDS", 2)
    recipe = transforms.Compose([transforms.CenterCrop(160), transforms.ToTensor()])
    dataset = data.ConcatDataset([Photos(folder, recipe)] * 8)
    loader = fl.DataLoader(dataset, 4, num_workers=1, persistent_workers=True)
    files = [os.fstat(images.untyped_storage()._get_shared_fd()).st_ino for images, _ in loader]
    assert len(set(files)) < len(files) / 2
    maps = Path(f"/proc/{loader._iterator._workers[0].pid}/maps")
    wait_until(lambda: "feedline-batch" not in maps.read_text())


def test_threads_and_descriptors_do_not_pile_up(folder):
    def look():
        loader = fl.DataLoader(datasets.ImageFolder(folder, training_recipe()), 2, num_workers=2)
        for _ in range(5):
            next(iter(loader))

    def usage():
        gc.collect()
        return status("Threads"), len(os.listdir("/proc/self/fd"))

    look()
    threads, descriptors = usage()
    for _ in range(10):
        look()
    wait_until(lambda: usage()[0] <= threads and usage()[1] <= descriptors)


def test_a_program_can_fork_and_end_within_a_loop(folder):
    program = """
        import torch, feedline as fl
        from torchvision import datasets, transforms
        recipe = transforms.Compose([transforms.RandomResizedCrop(8), transforms.ToTensor()])
        dataset = datasets.ImageFolder(sys.argv[1], recipe)
        loop = iter(fl.DataLoader(dataset, 2, num_workers=2))
        next(loop)
        print(sum(fl.DataLoader(dataset, 2, num_workers=2, collate_fn=len)), len(next(loop)[0]))
    """
    assert run_python(program, folder) == "23 2\n"


def test_a_dataset_that_holds_its_own_loader_can_be_copied(folder):
    dataset = datasets.ImageFolder(folder, exact_recipe())
    dataset.batches = fl.DataLoader(dataset, 4)
    for other in copy.deepcopy(dataset), pickle.loads(pickle.dumps(dataset)):
        assert_same(list(other.batches), list(dataset.batches))
