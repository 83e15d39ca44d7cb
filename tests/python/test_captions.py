"""Caption files beside images and clips."""

import json
import pickle

import pytest
import sounds
from helpers import AUGMENT, assert_same_batches, encode, picture, write
from remote_servers import web_site

import feedline as fl

JPEG = encode(picture(12, 16))


@pytest.fixture
def make(tmp_path):
    """Writes files, of which those without a content are JPEGs, and returns their folder."""

    def make(*images, **texts):
        for name, content in (dict.fromkeys(images, JPEG) | texts).items():
            write(
                tmp_path / "data" / name, content.encode() if isinstance(content, str) else content
            )
        return tmp_path / "data"

    return make


def test_each_image_gets_the_text_beside_it(make):
    pairs = {
        "a.1.jpg": "a.1.txt",
        "a.jpg": "a.txt",
        "b.JPG": "b.TXT",
        "c.jpg": "c.jpg.txt",
        "c.png": "c.png.txt",
        "d.jpg": "d.caption",
        "sub/a.jpg": "sub/a.txt",
    }
    root = make(*pairs, **{name: name for name in [*pairs.values(), "notes.txt"]})
    source = fl.ImageFolder(root, captions=True)
    assert list(source) == [{"image": JPEG, "text": name} for name in pairs.values()]
    assert source.column("text").tolist() == list(pairs.values())
    assert source.ignored == 1
    (batch,) = fl.Loader(source, AUGMENT, batch_size=7)
    assert batch["text"] == list(pairs.values())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_caption_as_people_save_it(make, encoding, newline):
    text = " Un café,\n\n\U0001f408 \n".replace("\n", newline)
    root = make("a.jpg", "b.jpg", **{"a.txt": text.encode(encoding), "b.txt": ""})
    expected = (root / "a.txt").read_text(encoding).strip()
    assert fl.ImageFolder(root, captions=True).column("text").tolist() == [expected, ""]


def test_a_caption_that_is_no_utf_8_makes_a_bad_sample(make):
    root = make("a.jpg", "b.jpg", **{"a.txt": "café".encode("cp1252"), "b.txt": "b"})
    source = fl.ImageFolder(root, captions=True)
    with pytest.raises(fl.DataError, match=r"a\.jpg: its caption a\.txt is not text in UTF-8"):
        source[0]
    (root / "b.txt").unlink()
    with pytest.raises(fl.DataError, match=r"b\.jpg: its caption b\.txt: .*[Nn]o such file"):
        source[1]


def test_labels_and_images_without_a_caption(make):
    root = make("cat/a.jpg", "cat/b.jpg", "dog/c.jpg", **{"cat/b.txt": "b", "dog/c.txt": "c"})
    for options in ({"labeled": True}, {"classes": ["cat", "dog"]}):
        with pytest.warns(UserWarning, match=r"have no caption and are ignored: .*cat/a\.jpg"):
            source = fl.ImageFolder(root, captions=True, **options)
        assert [(row["label"], row["text"]) for row in source] == [(0, "b"), (1, "c")]
        assert source.ignored == 1
        assert list(pickle.loads(pickle.dumps(source))) == list(source)


def test_choosing_the_extension(make):
    root = make("a.jpg", **{"a.txt": "tags", "a.caption": "prose", "a_alt.txt": "other"})
    with pytest.raises(fl.ConfigError, match=r"has the captions a\.caption and a\.txt; choose"):
        fl.ImageFolder(root, captions=True)
    for ending, text in [(".txt", "tags"), ("caption", "prose"), ("_alt.txt", "other")]:
        assert fl.ImageFolder(root, captions=ending)[0]["text"] == text
    with pytest.raises(fl.ConfigError, match=r"none of the images .* ends in \.lab"):
        fl.ImageFolder(root, captions=".lab")
    with pytest.raises(fl.ConfigError, match="captions must be True or an extension"):
        fl.ImageFolder(root, captions="*.txt")


@pytest.mark.parametrize("other", ["a.jpg.caption", "a.jpg.txt"])
def test_two_captions_are_refused_whatever_their_stems(make, other):
    with pytest.raises(fl.ConfigError, match=rf"has the captions {other} and a\.txt"):
        fl.ImageFolder(make("a.jpg", **{"a.txt": "one", other: "two"}), captions=True)


def test_transcripts_beside_clips(make):
    clip = sounds.encode(sounds.sound(100))
    root = make(**{"a.wav": clip, "a.normalized.txt": "one", "a.original.txt": "1"})
    assert list(fl.AudioFolder(root, captions=".normalized.txt")) == [
        {"audio": clip, "text": "one"}
    ]


def test_a_spec_and_a_state_work_by_url(make, tmp_path, serve, isolated):
    root = make(*(f"{i}.jpg" for i in range(6)), **{f"{i}.txt": f"é{i}" for i in range(6)})
    loader = fl.Loader(fl.ImageFolder(root, captions=True), AUGMENT, batch_size=2, shuffle=True)
    spec = loader.spec()
    spec["source"] |= {"root": serve(web_site(tmp_path)).url + "/data/"}
    batches = iter(loader)
    next(batches)
    resumed = fl.Loader.from_spec(json.dumps(spec))
    resumed.load_state_dict(loader.state_dict())
    assert_same_batches(resumed, batches)


def test_a_typed_spec_means_what_the_call_does(make):
    root = make("a.jpg", **{"a.txt": "a"})
    for captions in (True, ".txt"):
        source = {"type": "ImageFolder", "root": str(root), "captions": captions}
        loader = fl.Loader.from_spec({"source": source, "ops": [], "settings": {"batch_size": 1}})
        assert list(loader.dataset) == [{"image": JPEG, "text": "a"}]


def test_caches_and_prepared_sets_notice_an_edited_caption(make, tmp_path):
    root = make(*(f"{i:02}.jpg" for i in range(40)), **{f"{i:02}.txt": "old" for i in range(40)})

    def read_through_cache():
        source = fl.ImageFolder(root, captions=True)
        with fl.Loader(source, AUGMENT, batch_size=8, cache=fl.Cache(disk="1GB")) as loader:
            assert_same_batches(loader, loader.replace(cache=None))
            return loader.stats()["cache_hits"]

    def prepare(**options):
        return fl.prepare(fl.ImageFolder(root, captions=True), [], tmp_path / "set", **options)

    read_through_cache()
    prepare()
    make(**{"03.txt": "newer"})
    assert read_through_cache() == 39
    with pytest.raises(fl.ConfigError, match=r"03\.jpg differs"):
        prepare()
    assert prepare(overwrite=True)[3]["text"] == "newer"
