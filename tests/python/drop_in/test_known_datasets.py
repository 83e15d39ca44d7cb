"""The datasets that run natively from the file on."""

import functools
import gc
import io

import numpy as np
import pytest
import timm.data
import torch
from helpers import MEAN, STD, cli, encode, make_folder, picture, write
from PIL import Image, ImageFile
from scipy import stats
from torch.utils import data
from torch_helpers import (
    TOLERANCE,
    TorchLoader,
    assert_like_torch,
    assert_same,
    exact_recipe,
    in_memory,
    run_natively,
    to_floats,
    training_recipe,
)
from torchvision import datasets, models, transforms
from torchvision.transforms import v2

import feedline as fl
from feedline import _core

both_ways = pytest.mark.parametrize("workers", [0, 2])


def is_whole(loader):
    return "reading the samples" in loader.explain()


def timm_folder(root, transform, **options):
    return timm.data.ImageDataset(str(root), transform=transform, **options)


RECIPES = {
    "v1": transforms.Compose([transforms.Resize(32), transforms.CenterCrop(24), *to_floats()]),
    "v2": v2.Compose(
        [
            v2.ToImage(),
            v2.Resize((20, 30)),
            v2.ToDtype(torch.float32, True),
            v2.Normalize(MEAN, STD),
        ]
    ),
    "weights": models.ResNet18_Weights.DEFAULT.transforms(),
    "timm": timm.data.create_transform(32),
}


@both_ways
@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("make", [datasets.ImageFolder, timm_folder])
def test_folders(folder, make, recipe, workers):
    loader = assert_like_torch(make(folder, RECIPES[recipe]), TOLERANCE, num_workers=workers)
    assert is_whole(loader)
    run_natively(loader)


@pytest.mark.parametrize("recipe", RECIPES)
def test_items_have_their_usual_types(folder, recipe):
    assert_like_torch(datasets.ImageFolder(folder, RECIPES[recipe]), TOLERANCE, collate_fn=list)


def test_images_of_different_sizes_reach_collate_fn(folder):
    dataset = datasets.ImageFolder(folder, transforms.PILToTensor())
    assert is_whole(assert_like_torch(dataset, collate_fn=list))
    with pytest.raises(RuntimeError, match="stack expects each tensor to be equal size"):
        next(iter(fl.DataLoader(dataset, 4)))


@both_ways
@pytest.mark.parametrize(
    "kind", [datasets.CIFAR10, datasets.CIFAR100, datasets.MNIST, datasets.FashionMNIST]
)
def test_datasets_in_memory(kind, workers):
    steps = [transforms.Pad(2), transforms.ToTensor(), transforms.Normalize([0.13], [0.31])]
    dataset = in_memory(kind, transforms.Compose(steps))
    assert is_whole(assert_like_torch(dataset, num_workers=workers, shuffle=True))


def test_timms_missing_labels_and_gray_mode(folder):
    dataset = timm_folder(
        folder, transforms.PILToTensor(), input_img_mode="L", target_transform=str
    )
    dataset.reader.samples[2] = dataset.reader.samples[2][0], None
    assert is_whole(assert_like_torch(dataset, collate_fn=list))


def test_crops_have_torchvisions_distribution(tmp_path):
    y, x = np.mgrid[:120, :200]
    ramp = np.stack([x, y, x], -1).astype(np.uint8)
    write(tmp_path / "a" / "ramp.png", encode(ramp, "PNG"))
    dataset = datasets.ImageFolder(tmp_path, training_recipe())

    def corners(kind):
        torch.manual_seed(0)
        (images, _), *_ = kind(dataset, 400, sampler=[0] * 400)
        return torch.stack([images[:, 0, 0, 0], images[:, 1, 0, 0], images[:, 1, -1, -1]])

    for ours, theirs in zip(corners(fl.DataLoader), corners(TorchLoader), strict=True):
        assert stats.ks_2samp(ours, theirs).pvalue > 0.001


class Inverts(datasets.ImageFolder):
    def __getitem__(self, index):
        image, label = super().__getitem__(index)
        return -image, label


