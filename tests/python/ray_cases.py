"""Loaders on a head and two worker nodes. test_ray.py runs these, in order, in their namespaces."""

import contextlib
import gc
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
import ray
from helpers import (
    AUGMENT,
    CHECKOUT,
    assert_same_batches,
    encode,
    make_folder,
    open_files,
    picture,
    python_command,
    write,
)
from ray_cluster import ADDRESS, Node, wait_until
from test_prepare import FLOATS, PIPELINES, clips

import feedline as fl
from feedline.workers.ray import actor, pool

TRAINING = [*AUGMENT, *FLOATS]
SETTINGS = {"batch_size": 8, "shuffle": True, "seed": 5}
ONLY_WORKERS = {"local": False, "fallback": False, "timeout": 180}
CPUS = 2


def test_it_never_starts_a_cluster(folder, monkeypatch):
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(fl.DeviceError, match=r"no cluster answers.*ray start"):
        remote(fl.ImageFolder(folder))
    assert signal.getsignal(signal.SIGTERM) is handler
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with pytest.raises(fl.DeviceError, match="would start a cluster"):
        remote(fl.ImageFolder(folder))
    assert not ray.is_initialized()
    assert drivers() == []


@pytest.fixture(scope="module")
def nodes():
    # One after another, since they choose their sockets' names in one folder.
    nodes = [Node(number, cpus).wait() for number, cpus in enumerate([0, CPUS, CPUS])]
    ray.init(ADDRESS, log_to_driver=False)
    return nodes


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return fl.Concat([fl.ImageFolder(make_folder(tmp_path_factory.mktemp("photos"), 40))] * 5)


@pytest.fixture
def patient(monkeypatch):
    """A loader starts only when all of its workers are up, however slow the machine is."""
    monkeypatch.setattr(pool, "_GATHER_SECONDS", 180)


def remote(source, ops=TRAINING, after=(), workers=2, place=ONLY_WORKERS, **settings):
    placed = [fl.On(fl.Ray(workers, **place), ops), *after]
    return fl.Loader(source, placed, **SETTINGS | settings)


def local(source, ops=TRAINING, **settings):
    return fl.Loader(source, ops, **SETTINGS | settings)


def live_actors():
    return [info for info in ray._private.state.actors().values() if info["State"] == "ALIVE"]


def all_actors_end():
    wait_until(lambda: not live_actors())


def processes(marker):
    """The ids of the cluster's processes with that in their command line. No others are visible."""
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if marker in command.read_bytes():
                found.append(int(command.parent.name))
    return found


def drivers():
    return processes(b"feedline.workers.ray.driver_process")


class Checked:
    """Takes batches, and holds each to the one that is made here."""

    def __init__(self, loader, ops=TRAINING, **settings):
        self.loader = loader
        self._pairs = zip(
            loader.repeat(), local(loader.dataset, ops, **settings).repeat(), strict=True
        )

    def take(self, count):
        for ours, theirs in itertools.islice(self._pairs, count):
            assert_same_batches([ours], [theirs])

    def until(self, condition):
        wait_until(lambda: self.take(3) or condition(self.loader.stats()))


def test_pipelines_of_all_kinds_on_one_pool(nodes, patient, source, data, tmp_path):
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
    all_actors_end()


def test_bytes_travel_and_the_trainer_takes_a_share(nodes, source):
    ops = [fl.DecodeImage(), fl.RandomResizedCrop(64), *FLOATS, fl.RandomErasing()]
    with remote(source, ops, place={"timeout": 180}) as loader:
        assert "the first 2 steps: on Ray's workers" in loader.explain()
        Checked(loader, ops).until(lambda stats: 200 < stats["remote_samples"] < stats["samples"])
    with fl.Loader.from_spec(json.dumps(loader.replace(ops=ops).spec())) as plain:
        assert "remote_samples" not in plain.stats()
    with fl.Loader.from_spec(json.dumps(loader.spec())) as again:
        Checked(again, ops).until(lambda stats: stats["remote_samples"] > 0)
    once = {"sampler": lambda epoch: range(0 if epoch else 200), "shuffle": False}
    with remote(source, ops, workers=1, **once) as loader:
        list(loader)
        stats = loader.stats()
        assert 200 <= stats["received_bytes"] / (64 * 64 * 3) < 1.05 * (200 + stats["reissued"])
    all_actors_end()


