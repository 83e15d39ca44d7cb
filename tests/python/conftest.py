import os
from pathlib import Path

import own_process
import pytest
from helpers import CHECKOUT, LAUNCHER_VARIABLES, emulator_variables, make_folder, skip_unless_in_ci
from remote_cases import make_data
from remote_servers import Server, isolated_environment

import feedline as fl


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the framework and packaging tests too")


def pytest_configure(config):
    own_process.register(config)


def pytest_collection_modifyitems(config, items):
    if config.getoption("--all"):
        return
    for item in items:
        if any(map(item.get_closest_marker, ("frameworks", "packaging", "services"))):
            item.add_marker(pytest.mark.skip(reason="needs --all"))


@pytest.fixture(autouse=True)
def _no_launcher(monkeypatch):
    for name in list(os.environ):
        if name.startswith(LAUNCHER_VARIABLES):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _seed_of_zero(request, monkeypatch):
    """Many tests compare two loaders, and none may depend on those that ran before it."""
    if not request.node.get_closest_marker("unseeded"):
        monkeypatch.setitem(fl.Loader.__init__.__kwdefaults__, "seed", 0)


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path_factory):
    """Each test has a cache folder of its own."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("FEEDLINE_CACHE_DIR", str(folder))
    monkeypatch.delenv("FEEDLINE_INDEX_BUDGET", raising=False)
    return folder


@pytest.fixture(scope="session")
def data():
    """The public test data, which is not part of the repository."""
    folder = Path(os.environ.get("FEEDLINE_TEST_DATA", CHECKOUT.parent / "shared/data"))
    if not folder.is_dir():
        skip_unless_in_ci(f"no test data in {folder}")
    return folder


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """23 JPEGs of different sizes in 3 classes. Do not change it."""
    return make_folder(tmp_path_factory.mktemp("folder"), 23)


@pytest.fixture(scope="session")
def emulated_gpu():
    return emulator_variables()


@pytest.fixture
def isolated(monkeypatch, tmp_path_factory):
    """Keeps the storage clients from the user's credentials, and from the network."""
    wanted = isolated_environment(tmp_path_factory.mktemp("home"))
    for name in os.environ.keys() - wanted.keys():
        monkeypatch.delenv(name)
    for name, value in wanted.items():
        if os.environ.get(name) != value:
            monkeypatch.setenv(name, value)
    import fsspec.config

    for scheme in list(fsspec.config.conf):
        monkeypatch.delitem(fsspec.config.conf, scheme)


@pytest.fixture
def serve():
    """Starts a `Server` for the length of the test."""
    servers = []

    def start(*arguments):
        servers.append(Server(*arguments))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture(params=["libcurl", "fsspec"])
def reader(request, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_READER", request.param)
    return request.param


@pytest.fixture(scope="module")
def remote_data(tmp_path_factory):
    """A folder for each kind of source, in a folder of buckets."""
    return make_data(tmp_path_factory.mktemp("buckets") / "data")
