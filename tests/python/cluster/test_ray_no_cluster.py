"""Ray is installed, but no cluster is running."""

import signal

import pytest
from ray_helpers import drivers, remote

import feedline as fl

pytestmark = [pytest.mark.services, pytest.mark.on_ray_cluster]


def test_it_never_starts_a_cluster(folder, monkeypatch):
    import ray

    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(fl.DeviceError, match=r"no cluster answers.*ray start"):
        remote(fl.ImageFolder(folder))
    assert signal.getsignal(signal.SIGTERM) is handler
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with pytest.raises(fl.DeviceError, match="would start a cluster"):
        remote(fl.ImageFolder(folder))
    assert not ray.is_initialized()
    assert drivers() == []
