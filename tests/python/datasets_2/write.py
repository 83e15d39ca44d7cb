"""Writes the files beside it. They are from datasets 2.10.1 with pyarrow 11.0.0."""

from pathlib import Path

import datasets as hf
import numpy as np
from PIL import Image

HERE, ROWS = Path(__file__).parent, range(3)
noise = np.random.default_rng(0).integers(0, 256, (3, 20, 20, 3), np.uint8)
box = {"bbox": hf.Sequence(hf.Value("float32"), 4), "category": hf.ClassLabel(names=["x", "y"])}
columns = {
    "image": (hf.Image(), [Image.fromarray(pixels) for pixels in noise]),
    "audio": (hf.Audio(), [{"array": np.zeros(80), "sampling_rate": 8000} for _ in ROWS]),
    "label": (hf.ClassLabel(names=["a", "b", "c"]), list(ROWS)),
    "grid": (hf.Array2D((1, 2), "int16"), [[[i, 1]] for i in ROWS]),
    "objects": (
        hf.Sequence(box),
        [{"bbox": [[1, 2, 3, 4]] * i, "category": [1] * i} for i in ROWS],
    ),
    "turns": ([{"text": hf.Value("string")}], [[{"text": "é"}] * i for i in ROWS]),
}
features = hf.Features({name: feature for name, (feature, _) in columns.items()})
dataset = hf.Dataset.from_dict({name: rows for name, (_, rows) in columns.items()}, features)
dataset.save_to_disk(str(HERE / "saved"))
for codec in ("none", "snappy", "zstd"):
    dataset.to_parquet(str(HERE / f"{codec}.parquet"), compression=codec)
