"""The built-in samplers."""

import hashlib
import itertools
import json
import pickle
from collections import Counter

import numpy as np
import pytest
from helpers import AUGMENT, encode, indices, make_folder, numbers, picture, samples, status, write

import feedline as fl

LENGTHS = np.random.default_rng(0).lognormal(3, 0.7, 300).astype(int) + 1
LABELS = np.array([0] * 90 + [1] * 10)
DRAW = [fl.Map(lambda sample, rng: sample | {"draw": rng.random()}, rng=True)]
# For the 23 images of the `folder` fixture.
SAMPLERS = {
    "weighted": fl.Weighted(np.arange(23) / 7, 30),
    "balanced": fl.Weighted(balance="label"),
    "no replacement": fl.Weighted(range(23), replacement=False),
    "repeated": fl.RepeatedAugmentation(),
    "aspect ratio": fl.Buckets(),
    "sizes": fl.Buckets([(40 + i, 70 - i) for i in range(23)], num_buckets=3, shuffle=False),
    "budget": fl.Buckets(range(1, 24), boundaries=[6, 12], budget=46),
    "blocks": fl.Blocks(3, 4, partitions=2),
}


class Numbers:
    def __init__(self, length):
        self.length = length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return {"number": index}


@pytest.fixture(params=SAMPLERS)
def base(folder, request):
    return fl.Loader(
        fl.ImageFolder(folder), AUGMENT, batch_size=4, sampler=SAMPLERS[request.param], seed=0
    )


def load(count, sampler, batch_size=8, **settings):
    return fl.Loader(numbers(count), batch_size=batch_size, sampler=sampler, seed=0, **settings)


def ranks_of(loader, world_size, state=None, **settings):
    ranks = [
        loader.replace(rank=rank, world_size=world_size, threads=1, **settings)
        for rank in range(world_size)
    ]
    for rank in ranks if state else ():
        rank.load_state_dict(json.loads(json.dumps(state)))
    return ranks


def batches_of(ranks, steps=None):
    streams = ranks if steps is None else [rank.repeat() for rank in ranks]
    return [batch for step in itertools.islice(zip(*streams, strict=True), steps) for batch in step]


def real(batches):
    return sorted(sample for sample in samples(batches) if sample[0] != -1)


@pytest.mark.parametrize("last", ["partial", "pad"])
@pytest.mark.parametrize(("world_size", "batch_size"), [(1, 23), (2, 3), (5, 2), (13, 4)])
def test_ranks_and_batch_size_change_no_sample(base, last, world_size, batch_size):
    ranks = ranks_of(base, world_size, batch_size=batch_size, last=last)
    for _ in range(2):
        batches = batches_of(ranks)
        assert {len(rank) * world_size for rank in ranks} == {len(batches)}
        assert real(batches) == real(base)


@pytest.mark.parametrize("last", ["partial", "drop", "pad"])
@pytest.mark.parametrize("steps", [0, 2, 6, 11])
def test_the_rest_is_identical(base, last, steps):
    first, second = base.replace(last=last), base.replace(last=last, threads=1)
    stream = first.repeat()
    list(itertools.islice(stream, steps))
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    for ours, theirs in zip(itertools.islice(second.repeat(), 12), stream, strict=False):
        assert samples([ours]) == samples([theirs])


def test_a_state_loads_again_and_again_at_other_world_and_batch_sizes(base):
    batches, state = [], None
    for world_size, batch_size, steps in [(2, 2, 1), (1, 5, 1), (3, 1, 2), (2, 4, None)]:
        ranks = ranks_of(base, world_size, state, batch_size=batch_size)
        batches += batches_of(ranks, steps)
        state = ranks[-1].state_dict()
        assert state == ranks[0].state_dict()
    assert real(batches) == real(base)


def test_a_spec_and_a_pickle_give_the_same_loader(base):
    copy = fl.Loader.from_spec(json.dumps(base.spec()))
    assert copy.spec() == base.spec()
    batches = iter(base)
    assert samples([next(batches)]) == samples([copy.peek()])
    copy.load_state_dict(base.state_dict())
    pickled = [pickle.loads(pickle.dumps(loader)) for loader in (base, copy)]
    assert samples(batches) == samples(copy) == samples(pickled[0]) == samples(pickled[1])


