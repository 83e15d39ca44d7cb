from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import feedline as fl
from benchmarks.harness.child import EPOCH_LENGTH, MEAN, RESIZED_SIDE, SIDE, STD, serve
from benchmarks.peers.first_epochs import first_epochs

FIRST_EPOCH_BYTES = 600e6


def make_loader(job: Namespace, source: fl.Source) -> fl.Loader:
    if job.pipeline == "train":
        geometry = [fl.RandomResizedCrop(SIDE), fl.RandomHorizontalFlip()]
    else:
        geometry = [fl.Resize(RESIZED_SIDE), fl.CenterCrop(SIDE)]
    return fl.Loader(
        source,
        [
            fl.DecodeImage(dct_scaling=job.dct_scaling),
            *geometry,
            fl.ToTensor(),
            fl.Normalize(MEAN, STD),
        ],
        batch_size=job.batch_size,
        shuffle=job.pipeline == "train",
        threads=job.threads,
    )


def batches(job: Namespace) -> Iterator[Any]:
    folder = fl.ImageFolder(job.folder)
    repeated = fl.Concat([folder] * max(EPOCH_LENGTH // len(folder), 1))
    if job.first_epoch:
        endless = first_epochs(job, folder, make_loader, FIRST_EPOCH_BYTES)
    else:
        endless = make_loader(job, repeated).repeat()
    for batch in endless:
        yield batch["image"].shape


serve(fl.__version__, batches)
