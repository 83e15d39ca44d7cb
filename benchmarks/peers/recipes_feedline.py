import runpy
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import feedline as fl
from benchmarks.harness.child import (
    EPOCH_LENGTH,
    MEAN,
    RECORD_REPEATS,
    RECORD_SIDE,
    SSD_SIDE,
    STD,
    serve,
)

EXAMPLES = Path(__file__).parents[2] / "examples"


def record_ops(one_warp: bool) -> list[fl.Operator]:
    joined = [fl.RandomAffine(36, scale=(0.9, 1.1), interpolation="bilinear")]
    return [
        fl.DecodeRaw((RECORD_SIDE, RECORD_SIDE, 3)),
        fl.Dilate(3),
        fl.GaussianBlur(11, 0.8),
        fl.RandomHorizontalFlip(),
        *(joined if one_warp else [fl.RandomRotation(36, "bilinear"), fl.RandomZoom(0.1)]),
        fl.ToTensor(),
    ]


# As in NVIDIA's SSD, for which DALI's operators were made.
SSD_OPS = [
    fl.DecodeImage(),
    fl.RandomIoUCrop(),
    fl.Resize((SSD_SIDE, SSD_SIDE)),
    fl.ColorJitter(0.125, 0.5, 0.5, 0.05),
    fl.RandomHorizontalFlip(),
    fl.SanitizeBoundingBoxes(),
    fl.ToTensor(),
    fl.Normalize(MEAN, STD),
    fl.MatchAnchors("ssd300"),
]


def batches(job: Namespace) -> Iterator[Any]:
    if job.pipeline == "records":
        source, ops = fl.Concat([fl.TFRecord(job.path)] * RECORD_REPEATS), record_ops(job.one_warp)
    elif job.pipeline == "ssd":
        coco = fl.Coco(*job.coco)
        source, ops = fl.Concat([coco] * max(EPOCH_LENGTH // len(coco), 1)), SSD_OPS
    else:
        folder = fl.ImageFolder(job.path)
        source = fl.Concat([folder] * max(EPOCH_LENGTH // len(folder), 1))
        example = runpy.run_path(str(EXAMPLES / f"{job.pipeline}.py"))
        ops = example["RECIPE"] if job.pipeline == "dino" else example["recipe"](1000)
    for batch in fl.Loader(source, ops, batch_size=job.batch_size, shuffle=True).repeat():
        yield batch["global0" if job.pipeline == "dino" else "image"].shape


serve(fl.__version__, batches)