def test_a_state_from_another_sampler_is_refused(base):
    others = [
        None,
        fl.Weighted(np.arange(23) / 7, 31),
        fl.Weighted(range(23)),
        fl.RepeatedAugmentation(2),
        fl.Buckets(shuffle=False),
        fl.Buckets(range(1, 24), boundaries=[6, 13], budget=46),
    ]
    for _ in ("at the start", "within an epoch"):
        for other in others:
            with pytest.raises(fl.ConfigError, match=r"order is|other arguments"):
                base.replace(sampler=other).load_state_dict(base.state_dict())
        next(base.repeat())


@pytest.mark.parametrize("name", [name for name in SAMPLERS if name != "sizes"])
def test_a_sampler_shuffles_by_seed_and_epoch_with_or_without_shuffle(folder, name):
    loader = fl.Loader(fl.ImageFolder(folder), batch_size=4, sampler=SAMPLERS[name], seed=0)
    reseeded, shuffled = loader.replace(seed=1), loader.replace(shuffle=True)
    orders = [indices(loader), indices(loader), indices(reseeded)]
    assert len(set(map(tuple, orders))) == 3
    assert indices(shuffled) == orders[0]


def test_the_orders_and_states_are_pinned(folder):
    """If this fails, a seed's order has changed. See docs/reference/formats.md."""
    loaders = [
        fl.Loader(fl.ImageFolder(folder), batch_size=4, sampler=sampler, seed=1)
        for name, sampler in SAMPLERS.items()
        if name != "blocks"  # test_blocks.py pins it.
    ] + [load(300, fl.Buckets(np.arange(300) ** 2 % 97))]
    seen = [(indices(each), indices([next(each.repeat())]), each.state_dict()) for each in loaders]
    seen[-1][-1].pop("source_items", None)  # A list's items have a fingerprint of their own.
    assert hashlib.sha256(repr(seen).encode()).hexdigest()[:16] == "946595e620313812"


def test_classes_at_90_to_10_are_balanced_sharded_and_resumable():
    weights = 1 / np.bincount(LABELS)[LABELS]
    whole = load(100, fl.Weighted(weights, 4000), 10)
    ranks = ranks_of(whole, 2)
    head = batches_of(ranks, 7)
    batches = head + batches_of(ranks_of(whole, 2, ranks[1].state_dict()))
    assert indices(batches) == indices(whole)
    for rank in (0, 1):
        assert 920 < LABELS[indices(batches[rank::2])].sum() < 1080
    assert indices(batches[0::2]) != indices(batches[1::2])


def test_balance_takes_a_column_numbers_or_strings(folder):
    source = fl.Subset(fl.ImageFolder(folder), [*range(9), 22])
    labels = source.column("label")
    loader = fl.Loader(
        source, batch_size=100, sampler=fl.Weighted(balance="label", num_samples=9000), seed=0
    )
    order = indices(loader.replace())
    assert all(2800 < count < 3200 for count in np.bincount(labels[order], minlength=3))
    for given in (labels, -labels, [source.classes[label] for label in labels]):
        assert (
            indices(loader.replace(sampler=fl.Weighted(balance=given, num_samples=9000))) == order
        )
    by_path = loader.replace(sampler=fl.Weighted(balance="path", num_samples=9000))
    assert all(780 < count < 1020 for count in np.bincount(indices(by_path)))


@pytest.mark.parametrize("scale", [1, 1e-300, 4e307])
def test_draws_follow_the_weights(scale):
    from scipy.stats import chisquare

    weights = np.array([0, 1, 4, 0, 0.5, 2.5, 0])
    counts = np.bincount(indices(load(7, fl.Weighted(weights * scale, 8000), 500)), minlength=7)
    assert not counts[weights == 0].any()
    assert chisquare(counts[weights > 0], weights[weights > 0] * 1000).pvalue > 0.001


def test_without_replacement_each_draw_is_from_those_left():
    from scipy.stats import chisquare

    weights = [1, 0, 2, 3, 6]
    loader = load(5, fl.Weighted(weights, 2, replacement=False), 2, threads=1)
    counts = Counter(tuple(indices(loader)) for _ in range(3000))
    pairs = list(itertools.permutations([0, 2, 3, 4], 2))
    expected = [3000 * weights[a] / 12 * weights[b] / (12 - weights[a]) for a, b in pairs]
    assert set(counts) == set(pairs)
    assert chisquare([counts[pair] for pair in pairs], expected).pvalue > 0.001
    assert sorted(indices(load(5, fl.Weighted(weights, replacement=False)))) == [0, 2, 3, 4]


