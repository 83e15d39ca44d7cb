"""Detection geometry and SSD's targets, against torchvision."""

import subprocess
import sys

import numpy as np
import pytest
from helpers import CHECKOUT, draws, picture
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import feedline as fl

pytestmark = pytest.mark.frameworks

SAMPLE = {
    "image": picture(60, 90),
    "boxes": np.float32([[5, 8, 40.5, 30], [50, 20, 88, 59], [30, 30, 45, 50]]),
    "labels": np.array([1, 2, 3]),
}


@pytest.fixture
def v2():
    import torch
    from torchvision.transforms import v2

    torch.manual_seed(0)
    return v2


def as_tensors(sample):
    import torch
    from torchvision import tv_tensors

    size = sample["image"].shape[:2]
    wrap = {
        "image": lambda image: tv_tensors.Image(image.permute(2, 0, 1)),
        "boxes": lambda boxes: tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=size),
        "keypoints": lambda points: tv_tensors.KeyPoints(points, canvas_size=size),
        "masks": tv_tensors.Mask,
        "labels": lambda labels: labels,
    }
    return {name: wrap[name](torch.tensor(sample[name])) for name in wrap if name in sample}


def coco(data, kind, **fields):
    (annotations,) = (data / "coco/annotations").glob(f"{kind}*")
    return fl.Coco(data / "coco/val2017", annotations, **fields)


def test_coco_geometry_is_torchvisions(v2, data):
    def without_visibility(points):
        return points[..., :2]

    source = fl.Subset(coco(data, "person_keypoints", masks=True, keypoints=True), range(0, 50, 3))
    start = [fl.DecodeImage(), fl.Map(without_visibility, "keypoints")]
    plain = [
        {name: values[0] for name, values in batch.items()}
        for batch in fl.Loader(source, start, batch_size=1)
    ]
    assert sum(len(sample["boxes"]) for sample in plain) > 5
    for steps in [
        [v2.Resize(211), v2.CenterCrop((150, 200)), v2.RandomHorizontalFlip(1)],
        [v2.Pad((3, 9, 0, 20)), v2.RandomVerticalFlip(1), v2.RandomShortestSize(300, 380)],
        [v2.RandomAffine((25, 25), None, (0.8, 0.8), (10, 10, -5, -5))],
        [v2.RandomRotation((-40, -40), center=(100, 50))],
        [v2.CenterCrop(120), v2.SanitizeBoundingBoxes(10)],
    ]:
        loader = fl.Loader(source, [*start, *fl.from_torchvision(steps)], batch_size=1)
        for batch, sample in zip(loader, plain, strict=True):
            if len(sample["boxes"]) == 0:
                continue
            theirs = v2.Compose(steps)(as_tensors(sample))
            assert batch["image"][0].shape[:2] == theirs["image"].shape[1:]
            assert_allclose(batch["boxes"][0], theirs["boxes"], atol=1e-3)
            assert_array_equal(batch["labels"][0], theirs["labels"])
            if len(theirs["keypoints"]) == len(theirs["boxes"]):  # It does not sanitize those.
                # Nor does it swap left and right, which follow the nose in pairs.
                flips = any("Flip" in type(step).__name__ for step in steps)
                order = [0, *((n ^ 1) + 1 for n in range(16))] if flips else slice(None)
                assert_allclose(batch["keypoints"][0], theirs["keypoints"][:, order], atol=1e-3)
            # Its nearest neighbour lies up to a pixel further left and up.
            assert (batch["masks"][0] != theirs["masks"].numpy()).sum() <= 0.01 * theirs[
                "masks"
            ].numel()


