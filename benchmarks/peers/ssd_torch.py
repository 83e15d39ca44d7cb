"""torchvision's SSD-300 detection pipeline, in a DataLoader."""

import json
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import torchvision
from torchvision import tv_tensors
from torchvision.io import ImageReadMode, decode_jpeg, read_file
from torchvision.models.detection._utils import BoxCoder, SSDMatcher
from torchvision.transforms import v2

from benchmarks.harness.child import Shape, report_batches
from benchmarks.peers.ssd_anchors import anchors
from benchmarks.workloads import MEAN, SSD_SIDE, STD, repeats_per_epoch

ANCHORS = torch.tensor(anchors()) * SSD_SIDE
TRANSFORM = v2.Compose(
    [
        v2.RandomIoUCrop(),
        v2.Resize((SSD_SIDE, SSD_SIDE)),
        v2.ColorJitter(0.125, 0.5, 0.5, 0.05),
        v2.RandomHorizontalFlip(),
        v2.SanitizeBoundingBoxes(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(MEAN, STD, inplace=True),
    ]
)


class Coco(torch.utils.data.Dataset):
    def __init__(self, images: str, annotations: str) -> None:
        content = json.loads(Path(annotations).read_text())
        objects = defaultdict(list)
        for entry in content["annotations"]:
            x, y, width, height = entry["bbox"]
            objects[entry["image_id"]].append([x, y, x + width, y + height, entry["category_id"]])
        listed = (image for image in content["images"] if image["id"] in objects)
        self.samples = [
            (f"{images}/{i['file_name']}", torch.tensor(objects[i["id"]])) for i in listed
        ]
        self.samples *= repeats_per_epoch(len(self.samples))

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Any, Any, Any]:
        path, objects = self.samples[index]
        image = tv_tensors.Image(decode_jpeg(read_file(path), ImageReadMode.RGB))
        boxes = tv_tensors.BoundingBoxes(
            objects[:, :4].float(), format="XYXY", canvas_size=image.shape[1:]
        )
        sample = TRANSFORM({"image": image, "boxes": boxes, "labels": objects[:, 4].long()})
        offsets, labels = torch.zeros_like(ANCHORS), torch.zeros(len(ANCHORS), dtype=torch.long)
        if len(boxes := sample["boxes"].as_subclass(torch.Tensor)):
            matches = SSDMatcher(0.5)(torchvision.ops.box_iou(boxes, ANCHORS))
            found = matches >= 0
            offsets[found] = BoxCoder((10, 10, 5, 5)).encode_single(
                boxes[matches[found]], ANCHORS[found]
            )
            labels[found] = sample["labels"][matches[found]]
        return sample["image"].as_subclass(torch.Tensor), offsets, labels


def batches(job: Namespace) -> Iterator[Shape]:
    torch.set_num_threads(1)
    loader = torch.utils.data.DataLoader(
        Coco(*job.coco),
        job.batch_size,
        shuffle=True,
        num_workers=job.threads,
        persistent_workers=True,
    )
    while True:
        for images, _, _ in loader:
            yield images.shape


if __name__ == "__main__":
    report_batches(torchvision.__version__, batches)
