"""The training pipeline on webdataset's stream of tar shards, in a DataLoader."""

from argparse import Namespace
from collections.abc import Iterator

import torch
import webdataset
from torchvision import transforms
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

from benchmarks.harness.child import Shape, report_batches
from benchmarks.peers.image_batches import checked_shapes
from benchmarks.peers.images_torch import batch_normalizer
from benchmarks.workloads import MEAN, SIDE, STD


def images(job: Namespace) -> Iterator[torch.Tensor]:
    """With `job.tuned` it works on uint8 tensors, for which torchvision has its fastest kernels."""
    torch.set_num_threads(1)
    samples = webdataset.WebDataset(job.path, shardshuffle=10_000).shuffle(1000)
    if job.tuned:
        crop = v2.Compose([v2.RandomResizedCrop(SIDE), v2.RandomHorizontalFlip()])

        def transform(file: bytes) -> torch.Tensor:
            return crop(decode_image(torch.frombuffer(file, dtype=torch.uint8), ImageReadMode.RGB))
    else:
        samples = samples.decode("pil")
        steps = [transforms.RandomResizedCrop(SIDE), transforms.RandomHorizontalFlip()]
        normalize = [transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
        transform = transforms.Compose([*steps, *normalize])
    samples = samples.to_tuple("jpg", "cls").map_tuple(transform, int).batched(job.batch_size)
    loader = torch.utils.data.DataLoader(
        samples, batch_size=None, num_workers=job.workers, persistent_workers=True
    )
    normalize_batch = batch_normalizer(job.batch_size)
    while True:
        for batch, _ in loader:
            yield normalize_batch(batch) if job.tuned else batch


def batches(job: Namespace) -> Iterator[Shape]:
    return checked_shapes(images(job))


if __name__ == "__main__":
    report_batches(webdataset.__version__, batches)
