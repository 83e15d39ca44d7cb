"""Sources with streaming=True: their order, their epochs, and damaged shards."""

import json
import os
import pickle
import warnings
from collections import Counter
from itertools import islice, pairwise

import numpy as np
import pytest
from helpers import assert_same_batches, cli, encode, open_files, picture, status, wait_until
from record_files import frame_head, tar
from remote_servers import Reply, gzip_reply, web_site
from stream_cases import (
    DRAW,
    FORMATS,
    labels,
    open_stream,
    shard,
    stream_of,
    take,
    visits,
    write_shards,
)

import feedline as fl

UNEVEN = [30, 1, 0, 17, 52, 4]


@pytest.mark.parametrize("kind", FORMATS)
def test_the_batches_are_those_of_the_numbered_source(tmp_path, kind):
    paths = write_shards(tmp_path, [30, 1, 17, 52], kind, size=20_000)
    stream = open_stream(paths)
    ours, theirs = (list(fl.Loader(s, batch_size=7)) for s in (stream, type(stream)(paths)))
    indices = np.concatenate([batch.pop("index") for batch in ours])
    assert indices[[0, 29, 30, 32]].tolist() == [0, 29, 2**32, 2 * 2**32 + 1]
    assert_same_batches(ours, [{k: v for k, v in b.items() if k != "index"} for b in theirs])
    assert [int(sample["label"]) for sample in stream] == list(range(100))


def test_photos_go_through_the_usual_operators(tmp_path):
    (tmp_path / "a.tar").write_bytes(
        tar({f"{i}.jpg": encode(picture(40, 50, i)) for i in range(9)})
    )
    ops = [fl.DecodeImage(), fl.CenterCrop(32), fl.ToTensor()]
    sources = [fl.WebDataset(tmp_path / "a.tar", streaming=flag) for flag in (True, False)]
    assert_same_batches(*(fl.Loader(source, ops, batch_size=4) for source in sources))


@pytest.mark.parametrize("buffer", [1, 2, 10, None])
def test_each_sample_comes_once_in_a_pass_whatever_the_threads(tmp_path, buffer):
    loader = fl.Loader(
        stream_of(tmp_path, UNEVEN), batch_size=8, shuffle=True, shuffle_buffer=buffer, seed=1
    )
    first, second = labels(loader), labels(loader)
    assert sorted(first) == sorted(second) == list(range(104))
    assert sorted(first) != first != second
    for settings in ({"threads": 1, "batch_size": 3}, {"threads": 5, "prefetch": 9}):
        other = loader.replace(**settings)
        other.set_epoch(1)
        assert labels(other) == second
    assert labels(loader.replace(seed=2)) != labels(loader)


