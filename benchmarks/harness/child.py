"""The code that runs inside a loader's process. `LoaderProcess` is the parent's side."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence

from benchmarks.workloads import check_shape

Shape = Sequence[int]


def read_job() -> Namespace:
    """Returns the settings that the parent gave this process."""
    return Namespace(**json.loads(sys.argv[1]))


def report_batches(version: str, batches: Callable[[Namespace], Iterable[Shape]]) -> None:
    """Writes the library's version to the parent, and then the size of every batch.

    `batches(job)` must load batches for ever, and yield the shape of each.
    """
    job = read_job()
    report = os.fdopen(job.report_fd, "w", buffering=1)
    print(version, file=report)
    for shape in batches(job):
        check_shape(job.pipeline, shape)
        print(shape[0], file=report)
