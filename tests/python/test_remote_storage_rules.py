"""What S3, Google Cloud Storage and the Hub document of themselves, against imitations."""

import collections
import dataclasses
import gzip
import shutil
import time

import numpy as np
import pytest
from helpers import encode, picture, run_python, write
from record_files import tar
from remote_cases import SOURCES, assert_same_as_local, content, listed, table_of
from remote_hubs import google, hugging_face
from remote_servers import KEY, SECRET, TOKEN, Reply, file_reply, gzip_reply, web_site

import feedline as fl

pytestmark = pytest.mark.usefixtures("isolated")
services = pytest.mark.services
DENIED = Reply(403, b"<Error><Code>AccessDenied</Code></Error>")
NAMES = [f"{i}.jpg" for i in range(24)]


@dataclasses.dataclass
class Bucket:
    server: object
    url: str
    folder: object


@pytest.fixture(params=["http", pytest.param("s3", marks=services)])
def bucket(request, isolated, serve, tmp_path, monkeypatch):
    """It holds `NAMES`, and answers 403 for any other key, as S3 does without s3:ListBucket."""
    name = f"data{time.monotonic_ns()}"  # A process remembers its buckets.
    for i, file in enumerate(NAMES):
        write(tmp_path / name / file, encode(picture(4, 4, i)))
    site = web_site(tmp_path)
    server = serve(lambda asked: site(asked) if (tmp_path / asked.path[1:]).is_file() else DENIED)
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    start = "s3:/" if request.param == "s3" else server.url
    return Bucket(server, f"{start}/{name}", tmp_path / name)


def bad_samples(source, **settings):
    ops = [fl.DecodeImage()]
    with fl.Loader(source, ops, batch_size=4, on_error="replace", **settings) as loader:
        list(loader)
        return [error.index for error in loader.errors]


@pytest.mark.filterwarnings("ignore:replaced")
@pytest.mark.parametrize("cache_size", [None, "1MB"])
def test_a_missing_key_is_a_bad_sample(cache_size, reader, bucket, tmp_path):
    (bucket.folder / "0.jpg").unlink()
    table = write(tmp_path / "list.txt", "".join(f"{name} 0\n" for name in NAMES).encode())
    source = fl.FileList(table, bucket.url)
    (bucket.folder / "1.jpg").unlink()
    assert bad_samples(source, cache=cache_size and fl.Cache(cache_size)) == [0, 1]


@pytest.mark.parametrize("refusal", ["everything", "one key, with s3:ListBucket"])
def test_a_true_refusal_is_no_bad_sample(refusal, reader, bucket, tmp_path):
    source = fl.FileList(table_of(tmp_path, *NAMES), bucket.url)
    bucket.server.fault = lambda request, reply: (
        DENIED
        if refusal == "everything" or request.path.endswith("/5.jpg")
        else Reply(404)
        if reply is DENIED
        else reply
    )
    with pytest.raises(fl.Error, match=r"403.*check the credentials") as caught:
        bad_samples(source)
    assert type(caught.value) is fl.Error


def test_reads_that_are_refused_together_share_their_probes(reader, bucket, tmp_path):
    source = fl.FileList(table_of(tmp_path, *NAMES), bucket.url)
    bucket.server.fault = lambda *_: DENIED
    bucket.server.requests.clear()
    loader = fl.Loader(source, batch_size=len(NAMES), prefetch=1)
    with loader, pytest.raises(fl.Error, match=r"403.*check the credentials"):
        next(iter(loader))
    # A read takes 4 requests. A search through the known files takes 20 more.
    assert len(bucket.server.requests) < 12 * len(NAMES)


def test_credentials_that_may_read_nothing_are_refused_at_once(bucket, tmp_path):
    bucket.server.fault = lambda *_: DENIED
    with pytest.raises(fl.Error, match=r"403.*check the credentials"):
        fl.FileList(table_of(tmp_path, *NAMES[:3]), bucket.url)


@services
@pytest.mark.parametrize("bucket", ["s3"], indirect=True)
@pytest.mark.parametrize("status", [400, 403])
def test_keys_are_renewed_for_a_cache(status, reader, bucket, tmp_path, monkeypatch):
    def log_in(token):
        keys = f"aws_access_key_id={KEY}\naws_secret_access_key={SECRET}\naws_session_token={token}"
        write(tmp_path / "keys", f"[default]\n{keys}".encode())
        code = b"ExpiredToken" if status == 400 else b"InvalidToken"
        bucket.server.fault = lambda request, reply: (
            reply
            if request.headers["x-amz-security-token"] == token
            else Reply(status, b"<Error><Code>%s</Code></Error>" % code)
        )

    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    log_in("first")
    source = fl.FileList(table_of(tmp_path, *NAMES), bucket.url)
    log_in("second")
    assert bad_samples(source, cache=fl.Cache("1MB")) == []
    log_in("third")
    assert content(source, 3) == (bucket.folder / "3.jpg").read_bytes()


