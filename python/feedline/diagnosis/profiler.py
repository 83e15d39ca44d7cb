"""`profile`, which puts the measurements together into a report."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterable
from typing import Any

from feedline._messages import brief
from feedline.diagnosis import checks, text
from feedline.diagnosis.advice import Adviser
from feedline.diagnosis.calibrate import calibrate
from feedline.diagnosis.dpus import DpuTrial
from feedline.diagnosis.dry_run import DryRun
from feedline.diagnosis.iterable_profile import profile_iterable
from feedline.diagnosis.iterables import has_other_ranks
from feedline.diagnosis.measure import Findings, Measurement
from feedline.diagnosis.model import Model
from feedline.diagnosis.prediction import LoaderPredictor
from feedline.diagnosis.reordering import Reordering
from feedline.diagnosis.report import OperatorCost, Profile
from feedline.diagnosis.stalls import name_limit, reconcile
from feedline.diagnosis.timing import Duration, Step
from feedline.diagnosis.trial_loaders import TrialLoaders, place_names
from feedline.errors import ConfigError
from feedline.loader import Loader

SECONDS = 12
_STEPS_WITH_OTHER_RANKS = 20
_SAMPLES_LISTED = 5
_NOISY = 0.1  # The report warns if its rate may be off by more than this fraction.
_ON_ORDER = 0.005  # The fraction of the time budget for one timing of another order of the steps.


def profile(
    loader: Loader | Iterable[Any],
    step: Callable[[Any], object] | None = None,
    *,
    step_ms: float | None = None,
    seconds: float = SECONDS,
    steps: int | None = None,
    cold: bool | None = None,
    batch_size: int | None = None,
) -> Profile:
    """Measures whether training waits for its input, and finds out why.

    **`step` really runs,** many times, and repeatedly on some batches. If it updates a model,
    profile before you train, or use a copy of the model. A `Loader` keeps its position and its
    statistics.

    Args:
        loader: A `Loader`, or any other iterable of batches, such as a PyTorch `DataLoader`.
        step: A function that does one training step on a batch. Give this or `step_ms`.
        step_ms: Simulates a step by sleeping for this many milliseconds, as the host does while a
            GPU works.
        seconds: About how long to measure. Slow batches make it take longer.
        steps: Call the step this many times in each timing, regardless of `seconds`. With several
            ranks the default is 20, so that all ranks take the same number of steps.
        cold: Whether to measure `rate` with files that are not in the page cache. By default True
            if the dataset is larger than the free memory. Only for a `Loader`.
        batch_size: The samples in a batch, for an iterable other than a `Loader`. It is needed only
            if the first axis of the arrays is not the batch axis.

    Returns:
        The report.

    Raises:
        ConfigError: If an argument is invalid, or the loader has no batch.

    Examples:
        ```python
        report = fl.profile(loader, step_ms=120)
        print(report)
        print(report.predict(cores=32))
        ```
    """
    chosen = choose_step("profile", step, step_ms)
    if not isinstance(loader, Loader):
        if cold is not None:
            raise ConfigError("profile: cold= needs a feedline Loader")
        if batch_size is not None:
            batch_size = checks.count(batch_size, "profile: batch_size", most=10**9)
        duration = choose_duration("profile", seconds, steps, has_other_ranks())
        return profile_iterable(loader, chosen, duration, batch_size)
    if batch_size is not None:
        raise ConfigError("profile: a Loader has its own batch_size; use loader.replace()")
    if loader._source._native.is_stream():
        # Its samples cannot be read by number, so only whole batches can be timed.
        duration = choose_duration("profile", seconds, steps, has_other_ranks())
        with loader.replace() as trial:
            return profile_iterable(trial, chosen, duration, None)
    session = Session("profile", loader, chosen, seconds, steps, cold)
    with contextlib.closing(session):
        return session.profile()


def choose_step(owner: str, step: Any, step_ms: Any) -> Step:
    if (step is None) == (step_ms is None):
        raise ConfigError(f"{owner}: give either step, a function of a batch, or step_ms=")
    if step is None:
        pause = checks.number(step_ms, f"{owner}: step_ms", may_be_zero=True) / 1000
        return Step(lambda batch: time.sleep(pause), is_real=False)
    if not callable(step):
        raise ConfigError(
            f"{owner}: step must be a function of a batch, got {brief(step)}; for one that "
            "sleeps, give step_ms="
        )
    return Step(step, is_real=True)


def choose_duration(owner: str, seconds: Any, steps: Any, has_other_ranks: bool) -> Duration:
    if steps is not None:
        steps = checks.count(steps, f"{owner}: steps")
    elif has_other_ranks:
        steps = _STEPS_WITH_OTHER_RANKS
    return Duration(checks.number(seconds, f"{owner}: seconds"), steps)


class Session:
    """Profiles a `Loader`. Until it is closed, the planner can time further trial loaders."""

    def __init__(
        self,
        owner: str,
        loader: Loader,
        step: Step,
        seconds: float,
        steps: int | None,
        cold: bool | None,
    ) -> None:
        if loader._source._native.is_stream():
            raise ConfigError(
                f"{owner}: it needs numbered samples; try it on a few of the shards, without "
                "streaming=True"
            )
        self.loader, self.step = loader, step
        self.has_other_ranks = loader._call_engine(loader._engine.world_size) > 1
        self.duration = choose_duration(owner, seconds, steps, self.has_other_ranks)
        cold = None if cold is None else checks.flag(cold, f"{owner}: cold")
        self.trial_loaders = TrialLoaders(loader)
        try:
            self.measurement = Measurement(self.trial_loaders, self.step, self.duration, cold)
            self.found = found = self.measurement.run()
        except BaseException:
            self.close()
            raise
        self.probe = probe = found.probe
        self.times = reconcile(found)
        costs = calibrate(found, self.times.ideal, loader._settings["framework"] == "numpy")
        for_dpus = probe.leading(lambda step: step.demand == "integers")
        self.dpus = DpuTrial(
            loader._source,
            [step.op for step in probe.steps],
            0 if probe.steps_done else min(for_dpus, probe.ray_steps),
            self.measurement.indices,
        )
        self.model = Model(costs, found.setup, found.as_configured.seconds, self.dpus)
        is_pure = loader._source._native.is_pure() and all(step.is_pure for step in probe.steps)
        self.dry_run = DryRun(loader, self.measurement.indices, is_pure)

    def close(self) -> None:
        self.trial_loaders.close()

    def profile(self) -> Profile:
        found = self.found
        ideal, in_memory, actual, cold = self.times
        bottleneck, culprit = name_limit(found, self.times, self.model)
        slowest = sorted(self.probe.samples, key=lambda sample: -sample[1])
        return Profile(
            subject=repr(self.loader).strip("<>"),
            batch_size=self.trial_loaders.batch_size,
            threads=found.setup.threads,
            rate=1 / actual,
            ideal_rate=1 / ideal,
            in_memory_rate=1 / in_memory,
            cold_rate=1 / cold,
            stall_fraction=self.times.stall,
            preparation_stall=(in_memory - ideal) / actual,
            fetch_stall=(actual - in_memory) / actual,
            bottleneck=bottleneck,
            verdict=text.verdict(bottleneck, self.times.stall, culprit),
            operators=_operator_costs(found),
            advice=[] if bottleneck == "model" else self._advice(),
            core_use=found.usage.of_cores(),
            gpu_use=found.usage.of_gpus(),
            slowest_samples=slowest[:_SAMPLES_LISTED],
            notes=self._notes(),
            step_calls=self.step.calls,
            _step_times=found.as_configured.step_times,
            _spans=found.spans,
            _predictor=LoaderPredictor(self.loader, self.model, self.probe),
        )

    def _advice(self) -> list[str]:
        indices, seconds = self.measurement.indices, self.duration.seconds * _ON_ORDER
        reordering = Reordering(self.loader, self.probe, self.dry_run, indices, seconds)
        return Adviser(self.found, reordering).advice()

    def _notes(self) -> list[str]:
        notes = [*self.step.notes(), *self.found.notes]
        window, use = self.found.as_configured, self.found.usage.of_cores().values()
        others = sum(use) - window.cpu / window.seconds
        if not self.has_other_ranks and min(use, default=0) > 0.8 and others > len(use) / 4:
            notes.append(f"Other processes took {others:.1f} of the {len(use)} cores.")
        if window.noise > _NOISY:
            notes.append(f"The rate may be off by {window.noise:.0%}; more seconds would help.")
        if self.found.is_cold:
            notes.append("Files were read cold, as those of a dataset larger than memory are.")
        if set(place_names(self.loader)) - {"cpu", "Processes"}:
            notes.append("The steps' times are those on the CPU, whatever On says.")
        errors = self.trial_loaders.errors()
        notes += [f"A bad sample was passed over: {error}" for error in errors[:_SAMPLES_LISTED]]
        if len(errors) > _SAMPLES_LISTED:
            notes.append(f"So were {len(errors) - _SAMPLES_LISTED:,} more.")
        return notes


def _operator_costs(found: Findings) -> list[OperatorCost]:
    probe = found.probe
    sizes = [round(size) for size in probe.bytes]
    rows = [OperatorCost("read", probe.read.seconds, sizes[0], sizes[0], probe.read.wait)]
    for step, before, after in zip(probe.steps, sizes, sizes[1:], strict=False):
        rows.append(OperatorCost(step.name, step.work.seconds, before, after, step.work.wait))
    # The steps on whole batches come last, and are timed together.
    if of_batches := sum(not step.is_of_samples for step in probe.steps):
        together = rows[-of_batches:]
        rows[-of_batches:] = [
            dataclasses.replace(
                together[0],
                name=" + ".join(row.name for row in together),
                seconds=found.batching + sum(row.seconds for row in together),
                bytes_out=sizes[-1],
            )
        ]
    if found.collate:
        rows.append(OperatorCost("collate", found.collate, sizes[-1], sizes[-1]))
    return rows
