"""The driver and the actors: what they inherit, when they are refused, and when they end."""

import gc
import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest
from helpers import AUGMENT, CHECKOUT, make_folder, open_files, python_command, wait_until, write
from ray_cluster import ADDRESS
from ray_helpers import ONLY_WORKERS, BatchChecker, drivers, live_actors, remote, wait_for_no_actors

import feedline as fl

pytestmark = [pytest.mark.services, pytest.mark.on_ray_cluster]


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
    from feedline.workers.ray import actor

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
        BatchChecker(loader).take(500)
    with remote(source, place=place | {"fallback": False}) as loader:
        for _ in range(2):
            with pytest.raises(fl.DeviceError, match=r"no worker has answered for 0\.5 s"):
                next(iter(loader))
        assert loader.state_dict()["position"] == 0
    # Actors that never started do not stand in the way of a corrected run.
    remote(source, place={"cpus": 64, "pool": "typo"}).close()
    with remote(source, place=ONLY_WORKERS | {"pool": "typo"}) as loader:
        BatchChecker(loader).take(3)


def test_an_actor_that_cannot_be_set_up(nodes, source):
    options = {"label_selector": {"ray.io/node-id": "0" * 56}}
    with (
        remote(source, place={"options": options}) as loader,
        pytest.raises(fl.DeviceError, match="has failed"),
    ):
        next(iter(loader))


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
    wait_for_no_actors()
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
    wait_for_no_actors()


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
    wait_for_no_actors()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "hung"])
def test_a_lost_driver_is_replaced(nodes, source, monkeypatch, how):
    from feedline.workers.ray import pool

    monkeypatch.setattr(pool, "_REATTACH_SECONDS", 1)
    with remote(source, workers=1, place={"local": False, "timeout": 180}) as loader:
        checked = BatchChecker(loader)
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
