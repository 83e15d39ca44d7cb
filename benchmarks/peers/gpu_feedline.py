from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import feedline as fl
from benchmarks.harness.child import EPOCH_LENGTH, MEAN, SIDE, STD, serve
from benchmarks.peers.first_epochs import first_epochs


def make_loader(job: Namespace, source: fl.Source) -> fl.Loader:
    ops = [fl.DecodeImage(), fl.RandomHorizontalFlip()]
    if job.pipeline != "flip":
        ops = [ops[0], fl.RandomResizedCrop(SIDE), ops[1], fl.ToTensor(), fl.Normalize(MEAN, STD)]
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
    folder = fl.ImageFolder(job.folder)
    if job.first_epoch_bytes:
        yield from first_epochs(job, folder, make_loader, job.first_epoch_bytes)
    loader = make_loader(job, fl.Concat([folder] * max(EPOCH_LENGTH // len(folder), 1)))
    batches = loader.repeat()
    yield next(batches)
    stats = loader.stats()
    if 2 * stats["fallbacks"] > stats["samples"]:
        raise SystemExit(
            f"the CPU stepped in for {stats['fallbacks']} of the first batch's samples"
        )
    yield from batches


def shapes(job: Namespace) -> Iterator[Any]:
    if job.pipeline == "step":
        from benchmarks.peers.gpu_step import train

        yield from train(job, ((batch["image"], batch["label"]) for batch in endless(job)))
    for batch in endless(job):
        if job.device == "cuda":
            batch["index"]._to_numpy()  # All fields are ready at one event, for which this waits.
        yield (job.batch_size, 3, SIDE, SIDE)


serve(fl.__version__, shapes)
