"""A loopback HTTP server that makes up any number of tar shards from a few photos.

`/new/COUNT/NUMBER.tar` has COUNT samples whose bytes no other shard has, so that no JPEG is ever in
feedline's index. Under `/seen/` all shards are equal, as if an earlier pass had indexed them.
"""

import asyncio
import contextlib
import functools
import io
import multiprocessing
import re
import socket
import tarfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.workloads import list_files

_NUMBER_BYTES = 8
# A JPEG comment with room for the shard's number and the sample's.
_COMMENT = b"\xff\xfe\x00" + bytes([2 + 2 * _NUMBER_BYTES])


@functools.cache
def _template(photos: str, count: int) -> tuple[bytes, list[int]]:
    """Returns a shard, and the offsets at which its number belongs."""
    paths, labels = list_files(photos)
    content, places = io.BytesIO(), []
    with tarfile.open(fileobj=content, mode="w", format=tarfile.USTAR_FORMAT) as shard:
        for number in range(count):
            which = number * max(len(paths) // count, 1) % len(paths)
            photo = Path(paths[which]).read_bytes()
            places.append(content.tell() + tarfile.BLOCKSIZE + 2 + len(_COMMENT))
            comment = _COMMENT + number.to_bytes(2 * _NUMBER_BYTES)
            members = {"jpg": photo[:2] + comment + photo[2:], "cls": b"%d" % labels[which]}
            for extension, data in members.items():
                member = tarfile.TarInfo(f"{number:06}.{extension}")
                member.size = len(data)
                shard.addfile(member, io.BytesIO(data))
    return content.getvalue(), places


def _response(photos: str, request: str) -> Iterator[bytes | bytearray]:
    if not (url := re.match(r"(GET|HEAD) /(new|seen)/(\d+)/(\d+)\.tar ", request)):
        yield b"HTTP/1.1 404 -\r\nContent-Length: 0\r\n\r\n"
        return
    content, places = _template(photos, int(url[3]))
    first, end, head = 0, len(content), "200 -"
    if wanted := re.search(r"(?i)\r\nrange: bytes=(\d+)-(\d*)", request):
        first, end = int(wanted[1]), min(int(wanted[2] or end) + 1, end)
        head = f"206 -\r\nContent-Range: bytes {first}-{end - 1}/{len(content)}"
    yield f"HTTP/1.1 {head}\r\nContent-Length: {end - first}\r\n\r\n".encode()
    if url[1] == "HEAD":
        return
    mark = int(url[4]).to_bytes(_NUMBER_BYTES) if url[2] == "new" else bytes(_NUMBER_BYTES)
    for start in range(first, end, 1 << 20):
        piece = bytearray(memoryview(content)[start : min(start + (1 << 20), end)])
        for place in places:
            if 0 <= place - start <= len(piece) - _NUMBER_BYTES:
                piece[place - start : place - start + _NUMBER_BYTES] = mark
        yield piece


async def _serve(listener: socket.socket, photos: str, delay: float) -> None:
    loop = asyncio.get_running_loop()

    async def answer(connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection, contextlib.suppress(ConnectionError):
            while request := await loop.sock_recv(connection, 1 << 16):
                await asyncio.sleep(delay)
                for piece in _response(photos, request.decode()):
                    await loop.sock_sendall(connection, piece)

    async with asyncio.TaskGroup() as tasks:
        while True:
            tasks.create_task(answer((await loop.sock_accept(listener))[0]))


@contextlib.contextmanager
def shard_server(photos: str, counts: list[int], delay: float) -> Iterator[str]:
    """Yields the URL of a server process that waits `delay` seconds before each response."""
    for count in counts:
        _template(photos, count)
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        listener.setblocking(False)
        server = multiprocessing.get_context("fork").Process(
            target=lambda: asyncio.run(_serve(listener, photos, delay)), daemon=True
        )
        server.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.kill()
