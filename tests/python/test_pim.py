"""On, and simulated DPUs."""

import json
import pickle
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    AUGMENT,
    EXTREME_SETTINGS,
    MEAN,
    STD,
    assert_same_batches,
    encode,
    make_folder,
    picture,
    python_command,
    run_python,
    samples,
    wait_until,
    write,
)
from numpy.testing import assert_array_equal
from PIL import Image

import feedline as fl

PIM = fl.Pim(4, simulate=True)
TO_FLOATS = [fl.ToTensor(), fl.Normalize(MEAN, STD)]


def compare(source, before, placed, after=(), epochs=1, place=PIM, **settings):
    """The statistics of a loader that has given the same batches as one without On."""
    settings = {"batch_size": 5, "shuffle": True} | settings
    with (
        fl.Loader(source, [*before, fl.On(place, placed), *after], **settings) as on_dpus,
        fl.Loader(source, [*before, *placed, *after], **settings) as on_cpu,
    ):
        for _ in range(epochs):
            assert_same_batches(on_dpus, on_cpu)
        assert list(map(str, on_dpus.errors)) == list(map(str, on_cpu.errors))
    return on_dpus.stats()


def test_real_photos_give_the_cpus_bytes_and_stay_resident(data):
    source = fl.ImageFolder(data / "photos")
    baseline = sum(
        not image.info.get("progressive") and image.mode != "CMYK" and image.format == "JPEG"
        for image in map(Image.open, source.column("path"))
    )
    training = [fl.DecodeImage(), fl.RandomResizedCrop(224), fl.RandomHorizontalFlip()]
    settings = {"batch_size": 50, "shuffle": True}
    with (
        fl.Loader(source, [*training, *TO_FLOATS], **settings) as on_cpu,
        fl.Loader(
            source, [fl.On(fl.Pim(64, simulate=True), training), *TO_FLOATS], **settings
        ) as on_dpus,
    ):
        assert_same_batches(on_dpus, on_cpu)
        first = on_dpus.stats()
        assert_same_batches(on_dpus, on_cpu)
        second = on_dpus.stats()
    assert first["offloaded"] == baseline == 250 - first["fallbacks"]
    tasks, hits, sent = (
        second[key] - first[key] for key in ("pim_tasks", "pim_resident_hits", "pim_bytes_to_dpus")
    )
    assert hits == tasks >= 100
    assert sent / tasks < 1000
    assert second["pim_modelled_cycles"] / second["pim_tasks"] < 25e6


@pytest.mark.parametrize("begin", range(5))
@pytest.mark.parametrize("length", [1, 2, 5])
def test_any_part_may_move(folder, begin, length):
    ops = [*AUGMENT, *TO_FLOATS]
    end = begin + length
    stats = compare(fl.ImageFolder(folder), ops[:begin], ops[begin:end], ops[end:])
    # Normalize alone would be given floats.
    assert (stats["offloaded"], stats["fallbacks"]) == ((0, 23) if begin == 4 else (23, 0))


def test_draws_do_not_depend_on_the_place(folder):
    crop, source = fl.RandomCrop(30), fl.ImageFolder(folder)
    twice = [fl.RandomCrop(20), fl.RandomApply([fl.RandomVerticalFlip()])]
    compare(source, [fl.DecodeImage(), crop], twice, [fl.RandomCrop(10)])
    compare(source, [fl.DecodeImage()], [crop], place="cpu")

    def invert(image):
        return 255 - image

    plain = [*AUGMENT, fl.Map(invert, "image"), fl.RandomCrop(9), fl.ToTensor()]
    nested = [fl.On(PIM, [*AUGMENT, fl.On("cpu", plain[3:4]), plain[4]]), plain[5]]
    mix = fl.MixUp(num_classes=3)
    with fl.Loader(source, [*nested, fl.On("cpu", [mix])], batch_size=5) as loader:
        assert_same_batches(loader, fl.Loader(source, [*plain, mix], batch_size=5))
        assert loader.stats()["pim_dpus"] == 4
        assert loader.stats()["pim_tasks"] >= 2 * 23


def test_what_dpus_cannot_decode_runs_on_the_cpu_and_is_counted(tmp_path):
    make_folder(tmp_path, 6)
    write(tmp_path / "class0/a.png", encode(picture(30, 40), "PNG"))
    write(tmp_path / "class0/b.jpg", encode(picture(30, 40), progressive=True))
    write(tmp_path / "class0/c.jpg", encode(Image.fromarray(picture(30, 40)).convert("CMYK")))
    stats = compare(fl.ImageFolder(tmp_path), [], AUGMENT, TO_FLOATS, epochs=2)
    assert (stats["offloaded"], stats["fallbacks"]) == (12, 6)


