"""The CPU time of one job, and of several with and without `share`."""

import argparse
import itertools
import multiprocessing
import statistics
import time
from typing import Any

import feedline as fl
from benchmarks.pipelines import TRAINING


def job(arguments: argparse.Namespace, share: str | None, start: Any, seconds: Any) -> None:
    source = fl.Concat([fl.ImageFolder(arguments.folder)] * 8)
    loader = fl.Loader(
        source, TRAINING, batch_size=arguments.batch_size, shuffle=True, seed=0, share=share
    )
    import numpy  # noqa: F401  Not a part of the loader's time.

    start.wait()
    before = time.process_time()
    for batch in itertools.islice(loader.repeat(), arguments.samples // arguments.batch_size):
        batch["image"].ravel()[::1024].sum()  # Touches each page, as a copy to a GPU would.
    loader.close()
    seconds.put(time.process_time() - before)


def microseconds_a_sample(arguments: argparse.Namespace, jobs: int, share: str | None) -> float:
    start, seconds = multiprocessing.Barrier(jobs), multiprocessing.SimpleQueue()
    processes = [
        multiprocessing.Process(target=job, args=(arguments, share, start, seconds))
        for _ in range(jobs)
    ]
    for process in processes:
        process.start()
    total = sum(seconds.get() for _ in processes)
    for process in processes:
        process.join()
    return total / int(arguments.samples) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--samples", type=int, default=12_800)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    cases = {
        "one job": (1, None),
        f"{arguments.jobs} that share": (arguments.jobs, "benchmark"),
        f"{arguments.jobs} that do not": (arguments.jobs, None),
    }
    microseconds_a_sample(arguments, 1, None)  # It fills the JPEG index.
    rounds = [
        [microseconds_a_sample(arguments, *case) for case in cases.values()]
        for _ in range(arguments.rounds)
    ]
    for column, name in enumerate(cases):
        cost = statistics.median(times[column] for times in rounds)
        ratios = ", ".join(f"{times[column] / times[0]:.2f}" for times in rounds)
        print(f"{name}: {cost:,.0f} µs of CPU time a sample; times one job's: {ratios}")


if __name__ == "__main__":
    main()
