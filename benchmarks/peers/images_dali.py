"""DALI's training and validation pipelines, on the CPU."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
from nvidia import dali
from nvidia.dali import fn

from benchmarks.harness.child import Shape, report_batches
from benchmarks.peers.image_batches import checked_shapes
from benchmarks.workloads import MEAN, RESIZED_SIDE, SIDE, STD, list_files

_DEFAULTS = {"fast_idct": False, "antialias": True}


def decode(job: Namespace, files: Any) -> Any:
    if job.pipeline == "train":
        crops = fn.decoders.image_random_crop(
            files,
            random_area=[0.08, 1.0],
            random_aspect_ratio=[3 / 4, 4 / 3],
            num_attempts=10,
            use_fast_idct=job.fast_idct,
        )
    else:
        # Cropping before resizing is faster, and gives similar pixels.
        shape = fn.peek_image_shape(files)
        side = dali.math.floor(dali.math.min(shape[0], shape[1]) * (SIDE / RESIZED_SIDE))
        crops = fn.decoders.image_crop(files, crop_h=side, crop_w=side, use_fast_idct=job.fast_idct)
    return fn.resize(crops, size=[SIDE, SIDE], antialias=job.antialias)


def images(job: Namespace) -> Iterator[Any]:
    job = Namespace(**_DEFAULTS | vars(job))
    paths, labels = list_files(job.path)
    train = job.pipeline == "train"
    pipeline = dali.Pipeline(job.batch_size, num_threads=job.threads, device_id=None, seed=0)
    with pipeline:
        files, targets = fn.readers.file(files=paths, labels=labels, shuffle_after_epoch=train)
        normalized = fn.crop_mirror_normalize(
            decode(job, files),
            mean=[255 * value for value in MEAN],
            std=[255 * value for value in STD],
            mirror=fn.random.coin_flip() if train else 0,
            dtype=dali.types.FLOAT,
            output_layout="CHW",
        )
        pipeline.set_outputs(normalized, targets)
    pipeline.build()
    while True:
        yield pipeline.run()[0]


def to_numpy(batch: Any) -> np.ndarray:
    return np.stack([batch.at(row) for row in range(len(batch))])


def batches(job: Namespace) -> Iterator[Shape]:
    return checked_shapes(images(job), to_numpy)


if __name__ == "__main__":
    report_batches(dali.__version__, batches)
