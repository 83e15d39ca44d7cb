"""Servers on loopback, and the settings that keep every storage client away from all others."""

import contextlib
import dataclasses
import gzip
import hashlib
import html
import http.client
import http.server
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote

KEY, SECRET, TOKEN = "AKIA0DUMMY0KEY0", "dummy/secret+0123456789", "dummy-token-0123456789"


def isolated_environment(home):
    """Returns this process's variables without credentials, proxies, telemetry or metadata."""
    foreign = re.compile("AWS_|GOOGLE_|GCE_|HF_|FSSPEC_|RCLONE_|SSL_CERT|.*_CA_BUNDLE|NETRC|XDG_")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not foreign.match(name) and not name.lower().endswith("_proxy")
    }
    nowhere = "http://127.0.0.1:9"
    return kept | {
        "HOME": str(home),
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": nowhere,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "BOTO_CONFIG": os.devnull,
        "DO_NOT_TRACK": "1",
        "FETCH_RAW_TOKEN_EXPIRY": "false",
        "FSSPEC_GS_TOKEN": "anon",
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        "GCSFS_NO_TELEMETRY": "1",
        "NO_GCE_CHECK": "true",
        "STORAGE_EMULATOR_HOST": nowhere,
        "HF_ENDPOINT": nowhere,
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_UPDATE_CHECK": "1",
        "HF_HUB_DISABLE_XET": "1",
    }


@dataclasses.dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]  # The names are in lower case.

    @property
    def path(self):
        return unquote(self.target.partition("?")[0], errors="surrogateescape")

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2]))

    @property
    def is_native(self):
        return self.headers.get("user-agent") == "feedline"


@dataclasses.dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = dataclasses.field(default_factory=dict)
    framing: str = "length"  # How the body's end is marked: "length", "chunks" or "close".
    cut_at: int | None = None  # The body stops at this byte. With -1, no status is sent either.
    stalls: bool = False  # At the cut, the connection stays open instead of closing.
    drip: int = 0  # If not 0, the body is sent at this many bytes per tenth of a second.


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.requestline.split()[1], headers)
        owner = self.server.owner
        owner.requests.append(request)
        reply = owner.answer(request)
        reply = owner.fault(request, reply) or reply
        if reply.cut_at != -1:
            self._send(reply)
        if reply.stalls:
            owner.stalled.set()
            owner.closing.wait()
        self.close_connection = reply.cut_at is not None or reply.framing == "close"

    do_HEAD = do_GET

    def _send(self, reply):
        body, headers = reply.body[: reply.cut_at], dict(reply.headers)
        if reply.framing == "length":
            headers.setdefault("content-length", str(len(reply.body)))
        elif reply.framing == "chunks":
            headers["transfer-encoding"] = "chunked"
            body = b"%x\r\n%s\r\n" % (len(body), body) if body else b""
            body += b"0\r\n\r\n" if reply.cut_at is None else b""
        self.send_response_only(reply.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        while reply.drip and body and not self.server.owner.closing.wait(0.1):
            self.wfile.write(body[: reply.drip])
            body = body[reply.drip :]
        self.wfile.write(body)


class _Listener(http.server.ThreadingHTTPServer):
    request_queue_size = 1024

    def process_request(self, request, address):
        self.owner.connections.append(request)
        super().process_request(request, address)

    def handle_error(self, request, address):
        if not isinstance(sys.exc_info()[1], OSError):  # A client may hang up.
            super().handle_error(request, address)


_used_ports = set()


def _listen_on_a_new_port():
    """A process remembers its URLs, so no test may get the port of an earlier one."""
    while (listener := _Listener(("127.0.0.1", 0), _Handler)).server_port in _used_ports:
        listener.server_close()
    _used_ports.add(listener.server_port)
    return listener


class Server:
    """Replies with `answer(request)`, which `fault(request, reply)` may change or replace."""

    def __init__(self, answer, certificate=None):
        self.answer = answer
        self.fault = lambda request, reply: None
        self.requests, self.connections = [], []
        self.stalled, self.closing = threading.Event(), threading.Event()
        self._listener = _listen_on_a_new_port()
        self._listener.owner = self
        if certificate:
            self._listener.socket = tls_context(certificate).wrap_socket(
                self._listener.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self._listener.server_port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self._listener.shutdown()
        self._listener.server_close()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


def make_certificate(path):
    """Writes a key and its certificate for 127.0.0.1 into one file."""
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout /dev/stdout"
    )
    path.write_bytes(subprocess.run(command.split(), check=True, capture_output=True).stdout)
    return path


def tls_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    return context


def file_reply(request, path):
    if not path.is_file():
        return Reply(404)
    return content_reply(request, path.read_bytes())


def gzip_reply(request, path, transcodes=True):
    """Returns the reply for an object that is stored with Content-Encoding: gzip.

    Google's service decodes it, and ignores Range, unless the request accepts gzip or the object
    has Cache-Control: no-transform.
    """
    if not path.is_file():
        return Reply(404)
    if transcodes and "gzip" not in request.headers.get("accept-encoding", ""):
        reply = Reply(200, path.read_bytes(), framing="chunks")
    else:
        reply = content_reply(request, gzip.compress(path.read_bytes(), mtime=0))
        reply.headers["content-encoding"] = "gzip"
    reply.headers["x-goog-stored-content-encoding"] = "gzip"
    return reply


def content_reply(request, content):
    headers = {"etag": f'"{hashlib.sha1(content).hexdigest()}"'}
    if not (asked := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("range", ""))):
        return Reply(200, content, headers)
    first, last = int(asked[1]), min(int(asked[2]), len(content) - 1)
    if first > last:
        return Reply(416, headers={"content-range": f"bytes */{len(content)}"})
    headers["content-range"] = f"bytes {first}-{last}/{len(content)}"
    return Reply(206, content[first : last + 1], headers)


