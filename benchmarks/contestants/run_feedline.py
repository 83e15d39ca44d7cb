from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from common import EPOCH_LENGTH, MEAN, RESIZED_SIDE, SIDE, STD, serve

import feedline as fl


def batches(job: Namespace) -> Iterator[Any]:
    folder = fl.ImageFolder(job.folder)
    if job.pipeline == "train":
        geometry = [fl.RandomResizedCrop(SIDE), fl.RandomHorizontalFlip()]
    else:
        geometry = [fl.Resize(RESIZED_SIDE), fl.CenterCrop(SIDE)]
    loader = fl.Loader(
        fl.Concat([folder] * max(EPOCH_LENGTH // len(folder), 1)),
        [fl.DecodeImage(), *geometry, fl.ToTensor(), fl.Normalize(MEAN, STD)],
        batch_size=job.batch_size,
        shuffle=job.pipeline == "train",
        threads=job.threads,
    )
    for batch in loader.repeat():
        yield batch["image"].shape


serve(fl.__version__, batches)
