"""`plan`, which ranks the remedies for slow input, alone and in combination."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from feedline._messages import brief
from feedline.diagnosis import rewrites, torch_loaders
from feedline.diagnosis.dry_run import quietly
from feedline.diagnosis.iterable_profile import profile_iterable
from feedline.diagnosis.iterables import has_other_ranks
from feedline.diagnosis.measure import cache_bytes
from feedline.diagnosis.model import MIN_STALL, Setup
from feedline.diagnosis.native_code import NoRewriteError
from feedline.diagnosis.noise import LEAST_GAIN
from feedline.diagnosis.options import Plan, PlanOption
from feedline.diagnosis.profiler import SECONDS, Session, choose_duration, choose_step
from feedline.diagnosis.ranking import TIMING, UNCHANGED, Candidate, Ranking
from feedline.diagnosis.remedies import Remedies, Remedy
from feedline.diagnosis.resources import Resources, from_keys
from feedline.diagnosis.timing import Window
from feedline.diagnosis.trial_loaders import TrialLoader
from feedline.errors import ConfigError, DeviceError
from feedline.loader import Loader

# How many of the best combinations are measured at first, and how many in all.
_LEADERS, _MAX_MEASURED = 4, 6


def plan(
    loader: Loader | Iterable[Any],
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
    DPUs. For a dataset that it recognizes, it also measures a native rewrite, and gives its code.
    **`step` really runs,** many times. If it updates a model, plan before you train, or use a copy
    of the model.

    Args:
        loader: A `Loader`, which keeps its position, or PyTorch's or feedline's `DataLoader`.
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
        ConfigError: If `loader` is of another class, or another argument is invalid.

    Examples:
        ```python
        plan = fl.plan(loader, step_ms=120, resources={"memory": "64GB"})
        print(plan)
        loader = plan.best.apply()
        ```
    """
    if not isinstance(loader, Loader) and not torch_loaders.is_data_loader(loader):
        raise ConfigError(
            "plan: it needs a feedline Loader, or a DataLoader that is not a subclass, got "
            f"{brief(loader)}"
        )
    available, chosen = _as_resources(resources), choose_step("plan", step, step_ms)
    if not isinstance(loader, Loader):
        from feedline.diagnosis.torch_planner import TorchPlanner  # Deferred: imports PyTorch.

        if cold is not None:
            raise ConfigError("plan: cold= needs a feedline Loader")
        duration = choose_duration("plan", seconds, steps, has_other_ranks())
        report = profile_iterable(loader, chosen, duration, None)
        with torch_loaders.keeping_order(loader):
            result = TorchPlanner(loader, report, chosen, duration, available).plan()
        # The step has run again since the profile.
        notes = [*chosen.notes(), *report.notes[len(chosen.notes()) :]]
        report = dataclasses.replace(report, notes=notes, step_calls=chosen.calls)
        return dataclasses.replace(result, profile=report)
    session = Session("plan", loader, chosen, seconds, steps, cold)
    with contextlib.closing(session):
        planner = _Planner(session, available)
        options = planner.options()
        report = session.profile()
    return Plan(options, report.advice, planner.remedies.left_out, report)


def _as_resources(given: object) -> Resources:
    if isinstance(given, Mapping):
        return from_keys(Resources, given)
    if not isinstance(given, Resources | None):
        raise ConfigError(f"plan: resources must be Resources or a dict, got {brief(given)}")
    return given or Resources()


class _Combination(NamedTuple):
    chosen: tuple[Remedy, ...]
    setup: Setup
    rate: float


