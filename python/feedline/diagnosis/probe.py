"""What each step costs on one thread. src/profiling/probe.h does the timing."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from feedline import _core
from feedline._messages import printable
from feedline._operator import Map, Operator, maps_in
from feedline._steps import placed_steps, steps_of
from feedline.diagnosis.model import Boundary, PreparedSample, Work
from feedline.diagnosis.processes import in_fork, is_processes, placement_of
from feedline.errors import DataError
from feedline.loader import Loader


@dataclasses.dataclass(frozen=True)
class ProbedStep:
    op: Operator
    name: str
    demand: str  # What a device needs for it: `Requirement` in src/plan/place.h.
    is_of_samples: bool
    is_deterministic: bool
    is_pure: bool
    is_python: bool
    is_in_processes: bool
    work: Work

    def taking(self, work: Work) -> "ProbedStep":
        """Returns the step with that work. In worker processes its calls never take turns."""
        if self.is_in_processes:
            work = work._replace(python=0)
        is_serial = not self.is_pure and not self.is_in_processes
        return dataclasses.replace(self, work=work._replace(serial=work.seconds * is_serial))


class Probe:
    """Times the loader's steps on some samples, except for steps that a prepared set has done."""

    def __init__(
        self,
        loader: Loader,
        indices: Sequence[int],
        seconds: float,
        ops: Sequence[Operator] | None = None,
    ) -> None:
        import numpy as np

        ops = loader.ops if ops is None else ops
        natives = [op._native for op in ops]
        run = functools.partial(_core.probe, loader._source._native, natives)
        numbers = np.array(indices, np.int64)

        def run_warm() -> dict[str, Any]:
            with contextlib.suppress(DataError):  # A fork's first sample copies many pages.
                run(numbers[-1:], 0)
            return run(numbers, seconds)

        found = in_fork(run_warm) if placement_of(loader).uses_processes else run(numbers, seconds)
        places = [place for _, place in placed_steps(ops)]
        self.every_step = every_step = steps_of(ops)
        self.steps_done = len(every_step) - len(found["steps"])
        self.steps: list[ProbedStep] = []
        cpu = _differences([boundary["cpu"] for boundary in found["cuts"]])
        wait = _differences([boundary["wall"] - boundary["cpu"] for boundary in found["cuts"]])
        for number, facts in enumerate(found["steps"]):
            op = every_step[self.steps_done + number]
            is_python = any(maps_in(op))
            # A built-in step waits only for a file that is read lazily, which counts as reading.
            work = Work(cpu[number], wait[number], cpu[number]) if is_python else Work(cpu[number])
            facts["is_in_processes"] = is_processes(places[self.steps_done + number])
            if isinstance(op, Map):
                facts["name"] = f"Map({op._name})"
            self.steps.append(ProbedStep(op, is_python=is_python, work=work, **facts).taking(work))
        self.bytes: list[float] = [boundary["bytes"] for boundary in found["cuts"]]
        self._host_seconds_with_gpu = [boundary["handover"] for boundary in found["cuts"]]
        read = found["read"]
        self.reads_lazily: bool = read["is_lazy"]
        in_decoder = sum(wait) - self.total().wait if self.reads_lazily else 0
        self.read = Work(read["cpu"], max(read["wall"] - read["cpu"], 0) + in_decoder)
        self.fields: list[str] = read["fields"]
        self.prefix: int = found["worth_keeping"]
        self.prepared = PreparedSample(**found["prepared"])
        self.ray_steps: int = found["ray_cut"]
        self.samples = [(printable(each["name"]), each["seconds"]) for each in found["samples"]]

    def total(self) -> Work:
        return self.boundaries()[0].remaining

    def scale(self, cpu: float, wait: float, python: float) -> None:
        """Multiplies the steps' times by these factors, to match a longer run of the loader."""
        for number, step in enumerate(self.steps):
            before = step.work
            work = Work(before.cpu * cpu, before.wait * wait, before.python * cpu * python)
            self.steps[number] = step.taking(work)
        self.prepared = self.prepared._replace(extra_cpu=self.prepared.extra_cpu * cpu)

    def boundaries(self) -> tuple[Boundary, ...]:
        backwards = (step.work for step in reversed(self.steps))
        remaining = list(itertools.accumulate(backwards, Work.plus, initial=Work()))[::-1]
        return tuple(map(Boundary, self.bytes, remaining, self._host_seconds_with_gpu))

    def leading(self, holds: Callable[[ProbedStep], bool]) -> int:
        """Returns the number of leading steps for which `holds` is true."""
        return len(list(itertools.takewhile(holds, self.steps)))


def _differences(remaining: list[float]) -> list[float]:
    """Turns the remaining time at each boundary into each step's time, which is never negative."""
    falling = list(itertools.accumulate((max(time - remaining[-1], 0) for time in remaining), min))
    return [before - after for before, after in itertools.pairwise(falling)]