@pytest.mark.parametrize(
    ("name", "arguments", "near_miss"),
    [
        ("RandomIoUCrop", (), (0.4,)),
        ("RandomZoomOut", (0, (1, 3), 0.8), (0, (1, 2.6), 0.8)),
        ("ScaleJitter", ((50, 200),), ((200, 50),)),
        ("RandomShortestSize", ([20, 31, 77], 100), ([20, 31, 77],)),
        ("RandomPerspective", (0.6, 1), (0.5, 1)),
        ("RandomPhotometricDistort", (), ((0.875, 1.125), (0.5, 1.5), (0.5, 1.5), (0, 0), 0.3)),
    ],
)
def test_parameters_are_torchvisions(v2, name, arguments, near_miss):
    count = 1500

    def features(image, boxes):
        # Offset, so that no rounding splits a value that many results share.
        colours = np.asarray(image[:, :9, :9], float).mean((1, 2)) if "Photo" in name else []
        return [
            *image.shape[1:],
            *np.floor(np.ravel(boxes) + 0.371),
            *np.floor(np.divide(colours, 3)),
        ]

    def matches(given):
        batch = draws([getattr(fl, name)(*given), fl.ToTensor("uint8")], SAMPLE, count)
        ours = np.array(
            [features(*pair) for pair in zip(batch["image"], batch["boxes"], strict=True)]
        )
        return (
            max(
                stats.ks_2samp(a, b, method="asymp").statistic
                for a, b in zip(ours.T, theirs.T, strict=True)
            )
            < 0.08
        )

    transform, tensors = getattr(v2, name)(*arguments), as_tensors(SAMPLE)
    results = (transform(tensors) for _ in range(count))
    theirs = np.array(
        [features(result["image"].numpy(), result["boxes"].numpy()) for result in results]
    )
    assert matches(arguments)
    assert not matches(near_miss)


def test_ssd_targets_are_torchvisions(data):
    import torch
    from torchvision.models.detection._utils import BoxCoder, SSDMatcher
    from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
    from torchvision.models.detection.image_list import ImageList
    from torchvision.ops import box_iou

    generator = DefaultBoxGenerator(
        [[2], [2, 3], [2, 3], [2, 3], [2], [2]],
        scales=[0.07, 0.15, 0.33, 0.51, 0.69, 0.87, 1.05],
        steps=[8, 16, 32, 64, 100, 300],
    )
    maps = [torch.zeros(1, 1, side, side) for side in (38, 19, 10, 5, 3, 1)]
    (anchors,) = generator(ImageList(torch.zeros(1, 3, 300, 300), [(300, 300)]), maps)
    ops = [fl.DecodeImage(), fl.Resize((300, 300))]

    def batch_with(*more):
        loader = fl.Loader(coco(data, "instances"), [*ops, *more], batch_size=50, framework="torch")
        return loader.peek()

    plain, ours = batch_with(), batch_with(fl.MatchAnchors(anchors))
    assert torch.cat(plain["iscrowd"]).any()
    for i, crowds in enumerate(plain["iscrowd"]):
        boxes, labels = (plain[name][i][crowds == 0] for name in ("boxes", "labels"))
        matches = SSDMatcher(0.5)(box_iou(boxes, anchors)) if len(boxes) else torch.full([8732], -1)
        found = matches >= 0
        assert torch.equal(ours["labels"][i] != 0, found)
        assert torch.equal(ours["labels"][i][found], labels[matches[found]])
        offsets = BoxCoder((10, 10, 5, 5)).encode_single(boxes[matches[found]], anchors[found])
        assert_allclose(ours["boxes"][i][found], offsets, atol=1e-3)

    # The built-in anchors differ in their last bits, which decides only between ties.
    named = batch_with(fl.MatchAnchors("ssd300"))
    agreed = (named["labels"] == ours["labels"]) & (ours["labels"] != 0)
    assert agreed.sum() > 0.9 * (ours["labels"] != 0).sum()
    assert_allclose(named["boxes"][agreed], ours["boxes"][agreed], atol=1e-3)


def test_ssdlite_learns(data):
    (annotations,) = (data / "coco/annotations").glob("instances*")
    script = [sys.executable, CHECKOUT / "examples/ssdlite.py", data / "coco/val2017", annotations]
    output = subprocess.check_output([*script, "--steps=20", "--batch-size=4"], text=True)
    losses = [float(line.split()[1]) for line in output.splitlines()]
    assert np.mean(losses[-5:]) < 0.9 * np.mean(losses[:5])
