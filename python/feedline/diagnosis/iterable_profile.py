"""The report on an iterable that is not a feedline Loader."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from feedline import _core
from feedline.diagnosis import text, torch_loaders
from feedline.diagnosis.iterables import measure_iterable
from feedline.diagnosis.model import MIN_STALL
from feedline.diagnosis.prediction import IterablePredictor
from feedline.diagnosis.report import OperatorCost, Profile
from feedline.diagnosis.stalls import Bottleneck, ideal_seconds, name_dataset_limit
from feedline.diagnosis.timing import Duration, Step
from feedline.diagnosis.torch_loaders import DatasetCosts

_ON_DATASET = 0.1  # The fraction of the time budget in which a DataLoader's dataset is timed.
# If the workers' work is below this fraction of a sample's time, the cause lies elsewhere.
_LEAST_EXPLAINED = 0.1
_OPAQUE = "It is not a feedline Loader, so only the rates and the machine's use can be seen."


def profile_iterable(
    iterable: Iterable[Any], step: Step, duration: Duration, batch_size: int | None
) -> Profile:
    costs = None
    with contextlib.ExitStack() as stack:
        if torch_loaders.is_data_loader(iterable):
            stack.enter_context(torch_loaders.keeping_order(iterable))
            # This comes first, while the page cache is as the user's loop would find it.
            costs = torch_loaders.measure_dataset(iterable, duration.seconds * _ON_DATASET)
        found = measure_iterable(iterable, step, duration, batch_size)
    actual = found.as_configured.seconds
    ideal = ideal_seconds(
        found.ideal, found.as_configured, found.alone.seconds * _core.default_threads()
    )
    stall = 1 - ideal / actual
    if costs and getattr(iterable, "batch_sampler", None) is None:
        costs = costs.per_sample(found.batch_size)  # The dataset's items are whole batches.
    bottleneck, culprit = _name_limit(stall, costs, found.alone.seconds)
    return Profile(
        subject=f"{type(iterable).__name__}, taken to give batches of {found.batch_size}",
        batch_size=found.batch_size,
        rate=1 / actual,
        ideal_rate=1 / ideal,
        stall_fraction=stall,
        bottleneck=bottleneck,
        verdict=text.verdict(bottleneck, stall, culprit),
        operators=_rows(costs) if costs else [],
        advice=list(_advice(bottleneck, costs, hasattr(iterable, "lift"))) if costs else [],
        core_use=found.usage.of_cores(),
        gpu_use=found.usage.of_gpus(),
        notes=[*step.notes(), *([] if costs else [_OPAQUE]), *found.notes],
        step_calls=step.calls,
        _step_times=found.as_configured.step_times,
        _predictor=IterablePredictor(ideal, actual, found.alone.seconds),
    )


def _name_limit(stall: float, costs: DatasetCosts | None, alone: float) -> tuple[Bottleneck, str]:
    if stall < MIN_STALL:
        return "model", ""
    if costs is None or costs.fetch.seconds + costs.collate.seconds < _LEAST_EXPLAINED * alone:
        return "input", ""
    if costs.collate.seconds > costs.fetch.seconds:
        return ("preparation", "collating") if costs.is_native else ("python", "collate_fn")
    if costs.is_native and costs.fetch.cpu > costs.fetch.wait:
        return "preparation", "the native dataset"
    return name_dataset_limit(costs.fetch)


def _rows(costs: DatasetCosts) -> list[OperatorCost]:
    return [
        OperatorCost(name, work.seconds, costs.bytes, costs.bytes, work.wait)
        for name, work in [("read", costs.fetch), ("collate", costs.collate)]
    ]


def _advice(bottleneck: Bottleneck, costs: DatasetCosts, is_ours: bool) -> Iterator[str]:
    cores = _core.default_threads()
    waiting, computing = map(
        text.format_time, (costs.fetch.wait, costs.fetch.cpu + costs.collate.cpu)
    )
    if bottleneck == "fetch":
        yield (
            f"The dataset waits for {waiting} a sample, as for a disk or a server. A larger "
            "num_workers, even above the number of cores, lets the waits overlap."
        )
    if bottleneck in ("python", "preparation") and costs.workers < cores:
        yield f"The work is computing, so num_workers={cores} would use all the cores."
    if bottleneck == "python":
        remedy = "loader.explain() says what would move it into native code."
        if not is_ours:
            remedy = "fl.DataLoader takes the same arguments, and runs what it recognizes natively."
        yield (
            f"Python computes for {computing} a sample, which faster storage would not shorten. "
            f"{remedy}"
        )
