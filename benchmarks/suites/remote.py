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

FIGURES = (
    "{:,.0f} samples/s, {:,.0f} µs of CPU each; up to {:,.0f} requests in flight from {:.0f} "
    "fetcher threads; proxy {:.0%} busy"
)


class Proxy(asyncio.Protocol):
    responses: dict[tuple[bytes, ...], bytes] = {}  # noqa: RUF012
    open_requests = most_open_requests = 0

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
        Proxy.open_requests += 1
        Proxy.most_open_requests = max(Proxy.most_open_requests, Proxy.open_requests)
        asyncio.get_running_loop().call_later(self.delay, self.reply, self.responses[key])

    def reply(self, response: bytes) -> None:
        Proxy.open_requests -= 1
        if not self.transport.is_closing():
            self.transport.write(response)

    def ask(self, lines: list[bytes]) -> bytes:
        method, target, _ = lines[0].decode().split()
        headers = dict(line.decode().split(": ", 1) for line in lines[1:])
        reply = self.forward(remote_servers.Request(method, target, headers))
        reply.headers.setdefault("content-length", str(len(reply.body)))
        head = "".join(f"{name}: {value}\r\n" for name, value in reply.headers.items())
        return f"HTTP/1.1 {reply.status} -\r\n{head}\r\n".encode() + reply.body


def run_proxy(upstream: str, delay: float, certificate: Path | None, parent: Connection) -> None:
    """Serves for ever, and sends the parent its port.

    When the parent asks, it sends its CPU time, and the most requests that were open since the last
    time.
    """

    def report() -> None:
        parent.recv()
        parent.send((time.process_time(), Proxy.most_open_requests))
        Proxy.most_open_requests = 0

    loop = asyncio.new_event_loop()
    tls = certificate and remote_servers.tls_context(certificate)
    listen = loop.create_server(
        lambda: Proxy(upstream, delay), "127.0.0.1", 0, ssl=tls, backlog=2048
    )
    parent.send(loop.run_until_complete(listen).sockets[0].getsockname()[1])
    loop.add_reader(parent, report)
    loop.run_forever()


def measure(source: fl.Source, options: argparse.Namespace, proxy: Connection) -> list[float]:
    """Returns the figures of one turn, in the order of `FIGURES`."""

    def counters() -> tuple[float, ...]:
        proxy.send(None)
        return time.perf_counter(), time.process_time(), *proxy.recv()

    ops = [] if options.only_read else TRAINING
    with fl.Loader(source, ops, batch_size=64, shuffle=True, threads=options.threads) as loader:
        sum(1 for _ in loader)  # The first epoch fills the JPEG index and opens the connections.
        count, start = 0, counters()
        while time.perf_counter() - start[0] < options.seconds:
            count += sum(len(batch["index"]) for batch in loader)
        end = counters()
        wall, ours, theirs = (end[i] - start[i] for i in range(3))
        threads = loader.stats()["fetch_threads"]
    return [count / wall, ours / count * 1e6, end[3], threads, theirs / wall]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--delay", type=float, default=20, help="in milliseconds")
    parser.add_argument("--https", action="store_true")
    parser.add_argument("--reader", choices=["libcurl", "fsspec"], default="libcurl")
    parser.add_argument("--only-read", action="store_true", help="leave out the pipeline")
    parser.add_argument("--threads", type=int, default=1, help="the worker threads")
    parser.add_argument("--copies", type=int, default=1, help="how often an epoch reads each file")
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
        folders = {"local": fl.ImageFolder(options.folder), "s3": fl.ImageFolder("s3://data")}
        sources = {name: fl.Concat([folder] * options.copies) for name, folder in folders.items()}
        results = interleave(
            sources, lambda name: measure(sources[name], options, proxy), options.rounds
        )

    for name, measured in results.items():
        print(f"{name}: {FIGURES.format(*medians(measured))}")
    remote, local = ([figures[0] for figures in results[name]] for name in ("s3", "local"))
    print(f"s3 keeps {median_and_range(ratios(remote, local), '.0%')} of the local rate")


if __name__ == "__main__":
    main()