class InvertsBatches(datasets.ImageFolder):
    def __getitems__(self, indices):
        return [(-self[i][0], 0) for i in indices]


class Alternates(datasets.ImageFolder):
    calls = 0

    @property
    def samples(self):
        self.calls += 1
        return self._samples

    @samples.setter
    def samples(self, value):
        self._samples = value


def gray_loader(path):
    return Image.open(path).convert("L").convert("RGB")


@pytest.mark.parametrize(
    "make",
    [
        Inverts,
        InvertsBatches,
        Alternates,
        lambda *both: datasets.ImageFolder(*both, loader=gray_loader),
        lambda *both: data.Subset(Inverts(*both), [3, 1]),
    ],
)
def test_a_dataset_that_makes_items_its_own_way_does_so(folder, make):
    assert not is_whole(assert_like_torch(make(folder, exact_recipe())))


def test_a_subclass_that_only_lists_other_files_is_native(folder):
    class Filtered(datasets.ImageFolder):
        def find_classes(self, directory):
            return ["class2"], {"class2": 7}

    assert is_whole(assert_like_torch(Filtered(folder, exact_recipe())))


@pytest.mark.parametrize(
    ("target", "patch"),
    [
        ("torchvision.datasets.folder.pil_loader", gray_loader),
        ("torchvision.datasets.DatasetFolder.__getitem__", lambda self, index: index),
    ],
)
def test_a_patched_library_is_not_bypassed(folder, monkeypatch, target, patch):
    monkeypatch.setattr(target, patch)
    assert not is_whole(assert_like_torch(datasets.ImageFolder(folder, exact_recipe())))


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([transforms.Lambda(lambda image: image.rotate(5)), *to_floats()], "Lambda"),
        ([transforms.CenterCrop(30)], "gives Image, not a tensor"),
        ([transforms.ToTensor(), transforms.Resize(20)], "Resize comes after the conversion"),
        ([transforms.RandomHorizontalFlip(0), v2.ToDtype(torch.float32, True)], "not a tensor"),
    ],
)
def test_other_transforms_are_lifted_in_part(folder, steps, reason):
    dataset = datasets.ImageFolder(folder, transforms.Compose(steps))
    loader = assert_like_torch(dataset, collate_fn=list)
    assert not is_whole(loader)
    assert reason in " ".join(loader.explain().split())


def test_a_folder_with_an_unknown_last_step_is_still_decoded_natively(folder):
    recipe = transforms.Compose([training_recipe(), lambda image: image.flip(0)])
    run_natively(assert_like_torch(datasets.ImageFolder(folder, recipe), TOLERANCE))


@pytest.fixture
def odd_files(tmp_path):
    """Mostly ordinary files, and some on which decoders disagree."""
    rgb = Image.fromarray(picture(40, 50))
    turned = Image.Exif()
    turned[0x0112] = 6
    files = {
        "deep.png": encode(
            Image.fromarray(np.arange(2000, dtype=np.uint16).reshape(40, 50)), "PNG"
        ),
        "cmyk.jpg": encode(rgb.convert("CMYK")),
        "gray.jpg": encode(rgb.convert("L")),
        "palette.png": encode(rgb.convert("P"), "PNG"),
        "alpha.png": encode(picture(40, 50, channels=4), "PNG"),
        "turned.jpg": encode(rgb, exif=turned),
        "trailer.jpg": encode(rgb) + b"\xff\xda and more",
        "misnamed.jpg": encode(rgb, "PCX"),
    }
    for name, content in files.items():
        write(tmp_path / "class1" / f"z{name}", content)
    return make_folder(tmp_path, 40)


LIFTINGS = {
    "whole": exact_recipe(),
    "in part": transforms.Compose([exact_recipe(), lambda image: image]),
}


@both_ways
@pytest.mark.parametrize("lifting", LIFTINGS)
def test_odd_files_give_pillows_pixels(odd_files, lifting, workers):
    dataset = datasets.ImageFolder(odd_files, LIFTINGS[lifting])
    assert is_whole(assert_like_torch(dataset, num_workers=workers)) == (lifting == "whole")


