"""`plan`, which ranks the remedies for slow input, alone and in combination."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, overload

from feedline._messages import brief
from feedline.diagnosis import text
from feedline.diagnosis.advice import Adviser
from feedline.diagnosis.measure import cache_bytes
from feedline.diagnosis.model import MIN_STALL, Setup
from feedline.diagnosis.profiler import SECONDS, Session, choose_step
from feedline.diagnosis.remedies import Remedies, Remedy
from feedline.diagnosis.report import FORMAT_VERSION, Profile
from feedline.diagnosis.resources import Resources, from_keys
from feedline.diagnosis.timing import Window, average_of
from feedline.diagnosis.trial_loaders import TrialLoader
from feedline.errors import ConfigError, DeviceError
from feedline.loader import Loader

# Rates whose ratio is below this count as equal.
_MARGIN = 1.03
# How many of the best candidates are measured at first, and how many in all.
_LEADERS, _MAX_MEASURED = 4, 6
# Measured candidates within this ratio of the best are timed this many more times.
_CLOSE, _EXTRA_TIMINGS = 1.25, 2
_MEASURING = 0.055  # The fraction of the time budget that one timing gets.


@dataclasses.dataclass(frozen=True)
class PlanOption:
    """One way to speed up the input: one or more remedies, none of which changes a batch.

    Attributes:
        name: The remedies, in words.
        rate: The samples per second of the training loop, including your step.
        cost_per_million: The cost of a million samples, for the GPU and all that the option uses,
            in the currency of `Prices`.
        basis: Whether the rate was "measured" on a part of the data, or "modelled".
        changes: What `apply` does, as the code that you would write.
    """

    name: str
    rate: float
    cost_per_million: float
    basis: Literal["measured", "modelled"]
    changes: list[str]
    _apply: Callable[[], Loader] = dataclasses.field(repr=False, compare=False)

    def apply(self) -> Loader:
        """Returns a new loader with these remedies, at the old loader's current position.

        If the option includes a prepared set, this first prepares it, which may take long.
        """
        return self._apply()


@dataclasses.dataclass(frozen=True, repr=False)
class Plan(Sequence[PlanOption]):
    """The result of `plan`. Print it for a table. It is also a sequence of its options.

    Attributes:
        options: The options, fastest first. Among those that are about as fast, measured ones come
            first, and then the cheapest.
        advice: Suggestions that would change the results or your code, and so are never applied.
        left_out: For each remedy that was not considered, the reason.
        profile: The profile of the unchanged loader.
    """

    options: list[PlanOption]
    advice: list[str]
    left_out: dict[str, str]
    profile: Profile

    @property
    def best(self) -> PlanOption:
        """The first of `options`."""
        return self.options[0]

    def to_dict(self) -> dict[str, Any]:
        """Returns the attributes as a JSON-compatible dict."""
        options = [{k: v for k, v in vars(o).items() if k != "_apply"} for o in self.options]
        facts = {"options": options, "advice": self.advice, "left_out": self.left_out}
        return {"version": FORMAT_VERSION, **facts, "profile": self.profile.to_dict()}

    @overload
    def __getitem__(self, index: int) -> PlanOption: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[PlanOption]: ...
    def __getitem__(self, index: int | slice) -> PlanOption | Sequence[PlanOption]:
        return self.options[index]

    def __len__(self) -> int:
        return len(self.options)

    def __repr__(self) -> str:
        return text.describe_plan(self.to_dict())


def plan(
    loader: Loader,
    step: Callable[[Any], object] | None = None,
    resources: Resources | Mapping[str, Any] | None = None,
    *,
    step_ms: float | None = None,
    seconds: float = SECONDS,
    steps: int | None = None,
    cold: bool | None = None,
) -> Plan:
    """Profiles a loader, and finds which changes would stop training from waiting, at what cost.

    It considers more threads, reading ahead, a cache, a prepared set, the GPU, Ray workers and
    DPUs. **`step` really runs,** many times. If it updates a model, plan before you train, or use a
    copy of the model.

    Args:
        loader: The loader to improve. It keeps its position.
        step: A function that does one training step on a batch. Give this or `step_ms`.
        resources: What the remedies may use, as `Resources` or a dict of its arguments. By default
            what this machine has to spare.
        step_ms: Simulates a step by sleeping for this many milliseconds.
        seconds: About how long to profile. Measuring the best options takes further time.
        steps: The number of steps in each timing, as for `profile`.
        cold: Whether files are read without the page cache, as for `profile`.

    Returns:
        The ranked options.

    Raises:
        ConfigError: If `loader` is not a `Loader`, or another argument is invalid.

    Examples:
        ```python
        plan = fl.plan(loader, step_ms=120, resources={"memory": "64GB"})
        print(plan)
        loader = plan.best.apply()
        ```
    """
    if not isinstance(loader, Loader):
        raise ConfigError(f"plan: it needs a feedline Loader, got {brief(loader)}")
    available = _as_resources(resources)
    session = Session("plan", loader, choose_step("plan", step, step_ms), seconds, steps, cold)
    with contextlib.closing(session):
        planner = _Planner(session, available)
        options = planner.options()
        report = session.profile()
    advice = Adviser(session).advice() if report.bottleneck != "model" else []
    return Plan(options, advice, planner.remedies.left_out, report)


def _as_resources(given: object) -> Resources:
    if isinstance(given, Mapping):
        return from_keys(Resources, given)
    if not isinstance(given, Resources | None):
        raise ConfigError(f"plan: resources must be Resources or a dict, got {brief(given)}")
    return given or Resources()


class _Candidate(NamedTuple):
    chosen: tuple[Remedy, ...]
    setup: Setup
    rate: float
    is_measured: bool = False


class _Planner:
    def __init__(self, session: Session, resources: Resources) -> None:
        self._session, self._resources = session, resources
        self.remedies = Remedies(session, resources)
        self._trials: dict[Setup, tuple[TrialLoader, list[Window]] | None] = {}
        self._base = dataclasses.replace(
            session.model.setup,
            cores=self.remedies.cores,
            gpu_as_cores=resources.gpu_as_cores,
            network_gbps=resources.network_gbps,
        )

    def options(self) -> list[PlanOption]:
        candidates = self._ranked(list(self._candidates()))
        unchanged = next(candidate for candidate in candidates if not candidate.chosen)
        # The model is least reliable for threads that contend for the GIL, so in that case
        # candidates are measured even if it predicts no gain.
        has_python = any(step.is_python for step in self._session.probe.steps)
        is_unsure = has_python and self._session.times.stall >= MIN_STALL
        least_worth_trying = 0 if is_unsure else _MARGIN * unchanged.rate
        # A measurement may demote a candidate, and then the new leader is measured too.
        while len(self._trials) < _MAX_MEASURED:
            first = candidates[: _LEADERS if len(self._trials) < _LEADERS else 1]
            leaders = [c for c in first if c.rate > least_worth_trying and c.chosen]
            unmeasured = [
                c for c in leaders if c.setup not in self._trials and self._can_measure(c)
            ]
            if not unmeasured:
                break
            candidates = self._ranked(
                [self._measured(c) if c is unmeasured[0] else c for c in candidates]
            )
        # One timing is too noisy to rank close candidates or overrule the model, so repeat them.
        least = candidates[0].rate / _CLOSE
        for _ in range(_EXTRA_TIMINGS):
            candidates = [
                self._measured(c) if self._is_contender(c, least) else c for c in candidates
            ]
        return list(map(self._option, self._ranked(candidates)))

    def _candidates(self) -> Iterator[_Candidate]:
        """Yields each kind of remedy alone, and the combinations in which every member helps."""
        best = {}
        for picks in itertools.product(*(range(-1, len(group)) for group in self.remedies.groups)):
            groups = zip(self.remedies.groups, picks, strict=True)
            if found := self._best_variant([group[pick] for group, pick in groups if pick >= 0]):
                best[picks] = found
        for picks, candidate in best.items():
            fewer = [(*picks[:at], -1, *picks[at + 1 :]) for at, p in enumerate(picks) if p >= 0]
            rates = [best[others].rate for others in fewer if others in best]
            if len(fewer) <= 1 or candidate.rate > _MARGIN * max(rates, default=0):
                yield candidate

    def _best_variant(self, kinds: list[list[Remedy]]) -> _Candidate | None:
        """Returns the cheapest of the fastest variants of these kinds, or None if none combine."""
        variants = []
        for chosen in itertools.product(*kinds):
            changes = {key: value for remedy in chosen for key, value in remedy.setup.items()}
            setup = dataclasses.replace(self._base, **changes)
            if self.remedies.can_combine(setup):
                is_as_profiled = not chosen and setup.cores == self._session.model.setup.cores
                rate = self._session.model.rate(setup)
                variants.append(_Candidate(chosen, setup, rate, is_as_profiled))
        fastest = max((variant.rate for variant in variants), default=0)
        enough = (variant for variant in variants if variant.rate * 1.01 >= fastest)
        return min(enough, key=self._price, default=None)

    def _can_measure(self, candidate: _Candidate) -> bool:
        setup, now, session = candidate.setup, self._session.model.setup, self._session
        is_on_disk = setup.prepared and not session.model.prepared_fits_in_memory
        is_elsewhere = setup.workers != now.workers or setup.pim_dimms or is_on_disk
        return not (
            is_elsewhere
            or min(setup.threads, setup.cores) != min(setup.threads, now.cores)
            or session.has_other_ranks  # The other ranks may be measuring other options.
        )

    def _is_contender(self, candidate: _Candidate, least_rate: float) -> bool:
        best_case = max(candidate.rate, self._session.model.rate(candidate.setup))
        return bool(self._trials.get(candidate.setup)) and best_case > least_rate

    def _measured(self, candidate: _Candidate) -> _Candidate:
        """Times the candidate once more, and returns it with its mean measured rate."""
        session, setup = self._session, candidate.setup
        if setup not in self._trials:
            settings = self.remedies.settings_for(setup, candidate.chosen)
            # The trial makes its own cache, for the same fraction of fewer samples.
            settings.pop("cache", None)
            self._trials[setup] = None
            with contextlib.suppress(DeviceError):  # The resources may be another machine's.
                self._trials[setup] = session.measurement.trial_for(setup, **settings), []
        if (timed := self._trials[setup]) is None:
            return candidate
        trial, windows = timed
        windows.append(trial.time(session.measurement.long_enough(_MEASURING), session.step))
        seconds = max(average_of(windows).seconds, session.times.ideal)
        return candidate._replace(rate=1 / seconds, is_measured=True)

    def _price(self, candidate: _Candidate) -> float:
        """Returns the candidate's price per hour."""
        prices, setup = self._resources.prices, candidate.setup
        memory = sum(remedy.memory for remedy in candidate.chosen)
        if not any("cache" in remedy.settings for remedy in candidate.chosen):
            memory = cache_bytes(self._session.loader._settings["cache"])
        return (
            prices.gpu
            + prices.core * (min(setup.threads, setup.cores) + setup.workers)
            + prices.memory_gb * memory / 1e9
            + prices.disk_gb * sum(remedy.disk for remedy in candidate.chosen) / 1e9
            + prices.pim_dimm * setup.pim_dimms
        )

    def _ranked(self, candidates: list[_Candidate]) -> list[_Candidate]:
        """Sorts by rate. Among equals, measured candidates come first, and then the cheapest."""
        ranked: list[_Candidate] = []
        while candidates:
            least = max(candidate.rate for candidate in candidates) / _MARGIN
            equals = [candidate for candidate in candidates if candidate.rate >= least]
            ranked += sorted(
                equals, key=lambda c: (not c.is_measured, self._price(c), len(c.chosen))
            )
            candidates = [candidate for candidate in candidates if candidate.rate < least]
        return ranked

    def _option(self, candidate: _Candidate) -> PlanOption:
        chosen, setup = candidate.chosen, candidate.setup
        return PlanOption(
            name=" + ".join(remedy.name for remedy in chosen) or "as it is",
            rate=candidate.rate,
            cost_per_million=self._price(candidate) / (3600 * candidate.rate) * 1e6,
            basis="measured" if candidate.is_measured else "modelled",
            changes=[remedy.change for remedy in chosen],
            _apply=functools.partial(self.remedies.apply, setup, chosen),
        )
