"""Slow replies, servers that ask for a pause, and the process's limit on descriptors."""

import dataclasses
import email.utils
import time

import pytest
from helpers import run_python, write
from record_files import tar
from remote_cases import content, listed, table_of
from remote_servers import Reply, content_reply, file_reply, web_site

import feedline as fl

pytestmark = pytest.mark.usefixtures("isolated")
CONTENT = bytes(range(200)) * 3


@pytest.fixture
def site(serve, tmp_path):
    write(tmp_path / "site/photos/a/a.jpg", CONTENT)
    write(tmp_path / "site/0.tar", tar({f"{i}.jpg": CONTENT for i in range(40)}))
    return serve(web_site(tmp_path / "site"))


def is_download(request):
    return request.headers.get("range") != "bytes=0-0"


@pytest.mark.parametrize("kind", ["file", "shard", "listing"])
def test_a_trickle_is_retried(kind, reader, site, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_TIMEOUT", "0.4")
    trickles = []

    def trickle_once(request, reply):
        if is_download(request) and not trickles:
            trickles.append(request)
            reply.drip = 1

    source = fl.WebDataset(f"{site.url}/0.tar") if kind == "shard" else None
    site.fault = trickle_once
    source = source or (
        fl.ImageFolder(f"{site.url}/photos")
        if kind == "listing"
        else listed(tmp_path, site.url, "photos/a/a.jpg")
    )
    assert content(source) == CONTENT
    assert site.requests.count(trickles[0]) >= 2


def test_a_trickle_that_lasts_is_an_error(reader, site, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_TIMEOUT", "0.4")
    monkeypatch.setenv("FEEDLINE_REMOTE_RETRIES", "0")
    source = listed(tmp_path, site.url, "photos/a/a.jpg")
    site.fault = lambda _, reply: dataclasses.replace(reply, drip=10)
    with pytest.raises(fl.Error, match=r"a\.jpg: .* under 256 bytes a second, for 0.4 s"):
        source[0]


def test_a_slow_but_steady_reply_may_outlast_the_timeout(reader, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_TIMEOUT", "0.8")
    monkeypatch.setenv("FEEDLINE_REMOTE_RETRIES", "0")
    server = serve(
        lambda request: dataclasses.replace(content_reply(request, CONTENT * 8), drip=400)
    )
    assert content(listed(tmp_path, server.url)) == CONTENT * 8


def refuse_for_a_second(server, headers):
    """Returns the list of the requests that come too soon after the first refusal."""
    too_soon, ends = [], []

    def fault(request, reply):
        if not ends:
            ends.append(time.monotonic() + 1)
        elif time.monotonic() < ends[0]:
            too_soon.append(request)
        else:
            return reply
        return Reply(429, headers=headers())

    server.fault = fault
    return too_soon


PAUSES = {
    "seconds": lambda: {"Retry-After": "1"},
    "date": lambda: {"Retry-After": email.utils.formatdate(time.time() + 2, usegmt=True)},
    "quota": lambda: {"RateLimit": '"api";r=9;t=0, "resolvers";r=0;t=1'},
}


@pytest.mark.parametrize(
    ("pause", "when"),
    [("quota", "reading"), ("quota", "finding"), ("seconds", "listing"), ("date", "finding")],
)
def test_a_pause_lasts_as_long_as_the_server_asks(pause, when, site, tmp_path):
    source = listed(tmp_path, site.url, "photos/a/a.jpg")
    too_soon = refuse_for_a_second(site, PAUSES[pause])
    if when == "finding":
        source = fl.WebDataset(f"{site.url}/0.tar")
    elif when == "listing":
        source = fl.ImageFolder(f"{site.url}/photos")
    assert content(source) == CONTENT
    assert not too_soon


def test_waiting_for_a_quota_costs_no_attempts(site, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_RETRIES", "1")
    source = fl.FileList(table_of(tmp_path, "photos/a/a.jpg", "0.tar"), site.url)
    refusals = [Reply(429, headers={"RateLimit": '"resolvers";r=0;t=1'})] * 2

    def serve_another_request_first(request, reply):
        if request.path.endswith("a.jpg") and refusals:
            content(source, 1)
            return refusals.pop()

    site.fault = serve_another_request_first
    assert content(source) == CONTENT


def test_a_quota_that_is_not_spent_asks_for_no_pause(reader, site, tmp_path):
    source = listed(tmp_path, site.url, "photos/a/a.jpg")
    failures = [Reply(503, headers={"RateLimit": '"resolvers";r=9;t=86400'})]
    site.fault = lambda *_: failures.pop() if failures else None
    assert content(source) == CONTENT


def test_a_pause_of_a_day_is_an_error(reader, site, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_RETRIES", "1")
    source = listed(tmp_path, site.url, "photos/a/a.jpg")
    site.fault = lambda *_: Reply(429, headers={"RateLimit": '"api";r=0;t=86400'})
    with pytest.raises(fl.Error, match="429, and asks for 86400 s of waiting"):
        source[0]


@pytest.mark.parametrize("name", ["0.tar", "photos"])
def test_a_long_pause_is_announced(name, site, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_RETRIES", "1")
    site.fault = lambda *_: Reply(429, headers={"RateLimit": '"api";r=0;t=300'})
    program = """
        import os, sys, warnings, feedline as fl
        warnings.showwarning = lambda message, *_: os._exit(print(message, flush=True) or 0)
        (fl.WebDataset if sys.argv[1].endswith(".tar") else fl.ImageFolder)(sys.argv[1])
    """
    assert f"{site.url} limits the rate" in run_python(program, f"{site.url}/{name}")


def test_a_url_at_the_hub_is_resolved_once_until_it_expires(reader, serve, site, tmp_path):
    signature = [0]
    location = f"{site.url}/0.tar?signature={{}}"
    hub = serve(
        lambda _: Reply(
            302, headers={"location": location.format(*signature), "x-linked-etag": "a"}
        )
    )
    site.fault = lambda request, reply: (
        reply if request.query["signature"] == str(*signature) else Reply(403)
    )
    source = fl.WebDataset(f"{hub.url}/datasets/us/data/resolve/main/0.tar")
    for expected in (0, 1):
        hub.requests.clear()
        assert {content(source, i) for i in range(40)} == {CONTENT}
        assert len(hub.requests) == expected
        signature[0] += 1


def test_a_source_that_is_opened_again_gets_the_hubs_new_file(reader, serve, site, tmp_path):
    hub = serve(lambda request: Reply(302, headers={"location": f"{site.url}/{name}"}))
    for name in ("photos/a/a.jpg", "0.tar"):
        source = listed(tmp_path, f"{hub.url}/resolve/main")
        assert content(source) == (tmp_path / "site" / name).read_bytes()


@pytest.mark.parametrize("way", ["libcurl", "libcurl with a cache", "fsspec"])
def test_loaders_share_one_budget_of_descriptors(way, serve, tmp_path, monkeypatch):
    file = write(tmp_path / "a.jpg", CONTENT)
    server = serve(lambda request: time.sleep(0.05) or file_reply(request, file))
    monkeypatch.setenv("FEEDLINE_REMOTE_READER", way.split()[0])
    program = """
        import os, resource, sys, threading, feedline as fl, numpy
        resource.setrlimit(resource.RLIMIT_NOFILE, (512, 512))
        count = lambda: len(os.listdir("/proc/self/fd"))
        source = fl.FileList(sys.argv[1], sys.argv[2])
        before = most = count()
        cache = fl.Cache("1MB") if "cache" in sys.argv[3] else None
        loaders = [fl.Loader(source, batch_size=64, read_ahead=128, cache=cache) for _ in range(3)]
        threads = [threading.Thread(target=list, args=(loader,)) for loader in loaders]
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():
                most = max(most, count())
                thread.join(0.01)
        for loader in loaders:
            assert loader.stats()["samples"] == len(source)
            loader.close()
        print(most - before, count() - before)
    """
    table = table_of(tmp_path, *(f"{i}.jpg" for i in range(128)))
    most, left = map(int, run_python(program, table, server.url, way).split())
    assert 20 < most < 256
    assert left < 5
