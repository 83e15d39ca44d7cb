"""Filter, which drops samples of a stream before they are batched."""

import pickle
import random
import warnings
from itertools import islice

import numpy as np
import pytest
from helpers import encode, picture
from record_files import tar
from stream_cases import DRAW, labels, open_stream, stream_of, take, visits

import feedline as fl


def is_odd(sample):
    return sample["label"] % 2


@pytest.fixture
def stream(tmp_path):
    return stream_of(tmp_path, [70, 3, 130])


@pytest.mark.parametrize("pure", [False, True])
@pytest.mark.parametrize("shuffle", [False, True])
def test_batches_stay_full_and_the_rest_is_as_without_it(stream, shuffle, pure):
    plain = fl.Loader(stream, [DRAW], batch_size=8, shuffle=shuffle, seed=1)
    loader = plain.replace(ops=[fl.Filter(is_odd, pure=pure), DRAW])
    for _ in range(2):
        batches = list(loader)
        assert [len(batch["label"]) for batch in batches] == [8] * 12 + [5]
        assert visits(batches) == [visit for visit in visits(plain) if visit[0] % 2]


def test_it_may_follow_other_steps(stream):
    calls = []
    ops = [
        fl.Filter(lambda label: label >= 100, field="label"),
        fl.Map(lambda label: calls.append(int(label)) or label * 2, field="label"),
        fl.Filter(lambda label: label % 4 == 0, field="label"),
        fl.Map(lambda label: label + 1, field="label"),
    ]
    assert labels(fl.Loader(stream, ops, batch_size=9)) == list(range(201, 406, 4))
    assert sorted(calls) == list(range(100, 203))


def test_it_may_follow_worker_processes(stream):
    keeps = fl.Filter(lambda draw: draw % 3 == 0, field="draw")
    loader = fl.Loader(stream, [DRAW, keeps], batch_size=9, seed=1)
    forked = loader.replace(ops=[fl.On(fl.Processes(2), [DRAW]), keeps])
    assert visits(take(forked, 20)) == visits(take(loader, 20))


@pytest.mark.parametrize("decoding", [{}, {"dct_scaling": True}])
def test_looking_at_pixels_changes_no_byte(tmp_path, decoding):
    sizes = [(300, 200), (30, 40), (260, 320), (20, 20)] * 3
    members = {f"{i}.jpg": encode(picture(*size, i)) for i, size in enumerate(sizes)}
    (tmp_path / "a.tar").write_bytes(tar(members))
    stream = open_stream(tmp_path / "a.tar")
    decode, rest = fl.DecodeImage(**decoding), [fl.RandomResizedCrop(24), fl.ToTensor()]
    is_large = fl.Filter(lambda sample: min(sample["image"].shape[:2]) > 100)
    (kept,) = fl.Loader(stream, [decode, is_large, *rest], batch_size=12, seed=1)
    (whole,) = fl.Loader(stream, [decode, *rest], batch_size=12, seed=1)
    np.testing.assert_array_equal(kept["image"], whole["image"][::2], strict=True)


@pytest.mark.parametrize("epoch_size", [None, 30])
@pytest.mark.parametrize(
    "keeps",
    [
        fl.Filter(lambda _: random.random() < 0.3),
        fl.Filter(lambda _, rng: rng.random() < 0.3, rng=True, pure=True),
    ],
    ids=["global", "rng"],
)
def test_a_random_filter_resumes_exactly(stream, keeps, epoch_size):
    first = fl.Loader(stream, [keeps], batch_size=4, shuffle=True, seed=1, epoch_size=epoch_size)
    take(first, 7)
    second = first.replace(threads=1)
    second.load_state_dict(first.state_dict())
    assert labels(take(first, 40)) == labels(take(second, 40))


def test_an_epoch_size_counts_the_samples_that_are_kept(stream):
    loader = fl.Loader(stream, [fl.Filter(is_odd)], batch_size=4, epoch_size=120)
    assert labels(pickle.loads(pickle.dumps(loader))) == [*range(1, 203, 2), *range(1, 38, 2)]


