"""Counts how well Blocks mixes a source of ImageNet's size that is sorted by class."""

import argparse
import itertools
from typing import Any

import numpy as np

import feedline as fl

COUNT, CLASSES, BATCH_SIZE, STEPS = 1_281_167, 1000, 256, 600


def labels(sampler: fl.Blocks | None, world_size: int) -> Any:
    """Returns the labels that rank 0 gets, with a row for each batch."""
    source = fl.Arrays(label=np.arange(COUNT) * CLASSES // COUNT)
    with fl.Loader(
        source, batch_size=BATCH_SIZE, shuffle=True, sampler=sampler, rank=0, world_size=world_size
    ) as loader:
        return np.array([batch["label"] for batch in itertools.islice(loader, STEPS)])


def classes(rows: Any) -> int:
    """Returns the mean number of distinct labels in a row."""
    return round(float(np.mean([len(np.unique(row)) for row in rows])))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    for sampler in [*(fl.Blocks(window=window) for window in (64, 256, 1024, 4096)), None]:
        alone = labels(sampler, 1)
        print(
            f"{sampler or 'shuffle=True'}: {classes(alone)} classes a batch, "
            f"{classes(alone.reshape(-1, 20 * BATCH_SIZE))} in 20 batches, "
            f"{classes(labels(sampler, 8))} a batch on one of 8 ranks"
        )


if __name__ == "__main__":
    main()
