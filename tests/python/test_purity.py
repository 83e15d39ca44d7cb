"""Only the results of pure code are stored, and never served to other code or other data."""

import collections
import dataclasses
import itertools
import pickle

import numpy as np
import pytest
from helpers import numbers, run_python

import feedline as fl

SIZE = 300
ONE_THREAD = {"threads": 1, "prefetch": 1, "read_ahead": 0}


class Counter:
    """Its items differ between epochs, but only one of them, and only seldom."""

    def __init__(self):
        self.reads = collections.Counter()

    def __len__(self):
        return SIZE

    def __getitem__(self, index):
        self.reads[index] += 1
        return {"number": index + (self.reads[index] * 1000 if index == 7 else 0)}


class Table:
    def __init__(self, values):
        self.values = values

    def __len__(self):
        return len(self.values)

    def __getitem__(self, index):
        return {"number": self.values[index]}


def seldom():
    calls = itertools.count()
    return lambda number: number + (next(calls) if number == 7 else 0)


def values(loader, name="number"):
    return [int(value) for batch in loader for value in batch[name]]


def with_cache(source, ops=(), **cache):
    cache = fl.Cache(**{"memory": "10MB", "after": "auto"} | cache)
    return fl.Loader(source, ops, batch_size=50, seed=0, cache=cache, **ONE_THREAD)


def with_share(source, ops=()):
    return fl.Loader(source, ops, batch_size=50, seed=0, share="jobs")


@pytest.fixture(params=["Cache", "share", "prepare"])
def storing(request, tmp_path):
    """Makes a loader whose results outlive it, in each of the ways that there are."""

    def prepared(source, ops=()):
        return fl.Loader(fl.prepare(source, ops, tmp_path, overwrite=True), ops, batch_size=50)

    def cached(source, ops=()):
        return with_cache(source, ops, disk="10MB", name="data")

    return {"Cache": cached, "share": with_share, "prepare": prepared}[request.param]


class Overriding(list):
    def __getitem__(self, index):
        return super().__getitem__(index)


class OverridingSource(fl.Arrays):
    def __getitem__(self, index):
        return super().__getitem__(index)


@pytest.mark.parametrize(
    "make",
    [
        Counter,
        lambda: fl.Subset(Counter(), [7]),
        lambda: fl.Concat([Counter(), Counter()]),
        lambda: Overriding(numbers(4)),
        lambda: OverridingSource(number=np.arange(4)),
        lambda: collections.defaultdict(dict, {0: {"number": 1}}),
    ],
)
def test_a_dataset_that_is_not_declared_pure_is_refused(storing, make):
    with pytest.raises(fl.ConfigError, match=r"not declared pure.*PythonDataset\(dataset, pure="):
        storing(make())


def test_a_cache_keeps_only_the_pure_part_of_a_concat():
    loader = with_cache(fl.Concat([fl.PythonDataset(Counter(), processes=False), numbers(100)]))
    assert len({values(loader)[7] for _ in range(3)}) == 3
    assert loader.stats()["cache_hits"] == 200


NESTINGS = [
    lambda step: step,
    lambda step: fl.On("cpu", [step]),
    lambda step: fl.Views({"number": [step]}, field="number"),
]


@pytest.mark.parametrize("nest", NESTINGS)
def test_what_is_stored_ends_before_a_map_that_is_not_declared_pure(nest, tmp_path):
    ops = [fl.Rename({"n": "number"}), nest(fl.Map(seldom(), "number"))]
    source = [{"n": n} for n in range(SIZE)]
    prepared = fl.prepare(source, ops, tmp_path)
    assert len(prepared.remaining_ops) == 1
    for loader in (with_cache(source, ops), fl.Loader(prepared, ops, batch_size=50)):
        assert len({values(loader)[7] for _ in range(3)}) == 3


@pytest.mark.parametrize("nest", NESTINGS)
def test_asking_to_store_such_a_map_is_refused(nest, tmp_path):
    ops = [nest(fl.Map(seldom(), "number"))]
    for store in (
        lambda: with_cache(numbers(SIZE), ops, after=1),
        lambda: with_share(numbers(SIZE), ops),
        lambda: fl.prepare(numbers(SIZE), ops, tmp_path / "set"),
    ):
        with pytest.raises(
            fl.ConfigError, match=r"Map\(<lambda>\) is not declared pure.*pure=True"
        ):
            store()
    assert not (tmp_path / "set").exists()


