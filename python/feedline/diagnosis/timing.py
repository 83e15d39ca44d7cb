"""Times a training loop for a short while."""

import copy
import dataclasses
import itertools
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

from feedline.diagnosis.noise import noise_of

_WARM_UP_FRACTION = 0.2
_MIN_STEPS = 2
_MAX_STEP_TIMES = 2000
_MAX_REPLAYED = 8


class Step:
    """The user's training step, which may leave work running on a device."""

    def __init__(self, function: Callable[[Any], object], is_real: bool) -> None:
        self._function = function
        self.is_real = is_real  # If False, the step only sleeps.
        self._result: object = None
        self.calls = 0

    def __call__(self, batch: Any) -> None:
        self.calls += 1
        self._result = self._function(batch)

    def notes(self) -> list[str]:
        said = f"Your step really ran, {self.calls:,} times. If it updates a model, it has done so."
        return [said] if self.is_real else []

    def finish(self) -> None:
        """Waits for the step's work on a device. It imports no framework, and starts no GPU."""
        result, self._result = self._result, None
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.synchronize()
        if jax := sys.modules.get("jax"):
            jax.block_until_ready(result)
        if (tf := sys.modules.get("tensorflow")) and result is not None:
            for leaf in filter(tf.is_tensor, tf.nest.flatten(result)):
                getattr(leaf, "numpy", lambda: None)()


class Duration(NamedTuple):
    """How long to time. `steps` overrides `seconds`, so that all ranks take equally many steps."""

    seconds: float
    steps: int | None = None

    def times(self, fraction: float) -> "Duration":
        return Duration(self.seconds * fraction, self.steps)


class StepTimes(NamedTuple):
    """When the loop requested one batch, received it, and finished its step."""

    requested: float
    received: float
    done: float


@dataclasses.dataclass
class Window:
    """The result of timing a period of steady work. Times are in seconds per sample."""

    seconds: float
    cpu: float  # The CPU time of the whole process, and of a loader's worker processes.
    loop_cpu: float  # The CPU time of the loop's thread, outside the step.
    wait: float  # The time spent waiting for batches.
    step_times: list[StepTimes]
    noise: float = 0  # For an average of windows: the fraction by which `seconds` may be off.


def time_window(
    batches: Iterator[Any],
    samples_in: Callable[[Any], int],
    duration: Duration,
    step: Step | None = None,
    multiple: int = 1,
    other_cpu: Callable[[], float] = float,
) -> Window:
    """Times the loop after a warm-up, since a loader's queue may start out empty or full.

    If batches arrive in groups, `multiple` is their size, so that only whole groups are timed.
    `other_cpu` returns the CPU time of the worker processes so far.
    """
    warm_steps = (
        None if duration.steps is None else max(1, round(duration.steps * _WARM_UP_FRACTION))
    )
    warm_up = Duration(duration.seconds * _WARM_UP_FRACTION, warm_steps)
    _run(batches, samples_in, warm_up, step, 1, multiple)
    rest = duration.times(1 - _WARM_UP_FRACTION)
    others, start = other_cpu(), time.monotonic()
    window = _run(batches, samples_in, rest, step, _MIN_STEPS, multiple)
    if (others := other_cpu() - others) > 0:
        window.cpu += window.seconds * others / (time.monotonic() - start)
    return window


def _run(
    batches: Iterator[Any],
    samples_in: Callable[[Any], int],
    duration: Duration,
    step: Step | None,
    least_steps: int,
    multiple: int,
) -> Window:
    step_times: list[StepTimes] = []
    samples, loop_cpu, wait = 0, 0.0, 0.0
    cpu_before = time.process_time()
    start = requested = time.monotonic()
    for steps in itertools.count(1):
        thread_before = time.thread_time()
        batch = next(batches)
        loop_cpu += time.thread_time() - thread_before
        samples += samples_in(batch)
        received = time.monotonic()
        wait += received - requested
        if step:
            step(batch)
        done = time.monotonic()
        if steps <= _MAX_STEP_TIMES:
            step_times.append(StepTimes(requested, received, done))
        requested = done
        if duration.steps is not None:
            if steps == duration.steps:
                break
        elif steps >= least_steps and steps % multiple == 0 and done - start >= duration.seconds:
            break
    if step:
        step.finish()
    samples = max(samples, 1)
    return Window(
        seconds=(time.monotonic() - start) / samples,
        cpu=(time.process_time() - cpu_before) / samples,
        loop_cpu=loop_cpu / samples,
        wait=wait / samples,
        step_times=step_times,
    )


def trimmed_mean(values: Iterable[float]) -> float:
    """Averages all but the two extremes. A median would pick one of a machine's varying speeds."""
    ordered = sorted(values)
    return statistics.mean(ordered[1:-1] or ordered)


def average_of(windows: Sequence[Window]) -> Window:
    """Averages the windows' times, and keeps the `step_times` of the first."""
    seconds = [window.seconds for window in windows]
    return Window(
        seconds=trimmed_mean(seconds),
        cpu=trimmed_mean(window.cpu for window in windows),
        loop_cpu=trimmed_mean(window.loop_cpu for window in windows),
        wait=trimmed_mean(window.wait for window in windows),
        step_times=windows[0].step_times,
        noise=noise_of(seconds),
    )


def replay(batches: Iterator[Any]) -> Iterator[Any]:
    """Repeats one batch for ever, or a few if their shapes vary, since the step's time may too."""
    kept = [next(batches), next(batches)]
    if _shapes(kept[0]) == _shapes(kept[1]):
        del kept[1]
    else:
        kept += itertools.islice(batches, _MAX_REPLAYED - len(kept))
    return map(_new_containers, itertools.cycle(kept))


def _shapes(batch: Any) -> object:
    if isinstance(batch, Mapping | tuple | list):
        return [_shapes(item) for item in (batch.values() if isinstance(batch, Mapping) else batch)]
    return str(getattr(batch, "shape", ""))


def _new_containers(batch: Any) -> Any:
    """Copies a batch shallowly, since a step may pop or replace a field, or reshape a tensor."""
    if (torch := sys.modules.get("torch")) and type(batch) is torch.Tensor:
        return batch.detach().requires_grad_(batch.requires_grad)
    if isinstance(batch, MutableMapping):
        copied = copy.copy(batch)
        copied.update({key: _new_containers(item) for key, item in batch.items()})
        return copied
    if type(batch) in (list, tuple):
        return type(batch)(map(_new_containers, batch))
    return batch
