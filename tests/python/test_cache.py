"""A cache changes what is read, and never a batch."""

import json
import pickle
import signal
import subprocess
import threading

import numpy as np
import pytest
from declarations import declared, pure
from helpers import (
    AUGMENT,
    assert_same_batches,
    cli,
    encode,
    make_folder,
    open_files,
    picture,
    python_command,
    run_python,
    wait_until,
    write,
)
from test_prepare import PIPELINES, TRAINING, batches, brighten, clips

import feedline as fl

pytestmark = pytest.mark.filterwarnings("error", "ignore:prepare. the data will grow")
ROOMY = "100MB"


class Counted:
    """Samples of `size` bytes, and which of them were read."""

    def __init__(self, count, size=10_000):
        self.count, self.size, self.reads = count, size, []

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.reads.append(index)
        return {"data": np.random.default_rng(index).bytes(self.size)}


def one_epoch(loader):
    """(hits, misses)"""
    before = loader.stats()
    list(loader)
    return tuple(loader.stats()[key] - before[key] for key in ("cache_hits", "cache_misses"))


def cached(source, ops=AUGMENT, **cache):
    return fl.Loader(source, ops, batch_size=4, shuffle=True, seed=0, cache=fl.Cache(**cache))


def in_order(source, ops=AUGMENT, **cache):
    """For counting a first epoch's hits. A second thread may fill the cache from the next."""
    settings = {"batch_size": 4, "shuffle": True, "seed": 0, "threads": 1, "read_ahead": 0}
    return fl.Loader(source, ops, cache=fl.Cache(**cache), **settings)


def assert_same_after_any_step(source, ops, length):
    expected = batches(source, ops)
    for after in range(length + 1):
        # The second holds only some of the samples.
        for memory in (ROOMY, "20kB"):
            assert_same_batches(batches(source, ops, cache=fl.Cache(memory, after=after)), expected)
    if length < len(ops):
        with pytest.raises(fl.ConfigError, match="differs between epochs or batches"):
            cached(source, ops, memory=ROOMY, after=length + 1)


@pytest.mark.parametrize("name", PIPELINES)
def test_images(folder, name):
    length, ops = PIPELINES[name]
    assert_same_after_any_step(fl.ImageFolder(folder), ops, length)


def test_boxes_and_masks(data):
    coco = fl.Coco(data / "coco/val2017", data / "coco/annotations/instances_val2017.json", True)
    ops = [
        fl.DecodeImage(),
        fl.Resize(48),
        fl.ConvertBoundingBoxFormat("CXCYWH"),
        fl.PadBatch(),
    ]
    assert_same_after_any_step(fl.Subset(coco, range(4)), ops, 3)


@pytest.mark.parametrize("format", ["FLAC", "OGG", "MP3"])
def test_audio_whose_decoder_may_seek(tmp_path, format):
    source = clips(tmp_path, format, 60_000)
    crop = [fl.DecodeAudio(), fl.CenterCropAudio(seconds=0.5), fl.RandomCropAudio(seconds=0.1)]
    assert_same_after_any_step(source, crop, 2)
    spectra = [fl.DecodeAudio(16000), fl.MelSpectrogram(n_mels=40), fl.TimeMasking(5)]
    assert_same_after_any_step(source, spectra, 2)


def test_a_jpeg_whose_scale_is_yet_to_be_chosen(tmp_path):
    for i in range(4):
        write(tmp_path / f"a/{i}.jpg", encode(picture(200, 240, i)))
    ops = [fl.DecodeImage(dct_scaling=True), fl.RandomResizedCrop(16)]
    assert_same_after_any_step(fl.ImageFolder(tmp_path), ops, 1)


def test_over_a_prepared_source(folder, tmp_path):
    source = fl.ImageFolder(folder)
    prepared = fl.prepare(source, TRAINING[:1], tmp_path)
    expected = batches(source, TRAINING)
    for ops, after in [(TRAINING, None), (TRAINING, 1), (TRAINING, 2), (TRAINING[1:], "Resize")]:
        assert_same_batches(batches(prepared, ops, cache=fl.Cache(ROOMY, after=after)), expected)


def test_a_step_that_works_in_place_cannot_spoil_it():
    def add_one(values, rng):
        values += 1
        return values

    source = fl.Arrays(x=np.zeros((6, 500)))
    with cached(source, [fl.Map(add_one, "x", rng=True)], memory=ROOMY) as loader:
        for batch in [*loader, *loader, *loader]:
            assert (batch["x"] == 1).all()


