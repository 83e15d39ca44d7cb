"""feedline's training pipeline on a stream of tar shards."""

from argparse import Namespace
from collections.abc import Iterator

import feedline as fl
from benchmarks.harness.child import Shape, report_batches
from benchmarks.peers.image_batches import checked_shapes
from benchmarks.pipelines import TRAINING


def batches(job: Namespace) -> Iterator[Shape]:
    source = fl.WebDataset(job.path, streaming=True)
    loader = fl.Loader(source, TRAINING, batch_size=job.batch_size, shuffle=True)
    return checked_shapes(batch["image"] for batch in loader.repeat())


if __name__ == "__main__":
    report_batches(fl.__version__, batches)
