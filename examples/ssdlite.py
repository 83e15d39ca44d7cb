"""Trains torchvision's SSDlite on images with COCO annotations, for some steps.

python examples/ssdlite.py IMAGES ANNOTATIONS.json
"""

import argparse
import itertools

import torch
from torchvision.models.detection import ssdlite320_mobilenet_v3_large

import feedline as fl

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("images")
parser.add_argument("annotations")
parser.add_argument("--steps", type=int, default=40)
parser.add_argument("--batch-size", type=int, default=8)
args = parser.parse_args()

loader = fl.Loader(
    fl.Coco(args.images, args.annotations),
    [
        fl.DecodeImage(),
        fl.RandomIoUCrop(),
        fl.RandomHorizontalFlip(),
        fl.Resize((320, 320)),
        fl.SanitizeBoundingBoxes(),
        fl.ToTensor(),  # The model normalizes by itself.
    ],
    batch_size=args.batch_size,
    shuffle=True,
    last="drop",
    framework="torch",
)

torch.manual_seed(0)
model = ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=91).train()
optimizer = torch.optim.AdamW(model.parameters(), lr=0.001)
for batch in itertools.islice(loader.repeat(), args.steps):
    objects = zip(batch["boxes"], batch["labels"], strict=True)
    targets = [{"boxes": boxes, "labels": labels} for boxes, labels in objects]
    loss = sum(model(list(batch["image"]), targets).values())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(f"loss {loss.item():.3f}", flush=True)
