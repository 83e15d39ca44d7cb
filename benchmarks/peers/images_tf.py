from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from benchmarks.harness.child import MEAN, RESIZED_SIDE, SIDE, STD, listing, serve


def window(job: Namespace, shape: Any) -> Any:
    """Top, left, height and width."""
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


def batches(job: Namespace, cached: bool = False, distribute: Any = None) -> Iterator[Any]:
    """`cached` keeps the decoded photos in memory. `distribute` hands the work to a service."""
    # Whole rows, since broadcasting over three values is slow.
    scale = tf.constant([[1 / (255 * std) for std in STD]] * SIDE)
    shift = tf.constant([[-mean / std for mean, std in zip(MEAN, STD, strict=True)]] * SIDE)

    def decode(path: Any, label: Any) -> tuple[Any, Any]:
        return tf.io.decode_jpeg(tf.io.read_file(path), channels=3), label

    def crop(photo: Any) -> Any:
        if cached:
            top, left, height, width = tf.unstack(window(job, tf.shape(photo)), 4)
            return tf.slice(photo, [top, left, 0], [height, width, 3])
        file = tf.io.read_file(photo)
        place = window(job, tf.image.extract_jpeg_shape(file))
        return tf.io.decode_and_crop_jpeg(file, place, channels=3)

    def load(photo: Any, label: Any) -> tuple[Any, Any]:
        # The defaults, a fast IDCT and no antialiasing, do less work than the others do.
        image = tf.image.resize(crop(photo), [SIDE, SIDE])
        if job.pipeline == "train":
            image = tf.image.random_flip_left_right(image)
        # Bytes travel, being a quarter of the size.
        return tf.cast(image, tf.uint8) if distribute else image * scale + shift, label

    paths, labels = listing(job.folder)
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
    serve(tf.__version__, batches)
