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
    """The time and the sizes of one step, for one sample on one CPU thread."""

    name: str
    seconds: float
    bytes_in: int
    bytes_out: int
    wait_seconds: float = 0  # The part of `seconds` in which it is blocked, and needs no core.


@dataclasses.dataclass(frozen=True, repr=False)
class Profile:
    """The result of `profile`. Print it for a summary.

    Rates are in samples per second, and stalls are fractions of the time. For an iterable other
    than a `Loader`, `in_memory_rate`, `cold_rate`, `preparation_stall`, `fetch_stall` and `threads`
    are None, and `slowest_samples` is empty. So are `operators` and `advice`, unless it is a
    `DataLoader`.

    Attributes:
        subject: A description of what was profiled.
        batch_size: The number of samples in the batches that were timed.
        rate: The rate of the training loop with the loader unchanged, after the first epoch.
        ideal_rate: The rate with one batch replayed, so that the step never waits.
        in_memory_rate: The rate with all data in memory.
        cold_rate: The rate with no cache, and with files that are not in the page cache.
        stall_fraction: The fraction of the time that input costs: `1 - rate / ideal_rate`.
        preparation_stall: The part of `stall_fraction` that remains with the data in memory.
        fetch_stall: The rest of `stall_fraction`, which is due to reading.
        threads: The loader's number of worker threads.
        bottleneck: What limits the rate: "model", "fetch", "preparation" or "python". For an
            iterable other than a `Loader` it is "input" if the cause cannot be seen.
        verdict: The bottleneck, in a sentence.
        operators: The cost of reading a sample and of each step, as `name`, `seconds`, `bytes_in`
            and `bytes_out`. `wait_seconds` is the part of `seconds` that is not computing.
        advice: Suggestions that would change the results or your code.
        core_use: For each core that the process may use, the fraction of the time it was busy.
        gpu_use: Each GPU's `name`, `busy` fraction, `used_bytes` and `free_bytes`.
        slowest_samples: The names and seconds of the slowest samples whose steps were timed.
        notes: Caveats about the figures.
        step_calls: How many times the training step ran.
    """

    subject: str
    batch_size: int
    rate: float
    ideal_rate: float
    stall_fraction: float
    bottleneck: Bottleneck
    verdict: str
    advice: list[str]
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
        """Models the rate for other settings or hardware. Omitted arguments stay as profiled.

        Args:
            threads: The loader's worker threads. Without `cores`, they run on this machine's cores.
            cores: The cores of another machine. Without `threads`, there is one thread for each.
            cache: The fraction of the data that is cached, from 0 to 1; or a size, such as "8GB";
                or a `Cache`.
            read_ahead: The loader's `read_ahead`.
            prepared: Whether the leading deterministic steps come from a prepared set.
            gpu_speedup: How many times as fast the training step runs.
            gpu_from: The position of the first operator that runs on the GPU, from 0.
            workers: The number of Ray workers, of one core each.
            network_gbps: The bandwidth to those workers, in gigabits per second. By default 10.
            pim_dimms: The number of DIMMs of UPMEM DPUs, which run the first steps. This argument
                runs the simulator.

        Returns:
            The modelled rate, in samples per second.

        Raises:
            ConfigError: If an argument is invalid. The profile of an iterable other than a `Loader`
                accepts only `gpu_speedup`.
        """
        given = {name: value for name, value in locals().items() if value is not None}
        del given["self"]
        return self._predictor.rate(given)

    def to_dict(self) -> dict[str, Any]:
        """Returns the attributes as a JSON-compatible dict.

        It also has "version", and "waits": the seconds that the loop waited before each step.
        """
        facts = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        facts |= {
            "operators": list(map(dataclasses.asdict, self.operators)),
            "gpu_use": list(map(dataclasses.asdict, self.gpu_use)),
            "core_use": {str(core): busy for core, busy in self.core_use.items()},
            "slowest_samples": [{"name": n, "seconds": s} for n, s in self.slowest_samples],
            "advice": list(self.advice),
            "notes": list(self.notes),
            "waits": [timing.received - timing.requested for timing in self._step_times],
        }
        return {"version": FORMAT_VERSION, **facts}

    def save_json(self, path: str | os.PathLike[str]) -> None:
        """Writes `to_dict()` as JSON.

        Args:
            path: The file to write.
        """
        _write(path, json.dumps(self.to_dict(), indent=2))

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Writes the report as one self-contained HTML page with charts.

        Args:
            path: The file to write.
        """
        _write(path, html_report.render(self.to_dict(), self._predictor.by_cores()))

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes a timeline of what each thread did during part of the loop, for Perfetto.

        Args:
            path: The JSON file to write.
        """
        _write(path, json.dumps(trace.events(self._step_times, self._spans)))

    def __repr__(self) -> str:
        return text.describe_profile(self.to_dict())


def _write(path: str | os.PathLike[str], content: str) -> None:
    Path(path).expanduser().write_text(content + "\n", "utf-8", errors="backslashreplace")
