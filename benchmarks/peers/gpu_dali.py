"""DALI's image pipelines, on the GPU."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from nvidia import dali
from nvidia.dali import fn

from benchmarks.harness.child import Shape, report_batches
from benchmarks.workloads import MEAN, SIDE, STD, list_files

# The hardware decoder's buffers are allocated for this size, so that large photos don't stall it.
SIDE_HINT = 2048


def prepare(job: Namespace, files: Any) -> Any:
    decoders = fn.experimental.decoders if job.nvimagecodec else fn.decoders
    options = {}
    if job.device == "cuda":
        options = {
            "device": "mixed",
            "hw_decoder_load": job.hw_decoder_load,
            "preallocate_height_hint": SIDE_HINT,
            "preallocate_width_hint": SIDE_HINT,
        }
    if job.pipeline == "flip":
        return fn.flip(decoders.image(files, **options), horizontal=fn.random.coin_flip())
    crops = decoders.image_random_crop(
        files, random_area=[0.08, 1.0], random_aspect_ratio=[3 / 4, 4 / 3], **options
    )
    return fn.crop_mirror_normalize(
        fn.resize(crops, size=[SIDE, SIDE]),
        mean=[255 * value for value in MEAN],
        std=[255 * value for value in STD],
        mirror=fn.random.coin_flip(),
        dtype=dali.types.FLOAT,
        output_layout="CHW",
    )


def make_pipeline(job: Namespace) -> dali.Pipeline:
    on_gpu = job.device == "cuda"
    paths, labels = list_files(job.path)
    pipeline = dali.Pipeline(
        job.batch_size, job.threads, device_id=0 if on_gpu else None, seed=0, prefetch_queue_depth=3
    )
    with pipeline:
        files, targets = fn.readers.file(
            files=paths, labels=labels, shuffle_after_epoch=True, prefetch_queue_depth=3
        )
        pipeline.set_outputs(prepare(job, files), targets.gpu() if on_gpu else targets)
    return pipeline


def batches(job: Namespace) -> Iterator[Shape]:
    pipeline = make_pipeline(job)
    pipeline.build()
    if job.pipeline == "step":
        from nvidia.dali.plugin.pytorch import DALIGenericIterator

        from benchmarks.peers.resnet_step import train

        outputs = DALIGenericIterator(pipeline, ["image", "label"])
        yield from train(job, ((batch["image"], batch["label"]) for (batch,) in outputs))
    while True:
        images, _ = pipeline.run()  # Without a stream, run() waits for the batch to finish.
        yield (len(images), *images[0].shape())


if __name__ == "__main__":
    report_batches(dali.__version__, batches)
