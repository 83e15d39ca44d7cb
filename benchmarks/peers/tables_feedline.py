"""feedline's training pipeline, on a folder of photos or on the same photos in a table."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import feedline as fl
from benchmarks.harness.child import Shape, report_batches
from benchmarks.pipelines import TRAINING


def open_dataset(job: Namespace) -> Any:
    if job.source != "Dataset":
        return getattr(fl, job.source)(job.path)
    import datasets

    return datasets.load_from_disk(job.path)


def batches(job: Namespace) -> Iterator[Shape]:
    loader = fl.Loader(open_dataset(job), TRAINING, batch_size=job.batch_size, shuffle=True)
    for batch in loader.repeat():
        yield batch["image"].shape


if __name__ == "__main__":
    report_batches(fl.__version__, batches)
