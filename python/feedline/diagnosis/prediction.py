"""Turns the arguments of `Profile.predict` into a set-up for the model."""

import dataclasses
from typing import Any, Protocol

from feedline.cache import Cache
from feedline.diagnosis import checks
from feedline.diagnosis.measure import cache_bytes
from feedline.diagnosis.model import Model
from feedline.diagnosis.probe import Probe
from feedline.diagnosis.trial_loaders import trial_name
from feedline.errors import ConfigError
from feedline.loader import Loader

_MAX_CORES_DRAWN = 256


class Predictor(Protocol):
    def rate(self, given: dict[str, Any]) -> float: ...
    def by_cores(self) -> dict[int, float]:
        """Returns the rate for each doubling of the cores, until more no longer help."""


class LoaderPredictor:
    def __init__(self, loader: Loader, model: Model, probe: Probe) -> None:
        self._loader, self._model, self._probe = loader, model, probe

    def rate(self, given: dict[str, Any]) -> float:
        changes: dict[str, Any] = {}
        for name, value in given.items():
            what = f"predict: {name}"
            if name == "cache":
                changes |= self._cache(value)
            elif name == "gpu_from":
                changes[name] = self._gpu_from(value)
            elif name == "prepared":
                changes[name] = checks.flag(value, what)
            elif name in ("gpu_speedup", "network_gbps"):
                changes[name] = checks.number(value, what)
            else:
                least = 1 if name in ("threads", "cores") else 0
                changes[name] = checks.count(
                    value, what, least, 20 if name == "pim_dimms" else 4096
                )
        if "cores" in changes:
            changes.setdefault("threads", changes["cores"])
        return self._model.rate(dataclasses.replace(self._model.setup, **changes))

    def by_cores(self) -> dict[int, float]:
        rates, cores = {1: self.rate({"cores": 1})}, 1
        while cores < _MAX_CORES_DRAWN:
            cores *= 2
            rates[cores] = self.rate({"cores": cores})
            if rates[cores] < 1.02 * rates[cores // 2] and cores >= self._model.setup.cores:
                break
        return rates

    def _cache(self, cache: Any) -> dict[str, Any]:
        steps = 0
        if isinstance(cache, Cache):
            steps, size = self._steps_kept_by(cache), cache_bytes(cache)
        elif not isinstance(cache, str) and 0 <= (fraction := _number(cache)) <= 1:
            return {"cache_fraction": fraction, "cached_steps": 0}
        elif not isinstance(cache, str) and fraction < 101:
            raise ConfigError(
                'predict: cache must be a fraction from 0 to 1, or a size such as "8GB", '
                f"got {cache}"
            )
        else:
            size = checks.size(cache, "predict: cache")
        fraction = min(size / max(self._model.dataset_bytes(steps), 1), 1)
        return {"cache_fraction": fraction, "cached_steps": steps}

    def _steps_kept_by(self, cache: Cache) -> int:
        settings = {"ops": [*self._probe.every_step], "device": "cpu", "sampler": None}
        cache = dataclasses.replace(cache, name=trial_name())
        with self._loader.replace(cache=cache, **settings) as loader:
            return loader._engine.cached_steps()

    def _gpu_from(self, number: Any) -> int:
        probe = self._probe
        first = checks.count(number, "predict: gpu_from", 0, len(probe.every_step))
        first = max(first - probe.steps_done, 0)
        for step in probe.steps[first:]:
            if step.demand == "values":
                raise ConfigError(
                    f"predict: gpu_from must be after {step.name}, which needs the CPU"
                )
        return first


class IterablePredictor:
    """Predicts rates for an iterable that is not a Loader. Times are in seconds per sample."""

    def __init__(self, step: float, actual: float, alone: float) -> None:
        self._step, self._actual, self._alone = step, actual, min(alone, actual)

    def rate(self, given: dict[str, Any]) -> float:
        for name in given.keys() - {"gpu_speedup"}:
            raise ConfigError(f"predict: {name} needs the profile of a feedline Loader")
        step = self._step / checks.number(given.get("gpu_speedup", 1), "predict: gpu_speedup")
        # An iterable that prefetches works during the step, and any other works between steps.
        beyond = self._actual - max(self._step, self._alone)
        serial_fraction = min(beyond / min(self._step, self._alone), 1)
        unexplained = beyond - serial_fraction * min(self._step, self._alone)
        return 1 / (max(step, self._alone) + serial_fraction * min(step, self._alone) + unexplained)

    def by_cores(self) -> dict[int, float]:
        return {}


def _number(value: Any) -> float:
    if isinstance(value, bool):
        return float(value)
    return checks.number(value, "predict: cache", may_be_zero=True)
