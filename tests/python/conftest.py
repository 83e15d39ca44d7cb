import os
import signal
from pathlib import Path

import own_process
import pytest
from helpers import CHECKOUT, LAUNCHER_VARIABLES, emulator_variables, make_folder, skip_unless_in_ci
from remote_cases import make_data
from remote_servers import Server, isolated_environment

import feedline as fl

# Albumentations would ask PyPI for its latest version when it is imported.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="add the tests that need large packages")


def pytest_configure(config):
    own_process.register(config)
    # A shell's background jobs ignore SIGINT, and so would the programs that the tests interrupt.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    from scheduling import FileScheduling

    return FileScheduling(config, log)


def pytest_ignore_collect(collection_path, config):
    # These files import PyTorch at the top.
    if "drop_in" in collection_path.parts[-2:] and not config.getoption("--all"):
        return True
    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption("--all"):
        return
    for item in items:
        if any(map(item.get_closest_marker, ("frameworks", "packaging", "services"))):
            item.add_marker(pytest.mark.skip(reason="needs --all"))


@pytest.fixture(autouse=True)
def _no_launcher(monkeypatch):
    """Hides the variables of torchrun, MPI and Slurm, from which a loader would take its rank."""
    for name in list(os.environ):
        if name.startswith(LAUNCHER_VARIABLES):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _seed_of_zero(request, monkeypatch):
    """Makes 0 the default seed, so that tests can compare loaders and do not depend on order."""
    if not request.node.get_closest_marker("unseeded"):
        monkeypatch.setitem(fl.Loader.__init__.__kwdefaults__, "seed", 0)


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path_factory):
    """Each test has a cache folder of its own."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("FEEDLINE_CACHE_DIR", str(folder))
    monkeypatch.delenv("FEEDLINE_INDEX_BUDGET", raising=False)
    monkeypatch.delenv("FEEDLINE_INDEX_FILE", raising=False)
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
    """The variables that give a new process the emulated libcuda."""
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
def hf(monkeypatch):
    """Hugging Face's `datasets`, offline for the length of the test."""
    import datasets

    # The libraries read their variables once, on import, so a variable would outlast the test.
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return datasets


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
    """Runs the test once with each of the two ways to read a URL."""
    monkeypatch.setenv("FEEDLINE_REMOTE_READER", request.param)
    return request.param


@pytest.fixture(scope="module")
def remote_data(tmp_path_factory):
    """A bucket with a small dataset of each kind. Its parent is the folder to serve."""
    return make_data(tmp_path_factory.mktemp("buckets") / "data")
