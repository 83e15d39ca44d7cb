"""Runs the same programs with PyTorch's DataLoader and with feedline's, on each of two ranks."""

import json
import os
import sys
from pathlib import Path
from unittest import mock

import lightning
import torch
from accelerate import Accelerator
from PIL import Image
from torchvision import datasets, transforms

import feedline as fl

FOLDER = Path(sys.argv[1])


def photos(count):
    """Each sample's label is its index."""
    recipe = transforms.Compose([transforms.RandomResizedCrop(8), transforms.ToTensor()])
    dataset = datasets.ImageFolder(FOLDER / "photos", recipe)
    dataset.samples = [(dataset.samples[i % len(dataset)][0], i) for i in range(count)]
    return dataset


def make_loader(kind, count, **settings):
    return kind(photos(count), batch_size=8, **settings)


def with_accelerate(kind):
    accelerator = Accelerator(cpu=True)
    torch.manual_seed(0)
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), 1.0)
    loader = make_loader(kind, 97, shuffle=True, num_workers=1)
    # As in Accelerate's own examples, the schedule is made from the length before `prepare`.
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, total_iters=2 * len(loader))
    model, optimizer, loader, scheduler = accelerator.prepare(model, optimizer, loader, scheduler)
    seen = {"rates": [], "train": []}
    for _ in range(2):
        for images, labels in loader:
            accelerator.backward(model(images.mean().view(1)).sum())
            seen["rates"] += scheduler.get_last_lr()
            seen["train"].append(labels.tolist())
            optimizer.step()
            scheduler.step()
    for count in 97, 103:
        batches = accelerator.prepare(make_loader(kind, count))
        gathered = [accelerator.gather_for_metrics(labels) for _, labels in batches]
        seen[f"metrics of {count}"] = torch.cat(gathered).tolist()
    return seen


def with_fabric(kind):
    fabric = lightning.Fabric(accelerator="cpu", devices=2, strategy="ddp")
    fabric.launch()
    fabric.seed_everything(0, verbose=False)
    loader = fabric.setup_dataloaders(make_loader(kind, 37, shuffle=True, num_workers=1))
    return {"train": [labels.tolist() for _ in range(2) for _, labels in loader]}


def with_lightning(kind):
    seen = {"train": [], "val": []}

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(()))

        # Lightning records the arguments of a loader that is made in a hook, even positional ones.
        def train_dataloader(self):
            return kind(photos(37), 8, shuffle=True, num_workers=1, persistent_workers=True)

        def val_dataloader(self):
            return make_loader(kind, 11)

        def training_step(self, batch):
            seen["train"].append(batch[1].tolist())
            return (self.weight - batch[0].mean()).square()

        def validation_step(self, batch):
            seen["val"].append(batch[1].tolist())

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    lightning.seed_everything(0, workers=True, verbose=False)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    ranks = {"accelerator": "cpu", "devices": 2, "strategy": "ddp"}
    lightning.Trainer(max_epochs=2, enable_checkpointing=False, **quiet, **ranks).fit(Module())
    return seen


if __name__ == "__main__":
    results = {}
    for program in with_accelerate, with_fabric, with_lightning:
        theirs = program(torch.utils.data.DataLoader)
        # Pillow decodes no file if the loader is still native after the framework has rebuilt it.
        with mock.patch.object(Image, "open", side_effect=AssertionError("Pillow opened a file")):
            results[program.__name__] = [program(fl.DataLoader), theirs]
    (FOLDER / f"{os.environ['RANK']}.json").write_text(json.dumps(results))
    torch.distributed.barrier()
    os._exit(0)  # See with_accelerate.py.
