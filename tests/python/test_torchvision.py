"""feedline against torchvision, and with the frameworks that take its batches."""

import inspect
import io

import numpy as np
import pytest
from helpers import AUGMENT, MEAN, STD, apply, numbers, picture, run_python, write
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import feedline as fl
from feedline._waiting import wait_for_batch

pytestmark = pytest.mark.frameworks


@pytest.fixture(scope="module")
def torch():
    import torch

    return torch


@pytest.fixture(scope="module")
def v2():
    from torchvision.transforms import v2

    return v2


def on_pillow(transform, image):
    return np.asarray(transform(Image.fromarray(image)))


def test_arguments_and_defaults_are_torchvisions(v2):
    def described(kind):
        parameters = inspect.signature(kind).parameters.values()
        return [(p.name, p.kind, getattr(p.default, "value", p.default)) for p in parameters]

    shared = [name for name in fl.ops.__all__ if hasattr(v2, name) and name != "ToTensor"]
    assert len(shared) > 25
    for name in shared:
        ours, theirs = described(getattr(fl, name)), described(getattr(v2, name))
        assert ours[: len(theirs)] == theirs, name
        assert all(kind == inspect.Parameter.KEYWORD_ONLY for _, kind, _ in ours[len(theirs) :])


def test_sizes_and_offsets_are_torchvisions(v2):
    rng = np.random.default_rng(0)
    nearest = v2.InterpolationMode.NEAREST
    for _ in range(150):
        image = picture(*rng.integers(12, 70, 2))
        size = rng.integers(8, 60, 2).tolist()
        for name, arguments in [
            ("Resize", (size[0], nearest)),
            ("Resize", (size[0], nearest, size[0] + size[1])),
            ("Resize", (None, nearest, size[0])),
            ("CenterCrop", (size,)),
            ("Pad", (size, (1, 2, 3))),
            ("Pad", ((-3, 2, 4, -5), 0, "reflect")),
        ]:
            ours = apply([getattr(fl, name)(*arguments)], image)
            assert_array_equal(ours, on_pillow(getattr(v2, name)(*arguments), image))


@pytest.mark.parametrize("mode", ["BILINEAR", "BICUBIC"])
@pytest.mark.parametrize("antialias", [True, False])
def test_float_resizing_is_torchvisions(torch, v2, mode, antialias):
    image = torch.rand(3, 41, 33)
    arguments = {
        "size": (13, 50),
        "interpolation": v2.InterpolationMode[mode],
        "antialias": antialias,
    }
    assert_allclose(
        apply([fl.Resize(**arguments)], image), v2.Resize(**arguments)(image), atol=1e-5
    )


def test_to_tensor_and_normalize_are_torchvisions_bytes(torch):
    from torchvision import transforms

    image = np.arange(256, dtype=np.uint8).repeat(3).reshape(16, 16, 3)
    expected = transforms.Normalize(MEAN, STD)(transforms.ToTensor()(image))
    ours = apply([fl.ToTensor(torch.float32), fl.Normalize(MEAN, STD)], image, framework="torch")
    assert torch.equal(ours, expected)


def ks_distance(a, b):
    points = np.concatenate([a, b])
    return np.abs(
        np.subtract(*(np.searchsorted(np.sort(x), points, "right") / len(x) for x in (a, b)))
    ).max()


@pytest.mark.parametrize("shape", [(60, 80), (12, 200)])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [("RandomResizedCrop", (64, (0.08, 1), (0.75, 1.33), 0)), ("RandomCrop", ((20, 50), 3, True))],
)
def test_crops_follow_torchvisions_distribution(torch, v2, name, arguments, shape):
    count = 3000
    y, x = np.indices(shape, np.uint8) + 1
    grid = np.dstack([y, x, x])
    (batch,) = fl.Loader([grid] * count, [getattr(fl, name)(*arguments)], batch_size=count)
    torch.manual_seed(0)
    transform = getattr(v2, name)(*arguments)
    theirs = np.stack([on_pillow(transform, grid) for _ in range(count)])

    def features(crops):
        first, last = crops[:, 0, 0, :2].astype(int), crops[:, -1, -1, :2].astype(int)
        return [*first.T, *(last - first).T, (last - first).prod(1), crops.mean((1, 2, 3))]

    for a, b in zip(features(batch["image"]), features(theirs), strict=True):
        assert ks_distance(a, b) < 0.055  # p is about 0.0002.


