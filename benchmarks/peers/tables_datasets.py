"""The training pipeline on a Hugging Face dataset, in PyTorch's DataLoader.

It reads the Arrow files that `load_dataset` would make of Parquet files, so that conversion is not
timed. It runs in feedline's own environment, which has `datasets` after `./run test --all`.
"""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import datasets
import torch
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

from benchmarks.harness.child import Shape, report_batches
from benchmarks.peers.drop_in import imagenet_recipe
from benchmarks.peers.image_batches import checked_shapes
from benchmarks.peers.images_torch import batch_normalizer
from benchmarks.workloads import SIDE

CROP = v2.Compose([v2.RandomResizedCrop(SIDE), v2.RandomHorizontalFlip()])
RECIPE = imagenet_recipe()


def with_pillow(image: Any) -> torch.Tensor:
    return CROP(v2.functional.pil_to_tensor(image.convert("RGB")))


def with_torchvision(cell: dict[str, Any]) -> torch.Tensor:
    file = torch.frombuffer(cell["bytes"], dtype=torch.uint8)
    return CROP(decode_image(file, ImageReadMode.RGB))


def as_usual(image: Any) -> torch.Tensor:
    return RECIPE(image.convert("RGB"))


def images(job: Namespace) -> Iterator[torch.Tensor]:
    """The tuned ways send uint8 from the workers, and normalize each batch at once."""
    torch.set_num_threads(1)
    load = {"usual": as_usual, "Pillow": with_pillow, "torchvision": with_torchvision}[job.way]
    dataset = datasets.load_from_disk(job.path)
    dataset = dataset.cast_column("image", datasets.Image(decode=load is not with_torchvision))
    dataset.set_transform(lambda rows: rows | {"image": list(map(load, rows["image"]))})
    loader = torch.utils.data.DataLoader(
        dataset, job.batch_size, shuffle=True, num_workers=job.workers, persistent_workers=True
    )
    normalize_batch = batch_normalizer(job.batch_size)
    while True:
        for batch in loader:
            yield batch["image"] if load is as_usual else normalize_batch(batch["image"])


def batches(job: Namespace) -> Iterator[Shape]:
    return checked_shapes(images(job))


if __name__ == "__main__":
    report_batches(datasets.__version__, batches)