@pytest.mark.parametrize("sizes", [{"memory": 35}, {"disk": 35}, {"memory": 20, "disk": 15}])
def test_the_hit_rate_is_the_share_that_fits(sizes):
    source = Counted(400)
    sizes = {tier: percent * 400 * 10_000 // 100 for tier, percent in sizes.items()}
    cache = fl.Cache(name="counted", **sizes)
    with fl.Loader(declared(source), batch_size=4, shuffle=True, prefetch=2, cache=cache) as loader:
        one_epoch(loader)
        for _ in range(4):
            hits, misses = one_epoch(loader)
            assert 0.34 * 400 <= hits <= 0.35 * 400
            assert hits + misses == 400
    # The source's own count, in which the loader may be a few batches into a sixth epoch.
    assert len(source.reads) <= 400 + 4 * 0.66 * 400 + 100
    assert sum(source.reads.count(index) <= 3 for index in range(400)) == hits


def test_a_small_source_that_is_read_far_ahead_is_still_read_once():
    class Slow(Counted):
        def __getitem__(self, index):
            threading.Event().wait(0.02)
            return super().__getitem__(index)

    source = Slow(12)
    with cached(declared(source, None), [], memory=ROOMY).replace(
        read_ahead=64, prefetch=9
    ) as loader:
        for _ in range(4):
            list(loader)
    assert sorted(source.reads) == list(range(12))


def test_the_kept_steps_run_once():
    calls = []
    note = pure(lambda sample: calls.append(1) or sample)
    source = Counted(200, 10)
    cache = fl.Cache(ROOMY, after=note)
    with fl.Loader(declared(source, None), [note], batch_size=4, prefetch=1, cache=cache) as loader:
        assert [one_epoch(loader) for _ in range(3)] == [(0, 200), (200, 0), (200, 0)]
    assert len(calls) == len(source.reads) == 200


def test_ways_to_say_after(folder):
    resize = fl.Resize(32)
    ops = [fl.On("cpu", [fl.DecodeImage(), resize]), fl.ToTensor(), fl.RandomCrop(8)]
    for after in (resize, fl.Resize(32), fl.Resize, "Resize", 2, 3, "auto", ops[0]):
        loader = cached(fl.ImageFolder(folder), ops, memory=ROOMY, after=after)
        assert "cache: samples after Resize" in loader.explain()
        for copy in (
            fl.Loader.from_spec(json.dumps(loader.spec())),
            pickle.loads(pickle.dumps(loader)),
            loader.replace(),
        ):
            assert copy.explain() == loader.explain()
    assert "cache:" not in fl.Loader.from_spec(loader.spec(), cache=None).explain()


@pytest.mark.parametrize(
    ("cache", "message"),
    [
        ({}, "give it a size"),
        ({"memory": "lots"}, 'Cache: memory must be a size such as "2GB".*lots'),
        ({"memory": 0.35}, "memory must be a size"),
        ({"memory": -1}, "memory must be a size"),
        ({"memory": True}, "memory must be a size"),
        ({"disk": "/scratch"}, "FEEDLINE_CACHE_DIR says where"),
        ({"memory": ROOMY, "name": ""}, "name must be a name"),
        ({"memory": ROOMY, "after": -1}, "after must be an operator"),
        ({"memory": ROOMY, "after": 4}, "one of the loader's 3 steps"),
        ({"memory": ROOMY, "after": "Resize"}, r"\[DecodeImage, RandomResizedCrop, "),
        ({"memory": ROOMY, "after": fl.Resize(3)}, "one of the loader's operators"),
        ({"memory": ROOMY, "after": "RandomResizedCrop"}, 'give after="DecodeImage"'),
    ],
)
def test_bad_arguments(folder, cache, message):
    with pytest.raises(fl.ConfigError, match=message):
        cached(fl.ImageFolder(folder), **cache)


def test_a_size_is_not_a_cache(folder):
    with pytest.raises(fl.ConfigError, match=r'cache must be like Cache\(memory="8GB"\)'):
        fl.Loader(fl.ImageFolder(folder), batch_size=1, cache="8GB")


def test_a_bad_sample_is_bad_in_every_epoch(tmp_path):
    make_folder(tmp_path, 8)
    write(tmp_path / "class0/cut.jpg", encode(picture(60, 60))[:900])
    source = fl.ImageFolder(tmp_path)
    with pytest.warns(UserWarning, match="replaced"):
        expected = batches(source, AUGMENT, on_error="replace")
    for after in (None, 1):
        with pytest.warns(UserWarning, match="replaced.*cut.jpg"):
            actual = batches(
                source, AUGMENT, on_error="replace", cache=fl.Cache(ROOMY, after=after)
            )
        assert_same_batches(actual, expected)


FILL = """
    import sys, feedline as fl
    cache = fl.Cache(**{sys.argv[2]: "100MB"})
    source = fl.ImageFolder(sys.argv[1])
    loader = fl.Loader(source, batch_size=5, threads=1, read_ahead=0, cache=cache)
    list(loader)
    print(loader.stats()["cache_hits"], flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def filled_elsewhere(folder):
    processes = []

    def start(tier):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(python_command(FILL, folder, tier), **pipes))
        return processes[-1], int(processes[-1].stdout.readline())

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def test_one_copy_in_memory_serves_all_and_ends_with_the_last(folder, filled_elsewhere):
    first, hits = filled_elsewhere("memory")
    assert hits == 0
    second, hits = filled_elsewhere("memory")
    assert hits == 23
    first.kill()
    first.wait()
    second.send_signal(signal.SIGSTOP)
    source = fl.ImageFolder(folder)
    with cached(source, memory=ROOMY) as loader:
        assert_same_batches(loader, loader.replace(cache=None))
        assert loader.stats()["cache_hits"] == 23
    second.kill()
    second.wait()
    assert filled_elsewhere("memory")[1] == 0


def test_ranks_fill_it_for_each_other(folder):
    loader = cached(fl.ImageFolder(folder), memory=ROOMY)
    ranks = [loader.replace(rank=rank, world_size=2) for rank in range(2)]
    for rank in ranks:
        one_epoch(rank)
        wait_until(rank._engine.is_idle)  # No rank waits to store what another is storing.
    for rank in ranks:
        rank.set_epoch(5)  # Past what they have prefetched.
    assert [one_epoch(rank) for rank in ranks] == [(12, 0), (11, 0)]


def test_jobs_that_miss_together_keep_each_sample_once():
    barrier = threading.Barrier(2)

    class InStep(Counted):
        def __getitem__(self, index):
            if len(self.reads) < 50:
                barrier.wait(timeout=60)
            return super().__getitem__(index)

    cache = fl.Cache(100 * 10_100, name="twins")
    twins = [
        fl.Loader(declared(InStep(100)), batch_size=5, threads=1, cache=cache) for _ in range(2)
    ]
    threads = [threading.Thread(target=list, args=[twin]) for twin in twins]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert one_epoch(twins[0]) == (100, 0)


def test_the_disk_outlasts_a_kill_and_is_private(folder, filled_elsewhere, cache):
    filled_elsewhere("disk")[0].kill()
    with cached(fl.ImageFolder(folder), memory=ROOMY, disk=ROOMY) as loader:
        assert one_epoch(loader) == (23, 0)
        files = [*cache.glob("samples-*/*"), *cache.glob("running-*/*")]
        statuses = [file.stat() for file in files] + open_files("memfd:feedline")
        assert len(statuses) > 2
        assert {status.st_mode & 0o777 for status in statuses} == {0o600}
    assert not list(cache.glob("running-*/*"))
    usage = json.loads(cli("cache", "--json").stdout)
    assert usage["sample_caches"] == 1
    assert usage["sample_bytes"] > sum(file.stat().st_size for file in folder.rglob("*.jpg"))
    cli("cache", "clear")
    assert filled_elsewhere("disk")[1] == 0


def test_a_second_epoch_copies_memory_to_the_disk(folder):
    with cached(fl.ImageFolder(folder), memory=ROOMY, disk=ROOMY) as loader:
        for _ in range(3):
            one_epoch(loader)
    assert one_epoch(loader.replace()) == (23, 0)


@pytest.mark.parametrize("after", [None, "DecodeImage"])
def test_a_changed_file_is_read_again(tmp_path, cache, after):
    root = make_folder(tmp_path, 60)
    one_epoch(cached(fl.ImageFolder(root), disk=ROOMY, after=after))
    # The first is among those that tell a source's version, and the second is not.
    for name, hits in [("class0/000.jpg", 0), ("class0/003.jpg", 59)]:
        write(root / name, encode(picture(33, 44, hits)))
        with in_order(fl.ImageFolder(root), disk=ROOMY, after=after) as loader:
            assert_same_batches(loader, loader.replace(cache=None))
            assert loader.stats()["cache_hits"] == hits
    assert len(list(cache.glob("samples-*/*"))) == 17  # One table, and its blocks.


def test_other_steps_or_sources_have_other_caches(folder):
    source = fl.ImageFolder(folder)
    loaders = [
        in_order(part, [fl.DecodeImage(), fl.Resize(size)], disk=ROOMY, after=2)
        for part in (source, fl.Subset(source, range(22, -1, -1)))
        for size in (8, 9)
    ]
    assert [one_epoch(loader) for loader in loaders] == [(0, 23)] * 4


@pytest.mark.parametrize("damage", ["flip", "cut", "noise", "empty"])
@pytest.mark.parametrize("part", ["table", "[0-9]*"])
def test_a_damaged_file_is_only_a_miss(folder, cache, damage, part):
    with cached(fl.ImageFolder(folder), disk=ROOMY) as loader:
        expected = list(loader)
    files = cache.glob(f"samples-*/*.{part}")
    file = max(files, key=lambda each: each.stat().st_size)
    content = bytearray(file.read_bytes())
    content[-300] ^= 1
    noise = np.random.default_rng(0).bytes(len(content))
    file.write_bytes({"flip": content, "cut": content[:500], "noise": noise, "empty": b""}[damage])
    with cached(fl.ImageFolder(folder), disk=ROOMY) as again:
        assert_same_batches(again, expected)
        assert again.stats()["cache_misses"] > 0
    assert one_epoch(loader.replace()) == (23, 0)


@pytest.mark.parametrize("code", ["dataset", "Map"])
def test_python_code_is_shared_only_by_its_version(folder, code):
    def loader(version, **cache):
        if code == "dataset":
            return in_order(declared(Counted(23), version), [], disk=ROOMY, **cache)
        ops = [fl.DecodeImage(), pure(brighten, "image", version=version)]
        return in_order(fl.ImageFolder(folder), ops, disk=ROOMY, after=2, **cache)

    for _ in range(2):
        with pytest.warns(UserWarning, match="serves this loader alone.*version="):
            assert one_epoch(loader(None)) == (0, 23)
    for version, name, hits in [("v1", None, 0), ("v1", None, 23), ("v2", None, 0), ("v1", "a", 0)]:
        assert one_epoch(loader(version, name=name))[0] == hits


def test_one_name_for_two_datasets():
    for first in (0, 100):
        with cached([{"x": first + i} for i in range(4)], [], disk=ROOMY, name="v1") as loader:
            assert min(loader.peek()["x"]) == first


def test_a_second_job_leaves_the_disk_to_what_memory_cannot_hold():
    tier = 35 * 10_100
    jobs = [
        cached(declared(Counted(100)), [], memory=tier, disk=tier, name="twins") for _ in range(2)
    ]
    list(zip(*jobs, strict=True))
    assert one_epoch(jobs[0])[0] >= 69


def test_without_a_usable_folder_it_warns_and_goes_on(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_CACHE_DIR", str(write(tmp_path / "file", b"")))
    monkeypatch.setenv("FEEDLINE_INDEX_BUDGET", "0")
    loader = cached(fl.ImageFolder(folder), memory=ROOMY, disk=ROOMY)
    with pytest.warns(UserWarning, match="set FEEDLINE_CACHE_DIR") as caught:
        one_epoch(loader)
    assert "a copy of its own in memory" in str(caught[0].message)
    assert "nothing is kept on disk" in str(caught[1].message)
    loader.set_epoch(5)
    assert one_epoch(loader) == (23, 0)


@pytest.mark.parametrize("tier", ["memory", "disk"])
def test_hundreds_of_caches_fit_the_usual_limit_on_descriptors(folder, tier):
    program = """
        import resource, warnings, feedline as fl
        warnings.simplefilter("error")
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
        source = fl.ImageFolder(sys.argv[1])
        def loader(number):
            cache = fl.Cache(**{sys.argv[2]: "10MB"}, name=str(number))
            return fl.Loader(source, batch_size=2, threads=4, cache=cache)
        loaders = []
        for number in range(200):
            loaders.append(loader(number))
            list(loaders[-1])
        # The first has many files and the last has one, whatever a later loader would choose.
        for number in (0, 199):
            again = loader(number)
            again.peek()
            loaders[number].close()
            list(again)
            assert again.stats()["cache_misses"] == 0
    """
    run_python(program, folder, tier)


def test_a_file_that_cannot_grow_and_a_forked_child(folder):
    program = """
        import os, resource, signal, sys, warnings, feedline as fl
        from helpers import AUGMENT, assert_same_batches
        os.environ["FEEDLINE_INDEX_BUDGET"] = "0"
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))
        plain = fl.Loader(fl.ImageFolder(sys.argv[1]), AUGMENT, batch_size=4, seed=0)
        loader = plain.replace(cache=fl.Cache("1MB", "1MB"))
        with warnings.catch_warnings(record=True) as caught:
            assert_same_batches(loader, plain)
            assert "no more is kept in memory" in str(caught[0].message)
            child = os.fork()
            assert_same_batches(loader, plain)
            assert 0 < loader.stats()["cache_hits"] < 23
        if child:
            assert os.waitpid(child, 0)[1] == 0
    """
    run_python(program, folder)
