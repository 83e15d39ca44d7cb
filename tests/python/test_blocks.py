"""The order of Blocks. test_samplers.py has what it shares with the other samplers."""

import hashlib
import itertools
import math
import pickle

import numpy as np
import pytest
from helpers import indices

import feedline as fl


def load(count, sampler, batch_size=1000, **settings):
    source = fl.Arrays(number=np.arange(count))
    settings = {"seed": 0, "threads": 1} | settings
    return fl.Loader(source, batch_size=batch_size, sampler=sampler, **settings)


def runs(samples):
    """How many stretches of neighbours the samples form."""
    return 1 + np.count_nonzero(np.diff(np.sort(samples)) != 1)


@pytest.mark.parametrize(
    "sampler",
    [fl.Blocks(), fl.Blocks(1, 1), fl.Blocks(4, 6), fl.Blocks(7, 5), fl.Blocks(2**63 - 1, 2**24)],
    ids=repr,
)
def test_every_sample_comes_once_an_epoch(sampler):
    for count in [*range(1, 40), 127, 128, 129, 1023, 1024, 1025, 2047, 5000]:
        loader = load(count, sampler)
        for _ in range(2):
            assert sorted(indices(loader)) == list(range(count))


@pytest.mark.filterwarnings("ignore:.*has no batch")
def test_an_empty_source_has_no_batch():
    assert list(fl.Loader([], batch_size=1, sampler=fl.Blocks())) == []


def test_a_window_of_one_gives_whole_blocks_and_the_short_one_anywhere():
    loader = load(53, fl.Blocks(10, 1))
    short_starts, first_cuts = set(), set()
    for _ in range(600):
        order = np.array(indices(loader))
        blocks = np.split(order, np.flatnonzero(np.diff(order) % 53 != 1) + 1)
        # Neighbours that happen to follow each other look like one block.
        assert sorted(len(block) % 10 for block in blocks) == [0] * (len(blocks) - 1) + [3]
        if len(blocks) == 6:
            place = [len(block) for block in blocks].index(3)
            short_starts.add(place)
            first_cuts.add(blocks[place][0])
    assert short_starts == set(range(6))
    assert len(first_cuts) > 45


@pytest.mark.parametrize("length", [16, 160, 800, 3000])
def test_any_stretch_of_positions_reads_a_few_runs(length):
    order = indices(load(20_011, fl.Blocks(50, 16)))
    blocks_a_stream = math.ceil(length / 16 / 50) + 1
    # The short block and the one that wraps around the end may each add a run.
    limit = 16 * blocks_a_stream + 2
    assert max(runs(order[at : at + length]) for at in range(0, 20_000, 97)) <= limit


def test_a_block_is_read_from_front_to_back_one_sample_a_round():
    count, block_size, window = 20_011, 50, 16
    rounds = np.argsort(indices(load(count, fl.Blocks(block_size, window)))) // window
    seeks = np.count_nonzero(np.diff(rounds) != 1)
    assert 0.95 * count / block_size < seeks <= count / block_size + window


@pytest.mark.parametrize(
    ("world_size", "partitions", "sharers"),
    [(2, None, 1), (8, None, 1), (16, None, 2), (3, None, 3), (6, None, 3), (6, 12, 1), (4, 1, 4)],
)
def test_ranks_read_different_blocks_as_far_as_the_partitions_allow(
    world_size, partitions, sharers
):
    count, sampler = 24_007, fl.Blocks(100, 48, partitions=partitions)
    reader = np.full(count, -1)
    for rank in range(world_size):
        reader[indices(load(count, sampler, 37, rank=rank, world_size=world_size))] = rank
    assert reader.min() == 0
    # Most stretches of 20 lie within a block.
    readers = [len(set(reader[at : at + 20])) for at in range(0, count, 20)]
    assert np.median(readers) == sharers
    if sharers == 1:
        assert np.count_nonzero(np.diff(reader)) <= count / 100 + 48


def test_ranks_keep_to_their_blocks_after_resuming_at_another_world_size():
    first = load(8000, fl.Blocks(100, 8), 7, rank=0, world_size=3)
    next(first.repeat())
    rest = []
    for rank in range(4):
        loader = first.replace(rank=rank, world_size=4, batch_size=50)
        loader.load_state_dict(first.state_dict())
        rest.append(indices(loader))
    assert sum(map(runs, rest)) <= 8000 / 100 + 8 + 1
    assert sorted(itertools.chain(*rest)) == sorted(indices(load(8000, fl.Blocks(100, 8)))[21:])


