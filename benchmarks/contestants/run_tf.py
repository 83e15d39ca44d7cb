from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from common import MEAN, RESIZED_SIDE, SIDE, STD, listing, serve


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


def batches(job: Namespace) -> Iterator[Any]:
    # Whole rows, since broadcasting over three values is slow.
    scale = tf.constant([[1 / (255 * std) for std in STD]] * SIDE)
    shift = tf.constant([[-mean / std for mean, std in zip(MEAN, STD, strict=True)]] * SIDE)

    def load(path: Any, label: Any) -> tuple[Any, Any]:
        file = tf.io.read_file(path)
        crop = window(job, tf.image.extract_jpeg_shape(file))
        # The defaults, a fast IDCT and no antialiasing, do less work than the others do.
        image = tf.image.resize(tf.io.decode_and_crop_jpeg(file, crop, channels=3), [SIDE, SIDE])
        if job.pipeline == "train":
            image = tf.image.random_flip_left_right(image)
        return image * scale + shift, label

    dataset = tf.data.Dataset.from_tensor_slices(listing(job.folder))
    if job.pipeline == "train":
        dataset = dataset.shuffle(len(dataset))
    dataset = dataset.repeat().map(load, job.threads or tf.data.AUTOTUNE, deterministic=False)
    for images, _ in dataset.batch(job.batch_size).prefetch(2):
        yield images.shape


serve(tf.__version__, batches)
