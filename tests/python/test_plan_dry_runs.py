"""Whatever the profiler and the planner propose runs, and gives the same batches."""

import itertools
import random
import re

import pytest
from declarations import pure
from given_times import MS, give_order_times, give_times
from helpers import assert_same_batches

import feedline as fl
from feedline.cli.synthetic import make_clips
from feedline.diagnosis import advice
from feedline.diagnosis.dry_run import DryRun
from feedline.diagnosis.model import Work

QUICK = {"step_ms": 0, "seconds": 0.05}
START = [fl.DecodeImage(), fl.Resize((64, 64))]
FASTER = {"now": [2 * MS], "moved": [MS]}


def invert(image):
    return 255 - image


def images(folder, ops):
    return fl.Loader(fl.ImageFolder(folder), ops, batch_size=4, seed=1, threads=1)


def advice_for(folder, monkeypatch, ops, slow, times=FASTER):
    give_times(monkeypatch, {slow: Work(10 * MS)})
    give_order_times(monkeypatch, **times)
    return " ".join(fl.profile(images(folder, [*START, *ops]), **QUICK).advice)


def test_a_better_order_is_proposed(folder, monkeypatch):
    ops = [fl.RandomHorizontalFlip(), pure(invert, "image"), fl.CenterCrop(16)]
    said = advice_for(folder, monkeypatch, ops, "Map(invert)")
    assert "Map(invert) gets 12.3 kB a sample. Move it after CenterCrop" in said
    assert "took 1,000 µs in place of 2,000 µs" in said
    assert "ahead of RandomHorizontalFlip it could be cached or prepared" in said


@pytest.mark.parametrize(
    ("ops", "slow", "times"),
    [
        # It would never be stored.
        ([fl.RandomCrop(48), fl.ToTensor()], "ToTensor", FASTER),
        # It could not run on bytes.
        ([fl.RandomCrop(48), fl.ToTensor(), fl.Normalize([0.5], [0.5])], "Normalize", FASTER),
        # The borders would differ.
        ([fl.Dilate(15), fl.CenterCrop(16)], "Dilate", FASTER),
        # The images would differ, though too seldom for a dry run to show.
        ([fl.RandomSolarize(9, p=1e-4), pure(invert, "image")], "Map(invert)", FASTER),
        ([fl.RandomCrop(48), fl.Grayscale()], "Grayscale", {"now": [MS], "moved": [2 * MS]}),
        ([fl.RandomCrop(48), fl.Grayscale()], "Grayscale", {"now": [1, 4], "moved": [1.5, 1.5]}),
    ],
)
def test_no_order_is_proposed_that_fails_differs_or_gains_nothing(
    folder, monkeypatch, ops, slow, times
):
    said = advice_for(folder, monkeypatch, ops, slow, times)
    assert not re.search("ahead of|Move it", said)


@pytest.mark.parametrize(("last", "is_advised"), [([], True), ([fl.Map(abs, "audio")], False)])
def test_the_gpu_is_advised_only_if_it_can_run_the_rest(tmp_path, monkeypatch, last, is_advised):
    make_clips(tmp_path, [0.2] * 4)
    give_times(monkeypatch, {"MelSpectrogram": Work(10 * MS)})
    ops = [fl.DecodeAudio(16000), fl.MelSpectrogram(n_mels=20), *last]
    report = fl.profile(
        fl.Loader(fl.AudioFolder(tmp_path, labeled=False), ops, batch_size=2), **QUICK
    )
    assert ('On("cuda")' in " ".join(report.advice)) == is_advised


def test_a_false_declaration_fails_the_dry_run(folder):
    counter = itertools.count()
    ops = [pure(lambda label: next(counter), "label"), *START]
    plan = fl.plan(images(folder, ops), **QUICK)
    assert not any("Resize" in option.name for option in plan if "GPU" not in option.name)
    assert "other batches" in plan.left_out["cache after Resize"]


def test_a_place_that_the_engine_refuses_fails_the_dry_run(folder):
    dry_run = DryRun(images(folder, START), range(8), is_pure=True)
    assert not dry_run.of_remedies({"ops": [fl.On(fl.Ray(1), START)]}, False)
    late = [START[0], fl.On(fl.Ray(1), START[1:])]
    assert "must come first" in dry_run.of_remedies({"ops": late}, False)


def random_steps(rng):
    """Returns operators of different names, which can run in the order given."""
    on_bytes = [
        fl.RandomHorizontalFlip(),
        fl.RandomVerticalFlip(),
        fl.Grayscale(3),
        fl.Dilate(3),
        fl.GaussianBlur(3),
        fl.ColorJitter(0.4, 0.4),
        fl.Pad(2),
        pure(invert, "image"),
    ]
    steps = rng.sample(on_bytes, 3)
    crops = [fl.RandomCrop(24), fl.CenterCrop(24), fl.RandomResizedCrop(24)]
    steps.insert(rng.randrange(4), rng.choice(crops))
    on_floats = [fl.ToTensor(), fl.Normalize([0.5], [0.2]), fl.MixUp(num_classes=3)]
    return [*START, *steps, *on_floats[: rng.randrange(4)]]


def test_all_that_is_proposed_for_random_pipelines_gives_the_same_batches(
    folder, monkeypatch, tmp_path
):
    monkeypatch.setattr(advice, "_NOTABLE", 0)
    monkeypatch.setattr(advice, "exceeds_noise", lambda *_: True)
    give_times(monkeypatch, {"DecodeImage": Work(MS)})
    give_order_times(monkeypatch, **FASTER)
    moves = 0
    for seed in range(12):
        ops = random_steps(random.Random(seed))
        loader = images(folder, ops)
        expected = list(loader.replace())
        resources = {"folder": tmp_path, "gpu_memory": 0, "workers": 1}
        plan = fl.plan(loader, None, resources, **QUICK)
        assert not any("dry run" in why for why in plan.left_out.values())
        for option in (option for option in plan if "Ray" not in option.name):
            with option.apply() as applied:
                assert_same_batches(list(applied), expected)
        names = ["Map(invert)" if isinstance(op, fl.Map) else type(op).__name__ for op in ops]
        for said in plan.advice:
            if found := re.match(r"(\S+) .*(?:Move it after|ahead of) ([\w()]+)", said):
                step, to = map(names.index, found.groups())
                moved = list(ops)
                moved.insert(to, moved.pop(step))
                assert_same_batches(list(images(folder, moved)), expected)
                moves += 1
    assert moves >= 5