def test_sharing_needs_a_map_that_draws_to_be_pure_too():
    def step(**declared):
        return fl.RandomApply(
            [fl.Map(lambda n, rng: n + rng.integers(9), "number", True, **declared)]
        )

    for declared, message in [({}, "not declared pure"), ({"pure": True}, "version=")]:
        with pytest.raises(fl.ConfigError, match=message):
            with_share(numbers(SIZE), [step(**declared)])
    jobs = [with_share(numbers(SIZE), [step(pure=True, version=1)]) for _ in range(2)]
    assert values(jobs[0]) == values(jobs[1])
    assert jobs[1].stats()["sharing_jobs"] == 2


@dataclasses.dataclass
class Config:
    scale: int


def scaling(config, **declared):
    return [fl.Map(lambda number: number * config.scale, "number", **declared)]


def test_code_whose_results_outlive_the_loader_needs_a_version(storing):
    with pytest.raises(fl.ConfigError, match=r"change to Map\(<lambda>\).*version="):
        storing(numbers(SIZE), scaling(Config(2), pure=True))
    with pytest.raises(fl.ConfigError, match=r"change to the dataset Table.*version="):
        storing(fl.PythonDataset(Table(range(SIZE)), pure=True))


def test_a_cache_of_one_loader_needs_no_version():
    source = fl.PythonDataset(Table(range(SIZE)), pure=True)
    loaders = [with_cache(source, scaling(Config(scale), pure=True)) for scale in (2, 3)]
    for scale, loader in zip((2, 3), loaders, strict=True):
        assert values(loader) == values(loader) == [scale * n for n in range(SIZE)]
        assert loader.stats()["cache_hits"] == SIZE


def test_each_version_gets_its_own_results(storing):
    loaders = []
    for scale in (2, 3):
        config = Config(scale)
        loaders.append(storing(numbers(SIZE), scaling(config, pure=True, version=repr(config))))
        assert values(loaders[-1]) == [scale * n for n in range(SIZE)]
    for version, label in [("draft", 0), ("mended", -1)]:
        table = [label if n == 101 else n for n in range(SIZE)]
        loaders.append(storing(fl.PythonDataset(Table(table), pure=True, version=version)))
        assert values(loaders[-1]) == table


def test_a_set_names_the_version_that_it_was_made_with(tmp_path):
    def prepare(of_dataset, of_map):
        source = fl.PythonDataset(Table(range(9)), pure=True, version=of_dataset)
        return fl.prepare(source, scaling(Config(2), pure=True, version=of_map), tmp_path)

    prepared = prepare("a", "b")
    with pytest.raises(fl.ConfigError, match=r"version \[.a.\] to \[.c.\].*overwrite=True"):
        prepare("c", "b")
    with pytest.raises(fl.ConfigError, match=r"version=.b.*version=.c.*overwrite=True"):
        prepare("a", "c")
    with pytest.raises(fl.ConfigError, match="not declared pure"):
        fl.prepare(Table(range(9)), scaling(Config(2), pure=True, version="b"), tmp_path)
    for declared in ({}, {"pure": True}, {"pure": True, "version": "c"}):
        with pytest.raises(fl.ConfigError, match="would repeat"):
            fl.Loader(prepared, scaling(Config(2), **declared), batch_size=1)


def test_a_version_spares_reading_the_dataset_again(tmp_path):
    for expected in (range(SIZE, 2 * SIZE), range(10)):
        dataset = Counter()
        source = fl.PythonDataset(dataset, pure=True, version="1")
        fl.prepare(fl.Subset(source, [*range(7), *range(8, SIZE), 8]), [], tmp_path)
        assert dataset.reads.total() in expected


