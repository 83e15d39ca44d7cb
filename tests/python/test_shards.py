"""What TFRecord and WebDataset share: patterns, descriptors and the cache."""

import fcntl
import glob
import gzip
import json
import os
import random
import shutil
import subprocess

import pytest
from helpers import cli, python_command, run_python, write
from record_files import tar, tfrecord

import feedline as fl

OPEN = "import feedline as fl; print(len(fl.TFRecord(sys.argv[1])))"


def labels(*numbers):
    return tfrecord(*({"label": [number]} for number in numbers))


def read(paths):
    return list(fl.TFRecord(paths).column("label"))


def kept(cache, suffix):
    return sorted(cache.rglob(f"*{suffix}"))


@pytest.fixture(scope="module")
def slow_shard(tmp_path_factory):
    """Unpacks to 100 MB, in 10,000 records."""
    noise = random.Random(0).randbytes(20_000)  # Without it, the copy would not be kept.
    stream = gzip.compress(tfrecord({"x": [bytes(10_000)]}) * 99 + tfrecord({"x": [noise]}))
    return write(tmp_path_factory.mktemp("slow") / "a.gz", stream * 100)


def test_patterns(tmp_path, monkeypatch):
    for number in range(12):
        write(tmp_path / f"a[1]/s-{number:03}.rec", labels(number))
    write(tmp_path / "a[1]/._s-000.rec", b"litter")
    monkeypatch.chdir(tmp_path / "a[1]")
    monkeypatch.setenv("HOME", str(tmp_path / "a[1]"))
    assert read("*.rec") == read(tmp_path.glob("*/s-*")) == list(range(12))
    assert read(tmp_path / "a[1]/s-{008..011}.rec") == [8, 9, 10, 11]
    assert read(["s-{011,00{2..1}}.rec", "~/s-000.rec", "s-0{1,0}[0].*"]) == [11, 2, 1, 0, 10, 0]
    assert fl.TFRecord("s-00{3,4}.rec").column("shard")[1] == str(tmp_path / "a[1]/s-004.rec")


def test_two_stars_match_at_any_depth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.rec", "x/b.rec", "x/y[1]/z/c.rec", ".hidden/d.rec"):
        write(tmp_path / name, labels(0))
    for pattern in ("**/*.rec", "x/**", f"{tmp_path}/**/z/**/*.rec"):
        expected = sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
        assert list(fl.TFRecord(pattern).column("shard")) == list(map(os.path.abspath, expected))
    (tmp_path / "x/loop").symlink_to(tmp_path)
    with pytest.raises(fl.ConfigError, match="a second time"):
        fl.TFRecord("**/*.rec")


def test_a_folder_that_cannot_be_listed_is_not_passed_over(tmp_path):
    for name in ("open/a", "shut/a"):
        write(tmp_path / name, labels(0))
    program = """
        import os, feedline as fl
        os.chdir(sys.argv[1])
        if os.getuid() == 0:  # Root may list anything.
            os.setuid(65534)
        try:
            fl.TFRecord("*/a*")
        except fl.ConfigError as error:
            print(error)
    """
    tmp_path.chmod(0o755)
    (tmp_path / "shut").chmod(0)
    message = run_python(program, tmp_path)
    (tmp_path / "shut").chmod(0o700)
    assert "cannot list shut: Permission denied" in message


def test_records_that_alternate_are_all_surveyed(tmp_path):
    pair = tfrecord({"x": [bytes(20_000)], "ids": [1]}, {"x": [bytes(20_000)], "ids": [1, 2]})
    assert list(fl.TFRecord(write(tmp_path / "a", pair * 1000))[1]["ids"]) == [1, 2]