@pytest.mark.frameworks
@pytest.mark.parametrize("replacement", [True, False])
def test_weighted_has_torchs_distribution(replacement):
    import torch
    from scipy.stats import chi2_contingency

    torch.manual_seed(0)
    weights = torch.arange(1, 13) ** 2
    theirs = torch.utils.data.WeightedRandomSampler(weights, 6, replacement)
    ours = load(12, fl.Weighted(weights, 6, replacement), threads=1)
    last_draws = [(indices(ours)[-1], list(theirs)[-1]) for _ in range(2000)]
    assert chi2_contingency([np.bincount(d) for d in np.transpose(last_draws)]).pvalue > 0.001
    with pytest.raises(fl.ConfigError, match="pass feedline's Weighted"):
        ours.replace(sampler=theirs)


def test_repeats_go_to_different_ranks_with_their_own_draws():
    loader = fl.Loader(numbers(60), DRAW, batch_size=5, sampler=fl.RepeatedAugmentation(), seed=0)
    batches = batches_of(ranks_of(loader, 4))
    assert Counter(Counter(indices(batches)).values()) == {3: 20}
    assert all(len(set(indices(batches[rank::4]))) == 15 for rank in range(4))
    assert len({draw for batch in batches for draw in batch["draw"]}) == 60
    everything = loader.replace(sampler=fl.RepeatedAugmentation(2, num_samples=120))
    assert sorted(indices(everything)) == sorted([*range(60)] * 2)


@pytest.mark.frameworks
@pytest.mark.parametrize("world_size", [1, 2, 4])
def test_repeats_are_dealt_as_timm_deals_them(world_size):
    from timm.data.distributed_sampler import RepeatAugSampler

    permutation = np.array(indices(load(256, None, shuffle=True)))
    for rank, ours in enumerate(ranks_of(load(256, fl.RepeatedAugmentation()), world_size)):
        theirs = RepeatAugSampler(numbers(256), world_size, rank, shuffle=False)
        assert indices(ours) == list(permutation[list(theirs)])


