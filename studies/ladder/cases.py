"""The ladder's two pipelines, and feedline's loader for each rung."""

import dataclasses
from argparse import Namespace
from typing import Any

import numpy as np

import feedline as fl
from benchmarks.pipelines import TRAINING

# Enough that the end of an epoch costs nothing.
_EPOCH_BATCHES = 256


@dataclasses.dataclass(frozen=True)
class Case:
    title: str
    ops: list[fl.Operator]
    prefix_length: int
    batch_size: int
    peer_scripts: str


# The keys are the contestants' names for these pipelines.
CASES = {
    "records": Case(
        "raw CIFAR",
        [
            fl.DecodeRaw((32, 32, 3)),
            fl.Dilate(3),
            fl.GaussianBlur(11, 0.8),
            fl.RandomHorizontalFlip(),
            fl.RandomRotation(36, "bilinear"),
            fl.RandomZoom(0.1),
            fl.ToTensor(),
        ],
        prefix_length=3,
        batch_size=1024,
        peer_scripts="records",
    ),
    "train": Case("photos", TRAINING, prefix_length=1, batch_size=64, peer_scripts="images"),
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
    # A long order, and not a repeated source, so that a cache holds each sample once.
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
