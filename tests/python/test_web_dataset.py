import gzip
import json
import pickle
import subprocess
import tarfile

import pytest
from helpers import AUGMENT, encode, indices, picture, pillow, samples, write
from numpy.testing import assert_array_equal
from record_files import tar

import feedline as fl

NINE = {f"{i}.{kind}": b"%d" % i for i in range(9) for kind in ("cls", "txt")}
LONG = f"{'folder/' * 20}é{'n' * 60}"


@pytest.fixture
def source(tmp_path):
    def make(content, *arguments, **options):
        content = content if isinstance(content, bytes) else tar(content)
        return fl.WebDataset(write(tmp_path / "a.tar", content), *arguments, **options)

    return make


def test_images_and_labels_get_their_usual_names(source):
    jpeg, png = encode(picture(20, 30)), encode(picture(40, 10), "PNG")
    members = {"a.JPG": jpeg, "a.cls": b"7\n", "a.json": b"{}", "a.mp3": b"ID3"}
    members |= {"b.mp3": b"", "b.json": b"[]", "b.cls": b"-1", "b.png": png}
    shard = source(members)
    (batch,) = fl.Loader(shard, [fl.DecodeImage()], batch_size=2)
    assert_array_equal(batch.pop("image")[1], pillow(png))
    assert (list(batch.pop("label")), list(batch.pop("index"))) == ([7, -1], [0, 1])
    assert batch == {"json": ["{}", "[]"], "audio": [b"ID3", b""], "__key__": ["a", "b"]}
    assert_array_equal(shard.column("size"), [[20, 30], [40, 10]])
    assert (list(shard.column("label")), list(shard.column("__key__"))) == ([7, -1], ["a", "b"])
    assert list(shard.column("audio.length")) == [3, 0]


def test_of_two_images_neither_is_guessed_to_be_the_image(source):
    members = {"a.jpg": encode(picture(20, 20)), "a.png": encode(picture(20, 20), "PNG")}
    with pytest.raises(fl.ConfigError, match='"jpg", "png"'):
        fl.Loader(source(members), AUGMENT, batch_size=1)
    chosen = source(members, {"image": "jpeg;.JPG", "mask": ["png"]}, classes=["x"])
    loader = fl.Loader(chosen, [fl.DecodeImage("L", field="mask"), *AUGMENT], batch_size=1)
    assert loader.peek()["mask"].shape == (1, 16, 16, 1)
    copies = [fl.Loader.from_spec(json.dumps(loader.spec())), pickle.loads(pickle.dumps(loader))]
    expected = samples(loader)
    for copy in copies:
        assert (samples(copy), copy.dataset.classes) == (expected, ["x"])


def test_a_later_sample_with_two_images_is_bad(source):
    shard = source({"0.png": b"photo", "1.jpg": b"photo", "1.png": b"mask"})
    for copy in (shard, pickle.loads(pickle.dumps(shard))):
        with pytest.raises(fl.DataError, match='"1" has several images'):
            copy[1]


def test_a_state_from_a_shard_with_other_labels_is_refused(source):
    def loader(label):
        parts = {"bin": bytes(20_000), "cls": label, "raw": bytes(2000)}
        members = {f"{i}.{kind}": content for i in range(20) for kind, content in parts.items()}
        return fl.Loader(source(members | {"19.raw": bytes(9000)}), batch_size=1)

    state = loader(b"1").state_dict()
    with pytest.raises(fl.ConfigError, match="another source"):
        loader(b"2").load_state_dict(state)


def test_the_first_dot_rule_and_the_last(source):
    members = {f"Track {n}.{kind}": b"x" for n in ("2.0", "3.1") for kind in ("mp3", "json")}
    first = source(members)
    assert first[0] == {"__key__": "Track 2", "0.mp3": b"x", "0.json": "x"}
    with pytest.raises(fl.DataError, match=r'a\.tar, sample 1 at offset 2048.*"1\.mp3", "1\.json"'):
        first[1]
    last = source(members, last_dot=True)
    for copy in (last, pickle.loads(pickle.dumps(last))):
        assert copy[1] == {"__key__": "Track 3.1", "audio": b"x", "json": "x"}


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names_and_dots_in_folders(source, format):
    keys = ["v1.0/a", f"{LONG}1", f"{LONG}2"]
    members = {f"{key}.{kind}": key.encode() for key in keys for kind in ("jpg", "seg.png")}
    shard = source(tar(members, format=format, pax_headers={"comment": "for the whole file"}))
    assert list(shard) == [{"__key__": k, "image": k.encode(), "seg.png": k.encode()} for k in keys]


