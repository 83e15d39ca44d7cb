"""Trains a small network through feedline and through torchvision, and compares test accuracy.

It needs PyTorch and torchvision, which `./run test --all` installs.
"""

import argparse
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torchvision import datasets
from torchvision.transforms import v2

import feedline as fl

BATCH_SIZE = 128
TENSORS = [
    v2.ToImage(),
    v2.ToDtype(torch.float32, scale=True),
    v2.Normalize([0.48] * 3, [0.25] * 3),
]
TRANSFORMS = {
    "train": v2.Compose(
        [
            v2.RandomCrop(32, padding=4),
            v2.RandomHorizontalFlip(),
            v2.RandAugment(interpolation=v2.InterpolationMode.BILINEAR),
            *TENSORS,
            v2.RandomErasing(0.1),
        ]
    ),
    "test": v2.Compose([v2.CenterCrop(32), *TENSORS]),
}


def through_torchvision(root: Path, split: str, seed: int) -> Any:
    return torch.utils.data.DataLoader(
        datasets.ImageFolder(root / split, TRANSFORMS[split]),
        BATCH_SIZE,
        shuffle=split == "train",
        generator=torch.Generator().manual_seed(seed),
    )


def through_feedline(root: Path, split: str, seed: int) -> Any:
    return fl.Loader(
        fl.ImageFolder(root / split),
        [fl.DecodeImage(), *fl.from_torchvision(TRANSFORMS[split])],
        batch_size=BATCH_SIZE,
        shuffle=split == "train",
        seed=seed,
        framework="torch",
        fields=("image", "label"),
    )


def network() -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in ((3, 16), (16, 32), (32, 64)):
        convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
        layers += [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 4 * 4, 10))


def train(model: nn.Module, loader: Any, epochs: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, epochs * len(loader))
    for _ in range(epochs):
        for images, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
            schedule.step()


@torch.no_grad()
def accuracy(model: nn.Module, loader: Iterable[Any]) -> float:
    hits = torch.cat([model.eval()(images).argmax(1) == labels for images, labels in loader])
    return 100 * hits.float().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="CIFAR-10 images in train/CLASS and test/CLASS")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for name, load in (("feedline", through_feedline), ("torchvision", through_torchvision)):
        results = []
        for seed in range(options.seeds):
            torch.manual_seed(seed)
            model = network().to(memory_format=torch.channels_last)
            train(model, load(options.root, "train", seed), options.epochs)
            results.append(accuracy(model, load(options.root, "test", seed)))
        each = ", ".join(f"{result:.1f}" for result in results)
        print(f"{name}: {statistics.mean(results):.1f}% ({each})", flush=True)


if __name__ == "__main__":
    main()
