"""http://, https:// and fsspec's other schemes, against servers that misbehave."""

import base64
import dataclasses
import os
import shutil
import ssl

import fsspec
import pytest
from helpers import run_python, write
from record_files import tar
from remote_cases import (
    SOURCES,
    assert_same_as_local,
    content,
    everything_about,
    everything_shown,
    listed,
    troubles,
)
from remote_servers import TOKEN, Reply, file_reply, make_certificate, web_site

import feedline as fl

pytestmark = pytest.mark.usefixtures("isolated")
FILE = "images/class0/000.jpg"
COMPARE = "import remote_cases, sys; remote_cases.assert_same_as_local(*sys.argv[1:])"
LOGIN = "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()


@pytest.fixture(scope="module")
def root(remote_data):
    return remote_data


@pytest.fixture
def site(serve, root):
    return serve(web_site(root))


def with_login(url):
    return url.replace("://", f"://me:{TOKEN}@")


def shard_of(*files):
    return tar({f"{i}.jpg": file for i, file in enumerate(files)})


@pytest.mark.parametrize("kind", SOURCES)
def test_batches_equal_the_local_ones_despite_trouble(kind, reader, site, root):
    site.fault = troubles(every=7)
    assert_same_as_local(kind, root, site.url)
    assert any(request.is_native for request in site.requests) == (reader == "libcurl")


@pytest.mark.parametrize("kind", SOURCES)
def test_any_scheme_of_fsspecs(kind, root):
    memory = fsspec.filesystem("memory")
    for path in filter(os.path.isfile, root.rglob("*")):
        memory.pipe_file(f"/data/{path.relative_to(root)}", path.read_bytes())
    assert_same_as_local(kind, root, "memory://data")
    memory.rm("/data", recursive=True)


def test_without_libcurl(site, root, tmp_path, monkeypatch):
    for name in ("libcurl.so.4", "libcurl-gnutls.so.4"):
        write(tmp_path / name, b"")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    run_python(COMPARE, "WebDataset", root, site.url)
    assert not any(request.is_native for request in site.requests)


def test_a_file_url(root):
    assert_same_as_local("ImageFolder", root, f"file://{root}")


def test_a_sample_is_one_request_on_a_kept_connection(site, root, tmp_path):
    source = listed(tmp_path, site.url)
    before = len(site.requests), len(site.connections)
    assert {content(source) for _ in range(20)} == {(root / FILE).read_bytes()}
    assert len(site.requests) - before[0] == 20
    assert len(site.connections) - before[1] <= 1


@pytest.mark.parametrize("framing", ["length", "chunks"])
@pytest.mark.parametrize("size", [0, 1, 3_000_000])
def test_a_whole_file(size, framing, serve, tmp_path):
    file = write(tmp_path / "a.jpg", os.urandom(size))
    server = serve(web_site(tmp_path))
    source = listed(tmp_path, server.url, "a.jpg")
    server.fault = lambda request, reply: dataclasses.replace(reply, framing=framing)
    assert content(source) == file.read_bytes()


@pytest.mark.parametrize("kind", ["ImageFolder", "WebDataset"])
def test_a_server_that_ignores_ranges(kind, reader, serve, root):
    answer = web_site(root)
    server = serve(lambda request: answer(dataclasses.replace(request, headers={})))
    assert_same_as_local(kind, root, server.url)
    sizes = [fl.ImageFolder(f"{at}/images").column("size").tolist() for at in (root, server.url)]
    assert sizes[0] == sizes[1]


def _shifted(reply):
    first, rest = reply.headers["content-range"].removeprefix("bytes ").split("-")
    reply.headers["content-range"] = f"bytes {int(first) + 1}-{rest}"


WRONG_RANGES = {
    "cut": lambda reply: dataclasses.replace(reply, cut_at=10),
    "cut chunks": lambda reply: dataclasses.replace(reply, cut_at=10, framing="chunks"),
    "cut without a length": lambda reply: dataclasses.replace(reply, cut_at=10, framing="close"),
    "short": lambda reply: dataclasses.replace(reply, body=reply.body[:10]),
    "empty": lambda reply: dataclasses.replace(reply, body=b""),
    "shifted": _shifted,
    "unlabelled": lambda reply: Reply(206, reply.body),
    "no content": lambda reply: Reply(204),
}


