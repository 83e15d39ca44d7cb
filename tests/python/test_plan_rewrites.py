"""The native rewrites that a plan prints, against the datasets that they stand for."""

import itertools
import json
import textwrap

import numpy as np
import pytest
from given_times import give_option_times
from helpers import cli, encode, make_folder, picture, run_python, write

import feedline as fl

pytestmark = pytest.mark.frameworks
QUICK = {"step_ms": 0, "seconds": 0.05}
NATIVE = "native rewrite"


@pytest.fixture(autouse=True)
def _libraries():
    global data, datasets, torch, v2
    import torch
    from torch.utils import data
    from torchvision import datasets
    from torchvision.transforms import v2


@pytest.fixture
def root(tmp_path):
    return make_folder(tmp_path / 'it\'s "a"\\\n{folder}', 12)


def fixed(*more):
    return v2.Compose([v2.CenterCrop(24), *more, v2.ToImage(), v2.ToDtype(torch.float32, True)])


def option_named(plan, name):
    (option,) = (each for each in plan if each.name == name)
    assert option.basis == "measured"
    return option


def run_as_printed(option, loader):
    names = {"fl": fl, "loader": loader}
    exec("\n".join(option.changes), names)
    return names["loader"]


def assert_equal_batches(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        if isinstance(theirs, dict):
            assert ours.keys() == theirs.keys()
            ours, theirs = [ours[name] for name in theirs], theirs.values()
        for a, b in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(np.asarray(a), np.asarray(b), atol=1e-6, strict=True)


def whole(root):
    return datasets.ImageFolder(root, fixed())


def filtered(root):
    dataset = whole(root)
    dataset.samples = dataset.samples[::-2]
    return dataset


def relabelled(root):
    dataset = whole(root)
    dataset.samples = [(path, 2 - label) for path, label in dataset.samples]
    return dataset


def with_hidden_file(root):
    write(root / "class0/.hidden.jpg", encode(picture(30, 30)))
    return whole(root)


def with_other_extension(root):
    write(root / "class0/000.gif", encode(picture(30, 30), "GIF"))
    return whole(root)


def combined(root):
    return data.ConcatDataset([data.Subset(whole(root), [5, 1, 7]), filtered(root)])


def with_other_classes(root):
    write(root.parent / "more/cats/0.jpg", encode(picture(30, 30)))
    return whole(root) + whole(root.parent / "more")


def with_target_transform(root):
    return datasets.ImageFolder(root, fixed(), target_transform=lambda label: label + 10)


def of_timm(root):
    from timm.data import ImageDataset

    return ImageDataset(str(root), transform=fixed())


def in_memory(kind, pixels, labels):
    dataset = object.__new__(kind)
    vars(dataset).update(data=pixels, targets=labels, transform=fixed(), target_transform=None)
    return dataset


def cifar(root):
    pixels = np.stack([picture(32, 32, seed) for seed in range(9)])
    return in_memory(datasets.CIFAR10, pixels, list(range(9)))


def mnist(root):
    pixels = torch.from_numpy(np.stack([picture(28, 28, seed)[..., 0] for seed in range(9)]))
    return in_memory(datasets.MNIST, pixels, torch.arange(9))


@pytest.mark.parametrize(
    ("make", "source"),
    [
        (whole, "fl.ImageFolder("),
        (filtered, "files_in("),
        (relabelled, "fl.PythonDataset(Files("),
        (with_hidden_file, "fl.PythonDataset(Files("),
        (with_other_extension, "files_in("),
        (combined, "fl.Concat([fl.Subset(fl.ImageFolder("),
        (with_other_classes, "fl.Concat([fl.PythonDataset("),
        (with_target_transform, "fl.ImageFolder("),
        (of_timm, "fl.ImageFolder("),
        (cifar, "fl.Arrays("),
        (mnist, "fl.Arrays("),
    ],
)
def test_the_printed_code_gives_the_same_batches(root, make, source):
    loader = fl.Loader(make(root), batch_size=4, shuffle=True, framework="torch")
    expected = list(loader.replace(seed=loader.seed))
    next(loader.repeat())
    option = option_named(fl.plan(loader, None, {"memory": 0}, **QUICK), NATIVE)
    assert any(line.startswith(f"source = {source}") for line in option.changes)
    assert_equal_batches(run_as_printed(option, loader), expected)
    assert_equal_batches(option.apply(), expected[1:])
    assert "draws" not in option.caveat


def test_the_loaders_own_operators_follow_the_decoder(root):
    source = fl.PythonDataset(datasets.ImageFolder(root), version=1)
    loader = fl.Loader(source, [fl.RandomCrop(16), fl.ToTensor()], batch_size=4, seed=3)
    assert_equal_batches(option_named(fl.plan(loader, **QUICK), NATIVE).apply(), loader)


def test_hugging_face(root):
    import datasets as hub

    paths = sorted(map(str, root.glob("*/*")))
    table = hub.Dataset.from_dict({"image": paths, "label": range(12)})
    table = table.cast_column("image", hub.Image())
    loader = fl.Loader(table, [fl.RandomCrop(16), fl.ToTensor()], batch_size=4, shuffle=True)
    option = option_named(fl.plan(loader, **QUICK), NATIVE)
    assert_equal_batches(run_as_printed(option, loader), loader)
    loader = loader.replace(source=table.with_transform(lambda rows: rows))
    assert "has a transform" in fl.plan(loader, **QUICK).left_out[NATIVE]


def test_the_best_rewrite_is_printed_with_its_code_and_its_caveat(root, monkeypatch):
    give_option_times(monkeypatch, {NATIVE: [1]}, others=[10])
    transform = fixed(v2.RandomApply([v2.ColorJitter(0.3)]), v2.RandomHorizontalFlip())
    loader = fl.Loader(datasets.ImageFolder(root, transform), batch_size=4)
    plan = fl.plan(loader, **QUICK)
    assert (plan.best.name, plan.best.gain) == (NATIVE, pytest.approx(10))
    assert "draws differ, but keep their distribution" in plan.best.caveat
    printed = str(plan).partition(f"Best: {NATIVE}\n")[2].partition("\n\n")[0]
    names = {"fl": fl, "loader": loader}
    exec(textwrap.dedent(printed), names)
    assert isinstance(names["loader"].dataset, fl.ImageFolder)
    assert "RandomApply(" in repr(names["loader"].ops)


def test_what_is_not_the_same_is_not_rewritten(root):
    class Own(datasets.ImageFolder):
        def __getitem__(self, index):
            return super().__getitem__(0)

    def plan_for(dataset):
        plan = fl.plan(fl.Loader(dataset, batch_size=4), None, {"memory": 0}, **QUICK)
        assert not any(NATIVE in option.name for option in plan)
        return plan.left_out.get(NATIVE)

    assert plan_for(Own(root, fixed())) is None
    assert "Lambda" in plan_for(datasets.ImageFolder(root, fixed(v2.Lambda(lambda x: x.rotate(1)))))
    other = datasets.ImageFolder(root, fixed(v2.RandomHorizontalFlip()))
    assert "different transforms" in plan_for(whole(root) + other)
    other = datasets.ImageFolder(root, fixed(), loader=lambda _: v2.ToPILImage()(picture(30, 30)))
    assert "its loader" in plan_for(other)
    write(root / "class0/000.png", encode(np.full((30, 30), 999, np.uint16), "PNG"))
    assert "000.png" in plan_for(whole(root))


@pytest.mark.parametrize(
    "arguments",
    [
        lambda: {"batch_size": 5, "drop_last": True},
        lambda: {"batch_size": 4, "shuffle": True, "num_workers": 1, "persistent_workers": True},
        lambda: {"batch_size": 4, "sampler": [3, 1, 2, 0, 7, 7, 8, 9]},
        lambda: {"batch_sampler": [[1, 2], [5, 4], [0, 3]], "collate_fn": data.default_collate},
        lambda: {"batch_size": 4, "collate_fn": lambda items: data.default_collate(items[::-1])},
    ],
)
def test_a_data_loader_is_offered_the_drop_in_with_the_same_arguments(root, arguments):
    def make():
        generator = torch.Generator().manual_seed(0)
        return data.DataLoader(whole(root), generator=generator, **arguments())

    loader, expected = make(), list(make())
    plan = fl.plan(loader, None, {"cores": 1}, **QUICK)
    ours = run_as_printed(option_named(plan, "fl.DataLoader"), loader)
    assert (type(ours), ours.num_workers) == (fl.DataLoader, loader.num_workers)
    assert_equal_batches(ours, expected)
    assert option_named(plan, "as it is").apply() is loader
    if arguments().keys() & {"sampler", "collate_fn"}:
        assert NATIVE in plan.left_out
    elif not arguments().get("shuffle"):
        assert_equal_batches(run_as_printed(option_named(plan, NATIVE), loader), expected)
    else:
        labels = itertools.chain(*(labels for _, labels in option_named(plan, NATIVE).apply()))
        assert sorted(labels) == loader.dataset.targets


def test_an_opaque_data_loader_is_not_offered_the_drop_in():
    plan = fl.plan(data.DataLoader(range(64), 4, num_workers=1), None, {"cores": 1}, **QUICK)
    assert "recognizes nothing" in plan.left_out["fl.DataLoader"]


def test_the_command_plans_for_a_data_loader(root, tmp_path):
    program = f"""
import torch, torchvision
from torchvision import transforms as T
transform = T.Compose([T.RandomResizedCrop(16), T.ToTensor()])
loader = torch.utils.data.DataLoader(torchvision.datasets.ImageFolder({str(root)!r}, transform), 4)
"""
    file = write(tmp_path / "train.py", program.encode())
    facts = json.loads(cli("plan", file, "--step-ms=0", "--seconds=0.05", "--json").stdout)
    assert {"fl.DataLoader", NATIVE} <= {option["name"] for option in facts["options"]}


def test_a_plan_does_not_import_torch():
    run_python("""
        import sys, feedline as fl
        fl.plan(fl.Loader([{"x": 1}] * 8, batch_size=4), step_ms=0, seconds=0.05)
        assert "torch" not in sys.modules
    """)
