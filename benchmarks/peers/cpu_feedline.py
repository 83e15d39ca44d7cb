"""feedline's side of every comparison on the CPU.

It also runs under older builds of feedline, so it must use only the public API.
"""

import itertools
import runpy
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

import feedline as fl
from benchmarks import pipelines
from benchmarks.harness.child import Shape, report_batches
from benchmarks.harness.system import CHECKOUT
from benchmarks.peers.first_epochs import first_epochs
from benchmarks.workloads import RECORD_REPEATS, repeats_per_epoch

_DEFAULTS = {
    "threads": None,
    "dct_scaling": False,
    "one_warp": False,
    "first_epoch": False,
    "first_epoch_bytes": 600e6,
    "index_first": False,
}
_ARRAY_ROWS, _ARRAY_COLUMNS = 1 << 18, 16
# A batch of small arrays takes about as long as a report to the parent, so they go in groups.
_ARRAY_BATCHES_PER_REPORT = 64


def open_dataset(job: Namespace) -> fl.Source:
    if job.pipeline == "records":
        return fl.TFRecord(job.path)
    if job.pipeline == "ssd":
        return fl.Coco(*job.coco)
    return fl.AudioFolder(job.path) if job.pipeline == "logmel" else fl.ImageFolder(job.path)


def make_ops(job: Namespace) -> Any:
    if job.pipeline in ("train", "val"):
        ops = pipelines.TRAINING if job.pipeline == "train" else pipelines.VALIDATION
        return [fl.DecodeImage(dct_scaling=job.dct_scaling), *ops[1:]]
    if job.pipeline == "records":
        return pipelines.RECORDS_ONE_WARP if job.one_warp else pipelines.RECORDS
    if job.pipeline in ("randaugment", "dino"):
        example = runpy.run_path(str(CHECKOUT / f"examples/{job.pipeline}.py"))
        return example["RECIPE"] if job.pipeline == "dino" else example["recipe"](1000)
    return {"ssd": pipelines.SSD, "logmel": pipelines.LOG_MEL}[job.pipeline]


def make_loader(job: Namespace, source: fl.Source) -> fl.Loader:
    return fl.Loader(
        source,
        make_ops(job),
        batch_size=job.batch_size,
        shuffle=job.pipeline != "val",
        threads=job.threads,
    )


def file_batches(job: Namespace) -> Iterator[Shape]:
    dataset = open_dataset(job)
    if job.index_first:
        with make_loader(job, dataset) as loader:
            sum(1 for _ in loader)
    if job.first_epoch:
        endless = first_epochs(job, dataset, make_loader, job.first_epoch_bytes)
    else:
        repeats = RECORD_REPEATS if job.pipeline == "records" else repeats_per_epoch(len(dataset))
        endless = make_loader(job, fl.Concat([dataset] * repeats)).repeat()
    field = {"dino": "global0", "logmel": "audio"}.get(job.pipeline, "image")
    for batch in endless:
        yield batch[field].shape


def cached_batches(job: Namespace) -> Iterator[Shape]:
    """Runs the training pipeline, once every decoded photo is in the cache."""
    photos = fl.ImageFolder(job.path)
    # The order is repeated rather than the source, so that the cache holds each photo once.
    order = np.random.default_rng(0).permutation(len(photos))
    loader = fl.Loader(
        photos,
        pipelines.TRAINING,
        batch_size=job.batch_size,
        sampler=np.tile(order, repeats_per_epoch(len(photos))),
        threads=job.threads,
        cache=fl.Cache("2GB", after="auto"),
    )
    for batch in itertools.islice(loader.repeat(), len(photos) // job.batch_size + 1, None):
        yield batch["image"].shape


def array_batches(job: Namespace) -> Iterator[Shape]:
    """Shuffles and batches short rows with no operators, which measures the loader's overhead."""
    rows = np.random.default_rng(0).random((_ARRAY_ROWS, _ARRAY_COLUMNS), np.float32)
    source = fl.Arrays(features=rows, label=np.arange(_ARRAY_ROWS) % 10)
    loader = fl.Loader(source, batch_size=job.batch_size, shuffle=True, threads=job.threads)
    endless = loader.repeat()
    while True:
        group = itertools.islice(endless, _ARRAY_BATCHES_PER_REPORT)
        yield sum(len(batch["features"]) for batch in group), _ARRAY_COLUMNS


def batches(job: Namespace) -> Iterator[Shape]:
    load = {"arrays": array_batches, "cached": cached_batches}.get(job.pipeline, file_batches)
    return load(Namespace(**_DEFAULTS | vars(job)))


if __name__ == "__main__":
    report_batches(fl.__version__, batches)