@pytest.mark.filterwarnings("ignore:.*replac")
def test_bad_samples_are_the_same_as_on_the_cpu(tmp_path):
    make_folder(tmp_path, 8)
    whole = encode(picture(200, 200))
    write(tmp_path / "class0/cut.jpg", whole[: len(whole) // 2])
    write(tmp_path / "class1/empty.jpg", b"")
    source = fl.ImageFolder(tmp_path)
    after = [fl.RandomCrop(45)]  # Some are too small, which shows only after the DPUs' work.
    stats = compare(source, [], [fl.DecodeImage()], after, epochs=2, on_error="replace")
    assert stats["errors"] == 2 * (2 + 5)
    with pytest.raises(fl.DataError, match=r"cut\.jpg"):
        list(fl.Loader(source, [fl.On(PIM, AUGMENT)], batch_size=4))


@pytest.mark.parametrize("cut", [1, 2])
def test_dct_scaling_is_not_cut_from_its_resize(cut):
    source = [{"image": encode(picture(400, 400, seed))} for seed in range(3)]
    ops = [fl.DecodeImage(dct_scaling=True), fl.RandomHorizontalFlip(), fl.Resize(20)]
    assert compare(source, [], ops[:cut], ops[cut:])["fallbacks"] == 3
    assert compare(source, ops[:cut], ops[cut:])["fallbacks"] == 3


@pytest.mark.parametrize("settings", EXTREME_SETTINGS, ids=str)
def test_settings_change_nothing(folder, settings):
    compare(fl.ImageFolder(folder), [], AUGMENT, epochs=2, **settings)


def test_states_specs_and_pickles_cross_places(folder):
    loader = fl.Loader(fl.ImageFolder(folder), [fl.On(PIM, AUGMENT)], batch_size=5, shuffle=True)
    on_cpu = loader.replace(ops=AUGMENT)
    expected = samples(on_cpu)
    for copy in (
        fl.Loader.from_spec(json.dumps(loader.spec())),
        pickle.loads(pickle.dumps(loader)),
    ):
        assert samples(copy) == expected
        assert copy.stats()["offloaded"] == 23
    place = {"type": "Pim", "dpus": 4, "simulate": True, "approximate": False}
    assert loader.spec()["ops"][0]["place"] == place
    assert "On(place=Pim(dpus=4, simulate=True" in loader.explain()

    on_cpu.set_epoch(0)
    batches = iter(on_cpu)
    next(batches)
    for epoch in (7, 3, 9):  # Each abandons samples that are on the DPUs.
        loader.set_epoch(epoch)
        loader.peek()
    loader.load_state_dict(on_cpu.state_dict())
    assert samples(loader) == expected[5:]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fl.On(PIM, [fl.Map(dict)]), "Pim cannot run Map"),
        (lambda: fl.On(PIM, [fl.RandomApply([fl.RandomPerspective()])]), "run RandomPerspective"),
        (lambda: fl.On(PIM, [fl.Views({"a": []})]), "cannot run Views"),
        (lambda: fl.On(PIM, [fl.PadBatch()]), "whole batches"),
        (lambda: fl.On(PIM, [fl.MelSpectrogram()]), r"approximate=True"),
        (lambda: fl.On(fl.Pim(approximate=True), [fl.AmplitudeToDB()]), "no floating point"),
        (lambda: fl.RandomApply([fl.On(PIM, AUGMENT)]), "or around RandomApply"),
        (lambda: fl.On("pim", AUGMENT), r"Pim\(\)"),
        (lambda: fl.On(fl.Pim, AUGMENT), r"Pim\(\)"),
        (lambda: fl.On(PIM, [len]), "not a feedline operator"),
        (lambda: fl.Pim(0), "Pim: dpus must be"),
        (lambda: fl.Pim(simulate="yes"), "Pim: simulate must be"),
    ],
)
def test_a_bad_placement_fails_at_once(make, message):
    with pytest.raises(fl.ConfigError, match=message):
        make()


@pytest.mark.skipif(any(Path("/dev").glob("dpu_rank*")), reason="this machine has DPUs")
def test_without_hardware_the_error_says_what_is_missing(folder):
    with pytest.raises(fl.DeviceError, match=r"(UPMEM_HOME|driver).*simulate=True"):
        fl.Loader(fl.ImageFolder(folder), [fl.On(fl.Pim(), AUGMENT)], batch_size=1)


def test_closing_ends_the_threads(folder):
    def threads():
        return len(list(Path("/proc/self/task").iterdir()))

    before = threads()
    for _ in range(20):
        with fl.Loader(fl.ImageFolder(folder), [fl.On(PIM, AUGMENT)], batch_size=2) as loader:
            next(iter(loader))
    # The system lists a thread for a moment after it is joined.
    wait_until(lambda: threads() <= before)


def test_a_forked_child_gets_dpus_of_its_own(folder):
    program = """
        import os, sys, feedline as fl
        from helpers import AUGMENT, samples
        on_cpu = fl.Loader(fl.ImageFolder(sys.argv[1]), AUGMENT, batch_size=4, seed=0)
        loader = on_cpu.replace(ops=[fl.On(fl.Pim(4, simulate=True), AUGMENT)])
        expected = samples(on_cpu)
        loader.peek()
        child = os.fork()
        loader.stats()
        assert samples(loader) == expected
        if child:
            print(os.waitpid(child, 0)[1])
    """
    assert run_python(program, folder) == "0\n"


