"""Parquet and Arrow files at URLs, in folders of splits, and on the command line."""

import json

import fsspec
import pyarrow as pa
import pytest
from helpers import cli, encode, picture, run_python, write
from PIL import Image
from remote_hubs import hugging_face
from remote_servers import TOKEN, Reply, web_site
from table_files import (
    FILE,
    arrow_bytes,
    both_formats,
    image_table,
    parquet_bytes,
    photos,
    store,
)

import feedline as fl


@pytest.mark.usefixtures("isolated")
@pytest.mark.parametrize("form", ["plain", "snappy", "stream", "file"])
def test_a_remote_sample_takes_one_request(tmp_path, serve, form):
    table, site = photos(20), serve(web_site(tmp_path))
    local = store(tmp_path, table, form)
    source = type(local)(f"{site.url}/table")
    assert source._native.fingerprint() == local._native.fingerprint()
    for row in range(20):
        site.requests.clear()
        assert source[row] == local[row]
        (request,) = site.requests
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        assert last - first < 2 * len(local[row]["image"])
    site.requests.clear()
    assert list(type(local)([f"{site.url}/table"]).column("label")) == table["label"].to_pylist()
    assert len(site.requests) == 1


@pytest.mark.usefixtures("isolated")
def test_a_remote_table_names_no_local_file(tmp_path, serve):
    site, own = serve(web_site(tmp_path)), write(tmp_path / "a.bin", b"content")
    cells = [{"path": path} for path in ("a.bin", f"{site.url}/a.bin", str(own), f"file://{own}")]
    write(tmp_path / "t.parquet", parquet_bytes(pa.table({"file": pa.array(cells, FILE)})))
    source = fl.Parquet(f"{site.url}/t.parquet")
    assert source[0] == source[1] == {"file": b"content"}
    for row in (2, 3):
        with pytest.raises(fl.DataError, match=r"names the local file .*root="):
            source[row]
    assert fl.Parquet(f"{site.url}/t.parquet", root=tmp_path)[2] == source[0]


@pytest.mark.usefixtures("isolated")
def test_a_url_in_a_cell_concerns_only_its_row(tmp_path, serve):
    site = serve(web_site(tmp_path))
    write(tmp_path / "a.bin", b"a")
    cells = [{"path": f"{site.url}/a.bin?secret={row}"} for row in range(3)]
    cells.append({"path": f"{site.url}/missing?secret=3"})
    source = store(tmp_path, pa.table({"file": pa.array(cells, FILE)}))
    assert [source[row]["file"] for row in range(3)] == [b"a"] * 3
    assert [request.query for request in site.requests] == [{"secret": f"{n}"} for n in range(3)]
    with pytest.raises(fl.DataError, match="/missing") as caught:
        source[3]
    assert "secret" not in str(caught.value)
    first = fl.Subset(source, [0])
    for content in (b"a", b"changed"):
        write(tmp_path / "a.bin", content)
        with fl.Loader(first, batch_size=1, cache=fl.Cache(memory=0, disk="1MB")) as loader:
            assert next(iter(loader))["file"] == [content]


@pytest.mark.usefixtures("isolated")
def test_a_url_in_a_cell_leaves_the_tables_signed_url(tmp_path, serve):
    site = serve(web_site(tmp_path))
    signed = Reply(302, headers={"location": f"{site.url}/table?signature=0"})
    hub = serve(lambda _: signed)
    write(tmp_path / "a.bin", b"a")
    files = pa.array([{"path": f"{site.url}/a.bin"}] * 5, FILE)
    store(tmp_path, photos(5).append_column("file", files))
    source = fl.Parquet([f"{hub.url}/resolve/main/table.parquet"])
    source[0]
    hub.requests.clear()
    assert [source[row]["file"] for row in range(5)] == [b"a"] * 5
    assert not hub.requests


@pytest.mark.usefixtures("isolated")
def test_another_host_in_a_cell_gets_no_credentials(tmp_path, serve, monkeypatch):
    own, other = serve(web_site(tmp_path)), serve(web_site(tmp_path))
    monkeypatch.setitem(fsspec.config.conf, "http", {"headers": {"Authorization": TOKEN}})
    write(tmp_path / "a.bin", b"a")
    cells = [{"path": f"{site.url}/a.bin"} for site in (own, other)]
    store(tmp_path, pa.table({"file": pa.array(cells, FILE)}))
    source = fl.Parquet([f"{own.url}/table"])
    for row in (0, 1):
        assert source[row] == {"file": b"a"}
        assert source._native.stamp(row) is not None
    assert all(TOKEN in repr(request) for request in own.requests)
    assert other.requests
    assert TOKEN not in repr(other.requests)


