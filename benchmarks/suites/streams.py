"""Streams remote tar shards through the training pipeline, beside webdataset in a DataLoader.

It also measures the time to the first batch, and the memory over a whole pass. The server runs on
the same cores. It needs the packages of `./run test --all`, and curl for webdataset.
"""

import argparse
import contextlib
import os
import tempfile
from pathlib import Path

from benchmarks.harness.comparison import Candidate, Comparison
from benchmarks.harness.process import median_rate, rates
from benchmarks.harness.rounds import ratios
from benchmarks.harness.shard_server import shard_server
from benchmarks.harness.system import CORES, exit_on_sigterm, measure_in_new_process
from benchmarks.harness.tables import markdown_table, median_and_range

_SAMPLES_IN_SMALL_SHARD = 20
_PROGRAM = """
import sys, time
start = time.perf_counter()
import feedline as fl
from benchmarks.harness.system import memory_mb
from benchmarks.pipelines import TRAINING

source, samples = fl.WebDataset(sys.argv[1], streaming=True), int(sys.argv[2])
batches = fl.Loader(source, TRAINING, batch_size=64, shuffle=True).repeat()
next(batches)
print(time.perf_counter() - start)
for tenth in range(10):
    for _ in range(samples // 640):
        next(batches)
    print(memory_mb("VmRSS"))
"""


def compare(shards: str, options: argparse.Namespace) -> str:
    job = {"pipeline": "train", "batch_size": 64, "path": shards.replace("KIND", "new")}
    workers = [{"workers": count} for count in (CORES, CORES + 1, 2 * CORES)]
    peers = {"webdataset, with Pillow": False, "webdataset, tuned": True}
    with contextlib.closing(Comparison(job)) as comparison:
        for name, is_tuned in peers.items():
            setups = [setup | {"tuned": is_tuned} for setup in workers]
            comparison.add(Candidate(name, "streams_webdataset", setups), trial_seconds=4)
        for name, kind in {"feedline, first pass": "new", "feedline, indexed": "seen"}.items():
            setup = {"path": shards.replace("KIND", kind)}
            comparison.add(Candidate(name, "streams_feedline", [setup]))
        turns = comparison.run(options.rounds, options.seconds)
    rows = [
        [
            name,
            f"{median_rate(taken):,.0f}",
            *(median_and_range(ratios(rates(taken), rates(turns[peer]))) for peer in peers),
            f"{max(turn.peak_memory_mb for turn in taken):,.0f}",
        ]
        for name, taken in turns.items()
    ]
    return markdown_table(["loader", "samples/s", *(f"to {peer}" for peer in peers), "MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--photos", type=Path, required=True, help="JPEGs in class folders")
    add("--shards", type=int, default=10_000)
    add("--samples", type=int, default=1000, help="in a shard")
    add("--delay", type=float, default=20, help="of each response, in milliseconds")
    add("--rounds", type=int, default=7)
    add("--seconds", type=float, default=4.0, help="the length of a turn")
    options = parser.parse_args()
    exit_on_sigterm()
    counts = [options.samples, _SAMPLES_IN_SMALL_SHARD]
    with (
        tempfile.TemporaryDirectory() as scratch,
        shard_server(str(options.photos), counts, options.delay / 1000) as server,
    ):
        os.environ.update(FEEDLINE_CACHE_DIR=scratch, no_proxy="127.0.0.1")
        numbers = f"{{0..{options.shards - 1}}}.tar"
        large, small = (f"{server}/KIND/{count}/{numbers}" for count in counts)
        print(compare(large, options))

        os.environ["FEEDLINE_CACHE_DIR"] = f"{scratch}/empty"
        seconds, *_ = measure_in_new_process(_PROGRAM, large.replace("KIND", "new"), 0)
        print(f"\nThe first batch comes {seconds:.2f} s after the import begins.")
        samples = options.shards * _SAMPLES_IN_SMALL_SHARD
        _, *memory = measure_in_new_process(_PROGRAM, small.replace("KIND", "new"), samples)
        print(f"MB after each tenth of a pass over {samples:,} samples:", *map(round, memory))


if __name__ == "__main__":
    main()
