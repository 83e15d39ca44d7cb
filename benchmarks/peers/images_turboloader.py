"""TurboLoader's training and validation pipelines.

Both decode at the smallest DCT scale at which the whole image covers the output, use the fast
inverse DCT, and do not antialias. So they do less work than other loaders', on fewer pixels.
"""

import itertools
import os
import tarfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import turboloader

from benchmarks.harness.child import Shape, report_batches
from benchmarks.peers.image_batches import centre_window, checked_shapes
from benchmarks.workloads import MEAN, RESIZED_SIDE, SIDE, STD, list_files

_FIRST_ROW, _NO_FLIP = np.zeros(1, np.int64), np.zeros(1, np.uint8)


def pack(paths: list[str], scratch: str) -> str:
    """Returns a tar of the files. All set-ups share it, and it is written before any timing."""
    archive = Path(scratch, "turboloader.tar")
    if not archive.exists():
        with tarfile.open(archive, "w", format=tarfile.USTAR_FORMAT, dereference=True) as tar:
            for number, path in enumerate(paths):
                tar.add(path, f"{number}.jpg")
        os.sync()  # Otherwise the kernel would write it out during a timed turn.
    return str(archive)


def training_batches(job: Namespace, paths: list[str]) -> Iterator[Any]:
    """Uses the fused C++ pass, which always has one thread for each of the machine's cores."""
    paths = list(dict.fromkeys(paths))
    loader = turboloader.DataLoader(
        pack(paths, job.scratch),
        batch_size=job.batch_size,
        image_size=SIDE,
        output_format="pytorch",
        transform=turboloader.ImageNetNormalize(),
        shuffle=True,
        train_aug=True,
        cache_decoded=False,
        prefetch_batches=job.prefetch,
        pin_memory=job.reuse_buffers,  # Without a GPU, this only recycles the batches' memory.
    )
    for epoch in itertools.count():
        loader.set_epoch(epoch)
        loaded = 0
        for images, about in loader:
            if about["decode_failures"]:
                raise RuntimeError("TurboLoader put zeros in place of a file that it cannot read")
            loaded += len(images)
            yield images
        if loaded != len(paths):
            raise RuntimeError(f"TurboLoader loaded {loaded} of {len(paths)} files")


class CentreCrops:
    """The fused pass can only squash a whole image, so this calls TurboLoader's kernels itself."""

    def __init__(self, paths: list[str], batch_size: int, batches_in_flight: int) -> None:
        self.paths = paths
        self.buffers = np.empty((batches_in_flight, batch_size, 3, SIDE, SIDE), np.float32)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> np.ndarray:
        """Writes an image into its batch, and returns that batch up to the image."""
        file = Path(self.paths[index]).read_bytes()
        image = turboloader.decode_jpeg_scaled(file, RESIZED_SIDE, RESIZED_SIDE)
        window = np.array([centre_window(image.shape[1], image.shape[0])], np.float32)
        number, row = divmod(index, self.buffers.shape[1])
        batch = self.buffers[number % len(self.buffers), : row + 1]
        turboloader.crop_resize_normalize_u8_gather(
            image[None], _FIRST_ROW, window, _NO_FLIP, batch[row:], MEAN, STD
        )
        return batch


def validation_batches(job: Namespace, paths: list[str]) -> Iterator[Any]:
    prefetch = 2
    loader = turboloader.MapDataLoader(
        CentreCrops(paths, job.batch_size, prefetch + 2),
        job.batch_size,
        num_workers=job.threads,
        collate_fn=lambda parts: parts[-1],
        prefetch_batches=prefetch,
    )
    while True:
        yield from loader


def images(job: Namespace) -> Iterator[Any]:
    paths, _ = list_files(job.path)
    return (training_batches if job.pipeline == "train" else validation_batches)(job, paths)


def batches(job: Namespace) -> Iterator[Shape]:
    return checked_shapes(images(job))


if __name__ == "__main__":
    report_batches(turboloader.__version__, batches)
