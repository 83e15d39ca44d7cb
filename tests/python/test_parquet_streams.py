"""Parquet with streaming=True: its samples, resuming, mixing, and damaged files."""

import json
import random
from collections import Counter
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import assert_same_batches, write
from remote_servers import web_site
from table_files import FILE, parquet_bytes, photos

import feedline as fl

FORMS = {
    "plain": {"compression": "none", "use_dictionary": False},
    "snappy": {"row_group_size": 7},
    "zstd": {"compression": "zstd", "data_page_size": 1000, "write_batch_size": 4},
    "gzip": {"compression": "gzip", "data_page_version": "2.0"},
}
every_form = pytest.mark.parametrize("form", FORMS)


def rows(first, count, size=2000):
    labels = range(first, first + count)
    files = [{"bytes": random.Random(label).randbytes(size)} for label in labels]
    lists = [[label] * (label % 3) for label in labels]
    columns = [
        pa.array(files, FILE),
        pa.array(labels, pa.int64()),
        pa.array(lists, pa.list_(pa.int64())),
    ]
    return pa.table(columns, ["file", "label", "ids"])


def write_files(folder, counts, form="snappy", size=2000, first=0):
    for number, count in enumerate(counts):
        table = rows(first + sum(counts[:number]), count, size)
        write(folder / f"{number}.parquet", parquet_bytes(table, **FORMS[form]))
    return folder / "*.parquet"


def labels(batches):
    return [int(label) for batch in batches for label in batch["label"]]


def without_index(batches):
    return [{name: batch[name] for name in batch if name != "index"} for batch in batches]


def resumed(loader):
    other = fl.Loader.from_spec(loader.spec())
    other.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    return other


def assert_resumes_after_every_step(loader):
    expected = list(loader.replace())
    batches = iter(loader)
    for done in range(1, len(expected)):
        next(batches)
        assert_same_batches(resumed(loader), expected[done:])


@every_form
def test_the_batches_are_those_of_the_indexed_files(tmp_path, cache, form):
    paths = write_files(tmp_path, [30, 1, 0, 17], form)
    stream = fl.Parquet(paths, streaming=True)
    ours = without_index(fl.Loader(stream, batch_size=7))
    assert not list(cache.rglob("*.unpacked"))
    with pytest.warns(UserWarning, match="no rows"):
        assert_same_batches(ours, without_index(fl.Loader(fl.Parquet(paths), batch_size=7)))
    shuffled = fl.Loader(stream, batch_size=7, shuffle=True, shuffle_buffer=10)
    order = labels(shuffled.replace(threads=1))
    assert order == labels(shuffled.replace(threads=4)) != sorted(order) == list(range(48))


def test_photos_go_through_the_usual_operators(tmp_path):
    path = write(tmp_path / "a.parquet", parquet_bytes(photos(9)))
    sources = [fl.Parquet(path, streaming=flag) for flag in (True, False)]
    assert sources[0].classes == ["cat", "dog", "eel"]
    ops = [fl.DecodeImage(), fl.CenterCrop(32), fl.ToTensor()]
    assert_same_batches(*(fl.Loader(source, ops, batch_size=4) for source in sources))


def test_the_public_files_give_their_rows(data):
    compared = 0
    for path in sorted(data.glob("tables/parquet-testing/*.parquet")):
        loaders = [fl.Loader(fl.Parquet(path, streaming=s), batch_size=1) for s in (True, False)]
        try:
            expected = list(loaders[1])
        except fl.DataError:
            with pytest.raises(fl.DataError, match="null"):
                list(loaders[0])
            continue
        assert_same_batches(loaders[0], expected)
        compared += 1
    assert compared > 5


@every_form
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("size", [2000, 700_000])  # pyarrow gives a few large rows at a time.
def test_the_rest_is_identical_after_every_step(tmp_path, form, shuffle, size):
    stream = fl.Parquet(write_files(tmp_path, [16, 1, 5], form, size), streaming=True)
    settings = {"shuffle": True, "shuffle_buffer": 4} if shuffle else {}
    assert_resumes_after_every_step(fl.Loader(stream, batch_size=5, **settings))


def test_ranks_share_one_file(tmp_path):
    stream = fl.Parquet(write_files(tmp_path, [60]), streaming=True)
    settings = {"batch_size": 5, "shuffle": True, "epoch_size": 60, "world_size": 3}
    seen = [labels(fl.Loader(stream, rank=rank, **settings)) for rank in range(3)]
    assert sorted(label for each in seen for label in each) == list(range(60))


def test_a_mix_of_streamed_and_indexed_files(tmp_path):
    stream = fl.Parquet(write_files(tmp_path / "a", [30, 20]), streaming=True)
    indexed = fl.Parquet(write_files(tmp_path / "b", [10], first=100))
    mix = fl.Mix([stream, indexed], [3, 1])
    loader = fl.Loader(mix, batch_size=40, shuffle=True, shuffle_buffer=8, epoch_size=400)
    seen = Counter(labels(loader.replace()))
    assert set(seen) == {*range(50), *range(100, 110)}
    assert sum(seen[label] for label in range(50)) == pytest.approx(300, abs=30)
    assert_resumes_after_every_step(loader)


