"""A loopback HTTP server that makes up any number of tar shards from a few photos.

`/new/COUNT/NUMBER.tar` has COUNT samples whose bytes no other shard has, so that no JPEG is ever in
feedline's index. Under `/seen/` all shards are equal, as if an earlier pass had indexed them. The
server runs on the loaders' cores, so it uses `sendfile` to take as little of them as it can.
"""

import bisect
import contextlib
import dataclasses
import io
import multiprocessing
import os
import re
import socket
import tarfile
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from benchmarks.workloads import list_files

_NUMBER_BYTES = 8
# A JPEG comment with room for the shard's number and the sample's.
_COMMENT = b"\xff\xfe\x00" + bytes([2 + 2 * _NUMBER_BYTES])


@dataclasses.dataclass
class _Template:
    """A shard, and the offsets at which its number belongs."""

    file: IO[bytes]
    size: int
    places: list[int]


def _write_template(photos: str, count: int, file: IO[bytes]) -> _Template:
    paths, labels = list_files(photos)
    places = []
    with tarfile.open(fileobj=file, mode="w", format=tarfile.USTAR_FORMAT) as shard:
        for number in range(count):
            which = number * max(len(paths) // count, 1) % len(paths)
            photo = Path(paths[which]).read_bytes()
            places.append(file.tell() + tarfile.BLOCKSIZE + 2 + len(_COMMENT))
            comment = _COMMENT + number.to_bytes(2 * _NUMBER_BYTES)
            members = {"jpg": photo[:2] + comment + photo[2:], "cls": b"%d" % labels[which]}
            for extension, data in members.items():
                member = tarfile.TarInfo(f"{number:06}.{extension}")
                member.size = len(data)
                shard.addfile(member, io.BytesIO(data))
    file.flush()
    return _Template(file, file.tell(), places)


def _respond(connection: socket.socket, request: str, templates: dict[int, _Template]) -> None:
    if not (url := re.match(r"GET /(new|seen)/(\d+)/(\d+)\.tar ", request)):
        connection.sendall(b"HTTP/1.1 404 -\r\nContent-Length: 0\r\n\r\n")
        return
    template = templates[int(url[2])]
    at, end, head = 0, template.size, "200 -"
    if wanted := re.search(r"(?i)\r\nrange: bytes=(\d+)-(\d*)", request):
        at, end = int(wanted[1]), min(int(wanted[2] or end) + 1, end)
        head = f"206 -\r\nContent-Range: bytes {at}-{end - 1}/{template.size}"
    connection.sendall(f"HTTP/1.1 {head}\r\nContent-Length: {end - at}\r\n\r\n".encode())
    places = template.places if url[1] == "new" else []
    within = places[bisect.bisect_left(places, at) : bisect.bisect(places, end - _NUMBER_BYTES)]
    for place in [*within, end]:
        while at < place:
            at += os.sendfile(connection.fileno(), template.file.fileno(), at, place - at)
        if place < end:
            connection.sendall(int(url[3]).to_bytes(_NUMBER_BYTES), socket.MSG_MORE)
            at += _NUMBER_BYTES


def _serve(listener: socket.socket, templates: dict[int, _Template], delay: float) -> None:
    def answer(connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection, contextlib.suppress(ConnectionError):
            while request := connection.recv(1 << 16):
                time.sleep(delay)
                _respond(connection, request.decode(), templates)

    while True:
        threading.Thread(target=answer, args=listener.accept()[:1], daemon=True).start()


@contextlib.contextmanager
def shard_server(photos: str, counts: list[int], delay: float) -> Iterator[str]:
    """Yields the URL of a server process that waits `delay` seconds before each response."""
    with contextlib.ExitStack() as stack:
        templates = {
            count: _write_template(photos, count, stack.enter_context(tempfile.TemporaryFile()))
            for count in counts
        }
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=2048))
        server = multiprocessing.get_context("fork").Process(
            target=_serve, args=(listener, templates, delay), daemon=True
        )
        server.start()
        stack.callback(server.kill)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
