"""An index file is written once, and saves every other machine the first epoch's indexing."""

import json
import os
import pickle
import shutil
import struct
import subprocess

import pytest
from helpers import (
    assert_same_batches,
    cli,
    encode,
    picture,
    pillow,
    python_command,
    run_python,
    skip_unless_in_ci,
    wait_until,
    write,
)
from numpy.testing import assert_array_equal
from record_files import tar, tfrecord
from remote_servers import KEY, SECRET, Reply, find_rclone, s3_server, web_site
from test_index import COUNT, DAMAGE, make_photos

import feedline as fl
from feedline import _core

NAME = ".feedline-index"
OPS = [fl.DecodeImage(), fl.Pad((-37, -21, -9, -50))]
# For each kind: how to open it below a root, the command's input, and where the file goes.
KINDS = {
    "ImageFolder": (lambda at: fl.ImageFolder(f"{at}/images"), ["images"], "images"),
    "FileList": (lambda at: fl.FileList(f"{at}/list.csv"), ["list.csv"], ""),
    "Coco": (
        lambda at: fl.Coco(f"{at}/images", f"{at}/coco.json"),
        ["images", "--annotations", "coco.json"],
        "images",
    ),
    "WebDataset": (lambda at: fl.WebDataset(f"{at}/tars/*"), ["tars/*"], "tars"),
    "TFRecord": (lambda at: fl.TFRecord(f"{at}/records/*"), ["records/*"], "records"),
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The same photos as each kind of dataset, in the working directory."""
    root = tmp_path / "bucket"
    paths = sorted(make_photos(root / "images").rglob("*.jpg"))
    rows = "".join(f"{path.relative_to(root)},0\n" for path in paths)
    write(root / "list.csv", f"path,label\n{rows}".encode())
    images = [
        {"id": i, "file_name": f"a/{path.name}", "height": 130, "width": 150 + i}
        for i, path in enumerate(paths)
    ]
    box = {"image_id": 0, "category_id": 1, "bbox": [40, 30, 40, 30]}
    coco = {"images": images, "annotations": [box], "categories": [{"id": 1, "name": "thing"}]}
    write(root / "coco.json", json.dumps(coco).encode())
    for i in range(2):
        files = [path.read_bytes() for path in paths[i::2]]
        write(root / f"records/{i}.tfrecord", tfrecord(*({"image": [file]} for file in files)))
        write(root / f"tars/{i}.tar", tar({f"{n}.jpg": file for n, file in enumerate(files)}))
    monkeypatch.chdir(root)
    return root


def index(*arguments):
    """Runs the command, and then empties the cache folder, as it is on another machine."""
    facts = json.loads(cli("index", *arguments, "--json").stdout)
    _core.clear_cache()
    return facts["index_file"]


def loader_of(source, ops=OPS, **settings):
    once = lambda epoch: range(len(source))  # noqa: E731
    return fl.Loader(source, ops, batch_size=1, sampler=once, threads=2, **settings)


def check_epoch(loader):
    """Holds an epoch to Pillow, and returns its hits."""
    before = loader.stats()["index_hits"]
    for number, batch in enumerate(loader):
        expected = pillow(loader.dataset[number]["image"])[21:-50, 37:-9]
        assert_array_equal(batch["image"][0], expected)
    return loader.stats()["index_hits"] - before


def hits(source, **settings):
    with loader_of(source, **settings) as loader:
        return check_epoch(loader)


def hits_after_copying(source, **settings):
    """Has one sample start the copying, and counts the hits of all once that has ended."""
    with loader_of(fl.Subset(source, [0]), **settings) as loader:
        check_epoch(loader)
        wait_until(lambda: "has been copied" in loader.explain())
    return hits(source, **settings)


def index_requests(server):
    return [request for request in server.requests if NAME in request.path]


@pytest.mark.parametrize("kind", KINDS)
def test_a_loader_finds_it_and_the_dataset_stays_the_same(root, tmp_path, kind):
    def identity():
        source = open_at(root)
        with fl.Loader(source, batch_size=1) as loader:
            return len(source), source.ignored, source.classes, loader.state_dict(), loader.spec()

    open_at, arguments, folder = KINDS[kind]
    before = identity()
    saved = index(*arguments, "--save")
    assert (saved["path"], saved["entries"]) == (str(root / folder / NAME), COUNT)
    assert identity() == before
    assert hits(open_at(shutil.copytree(root, tmp_path / "elsewhere"))) == COUNT
    assert _core.cache_usage()["entries"] == 0


@pytest.mark.parametrize("kind", KINDS)
def test_from_a_url_it_takes_a_few_requests_once_for_each_machine(
    root, isolated, serve, reader, kind
):
    open_at, arguments, _ = KINDS[kind]
    index(*arguments, "--save")
    server = serve(web_site(root))
    source = open_at(server.url)
    assert (len(source), source.ignored) == (COUNT, open_at(root).ignored)
    server.requests.clear()
    assert hits_after_copying(source) == COUNT
    assert 3 <= len(index_requests(server)) <= 7  # fsspec checks the version after each read.
    server.requests.clear()
    assert hits(source) == COUNT
    assert not index_requests(server)


@pytest.mark.parametrize("status", [403, 404, 503])
def test_a_missing_one_costs_one_request(root, isolated, serve, status):
    server = serve(web_site(root))
    server.fault = lambda request, reply: Reply(status) if NAME in request.path else None
    with loader_of(fl.FileList(f"{server.url}/list.csv")) as loader:
        assert check_epoch(loader) == 0
        wait_until(lambda: status == 404 or f"the server answers {status}" in loader.explain())
        assert check_epoch(loader) == COUNT
    assert len(index_requests(server)) == 1


def test_a_refused_or_stalled_request_stops_neither_the_epoch_nor_closing(root, isolated, serve):
    for fault in (Reply(403), Reply(200, cut_at=-1, stalls=True)):
        server = serve(web_site(root))
        server.fault = lambda request, reply, fault=fault: fault if NAME in request.path else None
        _core.clear_cache()
        assert hits(fl.FileList(f"{server.url}/list.csv")) == 0


def test_waiting_for_a_stalled_one_leaves_time_for_the_batch(root, isolated, serve):
    server = serve(web_site(root))
    server.fault = lambda request, reply: Reply(200, cut_at=-1, stalls=True)
    # The wait would otherwise take two seconds.
    assert hits(fl.ImageFolder("images"), index_file=f"{server.url}/{NAME}", timeout=1.99) == 0
    wait_until(server.stalled.is_set)


def test_a_loader_that_decodes_nothing_does_not_look_for_it(root, isolated, serve):
    server = serve(web_site(root))
    list(fl.Loader(fl.FileList(f"{server.url}/list.csv"), batch_size=4))
    assert not index_requests(server)


def test_it_is_written_to_a_bucket_and_merged_there(root, isolated, tmp_path, monkeypatch):
    if not find_rclone():
        skip_unless_in_ci("rclone is not installed")
    with s3_server(tmp_path, os.environ["HOME"], is_writable=True) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        assert index("s3://bucket/tars/0.tar", "--save")["entries"] == COUNT // 2
        with monkeypatch.context() as patch:  # Only the URL has the right secret.
            patch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
            saved = index(f"s3://{KEY}:{SECRET}@bucket/tars/1.tar", "--save")
        assert (saved["path"], saved["entries"]) == (f"s3://bucket/tars/{NAME}", COUNT)
        assert hits_after_copying(fl.WebDataset("s3://bucket/tars/*")) == COUNT
        error = cli("index", "images", "--output", "s3://bucket/list.csv", code=2).stderr
        assert "is not an index file" in error


def test_it_is_written_through_fsspec_but_not_to_http(root, isolated, serve, tmp_path):
    (folder := tmp_path / "out").mkdir()
    index("images", "--output", f"file://{folder}/mine")
    assert os.listdir(folder) == ["mine"]
    assert hits_after_copying(fl.ImageFolder("images"), index_file=f"file://{folder}/mine") == COUNT
    error = cli("index", f"{serve(web_site(root)).url}/images", "--save", code=2).stderr
    assert "HTTP is only read" in error


def test_subset_and_concat_find_those_of_their_parts(root, tmp_path):
    parts = []
    for number in range(10):  # More than are read in place.
        write(tmp_path / f"{number}/a/0.jpg", encode(picture(130, 150, 50 + number), quality=92))
        parts.append(fl.ImageFolder(tmp_path / str(number)))
        writer = _core.IndexWriter(str(tmp_path / f"{number}/{NAME}"))
        with loader_of(parts[-1]) as loader:
            loader._engine.record_index(writer)
            list(loader)
        writer.finish(str(tmp_path / "none"))
    _core.clear_cache()
    assert hits(fl.Subset(fl.Concat(parts[:3]), [2, 0])) == 2
    with loader_of(fl.Concat(parts)) as loader:
        assert check_epoch(loader) >= 8
        wait_until(lambda: loader.explain().count("has been copied") == 2)
        assert loader.explain().count("is read in place") == 8
    spec = write(tmp_path / "spec.json", json.dumps(spec_of(fl.Concat(parts))).encode())
    assert "in several folders" in cli("index", spec, "--save", code=2).stderr


def spec_of(source, **settings):
    return fl.Loader(source, OPS, batch_size=1, **settings).spec()


def test_it_can_be_named(root, tmp_path, monkeypatch):
    index("images", "--output", "../mine.index")
    source = fl.ImageFolder("images")
    assert not list(root.rglob(NAME))
    with loader_of(source, index_file="../mine.index") as loader:
        assert check_epoch(loader) == COUNT
    named = fl.Loader(source, OPS, batch_size=1, index_file="../mine.index")
    assert named.state_dict() == named.replace(index_file=None).state_dict()
    spec = named.spec()
    monkeypatch.chdir("/")
    for copy in (fl.Loader.from_spec(spec), pickle.loads(pickle.dumps(named))):
        list(copy)
        assert copy.stats()["index_misses"] == 0
    monkeypatch.setenv("FEEDLINE_INDEX_FILE", str(tmp_path / "mine.index"))
    assert hits([source[i] for i in range(COUNT)]) == COUNT
    with pytest.warns(UserWarning, match="the index file /typo does not exist"):
        assert hits(source, index_file="/typo") == 0
    with pytest.raises(fl.ConfigError, match="index_file must be"):
        loader_of(source, index_file=3)


def test_a_named_url_keeps_its_credentials_to_itself(root, isolated, serve):
    index("images", "--output", "mine")
    server = serve(web_site(root))
    server.fault = lambda request, reply: None if request.query else Reply(403)
    source, url = fl.ImageFolder("images"), f"{server.url}/mine?token=hunter2"
    assert hits_after_copying(source, index_file=url) == COUNT
    with fl.Loader(source, OPS, batch_size=1, index_file=url) as loader:
        list(loader)
        assert "hunter2" not in repr([loader.spec(), loader.explain()])
        assert b"hunter2" not in pickle.dumps(loader)


def test_shards_in_one_folder_may_have_different_logins(root, isolated, serve):
    host = serve(web_site(root)).url.removeprefix("http://")
    shards = sorted(path.name for path in (root / "tars").iterdir())
    sources = [fl.WebDataset(f"http://user{i}:x@{host}/tars/{shards[i]}") for i in range(2)]
    assert sum(map(len, sources)) == COUNT


def test_worker_processes_use_it(root):
    index("images", "--output", "mine")
    ops = [fl.On(fl.Processes(1), [*OPS, fl.Map(lambda image: image, "image")])]
    with loader_of(fl.ImageFolder("images"), ops, index_file="mine") as loader:
        check_epoch(loader)
        assert loader.stats()["offloaded"] == COUNT
    assert _core.cache_usage()["entries"] == 0


@pytest.mark.parametrize("is_remote", [False, True], ids=["local", "remote"])
@pytest.mark.filterwarnings("ignore:some JPEGs will stay slower")
def test_damage_costs_only_speed_and_saving_again_mends_it(root, isolated, serve, is_remote):
    index("images", "--save")
    path = root / "images" / NAME
    sound = path.read_bytes()
    source = fl.ImageFolder(f"{serve(web_site(root)).url}/images" if is_remote else "images")
    for damage in DAMAGE.values():
        for kept in (0, 56):  # The second spares the header.
            _core.clear_cache()
            path.write_bytes(sound[:kept] + (damage(sound[kept:]) or b""))
            assert hits(source) < COUNT
    path.write_bytes(DAMAGE["noise"](sound))
    assert index("images", "--save")["entries"] == COUNT


def test_one_of_another_version_is_ignored(root):
    index("images", "--save")
    with open(root / "images" / NAME, "r+b") as file:
        file.seek(8)
        file.write(struct.pack("<I", 99))
    with loader_of(fl.ImageFolder("images")) as loader:
        with pytest.warns(UserWarning, match="is not used: it has version 99"):
            assert check_epoch(loader) == 0
        assert "is not used: it has version 99" in loader.explain()


def test_a_folder_stands_for_the_index_file_in_it(root, tmp_path, serve):
    index("images", "--output", tmp_path)
    source = fl.ImageFolder("images")
    assert hits(source, index_file=tmp_path) == COUNT
    assert hits_after_copying(source, index_file=f"{serve(web_site(tmp_path)).url}/") == COUNT


def test_a_changed_image_misses_and_saving_again_adds_it(root):
    index("images", "--save")
    write(root / "images/a/003.jpg", encode(picture(130, 153, 77), quality=92))
    assert hits(fl.ImageFolder("images")) == COUNT - 1
    assert index("images", "--save")["entries"] == COUNT + 1
    assert hits(fl.ImageFolder("images")) == COUNT


def test_it_needs_no_cache_folder_and_all_may_read_it(root, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_CACHE_DIR", str(write(tmp_path / "file", b"") / "below"))
    umask = os.umask(0o022)
    try:
        assert index("images", "--save")["entries"] == COUNT
    finally:
        os.umask(umask)
    assert (root / "images" / NAME).stat().st_mode & 0o777 == 0o644
    assert hits(fl.ImageFolder("images")) == COUNT


def test_a_spec_with_a_full_cache_still_gives_every_entry(root):
    cache = fl.Cache(disk="100MB", after="DecodeImage")
    spec = spec_of(fl.ImageFolder("images"), cache=cache)
    expected = list(fl.Loader.from_spec(spec))
    assert index(write(root / "spec.json", json.dumps(spec).encode()), "--save")["entries"] == COUNT
    assert_same_batches(fl.Loader.from_spec(spec, cache=None), expected)


def test_a_spec_with_ray_workers_is_indexed_here_and_gives_every_entry(root):
    spec = spec_of(fl.ImageFolder("images"))
    spec["ops"] = [fl.On(fl.Ray(), OPS)._native.spec()]
    program = """
        sys.modules["ray"] = None  # Any attempt to use Ray fails.
        from feedline import _core, cli
        assert cli.main(["index", sys.argv[1], "--save"]) == 0
        _core.clear_cache()
    """
    run_python(program, write(root / "spec.json", json.dumps(spec).encode()))
    assert hits(fl.ImageFolder("images")) == COUNT


@pytest.mark.filterwarnings("ignore:some JPEGs will stay slower")
def test_one_that_another_user_has_put_in_a_public_folder_is_ignored(root):
    if os.geteuid() != 0:
        skip_unless_in_ci("only root can give a file away")
    index("tars/*", "--save")
    os.chown(root / "tars" / NAME, 12345, 12345)
    assert hits(fl.WebDataset("tars/*")) == COUNT
    (root / "tars").chmod(0o1777)
    assert hits(fl.WebDataset("tars/*")) == 0


def test_a_bad_destination_replaces_nothing(root):
    table = (root / "list.csv").read_bytes()
    assert "is not an index file" in cli("index", "images", "--output", "list.csv", code=2).stderr
    assert (root / "list.csv").read_bytes() == table
    assert "cannot write" in cli("index", "images", "--output", "no/such/file", code=2).stderr


def test_a_killed_upload_leaves_nothing_in_the_cache_folder(root, isolated, cache, tmp_path):
    program = """
        import os, signal
        from feedline import cli
        from feedline.storage.upload import Upload
        Upload.send = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        cli.main(["index", "images", "--output", sys.argv[1]])
    """
    assert subprocess.run(python_command(program, f"file://{tmp_path}/mine")).returncode == -9
    _core.clear_cache()
    assert list(cache.iterdir()) == []


def test_a_failed_or_killed_run_leaves_the_old_file(root):
    index("tars/0.tar", "--save")
    before = {path: path.read_bytes() for path in (root / "tars").iterdir()}
    program = """
        import os, resource, signal
        from feedline import cli
        if sys.argv[1] == "kill":
            cli.index.run_through = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        sys.exit(cli.main(["index", "tars/*", "--save"]))
    """
    for how, code in (("kill", -9), ("limit", 1)):
        assert subprocess.run(python_command(program, how), capture_output=True).returncode == code
        assert {path: path.read_bytes() for path in (root / "tars").iterdir()} == before
