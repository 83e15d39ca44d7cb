"""Mix, of numbered sources and of streams, and epochs of a given size."""

import json
import pickle
from collections import Counter

import numpy as np
import pytest
from helpers import assert_same_batches
from stream_cases import DRAW, labels, stream_of, take, visits, write_shards

import feedline as fl


def rows(first, count):
    return fl.Arrays(label=np.arange(first, first + count))


def by_source(seen):
    return Counter(label // 1000 for label in seen)


@pytest.mark.parametrize("shuffle", [False, True])
def test_sources_come_in_proportion_and_are_covered_evenly(shuffle):
    mix = fl.Mix([rows(0, 900), rows(1000, 7), rows(2000, 93)], [1, 6, 3])
    loader = fl.Loader(mix, batch_size=50, shuffle=shuffle)
    assert (len(mix), len(loader)) == (1000, 20)
    epochs = [labels(loader) for _ in range(9)]
    assert all(by_source(epoch) == {0: 100, 1: 600, 2: 300} for epoch in epochs)
    times = Counter(label for epoch in epochs for label in epoch)
    assert [times[label] for label in range(900)] == [1] * 900
    assert {times[label] for label in range(1000, 1007)} == {771, 772}
    assert len(by_source(epochs[0][:50])) == 3
    batch = loader.peek()
    assert [mix[index]["label"] for index in batch["index"]] == list(batch["label"])


def test_ranks_divide_a_mix_and_resume_from_any_state():
    base = fl.Loader(fl.Mix([rows(0, 50), rows(1000, 10)]), batch_size=6, shuffle=True, seed=1)
    whole = labels(take(base.replace(), 30))
    ranks = [base.replace(batch_size=3, rank=rank, world_size=2) for rank in range(2)]
    assert Counter(n for rank in ranks for n in labels(take(rank, 13))) == Counter(whole[:78])
    base.load_state_dict(ranks[1].state_dict())
    assert labels(take(base, 17)) == whole[78:]
    other = base.replace(source=fl.Mix([rows(0, 50), rows(1000, 10)], [1, 2]))
    with pytest.raises(fl.ConfigError, match="other weights"):
        other.load_state_dict(base.state_dict())


def test_an_epoch_size_runs_on_through_a_numbered_source():
    loader = fl.Loader(rows(0, 10), batch_size=2, epoch_size=4, shuffle=True)
    seen = [labels(loader) for _ in range(5)]
    assert [len(epoch) for epoch in seen] == [4] * 5
    assert Counter(label for epoch in seen for label in epoch) == dict.fromkeys(range(10), 2)


def test_nested_mixes_zero_weights_and_python_datasets():
    inner = fl.Mix([[{"label": 1000}], rows(2000, 5), rows(3000, 9)], np.array([1, 3, 0]))
    loader = fl.Loader(fl.Mix([rows(0, 4), inner], [0.2, 0.8]), batch_size=10, epoch_size=100)
    assert by_source(labels(pickle.loads(pickle.dumps(loader)))) == {0: 20, 1: 20, 2: 60}


@pytest.fixture
def streams(tmp_path):
    return [stream_of(tmp_path / "a", [200, 100]), stream_of(tmp_path / "b", [11], first=1000)]


@pytest.mark.parametrize("shuffle", [False, True])
def test_streams_and_a_numbered_source(streams, tmp_path, shuffle):
    numbered = fl.TFRecord(write_shards(tmp_path / "c", [40], "tfrecord", first=2000))
    mix = fl.Mix([*streams, numbered], [0.5, 0.25, 0.25])
    loader = fl.Loader(mix, batch_size=64, shuffle=shuffle, epoch_size=640)
    assert_same_batches(
        take(fl.Loader.from_spec(loader.spec()), 5), take(loader.replace(seed=loader.seed), 5)
    )
    batches = list(loader)
    assert all(by_source(batch["label"]) == {0: 32, 1: 16, 2: 16} for batch in batches)
    seen = labels(batches)
    assert sorted([label for label in seen if label < 1000][:300]) == list(range(300))
    assert Counter(label for label in seen if label >= 2000) == dict.fromkeys(range(2000, 2040), 4)


def test_without_a_size_an_epoch_ends_when_every_stream_has_made_a_pass(streams):
    loader = fl.Loader(fl.Mix(streams), batch_size=7, shuffle=True)
    for _ in range(2):
        seen = labels(loader)
        assert sorted(label for label in seen if label < 1000) == list(range(300))
        assert 280 < by_source(seen)[1] < 320


def test_a_mix_of_streams_resumes_on_other_ranks(streams, tmp_path):
    numbered = fl.WebDataset(write_shards(tmp_path / "c", [40], first=2000))
    settings = {"shuffle": True, "shuffle_buffer": 30, "seed": 1, "epoch_size": 100}
    base = fl.Loader(fl.Mix([*streams, numbered], [3, 1, 1]), [DRAW], batch_size=5, **settings)
    seen, states = [], [base.state_dict()]
    for ranks, steps in [(2, 9), (3, 4), (1, 200)]:
        loaders = [base.replace(rank=rank, world_size=ranks) for rank in range(ranks)]
        for loader in loaders:
            loader.load_state_dict(states)
            seen += visits(take(loader, steps))
        states = json.loads(json.dumps([loader.state_dict() for loader in loaders]))
    assert len(set(seen)) == len(seen)
    times = Counter(label for label, _ in seen)
    assert {times[label] for label in range(300)} == {2, 3}
    assert len({times[label] for label in range(2000, 2040)}) <= 2


def test_a_bad_sample_of_a_mix_is_named(streams):
    fails = fl.Map(lambda label: 1 // (int(label) - 1003), field="label")
    with pytest.raises(fl.DataError, match=r"b/00000\.tar, sample 3"):
        list(fl.Loader(fl.Mix(streams), [fails], batch_size=4))


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda a: fl.Mix([]), "at least one"),
        (lambda a: fl.Mix(a, [1]), "a list of sources"),
        (lambda a: fl.Mix([a, a], [1]), "each of the 2 sources"),
        (lambda a: fl.Mix([a, a], [1, -1]), "from 0 on"),
        (lambda a: fl.Mix([a, a], [0, 0]), "not only zeros"),
        (lambda a: fl.Mix([a, a], [1, float("nan")]), "weights"),
        (lambda a: fl.Mix([a, rows(0, 0)]), r"sources\[1\] is empty"),
        (lambda a: fl.Mix([a, fl.Arrays(other=np.arange(3))]), "Mix: .* same fields"),
        (lambda a: fl.Subset(fl.Mix([a, a]), [0]), "lose the weights"),
        (lambda a: fl.Concat([fl.Mix([a, a])]), "lose the weights"),
        (lambda a: fl.Loader(fl.Mix([a, a]), batch_size=1, sampler=[0]), "leave out sampler"),
        (lambda a: fl.Loader(a, batch_size=1, sampler=[0], epoch_size=1), "leave out epoch_size"),
    ],
)
def test_misuse_is_refused(use, message):
    with pytest.raises(fl.ConfigError, match=message):
        use(rows(0, 3))


def test_a_mix_can_be_profiled_and_planned(folder):
    photos = fl.ImageFolder(folder)
    ops = [fl.DecodeImage(), fl.Resize(20), fl.RandomCrop(16)]
    loader = fl.Loader(fl.Mix([photos, photos], [3, 1]), ops, batch_size=4, epoch_size=40)
    assert fl.profile(loader, step_ms=1, seconds=0.2).batch_size == 4
    assert "would lose its weights" in str(fl.plan(loader, step_ms=0.001, seconds=0.2))
