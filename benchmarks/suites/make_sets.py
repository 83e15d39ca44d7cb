"""Makes two more benchmark sets from a folder of photos: OUTPUT/q75 and OUTPUT/12mp."""

import argparse
import itertools
import random
from pathlib import Path

from PIL import Image

CAMERA_SIZE = (4000, 3000)
CAMERA_PHOTOS = 24
TILE_SIZE = (800, 600)


def save(image: Image.Image, path: Path, quality: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, quality=quality, subsampling="4:2:0")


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
    for photo in photos:
        copy = options.output / "q75" / photo.parent.name / f"{photo.stem}.jpg"
        save(Image.open(photo).convert("RGB"), copy, 75)
    rng = random.Random(0)
    for number in range(CAMERA_PHOTOS):
        save(mosaic(photos, rng), options.output / f"12mp/photos/{number}.jpg", 92)


if __name__ == "__main__":
    main()