@pytest.mark.parametrize("fault", WRONG_RANGES)
def test_a_wrong_range_is_no_sample_and_no_bad_sample(fault, reader, site, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_RETRIES", "0")
    source = fl.WebDataset(f"{site.url}/shards/0.tar")
    site.fault = lambda request, reply: (
        None if request.headers["range"] == "bytes=0-0" else WRONG_RANGES[fault](reply)
    )
    with pytest.raises(fl.Error, match=f"cannot read {site.url}/shards/0.tar") as caught:
        source[3]
    assert type(caught.value) is fl.Error


@pytest.mark.parametrize(
    ("reply", "kind", "message", "requests"),
    [
        (Reply(404), fl.DataError, "000.jpg: cannot open the file", 1),
        (Reply(404, b"<Code>NoSuchBucket</Code>"), fl.Error, "404 NoSuchBucket", 1),
        (Reply(401), fl.Error, "000.jpg: the server answers 401; check the credentials", 1),
        (Reply(403, f"<Code>{TOKEN}</Code>".encode()), fl.Error, "answers 403; check", 1),
        (Reply(400), fl.Error, "answers 400$", 1),
        (Reply(500), fl.Error, "answers 500, after 3 attempts", 3),
        (Reply(200, b"abcd", cut_at=2), fl.Error, "after 3 attempts", 3),
        (Reply(200, b"abcd", cut_at=2, framing="chunks"), fl.Error, "after 3 attempts", 3),
        (Reply(200, b"abcd", framing="close"), fl.Error, "gives no length", 1),
        (Reply(206, b"ab", {"content-range": "bytes 0-1/4"}), fl.Error, "another range", 3),
        (Reply(200, b"a", {"content-length": str(2**40)}), fl.DataError, "over the limit", 1),
        (Reply(302, headers={"location": "/again"}), fl.Error, "more than 10 times", 11),
        (Reply(302, headers={"location": "file:///dev/null"}), fl.Error, "protocol", 1),
    ],
)
def test_a_failure(reply, kind, message, requests, site, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_RETRIES", "2")
    source = listed(tmp_path, site.url)
    site.fault = lambda request, _: reply
    site.requests.clear()
    with pytest.raises(kind, match=message) as caught:
        source[0]
    assert (type(caught.value), len(site.requests)) == (kind, requests)


@pytest.mark.parametrize("cut_at", [-1, 10])
def test_a_stall_is_retried(cut_at, reader, site, root, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_TIMEOUT", "0.3")
    source = listed(tmp_path, site.url)
    site.fault = lambda request, reply: (
        None
        if site.stalled.is_set() or "range" in request.headers
        else dataclasses.replace(reply, cut_at=cut_at, stalls=True)
    )
    assert content(source) == (root / FILE).read_bytes()
    assert site.stalled.is_set()


def test_a_server_that_is_gone_is_no_bad_sample(reader, site, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_RETRIES", "1")
    source = fl.ImageFolder(f"{site.url}/images")
    site.close()
    with pytest.raises(fl.Error, match=f"cannot read {site.url}/images/.* after 2 attempts"):
        list(fl.Loader(source, [fl.DecodeImage()], batch_size=2, on_error="replace"))
    with pytest.raises(fl.Error, match=r"Connection refused\), after 2 attempts"):
        fl.ImageFolder(f"{site.url}/images")


@pytest.mark.parametrize("after", [[b"x" * 900, b"y" * 900], [b"a" * 900], [b"a" * 20_000] * 2])
def test_a_changed_file_is_noticed(after, reader, serve, tmp_path):
    write(tmp_path / "0.tar", shard_of(b"a" * 900, b"b" * 900))
    source = fl.WebDataset(f"{serve(web_site(tmp_path)).url}/0.tar")
    assert content(source, 1) == b"b" * 900
    write(tmp_path / "0.tar", shard_of(*after))
    with pytest.raises(fl.DataError, match="has changed on the server"):
        source[1]


def test_a_download_may_be_tagged_otherwise_than_its_listing(site, root):
    site.fault = lambda request, reply: (
        reply.headers.update(etag="another") if request.is_native else None
    )
    assert_same_as_local("WebDataset", root, site.url)


@pytest.mark.parametrize("kind", ["ImageFolder", "WebDataset"])
def test_credentials_are_sent_and_never_shown(kind, reader, site, cache, capfd, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_RETRIES", "0")
    query = f"?signature={TOKEN}%2F%2B"
    site.fault = lambda request, reply: (
        reply
        if request.headers.get("authorization") == LOGIN and request.target.endswith(query)
        else Reply(403)
    )

    def make():
        return SOURCES[kind][0](lambda name: f"{with_login(site.url)}/{name}{query}")

    source = make()
    shown = everything_shown(source, cache)
    for status in (403, 404, 500):
        site.fault = lambda request, _, status=status: Reply(status, repr(request).encode())
        for fail in (make, lambda: source[0]):
            with pytest.raises(fl.Error) as caught:
                fail()
            shown += everything_about(caught.value)
    shown += repr(capfd.readouterr())
    assert site.url in shown
    assert TOKEN not in shown
    assert LOGIN not in shown


def test_credentials_stay_below_their_url_and_on_their_host(reader, serve, site, root, tmp_path):
    front = serve(lambda request: Reply(307, headers={"location": f"{site.url}/{FILE}"}))
    source = listed(tmp_path, f"{with_login(front.url)}/private?key={TOKEN}")
    assert content(source) == (root / FILE).read_bytes()
    assert {request.headers["authorization"] for request in front.requests} == {LOGIN}
    front.requests.clear()
    content(listed(tmp_path, f"{front.url}/private2"))
    for request in front.requests + site.requests:
        assert "authorization" not in request.headers
        assert TOKEN not in request.target


@pytest.mark.parametrize("where", ["fsspec", "netrc"])
def test_credentials_from_settings(where, reader, site, root, tmp_path, monkeypatch):
    if where == "fsspec":
        monkeypatch.setitem(fsspec.config.conf, "http", {"headers": {"Authorization": LOGIN}})
    else:
        entry = f"machine 127.0.0.1 login me password {TOKEN}"
        monkeypatch.setenv("NETRC", str(write(tmp_path / "netrc", entry.encode())))
    assert content(listed(tmp_path, site.url)) == (root / FILE).read_bytes()
    assert {request.headers["authorization"] for request in site.requests} == {LOGIN}


def test_a_query_may_be_renewed_but_must_not_choose_the_file(serve, root):
    server = serve(lambda request: file_reply(request, root / f"shards/{request.query['n']}.tar"))
    first = fl.WebDataset(f"{server.url}/get?n=0&signature=old")
    assert content(fl.WebDataset(f"{server.url}/get?n=0&signature=new")) == content(first)
    assert server.requests[-1].query["signature"] == "new"
    with pytest.raises(fl.ConfigError, match="differ only in the query"):
        fl.WebDataset(f"{server.url}/get?n=1")


def versions(serve, tmp_path, size=8, tag=None):
    """A server whose files differ by the query "v", in their last byte alone."""

    def answer(request):
        if not request.path.endswith(".jpg"):
            return Reply(403)
        version = request.query.get("v", "1").encode()
        reply = file_reply(request, write(tmp_path / "served", version.rjust(size)))
        del reply.headers["etag"]
        reply.headers.update({"last-modified": tag} if tag else {})
        return reply

    return f"{serve(answer).url}/folder"


def by_cell(tmp_path, url):
    return fl.FileList(write(tmp_path / "list.csv", f"path,label\n{url},0\n".encode()))


@pytest.mark.parametrize(("size", "tag"), [(8, None), (8, "noon"), (2**20 + 1, None)])
@pytest.mark.parametrize("queries", [("?v=2", ""), ("", "?v=2"), ("?v=2", "?v=3")])
def test_no_source_gets_the_file_of_another_query(queries, size, tag, serve, tmp_path):
    url = f"{versions(serve, tmp_path, size, tag)}/f.jpg"
    first = by_cell(tmp_path, url + queries[0])
    with pytest.raises(fl.ConfigError, match="differ only in the query"):
        by_cell(tmp_path, url + queries[1])
    assert content(first).strip() == (b"2" if queries[0] else b"1")


@pytest.mark.parametrize(
    ("first", "second"),
    [("?v=2", ""), ("", "?v=2"), ("?v=2", "?v=3"), ("?v=2", "/f.jpg"), ("/f.jpg", "?v=2")],
)
def test_nor_that_of_a_folders_query(first, second, serve, tmp_path):
    url = versions(serve, tmp_path)

    def make(end):
        is_file = end.endswith(".jpg")
        return by_cell(tmp_path, url + end) if is_file else listed(tmp_path, url + end, "f.jpg")

    source = make(first)
    with pytest.raises(fl.ConfigError, match="differ only in the query"):
        make(second)
    assert content(source).strip() == (b"2" if "v=2" in first else b"1")


def test_queries_that_give_one_file_are_accepted(serve, tmp_path):
    url = f"{versions(serve, tmp_path)}/f.jpg"
    sources = [by_cell(tmp_path, url + query) for query in ("?v=1", "", "?download=true")]
    assert {content(source).strip() for source in sources} == {b"1"}


def test_a_file_that_needs_its_query_may_be_opened_again_without(site, root):
    site.fault = lambda request, reply: reply if request.query else Reply(403)
    first = fl.WebDataset(f"{site.url}/shards/0.tar?token={TOKEN}")
    assert content(fl.WebDataset(f"{site.url}/shards/0.tar")) == content(first)


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_keeps_its_query(kind, site, root):
    site.fault = lambda request, reply: (
        reply if request.query or reply.status == 301 else Reply(404)
    )
    assert_same_as_local(kind, root, site.url, "?v=2")


@pytest.mark.parametrize("kind", SOURCES)
def test_a_query_is_refused_outside_http(kind):
    with pytest.raises(fl.ConfigError, match="memory:// takes no query") as caught:
        SOURCES[kind][0](lambda name: f"memory://data/{name}?sv=1&sig={TOKEN}")
    assert TOKEN not in everything_about(caught.value)


@pytest.mark.parametrize("where", ["request", "session"])
def test_configured_headers_stay_on_their_host(
    where, reader, serve, site, root, tmp_path, monkeypatch
):
    given = {"headers": {"X-Api-Key": TOKEN}}
    settings = given if where == "request" else {"client_kwargs": given}
    monkeypatch.setitem(fsspec.config.conf, "http", settings)

    def redirect(request):
        location = f"{site.url}/{FILE}" if request.path == "/next" else "/next"
        return Reply(302, headers={"location": location})

    front = serve(redirect)
    assert content(listed(tmp_path, front.url)) == (root / FILE).read_bytes()
    assert {request.headers["x-api-key"] for request in front.requests} == {TOKEN}
    assert TOKEN not in repr(site.requests)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl, to make a certificate")
def test_fsspec_keeps_to_https(serve, site, tmp_path, monkeypatch):
    certificate = make_certificate(tmp_path / "certificate.pem")
    server = serve(lambda _: Reply(302, headers={"location": f"{site.url}/{FILE}"}), certificate)
    trust = ssl.create_default_context(cafile=certificate)
    monkeypatch.setitem(fsspec.config.conf, "https", {"ssl": trust})
    with pytest.raises(fl.Error, match="less safe"):
        listed(tmp_path, server.url)
    assert not site.requests


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY"])
def test_a_proxy_from_the_environment(variable, reader, serve, site, root, tmp_path, monkeypatch):
    proxy = serve(lambda request: file_reply(request, root / FILE))
    monkeypatch.setenv(variable, proxy.url)
    assert content(listed(tmp_path, site.url)) == (root / FILE).read_bytes()
    assert not site.requests
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    proxy.requests.clear()
    assert content(listed(tmp_path, site.url)) == (root / FILE).read_bytes()
    assert not proxy.requests


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl, to make a certificate")
def test_https(reader, serve, site, root, tmp_path, monkeypatch):
    certificate = make_certificate(tmp_path / "certificate.pem")
    server = serve(web_site(root), certificate)
    with pytest.raises(fl.Error, match=r"certificate.*SSL_CERT_FILE"):
        fl.ImageFolder(f"{server.url}/images")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))  # aiohttp reads it when it is imported.
    run_python(COMPARE, "WebDataset", root, server.url)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl, to make a certificate")
@pytest.mark.parametrize("message", ["certificate", "less safe"])
def test_libcurl_keeps_to_trusted_https(message, serve, site, root, tmp_path, monkeypatch):
    certificate = make_certificate(tmp_path / "certificate.pem")
    server = serve(lambda _: Reply(302, headers={"location": f"{site.url}/{FILE}"}), certificate)
    if message == "less safe":
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    source = listed(tmp_path, site.url)
    site.fault = lambda request, _: Reply(302, headers={"location": server.url})
    with pytest.raises(fl.Error, match=message):
        source[0]


@pytest.mark.parametrize(
    ("url", "variable", "message"),
    [
        ("nonsense://a/b", None, "fsspec cannot open nonsense://"),
        (f"zip://a::memory://me:{TOKEN}@b/c.zip", None, "cannot be chained"),
        ("memory://a", "RETRIES", "FEEDLINE_REMOTE_RETRIES must be a number from 0 to 1000"),
        ("memory://a", "TIMEOUT", 'FEEDLINE_REMOTE_TIMEOUT must be a number .*, got "nan"'),
    ],
)
def test_a_bad_setting(url, variable, message, monkeypatch):
    if variable:
        monkeypatch.setenv(f"FEEDLINE_REMOTE_{variable}", "nan")
    with pytest.raises(fl.ConfigError, match=message) as caught:
        fl.ImageFolder(url)
    assert TOKEN not in str(caught.value)


def test_nothing_is_loaded_early_and_a_missing_extra_is_named():
    program = """
        import sys, feedline as fl
        assert "fsspec" not in sys.modules and "libcurl" not in open("/proc/self/maps").read()
        sys.modules.update(s3fs=None, gcsfs=None, huggingface_hub=None, aiohttp=None)
        for scheme in ("s3", "gs", "hf", "http"):
            try:
                fl.ImageFolder(f"{scheme}://127.0.0.1/a")
            except fl.ConfigError as error:
                print(str(error).rpartition("pip install ")[2])
    """
    extras = [f'"feedline[{name}]"' for name in ("s3", "gs", "hf", "http")]
    assert run_python(program).split() == extras


# Its server stalls on request. A time limit of a day shows that nothing waits for one.
PRELUDE = """
    import os, signal, sys, threading
    from pathlib import Path
    import feedline as fl
    from remote_cases import *
    from remote_servers import *
    os.environ.update(FEEDLINE_REMOTE_TIMEOUT="86400", FEEDLINE_REMOTE_RETRIES="1000")
    server = Server(web_site(Path(sys.argv[1])))
    source = fl.ImageFolder(server.url + "/images")
    def stall():
        server.stalled.clear()
        server.fault = lambda request, reply: Reply(200, cut_at=-1, stalls=True)
"""


def test_ctrl_c_stops_a_listing_a_read_and_a_pause(reader, root):
    program = """
    def interrupt():
        server.stalled.wait()
        os.kill(os.getpid(), signal.SIGINT)
    def fail():
        server.stalled.clear()
        server.fault = lambda request, reply: server.stalled.set() or Reply(503)
    for trouble in (stall, fail):
        for work in (lambda: fl.ImageFolder(server.url), lambda: source.column("size"),
                     lambda: source[0], lambda: list(fl.Loader(source, [], batch_size=2))):
            trouble()
            try:
                threading.Thread(target=interrupt).start()
                work()
            except KeyboardInterrupt:
                print("stopped")
    """
    assert run_python(PRELUDE + program, root).split() == ["stopped"] * 8


@pytest.mark.parametrize("ending", ["loader.close()", "pass"])
def test_closing_and_exit_do_not_wait_for_the_server(ending, reader, root):
    program = f"""
    loader = fl.Loader(source, [], batch_size=2)
    stall()
    def consume():
        try:
            list(loader)
        except fl.Error:
            pass
    threading.Thread(target=consume, daemon=True).start()
    server.stalled.wait()
    {ending}
    """
    run_python(PRELUDE + program, root)


def test_a_forked_child_reads_beside_its_parent(reader, root):
    program = """
    import warnings
    warnings.simplefilter("ignore", DeprecationWarning)
    expected = batches(source)
    child = os.fork()
    for _ in range(3):
        assert_same_batches(batches(source), expected)
    assert_same_as_local("WebDataset", sys.argv[1], server.url)
    if child:
        print(os.waitpid(child, 0)[1])
        assert_same_batches(batches(source), expected)
    """
    assert run_python(PRELUDE + program, root) == "0\n"