@pytest.mark.parametrize("format", ["gnu", "pax", "ustar", "v7"])
def test_what_gnu_tar_packs_is_read(tmp_path, format):
    for name, content in NINE.items():
        write(tmp_path / "files" / name, content)
    command = ["tar", "czf", "a.tgz", f"--format={format}", "--sort=name", "./files"]
    subprocess.run(command, cwd=tmp_path, check=True)
    shard = fl.WebDataset(tmp_path / "a.tgz")
    assert (len(shard), shard[8]) == (9, {"label": 8, "txt": "8", "__key__": "./files/8"})


def test_litter_and_links_are_passed_over_and_counted(source):
    litter = {"d/._a.cls": b"?", "README": b"", "__meta__/a.cls": b"", "latest": "d/a.cls"}
    shard = source({"d/a.txt": b"", **litter, "d/a.cls": b"1", ".DS_Store": b""})
    assert (list(shard), shard.ignored) == ([{"label": 1, "txt": "", "__key__": "d/a"}], 5)


@pytest.mark.parametrize("size", [5, 17_000_000])
def test_a_packed_member_is_unpacked(source, size):
    assert source({"a.txt.gz": gzip.compress(b"x" * size)})[0]["txt.gz"] == "x" * size


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([("b.cls", b"cat")], 'must hold an integer, got "cat"'),
        ([("b.cls", b"1"), ("b.CLS", b"2")], "twice"),
        ([("b.txt", b"")], 'no member for the field "label", only "txt"'),
    ],
)
def test_a_bad_sample_is_named(source, members, message):
    shard = source([("a.cls", b"1"), *members], {"label": "cls"})
    with pytest.raises(fl.DataError, match=rf"a\.tar, sample 1 at offset 1024: .*{message}"):
        list(fl.Loader(shard, batch_size=2))


@pytest.mark.parametrize("fields", [{}, ["jpg"], {"x": []}, {"x": "cls;jpg"}, {"x": 5}])
def test_bad_fields_fail_at_construction(source, fields):
    with pytest.raises(fl.ConfigError, match="WebDataset"):
        source(NINE, fields)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (tar(NINE)[:3072], "cut off: it ends at offset 3072, without an end marker"),
        (tar(NINE)[:3100], "cut off: it ends at offset 3100, inside the member at offset 3072"),
        (tar(NINE)[:3585], "cut off: it ends at offset 3585, inside the member at offset 3072"),
        (gzip.compress(tar(NINE))[:99], "cut off at offset 99"),
        (tar(NINE).replace(b"1.txt", b"9.txt"), "header at offset 3072 is damaged"),
        (tar(NINE) * 2, "data follows the end marker at offset 18432"),
        (b"<html>" * 200, "not a tar file"),
        (b"", "not a tar file"),
    ],
    ids=range(8),
)
def test_a_bad_shard_names_file_and_offset(source, content, message):
    with pytest.raises(fl.DataError, match=rf"a\.tar: .*{message}"):
        source(content)


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_member_of_over_8_gib_is_stepped_over(tmp_path, format):
    info = tarfile.TarInfo("a.bin")
    info.size = 9 << 30
    with (tmp_path / "a.tar").open("wb") as file:
        file.write(info.tobuf(format))
        file.seek(info.size, 1)  # A hole, which takes no room.
        file.write(tar({"b.bin": b"last"}))
    shard = fl.WebDataset(tmp_path / "a.tar")
    assert shard[1]["bin"] == b"last"
    with pytest.raises(fl.DataError, match="over the limit"):
        shard[0]


def test_two_ranks_take_the_same_steps_from_one_shard(source):
    shard = source(NINE)
    ranks = [list(fl.Loader(shard, batch_size=4, rank=rank, world_size=2)) for rank in (0, 1)]
    assert len(ranks[0]) == len(ranks[1]) == 2
    assert sorted(indices(ranks[0] + ranks[1])) == list(range(9))


def assert_reads_as_webdataset(path, names):
    import webdataset

    theirs = list(webdataset.WebDataset(str(path), shardshuffle=False).decode())
    expected = [{field: sample[member] for field, member in names.items()} for sample in theirs]
    assert list(fl.WebDataset(path)) == expected != []
    assert set(theirs[0]) - {"__url__", "__local_path__"} == set(names.values())


@pytest.mark.frameworks
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_shards_read_as_the_webdataset_package_reads_them(data, tmp_path):
    import webdataset

    key = {"__key__": "__key__"}
    assert_reads_as_webdataset(data / "records/sample.tgz", key | {"image": "png", "label": "cls"})
    assert_reads_as_webdataset(data / "records/compressed.tar", key | {"txt.gz": "txt.gz"})
    with webdataset.TarWriter(str(tmp_path / "a.tar.gz")) as writer:
        for i in range(3):
            writer.write({"__key__": f"v1.0/{i}", "cls": i, "en.txt": "é", "seg.png": b"x"})
    names = {"label": "cls", "en.txt": "en.txt", "seg.png": "seg.png"}
    assert_reads_as_webdataset(tmp_path / "a.tar.gz", key | names)
