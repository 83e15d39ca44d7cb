"""Each file in this folder runs in namespaces of its own, with no route out. See own_process.py."""

import os

import pytest
from helpers import make_folder
from ray_cluster import ADDRESS, Node
from ray_helpers import CPUS

import feedline as fl


@pytest.fixture(scope="module", autouse=True)
def _is_isolated():
    assert os.environ.get("FEEDLINE_ISOLATED"), "mark the file with pytest.mark.on_ray_cluster"


@pytest.fixture(scope="module")
def nodes():
    """A head and two worker nodes. They end with the child process that runs the file."""
    import ray

    # The nodes start one after another, since they choose their sockets' names in one folder.
    nodes = [Node(number, cpus).wait() for number, cpus in enumerate([0, CPUS, CPUS])]
    ray.init(ADDRESS, log_to_driver=False)
    return nodes


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return fl.Concat([fl.ImageFolder(make_folder(tmp_path_factory.mktemp("photos"), 40))] * 5)


@pytest.fixture
def wait_for_all_workers(monkeypatch):
    """A loader starts only when all of its workers are up, however slow the machine is."""
    from feedline.workers.ray import pool

    monkeypatch.setattr(pool, "_WAIT_FOR_ALL_SECONDS", 180)