def test_a_shuffle_mixes_shards_and_moves_a_sample_no_further_ahead_than_the_buffer(tmp_path):
    one = stream_of(tmp_path / "one", [2000])
    order = labels(fl.Loader(one, batch_size=50, shuffle=True, shuffle_buffer=100))
    assert 80 < max(label - place for place, label in enumerate(order)) < 100
    assert 0.4 < np.mean([a < b for a, b in pairwise(order)]) < 0.6

    loader = fl.Loader(stream_of(tmp_path, [100] * 40), batch_size=64, shuffle=True)
    assert len({label // 100 for label in loader.peek()["label"]}) >= 8


@pytest.mark.parametrize(
    ("last", "sizes", "count"),
    [("partial", [4, 4, 2], 10), ("drop", [4, 4], 8), ("pad", [4] * 3, 10)],
)
def test_the_end_of_a_pass(tmp_path, last, sizes, count):
    loader = fl.Loader(stream_of(tmp_path, [7, 3]), batch_size=4, last=last)
    for epoch in range(2):
        batches = list(islice(loader, len(sizes)))
        assert [len(batch["label"]) for batch in batches] == sizes
        assert labels(batches) == list(range(count))
        assert loader.state_dict()["epoch"] == epoch + 1


def test_a_pass_without_a_batch(tmp_path):
    loader = fl.Loader(stream_of(tmp_path, [3]), batch_size=4, last="drop")
    with pytest.warns(UserWarning, match="gives no batch"):
        assert list(loader) == []
    with pytest.raises(fl.ConfigError, match="gives no batch"):
        next(loader.repeat())


def test_epochs_of_a_given_size_run_on(tmp_path):
    loader = fl.Loader(stream_of(tmp_path, [7, 3]), batch_size=4, epoch_size=6)
    assert len(loader) == 2
    assert next(iter(loader))["label"].tolist() == [0, 1, 2, 3]
    epochs = []
    for epoch in range(3):
        loader.set_epoch(epoch)
        epochs.append(labels(loader))
    assert epochs == [[0, 1, 2, 3, 4, 5], [6, 7, 8, 9, 0, 1], [2, 3, 4, 5, 6, 7]]
    loader.set_epoch(2)
    assert labels(loader) == epochs[2]


def test_a_break_loses_nothing_of_a_stream_that_runs_on(tmp_path):
    loader = fl.Loader(stream_of(tmp_path, [50]), batch_size=2, epoch_size=20)
    assert labels(islice(loader, 3)) == list(range(6))
    resumed = loader.replace()
    resumed.load_state_dict(loader.state_dict())
    assert labels(loader) == labels(resumed) == list(range(6, 26))
    assert loader.epoch == resumed.epoch == 2


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("counts", [[9], [1], [40, 2], UNEVEN])
@pytest.mark.parametrize("ranks", [2, 4])
def test_ranks_take_equal_steps_and_never_share_a_visit(tmp_path, ranks, counts, shuffle):
    stream, total = stream_of(tmp_path, counts), sum(counts)
    settings = {"batch_size": 16, "shuffle": shuffle, "seed": 1, "epoch_size": 60 * total + 1}
    epochs = [
        list(fl.Loader(stream, [DRAW], rank=rank, world_size=ranks, **settings))
        for rank in range(ranks)
    ]
    assert len({len(batches) for batches in epochs}) == 1
    seen = [visit for batches in epochs for visit in visits(batches)]
    assert len(set(seen)) == len(seen) == 60 * total + 1
    # No sample is favoured because its shard is small.
    times = Counter(label for label, _ in seen)
    assert len(times) == total
    assert 40 <= min(times.values()) <= max(times.values()) <= 80


@pytest.mark.parametrize(("shards", "ranks"), [(1, 3), (3, 2), (6, 4)])
def test_an_epoch_covers_equal_shards_exactly(tmp_path, shards, ranks):
    stream = stream_of(tmp_path, [12] * shards)
    loader = fl.Loader(stream, batch_size=2, shuffle=True, seed=0, epoch_size=12 * shards)
    seen = [n for rank in range(ranks) for n in labels(loader.replace(rank=rank, world_size=ranks))]
    assert sorted(seen) == list(range(12 * shards))


def test_a_spec_and_a_pickle_give_the_same_batches(tmp_path):
    stream = stream_of(tmp_path, UNEVEN)
    loader = fl.Loader(stream, batch_size=8, shuffle=True, shuffle_buffer=20, epoch_size=50)
    assert_same_batches(take(fl.Loader.from_spec(loader.spec()), 3), take(loader, 3))
    assert_same_batches(take(pickle.loads(pickle.dumps(loader)), 20), take(loader, 20))
    assert "a stream of 6 shards" in loader.explain()


def test_a_map_in_worker_processes(tmp_path):
    loader = fl.Loader(stream_of(tmp_path, UNEVEN), [DRAW], batch_size=8, shuffle=True, seed=1)
    forked = loader.replace(ops=[fl.On(fl.Processes(2), [DRAW])])
    assert visits(take(forked, 30)) == visits(take(loader, 30))
    assert forked.stats()["offloaded"] > 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_goes_on(tmp_path):
    loader = fl.Loader(stream_of(tmp_path, UNEVEN), batch_size=8, shuffle=True, seed=1)
    expected = labels(loader.replace())
    batches = iter(loader)
    next(batches)
    if (child := os.fork()) == 0:
        os._exit(labels(batches) != expected[8:])
    assert os.waitpid(child, 0)[1] == 0
    assert labels(batches) == expected[8:]


def test_threads_and_files_end_with_the_loader(tmp_path):
    stream = stream_of(tmp_path, [40] * 12, size=100_000)
    before = status("Threads")
    with fl.Loader(stream, batch_size=2, shuffle=True, shuffle_buffer=4) as loader:
        loader.peek()
        assert open_files(str(tmp_path))
    wait_until(lambda: status("Threads") <= before)
    assert not open_files(str(tmp_path))


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda s: len(s), "no length"),
        (lambda s: s[0], "no length"),
        (lambda s: s.column("label"), "no length"),
        (lambda s: len(fl.Loader(s, batch_size=2)), "epoch_size="),
        (lambda s: fl.Loader([s, s], batch_size=2), "pass Concat or Mix"),
        (lambda s: fl.Mix([s, "a-{0..9}.tar"]), "pass WebDataset"),
        (lambda s: fl.Subset(s, [0]), "Subset: it needs numbered"),
        (lambda s: fl.Concat([s, s]), "Concat: it needs numbered"),
        (lambda s: fl.prepare(s, [], "unused"), "without streaming=True"),
        (lambda s: fl.Loader(s, batch_size=2, sampler=[0]), "sampler: it needs numbered"),
        (lambda s: fl.Loader(s, batch_size=2, share="a"), "share: it needs numbered"),
        (lambda s: fl.Loader(s, batch_size=2, cache=fl.Cache(memory="1GB")), "cache: it needs"),
        (lambda s: fl.Loader(s, batch_size=2, shuffle_buffer=9), "needs shuffle=True"),
        (lambda s: fl.Loader([{"a": 1}], batch_size=2, shuffle_buffer=9), "is for streams"),
        (lambda s: list(fl.Loader(s, batch_size=2, rank=0, world_size=2)), "needs epoch_size="),
        (lambda s: fl.plan(fl.Loader(s, batch_size=2), step_ms=1), "plan: it needs numbered"),
    ],
)
def test_what_needs_numbers_is_refused(tmp_path, use, message):
    with pytest.raises(fl.ConfigError, match=message):
        use(stream_of(tmp_path, [5]))


