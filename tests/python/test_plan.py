"""The model, on costs worked by hand, and the planner."""

import dataclasses
import itertools
import json
import os
import random
import warnings

import numpy as np
import pytest
from declarations import declared, pure
from given_times import MS, give_option_times, give_times
from helpers import AUGMENT, assert_same_batches, cli, encode, picture, write
from PIL import Image

import feedline as fl
from feedline import _core
from feedline.diagnosis import machine
from feedline.diagnosis.model import Boundary, Costs, Model, OnDpus, PreparedSample, Setup, Work
from feedline.diagnosis.probe import Probe
from feedline.diagnosis.ranking import ROUNDS, Candidate, Ranking

QUICK = {"step_ms": 0, "seconds": 0.3}
TRAINING = [*AUGMENT, fl.ToTensor()]
# A step of 1 ms a sample. Decoding takes 6 ms, and the other step 2. A read waits for 2.
COSTS = Costs(
    step=MS,
    step_cpu=0,
    loop=0,
    boundaries=(
        Boundary(1e5, Work(8 * MS), MS / 2),
        Boundary(1e6, Work(2 * MS), MS / 4),
        Boundary(1e5, Work(), 0),
    ),
    overhead=0,
    hit_byte=0,
    contention=1,
    read=Work(wait=2 * MS),
    storage=MS / 2,
    reads_ahead="if asked",
    prefix=1,
    prepared=PreparedSample(1e6),
    ray_steps=2,
    dataset_samples=1000,
    free_memory=10**10,
    delivers_on_host=False,
)
SETUP = Setup(threads=1, cores=4)


def milliseconds(changes, costs=COSTS, measured=10 * MS):
    model = Model(costs, SETUP, measured, lambda dimms: OnDpus(1, MS, 12 * MS / dimms))
    return 1000 / model.rate(dataclasses.replace(SETUP, **changes))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 10),
        ({"threads": 4}, 10 / 4),
        ({"threads": 8}, 8 / 4),
        ({"threads": 64, "cores": 64}, 1),
        ({"threads": 64, "cores": 64, "gpu_speedup": 4}, 1 / 2),
        ({"threads": 64, "cores": 64, "gpu_speedup": 4, "cache_fraction": 0.25}, 3 / 8),
        ({"threads": 64, "cores": 64, "read_ahead": 1}, 2),
        ({"read_ahead": 8}, 8),
        ({"cache_fraction": 0.5}, 9),
        ({"cache_fraction": 0.5, "cached_steps": 1}, (2 + 10) / 2),
        ({"prepared": True}, 2),
        ({"gpu_from": 1}, 2 + 6 + 1 / 4),
        ({"gpu_from": 0, "threads": 4}, 1 + 8 / 10),
        ({"pim_dimms": 1}, 12),
        ({"pim_dimms": 12}, 2 + 1 + 2),
        # A worker takes 10.14 ms, and the trainer 0.26 to receive from it.
        ({"workers": 2}, 1 / (2 / 10.14 + (1 - 2 / 10.14 * 0.26) / 10)),
        # The link carries a sample in 8 ms.
        ({"workers": 99, "network_gbps": 0.1}, 1 / (1 / 8 + (1 - 0.26 / 8) / 10)),
    ],
)
def test_the_model(changes, expected):
    assert milliseconds(changes) == pytest.approx(expected)


def test_the_gil_a_busy_step_and_a_set_that_memory_cannot_hold():
    boundaries = (Boundary(1e5, Work(8 * MS, python=5 * MS), None), *COSTS.boundaries[1:])
    assert milliseconds(
        {"threads": 4}, dataclasses.replace(COSTS, boundaries=boundaries)
    ) == pytest.approx(5)
    busy = dataclasses.replace(COSTS, step_cpu=4 * MS)
    assert milliseconds({"threads": 4}, busy) == pytest.approx((8 + 4) / 4)
    fast = {"prepared": True, "threads": 4, "gpu_speedup": 9}
    assert milliseconds(fast) == pytest.approx(1 / 2)
    assert milliseconds(fast, dataclasses.replace(COSTS, free_memory=1)) == pytest.approx(1)


