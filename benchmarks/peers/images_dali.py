"""DALI's training and validation pipelines, on the CPU."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from nvidia import dali
from nvidia.dali import fn

from benchmarks.harness.child import Shape, report_batches
from benchmarks.workloads import MEAN, RESIZED_SIDE, SIDE, STD, list_files


def decode(job: Namespace, files: Any) -> Any:
    if job.pipeline == "train":
        crops = fn.decoders.image_random_crop(
            files, random_area=[0.08, 1.0], random_aspect_ratio=[3 / 4, 4 / 3], num_attempts=10
        )
        return fn.resize(crops, size=[SIDE, SIDE])
    if not job.crop_first:
        images = fn.decoders.image(files)
        return fn.resize_crop_mirror(images, resize_shorter=RESIZED_SIDE, crop=[SIDE, SIDE])
    shape = fn.peek_image_shape(files)
    side = dali.math.floor(dali.math.min(shape[0], shape[1]) * (SIDE / RESIZED_SIDE))
    return fn.resize(fn.decoders.image_crop(files, crop_h=side, crop_w=side), size=[SIDE, SIDE])


def batches(job: Namespace) -> Iterator[Shape]:
    paths, labels = list_files(job.path)
    train = job.pipeline == "train"
    pipeline = dali.Pipeline(job.batch_size, num_threads=job.threads, device_id=None, seed=0)
    with pipeline:
        files, targets = fn.readers.file(files=paths, labels=labels, shuffle_after_epoch=train)
        images = fn.crop_mirror_normalize(
            decode(job, files),
            mean=[255 * value for value in MEAN],
            std=[255 * value for value in STD],
            mirror=fn.random.coin_flip() if train else 0,
            dtype=dali.types.FLOAT,
            output_layout="CHW",
        )
        pipeline.set_outputs(images, targets)
    pipeline.build()
    while True:
        images, _ = pipeline.run()
        yield (len(images), *images[0].shape())


if __name__ == "__main__":
    report_batches(dali.__version__, batches)
