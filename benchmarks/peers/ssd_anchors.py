"""SSD-300's 8,732 default boxes for the peers, as fractions of the image's side."""

import itertools
import math

SCALES = (0.07, 0.15, 0.33, 0.51, 0.69, 0.87, 1.05)
LEVELS = ((38, 8, 2), (19, 16, 3), (10, 32, 3), (5, 64, 3), (3, 100, 2), (1, 300, 2))


def anchors() -> list[list[float]]:
    boxes = []
    for (cells, step, widest), (scale, larger) in zip(
        LEVELS, itertools.pairwise(SCALES), strict=True
    ):
        shapes = [(scale, scale), (math.sqrt(scale * larger),) * 2]
        for root in map(math.sqrt, range(2, widest + 1)):
            shapes += [(scale * root, scale / root), (scale / root, scale * root)]
        centres = [(cell + 0.5) * step / 300 for cell in range(cells)]
        for y, x, (width, height) in itertools.product(centres, centres, shapes):
            boxes.append([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
    return boxes
