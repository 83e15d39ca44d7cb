"""The tests in this folder run loaders on an emulated GPU. See own_process.py."""

import gc

import emulated
import pytest


@pytest.fixture(autouse=True)
def _nothing_is_left():
    yield
    gc.collect()
    assert (emulated.get("allocated"), emulated.get("objects")) == (0, 0)