@pytest.mark.parametrize("epoch_size", [None, 40])
def test_it_runs_for_no_sample_of_the_next_epoch(stream, epoch_size):
    divisor, calls = 2, []
    keeps = fl.Filter(lambda n: calls.append(int(n)) or n % divisor == 0, field="label")
    loader = fl.Loader(stream, [keeps], batch_size=4, epoch_size=epoch_size)
    first = labels(loader)
    assert sorted(calls) == list(range(first[-1] + 1))
    divisor = 3
    assert labels(loader)[:30] == list(range(81 if epoch_size else 0, 203, 3))[:30]


@pytest.mark.parametrize("on_error", ["raise", "replace"])
@pytest.mark.parametrize("epoch_size", [None, 60])
@pytest.mark.parametrize("first", [[], [fl.On(fl.Processes(1), [fl.Map(lambda sample: sample)])]])
def test_one_that_drops_duplicates_loses_nothing_to_cancelled_batches(
    stream, first, epoch_size, on_error
):
    def is_new(label, seen=set()):  # noqa: B006
        return int(label) not in seen and not seen.add(int(label))

    def add_in_place(sample):
        sample["pair"] += 1
        return sample

    pair = fl.Map(lambda sample: sample | {"pair": np.zeros(2)})
    ops = [*first, pair, fl.Filter(is_new, field="label"), fl.Map(add_in_place)]
    loader = fl.Loader(stream, ops, batch_size=4, epoch_size=epoch_size, on_error=on_error)
    loader.peek()
    next(iter(loader))
    batches = [*islice(loader, 3), *loader, *loader] if epoch_size else list(loader)
    assert labels(batches) == list(range(132 if epoch_size else 203))
    assert all((batch["pair"] == 1).all() for batch in batches)


def test_bad_samples_count_against_all_that_were_read(tmp_path):
    def keeps(label):
        if label % 50 == 1 or 20_000 <= label < 21_500:
            raise ValueError
        return label % 100 == 0

    stream = stream_of(tmp_path, [22_000], "tfrecord")
    loader = fl.Loader(stream, [fl.Filter(keeps, field="label")], batch_size=8, on_error="replace")
    with warnings.catch_warnings(action="ignore"):
        assert labels(loader) == [*range(0, 20_000, 100), *range(21_500, 22_000, 100)]
        with pytest.raises(fl.DataError, match="higher max_error_rate"):
            list(loader.replace(max_error_rate=0.05))


def test_an_exception_makes_the_sample_bad(stream):
    loader = fl.Loader(stream, [fl.Filter(lambda s: 1 // (int(s["label"]) - 72) + 9)], batch_size=4)
    with pytest.raises(fl.DataError, match=r"00001\.tar, sample 2: Filter.*ZeroDivision") as caught:
        list(loader)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.warns(UserWarning, match="sample 2"):
        assert labels(loader.replace(on_error="replace")) == [*range(72), *range(73, 203)]


@pytest.mark.parametrize("settings", [{}, {"epoch_size": 8}, {"on_error": "replace"}])
def test_a_filter_that_keeps_nothing_ends_in_an_error(stream, settings):
    with warnings.catch_warnings(action="ignore"):
        with pytest.raises(fl.ConfigError, match="Filter"):
            take(fl.Loader(stream, [fl.Filter(lambda _: False)], batch_size=4, **settings), 1)
        with pytest.raises(fl.DataError, match="KeyError"):
            take(fl.Loader(stream, [fl.Filter(lambda s: s["no"])], batch_size=4, **settings), 1)


def test_filtering_out_one_source_of_a_mix_brings_a_warning(stream, tmp_path):
    mix = fl.Mix([stream, stream_of(tmp_path / "other", [9], first=1000)])
    keeps = fl.Filter(lambda label: label < 1000, field="label")
    with pytest.warns(UserWarning, match="kept no sample so far of the source with .*other/"):
        list(fl.Loader(mix, [keeps], batch_size=50, epoch_size=300))


def test_misuse_is_refused_at_once(stream):
    keeps = fl.Filter(is_odd)
    for source, ops, message in [
        ([{"label": 1}], [keeps], "for streams.*Subset"),
        (stream, [fl.On(fl.Processes(), [keeps])], "cannot be within On"),
        (stream, [fl.Filter(is_odd, field="txt")], '"txt"'),
    ]:
        with pytest.raises(fl.ConfigError, match=message):
            fl.Loader(source, ops, batch_size=2)
    with pytest.raises(fl.ConfigError, match="Filter: fn must take one argument"):
        fl.Filter(lambda: True)
