"""The rows of `feedline pim report`, and their inputs."""

import dataclasses
import functools
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import feedline as fl
from feedline.cli.common import training_ops
from feedline.cli.synthetic import CLIP_RATE, make_clips, make_images
from feedline.diagnosis.pim_rates import JPEG_ERROR, LOOP_ERROR

# Reading from a source counts in the times. A list is already in memory.
Samples = fl.Source | list[dict[str, Any]]

_RATE = 16000
_CLIP_SECONDS = 3
_MAX_SYNTHETIC_BOXES = 13  # The mean is then 7, as in COCO.
# Samples of one size cost a DPU about the same, so more of them would only take longer.
_MAX_ARRAYS = 64
_MAX_CLIPS = 16


class Inputs:
    """The inputs of the cases. Each is created when a case first needs it."""

    def __init__(
        self, folder: str | None, coco: Sequence[str] | None, count: int, scratch: Path
    ) -> None:
        self._folder = fl.ImageFolder(folder, labeled=False) if folder is not None else None
        self._coco = fl.Coco(coco[0], coco[1]) if coco else None
        self._count = count
        self._scratch = scratch
        self.made_up: list[str] = []

    def _choose(self, source: fl.Source, limit: int | None = None) -> fl.Source:
        import numpy as np

        order = np.random.default_rng(0).permutation(len(source))
        return fl.Subset(source, order[: self._count][:limit])

    @functools.cached_property
    def photos(self) -> fl.Source:
        if self._folder is not None:
            return self._choose(self._folder)
        self.made_up.append("images")
        folder = self._scratch / "images"
        folder.mkdir()
        make_images(folder)
        return self._choose(fl.ImageFolder(folder, labeled=False))

    @functools.cached_property
    def annotated(self) -> fl.Source:
        import numpy as np

        if self._coco is not None:
            return self._choose(self._coco)
        rng = np.random.default_rng(0)
        images: list[dict[str, Any]] = []
        boxes: list[dict[str, Any]] = []
        for number, path in enumerate(self.photos.column("path")):
            images.append({"id": number, "file_name": os.path.abspath(path).lstrip("/")})
        for image, (height, width) in zip(images, self.photos.column("size").tolist(), strict=True):
            image |= {"height": height, "width": width}
            for _ in range(rng.integers(_MAX_SYNTHETIC_BOXES) + 1):
                sides = rng.uniform(0.05, 0.6, 2) * (width, height)
                box = [*(rng.random(2) * ((width, height) - sides)), *sides]
                ids = {"id": len(boxes), "image_id": image["id"], "category_id": 1}
                boxes.append(ids | {"bbox": box})
        self.made_up.append("boxes")
        file = self._scratch / "boxes.json"
        categories = [{"id": 1, "name": "thing"}]
        file.write_text(
            json.dumps({"images": images, "annotations": boxes, "categories": categories})
        )
        return fl.Coco("/", file)

    @functools.cached_property
    def clips(self) -> fl.Source:
        self.made_up.append("audio")
        folder = self._scratch / "audio"
        folder.mkdir()
        make_clips(folder, [_CLIP_SECONDS] * min(self._count, _MAX_CLIPS))
        return fl.AudioFolder(folder, labeled=False)

    def pixels(self, height: int = 224, width: int = 224) -> Samples:
        ops = [fl.DecodeImage(), fl.Resize((height, width))]
        return _in_memory(self._choose(self.photos, _MAX_ARRAYS), ops, "image")

    def boxes(self) -> Samples:
        source = self._choose(self.annotated, _MAX_ARRAYS)
        ops = [fl.DecodeImage(), fl.Resize((300, 300))]
        return _in_memory(source, ops, "image", "boxes", "labels")

    def waveforms(self, rate: int) -> Samples:
        return _in_memory(self.clips, [fl.DecodeAudio(rate)], "audio")


def _in_memory(source: fl.Source, ops: list[fl.Operator], *fields: str) -> Samples:
    with fl.Loader(source, ops, batch_size=len(source), world_size=1, prefetch=1) as loader:
        batch = loader.peek()
    return [{name: batch[name][number] for name in fields} for number in range(len(source))]


@dataclasses.dataclass(frozen=True)
class Case:
    """One row of the report. `error` is the relative error assumed for its modelled cycles."""

    title: str
    samples: Callable[[Inputs], Samples]
    on_dpus: Sequence[fl.Operator]
    before: Sequence[fl.Operator] = ()
    after: Sequence[fl.Operator] = ()
    error: float = LOOP_ERROR


_TRAINING, _TO_FLOATS = training_ops()[:3], training_ops()[3:]
_JITTER = fl.ColorJitter(0.125, 0.5, 0.5, 0.05)
_RESAMPLE = fl.Resample(CLIP_RATE, _RATE)
_MEL = fl.MelSpectrogram(_RATE, 512, 400, 160, n_mels=80)

# dali.py has DALI's counterpart of each case.
CASES = {
    "decode": Case(
        "JPEG window decode",
        lambda inputs: inputs.photos,
        [fl.DecodeImage(), fl.RandomCrop(224, pad_if_needed=True)],
        error=JPEG_ERROR,
    ),
    "crop": Case("crop", lambda inputs: inputs.pixels(256, 256), [fl.RandomCrop(224)]),
    "flip": Case("flip", Inputs.pixels, [fl.RandomHorizontalFlip(p=1)]),
    "resize": Case("resize", lambda inputs: inputs.pixels(375, 500), [fl.Resize((224, 224))]),
    "normalize": Case("normalize", Inputs.pixels, _TO_FLOATS),
    "blur": Case("Gaussian blur", Inputs.pixels, [fl.GaussianBlur(9, 1.5)]),
    "dilate": Case("dilation", Inputs.pixels, [fl.Dilate(3)]),
    "jitter": Case("colour jitter", Inputs.pixels, [_JITTER]),
    "warp": Case(
        "affine warp",
        Inputs.pixels,
        [fl.RandomAffine(30, scale=(0.9, 1.1), interpolation="bilinear")],
    ),
    "anchors": Case("anchor matching", Inputs.boxes, [fl.MatchAnchors("ssd300")]),
    "resample": Case("audio resampling", lambda inputs: inputs.waveforms(CLIP_RATE), [_RESAMPLE]),
    "mel": Case("mel spectrogram", lambda inputs: inputs.waveforms(_RATE), [_MEL]),
    "classification": Case(
        "classification pipeline",
        lambda inputs: inputs.photos,
        _TRAINING,
        after=_TO_FLOATS,
        error=JPEG_ERROR,
    ),
    "detection": Case(
        "detection pipeline",
        lambda inputs: inputs.annotated,
        [
            fl.DecodeImage(),
            fl.RandomIoUCrop(),
            fl.Resize((300, 300)),
            _JITTER,
            fl.RandomHorizontalFlip(),
            fl.SanitizeBoundingBoxes(),
            fl.MatchAnchors("ssd300"),
        ],
        after=_TO_FLOATS,
        error=JPEG_ERROR,
    ),
    "audio": Case(
        "audio pipeline",
        lambda inputs: inputs.clips,
        [_RESAMPLE, _MEL],
        before=[fl.DecodeAudio()],
        after=[fl.AmplitudeToDB(), fl.FrequencyMasking(27), fl.TimeMasking(20)],
    ),
}