@pytest.mark.usefixtures("isolated")
@both_formats
def test_a_stamp_reads_no_image(tmp_path, serve, form):
    cells = [*photos(9)["image"].to_pylist(), {"path": "other.jpg"}]
    site = serve(web_site(tmp_path))
    local = store(tmp_path, pa.table({"image": pa.array(cells, FILE)}), form)
    source = type(local)(f"{site.url}/table")
    site.requests.clear()
    assert len({source._native.stamp(row) for row in range(9)}) == 9
    assert not site.requests


def write_saved(folder, table):
    write(folder / "data-00000-of-00001.arrow", arrow_bytes(table))
    write(folder / "cache-0.arrow", arrow_bytes(table))
    state = {"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}
    write(folder / "state.json", json.dumps(state).encode())
    write(folder / "dataset_info.json", b"{}")


@pytest.mark.usefixtures("isolated")
@pytest.mark.parametrize("is_remote", [False, True])
def test_folders_and_splits(tmp_path, serve, is_remote):
    root = serve(web_site(tmp_path)).url if is_remote else tmp_path
    for split, rows in [("train", 3), ("test", 2)]:
        write_saved(tmp_path / "saved" / split, photos(rows))
        write(tmp_path / f"hub/data/{split}-00000-of-00001.parquet", parquet_bytes(photos(rows)))
    write(tmp_path / "saved/dataset_dict.json", b'{"splits": ["train", "test"]}')
    assert (
        len(fl.Arrow(f"{root}/saved/train/")) == len(fl.Parquet(f"{root}/hub/", split="train")) == 3
    )
    assert [len(fl.Arrow(f"{root}/saved", split=s)) for s in ("test", "train+test", "all")] == [
        2,
        5,
        5,
    ]
    for split in (None, "val"):
        with pytest.raises(fl.ConfigError, match=r"split must be one of \['train', 'test'\]"):
            fl.Arrow(f"{root}/saved/", split=split)
    with pytest.raises(fl.ConfigError, match="open it with Arrow"):
        fl.Parquet(f"{root}/saved/")


@pytest.mark.services
@pytest.mark.usefixtures("isolated")
def test_a_split_on_the_hub(tmp_path, serve, monkeypatch):
    for split, rows in [("train", 3), ("test", 2)]:
        write(tmp_path / f"data/{split}-00000-of-00001.parquet", parquet_bytes(photos(rows)))
    monkeypatch.setenv(
        "HF_ENDPOINT", serve(hugging_face(tmp_path, serve(web_site(tmp_path)).url)).url
    )
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    program = """
        import feedline as fl
        source = fl.Parquet("hf://datasets/us/data", split="train")
        print(len(source), [source[i]["label"] for i in range(3)], source.classes[0])
    """
    assert run_python(program) == "3 [0, 1, 2] cat\n"


def test_paths_lead_to_the_right_source(tmp_path):
    write_saved(tmp_path / "saved", photos(3))
    table = write(tmp_path / "a.parquet", parquet_bytes(photos(3)))
    for path, name in [(table, "Parquet"), (tmp_path / "saved", "Arrow")]:
        with pytest.raises(fl.ConfigError, match=f"a path is not a source; pass {name}"):
            fl.Loader(path, batch_size=1)
        assert "3 checked, 0 bad" in cli("check", path).stdout


def test_the_commands_take_tables(tmp_path):
    files = [encode(picture(20, 20, seed)) for seed in range(4)]
    write(tmp_path / "hub/train.parquet", parquet_bytes(image_table(files, [0] * 4)))
    write(tmp_path / "hub/test.parquet", parquet_bytes(image_table([files[0][:200]], [0])))
    report = cli("check", tmp_path / "hub", code=1).stdout
    assert "5 checked, 1 bad" in report
    assert "test.parquet, row 0" in report
    cli("index", tmp_path / "hub/tr*.parquet")
    cli("preview", tmp_path / "hub/train.parquet", "-o", tmp_path / "sheet.png")
    assert Image.open(tmp_path / "sheet.png").width > 20
    cut = write(tmp_path / "cut", parquet_bytes(photos(2))[:-9])
    assert f"{cut}: it is cut off" in cli("check", cut, code=1).stderr
