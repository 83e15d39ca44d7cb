"""Ordinary PyTorch programs, which differ only in the class of their loader.

Unlike the other peers, this one runs in feedline's own environment, since both sides need torch.
"""

import queue
import random
import threading
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision import datasets, transforms
from torchvision.transforms import v2

import feedline as fl
from benchmarks.harness.child import Shape, report_batches
from benchmarks.workloads import EPOCH_LENGTH, MEAN, RECORD_SIDE, SIDE, STD, list_files


def imagenet_recipe(*first: Any) -> transforms.Compose:
    crop = [transforms.RandomResizedCrop(SIDE), transforms.RandomHorizontalFlip()]
    return transforms.Compose(
        [*first, *crop, transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    )


def image_folder(path: str) -> datasets.ImageFolder:
    dataset = datasets.ImageFolder(path, imagenet_recipe())
    dataset.samples = list(zip(*list_files(path), strict=True))
    return dataset


class Photos(torch.utils.data.Dataset):
    """Decodes with Pillow, and holds a transform. If `converts` is false, it only opens files."""

    def __init__(self, path: str, transform: Any, converts: bool = True) -> None:
        self.paths, self.labels = list_files(path)
        self.transform, self.converts = transform, converts

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        image = Image.open(self.paths[index])
        return self.transform(image.convert("RGB") if self.converts else image), self.labels[index]


def own_transform(image: Image.Image) -> torch.Tensor:
    return torch.from_numpy(np.array(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)))


class Rows(torch.utils.data.Dataset):
    def __init__(self) -> None:
        self.rows = torch.rand(10 * EPOCH_LENGTH, 16)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return self.rows[index], index % 10


def cifar() -> datasets.CIFAR10:
    """Returns torchvision's class with random pixels, which it keeps as planes."""
    dataset = object.__new__(datasets.CIFAR10)
    planes = np.random.default_rng(0).integers(0, 256, (50_000, 3, 32, 32), np.uint8)
    dataset.data, dataset.targets = planes.transpose(0, 2, 3, 1), [i % 10 for i in range(50_000)]
    steps = [transforms.RandomCrop(RECORD_SIDE, padding=4), *imagenet_recipe().transforms[1:]]
    dataset.transform, dataset.target_transform = transforms.Compose(steps), None
    return dataset


def hugging_face(path: str) -> Any:
    import datasets as hub

    paths, labels = list_files(path)
    recipe = imagenet_recipe()

    def preprocess(rows: dict[str, Any]) -> dict[str, Any]:
        pixels = [recipe(image.convert("RGB")) for image in rows["image"]]
        return {"pixel_values": pixels, "labels": rows["label"]}

    table = hub.Dataset.from_dict({"image": paths, "label": labels})
    return table.cast_column("image", hub.Image()).with_transform(preprocess)


def make_dataset(job: Namespace) -> Any:
    match job.case:
        case "pillow" | "advised":
            # Only feedline's side follows the advice of explain().
            if job.case == "advised" and job.feedline:
                return Photos(job.path, imagenet_recipe(v2.RGB()), converts=False)
            return Photos(job.path, imagenet_recipe())
        case "opaque":
            return Photos(job.path, own_transform)
        case "small":
            return Rows()
        case "cifar":
            return cifar()
        case "datasets":
            return hugging_face(job.path)
    return image_folder(job.path)


def seed_worker(number: int) -> None:
    random.seed(torch.initial_seed())


def loader_batches(job: Namespace) -> Iterator[Shape]:
    loader_class = fl.DataLoader if job.feedline else torch.utils.data.DataLoader
    loader: Iterable[Any] = loader_class(
        make_dataset(job),
        job.batch_size,
        shuffle=True,
        num_workers=job.workers,
        persistent_workers=job.workers > 0,
        worker_init_fn=seed_worker if job.case == "worker_init_fn" else None,
    )
    if job.case == "accelerate":
        from accelerate import Accelerator

        loader = Accelerator(cpu=True).prepare(loader)
    while True:
        for batch in loader:
            yield touch(batch["pixel_values"] if job.case == "datasets" else batch[0])


def touch(batch: torch.Tensor) -> Shape:
    """Reads every page of a batch, since mapping a worker's memory is part of the loader's cost."""
    batch.numpy().reshape(-1)[:: 4096 // batch.element_size()].max()
    return batch.shape


class Named(torch.utils.data.Dataset):
    def __init__(self, pairs: Any) -> None:
        self.pairs = pairs

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return dict(zip(("image", "label"), self.pairs[index], strict=True))


def trainer_batches(job: Namespace) -> Iterator[Shape]:
    """Runs Hugging Face's Trainer on a model of one weight."""
    from transformers import Trainer, TrainingArguments

    shapes: queue.SimpleQueue[Shape] = queue.SimpleQueue()

    class Model(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(()))

        def forward(self, image: torch.Tensor, labels: torch.Tensor) -> dict[str, Any]:
            shapes.put(touch(image))
            return {"loss": self.weight**2}

    dataset: Any = Named(image_folder(job.path))
    if job.feedline:
        folder = fl.ImageFolder(job.path)
        source = fl.Concat([folder] * (len(dataset) // len(folder)))
        dataset = fl.Dataset(source, [fl.DecodeImage(), *fl.from_torchvision(imagenet_recipe())])
    arguments = TrainingArguments(
        job.scratch,
        per_device_train_batch_size=job.batch_size,
        dataloader_num_workers=job.workers,
        dataloader_pin_memory=False,
        num_train_epochs=1000,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        use_cpu=True,
    )
    trainer = Trainer(Model(), arguments, train_dataset=dataset)
    threading.Thread(target=trainer.train, daemon=True).start()
    while True:
        yield shapes.get()


def batches(job: Namespace) -> Iterator[Shape]:
    return trainer_batches(job) if job.case == "trainer" else loader_batches(job)


if __name__ == "__main__":
    report_batches(torch.__version__, batches)
