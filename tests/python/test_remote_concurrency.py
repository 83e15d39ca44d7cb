"""How many requests a loader has in flight, and the threads and memory that they take."""

import resource
import shutil
import subprocess
import threading
import time

import pytest
from helpers import run_python, write
from remote_cases import content, table_of
from remote_servers import Reply, content_reply, make_certificate, web_site

import feedline as fl

pytestmark = pytest.mark.usefixtures("isolated")


class Gate:
    """A fault that holds the replies until `count` are open, after it has let `skipped` pass."""

    def __init__(self, count, skipped=0):
        self.count, self.arrived = count, -skipped
        self.lock, self.opened = threading.Lock(), threading.Event()
        self.was_reached = False

    def __call__(self, request=None, reply=None):
        with self.lock:
            self.arrived += 1
            if self.arrived <= 0:
                return
            if self.arrived == self.count and not self.opened.is_set():
                self.was_reached = True
                self.opened.set()
        if not self.opened.wait(25):  # Before the client's timeout, so that no retry is counted.
            self.opened.set()


READ_MANY = """
    import resource, sys, remote_cases, feedline as fl
    from helpers import assert_same_batches, status
    kind, root, url, batch_size, opened = sys.argv[1:]
    resource.setrlimit(resource.RLIMIT_NOFILE, (8192, 8192))

    def repeated(place):
        source = remote_cases.SOURCES[kind][0](lambda name: f"{place}/{name}")
        return fl.Subset(source, [i % len(source) for i in range(1300)])

    def read(source):
        with fl.Loader(source, batch_size=int(batch_size), threads=2) as loader:
            before = status("Threads")
            batches = [(batch, status("Threads")) for batch in loader]
            return [batch for batch, _ in batches], max(count for _, count in batches) - before

    source = repeated(url)
    open(opened, "w").close()
    batches, threads = read(source)
    assert_same_batches(batches, read(repeated(root))[0])
    print(threads)
"""


@pytest.mark.skipif(
    resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 8192, reason="needs 8,192 descriptors"
)
@pytest.mark.parametrize(
    ("kind", "batch_size", "skipped"),
    [
        *((kind, 256, 0) for kind in ("ImageFolder", "Coco", "TFRecord", "WebDataset", "Prepared")),
        # With small batches, the loader goes this far ahead only when it knows a batch's size.
        ("FileList", 8, 300),
    ],
)
def test_hundreds_of_reads_take_few_threads(
    kind, batch_size, skipped, serve, remote_data, tmp_path
):
    server, gate, opened = serve(web_site(remote_data)), Gate(500, skipped), tmp_path / "opened"
    server.fault = lambda *_: gate() if opened.exists() else None
    threads = int(run_python(READ_MANY, kind, remote_data, server.url, batch_size, opened))
    assert gate.was_reached
    assert threads <= 16  # 2 workers, up to 8 for libcurl, and a few for the fetchers.


@pytest.mark.parametrize("threads", [1, 2])
def test_reads_go_on_behind_a_slow_one(threads, serve, tmp_path):
    server = serve(lambda request: content_reply(request, request.path.encode()))
    source = fl.FileList(table_of(tmp_path, *(f"{i}.jpg" for i in range(1000))), server.url)
    gate = Gate(2)  # The slow read ends only when a far later one has begun.
    server.fault = lambda request, _: gate() if request.path in ("/20.jpg", "/900.jpg") else None
    with fl.Loader(source, batch_size=8, threads=threads) as loader:
        files = [bytes(file) for batch in loader for file in batch["image"]]
    assert files == [f"/{i}.jpg".encode() for i in range(1000)]
    assert gate.was_reached


