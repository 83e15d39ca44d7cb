"""Makes more benchmark sets from a folder of JPEGs: q75, progressive, png, webp and 12mp."""

import argparse
import itertools
import random
from pathlib import Path
from typing import Any

from PIL import Image

CAMERA_SIZE = (4000, 3000)
CAMERA_PHOTOS = 24
TILE_SIZE = (800, 600)

# Each set's file extension, and Pillow's options for it.
COPIES: dict[str, tuple[str, dict[str, Any]]] = {
    "q75": ("jpg", {"quality": 75, "subsampling": "4:2:0"}),
    "progressive": ("jpg", {"quality": "keep", "progressive": True}),
    "png": ("png", {}),
    "webp": ("webp", {"quality": 90}),
}


def save(image: Image.Image, path: Path, **options: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


def mosaic(photos: list[Path], rng: random.Random) -> Image.Image:
    """Tiles slightly enlarged photos into one image, which compresses about as a camera's does."""
    image = Image.new("RGB", CAMERA_SIZE)
    corners = (range(0, whole, tile) for whole, tile in zip(CAMERA_SIZE, TILE_SIZE, strict=True))
    for corner in itertools.product(*corners):
        image.paste(Image.open(rng.choice(photos)).convert("RGB").resize(TILE_SIZE), corner)
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="photos in class folders")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()

    photos = sorted(options.folder.glob("*/*"))
    for photo, (name, (extension, saving)) in itertools.product(photos, COPIES.items()):
        copy = options.output / name / photo.parent.name / f"{photo.stem}.{extension}"
        image = Image.open(photo)
        # A converted image no longer has the JPEG's tables to keep.
        save(image if saving.get("quality") == "keep" else image.convert("RGB"), copy, **saving)
    rng = random.Random(0)
    for number in range(CAMERA_PHOTOS):
        copy = options.output / f"12mp/photos/{number}.jpg"
        save(mosaic(photos, rng), copy, quality=92, subsampling="4:2:0")


if __name__ == "__main__":
    main()
