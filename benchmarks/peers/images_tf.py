"""tf.data's training and validation pipelines."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from benchmarks.harness.child import Shape, report_batches
from benchmarks.peers.image_batches import checked_shapes, formats_of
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


def decode_whole(file: Any, formats: set[str]) -> Any:
    if formats == {"JPEG"}:
        return tf.io.decode_jpeg(file, channels=3)
    if formats == {"PNG"}:
        return tf.io.decode_png(file, channels=3)
    return tf.ensure_shape(tf.io.decode_image(file, 3, expand_animations=False), [None, None, 3])


def images(job: Namespace, cached: bool = False, distribute: Any = None) -> Iterator[Any]:
    """`cached` keeps the decoded photos in memory. `distribute` sends work to tf.data service."""
    scale, shift = normalization()
    paths, labels = list_files(job.path)
    formats = formats_of(paths)

    def decode(path: Any, label: Any) -> tuple[Any, Any]:
        return decode_whole(tf.io.read_file(path), formats), label

    def crop(photo: Any) -> Any:
        if not cached:
            file = tf.io.read_file(photo)
            if formats == {"JPEG"}:  # No other format has a decoder that crops.
                region = window(job, tf.image.extract_jpeg_shape(file))
                return tf.io.decode_and_crop_jpeg(file, region, channels=3)
            photo = decode_whole(file, formats)
        top, left, height, width = tf.unstack(window(job, tf.shape(photo)), 4)
        return tf.slice(photo, [top, left, 0], [height, width, 3])

    def load(photo: Any, label: Any) -> tuple[Any, Any]:
        # TensorFlow's defaults, a fast IDCT and no antialiasing, do less work than other loaders'.
        image = tf.image.resize(crop(photo), [SIDE, SIDE])
        if job.pipeline == "train":
            image = tf.image.random_flip_left_right(image)
        # Workers send uint8, which is a quarter of the size of float32.
        return tf.cast(image, tf.uint8) if distribute else image * scale + shift, label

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
    for batch, _ in dataset.prefetch(2):
        yield batch


def batches(job: Namespace, **options: Any) -> Iterator[Shape]:
    return checked_shapes(images(job, **options))


if __name__ == "__main__":
    report_batches(tf.__version__, batches)