class _Planner:
    def __init__(self, session: Session, resources: Resources) -> None:
        self._session, self._resources = session, resources
        self.remedies = Remedies(session, resources)
        self._base = dataclasses.replace(
            session.model.setup,
            cores=self.remedies.cores,
            gpu_as_cores=resources.gpu_as_cores,
            network_gbps=resources.network_gbps,
        )

    def options(self) -> list[PlanOption]:
        session = self._session
        combinations = {self._candidate(c): c for c in self._combinations() if self._runs(c)}
        unchanged = next(each for each in combinations if each.name == UNCHANGED)
        is_profiled = self._base.cores == session.model.setup.cores
        noise = session.found.as_configured.noise
        ranking = Ranking(unchanged, 1 / session.times.ideal, noise, is_profiled)
        # The model is least reliable for threads that contend for the GIL, so in that case
        # candidates are measured even if it predicts no gain.
        has_python = any(step.is_python for step in session.probe.steps)
        is_unsure = has_python and session.times.stall >= MIN_STALL
        least = 0 if is_unsure else LEAST_GAIN * unchanged.modelled_rate
        worth_trying = [c for c in combinations if c.changes and c.modelled_rate > least]
        tried: list[Candidate] = []
        # A measurement may demote a candidate, and then the new leader is measured too.
        while len(tried) < _MAX_MEASURED:
            ranked = [each for each in ranking.ranked(worth_trying) if each is not unchanged]
            leaders = ranked[: _LEADERS if len(tried) < _LEADERS else 1]
            # The model leaves out what it costs to send samples to worker processes.
            sent = [c for c in worth_trying if combinations[c].setup.processes]
            leaders[:0] = sorted(sent, key=lambda c: -c.modelled_rate)[:1]
            fresh = [
                c for c in leaders if c not in tried and self._can_measure(combinations[c].setup)
            ]
            if not fresh:
                break
            tried.append(fresh[0])
            with contextlib.suppress(DeviceError):  # The resources may be another machine's.
                fresh[0].timer = self._timer_for(combinations[fresh[0]])
            fresh[0].time()
        candidates = [*combinations, *self._rewrites()]
        if any(each.timer for each in candidates) and self._can_measure(self._base):
            unchanged.timer = self._timer_for(combinations[unchanged])
        return ranking.finish(candidates)

    def _combinations(self) -> Iterator[_Combination]:
        """Yields each kind of remedy alone, and the combinations in which every member helps."""
        best = {}
        for picks in itertools.product(*(range(-1, len(group)) for group in self.remedies.groups)):
            groups = zip(self.remedies.groups, picks, strict=True)
            if found := self._best_variant([group[pick] for group, pick in groups if pick >= 0]):
                best[picks] = found
        for picks, combination in best.items():
            fewer = [(*picks[:at], -1, *picks[at + 1 :]) for at, p in enumerate(picks) if p >= 0]
            rates = [best[others].rate for others in fewer if others in best]
            if len(fewer) <= 1 or combination.rate > LEAST_GAIN * max(rates, default=0):
                yield combination

    def _best_variant(self, kinds: list[list[Remedy]]) -> _Combination | None:
        """Returns the cheapest of the fastest variants of these kinds, or None if none combine."""
        variants = []
        for chosen in itertools.product(*kinds):
            changes = {key: value for remedy in chosen for key, value in remedy.setup.items()}
            setup = dataclasses.replace(self._base, **changes)
            if self.remedies.can_combine(setup):
                variants.append(_Combination(chosen, setup, self._session.model.rate(setup)))
        fastest = max((variant.rate for variant in variants), default=0)
        enough = (variant for variant in variants if variant.rate * 1.01 >= fastest)
        return min(enough, key=lambda each: self._price(each.setup, each.chosen), default=None)

    def _runs(self, combination: _Combination) -> bool:
        chosen, setup, _ = combination
        try:
            settings = self.remedies.settings_for(setup, chosen)
            why = self._session.dry_run.of_remedies(settings, setup.prepared)
        except ConfigError as error:
            why = str(error)
        if why and len(chosen) == 1:
            self.remedies.left_out[chosen[0].name] = f"its dry run failed: {why}"
        return not why

    def _candidate(self, combination: _Combination) -> Candidate:
        chosen, setup, rate = combination
        return Candidate(
            name=" + ".join(remedy.name for remedy in chosen) or UNCHANGED,
            changes=[remedy.change for remedy in chosen],
            price=self._price(setup, chosen),
            apply=functools.partial(self.remedies.apply, setup, chosen),
            modelled_rate=rate,
            may_be_best=not any(remedy.caveat for remedy in chosen),
            caveat=" ".join(filter(None, (remedy.caveat for remedy in chosen))),
        )

    def _rewrites(self) -> Iterator[Candidate]:
        """Yields the native rewrite with the loader's threads, and with one for each core."""
        session, now = self._session, self._session.model.setup
        cores = min(self._base.cores, now.cores)
        counts = [None, cores] if cores > now.threads else [None]
        try:
            found = rewrites.rewrites_of(session.loader, counts)
            if found and session.has_other_ranks:
                raise NoRewriteError("with several ranks nothing is measured; plan on one")
        except NoRewriteError as error:
            self.remedies.left_out[rewrites.NAME] = str(error)
            return
        for count, rewrite in zip(counts, found, strict=False):
            with quietly(), rewrite.run() as made:
                settings = {
                    "source": made._source,
                    "ops": made.ops,
                    "threads": count or now.threads,
                }
            trial = session.trial_loaders.make(cold=session.found.is_cold, **settings)
            trial.take(len(session.trial_loaders.working_set))  # The first epoch indexes JPEGs.
            yield Candidate(
                name=rewrites.NAME + (f" + {count} threads" if count else ""),
                changes=rewrite.lines,
                price=self._price(
                    dataclasses.replace(self._base, threads=count or now.threads), ()
                ),
                apply=functools.partial(rewrites.apply_at_position, rewrite, session.loader),
                caveat=rewrite.caveat,
                timer=self._timer(trial),
            )

    def _can_measure(self, setup: Setup) -> bool:
        now, session = self._session.model.setup, self._session
        is_on_disk = setup.prepared and not session.model.prepared_fits_in_memory
        is_elsewhere = setup.workers != now.workers or setup.pim_dimms or is_on_disk
        return not (
            is_elsewhere
            or min(setup.threads, setup.cores) != min(setup.threads, now.cores)
            or session.has_other_ranks  # The other ranks may be measuring other options.
        )

    def _timer_for(self, combination: _Combination) -> Callable[[], Window]:
        settings = self.remedies.settings_for(combination.setup, combination.chosen)
        # The trial makes its own cache, for the same fraction of fewer samples.
        settings.pop("cache", None)
        return self._timer(self._session.measurement.trial_for(combination.setup, **settings))

    def _timer(self, trial: TrialLoader) -> Callable[[], Window]:
        duration = self._session.measurement.long_enough(TIMING)
        return functools.partial(trial.time, duration, self._session.step)

    def _price(self, setup: Setup, chosen: tuple[Remedy, ...]) -> float:
        """Returns the price per hour."""
        prices = self._resources.prices
        memory = sum(remedy.memory for remedy in chosen)
        if not any("cache" in remedy.settings for remedy in chosen):
            memory = cache_bytes(self._session.loader._settings["cache"])
        return (
            prices.gpu
            + prices.core * (min(setup.threads, setup.cores) + setup.workers)
            + prices.memory_gb * memory / 1e9
            + prices.disk_gb * sum(remedy.disk for remedy in chosen) / 1e9
            + prices.pim_dimm * setup.pim_dimms
        )
