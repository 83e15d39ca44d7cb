"""Which datasets of PyTorch, torchvision and Hugging Face are pure, and how changes are noticed."""

import os
import pickle
import shutil

import numpy as np
import pytest
from helpers import encode, numbers, picture, write
from test_purity import (
    SIZE,
    Table,
    assert_states_are_told_apart,
    folds,
    storing,  # noqa: F401
    values,
    with_cache,
    with_share,
)

import feedline as fl

pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore:prepare. the data will")]
PHOTOS = 40


@pytest.fixture
def data():
    import torch

    return torch.utils.data


@pytest.fixture
def vision():
    import torchvision

    return torchvision.datasets


def plain(shade):
    return encode(np.full((2, 2, 3), shade, np.uint8), "BMP")


@pytest.fixture
def photos(tmp_path_factory):
    """Each has the shade of its number."""
    root = tmp_path_factory.mktemp("photos")
    for number in range(PHOTOS):
        write(root / str(2 * number // PHOTOS) / f"{number:02}.bmp", plain(number))
    return root


def shades(loader):
    return [int(image[0, 0, 0]) for batch in loader for image in batch["image"]]


def test_a_dataset_with_code_of_the_users_is_refused(storing, photos, data, vision, hf):  # noqa: F811
    from torchvision import transforms

    class Augmented(vision.ImageFolder):
        def __getitem__(self, index):
            return super().__getitem__(index)

    class InOwnPackage(Augmented.__base__):
        __module__ = "datasets.photos"
        __getitem__ = Augmented.__getitem__

    class WithHook(vision.ImageFolder):
        transform = property(lambda self: abs, lambda self, value: None)

    class OwnSubset(data.Subset):
        __getitem__ = __getitems__ = lambda self, index: {"number": 0}

    flipped = vision.ImageFolder(photos, transforms.RandomHorizontalFlip(0.01))
    late = vision.ImageFolder(photos)
    opened = fl.Subset(late, range(9))
    late.transform = flipped.transform
    for dataset in [
        flipped,
        vision.ImageFolder(photos, target_transform=int),
        vision.ImageFolder(photos, loader=lambda path: picture(2, 2)),
        *(kind(photos) for kind in (Augmented, InOwnPackage, WithHook)),
        data.Subset(flipped, range(9)),
        data.ConcatDataset([vision.ImageFolder(photos), flipped]),
        data.Subset(Table(range(9)), range(9)),
        OwnSubset(numbers(9), range(9)),
        hf.Dataset.from_list(numbers(9)).with_transform(dict),
        opened,
    ]:
        with pytest.raises(fl.ConfigError, match="not declared pure"):
            storing(dataset)


def test_a_transform_that_is_set_under_a_cache_takes_effect(photos, vision):
    dataset = vision.ImageFolder(photos)
    loader = with_cache(dataset).replace(batch_size=4)
    shades(loader)
    dataset.transform = lambda image: np.asarray(image) + 100
    assert shades(loader)[20:] == list(range(120, 100 + PHOTOS))


def test_folds_are_never_mixed_up(storing, photos, data, vision, hf):  # noqa: F811
    import torch

    class Sorted(vision.ImageFolder):
        def find_classes(self, directory):
            return ["0", "1"], {"0": 0, "1": 1}

    images = np.arange(PHOTOS, dtype=np.uint8).repeat(12).reshape(PHOTOS, 2, 2, 3)
    files = [str(path) for path in sorted(photos.glob("*/*"))]
    table = hf.Dataset.from_dict({"image": files}).cast_column("image", hf.Image())
    wholes = [
        Sorted(photos),
        list(images),
        data.TensorDataset(torch.from_numpy(images).permute(0, 3, 1, 2)),
        data.ConcatDataset([list(images[:9]), list(images[9:])]),
        table,
        fl.Arrays(image=images),
        fl.PythonDataset(Images(images), pure=True, version="1"),
    ]
    cases = [lambda fold, whole=whole: data.Subset(whole, fold) for whole in wholes]
    cases += [
        table.select,
        lambda fold: fl.PythonDataset(data.Subset(Images(images), fold), pure=True, version="1"),
    ]
    for make in cases:
        loaders = []
        for fold in folds(list(range(PHOTOS)))[4:6]:  # Their first and last samples are the same.
            loaders.append(storing(make(fold)))
            assert shades(loaders[-1]) == fold


class Images(Table):
    def __getitem__(self, index):
        return self.values[index]


def test_equal_datasets_do_share(photos, data, vision, hf, tmp_path):
    hf.Dataset.from_list(numbers(SIZE)).save_to_disk(tmp_path)
    for make in [
        lambda: data.Subset(vision.ImageFolder(photos), range(9)),
        lambda: data.Subset(fl.ImageFolder(photos), range(9)),
        lambda: vision.FakeData(9, (3, 4, 4)),
        lambda: hf.Dataset.from_list(numbers(SIZE)).shuffle(seed=0),
        lambda: hf.concatenate_datasets([hf.load_from_disk(tmp_path)] * 2).rename_column(
            "number", "n"
        ),
    ]:
        jobs = [with_share(make()) for _ in range(2)]
        for job in jobs:
            job.peek()
        assert jobs[1].stats()["sharing_jobs"] == 2
        cached = [with_cache(make()) for _ in range(2)]
        for loader in cached:
            list(loader)
        assert cached[1].stats()["cache_misses"] == 0


def test_a_state_tells_folds_apart_but_survives_a_move(photos, data, vision, hf, tmp_path):
    class WithTransform(Table):
        pass

    moved = shutil.copytree(photos, tmp_path / "moved")
    ours, other = folds(list(range(PHOTOS)))[4:6]

    def filtered(root, fold):
        dataset = vision.ImageFolder(root, np.asarray)
        dataset.samples = [dataset.samples[index] for index in fold]
        return dataset

    for make in [
        lambda root, fold: data.Subset(vision.ImageFolder(root, np.asarray), fold),
        lambda root, fold: data.Subset(Table(range(PHOTOS)), np.array(fold)),
        lambda root, fold: WithTransform(data.Subset(Table(range(PHOTOS)), fold)),
        lambda root, fold: data.ConcatDataset([data.Subset(fl.ImageFolder(root), fold)]),
        filtered,
    ]:
        assert_states_are_told_apart(make(photos, ours), make(moved, ours), make(photos, other))
    rows = [{"deep": {"er": [[n]]}} for n in range(2000)]
    table = hf.Dataset.from_list(rows)
    ours, other = (table.select(fold) for fold in folds(list(range(2000)), 100)[50:52])
    assert_states_are_told_apart(ours, ours.flatten_indices(), other)


@pytest.mark.parametrize("on_disk", [False, True])
def test_mended_labels_of_hugging_face_are_noticed(storing, hf, on_disk, tmp_path_factory):  # noqa: F811
    file, loaders = tmp_path_factory.mktemp("table") / "rows.arrow", []
    for label in (0, -1):
        column = [label if n == 104 else n for n in range(SIZE)]
        # As when the function reads a file of labels, which its own fingerprint does not cover.
        dataset = hf.Dataset.from_list(numbers(SIZE)).map(
            lambda row, column=column: {"number": column[row["number"]]},
            new_fingerprint="same",
            load_from_cache_file=False,
            cache_file_name=str(file) if on_disk else None,
        )
        loaders.append(storing(dataset))
        assert values(loaders[-1]) == column


@pytest.mark.parametrize("kind", ["torchvision", "transformed", "Hugging Face"])
def test_mended_labels_and_files_are_noticed(storing, photos, vision, hf, kind):  # noqa: F811
    def make(label):
        dataset = vision.ImageFolder(photos, np.asarray if kind == "transformed" else None)
        dataset.samples[13] = dataset.samples[13][0], label
        if kind == "Hugging Face":
            rows = [{"image": path, "label": label} for path, label in dataset.samples]
            return hf.Dataset.from_list(rows).cast_column("image", hf.Image())
        return fl.PythonDataset(dataset, pure=True, version=1) if dataset.transform else dataset

    loaders = []
    for label, shade in [(0, 13), (1, 13), (1, 99)]:
        if shade != 13:
            os.replace(write(photos / "new", plain(shade)), photos / "0/13.bmp")
        loaders.append(storing(make(label)))
        (batch,) = loaders[-1]
        assert (batch["label"][13], batch["image"][13][0, 0, 0]) == (label, shade)


def test_mended_targets_in_memory_are_noticed(storing, vision, tmp_path_factory, monkeypatch):  # noqa: F811
    root = tmp_path_factory.mktemp("cifar")
    content = {"data": np.zeros((PHOTOS, 3072), np.uint8), "labels": [0] * PHOTOS}
    write(root / vision.CIFAR10.base_folder / "test_batch", pickle.dumps(content))
    write(root / vision.CIFAR10.base_folder / "batches.meta", pickle.dumps({"label_names": "ab"}))
    monkeypatch.setattr("torchvision.datasets.cifar.check_integrity", lambda *_: True)
    loaders = []
    for label in (0, 1):
        cifar = vision.CIFAR10(root, train=False)
        cifar.targets[13] = label
        loaders.append(storing(cifar))
        assert values(loaders[-1], "label") == cifar.targets


def test_other_torchvision_datasets_are_compared_by_reading(photos, vision, tmp_path):
    def make():
        dataset = object.__new__(vision.Flowers102)  # Its constructor wants the real files.
        vision.VisionDataset.__init__(dataset, photos)
        dataset._image_files, dataset._labels = sorted(photos.glob("*/*")), [0] * PHOTOS
        dataset.loader = vision.folder.default_loader
        return dataset

    fl.prepare(make(), [], tmp_path)
    mended = make()
    mended._labels[13] = 1
    with pytest.raises(fl.ConfigError, match=r"Flowers102\[13\] differs"):
        fl.prepare(mended, [], tmp_path)
    with pytest.raises(fl.ConfigError, match="version="):
        with_share(make())
    assert shades(with_share(fl.PythonDataset(make(), version="1"))) == list(range(PHOTOS))