def test_index_becomes_source_index_in_every_source(tmp_path):
    for source in (
        fl.TFRecord(write(tmp_path / "a", tfrecord({"index": [7]})), ["index"]),
        fl.WebDataset(write(tmp_path / "a.tar", tar({"a.cls": b"7"})), {"index": "cls"}),
        fl.Arrays(index=[7]),
    ):
        assert list(fl.Loader(source, batch_size=1).peek()["source_index"]) == [7]


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ("s-{0..4000000000}", "cannot open .*s-1: No such file"),
        ("t-*", "no file matches"),
        (".", "is a folder"),
        ([], "paths is empty"),
        (5, "paths must be"),
        ("pipe:cat s-0", "only files can be read"),
        ("s-0\0", "not a valid path"),
        ("empty", "found no records"),
    ],
)
def test_paths_that_lead_to_no_records(tmp_path, monkeypatch, paths, message):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "s-0", labels(0))
    write(tmp_path / "empty", b"")
    with pytest.raises(fl.ConfigError, match=f"TFRecord: .*{message}"):
        fl.TFRecord(paths)


def test_an_empty_shard_warns_and_the_first_bad_one_is_reported(tmp_path):
    for number in range(40):
        write(tmp_path / f"{number:02}", labels(number) if number != 1 else b"")
    with pytest.warns(UserWarning, match="no records.*01"):
        assert read(tmp_path / "*") == [0, *range(2, 40)]
    for number in range(20, 40):
        write(tmp_path / f"{number:02}", b"junk")
    with pytest.raises(fl.DataError) as caught:
        read(tmp_path / "*")
    assert caught.value.sample == str(tmp_path / "20")


def test_a_state_survives_a_move_but_not_other_records(tmp_path):
    def loader(name, content):
        return fl.Loader(fl.TFRecord(write(tmp_path / name, content)), batch_size=1)

    state = loader("a", labels(1, 2)).state_dict()
    loader("moved/b", gzip.compress(labels(1, 2))).load_state_dict(state)
    with pytest.raises(fl.ConfigError, match="source"):
        loader("a", labels(1, 3)).load_state_dict(state)


def test_many_shards_need_few_descriptors_and_a_forked_child_reads_them(tmp_path):
    for number in range(600):
        write(tmp_path / f"{number:03}", labels(number))
    program = """
        import os, resource, warnings, feedline as fl
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        warnings.simplefilter("ignore", DeprecationWarning)  # About fork and threads.
        before = len(os.listdir("/proc/self/fd"))
        source = fl.TFRecord(sys.argv[1])
        def is_right():
            with fl.Loader(source, batch_size=50, shuffle=True, threads=4) as loader:
                return all((batch["label"] == batch["index"]).all() for batch in loader)
        assert is_right()
        if os.fork() == 0:
            os._exit(0 if is_right() else 1)
        print(os.wait()[1], len(os.listdir("/proc/self/fd")) - before <= 16 + 4)
    """
    assert run_python(program, tmp_path / "*") == "0 True\n"


def test_a_shard_is_unpacked_once_and_again_when_it_changes(tmp_path, cache):
    path = write(tmp_path / "a", gzip.compress(labels(1, 2), 0))
    assert read(path) == [1, 2]
    (copy,) = kept(cache, ".unpacked")
    made = copy.stat().st_mtime_ns
    assert (read(path), copy.stat().st_mtime_ns) == ([1, 2], made)

    before = path.stat()
    path.write_bytes(gzip.compress(labels(3, 4), 0))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read(path) == [3, 4]
    assert (len(kept(cache, ".unpacked")), list(tmp_path.iterdir())) == (1, [path])


@pytest.mark.parametrize("content", [labels(1), labels(8, 9)], ids=["cut", "altered"])
def test_a_damaged_copy_is_made_anew(tmp_path, cache, content):
    path = write(tmp_path / "a", gzip.compress(labels(1, 2)))
    assert read(path) == [1, 2]
    (copy,) = kept(cache, ".unpacked")
    copy.write_bytes(content)
    os.utime(copy, (1, 1))  # The clock may not have ticked.
    assert read(path) == [1, 2]


def test_another_machines_copy_of_the_same_path_stays(tmp_path, cache):
    assert read(write(tmp_path / "a", gzip.compress(labels(1)))) == [1]
    (stamp,), (theirs,) = kept(cache, ".stamp"), kept(cache, ".unpacked")
    stamp.write_text(stamp.read_text().replace("by ", "by not-"))
    for number in (2, 3):
        assert read(write(tmp_path / "a", gzip.compress(labels(number)))) == [number]
    assert (theirs.exists(), len(kept(cache, ".unpacked"))) == (True, 2)