@pytest.mark.parametrize("lifting", LIFTINGS)
@pytest.mark.parametrize("missing", [2, 40, 700])
def test_a_cut_file_is_treated_as_by_pillow(tmp_path, monkeypatch, lifting, missing):
    write(tmp_path / "class1" / "cut.jpg", encode(picture(64, 64))[:-missing])
    dataset = datasets.ImageFolder(make_folder(tmp_path, 20), LIFTINGS[lifting])
    for kind in TorchLoader, fl.DataLoader:
        with pytest.raises(OSError, match="truncated"):
            list(kind(dataset, 4))
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    assert_like_torch(dataset)


def test_timm_skips_a_bad_file_as_it_always_does(tmp_path):
    write(tmp_path / "class1" / "bad.jpg", b"not an image")
    assert is_whole(assert_like_torch(timm_folder(make_folder(tmp_path, 20), exact_recipe())))


def test_pillows_limit_on_pixels_holds(folder, monkeypatch):
    loader = fl.DataLoader(datasets.ImageFolder(folder, exact_recipe()), 4)
    list(loader)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    with pytest.raises(Image.DecompressionBombError):
        list(loader)


def test_a_file_left_to_pillow_does_not_move_the_global_generator(odd_files):
    def state_after(kind):
        torch.manual_seed(0)
        list(kind(datasets.ImageFolder(odd_files, training_recipe()), 4, num_workers=1))
        return torch.get_rng_state()

    assert_same(state_after(fl.DataLoader), state_after(TorchLoader))


def test_a_folder_of_16_bit_files_goes_to_the_worker_processes(tmp_path):
    for i in range(6):
        write(tmp_path / "a" / f"{i}.png", encode(np.full((30, 30), 100 * i, np.uint16), "PNG"))
    loader = assert_like_torch(datasets.ImageFolder(tmp_path, exact_recipe()), num_workers=2)
    assert "worker processes" in loader.explain()


GLOBAL_RECIPE = training_recipe()


def with_global(rows):
    return {"x": [GLOBAL_RECIPE(image.convert("RGB")) for image in rows["image"]]}


class Module:
    def __init__(self):
        self.recipe = training_recipe()

    def preprocess(self, rows):
        return with_argument(rows, self.recipe)


def with_argument(rows, recipe):
    return {"x": [recipe(image.convert("RGB")) for image in rows["image"]], "y": rows["label"]}


def with_closure():
    recipe = training_recipe()
    return lambda rows: with_argument(rows, recipe)


@pytest.fixture(params=["paths", "bytes"])
def table(request, hf):
    def make(root):
        paths = sorted(root.rglob("*.*"))
        in_table = request.param == "bytes"
        images = [{"path": str(p), "bytes": p.read_bytes() if in_table else None} for p in paths]
        rows = hf.Dataset.from_dict({"image": images, "label": range(len(paths))})
        return rows.cast_column("image", hf.Image())

    return make


@pytest.mark.parametrize("form", ["global", "closure", "method", "partial"])
def test_hugging_face_with_a_transform(folder, table, form):
    function = {
        "global": with_global,
        "closure": with_closure(),
        "method": Module().preprocess,
        "partial": functools.partial(with_argument, recipe=training_recipe()),
    }[form]
    dataset = table(folder).shuffle(0).with_transform(function)
    run_natively(assert_like_torch(dataset, TOLERANCE, num_workers=2))
    assert type(dataset.features["image"]).__module__.startswith("datasets.")


def test_hugging_face_gives_the_same_images_to_any_code(odd_files, table):
    recipe = exact_recipe()

    def describe(rows):
        def facts(image):
            copy = image.copy()
            image.paste(0, (0, 0, 9, 9))
            return image.format, image.mode, image.size, copy.resize((9, 9)).tobytes(), image.info

        others = {"facts": list(map(facts, rows["image"])), "image": rows["image"]}
        return others | {"x": [recipe(image.convert("RGB")) for image in rows["image"]]}

    assert_like_torch(table(odd_files).with_transform(describe), collate_fn=list)
    assert_like_torch(table(odd_files), collate_fn=list, num_workers=1)