CONTAINERS = {
    "list": lambda column: [{"number": n} for n in column],
    "tuple": lambda column: tuple({"number": n} for n in column),
    "dict": lambda column: {i: {"number": n} for i, n in enumerate(column)},
    "Concat": lambda column: fl.Concat([numbers(2), [{"number": n} for n in column[2:]]]),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_one_mended_label_is_noticed(storing, kind):
    loaders = []
    for label in (0, -1):
        column = [label if n == 104 else n for n in range(SIZE)]
        loaders.append(storing(CONTAINERS[kind](column)))
        assert values(loaders[-1]) == column


@pytest.mark.parametrize("make", [with_share, lambda source: with_cache(source, name="data")])
def test_one_changed_row_of_large_arrays_is_noticed(make):
    loaders = []
    for label in (0, -1):
        wide = np.zeros((6400, 1000), np.int32)
        wide[99] = label  # Outside the stretches that go into the fingerprint.
        loaders.append(make(fl.Arrays(number=wide)).replace(sampler=[99]))
        assert next(iter(loaders[-1]))["number"][0, 0] == label


@pytest.mark.parametrize("kind", ["list", "Arrays"])
def test_a_cache_follows_data_that_is_changed_in_place(kind):
    rows, column = numbers(SIZE), np.arange(SIZE)
    loader = with_cache(rows if kind == "list" else fl.Arrays(number=column))
    for _ in range(2):
        values(loader)
    rows[250]["number"] = column[250] = -1
    assert values(loader)[250] == -1
    assert loader.stats()["cache_hits"] == 2 * SIZE - 1


def test_prepare_follows_a_writable_map(tmp_path):
    column = np.memmap(tmp_path / "rows", np.int32, "w+", shape=(6400, 1000))
    column[99] = 1
    source = fl.Subset(fl.Arrays(number=column), range(0, 200, 3))
    fl.prepare(source, [], tmp_path / "set")
    column[99] = 2
    with pytest.raises(fl.ConfigError, match=r"Arrays\[99\] differs"):
        fl.prepare(source, [], tmp_path / "set")


def test_equal_lists_share_a_cache_across_processes():
    program = """
        import feedline as fl
        from test_purity import with_cache
        loader = with_cache([{"x": "é" * n, "y": [n]} for n in range(60)], memory=None, disk="1MB")
        list(loader)
        print(loader.stats()["cache_hits"], loader.state_dict())
    """
    first, second = (run_python(program).split(" ", 1) for _ in range(2))
    assert (first[0], second[0], first[1]) == ("0", "60", second[1])


def folds(items, count=10):
    size = len(items) // count
    return [items[: k * size] + items[(k + 1) * size :] for k in range(count)]


def assert_states_are_told_apart(ours, same, other):
    state = fl.Loader(ours, batch_size=1).state_dict()
    fl.Loader(same, batch_size=1).load_state_dict(state)
    with pytest.raises(fl.ConfigError, match="another source"):
        fl.Loader(other, batch_size=1).load_state_dict(state)


@pytest.mark.parametrize(
    "item",
    [
        lambda n, folder: {"number": n},
        lambda n, folder: {"file": f"{folder}/{n}.jpg"},
        lambda n, folder: (np.full((3, 3), n), 0),
        lambda n, folder: b"%d" % n,
    ],
)
def test_a_state_tells_folds_of_a_list_apart_but_survives_a_move(item):
    here, moved = (folds([item(n, folder) for n in range(2000)]) for folder in ("/a", "/b/c"))
    assert_states_are_told_apart(here[4], moved[4], here[5])


def test_a_state_tells_folds_apart_when_they_are_prepared_or_combined(tmp_path):
    ours, other = folds(numbers(40))[4:6]
    sets = [fl.prepare(fold, [], tmp_path / str(i)) for i, fold in enumerate([ours, other])]
    assert_states_are_told_apart(ours, *sets)
    assert_states_are_told_apart(sets[0], ours, other)
    assert_states_are_told_apart(*(fl.Concat([numbers(2), f]) for f in (ours, ours, other)))


def test_a_state_tells_versions_apart():
    ours, other = (fl.PythonDataset(Table(range(9)), version=f"fold {k}") for k in (0, 1))
    assert_states_are_told_apart(ours, Table(range(9)), other)


def test_a_list_may_hold_anything():
    class Hostile(dict):
        def __iter__(self):
            raise RuntimeError

    cycle = []
    cycle.append(cycle)
    assert len(fl.PythonDataset([Hostile(a=1), cycle, 10**5000, np.zeros((0, 2)), object()])) == 5


def test_declarations_survive_pickling():
    source = fl.PythonDataset(Table(range(SIZE)), pure=True, version="a", thread_safe=True)
    loader = with_share(source, [fl.Map(abs, "number", pure=True, version=2)])
    copy = pickle.loads(pickle.dumps(loader))
    assert repr(copy.ops[0]) == "Map(abs, field='number', rng=False, pure=True, version='2')"
    assert values(loader) == values(copy)
    assert copy.stats()["sharing_jobs"] == 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fl.Map(abs, pure=1), "Map: pure must be True or False, got 1"),
        (lambda: fl.Map(abs, version=""), "Map: version must be a name"),
        (lambda: fl.Map(abs, version=True), "Map: version must be a name"),
        (lambda: fl.PythonDataset([], version=1.0), "PythonDataset: version must be a name"),
        (lambda: fl.PythonDataset([], thread_safe="yes"), "PythonDataset: thread_safe must be"),
        (lambda: fl.PythonDataset("photos"), "PythonDataset: a path is not a source"),
    ],
)
def test_bad_declarations(make, message):
    with pytest.raises(fl.ConfigError, match=message):
        make()
