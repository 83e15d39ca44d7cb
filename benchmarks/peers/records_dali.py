"""DALI's pipeline for small records. DALI has no dilation, so it skips that step."""

import os
import struct
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nvidia import dali
from nvidia.dali import fn, tfrecord

from benchmarks.harness.child import Shape, report_batches
from benchmarks.workloads import RECORD_REPEATS, RECORD_SIDE

CENTRE = [RECORD_SIDE / 2] * 2


def write_index(job: Namespace) -> str:
    content, lines, offset = Path(job.path).read_bytes(), [], 0
    while offset < len(content):
        length = 16 + struct.unpack_from("<Q", content, offset)[0]
        lines.append(f"{offset} {length}\n")
        offset += length
    index = Path(job.scratch, f"{os.getpid()}.idx")
    index.write_text("".join(lines))
    return str(index)


def flip_rotate_zoom(job: Namespace, images: Any) -> Any:
    flip = fn.random.coin_flip()
    angle = fn.random.uniform(range=[-36, 36])
    zoom = fn.random.uniform(range=[0.9, 1.1])
    if job.one_warp:
        rotation = fn.transforms.rotation(angle=angle, center=CENTRE)
        scales = fn.stack(zoom * (1.0 - 2.0 * flip), zoom)
        return fn.warp_affine(
            images, fn.transforms.scale(rotation, scale=scales, center=CENTRE), fill_value=0
        )
    images = fn.rotate(fn.flip(images, horizontal=flip), angle=angle, keep_size=True, fill_value=0)
    return fn.warp_affine(images, fn.transforms.scale(scale=fn.stack(zoom, zoom), center=CENTRE))


def batches(job: Namespace) -> Iterator[Shape]:
    pipeline = dali.Pipeline(job.batch_size, num_threads=job.threads, device_id=None, seed=0)
    with pipeline:
        record = fn.readers.tfrecord(
            path=[job.path] * RECORD_REPEATS,
            index_path=[write_index(job)] * RECORD_REPEATS,
            features={
                "image": tfrecord.FixedLenFeature((), tfrecord.string, ""),
                "label": tfrecord.FixedLenFeature([1], tfrecord.int64, -1),
            },
            random_shuffle=True,
            tensor_init_bytes=4096,
        )
        images = fn.reshape(record["image"], shape=[RECORD_SIDE, RECORD_SIDE, 3], layout="HWC")
        images = flip_rotate_zoom(job, fn.gaussian_blur(images, window_size=11, sigma=0.8))
        pipeline.set_outputs(fn.normalize(images, mean=0.0, stddev=255.0), record["label"])
    pipeline.build()
    while True:
        images, _ = pipeline.run()
        yield (len(images), *images[0].shape())


if __name__ == "__main__":
    report_batches(dali.__version__, batches)
