"""Specs, states and prepared sets that the first release wrote give the batches that it gave."""

import json
import shutil

import format_1_cases as cases
import pytest
from format_1_cases import FORMAT_1, SETS, Squares, brighten, digest, shuffled
from test_prepare_folder import times

import feedline as fl

pytestmark = pytest.mark.filterwarnings("error:Prepared", "error:prepare", "error:Loader")
LOADERS = json.loads(
    (FORMAT_1 / "loaders.json").read_text().replace("$ROOT", json.dumps(str(FORMAT_1))[1:-1])
)
SET_BATCHES = json.loads((FORMAT_1 / "sets.json").read_text())


def each(names):
    def marks(name):
        return [pytest.mark.frameworks] * (name in cases.NEED_FRAMEWORKS)

    return pytest.mark.parametrize("name", [pytest.param(n, marks=marks(n)) for n in names])


@pytest.fixture(autouse=True)
def _offline(request):
    if request.node.get_closest_marker("frameworks"):
        request.getfixturevalue("hf")


@pytest.fixture
def sets(tmp_path):
    """A copy, since `prepare` may write."""
    return shutil.copytree(FORMAT_1 / "sets", tmp_path / "sets")


def assert_resumes(make, name):
    for stored in LOADERS[name]["states"]:
        loader = make()
        loader.load_state_dict(stored["state"])
        assert digest(loader) == stored["batches"]


@each(cases.WITH_SPEC)
def test_a_spec(name):
    spec = LOADERS[name]["spec"]
    assert digest(fl.Loader.from_spec(spec)) == LOADERS[name]["batches"]
    assert_resumes(lambda: fl.Loader.from_spec(spec), name)


@each(LOADERS)
def test_a_state(name):
    make = (cases.WITH_SPEC | cases.WITHOUT_SPEC)[name]
    assert_resumes(lambda: make(FORMAT_1), name)


def test_a_state_of_a_dataset_that_is_now_declared():
    declared = fl.PythonDataset(Squares(), pure=True, version="1", thread_safe=True)
    assert_resumes(lambda: shuffled(declared, cases.CROP[1:]), "own class")


@pytest.mark.parametrize("name", SETS)
def test_a_set_takes_the_whole_pipeline_or_the_rest(name):
    _, ops, done = SETS[name]
    for given in (ops, ops[done:]):
        assert digest(shuffled(fl.Prepared(FORMAT_1 / "sets" / name), given)) == SET_BATCHES[name]


@each(SETS)
@pytest.mark.parametrize("overwrite", [False, True])
def test_prepare_only_opens_a_set(sets, name, overwrite):
    source, ops, done = SETS[name]
    before = times(sets / name, "[!.]*")
    prepared = fl.prepare(source(FORMAT_1), ops, sets / name, overwrite=overwrite)
    assert times(sets / name, "[!.]*") == before
    assert prepared.remaining_ops == ops[done:]
    for given in (ops, prepared.remaining_ops):
        assert digest(shuffled(prepared, given)) == SET_BATCHES[name]


def with_map(step):
    ops = list(SETS["map"][1])
    ops[1] = step
    return ops


def test_a_set_serves_a_map_that_is_now_declared(sets):
    ops = with_map(fl.Map(brighten, "image", pure=True, version="1"))
    for source in (
        fl.Prepared(sets / "map"),
        fl.prepare(cases.photos(FORMAT_1), ops, sets / "map"),
    ):
        assert digest(shuffled(source, ops)) == SET_BATCHES["map"]


def test_a_set_with_a_map_can_be_cached_and_shared():
    source, ops = fl.Prepared(FORMAT_1 / "sets/own-class"), SETS["own-class"][1]
    loader = shuffled(source, ops, cache=fl.Cache("1MB", after=1), share="jobs")
    assert digest(loader) == SET_BATCHES["own-class"]


@pytest.mark.parametrize("step", [fl.Map(abs, "image"), fl.Map(brighten, "label")])
def test_another_map_is_not_skipped(step):
    with pytest.raises(fl.ConfigError, match=r"prepared with .*Map\(brighten, field=.image.\)"):
        shuffled(fl.Prepared(FORMAT_1 / "sets/map"), with_map(step))


@pytest.mark.parametrize("declared", [{}, {"pure": True, "version": "2"}])
def test_prepare_notices_a_change_to_one_sample(sets, declared):
    class Squares(cases.Squares):  # The name is part of the fingerprint.
        def __getitem__(self, index):
            return super().__getitem__(index) | ({"label": 0} if index == 3 else {})

    same, changed = lambda n: -n, lambda n: 0 if n == 9 else -n
    for dataset, fn, message in [
        (Squares(), same, r"Squares\[3\] differs"),
        (cases.Squares(), changed, r"another result for Squares\[3\]"),
    ]:
        source, ops = fl.PythonDataset(dataset, **declared), [fl.Map(fn, "label", **declared)]
        with pytest.raises(fl.ConfigError, match=message):
            fl.prepare(source, ops, sets / "own-class")
