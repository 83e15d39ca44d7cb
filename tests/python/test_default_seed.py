"""Loaders that were given no seed."""

import json
import pickle

import numpy as np
import pytest
from helpers import indices, numbers, run_python, samples

import feedline as fl

pytestmark = pytest.mark.unseeded

IMAGES = [np.arange(30 * 30, dtype=np.uint16).reshape(30, 30)] * 40


def make(**settings):
    return fl.Loader(numbers(40), **{"batch_size": 4, "shuffle": True} | settings)


@pytest.mark.parametrize(
    "settings",
    [{}, {"batch_size": 2}, {"rank": 1, "world_size": 2}, {"sampler": fl.RepeatedAugmentation(1)}],
)
def test_two_loaders_side_by_side_do_not_mirror_each_other(settings):
    first, second = make(**settings | {"batch_size": 4}), make(**settings)
    left, right = map(indices, zip(*zip(first, second, strict=False), strict=True))
    assert sum(a == b for a, b in zip(left, right, strict=False)) < 8


def test_a_loader_that_is_made_anew_each_epoch_does_not_replay():
    def crops():
        return fl.Loader(IMAGES, [fl.RandomCrop(4)], batch_size=8)

    base = crops()
    epochs = [crops(), crops(), base.replace(), base.replace(), base.replace(ops=base.ops), base]
    epochs += [base.replace(shuffle=True), base.replace(shuffle=True)]
    assert len({tuple(samples(loader)) for loader in epochs}) == len(epochs)


def test_a_copy_that_only_runs_otherwise_keeps_the_seed():
    base = fl.Loader(IMAGES, [fl.RandomCrop(4)], batch_size=8)
    copies = [base.replace(threads=1), base.replace(ops=[fl.On("cpu", base.ops)])]
    assert list(map(samples, copies)) == [samples(base)] * 2


@pytest.mark.parametrize("seed", [None, 5])
def test_replace_keeps_the_epoch(seed):
    loader = make(seed=seed)
    list(loader)
    loader = loader.replace(threads=1)
    assert loader.epoch == 1
    for step, _ in enumerate(loader):
        if step == 2:
            break
    assert indices(loader.replace(prefetch=1)) == indices(loader)
    assert loader.epoch == 3


def test_the_chosen_seed_can_be_given_stored_and_pickled():
    loader, resumed = make(), make()
    resumed.peek()
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    copies = [make(seed=loader.seed), resumed, pickle.loads(pickle.dumps(loader))]
    assert list(map(indices, copies)) == [indices(loader)] * 3


def test_a_spec_fixes_the_seed(folder):
    loader = fl.Loader(fl.ImageFolder(folder), batch_size=4, shuffle=True)
    spec = loader.spec()
    assert indices(fl.Loader.from_spec(spec)) == indices(loader)
    del spec["settings"]["seed"]
    assert fl.Loader.from_spec(spec).seed == 0


PROGRAM = """
    import os, feedline as fl
    from helpers import indices, numbers
    os.environ.update(RANK=sys.argv[1], WORLD_SIZE="2")
    def make(count=40, **settings):
        return fl.Loader(numbers(count), batch_size=4, shuffle=True, **settings)
    if sys.argv[1] == "0":
        extras = [make(), make(), make(), make(world_size=1), make(30)]
        len(extras[0]), extras[1].peek(), next(iter(extras[2])), list(extras[3]), list(extras[4])
        list(fl.Loader(numbers(40), batch_size=5, shuffle=True))
    print([indices(make()) for epoch in range(3)])
"""


def test_ranks_agree_though_one_makes_extra_loaders_and_a_rerun_is_the_same():
    first, second, again = (json.loads(run_python(PROGRAM, rank)) for rank in (0, 1, 1))
    assert second == again
    assert [sorted(a + b) for a, b in zip(first, second, strict=True)] == [list(range(40))] * 3
    assert len(set(map(tuple, first))) == 3


def test_a_resumed_run_makes_the_loaders_that_the_unbroken_one_makes():
    program = """
        import json, feedline as fl
        from helpers import indices, numbers
        make = lambda: fl.Loader(numbers(40), batch_size=4, shuffle=True)
        loader = make()
        if sys.argv[1:]:
            loader.load_state_dict(json.loads(sys.argv[1]))
        else:
            list(make())
        print(json.dumps([loader.state_dict(), indices(loader), indices(make())]))
    """
    state, *epochs = json.loads(run_python(program))
    assert epochs[0] != epochs[1]
    assert json.loads(run_python(program, json.dumps(state)))[1:] == epochs
