"""A sample is a pure function of its place, and every place is delivered once."""

import hashlib
import os
from collections import Counter

import numpy as np
import pytest
from helpers import AUGMENT, MEAN, STD, encode, indices, numbers, picture, run_python, samples

import feedline as fl
from feedline.workers.sample_generator import generator_for


@pytest.fixture
def base(folder):
    return fl.Loader(fl.ImageFolder(folder), AUGMENT, batch_size=4, shuffle=True, seed=3)


@pytest.mark.parametrize(
    "settings", [{"threads": 1, "prefetch": 1}, {"threads": 9, "prefetch": 7}, {"batch_size": 23}]
)
def test_threads_prefetch_and_batch_size_change_no_sample(base, settings):
    other = base.replace(**settings)
    for _ in range(3):
        assert samples(other) == samples(base)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_fusion_changes_no_byte(base, dtype):
    ops = [
        *AUGMENT,
        fl.Resize(20),
        fl.ToTensor(dtype),
        fl.Normalize(MEAN, STD),
        fl.RandomCrop(9, 2),
    ]
    unfused = [step for op in ops for step in (op, fl.Map(lambda sample: sample))]
    assert samples(base.replace(ops=ops)) == samples(base.replace(ops=unfused))


def test_the_stream_is_pinned():
    """If this fails, the same seed gives other bytes than it did. See docs/reference/formats.md."""
    images = [
        (np.arange(h * 47 * 3) * 7919 % 251).astype(np.uint8).reshape(h, 47, 3)
        for h in range(20, 40)
    ]
    ops = [
        fl.RandomResizedCrop(24, interpolation="lanczos"),
        fl.RandomCrop(20, padding=3, padding_mode="reflect"),
        fl.Resize(17, "bicubic"),
        fl.RandomHorizontalFlip(),
        fl.RandomResizedCrop(12),
        fl.RandomVerticalFlip(),
        fl.ToTensor(),
        fl.Normalize(MEAN, STD),
    ]
    loader = fl.Loader(images, ops, batch_size=8, shuffle=True, seed=1, last="pad")
    digest = hashlib.sha256(repr([samples(loader), samples(loader)]).encode()).hexdigest()
    assert (loader.state_dict()["stream_version"], digest[:16]) == (1, "593c2ad4709410f4")


def test_seeds_and_epochs_give_other_orders(base):
    orders = [indices(base.replace(seed=4)), indices(base), indices(base)]
    assert len({tuple(order) for order in orders}) == 3
    assert all(sorted(order) == list(range(23)) for order in orders)


def test_copies_of_an_image_all_get_their_own_draws():
    def noise(sample, rng):
        return sample | {"noise": rng.random()}

    loader = fl.Loader(
        [encode(picture(90, 90))] * 8, [*AUGMENT, fl.Map(noise, rng=True)], batch_size=8
    )
    alone = loader.replace(threads=1)
    batches = [*loader, *loader]
    assert len({image for _, image in samples(batches)}) == 16
    assert len({value for batch in batches for value in batch["noise"]}) == 16
    assert list(next(iter(alone))["noise"]) == list(batches[0]["noise"])


def test_a_maps_generator_is_philox_with_the_samples_key():
    key = (2**63 + 5, 77)
    expected = np.random.Generator(np.random.Philox(key=np.array(key, np.uint64)))
    assert list(generator_for(key).random(9)) == list(expected.random(9))


def test_draws_follow_an_operators_name_and_occurrence(base):
    assert samples(
        base.replace(ops=[AUGMENT[0], fl.RandomVerticalFlip(0), *AUGMENT[1:]])
    ) == samples(base)
    # Two flips with the same draws would always cancel.
    twice = base.replace(ops=[*AUGMENT, fl.RandomHorizontalFlip()])
    assert samples(twice) != samples(base.replace(ops=AUGMENT[:2]))


@pytest.mark.parametrize("last", ["partial", "drop", "pad"])
@pytest.mark.parametrize(("world_size", "batch_size"), [(1, 5), (2, 4), (3, 2), (11, 1), (30, 2)])
@pytest.mark.filterwarnings("ignore:.*has no batch")
def test_ranks_split_one_global_stream(base, last, world_size, batch_size):
    settings = {"world_size": world_size, "batch_size": batch_size, "last": last, "threads": 1}
    ranks = [base.replace(rank=rank, **settings) for rank in range(world_size)]
    steps = list(zip(*ranks, strict=True))
    assert {len(loader) for loader in ranks} == {len(steps)}
    delivered = [sample for step in steps for sample in samples(step) if sample[0] != -1]
    kept = 23 - 23 % (world_size * batch_size) if last == "drop" else 23
    assert delivered == samples(base)[:kept]
    for step in steps:
        sizes = [len(batch["index"]) for batch in step]
        assert min(sizes) >= (max(max(sizes) - 1, 1) if last == "partial" else batch_size)


