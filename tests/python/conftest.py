import os
from pathlib import Path

import pytest
from helpers import CHECKOUT, LAUNCHER_VARIABLES, make_folder


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the framework and packaging tests too")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--all"):
        return
    for item in items:
        if item.get_closest_marker("frameworks") or item.get_closest_marker("packaging"):
            item.add_marker(pytest.mark.skip(reason="needs --all"))


@pytest.fixture(autouse=True)
def _no_launcher(monkeypatch):
    for name in list(os.environ):
        if name.startswith(LAUNCHER_VARIABLES):
            monkeypatch.delenv(name)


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
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no test data in {folder}")
    return folder


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """23 JPEGs of different sizes in 3 classes. Do not change it."""
    return make_folder(tmp_path_factory.mktemp("folder"), 23)