@pytest.mark.parametrize("place", [fl.Pim(4, simulate=True), "cuda"], ids=["pim", "cuda"])
def test_a_place_within(nodes, folder, place, request):
    if place == "cuda":
        request.getfixturevalue("emulated_gpu")
    source, ops = fl.ImageFolder(folder), [fl.On(place, AUGMENT), *FLOATS]
    options = ONLY_WORKERS | {"options": {"num_gpus": 0}}
    with remote(source, ops, workers=1, place=options) as loader:
        assert_same_batches(loader, local(source))
        assert (loader.stats()["offloaded"], loader.stats()["fallbacks"]) == (23, 0)


def test_ranks_share_a_pool_and_resume_from_a_state(nodes, patient, source):
    all_actors_end()
    place = ONLY_WORKERS | {"pool": "ranks"}
    worlds = [{"rank": rank, "world_size": 3, "last": "pad"} for rank in range(3)]
    ranks = [remote(source, place=place, **world) for world in worlds]
    for loader, world in zip(ranks, worlds, strict=True):
        Checked(loader, **world).take(12)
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
    all_actors_end()


def test_the_workers_caches_add_up(nodes, patient, tmp_path):
    for i in range(1000):
        write(tmp_path / f"a/{i}.jpg", encode(picture(64, 64, i), quality=95))
    source = fl.ImageFolder(tmp_path)
    total = sum(map(os.path.getsize, source.column("path")))
    with remote(source, cache=fl.Cache(total // 2), batch_size=50) as loader:
        checked = Checked(loader, batch_size=50)
        checked.take(10 * len(loader))

        # A read counts for whichever epoch in flight gets to the file first, and a worker that
        # lags loses samples to the other. So this is the mean of all epochs but one.
        def share_read_again(stats):
            return (stats["read_bytes"] / total - 1) / (stats["samples"] / len(source) - 1)

        checked.until(lambda stats: 0 <= share_read_again(stats) < 0.1)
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


def test_a_bad_sample_is_as_it_is_here(nodes, tmp_path):
    write(make_folder(tmp_path, 15) / "class1/bad.jpg", b"")
    source = fl.ImageFolder(tmp_path)
    with remote(source, workers=1, on_error="replace") as loader, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = local(source, on_error="replace")
        assert_same_batches(loader, expected)
        assert list(map(str, loader.errors)) == list(map(str, expected.errors)) != []


def on_every_node(nodes, name):
    original = make_folder(nodes[0].local / name, 12)
    for node in nodes[1:]:
        shutil.copytree(original, node.local / name)
    return fl.ImageFolder(original)


def test_a_file_that_a_worker_lacks(nodes, tmp_path):
    source = on_every_node(nodes, "lacking")
    both = r"worker on node[12] \(10\.77\.0\.[23]\).*local/lacking/class1/004\.jpg"
    with remote(source, workers=1, on_error="replace") as loader:
        list(loader)
        for node in nodes[1:]:
            (node.local / "lacking/class1/004.jpg").unlink()
        with pytest.raises(fl.DeviceError, match=both):
            list(itertools.islice(loader.repeat(), 10_000))
    with remote(source) as loader, pytest.raises(fl.DeviceError, match=both):
        next(iter(loader))
    with pytest.raises(fl.DeviceError, match=both):
        fl.prepare(source, [fl.On(fl.Ray(1, **ONLY_WORKERS), AUGMENT[:1])], tmp_path)


def test_another_stream_version(nodes, source, monkeypatch):
    claimed = actor.versions() | {"stream version": 9}
    monkeypatch.setattr(actor, "versions", lambda: claimed)
    with (
        remote(source, workers=1) as loader,
        pytest.raises(fl.DeviceError, match="version 1, not 9"),
    ):
        next(iter(loader))


def test_what_cannot_be_sent(nodes, source):
    lock = threading.Lock()
    with pytest.raises(fl.ConfigError, match="must pickle"):
        remote(source, [fl.Map(lambda sample: lock and sample)])
    with pytest.raises(fl.ConfigError, match=r"refuses options=.*colour"):
        remote(source, place={"options": {"colour": 1}})


def test_with_no_worker_to_be_had(nodes, source):
    place = {"cpus": 64, "timeout": 0.5}
    with (
        remote(source, place=place) as loader,
        pytest.warns(UserWarning, match="no worker is left"),
    ):
        Checked(loader).take(500)
    with remote(source, place=place | {"fallback": False}) as loader:
        for _ in range(2):
            with pytest.raises(fl.DeviceError, match=r"no worker has answered for 0\.5 s"):
                next(iter(loader))
        assert loader.state_dict()["position"] == 0
    # Actors that never started do not stand in the way of a corrected run.
    remote(source, place={"cpus": 64, "pool": "typo"}).close()
    with remote(source, place=ONLY_WORKERS | {"pool": "typo"}) as loader:
        Checked(loader).take(3)


def test_an_actor_that_cannot_be_set_up(nodes, source):
    options = {"label_selector": {"ray.io/node-id": "0" * 56}}
    with (
        remote(source, place={"options": options}) as loader,
        pytest.raises(fl.DeviceError, match="has failed"),
    ):
        next(iter(loader))


def test_preparing_on_the_pool(nodes, source, tmp_path):
    ops = [fl.DecodeImage(), fl.Resize(32), fl.RandomCrop(16)]
    note = fl.Map(
        lambda sample: sample | {"address": ray.util.get_node_ip_address()}, pure=True, version="1"
    )
    fl.prepare(source, ops, tmp_path / "here")
    fl.prepare(source, [fl.On(fl.Ray(2, pool="prepare", **ONLY_WORKERS), ops)], tmp_path / "there")
    for file in (tmp_path / "here").iterdir():
        assert file.read_bytes() == (tmp_path / "there" / file.name).read_bytes()
    noted = fl.prepare(source, [fl.On(fl.Ray(1, **ONLY_WORKERS), [note])], tmp_path / "noted")
    assert {sample["address"] for sample in noted} <= {node.address for node in nodes[1:]}
    all_actors_end()


def test_a_plan_moves_to_the_workers_and_a_profile_shares_them(nodes, patient, source):
    ops = [fl.Map(lambda label, rng: time.sleep(0.005) or label, "label", rng=True), *TRAINING]
    plan = fl.plan(local(source, ops, threads=1), None, {"workers": 2}, step_ms=0, steps=5)
    with next(option for option in plan if option.name == "2 Ray workers").apply() as loader:
        Checked(loader, ops).until(lambda stats: stats["remote_samples"] > 0)
    all_actors_end()
    with remote(source, place=ONLY_WORKERS | {"pool": "profiled"}) as loader:
        checked = Checked(loader)
        checked.take(1)
        report = fl.profile(loader, step_ms=0, seconds=0.5)
        assert (len(live_actors()), "No Ray worker" in str(report)) == (2, False)
        assert report.predict(workers=2) == pytest.approx(report.rate)
        checked.take(1)
    all_actors_end()


def test_auto_grows_and_shrinks(nodes, source):
    slow = [fl.Map(lambda sample: time.sleep(0.01) or sample), *TRAINING]
    with remote(source, slow, workers="auto", place=ONLY_WORKERS | {"max_workers": 2}) as loader:
        Checked(loader).until(lambda stats: stats["workers"] == 2)
        wait_until(lambda: len(live_actors()) == 1)


def test_the_manuals_example_a_fork_and_an_exit_with_a_live_iterator(nodes, tmp_path):
    make_folder(tmp_path / "imagenet/train", 6)
    (example,) = re.findall(
        r"```python\n(.*?)```", (CHECKOUT / "docs/guides/ray.md").read_text(), re.S
    )
    program = """
        import os, sys
        from helpers import assert_same_batches
        os.chdir(sys.argv[1])
        step = lambda *batch: None
        exec(sys.argv[2])
        plain = loader.replace(ops=ops, seed=loader.spec()["settings"]["seed"])
        plain.set_epoch(1)
        if not (child := os.fork()):
            assert_same_batches(loader, plain)
            own = loader.replace(ops=[fl.On(fl.Ray(1, local=False), ops)])
            list(own)
            print("from workers:", own.stats()["remote_samples"])
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0
        batches = iter(loader)
        assert_same_batches([next(batches)], plain)
    """
    command = python_command(program, tmp_path, example)
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=120, check=True)
    assert "from workers: 6" in done.stdout
    assert drivers() == []


@pytest.mark.parametrize("name", [None, "orphans"])
def test_the_trainers_death_frees_the_actors(nodes, folder, name):
    all_actors_end()
    program = f"""
        import sys, feedline as fl
        place = fl.Ray(1, pool={name!r}, address={ADDRESS!r}, local=False)
        ops = [fl.On(place, [fl.DecodeImage()])]
        loader = fl.Loader(fl.ImageFolder(sys.argv[1]), ops, batch_size=4)
        print(len(list(loader)), flush=True)
        sys.stdin.read()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(python_command(program, folder), **pipes) as trainer:
        assert trainer.stdout.readline() == b"6\n"
        assert len(live_actors()) == 1
        assert len(drivers()) == 1
        trainer.kill()
    wait_until(lambda: not drivers())
    all_actors_end()


def test_a_closed_or_dropped_loader_leaves_nothing_behind(nodes, source):
    def leftovers():
        threads = [thread for thread in threading.enumerate() if "feedline ray" in thread.name]
        return [*drivers(), *threads, *open_files("feedline-ray")]

    with remote(source, workers=1) as loader:
        loader.peek()
        (driver,) = drivers()
        assert b"RAY_USAGE_STATS_ENABLED=0" in Path(f"/proc/{driver}/environ").read_bytes()
    assert leftovers() == []
    remote(source, workers=1).peek()
    gc.collect()
    wait_until(lambda: not leftovers())
    all_actors_end()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "hung"])
def test_a_lost_driver_is_replaced(nodes, source, monkeypatch, how):
    monkeypatch.setattr(pool, "_REATTACH_SECONDS", 1)
    with remote(source, workers=1, place={"local": False, "timeout": 180}) as loader:
        checked = Checked(loader)
        checked.until(lambda stats: stats["remote_samples"] > 0)
        monkeypatch.setattr(loader._transport._pool._driver, "timeout", 20)
        os.kill(*drivers(), how)
        with pytest.warns(UserWarning, match="the trainer makes all batches"):
            checked.until(lambda stats: stats["workers"] == 0 and not checked.take(30))
        before = loader.stats()["remote_samples"]
        checked.until(lambda stats: stats["workers"] == 1 and stats["remote_samples"] > before)
    assert drivers() == []


def test_workers_get_the_environment_of_the_job_and_of_the_task(nodes, tmp_path):
    write(tmp_path / "code/shipped.py", b"import os\nmark = lambda _: os.environ['MARK']\n")
    program = """
        import json, os, sys, ray, feedline as fl
        def marks():
            read = fl.Map(lambda _: __import__("shipped").mark(_), "x")
            place = fl.Ray(1, local=False, fallback=False, timeout=180)
            with fl.Loader([{"x": ""}], [fl.On(place, [read])], batch_size=1) as loader:
                return list(loader.peek()["x"])
        job = {"runtime_env": {"env_vars": {"MARK": "job"}}}
        os.environ["RAY_JOB_CONFIG_JSON_ENV_VAR"] = json.dumps(job)  # As `ray job submit` does.
        ray.init(sys.argv[1], runtime_env={"working_dir": sys.argv[2]})
        assert marks() == ["job"]
        task = ray.remote(runtime_env={"env_vars": {"MARK": "task"}})(marks)
        assert ray.get(task.remote()) == ["task"]
    """
    subprocess.run(python_command(program, ADDRESS, tmp_path / "code"), timeout=300, check=True)


def test_a_worker_with_other_code_is_refused(nodes):
    for node in nodes:
        write(node.local / "code/steps.py", f"def mark(_): return {node.name!r}".encode())
    script = """
        import sys, pytest, steps, feedline as fl
        place = fl.Ray(1, address=sys.argv[1], local=False, timeout=180)
        loader = fl.Loader([{"x": ""}], [fl.On(place, [fl.Map(steps.mark, "x")])], batch_size=1)
        with pytest.raises(fl.DeviceError, match="has other code in steps"):
            loader.peek()
    """
    path = write(nodes[0].local / "code/train.py", textwrap.dedent(script).encode())
    subprocess.run([sys.executable, path, ADDRESS], timeout=300, check=True)


def test_no_sample_is_lost_or_repeated_whatever_happens(nodes, source):
    with remote(source, workers=3, place=ONLY_WORKERS | {"cpus": CPUS}) as loader:
        checked = Checked(loader)
        checked.until(lambda stats: stats["workers"] == 2)

        first = {info["ActorID"] for info in live_actors()}
        os.kill(processes(b"ray::Worker")[0], signal.SIGKILL)
        checked.until(lambda _: {info["ActorID"] for info in live_actors()} - first)
        checked.until(lambda stats: stats["workers"] == 2)

        reissued = loader.stats()["reissued"]
        nodes[1].set_link("down")
        checked.until(lambda stats: stats["reissued"] > reissued)
        checked.take(30)
        nodes[1].set_link("up")

        nodes[2].kill()  # From here on, only the restored link brings samples.
        checked.until(lambda stats: stats["workers"] == 1)
        checked.take(30)

        nodes.append(Node(3, CPUS))
        checked.until(lambda stats: stats["workers"] == 2)
        nodes[1].kill()
        checked.take(300)
        assert loader.stats()["remote_samples"] == loader.stats()["samples"]


def test_every_other_node_is_gone(nodes, folder):
    all_actors_end()
    program = f"""
        import sys, warnings, feedline as fl
        from helpers import AUGMENT, assert_same_batches
        source = fl.ImageFolder(sys.argv[1])
        def make(**options):
            place = fl.Ray(1, address={ADDRESS!r}, local=False, **options)
            return fl.Loader(source, [fl.On(place, AUGMENT)], batch_size=4, seed=1)
        lenient, strict = make(), make(fallback=False, timeout=20)
        expected = fl.Loader(source, AUGMENT, batch_size=4, seed=1)
        assert_same_batches(lenient, expected)
        print(len(list(strict)), flush=True)
        sys.stdin.readline()
        try:
            for batch in strict.repeat():
                pass
        except fl.DeviceError as error:
            print(error)
        with warnings.catch_warnings(record=True) as caught:
            while not caught:
                assert_same_batches(lenient, expected)
        print(caught[0].message)
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    ray.shutdown()
    with subprocess.Popen(python_command(program, folder), **pipes) as trainer:
        assert trainer.stdout.readline() == "6\n"
        for node in nodes[1:]:
            node.kill()
        output, _ = trainer.communicate("\n", timeout=300)
    assert "no worker has answered" in output
    assert "the trainer makes all batches" in output
    assert trainer.returncode == 0


def test_the_trainer_outlives_the_head(nodes, tmp_path):
    if nodes[1].process.poll() is not None:
        nodes.append(Node(4, CPUS).wait())
    ray.shutdown()
    program = f"""
        import sys, time, warnings, feedline as fl
        from helpers import AUGMENT, assert_same_batches
        source = fl.Concat([fl.ImageFolder(sys.argv[1])] * 2000)
        def make(**options):
            place = fl.Ray(1, address={ADDRESS!r}, local=False, **options)
            return fl.Loader(source, [fl.On(place, AUGMENT)], batch_size=50, seed=1)
        lenient, strict = make(timeout=180), make(fallback=False, timeout=30)
        expected = fl.Loader(source, AUGMENT, batch_size=50, seed=1)
        batches = iter(lenient)
        first = [next(batches)]
        strict.peek()
        print(lenient.stats()["remote_samples"], flush=True)
        sys.stdin.readline()
        with warnings.catch_warnings(record=True) as caught:
            assert_same_batches([*first, *batches], expected)
            try:
                list(strict)
            except fl.DeviceError as error:
                print(error)
            next(iter(lenient))
        print(*(warning.message for warning in caught))
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = python_command(program, make_folder(tmp_path, 10))
    with subprocess.Popen(command, **pipes) as trainer:
        assert int(trainer.stdout.readline()) > 0
        nodes[0].kill()
        # Ray ends its drivers within a minute or so. The epoch goes on only after that.
        first_drivers = set(drivers())
        wait_until(lambda: first_drivers.isdisjoint(drivers()))
        output, _ = trainer.communicate("\n", timeout=300)
    assert trainer.returncode == 0
    assert re.search("no worker has answered.*The cluster is lost", output)
    assert "the trainer makes all batches" in output
    assert drivers() == []
