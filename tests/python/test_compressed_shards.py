"""The compressions of shards, and how much room their unpacked copies take."""

import bz2
import ctypes
import gc
import gzip
import lzma
import random
import struct
import subprocess
import tarfile
import time

import pytest
from helpers import cli, python_command, run_python, write
from record_files import tar, tfrecord

import feedline as fl


def zstd(content):
    """With a checksum, as the command adds one. Python has no module for it before 3.14."""
    library = ctypes.CDLL("libzstd.so.1")
    library.ZSTD_createCCtx.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.ZSTD_createCCtx())
    checksum_flag = 201
    library.ZSTD_CCtx_setParameter(context, checksum_flag, 1)
    out = ctypes.create_string_buffer(2 * len(content) + 100)
    room, size = ctypes.c_size_t(len(out)), ctypes.c_size_t(len(content))
    length = library.ZSTD_compress2(context, out, room, content, size)
    library.ZSTD_freeCCtx(context)
    return out.raw[:length]


def pzstd(content):
    """pzstd puts a skippable frame with its size before each frame."""
    frame = zstd(content)
    return struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame


PACKERS = [bz2.compress, lzma.compress, zstd, pzstd]
IDS = ["bzip2", "xz", "zstd", "pzstd"]
BLOBS = [random.Random(seed).randbytes(100_000) for seed in range(7)]
SHARD = tar({f"{i}.bin": blob for i, blob in enumerate(BLOBS)})


def copies(cache):
    return len(list(cache.rglob("*.unpacked")))


@pytest.mark.parametrize("pack", PACKERS, ids=IDS)
def test_each_compression_gives_the_plain_shards_samples(tmp_path, pack):
    for content in (pack(SHARD), pack(SHARD[:1000]) + pack(SHARD[1000:]) + bytes(8)):
        source = fl.WebDataset(write(tmp_path / "a", content))
        assert [sample["bin"] for sample in source] == BLOBS
    records = fl.TFRecord(write(tmp_path / "b", pack(tfrecord({"x": [1]}, {"x": [2]}))))
    assert list(records.column("x")) == [1, 2]


@pytest.mark.parametrize("pack", PACKERS, ids=IDS)
def test_damage_is_named_and_leaves_no_copy(tmp_path, cache, pack):
    packed = pack(SHARD)
    with pytest.raises(fl.DataError, match=f"cut off at offset {len(packed) - 2}"):
        fl.WebDataset(write(tmp_path / "a", packed[:-2]))
    # bzip2 gives out a damaged block before it looks at the checksum.
    with pytest.raises(fl.DataError, match=r"the compressed data is damaged|once unpacked"):
        fl.WebDataset(write(tmp_path / "a", packed[:300_000] + b"damage" + packed[300_006:]))
    assert copies(cache) == 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tar.zst", lambda: zstd(SHARD)),
        ("a.txz", lambda: lzma.compress(SHARD)),
        ("shard", lambda: bz2.compress(SHARD)),
        ("records", lambda: zstd(tfrecord({"x": [1]}) * 7)),
    ],
)
def test_the_command_line_knows_them(tmp_path, name, content):
    assert "7 checked, 0 bad" in cli("check", write(tmp_path / name, content())).stdout


@pytest.mark.parametrize(("kind", "what"), [("WebDataset", "tar"), ("TFRecord", "TFRecord")])
@pytest.mark.parametrize("filling", [b"\0", b"text"])
def test_what_is_no_shard_is_refused_before_it_is_written(tmp_path, kind, what, filling):
    program = """
        import resource, feedline as fl
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        try:
            getattr(fl, sys.argv[2])(sys.argv[1])
        except fl.DataError as error:
            print(error)
    """
    path = write(tmp_path / "a.gz", gzip.compress(filling * 2_000_000))
    assert f"once unpacked, it is not a {what} file" in run_python(program, path, kind)


def zeros_shard(megabytes):
    header = tarfile.TarInfo("a.bin")
    header.size = megabytes << 20
    return zstd(header.tobuf()) + zstd(bytes(1 << 20)) * (megabytes + 1)


def test_a_shard_that_grows_without_measure_is_refused(tmp_path, cache):
    with pytest.raises(fl.DataError, match="unpack to over 500 times as many"):
        fl.WebDataset(write(tmp_path / "a.zst", zeros_shard(2000)))
    assert copies(cache) == len(list(cache.rglob("*.partial"))) == 0


def test_a_copy_out_of_all_proportion_lasts_only_while_it_is_used(tmp_path, cache):
    path = write(tmp_path / "a.tgz", gzip.compress(tar({"a.bin": bytes(40_000_000)}), 1))
    first, second = fl.WebDataset(path), fl.WebDataset(path)
    del first
    gc.collect()
    assert (copies(cache), len(second)) == (1, 1)
    del second
    gc.collect()
    assert copies(cache) == 0
    run_python("import feedline as fl; source = fl.WebDataset(sys.argv[1])", path)
    assert copies(cache) == 0


def test_the_least_recently_used_copies_make_way(tmp_path, cache, monkeypatch):
    monkeypatch.setenv("FEEDLINE_SHARD_BUDGET", str(2 * len(SHARD)))
    paths = [write(tmp_path / name, gzip.compress(SHARD, 1)) for name in "abc"]

    def copy_of(path):
        before = set(cache.rglob("*.unpacked"))
        fl.WebDataset(path)
        time.sleep(0.02)  # For the file system's clock.
        return set(cache.rglob("*.unpacked")) - before

    a, _, again, c = (copy_of(paths[i]) for i in (0, 1, 0, 2))
    assert (set(cache.rglob("*.unpacked")), again) == (a | c, set())


def test_a_dataset_over_the_budget_loads_and_is_kept_while_in_use(tmp_path, cache, monkeypatch):
    monkeypatch.setenv("FEEDLINE_SHARD_BUDGET", "1kB")
    for name in ("big-0", "big-1", "small", "other"):
        write(tmp_path / name, gzip.compress(SHARD, 1))
    program = "import feedline as fl; big = fl.WebDataset(sys.argv[1]); print(flush=True); input()"
    command = python_command(program, tmp_path / "big-*")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        assert (len(fl.WebDataset(tmp_path / "small")), copies(cache)) == (7, 3)
        job.kill()
    fl.WebDataset(tmp_path / "small")
    assert copies(cache) == 3  # Nothing new has needed room.
    fl.WebDataset(tmp_path / "other")
    assert copies(cache) == 1


def test_a_copy_does_not_outlast_its_shard(tmp_path, cache):
    gone, other = (write(tmp_path / name, gzip.compress(SHARD, 1)) for name in "ab")
    fl.WebDataset([gone, other])
    gone.unlink()
    fl.WebDataset(other)
    assert copies(cache) == 1
