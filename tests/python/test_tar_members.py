"""No member of a tar file is lost, and no sample comes in halves."""

import gzip
import pickle
import random

import pytest
from helpers import write
from record_files import tar

import feedline as fl


@pytest.fixture
def shards(tmp_path):
    def make(*lists, **options):
        """A shard for each list of names. Each member holds "1"."""
        contents = [tar([(name, b"1") for name in names]) for names in lists]
        paths = [write(tmp_path / f"{i}.tar", content) for i, content in enumerate(contents)]
        return fl.WebDataset(paths, **options)

    return make


def members(*patterns, count=100):
    return [pattern.format(i) for pattern in patterns for i in range(count)]


@pytest.mark.parametrize("fields", [None, {"image": "jpg"}])
@pytest.mark.parametrize(
    "names",
    [
        members("{}.jpg", "{}.txt"),
        members("{}.jpg", "{}.png"),
        members("./{}.jpg", "{}.seg.png"),
        random.Random(0).sample(members("{}.jpg", "{}.cls"), 200),
        [*sorted(members("{}.jpg", "{}.cls")), "50.json"],
    ],
    ids=range(5),
)
def test_members_of_one_key_that_lie_apart_are_refused(shards, names, fields):
    with pytest.raises(fl.DataError, match=r"0\.tar: .* have one key.*tar --sort=name"):
        shards(names, fields=fields)


@pytest.mark.parametrize(
    "lists",
    [
        [members("images/{}.jpg", "captions/{}.txt")],
        [members("a/{}.jpg", "b/{}.png")],
        [members("images/{}.png", "masks/{}.png")],
        [members("{}.jpg"), members("{}.png")],
        [members("{}.jpg"), members("{}.txt", count=60), members("x{}.txt", count=40)],
        [members("images/{}.jpg", count=150) + members("gt/{}.png", count=50)],
    ],
    ids=range(6),
)
def test_samples_that_are_parted_by_folders_or_shards_are_refused(shards, lists):
    with pytest.raises(fl.ConfigError, match="must be neighbours in one shard"):
        shards(*lists)
    assert len(shards(*lists, fields={"file": "jpg;png"})) == 200


def test_fields_that_no_sample_has_together_are_refused(shards):
    with pytest.raises(fl.ConfigError, match='no one sample has members for all of "a", "b"'):
        shards(members("{}.jpg"), members("{}.txt"), fields={"a": "jpg", "b": "txt"})


def test_keys_and_stems_may_repeat_in_whole_samples(shards):
    pairs = sorted(members("{}.jpg", "{}.cls"))
    assert len(shards([*pairs, *pairs, "x.cls", "x.png"])) == 201
    mixed = [f"dog/{i}.{'png' if i % 2 else 'jpg'}" for i in range(100)]
    assert len(shards(members("cat/{}.jpg") + mixed)) == 200


@pytest.mark.parametrize("first", [["0.jpg"], ["README.md"]])
def test_an_odd_first_sample_does_not_decide_the_fields(shards, first):
    source = shards([*first, "1.jpg", "1.cls", "2.png", "2.cls"])
    assert source[2] == {"image": b"1", "label": 1, "__key__": "2"}
    with pytest.raises(fl.DataError, match='no member for the field "label"'):
        source[0]


def test_a_member_that_few_samples_have_is_a_list(shards):
    source = shards(members("{}.jpg"), ["a.jpg", "a.json", "a.cls", "a.npy", "b.jpg"])
    for each in (source, pickle.loads(pickle.dumps(source))):
        (batch,) = fl.Loader(fl.Subset(each, [0, 100]), batch_size=2)
        assert (batch["json"], batch["npy"]) == ([[], ["1"]], [[], [b"1"]])
        assert [list(label) for label in batch["label"]] == [[], [1]]
    assert source.column("json.length").sum() == 1
    assert shards(["a.jpg"], fields={"image": "jpg", "text": "txt;json?"})[0]["text"] == []


def test_a_link_in_place_of_a_member_is_refused(tmp_path):
    path = write(tmp_path / "a.tgz", gzip.compress(tar({"a.jpg": b"1", "b.jpg": "a.jpg"})))
    for fields in (None, {"image": "jpg"}):
        with pytest.raises(fl.ConfigError, match=r'"b\.jpg" is a link.*--dereference'):
            fl.WebDataset(path, fields)


def test_whole_samples_that_only_seem_parted_are_read(shards, tmp_path):
    assert len(shards(["3.jpg", "4.jpg", "3.png"], fields={"image": "jpg;png"})) == 3
    by_class = sorted(
        members(*(f"{c}/{{}}.{e}" for c in ("masks", "bare") for e in ("jpg", "cls")))
    )
    assert len(shards(by_class)) == 200
    linked = write(tmp_path / "linked.tar", tar({"a.jpg": b"1", "latest.log": "a.jpg"}))
    assert len(fl.WebDataset(linked)) == 1
