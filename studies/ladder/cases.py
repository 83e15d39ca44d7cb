"""The ladder's two pipelines, and feedline's loader for each stage."""

import dataclasses
from argparse import Namespace
from typing import Any

import numpy as np

import feedline as fl
from benchmarks.pipelines import RECORDS, TRAINING

# An epoch has this many batches, so that epoch boundaries cost nothing measurable.
_EPOCH_BATCHES = 256


@dataclasses.dataclass(frozen=True)
class Case:
    title: str
    ops: list[fl.Operator]
    prefix_length: int  # The number of leading steps that are not random.
    batch_size: int
    peer_family: str  # A peer runs the module `benchmarks.peers.FAMILY_PEER`.


# The keys are the names that the modules in `benchmarks.peers` use for these pipelines.
CASES = {
    "records": Case("raw CIFAR", RECORDS, prefix_length=3, batch_size=1024, peer_family="records"),
    "train": Case("photos", TRAINING, prefix_length=1, batch_size=64, peer_family="images"),
}


def open_source(job: Namespace) -> fl.Source:
    return fl.TFRecord(job.path) if job.pipeline == "records" else fl.ImageFolder(job.path)


def make_loader(
    job: Namespace,
    prepared: bool = False,
    threads: int = 1,
    cache: str | None = None,
    on_gpu: bool = False,
    workers: fl.Ray | None = None,
    **settings: Any,
) -> fl.Loader:
    case = CASES[job.pipeline]
    source = fl.Prepared(job.prepared_path) if prepared else open_source(job)
    ops = case.ops
    if on_gpu:
        ops = [*ops[: case.prefix_length], fl.On("cuda", ops[case.prefix_length :])]
        settings |= {"device": "cuda", "framework": "dlpack"}
    # The order is repeated rather than the source, so that a cache holds each sample once.
    order = np.random.default_rng(0).permutation(_EPOCH_BATCHES * job.batch_size) % len(source)
    return fl.Loader(
        source,
        [fl.On(workers, ops)] if workers else ops,
        batch_size=job.batch_size,
        sampler=order,
        seed=0,
        threads=threads,
        cache=fl.Cache(memory=cache) if cache else None,
        **settings,
    )
