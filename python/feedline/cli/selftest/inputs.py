"""The samples of `feedline selftest`, and the JPEG index that it keeps for them."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import feedline as fl
from feedline.cli.synthetic import jpeg, make_clips, waves

_MAX_PHOTOS = 64
_CLIP_SECONDS = [0.31, 1.0, 0.52, 0.77, 0.4, 0.63]
_STYLES: list[dict[str, Any]] = [
    {"subsampling": (2, 2)},
    {"subsampling": (1, 1), "quality": 100},
    {"subsampling": (2, 1), "optimize": True},
    {"subsampling": (1, 2), "quality": 60},
    {"subsampling": (2, 2), "restart_interval": 7},
    {"subsampling": (1, 1), "restart_interval": 1, "optimize": True},
]


@contextlib.contextmanager
def index_in(folder: Path, budget: str = "1GB") -> Iterator[None]:
    """Points loaders made within the block at another cache folder, away from the user's."""
    variables = {"FEEDLINE_CACHE_DIR": str(folder), "FEEDLINE_INDEX_BUDGET": budget}
    earlier = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(earlier)


class Inputs:
    """Makes the samples, and adds every JPEG that can be indexed to the current index."""

    def __init__(self, folder: str | None, scratch: Path) -> None:
        import numpy as np

        rng = np.random.default_rng(0)
        self._scratch = scratch
        self.large = _annotated([waves(rng) for _ in range(8)])
        self.small = _annotated([waves(rng, 130, 200) for _ in range(8)])
        progressive = jpeg(waves(rng, 130, 200), progressive=True)
        self.mixed = [{"image": sample["image"]} for sample in self.small]
        self.mixed.insert(2, {"image": progressive})
        for samples in (self.large, self.small):
            _read(samples)

        self.photos: list[dict[str, Any]] = []
        self.unindexed_photos = 0
        self.bad_photos: list[fl.DataError] = []
        if folder is not None:
            self._choose_photos(fl.ImageFolder(folder, labeled=False), rng)

    def _choose_photos(self, source: fl.Source, rng: Any) -> None:
        for number in rng.permutation(len(source))[:_MAX_PHOTOS].tolist():
            try:
                stats = _read(fl.Subset(source, [number]))
            except fl.DataError as error:
                self.bad_photos.append(error)
                continue
            self.photos.append({"image": source[number]["image"]})
            self.unindexed_photos += stats["index_added"] + stats["index_hits"] == 0
        if not self.photos:
            raise self.bad_photos[0]

    @functools.cached_property
    def clips(self) -> fl.Source:
        folder = self._scratch / "audio"
        folder.mkdir()
        make_clips(folder, _CLIP_SECONDS)
        return fl.AudioFolder(folder, labeled=False)


def _annotated(images: list[Any]) -> list[dict[str, Any]]:
    """Encodes the images as every kind of indexable JPEG, and gives each a mask and a label."""
    images[-1] = images[-1][:, :, :1].copy()
    return [
        {
            "image": jpeg(image, **_STYLES[number % len(_STYLES)]),
            "mask": image[:, :, 0] // 32,
            "label": number % 4,
        }
        for number, image in enumerate(images)
    ]


def _read(samples: Any) -> dict[str, Any]:
    ops = [fl.DecodeImage(), fl.CenterCrop(1)]
    with fl.Loader(samples, ops, batch_size=len(samples), world_size=1, threads=1) as loader:
        loader.peek()
        return loader.stats()
