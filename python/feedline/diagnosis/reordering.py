"""Finds orders of the steps that run, give the same batches, and were measured to be faster."""

import statistics
from collections.abc import Iterator, Sequence

from feedline._operator import Operator
from feedline.diagnosis.calibrate import HIT_BYTE
from feedline.diagnosis.dry_run import DryRun
from feedline.diagnosis.noise import exceeds_noise, noise_of
from feedline.diagnosis.probe import Probe, ProbedStep
from feedline.diagnosis.text import format_bytes, format_time
from feedline.errors import Error
from feedline.loader import Loader

_SHRINKING = {"CenterCrop", "RandomCrop", "RandomResizedCrop", "Resize"}
# A few samples may not show what another random step does, since it may seldom do anything.
_ONLY_MOVE_PIXELS = {"RandomCrop", "RandomHorizontalFlip", "RandomVerticalFlip"}
_ROUNDS = 4


class Reordering:
    def __init__(
        self, loader: Loader, probe: Probe, dry_run: DryRun, indices: Sequence[int], seconds: float
    ) -> None:
        """`seconds` is the length of one timing."""
        self._loader, self._probe, self._dry_run = loader, probe, dry_run
        self._indices, self._seconds = indices, seconds

    def advice_on(self, number: int) -> Iterator[str]:
        """Yields the better positions for the step of that number."""
        step = self._probe.steps[number]
        if any(each.is_in_processes for each in self._probe.steps):
            return  # A trial of the bare steps would run that code in this process.
        if step.is_deterministic and not step.name.startswith("Decode"):
            yield from self._after_shrinking(number)
            yield from self._ahead_of_draws(number)

    def _after_shrinking(self, number: int) -> Iterator[str]:
        steps, sizes = self._probe.steps, self._probe.bytes
        for later in range(number + 1, len(steps)):
            name = steps[later].name
            if name not in _SHRINKING or sizes[later + 1] >= sizes[later] / 2:
                continue
            if times := self._saving(number, later, steps[number + 1 : later + 1], False):
                yield (
                    f"{steps[number].name} gets {format_bytes(sizes[number])} a sample. Move it "
                    f"after {name}: in a trial, the batches were the same, and a sample took "
                    f"{times}."
                )
                return

    def _ahead_of_draws(self, number: int) -> Iterator[str]:
        steps = self._probe.steps
        first = self._probe.leading(lambda step: step.is_deterministic)
        if first > number or self._loader._source._native.describe_reuse()["why_impure"]:
            return
        if times := self._saving(number, first, steps[first:number], True):
            yield (
                f"{steps[number].name} is not random, so ahead of {steps[first].name} it could be "
                f"cached or prepared: in a trial, the batches were the same, and the rest took "
                f"{times}."
            )

    def _saving(self, number: int, to: int, passed: Sequence[ProbedStep], is_stored: bool) -> str:
        """Returns the times with and without the move, in words, or "" if it is not to be made."""
        if not all(step.is_deterministic or step.name in _ONLY_MOVE_PIXELS for step in passed):
            return ""
        now, done = self._probe.every_step, self._probe.steps_done
        moved = list(now)
        moved.insert(done + to, moved.pop(done + number))
        if self._dry_run.of_order(moved):
            return ""
        try:
            if is_stored and Probe(self._loader, self._indices, 0, moved).prefix <= to:
                return ""  # A final conversion is never stored.
            rounds = [[self.time(ops, is_stored) for ops in (now, moved)] for _ in range(_ROUNDS)]
        except Error:
            return ""
        timings = list(zip(*rounds, strict=True))
        before, after = map(statistics.geometric_mean, timings)
        if not exceeds_noise(before / after, *map(noise_of, timings)):
            return ""
        return f"{format_time(after)} in place of {format_time(before)}"

    def time(self, ops: Sequence[Operator], is_stored: bool) -> float:
        """Returns the seconds for a sample, from the start or else from its stored prefix."""
        probe = Probe(self._loader, self._indices, self._seconds, ops)
        start = probe.boundaries()[probe.prefix if is_stored else 0]
        return start.remaining.seconds + max(start.bytes, 1) * HIT_BYTE