def test_reads_through_python_overlap(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("FEEDLINE_REMOTE_READER", "fsspec")
    server = serve(lambda request: content_reply(request, request.path.encode()))
    source = fl.FileList(table_of(tmp_path, *(f"{i}.jpg" for i in range(64))), server.url)
    server.fault = gate = Gate(32)
    with fl.Loader(source, batch_size=64, threads=1) as loader:
        files = [bytes(file) for file in next(iter(loader))["image"]]
    assert files == [f"/{i}.jpg".encode() for i in range(64)]
    assert gate.was_reached


def test_local_files_and_a_disk_cache_mix_with_urls(serve, remote_data, tmp_path):
    url = serve(web_site(remote_data)).url
    local = fl.TFRecord(f"{remote_data}/shards/*.tfrecord")
    source = fl.Concat([fl.TFRecord(f"{url}/shards/*.tfrecord"), local])
    expected = [content(local, i) for i in range(len(local))] * 2
    cache = fl.Cache(memory=0, disk="10MB")
    with fl.Loader(source, batch_size=len(source), read_ahead=16, cache=cache) as loader:
        for _ in range(3):
            assert [bytes(file) for batch in loader for file in batch["image"]] == expected
        assert loader.stats()["cache_hits"] > 0


def test_large_files_of_unknown_size_take_bounded_memory(serve, tmp_path):
    body = bytes(40_000_000)
    server = serve(lambda request: content_reply(request, b"x"))
    table = table_of(tmp_path, *(f"{i}.jpg" for i in range(32)))
    gate = Gate(32)
    server.fault = lambda request, _: (gate() or Reply(200, body)) if request.is_native else None
    program = """
        import sys, feedline as fl
        from helpers import status
        source = fl.FileList(sys.argv[1], sys.argv[2])
        before = status("VmHWM")
        ops = [fl.Map(len, "image", pure=True)]
        with fl.Loader(source, ops, batch_size=32, threads=1, prefetch=1) as loader:
            assert list(next(iter(loader))["image"]) == [40_000_000] * 32
        print(status("VmHWM") - before)
    """
    assert int(run_python(program, table, server.url)) < 700_000  # In kB. All would take 1.28 GB.
    assert gate.was_reached


def test_reads_go_on_once_a_slow_worker_has_freed_memory(serve, tmp_path):
    body = bytes(30_000_000)
    server = serve(lambda request: Reply(200, body))
    source = fl.FileList(table_of(tmp_path, *(f"{i}.jpg" for i in range(24))), server.url)
    ops = [fl.Map(lambda file: time.sleep(0.1) or len(file), "image", pure=True)]
    settings = {"threads": 1, "prefetch": 1, "read_ahead": 4, "timeout": 60}
    with fl.Loader(source, ops, batch_size=24, **settings) as loader:
        assert list(next(iter(loader))["image"]) == [len(body)] * 24


def test_a_worker_may_wait_for_a_download_that_waits_for_memory(serve, tmp_path):
    """The substitute for a missing file is one that a fetcher is reading for the cache."""
    program = """
        import sys, warnings, feedline as fl
        warnings.simplefilter("ignore")
        source, ops = fl.FileList(sys.argv[1], sys.argv[2]), [fl.Map(len, "image", pure=True)]
        settings = {"on_error": "replace", "cache": fl.Cache("1MB"), "timeout": 60}
        with fl.Loader(source, ops, batch_size=4, seed=0, threads=1, prefetch=1, **settings) as it:
            print(*next(iter(it))["image"])
    """
    table = table_of(tmp_path, *(f"{i}.jpg" for i in range(4)))

    def small_files(request):
        number = int(request.path[1])
        return Reply(200, bytes(number)) if number else Reply(404)

    substitute = int(run_python(program, table, serve(small_files).url).split()[0])
    server, gate, body = serve(small_files), Gate(4), bytes(180_000_000)

    def large_files(request, reply):
        if not request.is_native:
            return None
        gate()
        if reply.status == 404:
            return None
        time.sleep(1 if len(reply.body) == substitute else 0.3)  # Only two of them fit.
        return Reply(200, body)

    server.fault = large_files
    assert run_python(program, table, server.url).split() == [str(len(body))] * 4
    assert gate.was_reached


@pytest.mark.parametrize("limit", [40, 128])
def test_a_low_limit_on_descriptors_only_slows_the_reads(limit, serve, tmp_path):
    files = serve(lambda request: content_reply(request, request.path.encode()))
    front = serve(lambda request: Reply(302, headers={"location": files.url + request.path}))
    program = """
        import resource, sys, feedline as fl
        resource.setrlimit(resource.RLIMIT_NOFILE, (int(sys.argv[3]),) * 2)
        with fl.Loader(fl.FileList(sys.argv[1], sys.argv[2]), batch_size=50) as loader:
            files = [bytes(file) for batch in loader for file in batch["image"]]
        assert files == [f"/{i}.jpg".encode() for i in range(200)]
    """
    table = table_of(tmp_path, *(f"{i}.jpg" for i in range(200)))
    run_python(program, table, front.url, limit)


def test_a_list_of_many_hosts_leaves_few_connections_open(serve, tmp_path):
    hosts = [serve(lambda request: content_reply(request, b"x")) for _ in range(60)]

    def redirect(request):
        return Reply(302, headers={"location": hosts[int(request.path[1:-4])].url + request.path})

    program = """
        import os, sys, feedline as fl
        source = fl.FileList(sys.argv[1], sys.argv[2])
        with fl.Loader(source, batch_size=60, threads=1, read_ahead=0, prefetch=1) as loader:
            before = len(os.listdir("/proc/self/fd"))
            assert len(next(iter(loader))["image"]) == 60
            print(len(os.listdir("/proc/self/fd")) - before)
    """
    table = table_of(tmp_path, *(f"{i}.jpg" for i in range(60)))
    assert int(run_python(program, table, serve(redirect).url)) < 30


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl, to make a certificate")
def test_a_folder_of_certificates_is_trusted_too(serve, tmp_path, monkeypatch):
    certificate = make_certificate(write(tmp_path / "trusted/a.pem", b""))
    subprocess.run(["openssl", "rehash", certificate.parent], check=True)
    monkeypatch.setenv("SSL_CERT_DIR", str(certificate.parent))
    server = serve(lambda request: content_reply(request, b"content"), certificate)
    program = """
        import pathlib, sys
        from remote_cases import content, listed
        assert content(listed(pathlib.Path(sys.argv[1]), sys.argv[2])) == b"content"
    """
    run_python(program, tmp_path, server.url)
    assert server.requests[-1].is_native


def test_a_process_may_fork_and_exit_with_reads_in_flight(serve, tmp_path):
    def answer(request):
        is_held = request.is_native and int(request.path[1:-4]) >= 8
        return Reply(200, cut_at=-1, stalls=True) if is_held else content_reply(request, b"x")

    server = serve(answer)
    program = """
        import os, sys, warnings, feedline as fl
        warnings.simplefilter("ignore", DeprecationWarning)
        source = fl.FileList(sys.argv[1], sys.argv[2])
        def begin():
            batches = iter(fl.Loader(source, batch_size=8))
            assert [bytes(file) for file in next(batches)["image"]] == [b"x"] * 8
            return batches
        running = [begin()]
        child = os.fork()
        if child:
            print(os.waitpid(child, 0)[1])
        else:
            running.append(begin())
    """
    table = table_of(tmp_path, *(f"{i}.jpg" for i in range(200)))
    assert run_python(program, table, server.url) == "0\n"
    assert server.stalled.is_set()