@services
@pytest.mark.parametrize("bucket", ["s3"], indirect=True)
def test_s3_by_fsspec_waits_as_told_and_retries_a_trickle(bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_READER", "fsspec")
    monkeypatch.setenv("FEEDLINE_REMOTE_TIMEOUT", "1")
    times = collections.defaultdict(list)

    def fault(request, reply):
        times[request.method].append(time.monotonic())
        if len(times[request.method]) > 1:
            return reply
        slow_down = Reply(503, headers={"Retry-After": "1"})
        return slow_down if request.method == "HEAD" else dataclasses.replace(reply, drip=10)

    bucket.server.fault = fault
    assert content(listed(tmp_path, bucket.url, "3.jpg")) == (bucket.folder / "3.jpg").read_bytes()
    assert times["HEAD"][1] - times["HEAD"][0] >= 1
    assert len(times["GET"]) == 2


@pytest.mark.parametrize("transcodes", [True, False])
def test_objects_stored_as_gzip_by_http(transcodes, reader, serve, remote_data, tmp_path):
    server = serve(lambda request: gzip_reply(request, remote_data / request.path[1:], transcodes))
    for kind in ("FileList", "WebDataset", "Coco", "Prepared"):
        assert_same_as_local(kind, remote_data, server.url)
    urls = (remote_data, server.url)
    sizes = [fl.FileList(f"{at}/images/list.csv").column("size").tolist() for at in urls]
    assert sizes[0] == sizes[1]
    np.save(tmp_path / "x.npy", np.arange(5))
    server.answer = lambda request: gzip_reply(request, tmp_path / "x.npy", transcodes)
    assert fl.Arrays(x=f"{server.url}/x.npy")[4]["x"] == 4


PACKED = gzip.compress(b"first", mtime=0)


@pytest.mark.parametrize(
    ("name", "stored", "expected"),
    [
        ("a.jpg", PACKED + gzip.compress(b" second"), b"first second"),
        ("a.jpg", b"no gzip", b"no gzip"),
        ("a.nii.gz", PACKED, PACKED),
        ("a.jpg", PACKED[:-9], None),
    ],
    ids=["two members", "wrongly labelled", "named as gzip", "cut"],
)
def test_what_is_labelled_as_gzip(name, stored, expected, reader, serve, tmp_path):
    server = serve(lambda request: file_reply(request, write(tmp_path / "stored", stored)))
    server.fault = lambda _, reply: reply.headers.update({"content-encoding": "gzip"})
    source = listed(tmp_path, server.url, name)
    if expected is None:
        with pytest.raises(fl.DataError, match="gzip is damaged"):
            source[0]
    else:
        assert content(source) == expected


@pytest.fixture
def run_client(isolated, monkeypatch):
    """Google's and the Hub's clients read their settings on import, so they get a new process."""

    def run(server, program, *arguments):
        for name in ("STORAGE_EMULATOR_HOST", "HF_ENDPOINT"):
            monkeypatch.setenv(name, server.url)
        for name in ("FSSPEC_GS_TOKEN", "HF_TOKEN"):
            monkeypatch.setenv(name, TOKEN)
        return run_python(program, *arguments)

    return run


@services
def test_objects_stored_as_gzip_at_google(reader, run_client, serve, remote_data):
    program = """
        import sys, remote_cases
        for kind in sys.argv[2:]:
            remote_cases.assert_same_as_local(kind, sys.argv[1], "gs://data")
    """
    run_client(serve(google(remote_data, as_gzip=True)), program, remote_data, *SOURCES)


@services
def test_the_hub_is_asked_once_for_a_file_and_its_quota_is_kept(
    reader, run_client, serve, tmp_path
):
    for i in range(3):
        write(tmp_path / f"data/{i}.tar", tar({f"{n}.jpg": bytes([i, n]) for n in range(40)}))
    shutil.copy(tmp_path / "data/0.tar", tmp_path / "data/named")
    downloads = serve(web_site(tmp_path / "data"))
    hub = serve(hugging_face(tmp_path / "data", downloads.url))
    signature = lambda: str(int(len(downloads.requests) > 150))  # noqa: E731
    downloads.fault = lambda request, reply: (
        reply if request.query["signature"] == signature() else DENIED
    )
    refusals = {}

    def limit_each_quota_once(request, reply):
        quota = "resolvers" if "/resolve/" in request.path else "api"
        end = refusals.setdefault(quota, time.monotonic() + 1)
        if time.monotonic() < end:
            return Reply(429, headers={"RateLimit": f'"{quota}";r=0;t=1'})
        if "location" in reply.headers:
            reply.headers["location"] = reply.headers["location"][:-1] + signature()

    hub.fault = limit_each_quota_once
    program = """
        import os, feedline as fl
        os.environ["FEEDLINE_REMOTE_RETRIES"] = "2"  # Without the pause, these would not last.
        source = fl.WebDataset(["hf://datasets/us/data/named", "hf://datasets/us/data/*.tar"])
        with fl.Loader(source, batch_size=20, shuffle=True, read_ahead=16) as loader:
            for epoch in range(2):
                print(len({bytes(image) for batch in loader for image in batch["image"]}))
    """
    assert run_client(hub, program).split() == ["120", "120"]
    resolved = collections.Counter(r.path for r in hub.requests if "/resolve/" in r.path)
    # Once, and once more on expiry. One file is also looked up, and refused, when it is opened.
    assert len(resolved) == 4
    assert resolved.total() <= 10
    assert not any("authorization" in request.headers for request in downloads.requests)