def test_ctrl_c_stops_a_long_simulation():
    program = """
        import numpy as np, feedline as fl
        source = fl.Arrays(image=np.zeros((2, 900, 900, 3), np.uint8))
        # This takes minutes. Far more steps would not fit in a DPU, and the CPU would soon finish.
        slow = [fl.Resize((900 + i % 2, 900), "bicubic") for i in range(1, 900)]
        loader = fl.Loader(source, [fl.On(fl.Pim(2, simulate=True), slow)], batch_size=2)
        try:
            print("waiting", flush=True)
            loader.peek()
        except KeyboardInterrupt:
            print("interrupted")
    """
    with subprocess.Popen(python_command(program), stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "waiting\n"
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "interrupted\n"
    assert process.returncode == 0


def test_masks_move_with_their_image():
    rng = np.random.default_rng(0)
    source = [
        {
            "image": picture(30, 40, count),
            "mask": rng.integers(0, 9, (30, 40), np.uint8),
            "masks": rng.integers(0, 2, (count, 30, 40), np.uint8),
            "boxes": np.tile([2.0, 3, 20, 25], (count, 1)),
        }
        for count in (0, 1, 4, 9)
    ]
    stats = compare(source, [], [fl.RandomResizedCrop(16), fl.RandomHorizontalFlip()])
    assert stats["fallbacks"] == 0


@pytest.mark.parametrize(
    "step",
    [
        fl.GaussianBlur(7),
        fl.Dilate(3),
        fl.ColorJitter(0.4, 0.4, 0.4, 0.1),
        fl.RandomAffine(30, scale=(0.8, 1.2), interpolation="bilinear"),
        fl.RandAugment(),
        fl.RandomErasing(1),
    ],
    ids=lambda step: type(step).__name__,
)
def test_augmentations_run_on_dpus(folder, step):
    stats = compare(fl.ImageFolder(folder), [], [fl.DecodeImage(), step, fl.Resize((30, 30))])
    assert (stats["offloaded"], stats["fallbacks"]) == (23, 0)


def test_ssds_pipeline_runs_on_dpus(data):
    coco = fl.Coco(data / "coco/val2017", next((data / "coco/annotations").glob("instances*")))
    placed = [
        fl.DecodeImage(),
        fl.RandomIoUCrop(),
        fl.Resize((300, 300)),
        fl.RandomHorizontalFlip(),
        fl.SanitizeBoundingBoxes(),
        fl.MatchAnchors("ssd300"),
    ]
    stats = compare(fl.Subset(coco, range(10)), [], placed, TO_FLOATS)
    assert (stats["offloaded"], stats["fallbacks"]) == (10, 0)
    assert stats["pim_tasks"] >= 10 + 9  # One image has no boxes, and so no task to match them.


def test_too_many_boxes_are_matched_on_the_cpu():
    rng = np.random.default_rng(0)

    def sample(count):
        corners = rng.uniform(0, 200, (count, 2))
        return {
            "image": picture(300, 300),
            "boxes": np.hstack([corners, corners + rng.uniform(5, 100, (count, 2))]),
            "labels": np.arange(count) + 1,
        }

    after = [fl.ToDtype({"labels": "int32"})]
    stats = compare([sample(n) for n in (0, 5, 300)], [], [fl.MatchAnchors("ssd300")], after)
    assert (stats["offloaded"], stats["fallbacks"]) == (2, 1)


def spectra(data, steps):
    clips = fl.Subset(fl.AudioFolder(data / "formats/flac", labeled=False), [0] * 3)
    ops = [fl.DecodeAudio(16000), fl.RandomCropAudio(8000), *steps]
    with fl.Loader(clips, ops, batch_size=3) as loader:
        return next(iter(loader))["audio"], loader.stats()


@pytest.mark.parametrize(
    ("steps", "bound"),
    [
        ([fl.Resample(16000, 11025)], 5e-4),
        ([fl.Resample(16000, 8000), fl.MelSpectrogram(8000, 256, n_mels=40)], 2e-3),
    ],
)
def test_audio_stays_within_its_stated_error(data, steps, bound):
    exact, _ = spectra(data, steps)
    rough, stats = spectra(data, [fl.On(fl.Pim(2, simulate=True, approximate=True), steps)])
    assert (stats["offloaded"], stats["fallbacks"]) == (3, 0)
    for ours, theirs in zip(rough, exact, strict=True):
        assert 0 < np.abs(ours - theirs).max() <= bound * np.abs(theirs).max()


def test_a_spectrum_too_large_for_dpus_is_exact_and_counted(data):
    steps = [fl.Spectrogram(2048)]
    actual, stats = spectra(data, [fl.On(fl.Pim(2, simulate=True, approximate=True), steps)])
    assert_array_equal(actual, spectra(data, steps)[0])
    assert stats["fallbacks"] == 3


def test_dpus_do_what_comes_before_a_step_on_floats(folder):
    stats = compare(fl.ImageFolder(folder), [], [*AUGMENT, *TO_FLOATS, fl.RandomErasing(1)])
    assert stats["pim_tasks"] >= stats["fallbacks"] == 23