def test_a_saved_table_is_used_only_while_it_is_right(tmp_path, cache):
    members = {f"{i}.{i % 2}.bin": bytes(100_000) for i in range(12)}
    path = write(tmp_path / "a.tar", tar(members))

    def count():
        return len(fl.WebDataset(path, {"x": "bin"}))

    assert count() == 12
    (table,) = kept(cache, ".table")
    saved = table.read_bytes()
    for damaged in (saved[:-4], saved[:-1] + b"\1", b""):
        table.write_bytes(damaged)
        assert (count(), table.read_bytes()) == (12, saved)

    os.utime(table, (1, 1))
    assert (count(), table.stat().st_mtime) == (12, 1)  # A scan would have saved it again.
    path.write_bytes(tar(members | {"more.bin": b""}))
    assert count() == 13


def test_a_shard_that_changes_under_an_open_source_is_noticed(tmp_path):
    path = write(tmp_path / "a.tar", tar({"a.cls": b"1"}))
    source = fl.WebDataset(path, {"label": "cls"})
    path.write_bytes(tar({"a.cls": b"1" * 20_000}))
    with pytest.raises(fl.DataError, match="has changed"):
        source[0]


def test_the_cache_is_shown_and_may_be_cleared_under_an_open_source(tmp_path, cache):
    content = tar({"a.bin": bytes(2_000_000)})
    source = fl.WebDataset(write(tmp_path / "a.tgz", gzip.compress(content)), {"x": "bin"})
    facts = json.loads(cli("cache", "--json").stdout)
    assert [facts[key] for key in ("unpacked_shards", "offset_tables")] == [1, 1]
    assert json.loads(cli("cache", "clear", "--json").stdout)["freed_bytes"] > len(content)
    assert list(cache.iterdir()) == []
    assert len(source[0]["x"]) == 2_000_000


def test_a_kill_leaves_nothing_in_the_way_and_ranks_share_one_copy(slow_shard, cache):
    for _ in range(20):  # Until a kill comes in time.
        shutil.rmtree(cache)
        cache.mkdir()
        with subprocess.Popen(python_command(OPEN, slow_shard), stdout=subprocess.PIPE) as victim:
            while victim.poll() is None and not kept(cache, ".partial"):
                pass
            victim.kill()
        if kept(cache, ".partial"):
            break
    assert (len(kept(cache, ".partial")), kept(cache, ".unpacked")) == (1, [])

    command = python_command(OPEN, slow_shard)
    ranks = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert [rank.communicate()[0] for rank in ranks] == [b"10000\n"] * 3
    assert (kept(cache, ".partial"), len(kept(cache, ".unpacked"))) == ([], 1)
    shutil.rmtree(cache)


def test_without_room_unpacking_fails_cleanly(slow_shard, cache):
    program = """
        import resource, signal, feedline as fl
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))
        try:
            fl.TFRecord(sys.argv[1])
        except fl.Error as error:
            print(type(error).__name__, error)
    """
    message = run_python(program, slow_shard)
    assert message.startswith(f"Error cannot unpack {slow_shard} into {cache}")
    assert kept(cache, ".partial") == kept(cache, ".unpacked") == []


def test_only_compressed_shards_need_a_cache(tmp_path, slow_shard, monkeypatch):
    monkeypatch.setenv("FEEDLINE_CACHE_DIR", str(write(tmp_path / "a file", b"")))
    assert len(fl.WebDataset(write(tmp_path / "a.tar", tar({"a.bin": bytes(2_000_000)})))) == 1
    with pytest.raises(fl.Error, match="set FEEDLINE_CACHE_DIR"):
        fl.TFRecord(slow_shard)


def test_a_signal_interrupts_the_wait_for_another_rank(tmp_path, cache):
    path = write(tmp_path / "a", gzip.compress(labels(1)))
    read(path)
    kept(cache, ".unpacked")[0].unlink()
    program = """
        import signal, feedline as fl
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            fl.TFRecord([sys.argv[1]] * 3)
        except KeyboardInterrupt:
            print("interrupted")
    """
    with kept(cache, "lock")[0].open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert run_python(program, path) == "interrupted\n"
