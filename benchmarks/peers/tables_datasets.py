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
from benchmarks.peers.image_batches import checked_shapes
from benchmarks.peers.images_torch import SCALE, SHIFT
from benchmarks.workloads import SIDE

CROP = v2.Compose([v2.RandomResizedCrop(SIDE), v2.RandomHorizontalFlip()])


def with_pillow(image: Any) -> torch.Tensor:
    return CROP(v2.functional.pil_to_tensor(image.convert("RGB")))


def with_torchvision(cell: dict[str, Any]) -> torch.Tensor:
    file = torch.frombuffer(cell["bytes"], dtype=torch.uint8)
    return CROP(decode_image(file, ImageReadMode.RGB))


def images(job: Namespace) -> Iterator[torch.Tensor]:
    """Workers send uint8, and the batch is normalized at once, which is the fastest way."""
    torch.set_num_threads(1)
    decode = with_pillow if job.decoder == "Pillow" else with_torchvision
    dataset = datasets.load_from_disk(job.path)
    dataset = dataset.cast_column("image", datasets.Image(decode=decode is with_pillow))
    dataset.set_transform(lambda rows: rows | {"image": list(map(decode, rows["image"]))})
    loader = torch.utils.data.DataLoader(
        dataset, job.batch_size, shuffle=True, num_workers=job.workers, persistent_workers=True
    )
    floats = torch.empty(job.batch_size, 3, SIDE, SIDE)
    while True:
        for batch in loader:
            yield floats[: len(batch["image"])].copy_(batch["image"]).mul_(SCALE).add_(SHIFT)


def batches(job: Namespace) -> Iterator[Shape]:
    return checked_shapes(images(job))


if __name__ == "__main__":
    report_batches(datasets.__version__, batches)