def test_five_validation_samples_on_two_ranks_count_once():
    ranks = [fl.Loader(numbers(5), batch_size=2, rank=rank, world_size=2) for rank in (0, 1)]
    assert [indices(loader) for loader in ranks] == [[0, 2, 3], [1, 4]]


def test_drop_last_is_an_alias():
    loader = fl.Loader(numbers(5), batch_size=2, drop_last=True)
    assert indices(loader) == [0, 1, 2, 3]
    assert indices(loader.replace(last="pad")) == [0, 1, 2, 3, 4, -1]


@pytest.mark.filterwarnings("ignore:.*has no batch")
def test_an_epoch_without_batches_is_empty_and_does_not_spin():
    for loader in (fl.Loader([], batch_size=2), fl.Loader(numbers(1), batch_size=2, last="drop")):
        assert (len(loader), list(loader), loader.epoch) == (0, [], 1)
        with pytest.raises(fl.ConfigError, match="no batch"):
            next(loader.repeat())


def test_a_sampler_gives_the_global_order():
    loader = fl.Loader(numbers(9), batch_size=2, sampler=[8, 8, 0, 3, 1], rank=1, world_size=2)
    assert (len(loader), indices(loader), indices(loader)) == (2, [8, 1], [8, 1])


def test_a_weighted_order_is_balanced_sharded_and_resumable():
    labels = np.array([0] * 90 + [1] * 10)
    weights = 0.5 / np.bincount(labels)[labels]

    def weighted(epoch):
        return np.random.default_rng(epoch).choice(100, 1000, p=weights)

    ranks = [
        fl.Loader(numbers(100), batch_size=10, sampler=weighted, rank=r, world_size=2)
        for r in (0, 1)
    ]
    first = [next(loader.repeat()) for loader in ranks]
    resumed = ranks[0].replace(rank=0, world_size=1)
    resumed.load_state_dict(ranks[1].state_dict())
    order = indices(first) + indices(resumed)
    assert order == list(weighted(0))
    assert 450 < Counter(labels[order])[1] < 550


def test_a_sampler_may_have_no_order_after_the_last_epoch():
    orders = [[2, 1], [0, 1, 2]]
    loader = fl.Loader(numbers(3), batch_size=1, sampler=orders.__getitem__)
    assert [(len(loader), indices(loader)) for _ in orders] == [(2, [2, 1]), (3, [0, 1, 2])]
    assert loader.state_dict()["epoch"] == 2
    with pytest.raises(fl.ConfigError, match="sampler failed: IndexError") as caught:
        list(loader)
    assert isinstance(caught.value.__cause__, IndexError)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"RANK": "1", "WORLD_SIZE": "2"}, [1, 3]),
        ({"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "4"}, [1]),
        (
            {"SLURM_PROCID": "0", "SLURM_NTASKS": "2", "SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0"},
            [0, 2],
        ),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "2", "SLURM_JOB_ID": "7"}, [0, 1, 2, 3]),
        ({"SLURM_NTASKS": "2", "SLURM_JOB_ID": "7", "SLURM_STEP_ID": "4294967290"}, [0, 1, 2, 3]),
    ],
)
def test_the_launcher_is_asked_at_first_use(monkeypatch, variables, expected):
    loader = fl.Loader(numbers(4), batch_size=1)
    iter(loader)
    loader.peek()
    assert len(loader) == 4
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert indices(loader) == expected
    assert indices(loader.replace(world_size=1)) == [0, 1, 2, 3]


def test_a_world_without_a_rank_is_an_error(monkeypatch):
    with pytest.raises(fl.ConfigError, match="rank is unknown"):
        list(fl.Loader(numbers(4), batch_size=1, world_size=2))
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(fl.ConfigError, match="rank is unknown"):
        list(fl.Loader(numbers(4), batch_size=1))


def test_threads_respect_affinity_and_other_ranks(monkeypatch):
    program = """
        import os, feedline as fl
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(fl.Loader([], batch_size=1).stats()["threads"])
    """
    assert run_python(program) == "1\n"
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(os.cpu_count()))
    assert fl.Loader([], batch_size=1).stats()["threads"] == 1
