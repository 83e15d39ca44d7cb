"""Compares the training pipeline on a local folder and on the same folder through s3://.

The loader runs on one core. rclone and a proxy that delays each response run on another. rclone
would be the bottleneck there, so the proxy asks it once for each file, and replays the response.
"""

import argparse
import asyncio
import contextlib
import multiprocessing
import os
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import feedline as fl
from benchmarks.harness.rounds import interleave, medians, ratios
from benchmarks.harness.servers import remote_servers
from benchmarks.harness.tables import median_and_range
from benchmarks.pipelines import TRAINING


class Proxy(asyncio.Protocol):
    responses: dict[tuple[bytes, ...], bytes] = {}  # noqa: RUF012

    def __init__(self, upstream: str, delay: float) -> None:
        self.forward = remote_servers.forward_to(upstream)
        self.delay = delay
        self.received = b""

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.received += data
        if not self.received.endswith(b"\r\n\r\n"):
            return
        lines, self.received = self.received[:-4].split(b"\r\n"), b""
        key = (lines[0], *(line for line in lines if line.startswith(b"Range:")))
        if key not in self.responses:
            self.responses[key] = self.ask(lines)
        asyncio.get_running_loop().call_later(self.delay, self.transport.write, self.responses[key])

    def ask(self, lines: list[bytes]) -> bytes:
        method, target, _ = lines[0].decode().split()
        headers = dict(line.decode().split(": ", 1) for line in lines[1:])
        reply = self.forward(remote_servers.Request(method, target, headers))
        reply.headers.setdefault("content-length", str(len(reply.body)))
        head = "".join(f"{name}: {value}\r\n" for name, value in reply.headers.items())
        return f"HTTP/1.1 {reply.status} -\r\n{head}\r\n".encode() + reply.body


def run_proxy(upstream: str, delay: float, certificate: Path | None, parent: Connection) -> None:
    """Serves for ever. Sends the parent its port, and then its CPU time on each request."""

    def report() -> None:
        parent.recv()
        parent.send(time.process_time())

    loop = asyncio.new_event_loop()
    tls = certificate and remote_servers.tls_context(certificate)
    listen = loop.create_server(lambda: Proxy(upstream, delay), "127.0.0.1", 0, ssl=tls)
    parent.send(loop.run_until_complete(listen).sockets[0].getsockname()[1])
    loop.add_reader(parent, report)
    loop.run_forever()


def measure(source: fl.Source, seconds: float, proxy: Connection) -> tuple[float, float, float]:
    """Returns samples a second, the loader's µs of CPU time per sample, and the proxy's load."""

    def clocks() -> tuple[float, float, float]:
        proxy.send(None)
        return time.perf_counter(), time.process_time(), proxy.recv()

    with fl.Loader(source, TRAINING, batch_size=64, shuffle=True, threads=1) as loader:
        sum(1 for _ in loader)  # The first epoch fills the JPEG index and opens the connections.
        count, start = 0, clocks()
        while time.perf_counter() - start[0] < seconds:
            count += sum(len(batch["index"]) for batch in loader)
        wall, ours, theirs = (end - begin for begin, end in zip(start, clocks(), strict=True))
    return count / wall, ours / count * 1e6, theirs / wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--delay", type=float, default=20, help="in milliseconds")
    parser.add_argument("--https", action="store_true")
    parser.add_argument("--reader", choices=["libcurl", "fsspec"], default="libcurl")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2, help="the length of a turn")
    options = parser.parse_args()
    if len(cores := sorted(os.sched_getaffinity(0))) < 2 or not remote_servers.find_rclone():
        parser.error("this needs two cores, and rclone, which ./run test --all installs")

    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (home / "buckets").mkdir()
        (home / "buckets/data").symlink_to(options.folder.resolve())
        certificate = remote_servers.make_certificate(home / "tls") if options.https else None

        os.sched_setaffinity(0, cores[-1:])
        upstream = stack.enter_context(remote_servers.s3_server(home / "buckets", home))
        proxy, other_end = multiprocessing.Pipe()
        settings = (upstream, options.delay / 1000, certificate, other_end)
        multiprocessing.Process(target=run_proxy, args=settings, daemon=True).start()
        os.sched_setaffinity(0, cores[:1])

        environment = remote_servers.isolated_environment(home)
        os.environ.clear()
        os.environ.update(
            environment,
            AWS_ENDPOINT_URL=f"{'https' if certificate else 'http'}://127.0.0.1:{proxy.recv()}",
            FEEDLINE_REMOTE_READER=options.reader,
            **({"AWS_CA_BUNDLE": str(certificate)} if certificate else {}),
        )
        sources = {"local": fl.ImageFolder(options.folder), "s3": fl.ImageFolder("s3://data")}
        results = interleave(
            sources, lambda name: measure(sources[name], options.seconds, proxy), options.rounds
        )

    for name, measured in results.items():
        rate, cost, busy = medians(measured)
        print(f"{name}: {rate:,.0f} samples/s, {cost:,.0f} µs of CPU each; proxy {busy:.0%} busy")
    remote, local = ([rate for rate, _, _ in results[name]] for name in ("s3", "local"))
    print(f"s3 keeps {median_and_range(ratios(remote, local), '.0%')} of the local rate")


if __name__ == "__main__":
    main()
