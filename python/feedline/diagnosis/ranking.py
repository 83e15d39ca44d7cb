"""Times a plan's candidates in turns, and ranks them by what exceeds the noise."""

import dataclasses
import statistics
from collections.abc import Callable, Sequence
from typing import Any

from feedline.diagnosis.noise import exceeds_noise, noise_of
from feedline.diagnosis.options import PlanOption
from feedline.diagnosis.timing import Window

UNCHANGED = "as it is"
ROUNDS = 4
TIMING = 0.035  # The fraction of the time budget that one timing gets.


@dataclasses.dataclass(eq=False)
class Candidate:
    name: str
    changes: list[str]
    price: float  # For an hour.
    apply: Callable[[], Any]
    modelled_rate: float = 0
    caveat: str = ""
    may_be_best: bool = True  # False if only the user can tell whether its results are right.
    timer: Callable[[], Window] | None = None
    timings: list[float] = dataclasses.field(default_factory=list)  # Seconds per sample.

    def time(self) -> None:
        if self.timer:
            self.timings.append(self.timer().seconds)


class Ranking:
    """Compares candidates with the unchanged loader, whose `modelled_rate` is the profile's."""

    def __init__(
        self, unchanged: Candidate, ideal_rate: float, profile_noise: float, is_profiled: bool
    ) -> None:
        self._unchanged, self._ideal_rate = unchanged, ideal_rate
        self._profile_noise, self._is_profiled = profile_noise, is_profiled

    def rate(self, candidate: Candidate) -> float:
        if not candidate.timings:
            return candidate.modelled_rate
        return min(1 / statistics.geometric_mean(candidate.timings), self._ideal_rate)

    def ranked(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        others = [each for each in candidates if each is not self._unchanged]
        gains = [each for each in others if each.may_be_best and (self._gain(each) or 0) > 1]
        rest = [each for each in others if each not in gains]
        return [*self._by_rate(gains), self._unchanged, *self._by_rate(rest)]

    def finish(self, candidates: Sequence[Candidate]) -> list[PlanOption]:
        """Times the candidates that have a timer in rounds, so that a change of speed hits all."""
        timed = [each for each in candidates if each.timer and each is not self._unchanged]
        for done in range(ROUNDS if timed else 0):
            for candidate in (self._unchanged, *timed):
                if len(candidate.timings) <= done:
                    candidate.time()
        return list(map(self._option, self.ranked(candidates)))

    def _noise(self, candidate: Candidate) -> float:
        if candidate.timings:
            return noise_of(candidate.timings)
        return self._profile_noise if candidate is self._unchanged else 0

    def _cost(self, candidate: Candidate) -> float:
        return candidate.price / (3600 * self.rate(candidate)) * 1e6

    def _is_faster(self, one: Candidate, other: Candidate) -> bool:
        ratio = self.rate(one) / self.rate(other)
        return exceeds_noise(ratio, self._noise(one), self._noise(other))

    def _gain(self, candidate: Candidate) -> float | None:
        unchanged = self._unchanged
        # The model starts from the profile, and the machine's speed may have changed since.
        if not candidate.timings:
            ratio = candidate.modelled_rate / unchanged.modelled_rate
            is_higher = self.rate(candidate) > self.rate(unchanged)
            if not exceeds_noise(ratio if is_higher else 1 / ratio, self._profile_noise):
                return None
        differs = self._is_faster(candidate, unchanged) or self._is_faster(unchanged, candidate)
        return self.rate(candidate) / self.rate(unchanged) if differs else None

    def _by_rate(self, candidates: list[Candidate]) -> list[Candidate]:
        ranked: list[Candidate] = []
        while candidates:
            candidates = sorted(candidates, key=self.rate, reverse=True)
            equals = [c for c in candidates if not any(self._is_faster(o, c) for o in candidates)]
            ranked += sorted(equals, key=lambda c: (not c.timings, bool(c.caveat), self._cost(c)))
            candidates = [each for each in candidates if each not in equals]
        return ranked

    def _option(self, candidate: Candidate) -> PlanOption:
        is_unchanged = candidate is self._unchanged
        is_measured = bool(candidate.timings) or (is_unchanged and self._is_profiled)
        is_repeated = bool(candidate.timings) or (is_measured and self._profile_noise > 0)
        return PlanOption(
            name=candidate.name,
            rate=self.rate(candidate),
            noise=self._noise(candidate) if is_repeated else None,
            gain=self._gain(candidate),
            cost_per_million=self._cost(candidate),
            basis="measured" if is_measured else "modelled",
            changes=candidate.changes,
            caveat=candidate.caveat,
            _apply=candidate.apply,
        )
