"""tf.data's pipeline for small records. Every step works on a whole batch."""

import math
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from benchmarks.harness.child import Shape, report_batches
from benchmarks.workloads import RECORD_REPEATS, RECORD_SIDE

FEATURES = {
    "image": tf.io.FixedLenFeature([], tf.string),
    "label": tf.io.FixedLenFeature([], tf.int64),
}
GAUSSIAN = tf.nn.softmax([-(x**2) / (2 * 0.8**2) for x in range(-5, 6)])


def blur(images: Any) -> Any:
    """Blurs with two matrix products, for which TensorFlow has tuned kernels."""
    padded = tf.pad(tf.eye(RECORD_SIDE), [[5, 5], [0, 0]], "REFLECT")
    matrix = tf.add_n([GAUSSIAN[i] * padded[i : i + RECORD_SIDE] for i in range(11)])
    across = tf.experimental.numpy.kron(tf.transpose(matrix), tf.eye(3))
    rows = tf.reshape(images, [-1, RECORD_SIDE, RECORD_SIDE * 3])
    return tf.reshape(matrix @ (rows @ across), tf.shape(images))


def warp(images: Any, a: Any, b: Any, c: Any, d: Any, border: str) -> Any:
    centre, zero = (RECORD_SIDE - 1) / 2, tf.zeros_like(a)
    maps = [a, b, centre * (1 - a - b), c, d, centre * (1 - c - d), zero, zero]
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=tf.stack(maps, 1),
        output_shape=[RECORD_SIDE, RECORD_SIDE],
        fill_value=0,
        interpolation="BILINEAR",
        fill_mode=border,
    )


def prefix(records: Any) -> tuple[Any, Any]:
    """Applies the first steps, which are not random."""
    parsed = tf.io.parse_example(records, FEATURES)
    images = tf.io.decode_raw(parsed["image"], tf.uint8)
    images = tf.cast(tf.reshape(images, [-1, RECORD_SIDE, RECORD_SIDE, 3]), tf.float32)
    return blur(tf.nn.max_pool2d(images, 3, 1, "SAME")), parsed["label"]


def batches(job: Namespace, cached: bool = False, distribute: Any = None) -> Iterator[Shape]:
    """`cached` keeps the prefix's result in memory. `distribute` sends work to tf.data service."""

    def prepare(*batch: Any) -> tuple[Any, Any]:
        images, labels = batch if cached else prefix(*batch)
        angle = tf.random.uniform([job.batch_size], -math.pi / 5, math.pi / 5)
        zoom = tf.random.uniform([job.batch_size], 0.9, 1.1)
        flip = tf.sign(tf.random.normal([job.batch_size]))
        cos, sin = tf.cos(angle), tf.sin(angle)
        if job.one_warp:
            images = warp(
                images, flip * zoom * cos, -flip * zoom * sin, zoom * sin, zoom * cos, "CONSTANT"
            )
        else:
            images = warp(images, flip * cos, -flip * sin, sin, cos, "CONSTANT")
            images = warp(images, zoom, 0 * zoom, 0 * zoom, zoom, "REFLECT")
        # Workers send uint8, which is a quarter of the size of float32.
        return tf.cast(images, tf.uint8) if distribute else images * (1 / 255), labels

    if cached:
        dataset = tf.data.TFRecordDataset(job.path).batch(job.batch_size).map(prefix)
        dataset = dataset.unbatch().cache().repeat(RECORD_REPEATS)
    else:
        dataset = tf.data.TFRecordDataset([job.path] * RECORD_REPEATS)
    dataset = dataset.shuffle(1024).repeat().batch(job.batch_size, drop_remainder=True)
    dataset = dataset.map(prepare, job.threads or tf.data.AUTOTUNE, False)
    if distribute:
        dataset = dataset.apply(distribute)
        dataset = dataset.map(lambda x, labels: (tf.cast(x, tf.float32) * (1 / 255), labels))
    for images, _ in dataset.prefetch(2):
        yield images.shape


if __name__ == "__main__":
    report_batches(tf.__version__, batches)