@pytest.mark.usefixtures("isolated")
def test_remote_files_are_read_only_as_far_as_needed(tmp_path, serve):
    site, sent = serve(web_site(tmp_path)), Counter()
    site.fault = lambda request, reply: sent.update({request.path: len(reply.body)})
    write(tmp_path / "0", parquet_bytes(rows(0, 60, 500_000), write_batch_size=10))
    fl.Parquet([f"{site.url}/0", f"{site.url}/missing"], streaming=True)
    assert list(sent) == ["/0"]
    assert sent["/0"] < 1e6
    with fl.Loader(fl.Parquet(f"{site.url}/0", streaming=True), batch_size=5) as loader:
        batches = iter(loader)
        assert labels(islice(batches, 11)) == list(range(55))
        rest = resumed(loader)
        list(batches)
    sent.clear()
    assert labels(rest) == list(range(55, 60))
    assert sent["/0"] < 20e6  # The last two of the six pages take 10 MB.


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("column", [0, 2])
def test_damaged_files_give_what_they_have(tmp_path, column):
    paths = write_files(tmp_path, [21, 3, 3, 3, 3, 3, 3])
    content = bytearray((tmp_path / "0.parquet").read_bytes())
    start = pq.read_metadata(tmp_path / "0.parquet").row_group(1).column(column).data_page_offset
    content[start : start + 8] = b"\xff" * 8
    write(tmp_path / "0.parquet", content)
    write(tmp_path / "1.parquet", (tmp_path / "1.parquet").read_bytes()[:-9])
    write(tmp_path / "2.parquet", parquet_bytes(rows(24, 3).drop_columns("ids")))
    write(tmp_path / "3.parquet", b"<html>")
    loader = fl.Loader(fl.Parquet(paths, streaming=True), batch_size=3, on_error="replace")
    assert set(labels(loader)) == {*range(7), *range(14, 21), *range(30, 39)}
    causes = ["7 rows from here on are lost", "cut off", 'lacks "ids"', "not a Parquet file"]
    errors = sorted(map(str, loader.errors))
    for number, (error, cause) in enumerate(zip(errors, causes, strict=True)):
        assert error.startswith(f"{tmp_path}/{number}.parquet")
        assert cause in error
    assert_resumes_after_every_step(loader.replace())
    with pytest.raises(fl.DataError, match=r"0\.parquet, sample 7: .*row group 1 is damaged"):
        list(fl.Loader(fl.Parquet(tmp_path / "0.parquet", streaming=True), batch_size=3))


def test_the_state_of_another_split_is_refused(tmp_path):
    train, test, moved = (
        fl.Loader(
            fl.Parquet(write_files(tmp_path / name, [9], "plain", first=first), streaming=True),
            batch_size=2,
        )
        for name, first in [("train", 0), ("test", 9), ("moved", 0)]
    )
    moved.load_state_dict(train.state_dict())
    with pytest.raises(fl.ConfigError, match="a stream of other shards"):
        test.load_state_dict(train.state_dict())


@pytest.fixture(scope="module")
def long_chunk():
    """A file whose one chunk of small values is too large to be fetched at once."""
    text = random.Random(0).randbytes(24_000_000)
    table = pa.table({"text": [text[at : at + 800] for at in range(0, len(text), 800)]})
    return parquet_bytes(table, use_dictionary=False)


@pytest.mark.usefixtures("isolated")
def test_a_long_remote_chunk_is_downloaded_once(tmp_path, serve, long_chunk):
    site, sent = serve(web_site(tmp_path)), []
    site.fault = lambda request, reply: sent.append(len(reply.body) * (request.method == "GET"))
    write(tmp_path / "0", long_chunk)
    stream = fl.Parquet(f"{site.url}/0", streaming=True)
    assert sum(len(batch["text"]) for batch in fl.Loader(stream, batch_size=1000)) == 30_000
    assert sum(sent) < 1.1 * len(long_chunk)


@pytest.mark.usefixtures("isolated")
def test_each_page_of_a_long_remote_chunk_is_checked(tmp_path, serve, long_chunk):
    # The header of a data page starts with its type, and then the size that it unpacks to.
    header = long_chunk.index(long_chunk[4:11], len(long_chunk) // 2)
    content = bytearray(long_chunk)
    content[header + 3 : header + 8] = b"\xfe\xff\xff\xff\x0f"
    write(tmp_path / "0", content)
    stream = fl.Parquet(f"{serve(web_site(tmp_path)).url}/0", streaming=True)
    with pytest.raises(fl.DataError, match=f"at offset {header} is damaged"):
        list(fl.Loader(stream, batch_size=1000))


def test_ctrl_c_while_opening_stays_ctrl_c(tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    paths = write_files(tmp_path, [1])
    monkeypatch.setattr(pq, "ParquetFile", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fl.Parquet(paths, streaming=True)
