"""The child process for one stage of one loader. Its training step is a sleep after each batch."""

import importlib
import itertools
import os
import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from benchmarks.harness.child import Shape, read_job, report_batches
from benchmarks.workloads import image_side

# A sleep that ends this late was interrupted by the end of a turn.
_PAUSED_SECONDS = 0.25


def sleep_within_turn(seconds: float) -> None:
    """Repeats a sleep that ran while this process was paused, so no turn gets a free step."""
    start = time.perf_counter()
    time.sleep(seconds)
    if time.perf_counter() - start > seconds + _PAUSED_SECONDS:
        time.sleep(seconds)


def no_loader(job: Namespace) -> Iterator[Shape]:
    side = image_side(job.pipeline)
    return itertools.repeat((job.batch_size, 3, side, side))


def feedline(job: Namespace) -> Iterator[Shape]:
    from studies.ladder.cases import make_loader

    for batch in make_loader(job, **job.setup).repeat():
        if job.setup.get("on_gpu"):
            batch["index"]._to_numpy()  # This waits for the event that covers all fields.
        yield batch["image"].shape


def peer(job: Namespace, **options: Any) -> Iterator[Shape]:
    module = importlib.import_module(f"benchmarks.peers.{job.peer_family}_{job.loader}")
    job = Namespace(**vars(job), threads=job.setup["threads"], one_warp=False)
    if job.setup.get("prepared"):
        options["cached"] = True
    yield from module.batches(job, **options)


def tf_data_service(job: Namespace) -> Iterator[Shape]:
    """The remote worker is in this process group, so the harness pauses and ends it too."""
    from benchmarks.peers.tf_service import Service

    service = Service(job.setup["worker_core"])
    _local_worker = service.start_local_worker()
    # Timing must not begin until both workers have registered.
    while service.dispatcher._num_workers() < 2:
        time.sleep(0.1)
    yield from peer(job, distribute=service.distribute())


def steps(job: Namespace) -> Iterator[Shape]:
    load: Any = {"none": no_loader, "feedline": feedline}.get(job.loader, peer)
    for shape in (tf_data_service if "worker_core" in job.setup else load)(job):
        yield shape
        if job.step_seconds:
            sleep_within_turn(job.step_seconds)


def main() -> None:
    job = read_job()
    # The libraries size their thread pools when they are imported, so this comes first.
    os.sched_setaffinity(0, job.cores)
    module = {"tf": "tensorflow", "dali": "nvidia.dali"}.get(job.loader, "feedline")
    report_batches(importlib.import_module(module).__version__, steps)


if __name__ == "__main__":
    main()
