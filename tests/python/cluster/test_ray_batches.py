"""Ray's workers give the batches that the trainer would make itself."""

import gc
import json
import os
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    AUGMENT,
    assert_same_batches,
    cli,
    encode,
    make_folder,
    picture,
    wait_until,
    write,
)
from ray_helpers import (
    ONLY_WORKERS,
    TRAINING,
    BatchChecker,
    live_actors,
    local,
    remote,
    wait_for_no_actors,
)
from test_prepare import FLOATS, PIPELINES, clips

import feedline as fl

pytestmark = [pytest.mark.services, pytest.mark.on_ray_cluster]


def test_pipelines_of_all_kinds_on_one_pool(nodes, wait_for_all_workers, source, data, tmp_path):
    coco = fl.Coco(data / "coco/val2017", data / "coco/annotations/instances_val2017.json", True)
    detection = [fl.DecodeImage(), fl.RandomIoUCrop(), fl.Resize(48), fl.SanitizeBoundingBoxes()]
    crop = [fl.DecodeAudio(16000), fl.RandomCropAudio(seconds=0.2)]
    mp3 = clips(tmp_path / "mp3", "MP3", 60_000)
    offset = np.float32(2)
    cases = [
        *((source, ops, []) for _, ops in PIPELINES.values()),
        (fl.Subset(coco, range(6)), [*detection, fl.ToTensor(), fl.PadBatch()], []),
        (mp3, [*crop, fl.MelSpectrogram(n_mels=40), fl.TimeMasking(3)], []),
        (fl.prepare(source, AUGMENT[:1], tmp_path / "prepared"), TRAINING, []),
        ([{"x": i, "text": "é" * i} for i in range(9)], [fl.Map(lambda x: x + offset, "x")], []),
        (source, AUGMENT[:2], [*TRAINING[2:], fl.RandomErasing()]),
        (source, [fl.DecodeImage("L")], [fl.RandomRotation(9), fl.Map(np.flipud, "image")]),
        # At these cuts, the trainer must do all.
        (mp3, crop[:1], crop[1:]),
        (source, [fl.DecodeImage(dct_scaling=True)], [fl.RandomResizedCrop(4)]),
    ]
    place = ONLY_WORKERS | {"pool": "kinds"}
    with remote(source, place=place) as keeper:
        keeper.peek()
        for number, (samples, ops, after) in enumerate(cases):
            with remote(samples, ops, after, place=place) as loader:
                assert_same_batches(loader, local(samples, [*ops, *after]))
                expected = len(samples) if number < len(cases) - 2 else 0
                assert loader.stats()["remote_samples"] == expected
            assert len(live_actors()) == 2
    wait_for_no_actors()


def test_bytes_travel_and_the_trainer_takes_a_share(nodes, source):
    ops = [fl.DecodeImage(), fl.RandomResizedCrop(64), *FLOATS, fl.RandomErasing()]
    with remote(source, ops, place={"timeout": 180}) as loader:
        assert "the first 2 steps: on Ray's workers" in loader.explain()
        BatchChecker(loader, ops).until(
            lambda stats: 200 < stats["remote_samples"] < stats["samples"]
        )
    with fl.Loader.from_spec(json.dumps(loader.replace(ops=ops).spec())) as plain:
        assert "remote_samples" not in plain.stats()
    with fl.Loader.from_spec(json.dumps(loader.spec())) as again:
        BatchChecker(again, ops).until(lambda stats: stats["remote_samples"] > 0)
    once = {"sampler": lambda epoch: range(0 if epoch else 200), "shuffle": False}
    with remote(source, ops, workers=1, **once) as loader:
        list(loader)
        stats = loader.stats()
        assert 200 <= stats["received_bytes"] / (64 * 64 * 3) < 1.05 * (200 + stats["reissued"])
    wait_for_no_actors()


@pytest.mark.parametrize("place", [fl.Pim(4, simulate=True), "cuda"], ids=["pim", "cuda"])
def test_a_place_within(nodes, folder, place, request):
    if place == "cuda":
        request.getfixturevalue("emulated_gpu")
    source, ops = fl.ImageFolder(folder), [fl.On(place, AUGMENT), *FLOATS]
    options = ONLY_WORKERS | {"options": {"num_gpus": 0}}
    with remote(source, ops, workers=1, place=options) as loader:
        assert_same_batches(loader, local(source))
        assert (loader.stats()["offloaded"], loader.stats()["fallbacks"]) == (23, 0)


def test_ranks_share_a_pool_and_resume_from_a_state(nodes, wait_for_all_workers, source):
    wait_for_no_actors()
    place = ONLY_WORKERS | {"pool": "ranks"}
    worlds = [{"rank": rank, "world_size": 3, "last": "pad"} for rank in range(3)]
    ranks = [remote(source, place=place, **world) for world in worlds]
    for loader, world in zip(ranks, worlds, strict=True):
        BatchChecker(loader, **world).take(12)
    assert len(live_actors()) == 2
    state = json.loads(json.dumps(ranks[1].state_dict()))
    with remote(source, place=place, batch_size=5) as resumed:
        expected = local(source, batch_size=5)
        for loader in (resumed, expected):
            loader.load_state_dict(state)
        resumed.peek()
        del ranks, loader
        gc.collect()
        assert_same_batches([*resumed, *resumed], [*expected, *expected])
    wait_for_no_actors()


