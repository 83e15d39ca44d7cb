"""Transforms that a user's own dataset holds."""

import abc
import gc
import io
import os
import pickle
import random
from collections.abc import Iterable
from unittest import mock

import numpy as np
import open_clip
import pytest
import timm.data
import torch
from helpers import MEAN, STD, encode, picture, write
from PIL import Image, ImageDraw, ImageOps
from torch.utils import data
from torch_helpers import (
    TOLERANCE,
    Photos,
    TorchLoader,
    assert_like_torch,
    assert_same,
    exact_recipe,
    run_natively,
    seed_all,
    to_floats,
    training_recipe,
)
from torchvision import datasets, transforms
from torchvision.transforms import v2

import feedline as fl
from feedline.lifting import held_transform, opened_file
from feedline.lifting.lazy_image import open_lazily


def random_transform(dice):
    """Returns a transform of PIL images. It has one resize at most, so that errors do not grow."""
    tv = dice.choice([transforms, v2])
    resize = dice.choice(
        [
            tv.RandomResizedCrop(24),
            tv.Resize(30),
            tv.Resize((33, 21), transforms.InterpolationMode.NEAREST_EXACT),
            timm.data.RandomResizedCropAndInterpolation(24),
            v2.Identity(),
        ]
    )
    exact = [
        tv.RandomHorizontalFlip(),
        tv.RandomVerticalFlip(),
        tv.CenterCrop(dice.choice([20, 90])),
        tv.RandomCrop(20, dice.choice([None, 3]), pad_if_needed=True),
        tv.RandomApply([tv.RandomInvert(1)]),
        tv.RandomRotation(20),
        tv.Lambda(lambda image: ImageOps.mirror(image) if hasattr(image, "info") else image),
    ]
    steps = [resize, *dice.sample(exact, dice.randrange(4))]
    dice.shuffle(steps)
    if tv is v2 and not isinstance(resize, timm.data.RandomResizedCropAndInterpolation):
        steps.insert(dice.randrange(len(steps) + 1), v2.ToImage())
        floats = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    else:
        floats = to_floats()
    ending = dice.choice([[], floats[:1], floats, [*floats, tv.RandomErasing(1)]])
    first = dice.choice([v2.RGB(), tv.Lambda(lambda image: image.convert("RGB"))])
    return tv.Compose([first, tv.Compose(steps), *ending]), TOLERANCE if ending else 2


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    root = tmp_path_factory.mktemp("mixed")
    kinds = [("RGB", "JPEG"), ("L", "JPEG"), ("CMYK", "JPEG"), ("RGB", "PNG"), ("P", "PNG")]
    for i, (mode, name) in enumerate([*kinds, ("RGBA", "PNG"), ("RGB", "WEBP"), ("L", "BMP")]):
        write(
            root / f"{i}.{name}",
            encode(Image.fromarray(picture(50 + i, 61, i)).convert(mode), name),
        )
    return root


@pytest.mark.parametrize("seed", range(60))
def test_any_transform_draws_the_same_numbers_and_gives_the_same_types(mixed, seed):
    dice = random.Random(seed)
    transform, tolerance = random_transform(dice)
    dataset = Photos(mixed, transform, converts=dice.random() < 0.5)

    def run(kind):
        seed_all(seed)
        return list(kind(dataset, 3, collate_fn=list)), torch.rand(1), random.random()

    assert_same(run(fl.DataLoader), run(TorchLoader), tolerance)


@pytest.mark.parametrize(
    "recipe",
    [
        training_recipe(),
        v2.Compose([v2.ToImage(), v2.RandomResizedCrop(24), v2.ToDtype(torch.float32, True)]),
        timm.data.create_transform(24, is_training=True, color_jitter=None),
        open_clip.image_transform(24, is_train=True, interpolation="bilinear"),
    ],
)
@pytest.mark.parametrize("converts", [True, False])
def test_the_engine_does_the_work(folder, recipe, converts):
    loader = assert_like_torch(Photos(folder, recipe, converts), TOLERANCE, num_workers=2)
    run_natively(loader, decoding=not converts)


