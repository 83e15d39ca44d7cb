"""What the profiler has found."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

from feedline.cache import Cache
from feedline.diagnosis import html_report, text, trace
from feedline.diagnosis.machine import GpuUse
from feedline.diagnosis.prediction import Predictor
from feedline.diagnosis.stalls import Bottleneck
from feedline.diagnosis.timing import StepTimes

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class OperatorCost:
    """For one sample, on one thread of the CPU."""

    name: str
    seconds: float
    bytes_in: int
    bytes_out: int


@dataclasses.dataclass(frozen=True, repr=False)
class Profile:
    """What `profile` returns. Rates are samples a second, and stalls are shares of the time.

    Attributes:
        rate: With the loader as it is, in the epochs after the first.
        ideal_rate: With one batch replayed, so that the step never waits.
        in_memory_rate: With the data in memory. None for another iterable, as are the next five.
        cold_rate: With no cache, and files that are not in the page cache.
        stall_fraction: `1 - rate / ideal_rate`.
        preparation_stall: The part of that which remains with the data in memory.
        fetch_stall: The rest.
        threads: The loader's.
        bottleneck: "model", "fetch", "preparation" or "python"; for another iterable "model" or
            "input".
        verdict: The same in a sentence.
        operators: The cost of reading, and of each step.
        core_use: For each core that the process may use, the share of the time that it was busy.
        gpu_use: Each GPU's `name`, `busy` share, `used_bytes` and `free_bytes`.
        slowest_samples: Names and seconds, among those whose steps were timed.
        notes: What to know in reading the figures.
        step_calls: How often the step ran.
    """

    subject: str
    batch_size: int
    rate: float
    ideal_rate: float
    stall_fraction: float
    bottleneck: Bottleneck
    verdict: str
    core_use: dict[int, float]
    gpu_use: list[GpuUse]
    notes: list[str]
    step_calls: int
    _step_times: list[StepTimes]
    _predictor: Predictor
    in_memory_rate: float | None = None
    cold_rate: float | None = None
    preparation_stall: float | None = None
    fetch_stall: float | None = None
    threads: int | None = None
    operators: list[OperatorCost] = dataclasses.field(default_factory=list)
    slowest_samples: list[tuple[str, float]] = dataclasses.field(default_factory=list)
    _spans: list[trace.Span] = dataclasses.field(default_factory=list)

    def predict(
        self,
        *,
        threads: int | None = None,
        cores: int | None = None,
        cache: Cache | float | str | None = None,
        read_ahead: int | None = None,
        prepared: bool | None = None,
        gpu_speedup: float | None = None,
        gpu_from: int | None = None,
        workers: int | None = None,
        network_gbps: float | None = None,
        pim_dimms: int | None = None,
    ) -> float:
        """The rate to expect, by a model. What is left out stays as it was profiled.

        Args:
            threads: The loader's. Without `cores`, they share those of this machine.
            cores: On another machine. Without `threads`, it has a thread for each.
            cache: The share of the data that is cached, from 0 to 1; or a size; or a `Cache`.
            read_ahead: As the loader's.
            prepared: Whether the steps that never draw are prepared.
            gpu_speedup: How many times as fast the step runs.
            gpu_from: The number of the first step that runs on the GPU, counted from 0.
            workers: Ray workers of one core each.
            network_gbps: The link to them, in gigabits a second. By default 10.
            pim_dimms: DIMMs of UPMEM DPUs, which take the first steps. It runs the simulator.
        """
        given = {name: value for name, value in locals().items() if value is not None}
        del given["self"]
        return self._predictor.rate(given)

    def to_dict(self) -> dict[str, Any]:
        """The attributes, as JSON can hold them, and `waits`: the seconds before each step."""
        facts = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        facts |= {
            "operators": list(map(dataclasses.asdict, self.operators)),
            "gpu_use": list(map(dataclasses.asdict, self.gpu_use)),
            "core_use": {str(core): busy for core, busy in self.core_use.items()},
            "slowest_samples": [{"name": n, "seconds": s} for n, s in self.slowest_samples],
            "notes": list(self.notes),
            "waits": [timing.received - timing.requested for timing in self._step_times],
        }
        return {"version": FORMAT_VERSION, **facts}

    def save_json(self, path: str | os.PathLike[str]) -> None:
        _write(path, json.dumps(self.to_dict(), indent=2))

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """One page with charts, which loads nothing else."""
        _write(path, html_report.render(self.to_dict(), self._predictor.by_cores()))

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """What each thread did in a stretch of the loop, as JSON for Perfetto."""
        _write(path, json.dumps(trace.events(self._step_times, self._spans)))

    def __repr__(self) -> str:
        return text.describe_profile(self.to_dict())


def _write(path: str | os.PathLike[str], content: str) -> None:
    Path(path).expanduser().write_text(content + "\n", "utf-8", errors="backslashreplace")
