"""Derives the stalls and the bottleneck from the timings.

The training step's own time varies, and a plain difference of two timings would mistake that for a
stall. So each difference is limited by the work that the input was seen to do.
"""

from typing import Literal, NamedTuple

from feedline.diagnosis.measure import Findings
from feedline.diagnosis.model import MIN_STALL, Model, Work
from feedline.diagnosis.noise import exceeds_noise
from feedline.diagnosis.text import format_time
from feedline.diagnosis.timing import Window

Bottleneck = Literal["model", "fetch", "preparation", "python", "input"]
# The input may delay the step by this many times its own time, as by blocking one of many threads.
_MAX_SLOWDOWN = 3


class Times(NamedTuple):
    """Seconds per sample, with `ideal <= in_memory <= actual <= cold`."""

    ideal: float
    in_memory: float
    actual: float
    cold: float

    @property
    def stall(self) -> float:
        return 1 - self.ideal / self.actual


def ideal_seconds(replayed: Window, actual: Window, input_seconds: float) -> float:
    """Returns the time per sample without input. `input_seconds` is the input's concurrent work."""
    least = actual.seconds - actual.wait - _MAX_SLOWDOWN * input_seconds
    return min(max(replayed.seconds, least), actual.seconds)


def reconcile(found: Findings) -> Times:
    actual = found.as_configured.seconds
    reading = found.read if found.read is not None else actual
    # The loader's work on a GPU slows the step, but cannot be measured here.
    work = actual if found.uses_gpu else found.one_thread.cpu + reading
    ideal = ideal_seconds(found.ideal, found.as_configured, work)
    in_memory = min(max(found.in_memory.seconds, ideal, actual - _MAX_SLOWDOWN * reading), actual)
    cold = min(found.cold.seconds, ideal + found.cold.wait + _MAX_SLOWDOWN * work)
    return Times(ideal, in_memory, actual, max(cold, actual))


def name_dataset_limit(read: Work) -> tuple[Bottleneck, str]:
    """Tells a Python dataset that computes from one that waits."""
    cpu, wait = format_time(read.cpu), format_time(read.wait)
    if read.cpu > read.wait:
        return (
            "python",
            f"the dataset's __getitem__ computes for {cpu} a sample, and waits for {wait}",
        )
    return "fetch", f": the dataset's __getitem__ waits for {wait} a sample, and computes for {cpu}"


def name_limit(found: Findings, times: Times, model: Model) -> tuple[Bottleneck, str]:
    """Returns the bottleneck, and the part of the pipeline that takes longest there."""
    actual = found.as_configured
    # A difference within the noise is a stall only if the loop was also seen to wait.
    is_real = exceeds_noise(times.actual / times.ideal, found.ideal.noise, actual.noise)
    if times.stall < MIN_STALL or not (is_real or actual.wait > MIN_STALL * actual.seconds):
        return "model", "the step"
    if model.competes_for_gil:
        return "python", "the input's and the step's compete for the GIL"
    preparing = times.in_memory - times.ideal
    if times.actual - times.in_memory > preparing:
        return name_dataset_limit(found.probe.read) if found.has_python_source else ("fetch", "")
    if found.collate > preparing / 2:
        return "python", "collate"
    first = found.setup.cached_steps if found.setup.cache_fraction >= 1 else 0
    steps, remaining = found.probe.steps[first:], model.costs.boundaries[first].remaining
    in_python = [(step.work.seconds, step.name) for step in steps if step.is_python]
    is_mostly = sum(time for time, _ in in_python) > (remaining.seconds + model.costs.overhead) / 2
    if is_mostly or remaining.python > 0.8 * times.in_memory:
        return "python", max(in_python)[1]
    batching = (found.batching + model.costs.loop, "putting the batches together")
    return "preparation", max([batching, *((step.work.seconds, step.name) for step in steps)])[1]