@pytest.mark.parametrize("last", ["partial", "drop", "pad"])
@pytest.mark.parametrize("world_size", [1, 3])
def test_a_batch_is_from_one_bucket_and_last_decides_each_buckets_tail(last, world_size):
    sizes = np.random.default_rng(0).integers(100, 400, (300, 2))
    groups = np.digitize(sizes[:, 1] / sizes[:, 0], 2 ** np.linspace(-1, 1, 7))
    ranks = ranks_of(load(300, fl.Buckets(sizes), last=last), world_size)
    batches = batches_of(ranks)
    assert all(len(set(groups[batch["number"]])) == 1 for batch in batches)
    delivered = sorted(index for index in indices(batches) if index != -1)
    if last == "drop":
        assert len(ranks[0]) == sum(np.bincount(groups).clip(8) // 8) // world_size
        assert len(set(delivered)) == len(delivered)
    else:
        assert len(ranks[0]) == -(-sum(-(-np.bincount(groups) // 8)) // world_size)
        assert delivered == list(range(300))
    assert len(batches) == len(ranks[0]) * world_size
    assert last == "partial" or {len(batch["index"]) for batch in batches} == {8}
    visits = [groups[batch["number"][0]] for batch in batches]
    assert np.count_nonzero(np.diff(visits)) > len(visits) / 2


def test_buckets_read_sizes_from_the_headers(tmp_path):
    for i in range(12):
        write(
            tmp_path / f"a/{i}.png", encode(picture(*[(20, 30), (30, 20), (40, 60)][i % 3]), "PNG")
        )
    loader = fl.Loader(
        fl.ImageFolder(tmp_path),
        [fl.DecodeImage(), fl.Resize(10)],
        batch_size=4,
        sampler=fl.Buckets(),
    )
    shapes = sorted(np.stack(batch["image"]).shape for batch in loader)
    assert shapes == [(4, 10, 15, 3), (4, 10, 15, 3), (4, 15, 10, 3)]
    assert "a bucket of 8 samples" in loader.explain()


@pytest.mark.parametrize("last", ["partial", "pad"])
def test_a_budget_bounds_the_padded_batch(last):
    batches = batches_of(ranks_of(load(300, fl.Buckets(LENGTHS, budget=400), 20, last=last), 2))
    lengths = [LENGTHS[batch["number"]] for batch in batches]
    assert max(len(each) * each.max() for each in lengths) <= 400
    assert max(map(len, lengths)) == 20
    assert len(batches) < 1.8 * LENGTHS.sum() / 400
    assert sorted(set(indices(batches)) - {-1}) == list(range(300))


def test_a_budget_counts_pixels_and_may_change_on_resuming():
    sizes = [(10, 20)] * 8 + [(30, 10)] * 8
    loader = load(16, fl.Buckets(sizes, budget=800, shuffle=False), 100)
    assert list(next(loader.repeat())["index"]) == [8, 9]
    [resumed] = ranks_of(
        loader, 1, loader.state_dict(), sampler=fl.Buckets(sizes, budget=1000, shuffle=False)
    )
    assert [list(batch["index"]) for batch in resumed] == [
        [10, 11, 12],
        [13, 14, 15],
        [0, 1, 2, 3, 4],
        [5, 6, 7],
    ]


def test_fitted_buckets_save_padding_and_separate_common_values():
    def padded(sampler):
        batches = load(300, sampler, shuffle=True)
        return sum(len(b["index"]) * LENGTHS[b["index"]].max() for b in batches) / LENGTHS.sum()

    assert padded(fl.Buckets(LENGTHS, num_buckets=20)) < padded(fl.Buckets(LENGTHS)) < 1.3
    assert padded(None) > 2
    for values in ([1] * 95 + [2] * 5, [1] * 5 + [2] * 95):
        loader = load(100, fl.Buckets(values, num_buckets=8), 100)
        assert sorted(len(batch["index"]) for batch in loader) == [5, 95]


@pytest.mark.filterwarnings("ignore:.*has no batch")
def test_buckets_take_an_empty_source_and_lengths_of_zero():
    assert list(load(0, fl.Buckets([]))) == list(load(0, fl.RepeatedAugmentation())) == []
    assert list(load(0, fl.Buckets())) == []
    assert len(load(9, fl.Buckets([0] * 9, budget=1))) == 2


def test_a_bucket_that_is_smaller_than_a_batch_is_padded_and_not_dropped():
    loader = load(11, fl.Buckets([1] * 9 + [9] * 2, boundaries=[5]), 4, drop_last=True)
    delivered = sorted(indices(loader))
    assert (len(delivered), delivered[:2], delivered[-2:]) == (12, [-1, -1], [9, 10])


@pytest.mark.filterwarnings("ignore:replaced")
def test_a_file_without_a_header_fails_with_its_batch_or_is_replaced(tmp_path):
    make_folder(tmp_path, 12)
    for name in ("class0/000.jpg", "class2/011.jpg"):
        write(tmp_path / name, b"")
    loader = fl.Loader(fl.ImageFolder(tmp_path), AUGMENT, batch_size=2, sampler=fl.Buckets())
    with pytest.raises(fl.DataError, match="the file is empty"):
        list(loader)
    assert sorted(indices(loader.replace(on_error="replace"))) == [-1, -1, *range(1, 11)]
    with pytest.raises(fl.DataError, match=r"000\.jpg"):
        loader.replace(source=fl.Subset(loader.dataset, [0, 11]))


@pytest.mark.filterwarnings("ignore:replaced")
def test_substitutes_come_from_the_same_bucket_if_it_has_a_good_sample():
    def step(number):
        return number if number in (0, 1) or 6 <= number < 90 else 1 / 0

    sampler = fl.Buckets(range(100), boundaries=[6, 90], shuffle=False)
    loader = load(100, sampler, 100, ops=[fl.Map(step, "number")], on_error="replace")
    first, _, last = loader.replace(max_error_rate=0.2)
    assert set(first["number"]) == {0, 1}
    assert list(last["index"]) == [-1] * 10


@pytest.mark.parametrize("counts", [None, [8], [4, 5], [-1, 9], [0, 0, 8], "8"])
def test_damaged_bucket_counts_are_refused(counts):
    loader = load(20, fl.Buckets(range(20), boundaries=[10]))
    next(loader.repeat())
    with pytest.raises(fl.ConfigError, match="load_state_dict: buckets"):
        loader.load_state_dict(loader.state_dict() | {"buckets": counts})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fl.Weighted(), "either weights"),
        (lambda: fl.Weighted([1], balance="label"), "either weights"),
        (lambda: fl.Weighted("label"), 'balance="label"'),
        (lambda: fl.Weighted([1, -2]), "got -2 for sample 1"),
        (lambda: fl.Weighted([float("nan")]), "finite"),
        (lambda: fl.Weighted([[1, 2]]), r"shape \(1, 2\)"),
        (lambda: fl.Weighted({0: 1.0}), "a value for each sample"),
        (lambda: fl.Weighted(["a"]), "a value for each sample"),
        (lambda: fl.Weighted(balance=True), "a column's name"),
        (lambda: fl.Weighted([1], 0), "num_samples"),
        (lambda: fl.Weighted([1], generator=None), "seed="),
        (lambda: fl.RepeatedAugmentation(0), "num_repeats"),
        (lambda: fl.RepeatedAugmentation(repeats=2), "did you mean num_repeats"),
        (lambda: fl.Buckets([(3, 0)]), r"positive \(height, width\)"),
        (lambda: fl.Buckets([(3, 1), 2]), "a value for each sample"),
        (lambda: fl.Buckets(boundaries=[2, 1]), "rising"),
        (lambda: fl.Buckets(boundaries=[1], num_buckets=2), "not both"),
        (lambda: fl.Buckets(budget=0), "budget must be a positive number"),
    ],
)
def test_a_bad_argument_fails_at_once(make, message):
    with pytest.raises(fl.ConfigError, match=message):
        make()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sampler": fl.Weighted([1, 2, 3])}, "23 samples, got 3; index those of the classes"),
        ({"sampler": fl.Weighted([0] * 23)}, "above 0"),
        ({"sampler": fl.Weighted(range(23), 23, False)}, "at most the 22"),
        ({"sampler": fl.Weighted("path")}, "weights must give each sample a finite number"),
        ({"sampler": fl.Weighted(balance="size")}, "one label"),
        ({"sampler": fl.Buckets("duration")}, 'no column "duration"'),
        ({"sampler": fl.Buckets(), "source": numbers(3)}, "a value for each sample"),
        ({"sampler": fl.Buckets(budget=100)}, r"000\.jpg alone takes 2800"),
        ({"sampler": fl.Buckets(shuffle=False), "shuffle": True}, "drop one"),
        ({"sampler": fl.RepeatedAugmentation(2, 47)}, "at most 46"),
        ({"sampler": fl.Buckets}, r"write Buckets\("),
        ({"sampler": fl.Sampler()}, "pass a function"),
    ],
)
def test_a_sampler_that_does_not_fit_fails_at_construction(folder, settings, message):
    with pytest.raises(fl.ConfigError, match=message):
        fl.Loader(**{"source": fl.ImageFolder(folder), "batch_size": 1} | settings)


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        ({"type": "Bucket"}, 'did you mean "Buckets"'),
        ({"type": "Sampler"}, "unknown type"),
        ({"type": ["Buckets"]}, "type must be a string"),
        ({"type": "Buckets", "budgett": 1}, 'did you mean "budget"'),
        ({"type": "Buckets", "by": [[1, 2], 3]}, "got 3 for sample 1"),
        ({"type": "Weighted", "weights": 1}, "a column's name"),
    ],
)
def test_a_bad_sampler_in_a_spec_is_refused(folder, sampler, message):
    spec = fl.Loader(fl.ImageFolder(folder), batch_size=1).spec()
    spec["settings"]["sampler"] = sampler
    with pytest.raises(fl.ConfigError, match=message):
        fl.Loader.from_spec(spec)