@pytest.mark.parametrize("count", [200, 1000, 1124, 2047, 30_000])
@pytest.mark.parametrize("world_size", [1, 2])
def test_by_default_every_batch_of_a_sorted_source_mixes_its_classes(count, world_size):
    loader = load(count, fl.Blocks(), 100, rank=0, world_size=world_size, last="drop")
    classes = [len(set(batch["index"] * 10 // count)) for batch in loader]
    assert classes[0] == 10
    assert min(classes) >= 9


@pytest.mark.parametrize(("world_size", "least"), [(1, 190), (8, 110), (64, 100)])
def test_by_default_a_sorted_imagenet_mixes(world_size, least):
    loader = load(1_281_167, fl.Blocks(), 256, rank=0, world_size=world_size)
    batches = itertools.islice(loader, 20)
    assert np.mean([len(set(batch["index"] // 1282)) for batch in batches]) > least


def test_blocks_meet_other_blocks_in_each_round():
    rounds = np.reshape(indices(load(64_000, fl.Blocks(1000, 64)))[:640], (10, 64))
    # Less its round, a sample is its stream's first.
    first_batches = {frozenset(each[:16] - number) for number, each in enumerate(rounds)}
    assert len(first_batches) == 10


def test_over_the_epochs_a_sample_is_equally_likely_at_every_position():
    from scipy.stats import chisquare

    loader = load(23, fl.Blocks(3, 4))
    orders = np.array([indices(loader) for _ in range(2000)])
    for position in (0, 9, 22):
        assert chisquare(np.bincount(orders[:, position], minlength=23)).pvalue > 0.001
    assert chisquare(np.bincount(orders.argmin(axis=1), minlength=23)).pvalue > 0.001


def test_a_huge_source_needs_no_table():
    class Huge:
        def __len__(self):
            return 10**15

        def __getitem__(self, index):
            return {"number": index}

    loader = fl.Loader(Huge(), batch_size=64, sampler=fl.Blocks(window=64))
    first, second = (np.sort(batch["index"]) for batch in itertools.islice(loader, 2))
    assert 0 <= first[0] < 10**14 < 9 * 10**14 < first[-1] < 10**15
    assert np.isin(first + 1, second).sum() > 55


def test_the_defaults_are_the_same_in_a_spec_and_a_pickle(folder):
    loader = fl.Loader(fl.ImageFolder(folder), batch_size=4, sampler=fl.Blocks(), seed=0)
    spec = loader.spec()
    assert spec["settings"]["sampler"] == {"type": "Blocks", "block_size": 128, "window": 1024}
    spec["settings"]["sampler"] = {"type": "Blocks"}
    pickled = pickle.loads(pickle.dumps(fl.Blocks(partitions=8)))
    for other in (fl.Loader.from_spec(spec), loader.replace(sampler=pickled)):
        assert other.state_dict() == loader.state_dict()


@pytest.mark.parametrize(
    "other", [fl.Blocks(5, 8), fl.Blocks(4, 16), fl.Blocks(4, 8, partitions=4)]
)
def test_a_state_from_other_arguments_is_refused(other):
    with pytest.raises(fl.ConfigError, match="other arguments"):
        load(100, other).load_state_dict(load(100, fl.Blocks(4, 8)).state_dict())


def test_the_order_and_the_state_are_pinned():
    """If this fails, a seed's order has changed. See docs/reference/formats.md."""
    loaders = [
        load(5000, fl.Blocks(), seed=1),
        load(1003, fl.Blocks(10, 12, partitions=3), 50, seed=2, rank=1, world_size=2),
    ]
    seen = [(indices(each), indices([next(each.repeat())]), each.state_dict()) for each in loaders]
    assert hashlib.sha256(repr(seen).encode()).hexdigest()[:16] == "946335879e6deed6"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"block_size": 0}, "Blocks: block_size must be .* got 0"),
        ({"block_size": "8MB"}, "block_size must be .*8MB"),
        ({"block_size": 1.5}, "block_size must be .* got 1.5"),
        ({"window": -1}, "window must be .* got -1"),
        ({"window": 2**40}, "window must be"),
        ({"partitions": 0}, "partitions must be .* got 0"),
        ({"partitions": 6}, "multiple of partitions, which is 6, got 1024; try window=1026"),
        ({"window": 4, "partitions": 8}, "try window=8"),
        ({"blocksize": 4}, "did you mean block_size"),
    ],
)
def test_a_bad_argument_fails_at_once(arguments, message):
    with pytest.raises(fl.ConfigError, match=message):
        fl.Blocks(**arguments)