def test_a_set_of_unpacked_jpegs_is_smaller_than_the_cache_but_leaves_some_decoding():
    costs = dataclasses.replace(COSTS, prepared=PreparedSample(2e5, MS), hit_byte=1e-9)
    assert milliseconds({"prepared": True}, costs) == pytest.approx(2 + 1 + 0.1)
    assert milliseconds({"cache_fraction": 1, "cached_steps": 1}, costs) == pytest.approx(2 + 0.9)
    fast = {"prepared": True, "threads": 100, "cores": 100, "gpu_speedup": 100}
    for memory, expected in [(3e8, 3.1 / 100), (1e8, 0.2)]:
        found = milliseconds(fast, dataclasses.replace(costs, free_memory=memory))
        assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("overlapped", "threads", "in_flight"),
    [(128, 1, 64), (128, 8, 128), (300, 8, 300), (900, 1, 512), (2000, 8, 1024)],
)
def test_more_reads_overlap_for_urls_than_for_files(overlapped, threads, in_flight):
    costs = dataclasses.replace(
        COSTS, read=Work(wait=1), storage=1 / overlapped, reads_ahead="by itself"
    )
    setup = Setup(threads=4, cores=4)
    model = Model(costs, setup, 1 / min(overlapped, 4 / (8 * MS), 1024), lambda _: None)
    limits = model.limits(dataclasses.replace(setup, threads=threads))
    assert limits["storage"] == pytest.approx(1 / in_flight)


def test_the_model_is_corrected_where_the_measurement_bears_on_it():
    assert milliseconds({"threads": 2}, measured=12 * MS) == pytest.approx(6)
    assert milliseconds({"threads": 64, "cores": 64}, measured=12 * MS) == pytest.approx(1)


@pytest.mark.parametrize(
    ("python", "changes", "expected"),
    [
        (0, {}, 28),
        (0, {"gpu_speedup": 2}, 10 + 8),
        (0, {"prepared": True}, 20 + 8 / 4),
        (0, {"cores": 8}, 20 + 8 / 2),
        (4 * MS, {"gpu_speedup": 2}, 28 / 2),
        (4 * MS, {"prepared": True}, 20),
        (4 * MS, {"cores": 8}, 28),
    ],
)
def test_input_that_takes_cores_or_the_gil_from_a_busy_step(python, changes, expected):
    boundaries = (Boundary(1e5, Work(8 * MS, python=python), None), *COSTS.boundaries[1:])
    costs = dataclasses.replace(COSTS, step=20 * MS, step_cpu=20 * MS, boundaries=boundaries)
    assert milliseconds(changes, costs, measured=28 * MS) == pytest.approx(expected)


def test_more_threads_do_not_help_a_map_whose_calls_take_turns():
    for serial, expected in [(0, 1), (8 * MS, 8)]:
        boundaries = (
            Boundary(1e5, Work(1e-12, 8 * MS, serial=serial), None),
            *COSTS.boundaries[1:],
        )
        costs = dataclasses.replace(
            COSTS, boundaries=boundaries, read=Work(), storage=0, overhead=0
        )
        model = Model(costs, Setup(threads=1, cores=1), 8 * MS, lambda dimms: None)
        assert 1 / model.rate(Setup(threads=8, cores=8)) == pytest.approx(expected * MS)


def slow(value):
    return value


def test_every_option_gives_the_same_batches_from_the_same_position(folder, tmp_path, monkeypatch):
    # Options are timed for real, but none can be as slow as the loader is said to be.
    give_times(monkeypatch, {"Map(slow)": Work(wait=100), "DecodeImage": Work(1)})
    ops = [pure(slow, field="label"), *TRAINING]
    loader = fl.Loader(fl.ImageFolder(folder), ops, batch_size=4, shuffle=True, seed=0, threads=1)
    expected = list(loader.replace())
    for _ in itertools.islice(loader.repeat(), 2):
        pass
    plan = fl.plan(loader, resources=fl.Resources(folder=tmp_path), **QUICK)
    assert not list(tmp_path.iterdir())
    names = [option.name.partition(" (")[0] for option in plan]
    assert {"as it is", "cache", "cache after DecodeImage", "prepare through DecodeImage"} <= {
        *names
    }
    assert names.index("as it is") > names.index("prepare through DecodeImage")
    assert plan.best is plan[0]
    assert plan.best.basis == "measured"
    assert "Map(slow) takes" in plan.advice[0]
    for option in plan:
        with option.apply() as applied:
            assert_same_batches(list(applied), expected[2:])
            assert isinstance(applied.dataset, fl.Prepared) == ("prepare" in option.name)


