"""Repeats feedline's first epoch, in which no JPEG is in the index yet."""

import os
import shutil
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import feedline as fl


def distinct_copies(folder: fl.Source, root: Path, size: float) -> fl.ImageFolder:
    """Writes `size` bytes of copies. Unique trailing bytes give each its own index entry."""
    (root / "copies").mkdir(parents=True)
    written = number = 0
    while written < size:
        content = folder[number % len(folder)]["image"] + str(number).encode()
        written += (root / f"copies/{number}.jpg").write_bytes(content)
        number += 1
    os.sync()  # Otherwise the kernel would write them out during a timed turn.
    return fl.ImageFolder(root)


def first_epochs(
    job: Namespace,
    folder: fl.Source,
    make_loader: Callable[[Namespace, fl.Source], fl.Loader],
    size: float,
) -> Iterator[Any]:
    """Yields batches for ever. Each pass over `size` bytes starts with an empty index."""
    # Builds that are compared start one after the other, and read the same copies.
    root = Path(job.scratch, "first-epoch")
    source = fl.ImageFolder(root) if root.exists() else distinct_copies(folder, root, size)
    os.environ["FEEDLINE_CACHE_DIR"] = cache = tempfile.mkdtemp(dir=job.scratch)
    while True:
        with make_loader(job, source) as loader:
            yield from loader
        shutil.rmtree(cache, ignore_errors=True)  # It is missing if no file was indexed.
