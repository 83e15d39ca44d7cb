"""Trains a small classifier on any number of processes. Kill it, start it again, and it resumes.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/train.py FOLDER
"""

import argparse
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import feedline as fl

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", help="images in class folders")
parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.pt"))
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--batch-size", type=int, default=16)
args = parser.parse_args()

# The loader finds its rank by itself, and needs no DistributedSampler and no set_epoch.
source = fl.ImageFolder(args.folder)
loader = fl.Loader(
    source,
    [
        fl.DecodeImage(),
        fl.RandomResizedCrop(64),
        fl.RandomHorizontalFlip(),
        fl.ToTensor(),
        fl.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
    ],
    batch_size=args.batch_size,
    shuffle=True,
    framework="torch",
)

dist.init_process_group("gloo")
torch.manual_seed(0)
layers = [nn.Conv2d(3, 16, 5, stride=4), nn.ReLU(), nn.Conv2d(16, 32, 3, stride=2), nn.ReLU()]
head = [nn.Flatten(), nn.Linear(32 * 7 * 7, len(source.classes))]
model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers, *head))
optimizer = torch.optim.AdamW(model.parameters())

parts = {"model": model, "optimizer": optimizer, "loader": loader}
if args.checkpoint.exists():
    for name, state in torch.load(args.checkpoint).items():
        parts[name].load_state_dict(state)

for epoch in range(loader.epoch, args.epochs):
    for batch in loader:
        loss = nn.functional.cross_entropy(model(batch["image"]), batch["label"], reduction="none")
        optimizer.zero_grad()
        (loss * (batch["index"] >= 0)).mean().backward()  # Padding has the index -1.
        optimizer.step()

        if dist.get_rank() == 0:  # One rank's state restores all. A real job saves less often.
            unfinished = args.checkpoint.with_suffix(".tmp")
            torch.save({name: part.state_dict() for name, part in parts.items()}, unfinished)
            unfinished.replace(args.checkpoint)
            print(f"epoch {epoch}: loss {loss.mean():.4f}", flush=True)

dist.destroy_process_group()
