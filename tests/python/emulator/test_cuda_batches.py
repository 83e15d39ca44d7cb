"""A loader on a GPU gives the batches that it gives on the CPU."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from cuda_helpers import ON_GPU, TRAINING, both_devices, compare, compare_on_gpu
from emulated import to_host
from helpers import (
    AUGMENT,
    CHECKOUT,
    EXTREME_SETTINGS,
    MEAN,
    STD,
    assert_same_batches,
    encode,
    make_folder,
    picture,
    run_python,
    write,
)
from numpy.testing import assert_array_equal
from PIL import Image
from record_files import tar

import feedline as fl

pytestmark = pytest.mark.on_emulated_gpu


@pytest.mark.parametrize("placed", [False, True])
def test_with_a_cache_read_ahead_and_sharing(folder, placed):
    source, ops = fl.ImageFolder(folder), [*TRAINING, fl.MixUp(num_classes=3)]
    on_gpu = [fl.On("cuda", ops)] if placed else ops
    cache = fl.Cache("50kB", after=1)
    assert compare(source, on_gpu, ops, epochs=3, cache=cache, read_ahead=3)["cache_hits"] > 0
    first = fl.Loader(source, on_gpu, batch_size=5, share="search", **ON_GPU)
    with first, first.replace() as second:
        expected = list(fl.Loader(source, ops, batch_size=5))
        for loader in (first, second):
            assert_same_batches(map(to_host, loader), expected)
        assert second.stats()["shared_batches"] == 5


@both_devices
def test_a_filtered_stream(tmp_path, device):
    members = {f"{i}.jpg": encode(picture(40 + i, 50, i)) for i in range(23)}
    stream = fl.WebDataset(write(tmp_path / "a.tar", tar(members)), streaming=True)
    keeps = fl.Filter(lambda key: int(key) % 3, field="__key__")
    placed = [keeps, fl.On("cuda", TRAINING)]
    assert compare(stream, placed, [keeps, *TRAINING], device, epochs=2)["offloaded"] == 30

    is_tall = fl.Filter(lambda image: len(image) > 50, field="image")
    placed = [fl.On("cuda", TRAINING[:1]), is_tall, fl.On("cuda", TRAINING[1:])]
    assert compare(stream, placed, [TRAINING[0], is_tall, *TRAINING[1:]], device)["samples"] == 12


def test_real_photos_give_the_cpus_bytes_and_only_their_windows_cross(data):
    source = fl.ImageFolder(data / "photos")
    ops = [fl.DecodeImage(), fl.RandomResizedCrop(224), *TRAINING[2:]]
    once = {"sampler": lambda epoch: range(0 if epoch else 250), "shuffle": False}
    stats = compare(source, [fl.On("cuda", ops)], ops, batch_size=50, gpu_memory="2GB", **once)
    assert (stats["offloaded"], stats["fallbacks"]) == (250, 0)
    file_bytes = sum(Path(path).stat().st_size for path in source.column("path"))
    assert stats["cuda_bytes_to_gpu"] < 0.65 * file_bytes
    assert stats["cuda_bytes_from_gpu"] == 0
    assert stats["cuda_launches"] <= 10 * 5


@both_devices
@pytest.mark.parametrize("begin", range(5))
@pytest.mark.parametrize("length", [1, 2, 5])
def test_any_part_may_move(folder, begin, length, device):
    end = begin + length
    placed = [*TRAINING[:begin], fl.On("cuda", TRAINING[begin:end]), *TRAINING[end:]]
    stats = compare(fl.ImageFolder(folder), placed, TRAINING, device)
    assert (stats["offloaded"], stats["fallbacks"]) == (23, 0)
    assert (stats["cuda_bytes_from_gpu"] == 0) == (device == "cuda")


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_with_only_a_device_bytes_cross_and_not_floats(dtype):
    source = [{"image": picture(150, 170, seed)} for seed in range(10)]
    ops = [fl.ToTensor(dtype), fl.RandomCrop(100), fl.Normalize(MEAN, STD), fl.RandomErasing(0.5)]
    once = {"sampler": lambda epoch: range(0 if epoch else 10), "shuffle": False}
    stats = compare(source, ops, ops, **once)
    assert 1 < stats["cuda_bytes_to_gpu"] / (10 * 100 * 100 * 3) < 1.1
    assert (stats["offloaded"], stats["fallbacks"]) == (0, 0)


@both_devices
def test_the_cpu_decodes_only_the_window_that_the_gpu_needs(device):
    source = [{"image": encode(picture(150, 170, seed))} for seed in range(10)]
    before = [fl.DecodeImage(), fl.RandomVerticalFlip(), fl.ToTensor()]
    tail = [fl.RandomCrop(40), fl.RandomHorizontalFlip(), fl.GaussianBlur(3)]
    once = {"sampler": lambda epoch: range(0 if epoch else 10), "shuffle": False}
    stats = compare(source, [*before, fl.On("cuda", tail)], [*before, *tail], device, **once)
    assert 1 < stats["cuda_bytes_to_gpu"] / (10 * 40 * 40 * 3) < 1.5


def test_a_step_that_needs_pixels_gets_them_back(folder):
    source = fl.ImageFolder(folder)
    plain = [*AUGMENT, fl.Map(np.flipud, "image"), *TRAINING[3:]]
    for placed in (
        [fl.On("cuda", AUGMENT), *plain[3:]],
        [fl.On("cuda", [*AUGMENT, fl.On("cpu", plain[3:4]), *plain[4:]])],
        [fl.On(fl.Pim(2, simulate=True), AUGMENT[:1]), fl.On("cuda", AUGMENT[1:]), *plain[3:]],
    ):
        assert compare(source, placed, plain)["cuda_bytes_from_gpu"] > 0


@both_devices
@pytest.mark.parametrize(
    "ops",
    [
        [],
        [fl.RandAugment(), fl.ToTensor("float16", "HWC"), fl.RandomErasing(1, value="random")],
        [fl.TrivialAugmentWide(), fl.RandomPerspective(p=1), fl.PadBatch(fill=(1, 2, 3))],
        [fl.ColorJitter(0.4, 0.4, 0.4, 0.1), fl.GaussianBlur(5), fl.RandomGrayscale(0.5)],
        [fl.ToTensor(), fl.Resize((20, 20)), fl.GaussianBlur(3), fl.MixUp(num_classes=3)],
        [fl.ToTensor(), fl.PadBatch(fill=(0.1, 0.2, 0.3), multiple=8), fl.CutMix(num_classes=3)],
        [fl.Views({"a": [fl.RandomResizedCrop(9)], "b": [fl.RandomSolarize(99), fl.ToTensor()]})],
    ],
    ids=lambda ops: "+".join(type(op).__name__ for op in ops),
)
def test_recipes(folder, ops, device):
    assert compare_on_gpu(fl.ImageFolder(folder), [fl.DecodeImage(), *ops], device) == (23, 0)


@both_devices
@pytest.mark.parametrize(
    "ops",
    [[fl.DecodeImage(), fl.Resize((30, 30)), fl.ToTensor(), fl.RandomCrop(20)], AUGMENT],
    ids=["pixels", "unpacked JPEGs"],
)
def test_a_prepared_source_gives_the_unprepared_bytes(folder, tmp_path, device, ops):
    source = fl.ImageFolder(folder)
    prepared = fl.prepare(source, ops, tmp_path / "set")
    where = ON_GPU if device == "cuda" else {}
    with fl.Loader(prepared, [fl.On("cuda", ops)], batch_size=5, **where) as loader:
        batches = map(to_host, loader) if where else loader
        assert_same_batches(batches, fl.Loader(source, ops, batch_size=5))
        assert loader.stats()["offloaded"] == 23


def test_detection(data):
    coco = fl.Coco(
        data / "coco/val2017", data / "coco/annotations/instances_val2017.json", masks=True
    )
    source = fl.Subset(coco, range(10))
    ops = [fl.DecodeImage(), fl.RandomIoUCrop(), fl.RandomHorizontalFlip()]
    assert compare_on_gpu(source, [*ops, fl.Resize(60), fl.PadBatch()]) == (10, 0)
    ssd = [*ops, fl.Drop("masks"), fl.Resize((300, 300)), fl.MatchAnchors("ssd300"), fl.ToTensor()]
    assert compare_on_gpu(source, ssd) == (10, 0)


def test_every_number_goes_to_the_gpu_and_text_stays():
    source = [
        {"name": f"{n}", "tags": ["a"] * n, "flag": n > 1, "boxes": np.ones((n, 4), np.float32)}
        for n in range(4)
    ]
    compare(source, [], [])


@both_devices
def test_spectra_are_within_their_tolerance(data, device):
    clips = fl.AudioFolder(data / "formats/flac", labeled=False)
    ops = [
        fl.DecodeAudio(16000),
        fl.RandomCropAudio(20000, pad_if_needed=False),
        fl.MelSpectrogram(16000, 400, n_mels=40),
        fl.TimeMasking(9),
        fl.PadBatch(),
    ]
    (expected,) = fl.Loader(clips, ops, batch_size=4)
    where = ON_GPU if device == "cuda" else {}
    with fl.Loader(clips, [fl.On("cuda", ops)], batch_size=4, **where) as loader:
        (actual,) = map(to_host, loader) if where else loader
        assert loader.stats()["offloaded"] == 4
    assert_array_equal(actual["audio_length"], expected["audio_length"])
    for ours, theirs in zip(actual["audio"], expected["audio"], strict=True):
        assert np.abs(ours - theirs).max() <= 1e-5 * theirs.max()


@both_devices
def test_other_files_are_decoded_on_the_cpu_and_counted(tmp_path, device):
    make_folder(tmp_path, 6)
    write(tmp_path / "class0/a.png", encode(picture(30, 40), "PNG"))
    write(tmp_path / "class0/b.jpg", encode(picture(30, 40), progressive=True))
    write(tmp_path / "class0/c.jpg", encode(Image.fromarray(picture(30, 40)).convert("CMYK")))
    assert compare_on_gpu(fl.ImageFolder(tmp_path), TRAINING, device) == (6, 3)
    scaled = [fl.DecodeImage(dct_scaling=True), fl.Resize((5, 5))]
    assert compare_on_gpu(fl.ImageFolder(tmp_path), scaled, device) == (0, 9)
    for cut in ([fl.On("cuda", scaled[:1]), scaled[1]], [scaled[0], fl.On("cuda", scaled[1:])]):
        compare(fl.ImageFolder(tmp_path), cut, scaled, device)


def test_a_new_jpeg_is_indexed_on_the_cpu_and_decoded_on_the_gpu():
    source = [{"image": encode(picture(200, 200, seed))} for seed in range(4)]
    for added in (4, 0):
        with fl.Loader(
            source, [fl.On("cuda", AUGMENT)], batch_size=4, threads=1, **ON_GPU
        ) as loader:
            list(loader)
            assert (loader.stats()["fallbacks"], loader.stats()["index_added"]) == (0, added)


@pytest.mark.filterwarnings("ignore:.*replac")
@both_devices
def test_bad_samples_are_the_same_as_on_the_cpu(tmp_path, device):
    make_folder(tmp_path, 8)
    whole = encode(picture(200, 200))
    write(tmp_path / "class0/cut.jpg", whole[: len(whole) // 2])
    write(tmp_path / "class1/empty.jpg", b"")
    source = fl.ImageFolder(tmp_path)
    compare_on_gpu(source, TRAINING, device, epochs=2, on_error="replace")

    with fl.Loader(source, [fl.On("cuda", TRAINING)], batch_size=1, **ON_GPU) as loader:
        batches, outcomes = iter(loader), []
        for _ in range(10):
            try:
                outcomes.append(int(to_host(next(batches))["index"][0]))
            except fl.DataError as error:
                outcomes.append(Path(error.sample).name)
    assert outcomes == [0, 1, 2, "cut.jpg", 4, 5, 6, "empty.jpg", 8, 9]


@both_devices
@pytest.mark.parametrize("settings", EXTREME_SETTINGS, ids=str)
def test_settings_change_nothing(folder, settings, device):
    compare_on_gpu(fl.ImageFolder(folder), TRAINING, device, epochs=2, **settings)


@both_devices
def test_a_sample_without_masks_is_no_fallback(device):
    source = [{"image": picture(9, 9), "masks": np.ones((n, 9, 9), np.uint8)} for n in (0, 2)]
    assert compare_on_gpu(source, [fl.Resize((4, 4))], device) == (2, 0)


def test_states_specs_and_pickles_cross_places(folder):
    source = fl.ImageFolder(folder)
    loader = fl.Loader(source, [fl.On("cuda", AUGMENT)], batch_size=5, shuffle=True, **ON_GPU)
    on_cpu = fl.Loader(source, AUGMENT, batch_size=5, shuffle=True)
    expected = list(on_cpu)
    for copy in (
        fl.Loader.from_spec(json.dumps(loader.spec())),
        pickle.loads(pickle.dumps(loader)),
    ):
        assert_same_batches(map(to_host, copy), expected)
        assert copy.spec()["settings"]["gpu_memory"] == 200e6
    assert re.search(r"steps 1 to 3: on the GPU\n.*on cuda", loader.explain())
    on_cpu.set_epoch(0)
    batches = iter(on_cpu)
    next(batches)
    loader.load_state_dict(on_cpu.state_dict())
    assert_same_batches(map(to_host, loader), expected[1:])


def test_a_plan_moves_a_tail_here_and_its_profile_follows(folder):
    on_cpu = fl.Loader(fl.ImageFolder(folder), TRAINING, batch_size=5, framework="dlpack")
    plan = fl.plan(on_cpu, None, {"gpu_memory": "100MB"}, step_ms=0, seconds=0.3)
    (option,) = (o for o in plan if o.name.startswith("GPU from") and "+" not in o.name)
    with option.apply() as on_gpu:
        report = fl.profile(on_gpu, step_ms=0, seconds=0.3)
        assert report.predict() == pytest.approx(report.rate)
        assert_same_batches(map(to_host, on_gpu), on_cpu.replace(framework="numpy"))
    assert on_gpu.stats()["offloaded"] > 0


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    blocks = re.findall(
        r"```python\n(.*?)```", (CHECKOUT / "docs/guides/cuda.md").read_text(), re.DOTALL
    )
    make_folder(tmp_path / "imagenet/train", 6)
    monkeypatch.chdir(tmp_path)
    # PyTorch cannot use the emulator.
    program = "def step(*batch): print('step')\n" + "\n".join(blocks).replace('"torch"', '"dlpack"')
    assert "step" in run_python(program)
