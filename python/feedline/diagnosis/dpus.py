"""Estimates with the simulator how fast DPUs would run the start of a pipeline."""

import functools
from collections.abc import Sequence
from typing import Any

from feedline import _core
from feedline import ops as declared
from feedline._operator import Operator
from feedline.diagnosis.model import OnDpus
from feedline.diagnosis.pim_rates import (
    JPEG_ERROR,
    RANKS_PER_DIMM,
    Range,
    dpu_seconds,
    sdk_copy_seconds,
)
from feedline.errors import DataError
from feedline.places import Pim
from feedline.sources import Source, Subset

_SAMPLES = 12


class DpuTrial:
    """Puts the first `count` steps on DPUs. Nothing is simulated until the first call."""

    def __init__(
        self, source: Source, steps: Sequence[Operator], count: int, indices: Sequence[int]
    ) -> None:
        self._source, self._steps, self._indices = source, steps, indices[:_SAMPLES]
        self.count = count

    def __call__(self, dimms: int) -> OnDpus | None:
        """Returns the middle estimate, or None if DPUs would leave most samples to the CPU."""
        if self._result is None:
            return None
        trial, stages = self._result
        ranks = RANKS_PER_DIMM * dimms
        counts = trial.model([1, ranks])
        one_rank, link = (Range(*seconds) for seconds in counts["link_seconds"])
        seconds = dpu_seconds(counts["rank_seconds"], stages["packing"], link, ranks, JPEG_ERROR)
        host_cpu = sum(stages.values()) + sdk_copy_seconds(one_rank).middle
        return OnDpus(self.count, host_cpu, seconds.middle)

    @functools.cached_property
    def _result(self) -> tuple[Any, dict[str, float]] | None:
        if self.count == 0:
            return None
        ops = [declared.On(Pim(simulate=True), self._steps[: self.count])]
        samples = Subset(self._source._without_weights, self._indices)
        try:
            trial = _core.PimTrial(samples._native, [op._native for op in ops], True)
            if 2 * trial.simulate()["offloaded"] < len(samples):
                return None
        except DataError:
            return None
        trial.replay_round()  # The first round is a warm-up.
        return trial, trial.replay_round()
