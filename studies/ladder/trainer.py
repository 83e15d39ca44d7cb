"""One rung of one loader, as a contestant of the arena: it sleeps for a step after each batch."""

import importlib
import itertools
import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from benchmarks.harness.child import RECORD_SIDE, SIDE, serve

# A sleep that ends so late was cut by the end of a turn.
_STOPPED_SECONDS = 0.25
_TF_WORKER = """
import sys, tensorflow as tf
service = tf.data.experimental.service
service.WorkerServer(service.WorkerConfig(sys.argv[1], "localhost:%port%")).join()
"""


def sleep_on_the_clock(seconds: float) -> None:
    """Sleep goes on while the arena has us stopped, which would give each turn a free step."""
    start = time.perf_counter()
    time.sleep(seconds)
    if time.perf_counter() - start > seconds + _STOPPED_SECONDS:
        time.sleep(seconds)


def no_loader(job: Namespace) -> Iterator[Any]:
    side = RECORD_SIDE if job.pipeline == "records" else SIDE
    return itertools.repeat((job.batch_size, 3, side, side))


def feedline(job: Namespace) -> Iterator[Any]:
    from studies.ladder.cases import make_loader

    for batch in make_loader(job, **job.setup).repeat():
        if job.setup.get("on_gpu"):
            batch["index"]._to_numpy()  # All fields are ready at one event, for which this waits.
        yield batch["image"].shape


def peer(job: Namespace, **options: Any) -> Iterator[Any]:
    script = importlib.import_module(f"benchmarks.peers.{job.peer_scripts}_{job.loader}")
    job = Namespace(**vars(job), threads=job.setup["threads"], folder=job.path, one_warp=False)
    if job.setup.get("prepared"):
        options["cached"] = True
    return script.batches(job, **options)


def tf_data_service(job: Namespace) -> Iterator[Any]:
    """Its other worker is in our process group, so the arena stops and ends that too."""
    assert os.environ.get("FEEDLINE_ISOLATED"), "start the service only through run_isolated"
    import tensorflow as tf

    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    address = dispatcher.target.partition("://")[2]
    core = str(job.setup["worker_core"])
    subprocess.Popen(["taskset", "-c", core, sys.executable, "-c", _TF_WORKER, address])
    # Its way for the trainer to take a share is a worker in the trainer's process.
    _local_worker = service.WorkerServer(service.WorkerConfig(address, "localhost:%port%"))
    # The turns should not begin before both are there.
    while dispatcher._num_workers() < 2:
        time.sleep(0.1)
    policy = service.ShardingPolicy.OFF
    yield from peer(job, distribute=service.distribute(policy, dispatcher.target, compression=None))


def steps(job: Namespace) -> Iterator[Any]:
    load = {"none": no_loader, "feedline": feedline}.get(job.loader, peer)
    for shape in (tf_data_service if "worker_core" in job.setup else load)(job):
        yield shape
        if job.step_seconds:
            sleep_on_the_clock(job.step_seconds)


def main() -> None:
    job = json.loads(sys.argv[1])
    os.sched_setaffinity(0, job["cores"])  # Before the imports, which size their thread pools.
    module = {"tf": "tensorflow", "dali": "nvidia.dali"}.get(job["loader"], "feedline")
    serve(importlib.import_module(module).__version__, steps)


if __name__ == "__main__":
    main()