@pytest.mark.parametrize("is_pure", [False, True])
def test_worker_processes_are_measured_for_a_slow_map(folder, monkeypatch, is_pure):
    monkeypatch.setattr(_core, "default_threads", lambda: 2)
    give_times(monkeypatch, {"Map(slow)": Work(100, python=100)})
    ops = [*AUGMENT, fl.Map(slow, "image", pure=is_pure), fl.ToTensor()]
    loader = fl.Loader(fl.ImageFolder(folder), ops, batch_size=4, threads=2)
    plan = fl.plan(loader, **QUICK)
    (option,) = (each for each in plan if each.name == "worker processes")
    assert (option.basis, bool(option.caveat)) == ("measured", not is_pure)
    assert "fl.On(fl.Processes()" in plan.advice[0]
    # It gains, but could break a Map with state.
    names = [each.name for each in plan]
    assert option.gain > 1
    assert (names.index(option.name) < names.index("as it is")) == is_pure
    assert is_pure or option.changes[0] in str(plan)
    exec(option.changes[0])
    with option.apply() as applied:
        assert repr(list(applied.ops)) == repr(ops)
        assert_same_batches(list(applied), list(loader))
        assert applied.stats()["processes"] == 2


class Dataset:
    def __init__(self, make, size=8):
        self._make, self._size = make, size

    def __len__(self):
        return self._size

    def __getitem__(self, index):
        return {"x": self._make()}


def test_what_is_not_declared_pure_is_not_kept(folder):
    generator = random.Random(0)

    def draw():
        return generator.random() < 1e-9

    ops = [fl.Map(lambda label: draw(), field="label"), *TRAINING]
    plan = fl.plan(fl.Loader(fl.ImageFolder(folder), ops, batch_size=4), **QUICK)
    kept = [option.name for option in plan if "cache" in option.name or "prepare" in option.name]
    assert "cache" in kept
    assert not any("DecodeImage" in name for name in kept)
    assert "Map(<lambda>) is not declared pure" in plan.left_out["prepare"]
    plan = fl.plan(fl.Loader(Dataset(draw), batch_size=4), **QUICK)
    assert "PythonDataset(dataset, pure=True)" in plan.left_out["cache"]


def test_code_without_a_version_is_cached_but_not_prepared():
    for source, step in [
        (declared(Dataset(int), None), fl.Rename({"x": "y"})),
        ([{"x": 1}] * 8, pure(abs, "x", version=None)),
    ]:
        plan = fl.plan(fl.Loader(source, [step], batch_size=4), **QUICK)
        assert any(option.name.startswith("cache after") for option in plan)
        assert "version=" in plan.left_out["prepare"]


@pytest.mark.parametrize(
    ("formats", "first_steps"),
    [
        (["JPEG"], [fl.DecodeImage()]),
        (["JPEG"], [fl.DecodeImage(dct_scaling=True)]),
        (["JPEG"], [fl.DecodeImage(), fl.Pad(0)]),
        (["JPEG", "PNG"], [fl.DecodeImage()]),
    ],
)
def test_a_planned_set_has_the_size_that_was_predicted(tmp_path, formats, first_steps):
    # The files have 2 MB or more, so the profiler unpacks only some of them.
    for number, format in zip(range(16), itertools.cycle(formats)):
        file = encode(picture(400 + 10 * number, 500), format, quality=95)
        write(tmp_path / "images" / "a" / f"{number}.{format.lower()}", file)
    source = fl.ImageFolder(tmp_path / "images")
    ops = [*first_steps, fl.RandomResizedCrop(32)]
    predicted = Probe(fl.Loader(source, ops, batch_size=4), range(16), 600).prepared
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "prepare: the data will grow")
        fl.prepare(source, ops, tmp_path / "set")
    size = sum(path.stat().st_size for path in (tmp_path / "set").iterdir())
    assert 16 * predicted.bytes == pytest.approx(size, rel=0.03)
    assert (predicted.extra_cpu == 0) == (len(first_steps) == 2)


