import os
import shutil
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common import EPOCH_LENGTH, MEAN, RESIZED_SIDE, SIDE, STD, serve

import feedline as fl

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


def distinct_copies(folder: fl.ImageFolder, root: Path) -> fl.ImageFolder:
    """Files that differ after their last pixel, so that none finds another's index."""
    (root / "copies").mkdir(parents=True)
    written = number = 0
    while written < FIRST_EPOCH_BYTES:
        content = folder[number % len(folder)]["image"] + str(number).encode()
        written += (root / f"copies/{number}.jpg").write_bytes(content)
        number += 1
    os.sync()  # Or writing them back would slow someone's turn.
    return fl.ImageFolder(root)


def first_epochs(job: Namespace, folder: fl.ImageFolder) -> Iterator[Any]:
    """Each pass has a new loader and an empty index, which it fills."""
    source = distinct_copies(folder, Path(job.scratch, "first-epoch"))
    os.environ["FEEDLINE_CACHE_DIR"] = cache = f"{job.scratch}/first-epoch-cache"
    while True:
        with make_loader(job, source) as loader:
            yield from loader
        shutil.rmtree(cache)


def batches(job: Namespace) -> Iterator[Any]:
    folder = fl.ImageFolder(job.folder)
    repeated = fl.Concat([folder] * max(EPOCH_LENGTH // len(folder), 1))
    for batch in (
        first_epochs(job, folder) if job.first_epoch else make_loader(job, repeated).repeat()
    ):
        yield batch["image"].shape


serve(fl.__version__, batches)
