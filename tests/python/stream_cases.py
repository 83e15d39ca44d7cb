"""Shards whose samples know their own number, and ways to look at what a loader makes of them."""

import gzip
from itertools import accumulate, islice

import numpy as np
from record_files import tar, tfrecord

import feedline as fl

FORMATS = ["tar", "tar.gz", "tfrecord", "tfrecord.gz"]


def filler(number, size):
    return np.random.default_rng(number).bytes(size)


def shard(numbers, kind="tar", size=8):
    if kind.startswith("tar"):
        members = {}
        for n in numbers:
            members |= {f"{n:06}.cls": str(n).encode(), f"{n:06}.bin": filler(n, size)}
        content = tar(members)
    else:
        content = tfrecord(*({"label": [n], "bin": [filler(n, size)]} for n in numbers))
    return gzip.compress(content, mtime=0) if kind.endswith(".gz") else content


def write_shards(folder, counts, kind="tar", size=8, first=0):
    """Writes a shard for each count, and returns the paths. The labels count up from `first`."""
    folder.mkdir(parents=True, exist_ok=True)
    starts = list(accumulate(counts, initial=first))
    paths = [folder / f"{i:05}.{kind}" for i in range(len(counts))]
    for path, start, count in zip(paths, starts, counts, strict=False):
        path.write_bytes(shard(range(start, start + count), kind, size))
    return paths


def open_stream(paths, **options):
    source = fl.TFRecord if "tfrecord" in str(paths) else fl.WebDataset
    return source(paths, streaming=True, **options)


def stream_of(folder, counts, kind="tar", **options):
    return open_stream(write_shards(folder, counts, kind, **options))


def labels(batches):
    """Returns the labels of the samples that neither pad nor stand in."""
    return [int(n) for batch in batches for n in batch["label"][batch["index"] >= 0]]


def take(loader, steps):
    return list(islice(loader.repeat(), steps))


def _draw(sample, rng):
    return sample | {"draw": rng.integers(2**62)}


# The draw is keyed by the sample and its pass, and so tells a sample's passes apart.
DRAW = fl.Map(_draw, rng=True, pure=True)


def visits(batches):
    """Returns each sample's label, and what `DRAW` has drawn for it."""
    return [
        (int(label), int(draw))
        for batch in batches
        for label, draw, index in zip(batch["label"], batch["draw"], batch["index"], strict=True)
        if index >= 0
    ]
