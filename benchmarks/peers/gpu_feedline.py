"""feedline's side of the GPU comparison, with its steps on the GPU or on the CPU."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import feedline as fl
from benchmarks.harness.child import Shape, report_batches
from benchmarks.peers.first_epochs import first_epochs
from benchmarks.pipelines import TRAINING
from benchmarks.workloads import SIDE, repeats_per_epoch


def make_loader(job: Namespace, source: fl.Source) -> fl.Loader:
    ops = [fl.DecodeImage(), fl.RandomHorizontalFlip()] if job.pipeline == "flip" else TRAINING
    return fl.Loader(
        source,
        [fl.On(job.device, ops)] if job.on_gpu else ops,
        batch_size=job.batch_size,
        shuffle=True,
        drop_last=True,
        world_size=1,
        device=job.device,
        framework="torch" if job.pipeline == "step" else "dlpack",
    )


def endless(job: Namespace) -> Iterator[Any]:
    folder = fl.ImageFolder(job.path)
    if job.first_epoch_bytes:
        yield from first_epochs(job, folder, make_loader, job.first_epoch_bytes)
    loader = make_loader(job, fl.Concat([folder] * repeats_per_epoch(len(folder))))
    repeated = loader.repeat()
    yield next(repeated)
    stats = loader.stats()
    if 2 * stats["fallbacks"] > stats["samples"]:
        raise SystemExit(f"{stats['fallbacks']} of the first batch's samples fell back to the CPU")
    yield from repeated


def batches(job: Namespace) -> Iterator[Shape]:
    if job.pipeline == "step":
        from benchmarks.peers.resnet_step import train

        yield from train(job, ((batch["image"], batch["label"]) for batch in endless(job)))
    for batch in endless(job):
        if job.device == "cuda":
            batch["index"]._to_numpy()  # This waits for the event that covers all fields.
        yield (job.batch_size, 3, SIDE, SIDE)


if __name__ == "__main__":
    report_batches(fl.__version__, batches)