def test_the_workers_caches_add_up(nodes, wait_for_all_workers, tmp_path):
    for i in range(1000):
        write(tmp_path / f"a/{i}.jpg", encode(picture(64, 64, i), quality=95))
    source = fl.ImageFolder(tmp_path)
    total = sum(map(os.path.getsize, source.column("path")))
    with remote(source, cache=fl.Cache(total // 2), batch_size=50) as loader:
        checked = BatchChecker(loader, batch_size=50)
        checked.take(10 * len(loader))

        # A read counts for whichever epoch in flight gets to the file first, and a worker that
        # lags loses samples to the other. So this is the mean of all epochs but one.
        def fraction_read_again(stats):
            return (stats["read_bytes"] / total - 1) / (stats["samples"] / len(source) - 1)

        checked.until(lambda stats: 0 <= fraction_read_again(stats) < 0.1)
        assert len({info["Address"]["NodeID"] for info in live_actors()}) == 2


def test_changes_between_epochs_reach_the_workers(nodes):
    class Scaled:
        def __len__(self):
            return 40

        def __getitem__(self, index):
            return {"x": index * self.scale}

    dataset, config = Scaled(), {"offset": 0}
    dataset.scale = 0
    shift = fl.Map(lambda x: x + config["offset"], "x")
    with remote(dataset, [shift], workers=1, shuffle=False) as loader:
        for scale, offset in [(1, 0), (2, 0), (2, 0), (2, 7)]:
            dataset.scale, config["offset"] = scale, offset
            values = [int(x) for batch in loader for x in batch["x"]]
            assert values == [index * scale + offset for index in range(40)]
        assert loader.stats()["remote_samples"] == 160


def test_a_dataset_draws_the_same_on_workers_as_here(nodes):
    import numpy as np

    class Noise:
        own = np.random.default_rng(0)

        def __len__(self):
            return 40

        def __getitem__(self, index):
            return {"x": [np.random.random(), self.own.random()]}

    with remote(Noise(), [], workers=2) as loader:
        assert_same_batches(loader, local(Noise(), []))
        assert loader.stats()["remote_samples"] == 40


def test_a_bad_sample_is_as_it_is_here(nodes, tmp_path):
    write(make_folder(tmp_path, 15) / "class1/bad.jpg", b"")
    source = fl.ImageFolder(tmp_path)
    with remote(source, workers=1, on_error="replace") as loader, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = local(source, on_error="replace")
        assert_same_batches(loader, expected)
        assert list(map(str, loader.errors)) == list(map(str, expected.errors)) != []


def test_preparing_on_the_pool(nodes, source, tmp_path):
    import ray

    ops = [fl.DecodeImage(), fl.Resize(32), fl.RandomCrop(16)]
    note = fl.Map(
        lambda sample: sample | {"address": ray.util.get_node_ip_address()}, pure=True, version="1"
    )
    place = fl.Ray(2, pool="prepare", **ONLY_WORKERS)
    for name, steps in [("resized", ops), ("unpacked", AUGMENT)]:
        here, there = tmp_path / f"{name} here", tmp_path / f"{name} there"
        fl.prepare(source, steps, here)
        fl.prepare(source, [fl.On(place, steps)], there)
        for file in here.iterdir():
            assert file.read_bytes() == (there / file.name).read_bytes()
    noted = fl.prepare(source, [fl.On(fl.Ray(1, **ONLY_WORKERS), [note])], tmp_path / "noted")
    assert {sample["address"] for sample in noted} <= {node.address for node in nodes[1:]}
    wait_for_no_actors()


def test_a_plan_moves_to_the_workers_and_a_profile_shares_them(nodes, wait_for_all_workers, source):
    ops = [fl.Map(lambda label, rng: time.sleep(0.005) or label, "label", rng=True), *TRAINING]
    plan = fl.plan(local(source, ops, threads=1), None, {"workers": 2}, step_ms=0, steps=5)
    with next(option for option in plan if option.name == "2 Ray workers").apply() as loader:
        BatchChecker(loader, ops).until(lambda stats: stats["remote_samples"] > 0)
    wait_for_no_actors()
    with remote(source, place=ONLY_WORKERS | {"pool": "profiled"}) as loader:
        checked = BatchChecker(loader)
        checked.take(1)
        report = fl.profile(loader, step_ms=0, seconds=0.5)
        assert (len(live_actors()), "No Ray worker" in str(report)) == (2, False)
        assert report.predict(workers=2) == pytest.approx(report.rate)
        checked.take(1)
    wait_for_no_actors()


def test_auto_grows_and_shrinks(nodes, source):
    slow = [fl.Map(lambda sample: time.sleep(0.01) or sample), *TRAINING]
    with remote(source, slow, workers="auto", place=ONLY_WORKERS | {"max_workers": 2}) as loader:
        BatchChecker(loader).until(lambda stats: stats["workers"] == 2)
        wait_until(lambda: len(live_actors()) == 1)


@pytest.mark.parametrize("is_named", [False, True], ids=["beside", "named"])
def test_workers_use_an_index_file(nodes, tmp_path, is_named):
    root = tmp_path / "photos"
    for i in range(8):
        write(root / f"a/{i}.jpg", encode(picture(130, 150, 900 + i + 8 * is_named), quality=92))
    named = tmp_path / "index" if is_named else None
    cli("index", root, *(["--output", named] if named else ["--save"]))

    def bytes_indexed_by_workers():
        return sum(path.stat().st_size for path in Path.home().glob("cache?/jpeg-index-*/rec*"))

    source, before = fl.ImageFolder(root), bytes_indexed_by_workers()
    with remote(source, index_file=named) as loader:
        assert_same_batches(loader, local(source))
    assert bytes_indexed_by_workers() == before
    (named or root / ".feedline-index").unlink()
    with remote(source) as loader:
        list(loader)
    assert bytes_indexed_by_workers() > before
