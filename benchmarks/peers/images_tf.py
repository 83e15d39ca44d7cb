"""tf.data's training and validation pipelines."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from benchmarks.harness.child import Shape, report_batches
from benchmarks.workloads import MEAN, RESIZED_SIDE, SIDE, STD, list_files


def normalization() -> tuple[Any, Any]:
    """Returns a scale and a shift for a whole row, since broadcasting over three values is slow."""
    scale = tf.constant([[1 / (255 * std) for std in STD]] * SIDE)
    shift = tf.constant([[-mean / std for mean, std in zip(MEAN, STD, strict=True)]] * SIDE)
    return scale, shift


def window(job: Namespace, shape: Any) -> Any:
    """Returns the top, left, height and width of the crop."""
    if job.pipeline == "train":
        start, size, _ = tf.image.sample_distorted_bounding_box(
            shape,
            tf.zeros([1, 0, 4]),
            min_object_covered=0,
            aspect_ratio_range=(3 / 4, 4 / 3),
            area_range=(0.08, 1.0),
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )
        return tf.concat([start[:2], size[:2]], 0)
    side = tf.reduce_min(shape[:2]) * SIDE // RESIZED_SIDE
    return tf.stack([(shape[0] - side) // 2, (shape[1] - side) // 2, side, side])


def batches(job: Namespace, cached: bool = False, distribute: Any = None) -> Iterator[Shape]:
    """`cached` keeps the decoded photos in memory. `distribute` sends work to tf.data service."""
    scale, shift = normalization()

    def decode(path: Any, label: Any) -> tuple[Any, Any]:
        return tf.io.decode_jpeg(tf.io.read_file(path), channels=3), label

    def crop(photo: Any) -> Any:
        if cached:
            top, left, height, width = tf.unstack(window(job, tf.shape(photo)), 4)
            return tf.slice(photo, [top, left, 0], [height, width, 3])
        file = tf.io.read_file(photo)
        region = window(job, tf.image.extract_jpeg_shape(file))
        return tf.io.decode_and_crop_jpeg(file, region, channels=3)

    def load(photo: Any, label: Any) -> tuple[Any, Any]:
        # TensorFlow's defaults, a fast IDCT and no antialiasing, do less work than other loaders'.
        image = tf.image.resize(crop(photo), [SIDE, SIDE])
        if job.pipeline == "train":
            image = tf.image.random_flip_left_right(image)
        # Workers send uint8, which is a quarter of the size of float32.
        return tf.cast(image, tf.uint8) if distribute else image * scale + shift, label

    paths, labels = list_files(job.path)
    dataset = tf.data.Dataset.from_tensor_slices((paths, labels))
    if cached:
        dataset = dataset.take(len(set(paths))).map(decode).cache()
    if job.pipeline == "train":
        dataset = dataset.shuffle(len(dataset))
    dataset = dataset.repeat().map(load, job.threads or tf.data.AUTOTUNE, deterministic=False)
    dataset = dataset.batch(job.batch_size)
    if distribute:
        dataset = dataset.apply(distribute)
        dataset = dataset.map(lambda x, label: (tf.cast(x, tf.float32) * scale + shift, label))
    for images, _ in dataset.prefetch(2):
        yield images.shape


if __name__ == "__main__":
    report_batches(tf.__version__, batches)
