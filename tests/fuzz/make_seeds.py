"""Writes small JPEGs of every kind that our decoder takes: make_seeds.py FOLDER"""

import io
import itertools
import sys
from pathlib import Path

import numpy as np
from PIL import Image

NOISE_BYTES = 64  # See fuzz_index.cc.

rng = np.random.default_rng(0)
exif = Image.Exif()
exif[0x0112] = 6
kinds = itertools.product([None, 0, 1, 2], [20, 97], [0, 3], [False, True])
for number, (subsampling, quality, restarts, optimize) in enumerate(kinds):
    image = Image.fromarray(rng.integers(0, 256, (*rng.integers(1, 20, 2), 3), np.uint8))
    image = image.resize(rng.integers(1, 60, 2).tolist()).convert(
        "L" if subsampling is None else "RGB"
    )
    file = io.BytesIO()
    options = {"quality": quality, "restart_marker_blocks": restarts, "optimize": optimize}
    image.save(file, "JPEG", subsampling=subsampling or 0, exif=exif, **options)
    for target in ("header", "decoder", "index"):
        path = Path(sys.argv[1], target, f"seed{number}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(NOISE_BYTES if target == "index" else 0) + file.getvalue())
