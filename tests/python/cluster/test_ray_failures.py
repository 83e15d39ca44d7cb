"""Workers, links and nodes fail. The tests destroy the cluster in steps, so order matters."""

import os
import re
import signal
import subprocess

import pytest
from helpers import make_folder, python_command, wait_until
from ray_cluster import ADDRESS, Node
from ray_helpers import (
    CPUS,
    ONLY_WORKERS,
    BatchChecker,
    drivers,
    live_actors,
    processes,
    remote,
    wait_for_no_actors,
)

pytestmark = [pytest.mark.services, pytest.mark.on_ray_cluster]


def test_no_sample_is_lost_or_repeated_whatever_happens(nodes, source):
    with remote(source, workers=3, place=ONLY_WORKERS | {"cpus": CPUS}) as loader:
        checked = BatchChecker(loader)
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
    import ray

    wait_for_no_actors()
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
    import ray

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