def test_the_profiler_times_a_copy(tmp_path):
    loader = fl.Loader(stream_of(tmp_path, [50]), batch_size=5)
    assert fl.profile(loader, step_ms=1, steps=3).batch_size == 5
    assert loader.stats()["batches"] == 0


# Damage


def cut(path, fraction=0.51):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * fraction)])


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("kind", FORMATS)
def test_a_cut_shard_gives_what_it_has(tmp_path, kind, shuffle):
    paths = write_shards(tmp_path, [40, 40, 40], kind, size=3000)
    cut(paths[0])
    loader = fl.Loader(open_stream(paths), batch_size=8, shuffle=shuffle, on_error="replace")
    with pytest.warns(UserWarning, match=rf"00000\.{kind}.*cut off"):
        batches = list(loader)
    kept = len(labels(batches)) - 80
    assert 18 <= kept <= 21
    assert sorted(labels(batches)) == sorted(labels(loader)) == [*range(kept), *range(40, 120)]
    assert all((batch["index"] >= 0).all() for batch in batches)
    assert [error.sample for error in loader.errors] == [str(paths[0])]
    with pytest.raises(fl.DataError, match=rf"00000\.{kind}.*cut off"):
        list(loader.replace(on_error="raise"))
    with pytest.raises(fl.DataError, match=r"cut off.*streaming=True"):
        type(loader.dataset)(paths)


def test_the_commands_take_a_streams_spec(tmp_path):
    paths, spec = write_shards(tmp_path, [40, 40], size=3000), tmp_path / "spec.json"
    loader = fl.Loader(open_stream(paths), batch_size=8, shuffle=True, shuffle_buffer=9)
    spec.write_text(json.dumps(loader.spec()))
    assert json.loads(cli("run", spec, "--json").stdout)["samples"] == 80
    assert json.loads(cli("index", spec, "--json").stdout)["files"] == 80
    cut(paths[0])
    report = json.loads(cli("check", spec, "--json", code=1).stdout)
    assert [error["path"] for error in report["bad"]] == [str(paths[0])]
    assert 58 <= report["checked"] <= 61


