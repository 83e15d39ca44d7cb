"""Measures the first stages against a real ResNet-18 training step, on the trainer's core."""

import itertools
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torchvision

from benchmarks.harness.rounds import interleave
from studies.ladder.cases import make_loader
from studies.ladder.measure import profile_baseline, summarize_profile

_BATCH_SIZE = 8


def make_step() -> Callable[[Any], None]:
    torch.set_num_threads(1)
    model = torchvision.models.resnet18()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)

    def step(batch: Any) -> None:
        images, labels = torch.from_numpy(batch["image"]), torch.from_numpy(batch["label"])
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels % 1000).backward()
        optimizer.step()

    return step


def train(
    batches: Iterator[Any], step: Callable[[Any], None], seconds: float
) -> tuple[float, float]:
    """Returns samples a second, and the fraction of the time that the loader took.

    The loader's time is the waits for batches, plus the CPU time of all other threads.
    """
    count, waited, start = 0, 0.0, time.perf_counter()
    others = time.thread_time() - time.process_time()
    while time.perf_counter() - start < seconds:
        asked = time.perf_counter()
        batch = next(batches)
        waited += time.perf_counter() - asked
        step(batch)
        count += _BATCH_SIZE
    others += time.process_time() - time.thread_time()
    elapsed = time.perf_counter() - start
    return count / elapsed, (waited + max(others, 0)) / elapsed


def measure_ladder(job: Namespace, options: Namespace) -> dict[str, Any]:
    job = Namespace(**vars(job) | {"batch_size": _BATCH_SIZE})
    step = make_step()
    with make_loader(job) as baseline, make_loader(job, prepared=True) as prepared:
        stages = {
            "baseline": baseline.repeat(),
            "prepared": prepared.repeat(),
            "ideal": itertools.repeat(baseline.peek()),
        }
        for batches in stages.values():
            step(next(batches))
        report = profile_baseline(job, step, 2 * options.profile_seconds)
        turns = interleave(
            stages, lambda stage: train(stages[stage], step, options.seconds), options.rounds
        )
    return {
        "title": "photos and ResNet-18",
        "batch_size": _BATCH_SIZE,
        "profile": summarize_profile(report),
        "rows": [
            {
                "loader": "none" if stage == "ideal" else "feedline",
                "stage": stage,
                "rates": [rate for rate, _ in turns[stage]],
                "loader_fractions": [fraction for _, fraction in turns[stage]],
            }
            for stage in stages
        ],
        "predicted": {"baseline": report.predict(), "prepared": report.predict(prepared=True)},
    }
