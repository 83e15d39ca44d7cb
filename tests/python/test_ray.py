"""Ray without a cluster. The tests in cluster/ start one."""

import json
import pickle
import sys

import pytest
from helpers import AUGMENT, numbers

import feedline as fl
from feedline.workers.ray.autoscaler import Autoscaler


def test_without_ray_the_error_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ray", None)
    ops = [fl.On(fl.Ray(2), [fl.Rename({"number": "n"})])]
    with pytest.raises(fl.DeviceError, match=r"feedline\[ray\]"):
        fl.Loader(numbers(2), ops, batch_size=1)
    with pytest.raises(fl.DeviceError, match=r"feedline\[ray\]"):
        fl.prepare(numbers(2), ops, tmp_path)


@pytest.mark.parametrize(
    "ops",
    [
        [fl.DecodeImage(), fl.On(fl.Ray(), AUGMENT[1:])],
        [fl.On(fl.Ray(), AUGMENT[:1]), fl.On(fl.Ray(), AUGMENT[1:])],
        [fl.On(fl.Ray(), [fl.On(fl.Ray(), AUGMENT)])],
        [fl.On("cpu", [fl.On(fl.Ray(), AUGMENT)])],
    ],
)
def test_it_must_come_first(folder, ops):
    with pytest.raises(fl.ConfigError, match="must come first, and only once"):
        fl.Loader(fl.ImageFolder(folder), ops, batch_size=1)


@pytest.mark.parametrize(
    "arguments",
    [
        {"workers": 0},
        {"workers": "many"},
        {"workers": 2.5},
        {"cpus": 0},
        {"pool": ""},
        {"local": "yes"},
        {"timeout": -1},
        {"options": ["num_gpus"]},
    ],
)
def test_bad_arguments(arguments):
    with pytest.raises(fl.ConfigError, match=f"Ray: {next(iter(arguments))} must be"):
        fl.Ray(**arguments)


def test_the_place_is_data():
    place = fl.Ray(3, pool="shared", options={"resources": {"ssd": 1}})
    assert fl.Ray._from_spec(json.loads(json.dumps(place._spec()))) == place
    assert repr(pickle.loads(pickle.dumps(fl.On(place, AUGMENT)))) == repr(fl.On(place, AUGMENT))


def simulate(needs, most=32, available=99):
    """The pool's size each second, for a trainer that could use `needs[second]` workers."""
    sizing, wanted, up, waited, worked, sizes = Autoscaler(most), 1, 1, 0.0, 0.0, []
    for second, need in enumerate(needs):
        waited += max(1 - up / need, 0)
        worked += min(up, need)
        wanted = sizing.target_count(wanted, up, second, waited, worked)
        up = min(wanted, available)
        sizes.append(wanted)
    return sizes


def test_auto_grows_until_the_trainer_stops_waiting_and_shrinks_when_workers_idle():
    sizes = simulate([9.5] * 200 + [1.2] * 200 + [0.1] * 100)
    assert len(set(sizes[100:200])) == 1
    assert 10 <= sizes[199] <= 14
    assert (sizes[399], sizes[-1]) == (2, 1)


def test_auto_keeps_to_its_limit_and_to_what_the_cluster_has():
    assert max(simulate([100] * 100, most=6)) == 6
    assert max(simulate([100] * 100, available=4)) <= 6
