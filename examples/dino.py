"""The ten crops of DINO (Caron et al., 2021): two large and eight small, from one decode.

python examples/dino.py FOLDER
"""

import sys

import feedline as fl


def view(size: int, scale: tuple[float, float], blur: float) -> list[fl.Operator]:
    return [
        fl.RandomResizedCrop(size, scale, interpolation="bicubic"),
        fl.RandomHorizontalFlip(),
        fl.RandomApply([fl.ColorJitter(0.4, 0.4, 0.2, 0.1)], p=0.8),
        fl.RandomGrayscale(0.2),
        fl.RandomApply([fl.GaussianBlur(13, sigma=(0.1, 2.0))], p=blur),
    ]


VIEWS = {
    "global0": view(224, (0.4, 1.0), blur=1.0),
    "global1": [*view(224, (0.4, 1.0), blur=0.1), fl.RandomSolarize(128, p=0.2)],
    **{f"local{number}": view(96, (0.05, 0.4), blur=0.5) for number in range(8)},
}

RECIPE = [
    fl.DecodeImage(),
    fl.Views(VIEWS),
    fl.ToTensor(),
    fl.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
]


def main(folder: str) -> None:
    source = fl.ImageFolder(folder, labeled=False)
    loader = fl.Loader(
        source, RECIPE, batch_size=16, shuffle=True, framework="torch", fields=tuple(VIEWS)
    )
    for crops in loader:  # The teacher takes crops[:2], and the student all ten.
        print(*("x".join(map(str, crop.shape)) for crop in crops))


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