def test_one_seed_keeps_an_image_and_its_mask_together(folder):
    class Segmentation(Photos):
        def __getitem__(self, index):
            image = Image.open(self.paths[index])
            seed = random.randrange(2**32)
            torch.manual_seed(seed)
            first = self.transform(image)
            torch.manual_seed(seed)
            # A palette image is not lifted, and this part is not even held.
            mask = image.convert("L").convert("P")
            box = transforms.RandomCrop.get_params(mask, (20, 20))
            mask = transforms.RandomHorizontalFlip()(transforms.functional.crop(mask, *box))
            return first, transforms.PILToTensor()(mask.convert("L"))

    steps = [transforms.RandomCrop(20), transforms.RandomHorizontalFlip(), transforms.Grayscale()]
    dataset = Segmentation(folder, transforms.Compose([*steps, transforms.PILToTensor()]))
    for images, masks in fl.DataLoader(dataset, 6, num_workers=2):
        assert_same(images, masks)


class TwoCrops:
    def __init__(self, base):
        self.base = base

    def __call__(self, image):
        return [self.base(image), self.base(image)]


class AsModule(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.crop = v2.RandomResizedCrop(24)

    def forward(self, image):
        return transforms.functional.to_tensor(self.crop(image))


class WithTransform(data.Dataset):
    transform = training_recipe()

    def __init__(self, subset):
        self.subset = subset

    def __len__(self):
        return len(self.subset)

    def __getitem__(self, index):
        image, label = self.subset[index]
        return self.transform(image), label


@pytest.mark.parametrize(
    "make",
    [
        lambda root: Photos(root, TwoCrops(training_recipe()), False),
        lambda root: datasets.ImageFolder(root, TwoCrops(training_recipe())),
        lambda root: Photos(root, AsModule(), False),
        lambda root: WithTransform(data.random_split(datasets.ImageFolder(root), [20, 3])[0]),
        lambda root: data.ConcatDataset([Photos(root, training_recipe(), False)] * 40),
    ],
)
def test_transforms_are_found_where_people_keep_them(folder, make):
    dataset = make(folder)
    run_natively(assert_like_torch(dataset, TOLERANCE, sampler=range(7)))


def test_several_arguments_and_other_inputs_go_to_the_transform_itself(folder):
    class Pairs(Photos):
        def __getitem__(self, index):
            image = Image.open(self.paths[index])
            tensor = transforms.functional.pil_to_tensor(image)
            return (
                self.transform(image, index),
                self.transform({"x": image}),
                self.transform(tensor),
            )

    assert_like_torch(Pairs(folder, v2.Compose([v2.RandomResizedCrop(9), v2.ToImage()])))


def test_the_dataset_keeps_its_state_and_notices_nothing(folder):
    events = []

    class Registered(data.Dataset, abc.ABC):
        def __init_subclass__(cls):
            events.append(cls.__name__)

        def __del__(self):
            events.append("closed")

    class Counting(Registered, Photos):
        calls = 0

        def __getitem__(self, index):
            assert isinstance(self.transform, transforms.Compose)
            assert type(type(self)(folder, None)) is Counting
            self.calls += 1
            self.transform.transforms[0].size = (self.side, self.side)
            return super().__getitem__(index)

    dataset = Counting(folder, exact_recipe())
    loader = fl.DataLoader(dataset, 8)
    dataset.side = 10
    for images, _ in loader:
        assert images.shape[-1] == dataset.side
        dataset.side += 1
    assert dataset.calls == 23
    del loader
    gc.collect()
    assert events == ["Counting"] + ["closed"] * 23  # One for each instance that it made itself.


LATE = None


def set_late():
    global LATE
    LATE = 5


RECIPE = training_recipe()


def reads_late_global(image):
    set_late()
    return RECIPE(image) + LATE


def counts_in_global(image):
    global LATE
    LATE += 1
    return RECIPE(image)


def test_a_function_sees_and_sets_its_real_globals(folder, monkeypatch):
    monkeypatch.setitem(globals(), "LATE", None)
    run_natively(fl.DataLoader(Photos(folder, reads_late_global, False), 5))
    list(fl.DataLoader(Photos(folder, counts_in_global), 5))
    assert LATE == 5 + 23


def test_opened_images_that_are_kept_hold_no_descriptor_and_stay_usable(mixed):
    class Caching(Photos):
        def __getitem__(self, index):
            self.kept.append(Image.open(self.paths[index]))
            return self.transform(self.kept[-1])

    dataset = Caching(mixed, transforms.Compose([v2.RGB(), training_recipe()]))
    dataset.kept = []
    list(fl.DataLoader(dataset, 4))
    links = [os.path.realpath(f"/proc/self/fd/{each}") for each in os.listdir("/proc/self/fd")]
    assert not [link for link in links if link.endswith((".JPEG", ".PNG"))]
    for image, path in zip(dataset.kept, dataset.paths, strict=True):
        assert image.tobytes() == Image.open(path).tobytes()


def test_a_draft_is_decoded_as_asked(folder):
    class Drafts(Photos):
        def __getitem__(self, index):
            image = Image.open(self.paths[index])
            image.draft("RGB", (16, 16))
            return self.transform(image)

    assert_like_torch(Drafts(folder, exact_recipe()))


def draw_on(image):
    ImageDraw.Draw(image).line((0, 0, 20, 20), fill="white")
    return image


def shrink(image):
    image.thumbnail((20, 20))
    return image


def saved(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


USES = [
    draw_on,
    shrink,
    saved,
    np.array,
    lambda image: pickle.loads(pickle.dumps(image)),
    lambda image: image.resize((17, 9)),
    lambda image: image.crop((-3, 2.4, 80, 20)),
    lambda image: image.convert("HSV").split(),
    lambda image: (image.getpixel((3, 4)), image.histogram(), image.im.mode),
    lambda image: Image.blend(image.transpose(Image.Transpose.FLIP_TOP_BOTTOM), image, 0.5),
    lambda image: image.transpose(Image.Transpose.ROTATE_90),
    lambda image: (image.format, getattr(image, "layers", None), image.info),
    lambda image: image == image.copy(),
]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_lazy_image_is_exact_in_any_code(use, mode):
    file = encode(Image.fromarray(picture(40, 50)).convert(mode))
    for edit in lambda x: x, lambda x: x.convert("RGB"), lambda x: x.crop((1, 2, 40, 30)):
        ours, theirs = edit(open_lazily(io.BytesIO(file))), edit(Image.open(io.BytesIO(file)))
        assert_same(use(ours), use(theirs))


def explained(loader):
    return " ".join(loader.explain().split())


def test_explain_names_what_is_left_and_its_advice_moves_it(mixed, folder):
    recipe = transforms.Compose(
        [transforms.Resize((9, 9)), transforms.ColorJitter(0.4), *to_floats()]
    )
    text = explained(fl.DataLoader(Photos(folder, recipe), 4, collate_fn=len))
    native, python, advice = (
        text.replace("Python:", "|").replace("to move the rest:", "|").split("|")
    )
    assert "Resize, ToTensor, Normalize" in native
    assert all(name in python for name in ("__getitem__", "ColorJitter", "decoding", "len"))
    assert "v2.RGB() its first step" in advice

    advised = transforms.Compose([v2.RGB(), training_recipe()])
    run_natively(fl.DataLoader(Photos(folder, advised, converts=False), 4))
    seed_all(0)
    ours = list(fl.DataLoader(Photos(mixed, advised, converts=False), 4))
    seed_all(0)
    assert_same(ours, list(TorchLoader(Photos(mixed, training_recipe()), 4)), TOLERANCE)


def test_explain_says_why_nothing_is_native(folder):
    dataset = Photos(folder, exact_recipe())
    assert "Remove lift=False" in explained(fl.DataLoader(dataset, lift=False))
    assert "Give a batch_size" in explained(fl.DataLoader(dataset, None))
    assert "native: nothing" in explained(fl.DataLoader(list(range(3))))
    assert "hold that in an attribute" in explained(fl.DataLoader(Photos(folder, np.array)))


class Inspects(Photos):
    def __getitem__(self, index):
        is_compose = type(self.transform) == transforms.Compose  # noqa: E721
        return super().__getitem__(index), is_compose


class ComparesIdentity(Photos):
    def __getitem__(self, index):
        return super().__getitem__(index), self.transform is RECIPE


class UsesAsIs(Photos):
    steps = [transforms.CenterCrop(9)]  # noqa: RUF012

    def __getitem__(self, index):
        with Image.open(self.paths[index]) as image:
            first = self.transform(image)
        with open(self.paths[index], "rb") as file:
            again = Image.open(file)
            second = self.transform(again)
        joined = transforms.Compose(self.steps + [transforms.ToTensor()])  # noqa: RUF005
        return first, second, joined(image), joined(again), isinstance(self.transform, Iterable)


@pytest.mark.parametrize("kind", [Inspects, ComparesIdentity, UsesAsIs])
def test_code_that_looks_at_its_transform_and_its_image_sees_the_usual(mixed, kind):
    assert_like_torch(kind(mixed, RECIPE), TOLERANCE, collate_fn=list, sampler=[0, 3])


def test_class_attributes_that_the_view_sets_reach_the_class(folder):
    class Sized(Photos):
        side, calls = 1, 0

        @classmethod
        def set_side(cls, side):
            cls.side = side

        def __getitem__(self, index):
            type(self).calls += 1
            return super().__getitem__(index)

    loader = fl.DataLoader(Sized(folder, training_recipe()), 4)
    loader.dataset.set_side(5)
    run_natively(loader, decoding=False)
    assert (Sized.side, Sized.calls) == (5, 23)


def test_a_wrapper_that_forwards_to_the_view_keeps_its_own_items(folder):
    class Wrapper:
        def __init__(self, inner):
            self.inner = inner

        def __getattr__(self, name):
            return getattr(self.inner, name)

        def __getitem__(self, index):
            return self.inner[index][1] + 100

    view = fl.DataLoader(datasets.ImageFolder(folder, exact_recipe())).dataset
    assert next(iter(TorchLoader(Wrapper(view), sampler=[0]))).tolist() == [100]


@pytest.mark.parametrize(("file", "most"), [(0, 4), (3, 1)])
def test_a_file_is_not_decoded_again_for_every_crop(mixed, monkeypatch, file, most):
    class Patches(Photos):
        def __getitem__(self, index):
            image = Image.open(self.paths[index])
            return [self.transform(image) for _ in range(20)]

    inputs, run_ops = [], opened_file.run_ops
    monkeypatch.setattr(opened_file, "run_ops", lambda x, ops: inputs.append(x) or run_ops(x, ops))
    assert_like_torch(Patches(mixed, training_recipe()), TOLERANCE, sampler=[file])
    assert sum(each.ndim == 1 for each in inputs) == most


def test_a_transform_that_changes_for_every_item_is_right_and_seldom_lifted_again(folder):
    class Changing(Photos):
        def __getitem__(self, index):
            self.transform.transforms[0].size = (5 + index, 9)
            changed = super().__getitem__(index)
            self.other = exact_recipe()
            return changed, self.other(Image.open(self.paths[index]))

    dataset = Changing(folder, exact_recipe())
    dataset.other = exact_recipe()
    with mock.patch.object(held_transform, "Snapshot", wraps=held_transform.Snapshot) as lifted:
        assert_like_torch(dataset, collate_fn=list, sampler=[*range(23)] * 2)
    assert 2 < lifted.call_count < 20


def test_explain_stops_advising_once_the_advice_is_followed(folder):
    class Opened(Photos):
        def __getitem__(self, index):
            return self.transform(Image.open(self.paths[index]))

    class Own(datasets.ImageFolder):
        def __getitem__(self, index):
            return super().__getitem__(index)

    recipe = training_recipe()
    assert "v2.RGB()" in explained(fl.DataLoader(Own(folder, recipe)))
    for dataset in Opened(folder, recipe), Own(folder, recipe, loader=Image.open):
        assert "v2.RGB()" not in explained(fl.DataLoader(dataset))
    assert "fl.Views" in explained(fl.DataLoader(datasets.ImageFolder(folder, TwoCrops(recipe))))