def test_a_tar_that_is_cut_anywhere_gives_its_whole_samples(tmp_path):
    whole, (good, bad) = shard(range(1, 4)), write_shards(tmp_path, [1, 3])
    stream = open_stream([good, bad])
    for size in range(0, 3 * 2048 + 512, 256):
        bad.write_bytes(whole[:size])
        loader = fl.Loader(stream, batch_size=8, on_error="replace")
        with pytest.warns(UserWarning, match="00001.tar"):
            assert labels(loader) == list(range(1 + size // 2048))


@pytest.mark.parametrize(
    ("kind", "content", "cause"),
    [
        ("tar", b"<html>Not found</html>" * 99, "not a tar file"),
        ("tar", shard([]) + shard([1]), "not a tar file"),
        ("tar", tar({"a.jpg": b"1", "b.jpg": b"2", "a.png": b"3"}), "has the key of an earlier"),
        ("tfrecord", b"some text that is no record", "not a TFRecord file"),
        ("tfrecord", frame_head(2**60), "over the limit"),
        ("tfrecord", frame_head(2**30) + b"abc", "cut off"),
    ],
    ids=range(6),
)
def test_a_bad_shard_is_named(tmp_path, kind, content, cause):
    paths = write_shards(tmp_path, [4, 4], kind)
    paths[1].write_bytes(content)
    loader = fl.Loader(open_stream(paths), batch_size=100)
    with pytest.raises(fl.DataError, match=rf"00001\.{kind}.*{cause}"):
        list(loader)


def test_a_gap_in_local_braces_is_a_missing_shard(tmp_path):
    write_shards(tmp_path, [4, 4, 4])[1].unlink()
    loader = fl.Loader(open_stream(f"{tmp_path}/{{00000..00002}}.tar"), batch_size=2)
    with pytest.warns(UserWarning, match=r"00001\.tar.*No such file"):
        assert labels(loader.replace(on_error="replace")) == [0, 1, 2, 3, 8, 9, 10, 11]
    with pytest.raises(fl.ConfigError, match="cannot open"):
        open_stream(tmp_path / "00001.tar")
    with pytest.raises(fl.DataError, match="No such file"):
        open_stream(f"{tmp_path}/typo-{{0..99}}.tar")
    with pytest.raises(fl.ConfigError, match="give a list of them"):
        open_stream("a/{0..9}.tar::b/{0..9}.tar")


def test_a_stream_without_a_readable_shard_does_not_open(tmp_path):
    (tmp_path / "a.tar").write_text("text" * 500)
    with pytest.raises(fl.DataError, match=r"a\.tar.*not a tar file"):
        fl.WebDataset(tmp_path / "a.tar", streaming=True)


def test_many_lost_shards_are_an_error_after_all(tmp_path):
    paths = write_shards(tmp_path, [20] * 10)
    stream = open_stream(paths)
    for path in paths[3:]:
        path.unlink()
    loader = fl.Loader(stream, batch_size=4, on_error="replace")
    with warnings.catch_warnings(action="ignore"):
        with pytest.raises(fl.DataError, match="too many to go on without"):
            list(loader)
        assert labels(loader.replace(max_error_rate=0.8)) == list(range(60))
        for path in paths[:3]:
            path.unlink()
        with pytest.raises(fl.DataError, match="No such file"):
            take(loader.replace(max_error_rate=1, epoch_size=8), 1)


@pytest.mark.parametrize("batch_size", [1, 4])
def test_a_bad_sample_is_replaced_alike_after_a_resume(tmp_path, batch_size):
    members = {f"{n}.cls": b"?" if n in (5, 8) else b"%d" % n for n in range(9)}
    (tmp_path / "a.tar").write_bytes(tar(members))
    loader = fl.Loader(open_stream(tmp_path / "a.tar"), batch_size=batch_size, seed=1)
    with pytest.raises(fl.DataError, match=r"a\.tar, sample 5: .*must hold an integer"):
        list(loader)
    first, second = (loader.replace(on_error="replace") for _ in range(2))
    first.set_epoch(0)
    with warnings.catch_warnings(action="ignore"):
        head = take(first, 4 // batch_size)
        second.load_state_dict(first.state_dict())
        rest = list(first)
        assert_same_batches(second, rest)
    assert labels(head + rest) == [0, 1, 2, 3, 4, 6, 7]
    assert [error.index for error in first.errors] == [5, 8]


def test_a_run_of_bad_samples_is_replaced(tmp_path):
    members = {f"{n}.cls": b"?" if 300 <= n < 400 else b"%d" % n for n in range(1500)}
    (tmp_path / "a.tar").write_bytes(tar(members))
    loader = fl.Loader(open_stream(tmp_path / "a.tar"), batch_size=256, on_error="replace")
    with warnings.catch_warnings(action="ignore"):
        batch = list(loader)[1]
    assert (batch["label"][batch["index"] < 0] >= 512).sum() == 100


def test_a_small_source_of_a_mix_has_its_own_rate_of_lost_shards(tmp_path):
    paths = write_shards(tmp_path / "small", [5] * 6)
    mix = fl.Mix([stream_of(tmp_path, [5] * 200), open_stream(paths)])
    for path in paths[1:]:
        path.unlink()
    with warnings.catch_warnings(action="ignore"), pytest.raises(fl.DataError, match="too many"):
        list(fl.Loader(mix, batch_size=4, on_error="replace"))


# URLs


@pytest.mark.usefixtures("isolated", "reader")
@pytest.mark.parametrize("kind", FORMATS)
def test_remote_shards_give_the_same_batches(tmp_path, serve, kind):
    paths = write_shards(tmp_path, [30, 1, 17], kind, size=20_000)
    server = serve(web_site(tmp_path))
    sources = [open_stream(paths), open_stream(f"{server.url}/{{00000..00002}}.{kind}")]
    local, remote = (fl.Loader(source, batch_size=5, shuffle=True, seed=1) for source in sources)
    assert_same_batches(take(remote, 3), take(local, 3))
    remote.load_state_dict(local.state_dict())
    assert_same_batches(remote, local)


@pytest.mark.usefixtures("isolated")
def test_shards_with_a_content_encoding(tmp_path, serve):
    write_shards(tmp_path, [30, 17])
    server = serve(lambda request: gzip_reply(request, tmp_path / request.path[1:], False))
    stream = open_stream(f"{server.url}/{{00000..00001}}.tar")
    assert labels(fl.Loader(stream, batch_size=5)) == list(range(47))


@pytest.mark.usefixtures("isolated")
def test_the_first_batch_of_many_shards_touches_few(tmp_path, serve):
    (path,) = write_shards(tmp_path, [200])
    site = web_site(tmp_path)
    server = serve(lambda r: site(type(r)(r.method, f"/{path.name}", r.headers)))
    stream = open_stream(f"{server.url}/{{00000..99999}}.tar")
    assert {request.path for request in server.requests} == {"/00000.tar"}
    with fl.Loader(stream, batch_size=32, shuffle=True) as loader:
        assert len(loader.peek()["label"]) == 32
    assert len({request.path for request in server.requests}) < 64


@pytest.mark.usefixtures("isolated")
def test_a_refusal_is_no_damage_and_the_stream_goes_on_after_it(tmp_path, serve):
    write_shards(tmp_path, [100, 100, 100])
    server = serve(web_site(tmp_path))
    server.fault = lambda request, _: Reply(401) if "00002" in request.path else None
    stream = open_stream(f"{server.url}/{{00000..00002}}.tar")
    loader = fl.Loader(stream, batch_size=10, on_error="replace")
    batches, seen = iter(loader), []
    with pytest.raises(fl.Error, match=r"00002\.tar") as caught:
        seen.extend(batches)
    assert not isinstance(caught.value, fl.DataError)
    server.fault = lambda request, reply: None
    assert labels([*seen, *batches]) == list(range(300))
    assert loader.errors == []


@pytest.mark.usefixtures("isolated")
def test_a_stall_names_the_shard(tmp_path, serve):
    write_shards(tmp_path, [4, 4])
    server = serve(web_site(tmp_path))
    server.fault = lambda r, _: Reply(200, cut_at=-1, stalls=True) if "00001" in r.path else None
    stream = open_stream(f"{server.url}/{{00000..00001}}.tar")
    with fl.Loader(stream, batch_size=8, timeout=0.05) as loader:
        batches = iter(loader)
        while not server.stalled.is_set():
            with pytest.raises(fl.Error, match="no batch within"):
                next(batches)
        with pytest.raises(fl.Error, match=r"00001\.tar is being read"):
            next(batches)