@pytest.mark.parametrize("kind", ["replacement", "no replacement", "buckets"])
def test_memory_is_flat_across_epochs(kind):
    values = np.arange(1_000_000) % 500 + 1
    sampler = fl.Buckets(values) if kind == "buckets" else fl.Weighted(values, None, kind[0] == "r")
    loader = fl.Loader(Numbers(len(values)), batch_size=2, sampler=sampler)
    levels = []
    for _ in range(20):
        next(iter(loader))
        levels.append(status("VmRSS"))
    assert levels[-1] - max(levels[:4]) < 30_000  # Each order that was kept would add 4 MB.


def test_rare_groups_get_buckets_of_their_own():
    groups = np.zeros(1_000_000, int)
    groups[10:14] = [1, 2, 3, 9]
    sampler = fl.Buckets(groups, num_buckets=5)
    loader = fl.Loader(fl.Arrays(group=groups), batch_size=64, sampler=sampler)
    assert loader.explain().count("a bucket of 1 samples") == 4


@pytest.mark.parametrize("place", [0, 2])
def test_a_sample_that_lacks_the_column_is_named(place):
    items = [{"x": i, "label": None if i == place else 1} for i in range(4)]
    with pytest.raises(fl.ConfigError, match=rf"list\[{place}\]"):
        fl.Loader(items, batch_size=2, sampler=fl.Weighted(balance="label"))


def test_the_base_class_has_a_repr():
    assert "Sampler" in repr(fl.Sampler())