def web_site(root):
    """Serves the files of `root`, with an index page for each folder."""

    def answer(request):
        path = root / request.path.lstrip("/")
        if not path.is_dir():
            return file_reply(request, path)
        if not request.path.endswith("/"):
            return Reply(301, headers={"location": quote(request.path) + "/"})
        names = [os.fsencode(inner.name) + b"/" * inner.is_dir() for inner in path.iterdir()]
        links = ["../", "?C=N;O=D", "/", *map(quote, names)]
        page = "".join(f'<a href="{html.escape(link)}">a name</a>\n' for link in links)
        return Reply(200, page.encode(), {"content-type": "text/html"})

    return answer


def forward_to(url):
    """Answers as a proxy that keeps every header, so that signatures stay valid."""

    def answer(request):
        with contextlib.closing(http.client.HTTPConnection(url.removeprefix("http://"))) as server:
            server.request(request.method, request.target, headers=request.headers)
            response = server.getresponse()
            headers = {name.lower(): value for name, value in response.getheaders()}
            headers.pop("transfer-encoding", None)
            return Reply(response.status, response.read(), headers)

    return answer


def find_rclone():
    installed = Path(__file__).parents[2] / "build/rclone/bin/rclone"
    return str(installed) if installed.exists() else shutil.which("rclone")


@contextlib.contextmanager
def s3_server(root, home, is_writable=False):
    """Yields the URL of an rclone that checks signatures. The folders of `root` are its buckets."""
    log = Path(home) / "rclone.log"
    command = [find_rclone(), "serve", "s3", root, "--addr=127.0.0.1:0"]
    command += [] if is_writable else ["--read-only"]
    command += [f"--auth-key={KEY},{SECRET}", "--dir-cache-time=0", "--copy-links"]
    with log.open("w") as output:
        process = subprocess.Popen(command, env=isolated_environment(home), stderr=output)
    try:
        while not (found := re.search(r"http://127\.0\.0\.1:\d+", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.02)
        yield found[0]
    finally:
        process.kill()
        process.wait()
