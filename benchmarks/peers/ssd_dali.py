"""DALI's SSD-300 detection pipeline, on the CPU."""

from argparse import Namespace
from collections.abc import Iterator

from nvidia import dali
from nvidia.dali import fn

from benchmarks.harness.child import Shape, report_batches
from benchmarks.peers.ssd_anchors import anchors
from benchmarks.workloads import MEAN, SSD_SIDE, STD


def batches(job: Namespace) -> Iterator[Shape]:
    pipeline = dali.Pipeline(job.batch_size, num_threads=job.threads, device_id=None, seed=0)
    with pipeline:
        files, boxes, labels = fn.readers.coco(
            file_root=job.coco[0],
            annotations_file=job.coco[1],
            ratio=True,
            ltrb=True,
            shuffle_after_epoch=True,
        )
        start, size, boxes, labels = fn.random_bbox_crop(
            boxes,
            labels,
            aspect_ratio=[0.5, 2.0],
            thresholds=[0, 0.1, 0.3, 0.5, 0.7, 0.9],
            scaling=[0.3, 1.0],
            bbox_layout="xyXY",
            allow_no_crop=True,
            num_attempts=40,
            all_boxes_above_threshold=False,
        )
        images = fn.resize(fn.decoders.image_slice(files, start, size), size=[SSD_SIDE] * 2)
        # This makes all four colour changes in one pass. Its contrast ignores the image's mean.
        images = fn.color_twist(
            images,
            brightness=fn.random.uniform(range=[0.875, 1.125]),
            contrast=fn.random.uniform(range=[0.5, 1.5]),
            saturation=fn.random.uniform(range=[0.5, 1.5]),
            hue=fn.random.uniform(range=[-18, 18]),
        )
        flip = fn.random.coin_flip()
        images = fn.crop_mirror_normalize(
            images, mean=[255 * x for x in MEAN], std=[255 * x for x in STD], mirror=flip
        )
        corners = [min(max(x, 0.0), 1.0) for box in anchors() for x in box]
        boxes = fn.bb_flip(boxes, ltrb=True, horizontal=flip)
        pipeline.set_outputs(images, *fn.box_encoder(boxes, labels, anchors=corners, offset=True))
    pipeline.build()
    while True:
        images, _, _ = pipeline.run()
        yield (len(images), *images[0].shape())


if __name__ == "__main__":
    report_batches(dali.__version__, batches)
