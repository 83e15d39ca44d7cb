"""torchvision's image pipelines on the GPU, with batched nvJPEG decoding.

It uses a few threads, so that one can decode while the others read or resize.
"""

import collections
import contextlib
import math
import random
import threading
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
import torchvision
from torch.nn.functional import interpolate
from torchvision.io import ImageReadMode, decode_image, decode_jpeg, read_file

from benchmarks.harness.child import Shape, report_batches
from benchmarks.workloads import MEAN, SIDE, STD, list_files


def random_crop(image: torch.Tensor) -> torch.Tensor:
    """Crops as RandomResizedCrop does, without the tensor calls that would make Python slow."""
    _, height, width = image.shape
    for _ in range(10):
        area = height * width * random.uniform(0.08, 1)
        ratio = math.exp(random.uniform(math.log(3 / 4), math.log(4 / 3)))
        rows, columns = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
        if 0 < rows <= height and 0 < columns <= width:
            top, left = random.randint(0, height - rows), random.randint(0, width - columns)
            return image[None, :, top : top + rows, left : left + columns]
    return image[None]


class BatchMaker:
    def __init__(self, job: Namespace) -> None:
        self.job = job
        self.samples = list(zip(*list_files(job.path), strict=True))
        self.scale = 1 / (255 * torch.tensor(STD, device=job.device).view(3, 1, 1))
        self.shift = -255 * torch.tensor(MEAN, device=job.device).view(3, 1, 1) * self.scale
        self.refused: set[str] = set()
        self.per_thread = threading.local()

    def decode(self, paths: list[str]) -> list[torch.Tensor]:
        files = [read_file(path) for path in paths if path not in self.refused]
        return decode_jpeg(files, ImageReadMode.RGB, self.job.device) if files else []

    def decode_any(self, paths: list[str]) -> list[torch.Tensor]:
        """A file that nvJPEG refuses fails its whole batch, so the CPU decodes it from then on."""
        try:
            images = self.decode(paths)
        except RuntimeError:
            for path in set(paths):
                try:
                    self.decode([path])
                except RuntimeError:
                    self.refused.add(path)
            if self.refused >= set(paths):
                raise
            images = self.decode(paths)
        others = [read_file(path) for path in paths if path in self.refused]
        # This puts the images out of order with their labels, which does not affect the timing.
        images += [decode_image(file, ImageReadMode.RGB).to(self.job.device) for file in others]
        return images[: len(paths)]

    def transform(self, images: list[torch.Tensor]) -> Any:
        if self.job.pipeline == "flip":
            return [image.flip(-1) if random.random() < 0.5 else image for image in images]
        crops = (random_crop(image).float() for image in images)
        batch = torch.cat(
            [interpolate(x, (SIDE, SIDE), mode="bilinear", antialias=True) for x in crops]
        )
        flips = torch.rand(len(batch), 1, 1, 1, device=batch.device) < 0.5
        return torch.addcmul(self.shift, torch.where(flips, batch.flip(-1), batch), self.scale)

    @contextlib.contextmanager
    def thread_stream(self) -> Iterator[None]:
        """Queues the block's work on this thread's CUDA stream, and waits for it at the end."""
        if self.job.device != "cuda":
            yield
            return
        if not hasattr(self.per_thread, "stream"):
            self.per_thread.stream = torch.cuda.Stream()
        with torch.cuda.stream(self.per_thread.stream):
            yield
        self.per_thread.stream.synchronize()

    def make_batch(self) -> tuple[Any, torch.Tensor]:
        paths, labels = zip(*random.choices(self.samples, k=self.job.batch_size), strict=True)
        with self.thread_stream():
            targets = torch.tensor(labels, device=self.job.device)
            return self.transform(self.decode_any(list(paths))), targets


def endless(job: Namespace) -> Iterator[tuple[Any, torch.Tensor]]:
    maker, pool = BatchMaker(job), ThreadPoolExecutor(job.threads)
    pending = collections.deque(pool.submit(maker.make_batch) for _ in range(job.threads + 1))
    while True:
        batch = pending.popleft().result()
        pending.append(pool.submit(maker.make_batch))
        if job.pipeline == "step" and job.device == "cuda":
            for tensor in batch:
                tensor.record_stream(torch.cuda.current_stream())
        yield batch


def batches(job: Namespace) -> Iterator[Shape]:
    if job.pipeline == "step":
        from benchmarks.peers.resnet_step import train

        yield from train(job, endless(job))
    for images, _ in endless(job):
        yield (len(images), *images[0].shape)


if __name__ == "__main__":
    report_batches(torchvision.__version__, batches)