def test_a_large_jpeg_that_is_not_unpacked_does_not_stand_for_the_others(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (600, 600, 4), np.uint8)
    Image.frombytes("CMYK", (600, 600), noise).save(tmp_path / "0.jpg", quality=100)
    assert (tmp_path / "0.jpg").stat().st_size > 1e6
    for number in range(1, 8):
        write(tmp_path / f"{number}.jpg", encode(picture(400, 500), "JPEG"))
    loader = fl.Loader(fl.ImageFolder(tmp_path, labeled=False), TRAINING, batch_size=4)
    assert 8 * Probe(loader, range(8), 600).prepared.bytes < 600 * 600 * 3 + 7 * 400 * 500


def test_a_set_is_planned_where_unpacked_jpegs_fit_and_pixels_would_not(tmp_path):
    for number in range(8):
        write(tmp_path / "a" / f"{number}.jpg", encode(picture(200, 300), "JPEG"))
    loader = fl.Loader(fl.ImageFolder(tmp_path), TRAINING, batch_size=4)
    plan = fl.plan(loader, None, fl.Resources(disk=8 * 200 * 300 * 3 // 2), **QUICK)
    assert "prepare" not in plan.left_out


def test_a_planned_set_is_private_and_is_cleared_with_the_cache(folder, cache):
    plan = fl.plan(fl.Loader(fl.ImageFolder(folder), TRAINING, batch_size=4), **QUICK)
    umask = os.umask(0o022)
    try:
        next(option for option in plan if "prepare" in option.name).apply().close()
    finally:
        os.umask(umask)
    (made,) = (manifest.parent for manifest in cache.rglob("manifest.json"))
    assert {path.stat().st_mode & 0o077 for path in [made, *made.iterdir()]} == {0}
    size = sum(path.stat().st_size for path in made.iterdir())
    assert json.loads(cli("cache", "--json").stdout)["prepared_bytes"] == size
    assert json.loads(cli("cache", "clear", "--json").stdout)["freed_bytes"] >= size
    assert not made.exists()


@pytest.mark.parametrize(("free_memory", "warns"), [(10**10, False), (10**6, True)])
def test_a_planned_set_warns_of_its_growth_only_if_memory_cannot_hold_it(
    folder, monkeypatch, recwarn, free_memory, warns
):
    monkeypatch.setattr(machine, "free_memory", lambda: free_memory)
    ops = [fl.DecodeImage(), fl.Resize(512), fl.RandomCrop(32)]
    plan = fl.plan(fl.Loader(fl.ImageFolder(folder), ops, batch_size=4), **QUICK)
    next(option for option in plan if "prepare" in option.name).apply().close()
    assert any("the data will grow" in str(warning.message) for warning in recwarn) == warns


GIB = 2**30
V1, JOB = "/sys/fs/cgroup/memory", "slurm/uid_1/job_7"
NO_LIMIT = 2**63 - 4096


@pytest.mark.parametrize(
    ("files", "free"),
    [
        (  # Slurm on cgroup v1, where the limit is the job's and not the task's.
            {
                "/proc/self/cgroup": f"5:cpu,cpuacct:/\n4:memory:/{JOB}/step_0/task_0\n0::/\n",
                f"{V1}/memory.limit_in_bytes": NO_LIMIT,
                f"{V1}/{JOB}/step_0/task_0/memory.limit_in_bytes": NO_LIMIT,
                f"{V1}/{JOB}/memory.limit_in_bytes": 16 * GIB,
                f"{V1}/{JOB}/memory.usage_in_bytes": 8 * GIB,
                f"{V1}/{JOB}/memory.stat": f"total_active_file {GIB}\ntotal_inactive_file {GIB}",
            },
            10,
        ),
        (  # A container on cgroup v1 sees its own group as the root.
            {
                "/proc/self/cgroup": "4:memory:/docker/abc\n",
                f"{V1}/memory.limit_in_bytes": 8 * GIB,
                f"{V1}/memory.usage_in_bytes": GIB,
            },
            7,
        ),
        (
            {
                "/proc/self/cgroup": "0::/job/task\n",
                "/sys/fs/cgroup/job/task/memory.max": "max\n",
                "/sys/fs/cgroup/job/memory.max": 16 * GIB,
                "/sys/fs/cgroup/job/memory.current": 5 * GIB,
                "/sys/fs/cgroup/job/memory.stat": f"anon {4 * GIB}\ninactive_file {GIB}\n",
            },
            12,
        ),
    ],
)
def test_free_memory_is_the_jobs_limit_less_its_use(monkeypatch, files, free):
    files = files | {"/proc/meminfo": f"MemAvailable: {500 * GIB // 1024} kB\n"}
    monkeypatch.setattr(machine, "_read", lambda path: str(files.get(str(path), "")))
    assert machine.free_memory() == free * GIB


def test_a_cache_is_sized_for_all_that_a_sampler_may_draw():
    source = declared(Dataset(lambda: np.zeros(10_000, np.uint8), 1000))
    for sampler, size in [(fl.Weighted([1.0] * 1000, 8), "12MB"), ([1, 2, 1, 2], "1MB")]:
        plan = fl.plan(fl.Loader(source, batch_size=4, sampler=sampler), **QUICK)
        (change,) = next(option.changes for option in plan if option.name == "cache")
        assert size in change


def test_datasets_of_one_class_and_length_get_a_set_each(tmp_path):
    for value in (1, 2):
        source = declared(Dataset(lambda value=value: value))
        loader = fl.Loader(source, [fl.Rename({"x": "y"})], batch_size=4)
        plan = fl.plan(loader, None, {"folder": tmp_path}, **QUICK)
        prepared = next(option for option in plan if "prepare" in option.name).apply()
        assert list(prepared.peek()["y"]) == [value] * 4


def test_other_machines_are_modelled_and_priced(folder):
    prices = fl.Prices(gpu=3, core=0.5, memory_gb=0, disk_gb=0, pim_dimm=7)
    resources = {"cores": 64, "workers": 3, "pim_dimms": 1, "gpu_memory": "1GB", "prices": prices}
    loader = fl.Loader(fl.ImageFolder(folder), TRAINING, batch_size=4, threads=1)
    plan = fl.plan(loader, resources=resources, **QUICK)

    def alone(word):
        (option,) = (o for o in plan if word in o.name and "+" not in o.name)
        return option, option.cost_per_million * option.rate * 3600 / 1e6

    assert alone("as it is")[1] == pytest.approx(3.5)
    assert alone("DPUs")[1] == pytest.approx(10.5)
    option, price = alone("Ray")
    assert price == pytest.approx(3.5 + 0.5 * int(option.name.split()[0]))
    assert {alone(word)[0].basis for word in ("DPUs", "Ray")} == {"modelled"}
    assert not plan.left_out
    assert json.loads(json.dumps(plan.to_dict()))["options"][0]["name"] == plan.best.name


def test_what_does_not_fit_is_left_out(folder):
    loader = fl.Loader(fl.ImageFolder(folder), TRAINING, batch_size=4)
    plan = fl.plan(loader, None, fl.Resources(memory=0, disk=100, gpu_memory=0), **QUICK)
    assert [option.name for option in plan] == ["as it is"]
    assert "of 100 B disk" in plan.left_out["prepare"]
    plan = fl.plan(loader, None, {"folder": next(folder.glob("*/*"))}, **QUICK)
    assert "is not a folder" in plan.left_out["prepare"]


@pytest.mark.parametrize(
    ("unchanged", "changed", "gain"),
    [
        ([10, 10, 10, 10], [9, 9, 9, 9], 10 / 9),
        ([10, 10, 10, 10], [9.8, 9.8, 9.8, 9.8], None),
        ([8, 12.5, 8, 12.5], [9, 9, 9, 9], None),
        ([10, 10, 10, 10], [4, 16, 4, 16], None),
        ([8, 12.5, 8, 12.5], [1, 4, 1, 4], 5),
        ([10, 10, 10, 10], [20, 20, 20, 20], 0.5),
    ],
)
def test_a_gain_must_exceed_the_noise(folder, monkeypatch, unchanged, changed, gain):
    give_times(monkeypatch, read=Work(10))
    give_option_times(monkeypatch, {"as it is": unchanged}, others=changed)
    loader = fl.Loader(fl.ImageFolder(folder), batch_size=4)
    plan = fl.plan(loader, None, {"gpu_memory": 0}, **QUICK)
    options = {option.name: option for option in plan}
    assert options["cache"].gain == pytest.approx(gain)
    assert (options["cache"].noise > 0) == (len(set(changed)) > 1)
    is_gain = (gain or 0) > 1
    assert plan.best.name == ("cache" if is_gain else "as it is")
    assert ("No option gains more than the noise" in str(plan)) != is_gain
    assert ("within noise" in str(plan)) == (gain is None)


def test_equal_options_are_seldom_called_a_gain():
    rng = random.Random(0)

    def is_gain(speed):
        def candidate(name, speed):
            timings = [rng.lognormvariate(0, 0.2) / speed for _ in range(ROUNDS)]
            return Candidate(name, [], 1, print, timings=timings)

        unchanged, other = candidate("as it is", 1), candidate("other", speed)
        return Ranking(unchanged, 1e9, 0, True).ranked([unchanged, other])[0] is other

    assert sum(is_gain(1) for _ in range(1000)) < 50
    assert sum(is_gain(2) for _ in range(1000)) > 950


def test_a_modelled_gain_must_exceed_the_noise_of_the_profile():
    unchanged, other = Candidate("as it is", [], 1, print, 100), Candidate("Ray", [], 1, print, 120)
    for noise, best in [(0.1, other), (0.3, unchanged)]:
        assert Ranking(unchanged, 1e9, noise, True).ranked([unchanged, other])[0] is best
    # The machine has slowed down since the profile, which is no gain for a modelled option.
    unchanged.timings, other.modelled_rate = [1 / 50] * ROUNDS, 100
    assert Ranking(unchanged, 1e9, 0, True).ranked([unchanged, other])[0] is unchanged


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        ({"core": 4}, "did you mean cores"),
        ({"cores": 0}, "cores must be an integer"),
        ({"memory": "much"}, "memory must be a size"),
        ({"prices": {"gpus": 1}}, "did you mean gpu"),
        ({"prices": 1}, "must be Prices"),
        (8, "Resources or a dict"),
    ],
)
def test_bad_resources(resources, message):
    with pytest.raises(fl.ConfigError, match=message):
        fl.plan(fl.Loader([{"x": 1}], batch_size=1), print, resources)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"gpus": 1}', "did you mean gpu"),
        (b'{"gpu": "4"}', "gpu must be a number"),
        (b'{"gpu": -1}', "0 or more"),
        (b'{"gpu": 1, "gpu": 2}', "given twice"),
        (b"[1]", "must hold an object"),
    ],
)
def test_bad_prices(content, message, tmp_path):
    with pytest.raises(fl.ConfigError, match=message):
        fl.Prices.load(write(tmp_path / "prices.json", content))


def test_the_command(folder, tmp_path):
    prices = write(tmp_path / "prices.json", '{"gpu": 36, "core": 0}'.encode("utf-16"))
    arguments = [folder, "--step-ms=1", "--seconds=0.2", "--batch-size=4", f"--prices={prices}"]
    facts = json.loads(cli("plan", *arguments, "--memory=0", "--json").stdout)
    (unchanged,) = (option for option in facts["options"] if option["name"] == "as it is")
    assert unchanged["cost_per_million"] == pytest.approx(1e4 / unchanged["rate"])
    assert facts["left_out"]["cache"] == "there is no memory for it"