def test_hugging_face_as_tensors(folder, table):
    run_natively(assert_like_torch(table(folder).with_format("torch"), collate_fn=list))


def test_hugging_face_with_an_image_processor(folder, table):
    from transformers import ViTImageProcessor

    processor = ViTImageProcessor(size={"height": 24, "width": 24})

    def preprocess(rows):
        return processor([image.convert("RGB") for image in rows["image"]], return_tensors="pt")

    run_natively(assert_like_torch(table(folder).with_transform(preprocess), TOLERANCE))


def test_a_wrapper_that_skips_bad_files_still_does(tmp_path):
    class Skipping(data.Dataset):
        def __init__(self, images):
            self.images, self.transform = images, exact_recipe()

        def __len__(self):
            return len(self.images)

        def __getitem__(self, index):
            try:
                image, label = self.images[index]
            except OSError:
                return self[0]
            try:
                return {"image": self.transform(image), "label": label}
            except OSError as error:
                raise RuntimeError(index) from error

    # Its header and its end are in order, so only decoding shows that it is bad.
    file = bytearray(encode(picture(40, 40), "PNG"))
    start = file.index(b"IDAT") + 4
    file[start : start + 2] = b"\0\0"
    with pytest.raises(OSError, match="broken"):
        Image.open(io.BytesIO(file)).load()
    write(tmp_path / "class1" / "bad.png", file)
    assert_like_torch(Skipping(datasets.ImageFolder(make_folder(tmp_path, 9))), has_bad_files=True)


@pytest.mark.parametrize("first", [transforms.RandomRotation(10), transforms.RandomCrop(30, 4)])
def test_a_folder_whose_first_step_needs_pillow(folder, first):
    recipe = transforms.Compose([first, exact_recipe(), lambda image: image])
    assert_like_torch(datasets.ImageFolder(folder, recipe))


def test_a_running_epoch_keeps_its_list_of_samples(folder):
    def run(kind):
        dataset = datasets.ImageFolder(folder, exact_recipe())
        return [(batch, dataset.samples.reverse()) for batch in kind(dataset, 3, num_workers=1)]

    assert_same(run(fl.DataLoader), run(TorchLoader))


def test_collate_fn_gets_a_list_of_separate_tensors(folder):
    def facts(items):
        return type(items), items[0][0].untyped_storage().nbytes()

    dataset = datasets.ImageFolder(folder, exact_recipe())
    assert is_whole(assert_like_torch(dataset, collate_fn=facts))


@both_ways
@pytest.mark.parametrize("make", [datasets.ImageFolder, timm_folder])
def test_an_index_file_in_the_root_is_used(tmp_path, make, workers):
    for i in range(4):
        write(tmp_path / f"a/{i}.jpg", encode(picture(130, 150, i), quality=92))

    def entries_added():
        gc.collect()  # Datasets with equal steps share an engine, and so its index files.
        _core.clear_cache()
        dataset = data.Subset(make(tmp_path, RECIPES["v1"]), range(4))
        list(fl.DataLoader(dataset, batch_size=2, num_workers=workers))
        return _core.cache_usage()["entries"]

    assert entries_added() == 4
    cli("index", tmp_path, "--save")
    assert entries_added() == 0


def test_a_missing_index_file_gets_one_warning(tmp_path, monkeypatch):
    for i in range(4):
        write(tmp_path / f"a/{i}.jpg", encode(picture(130, 150, i), quality=92))
    monkeypatch.setenv("FEEDLINE_INDEX_FILE", str(tmp_path / "typo"))
    # Equal steps share their engine, which reads the variable only once.
    transform = transforms.Compose([transforms.CenterCrop(73), transforms.ToTensor()])
    loader = fl.DataLoader(datasets.ImageFolder(tmp_path, transform), batch_size=2)
    with pytest.warns(UserWarning, match="typo does not exist") as given:
        assert len([*loader, *loader, *loader]) == 6
    assert len(given) == 1
