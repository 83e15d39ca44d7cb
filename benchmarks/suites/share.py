"""Measures the CPU time of one job, and of several jobs with and without `share=`."""

import argparse
import itertools
import multiprocessing
import statistics
import time
from typing import Any

import feedline as fl
from benchmarks.harness.rounds import interleave, ratios
from benchmarks.pipelines import TRAINING


def job(options: argparse.Namespace, share: str | None, start: Any, seconds: Any) -> None:
    source = fl.Concat([fl.ImageFolder(options.folder)] * 8)
    loader = fl.Loader(
        source, TRAINING, batch_size=options.batch_size, shuffle=True, seed=0, share=share
    )
    import numpy  # noqa: F401  Importing it here keeps it out of the measured time.

    start.wait()
    before = time.process_time()
    for batch in itertools.islice(loader.repeat(), options.samples // options.batch_size):
        batch["image"].ravel()[::1024].sum()  # This touches each page, as a copy to a GPU would.
    loader.close()
    seconds.put(time.process_time() - before)


def microseconds_a_sample(options: argparse.Namespace, jobs: int, share: str | None) -> float:
    start = multiprocessing.Barrier(jobs)
    seconds: Any = multiprocessing.SimpleQueue()
    processes = [
        multiprocessing.Process(target=job, args=(options, share, start, seconds))
        for _ in range(jobs)
    ]
    for process in processes:
        process.start()
    total: float = sum(seconds.get() for _ in processes)
    for process in processes:
        process.join()
    return total / int(options.samples) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--samples", type=int, default=12_800)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    cases: dict[str, tuple[int, str | None]] = {
        "one job": (1, None),
        f"{options.jobs} that share": (options.jobs, "benchmark"),
        f"{options.jobs} that do not": (options.jobs, None),
    }
    microseconds_a_sample(options, 1, None)  # This run fills the JPEG index.
    costs = interleave(
        cases, lambda name: microseconds_a_sample(options, *cases[name]), options.rounds
    )
    for name, measured in costs.items():
        cost = statistics.median(measured)
        each = ", ".join(f"{ratio:.2f}" for ratio in ratios(measured, costs["one job"]))
        print(f"{name}: {cost:,.0f} µs of CPU time a sample; times one job's: {each}")


if __name__ == "__main__":
    main()
