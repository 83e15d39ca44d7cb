"""Files that are rewritten, replaced or cut, during a run or between two."""

import gzip
import json
import os
import random

import numpy as np
import pytest
from helpers import run_python, write
from record_files import tar, tfrecord

import feedline as fl

PADDING = random.Random(0).randbytes(30_000)


def shard_with(kind, label):
    """Over 1 MiB, with `label` in one sample that is far from both ends."""
    labels = [label if i == 17 else 0 for i in range(40)]
    if kind is fl.TFRecord:
        padding = tfrecord({"label": [0], "bin": [PADDING]})
        return padding * 17 + tfrecord({"label": [label], "bin": [PADDING]}) + padding * 22
    parts = [{"bin": PADDING, "cls": b"%d" % number} for number in labels]
    return tar({f"{i}.{key}": part[key] for i, part in enumerate(parts) for key in part})


def overwrite(path, content):
    with path.open("r+b") as file:
        file.write(content)


def overwrite_and_keep_time(path, content):
    before = path.stat()
    assert len(content) == before.st_size
    overwrite(path, content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # Until the file system's clock ticks.
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace_and_keep_time(path, content):
    before, new = path.stat(), write(path.with_name(".new"), content)
    os.utime(new, ns=(before.st_atime_ns, before.st_mtime_ns))
    new.replace(path)


@pytest.mark.parametrize("kind", [fl.TFRecord, fl.WebDataset])
@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("change", [overwrite, overwrite_and_keep_time])
def test_a_shard_that_is_rewritten_during_a_run_is_an_error(tmp_path, kind, is_open, change):
    path = write(tmp_path / "shard", shard_with(kind, 1))
    os.utime(path, (1, 1))
    source = kind(path)
    if is_open:
        assert source[17]["label"] == 1
    change(path, shard_with(kind, 2))
    for read in (lambda: source[17], lambda: source.column("label")):
        with pytest.raises(fl.DataError, match="has changed since the source was opened"):
            read()


@pytest.mark.parametrize("kind", [fl.TFRecord, fl.WebDataset])
@pytest.mark.parametrize(
    "change",
    [
        lambda path: path.chmod(0o400),
        lambda path: path.chmod(path.stat().st_mode),
        lambda path: os.link(path, f"{path}.backup"),
        lambda path: path.rename(f"{path}.moved"),
        lambda path: path.unlink(),
        lambda path: replace_and_keep_time(path, b"other"),
    ],
    ids=["chmod", "idle chmod", "ln", "mv", "rm", "replace"],
)
def test_what_leaves_an_open_shards_bytes_alone_is_no_error(tmp_path, kind, change):
    path = write(tmp_path / "shard", shard_with(kind, 1))
    source = kind(path)
    source[0]
    change(path)
    assert source[17]["label"] == 1


def test_a_chmod_neither_hides_a_rewrite_nor_unpacks_a_shard_again(tmp_path, cache):
    path = write(tmp_path / "a.tar", shard_with(fl.WebDataset, 1))
    source = fl.WebDataset(path)
    path.chmod(0o600)
    overwrite_and_keep_time(path, shard_with(fl.WebDataset, 2))
    with pytest.raises(fl.DataError, match="has changed"):
        source[17]

    packed = write(tmp_path / "a.tgz", gzip.compress(path.read_bytes(), 1))
    first = fl.WebDataset(packed)
    copies = {copy.stat().st_ino for copy in cache.rglob("*.unpacked")}
    packed.chmod(0o600)
    assert fl.WebDataset(packed)[17]["label"] == first[17]["label"] == 2
    assert {copy.stat().st_ino for copy in cache.rglob("*.unpacked")} == copies


def test_a_map_outlasts_a_chmod_but_not_a_rewrite_that_keeps_its_time(tmp_path):
    path = tmp_path / "x.npy"
    values = np.asfortranarray(np.arange(2000 * 1100, dtype=np.int32).reshape(2000, 1100))
    np.save(path, values)
    source = fl.Arrays(x=np.load(path, mmap_mode="r"))
    path.chmod(path.stat().st_mode)
    assert list(source[7]["x"]) == list(values[7])
    overwrite_and_keep_time(path, path.read_bytes()[:128] + bytes(values.nbytes))
    with pytest.raises(fl.DataError, match="has changed"):
        source[7]


@pytest.mark.parametrize("change", [overwrite_and_keep_time, replace_and_keep_time])
class TestTheSameSizeAndTime:
    def test_offsets(self, tmp_path, change):
        def shard(*sizes):
            return tar({f"{i}.bin": bytes(size) for i, size in enumerate(sizes)})

        path = write(tmp_path / "a.tar", shard(600_064, 1024, 2048, 600_064))
        assert len(fl.WebDataset(path)[1]["bin"]) == 1024
        change(path, shard(600_064, 2048, 1024, 600_064))
        assert len(fl.WebDataset(path)[1]["bin"]) == 2048

    def test_an_unpacked_copy(self, tmp_path, change):
        def packed(label):
            content = shard_with(fl.WebDataset, label)
            # The last stream's checksum says nothing of the first.
            return gzip.compress(content[:-9000], 0, mtime=0) + gzip.compress(
                content[-9000:], 0, mtime=0
            )

        path = write(tmp_path / "a.tgz", packed(1))
        assert fl.WebDataset(path)[17]["label"] == 1
        change(path, packed(2))
        assert fl.WebDataset(path)[17]["label"] == 2

    def test_the_sample_cache(self, tmp_path, change):
        def content():
            source = fl.ImageFolder(tmp_path)
            with fl.Loader(source, batch_size=1, cache=fl.Cache(disk="10MB")) as loader:
                return [batch["image"] for batch in loader]

        path = write(tmp_path / "a/1.jpg", b"old")
        assert content() == [[b"old"]]
        change(path, b"new")
        assert content() == [[b"new"]]

    def test_a_prepared_set(self, tmp_path, change):
        def prepare():
            return fl.prepare(fl.WebDataset(path), [fl.Drop("bin")], tmp_path / "set")

        path = write(tmp_path / "a.tar", shard_with(fl.WebDataset, 1))
        prepare()
        change(path, shard_with(fl.WebDataset, 1))
        assert prepare()[17]["label"] == 1
        change(path, shard_with(fl.WebDataset, 2))
        with pytest.raises(fl.ConfigError, match="the source has changed"):
            prepare()


@pytest.mark.parametrize("kind", [fl.TFRecord, fl.WebDataset])
@pytest.mark.parametrize("damage", ["cut", "zeroed"])
def test_a_copy_that_is_damaged_while_in_use_is_unpacked_again(tmp_path, cache, kind, damage):
    source = kind(write(tmp_path / "a.gz", gzip.compress(shard_with(kind, 1), 1)))
    for _ in range(2):
        source[0]
        (copy,) = cache.rglob("*.unpacked")
        copy.write_bytes(b"" if damage == "cut" else bytes(copy.stat().st_size))
        os.utime(copy, (1, 1))  # The clock may not have ticked.
        (batch,) = fl.Loader(source, batch_size=40, threads=4)
        assert list(batch["label"]) == [i == 17 for i in range(40)]


MAPS = {
    "whole": "np.load(path, mmap_mode='r')",
    "writable": "np.load(path, mmap_mode='r+')",
    "private": "np.load(path, mmap_mode='c')",
    "every other row": "np.load(path, mmap_mode='r')[::-2]",
    "some columns": "np.load(path, mmap_mode='r')[:, ::-3]",
    "transposed": "np.load(path, mmap_mode='r').T",
    "buffer": "np.frombuffer(mmap.mmap(os.open(path, 0), 0, prot=mmap.PROT_READ), 'i8')[16:]",
}


def test_a_file_that_is_cut_under_a_map_is_an_error_and_no_crash(tmp_path):
    program = """
        import json, mmap, os, numpy as np, feedline as fl
        path = sys.argv[1]
        for name, code in json.loads(sys.argv[2]).items():
            np.save(path, np.arange(1024 * 600).reshape(600, 1024))
            array = eval(code)
            source = fl.Arrays(x=array)
            assert all((source[i]["x"] == array[i]).all() for i in (0, 7, -1)), name
            os.truncate(path, 100)
            try:
                list(fl.Loader(source, batch_size=8))
            except fl.DataError as error:
                print(name, "has changed" in str(error))
    """
    output = run_python(program, tmp_path / "x.npy", json.dumps(MAPS))
    assert output.splitlines() == [f"{name} True" for name in MAPS]


@pytest.mark.parametrize("from_spec", [False, True])
def test_a_file_that_is_overwritten_under_a_map_is_an_error(tmp_path, from_spec):
    path = tmp_path / "x.npy"
    np.save(path, np.zeros((10, 4)))
    os.utime(path, (1, 1))
    loader = fl.Loader(fl.Arrays(x=np.load(path, mmap_mode="r")), batch_size=5)
    source = (fl.Loader.from_spec(loader.spec()) if from_spec else loader).dataset
    np.save(path, np.ones((10, 4)))
    for index in range(3):
        with pytest.raises(fl.DataError, match=r"x\.npy has changed"):
            source[index]


@pytest.mark.parametrize("mode", ["r+", "c"])
def test_writes_through_the_map_itself_are_seen(tmp_path, mode):
    np.save(tmp_path / "x.npy", np.zeros(10))
    array = np.load(tmp_path / "x.npy", mmap_mode=mode)
    source = fl.Arrays(x=array)
    array[3] = 5
    assert list(source.column("x")) == list(array)


def test_many_maps_need_few_more_descriptors(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(3))
    program = """
        import resource, numpy as np, feedline as fl
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
        parts = [fl.Arrays(x=np.load(sys.argv[1], mmap_mode="r")) for _ in range(90)]
        print(fl.Concat(parts).column("x").sum())
    """
    assert run_python(program, tmp_path / "x.npy") == "270\n"
