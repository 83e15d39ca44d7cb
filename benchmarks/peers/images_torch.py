"""torchvision's training and validation pipelines, in a DataLoader."""

from argparse import Namespace
from collections.abc import Callable, Iterator

import torch
import torchvision
from torchvision.io import ImageReadMode, decode_image, read_file
from torchvision.transforms import v2

from benchmarks.harness.child import Shape, report_batches
from benchmarks.peers.image_batches import checked_shapes
from benchmarks.workloads import MEAN, RESIZED_SIDE, SIDE, STD, list_files

SCALE = 1 / (255 * torch.tensor(STD).view(3, 1, 1))
SHIFT = -(torch.tensor(MEAN) / torch.tensor(STD)).view(3, 1, 1)


def normalize(image: torch.Tensor) -> torch.Tensor:
    return image.float().mul_(SCALE).add_(SHIFT)


def batch_normalizer(batch_size: int) -> Callable[[torch.Tensor], torch.Tensor]:
    """Returns a function that normalizes a uint8 batch into one buffer, which it reuses."""
    floats = torch.empty(batch_size, 3, SIDE, SIDE)
    return lambda batch: floats[: len(batch)].copy_(batch).mul_(SCALE).add_(SHIFT)


def crop_then_resize(image: torch.Tensor) -> torch.Tensor:
    side = min(image.shape[1:]) * SIDE // RESIZED_SIDE
    return v2.functional.resize(v2.functional.center_crop(image, [side, side]), [SIDE, SIDE])


class Images(torch.utils.data.Dataset):
    """Transforms uint8 tensors, for which torchvision has its fastest kernels."""

    def __init__(self, job: Namespace) -> None:
        self.paths, self.labels = list_files(job.path)
        if job.pipeline == "train":
            steps = [v2.RandomResizedCrop(SIDE), v2.RandomHorizontalFlip()]
        elif job.crop_first:
            steps = [crop_then_resize]
        else:
            steps = [v2.Resize(RESIZED_SIDE), v2.CenterCrop(SIDE)]
        self.transform = v2.Compose(steps if job.normalize_batch else [*steps, normalize])

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        image = decode_image(read_file(self.paths[index]), ImageReadMode.RGB)
        return self.transform(image), self.labels[index]


def images(job: Namespace) -> Iterator[torch.Tensor]:
    torch.set_num_threads(1)
    loader = torch.utils.data.DataLoader(
        Images(job),
        job.batch_size,
        shuffle=job.pipeline == "train",
        num_workers=job.threads,
        persistent_workers=True,
    )
    normalize_batch = batch_normalizer(job.batch_size)
    while True:
        for batch, _ in loader:
            yield normalize_batch(batch) if job.normalize_batch else batch


def batches(job: Namespace) -> Iterator[Shape]:
    return checked_shapes(images(job))


if __name__ == "__main__":
    report_batches(torchvision.__version__, batches)