def test_order_and_labels_are_torchvisions(tmp_path):
    from torchvision.datasets import ImageFolder

    for name in [
        "b/Z.jpg",
        "b/é.png",
        "b/a/b/1.jpg",
        "b/a-/1.jpg",
        "B 1/10.JPG",
        "B 1/9.ppm",
        "_/1.bmp",
    ]:
        write(tmp_path / name, b"")
    ours = fl.ImageFolder(tmp_path)
    assert (
        list(zip(ours.column("path"), ours.column("label"), strict=True))
        == ImageFolder(tmp_path).samples
    )


def test_resnet_gives_the_same_classes(torch, data):
    import timm
    from torchvision import transforms as t

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    source = fl.ImageFolder(data / "photos")
    ops = [
        fl.DecodeImage(),
        fl.Resize(256),
        fl.CenterCrop(224),
        fl.ToTensor(),
        fl.Normalize(MEAN, STD),
    ]
    transform = t.Compose([t.Resize(256), t.CenterCrop(224), t.ToTensor(), t.Normalize(MEAN, STD)])
    ours, theirs = [], []
    with torch.inference_mode():
        for batch in fl.Loader(source, ops, batch_size=25, framework="torch"):
            photos = [
                Image.open(io.BytesIO(source[i]["image"])).convert("RGB") for i in batch["index"]
            ]
            ours += model(batch["image"]).argmax(1).tolist()
            theirs += model(torch.stack([transform(photo) for photo in photos])).argmax(1).tolist()
    agreement = np.mean(np.equal(ours, theirs))
    print(f"top-1 agreement: {agreement:.1%} of {len(ours)}")
    assert agreement >= 0.99
    assert len(set(ours)) > len(ours) / 2  # The model tells the photos apart.


@pytest.mark.parametrize("framework", ["torch", "jax"])
@pytest.mark.parametrize("dtype", ["uint8", "float16", "bfloat16", "float32"])
def test_frameworks_get_the_same_batch_without_a_copy(folder, torch, framework, dtype):
    ops = [*AUGMENT, fl.ToTensor(dtype)]
    loader = fl.Loader(fl.ImageFolder(folder), ops, batch_size=4, framework=framework)
    expected = loader.replace(framework="numpy").peek()
    native = wait_for_batch(loader, loader._engine.peek, True)
    address = torch.from_dlpack(native["image"][1]).data_ptr()
    batch = loader._formatter(native)
    image = batch["image"]
    assert (image.data_ptr() if framework == "torch" else image.unsafe_buffer_pointer()) == address
    assert str(image.dtype).endswith(dtype)
    assert image.tolist() == expected["image"].astype(np.float32).tolist()
    assert batch["label"].tolist() == expected["label"].tolist()


def test_torchs_samplers_are_refused_with_the_fix(torch):
    data = numbers(4)
    sampler = torch.utils.data.DistributedSampler(data, num_replicas=2, rank=0)
    with pytest.raises(fl.ConfigError, match="shards by itself"):
        fl.Loader(data, batch_size=1, sampler=sampler)
    with pytest.raises(fl.ConfigError, match="RandomSampler cannot be repeated"):
        fl.Loader(data, batch_size=1, sampler=torch.utils.data.RandomSampler(data))


def test_torchvisions_transforms_are_refused_with_the_fix(v2):
    with pytest.raises(fl.ConfigError, match="ignores arrays"):
        fl.Map(v2.ColorJitter(0.5), field="image")
    with pytest.raises(fl.ConfigError, match="torchvision's Compose"):
        fl.Loader(numbers(1), v2.Compose([v2.Resize(8)]), batch_size=1)


def test_a_tensor_from_a_decoder_of_ones_own_is_chw(torch):
    ops = [fl.Map(lambda file: torch.zeros(3, 40, 50), "image"), fl.CenterCrop(8)]
    assert apply(ops, b"file").shape == (3, 8, 8)


def test_the_process_group_comes_before_the_launchers_variables(monkeypatch):
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    program = """
        import feedline as fl, helpers, torch.distributed as dist
        from torch.testing._internal.distributed.fake_pg import FakeStore
        loader = fl.Loader(helpers.numbers(6), batch_size=1)
        next(iter(loader))
        loader.set_epoch(0)
        dist.init_process_group("fake", store=FakeStore(), rank=2, world_size=3)
        print(helpers.indices(loader))
        dist.destroy_process_group()
    """
    assert run_python(program) == "[2, 5]\n"


@pytest.mark.parametrize(
    "order", ["feedline, torchvision, PIL.Image", "PIL.Image, torchvision, feedline"]
)
def test_any_import_order_works(order):
    program = f"""
        import {order}
        from helpers import *
        for format in ("JPEG", "PNG", "WEBP", "TIFF"):
            file = encode(picture(20, 20), format)
            assert (decode(file) == pillow(file)).all()
        print("same")
    """
    assert run_python(program) == "same\n"
