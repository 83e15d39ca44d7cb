"""Keeps feedline in its first epoch, where no JPEG is in the index yet."""

import os
import shutil
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import feedline as fl


def distinct_copies(folder: fl.ImageFolder, root: Path, size: float) -> fl.ImageFolder:
    """Files that differ after their last pixel, so that none finds another's index."""
    (root / "copies").mkdir(parents=True)
    written = number = 0
    while written < size:
        content = folder[number % len(folder)]["image"] + str(number).encode()
        written += (root / f"copies/{number}.jpg").write_bytes(content)
        number += 1
    os.sync()  # Or writing them back would slow someone's turn.
    return fl.ImageFolder(root)


def first_epochs(
    job: Namespace,
    folder: fl.ImageFolder,
    make_loader: Callable[[Namespace, fl.Source], fl.Loader],
    size: float,
) -> Iterator[Any]:
    """Each pass over `size` bytes has a new loader and an empty index, which it fills."""
    source = distinct_copies(folder, Path(job.scratch, "first-epoch"), size)
    os.environ["FEEDLINE_CACHE_DIR"] = cache = f"{job.scratch}/first-epoch-cache"
    while True:
        with make_loader(job, source) as loader:
            yield from loader
        shutil.rmtree(cache, ignore_errors=True)  # Files that take no index leave no folder.
