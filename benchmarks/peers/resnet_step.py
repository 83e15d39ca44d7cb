"""A ResNet-50 training step. Run as a module, it trains on one fixed batch, with no loader."""

import itertools
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import torch
import torchvision

from benchmarks.harness.child import Shape, report_batches
from benchmarks.workloads import SIDE


def train(job: Namespace, batches: Iterator[tuple[Any, Any]]) -> Iterator[Shape]:
    """Trains on (images, labels) on the device, and yields the shape of the images trained on."""
    on_gpu = job.device == "cuda"
    # cuDNN's autotuner stays off: it could choose different kernels in each process.
    model = torchvision.models.resnet50().to(job.device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)
    # A turn must end with no step in flight, but a wait after every step would idle the GPU.
    steps = 4 if on_gpu else 1
    while True:
        count = 0
        for images, labels in itertools.islice(batches, steps):
            assert images.device.type == job.device, images.device
            optimizer.zero_grad()
            with torch.autocast(job.device, torch.bfloat16, enabled=on_gpu):
                scores = model(images.contiguous(memory_format=torch.channels_last))
                loss = torch.nn.functional.cross_entropy(scores, labels.view(-1).long() % 1000)
            loss.backward()
            optimizer.step()
            count += len(images)
        loss.item()  # This waits for all the work on the stream.
        yield (count, *images.shape[1:])


def train_alone(job: Namespace) -> Iterator[Shape]:
    images = torch.randn(job.batch_size, 3, SIDE, SIDE, device=job.device)
    labels = torch.randint(1000, (job.batch_size,), device=job.device)
    return train(job, itertools.repeat((images, labels)))


if __name__ == "__main__":
    report_batches(torch.__version__, train_alone)
