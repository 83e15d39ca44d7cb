"""torchvision's RandAugment and DINO pipelines, on Pillow images or on tensors."""

import random
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torchvision
from PIL import Image, ImageFilter
from torchvision.io import ImageReadMode, decode_jpeg, read_file
from torchvision.transforms import v2

from benchmarks.harness.child import Shape, report_batches
from benchmarks.workloads import MEAN, SIDE, STD, list_files

SCALE = 1 / (255 * torch.tensor(STD).view(3, 1, 1))
SHIFT = -(torch.tensor(MEAN) / torch.tensor(STD)).view(3, 1, 1)


def normalize(image: Any) -> torch.Tensor:
    if isinstance(image, Image.Image):
        image = v2.functional.pil_to_tensor(image)
    return image.to(torch.float32, memory_format=torch.contiguous_format).mul_(SCALE).add_(SHIFT)


def blur_with_pillow(image: Image.Image) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2.0)))


def randaugment(job: Namespace) -> Callable[[Any], Any]:
    return v2.Compose(
        [
            v2.RandomResizedCrop(SIDE),
            v2.RandomHorizontalFlip(),
            v2.RandAugment(interpolation=v2.InterpolationMode.BILINEAR),
            normalize,
            v2.RandomErasing(0.1, inplace=True),
        ]
    )


def dino(job: Namespace) -> Callable[[Any], Any]:
    def view(size: int, scale: tuple[float, float], blur: float, solarize: float = 0) -> Any:
        return v2.Compose(
            [
                v2.RandomResizedCrop(size, scale, interpolation=v2.InterpolationMode.BICUBIC),
                v2.RandomHorizontalFlip(),
                v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
                v2.RandomGrayscale(0.2),
                v2.RandomApply([blur_with_pillow if job.pillow else v2.GaussianBlur(13)], blur),
                *([v2.RandomSolarize(128, solarize)] if solarize else []),
                normalize,
            ]
        )

    views = [
        view(SIDE, (0.4, 1), 1),
        view(SIDE, (0.4, 1), 0.1, 0.2),
        *[view(96, (0.05, 0.4), 0.5)] * 8,
    ]
    return lambda image: [transform(image) for transform in views]


class Photos(torch.utils.data.Dataset):
    def __init__(self, job: Namespace) -> None:
        self.paths, self.labels = list_files(job.path)
        self.pillow = job.pillow
        self.transform = dino(job) if job.pipeline == "dino" else randaugment(job)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        if self.pillow:
            image = Image.open(self.paths[index]).convert("RGB")
        else:
            image = decode_jpeg(read_file(self.paths[index]), ImageReadMode.RGB)
        return self.transform(image), self.labels[index]


def batches(job: Namespace) -> Iterator[Shape]:
    torch.set_num_threads(1)
    mix = v2.RandomChoice([v2.MixUp(alpha=0.2, num_classes=1000), v2.CutMix(num_classes=1000)])
    collate = torch.utils.data.default_collate
    loader = torch.utils.data.DataLoader(
        Photos(job),
        job.batch_size,
        shuffle=True,
        num_workers=job.threads,
        persistent_workers=True,
        collate_fn=collate if job.pipeline == "dino" else lambda samples: mix(*collate(samples)),
    )
    while True:
        for images, _ in loader:
            yield (images[0] if job.pipeline == "dino" else images).shape


if __name__ == "__main__":
    report_batches(torchvision.__version__, batches)
