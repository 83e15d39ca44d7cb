"""Predicts the rate of a set-up. All times are in seconds per sample.

The stages overlap, so the slowest sets the pace: the training step, the threads, the cores, the
GIL, the storage or the DPUs. docs/guides/profiling.md has the assumptions.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Literal, NamedTuple

# A stall below this fraction of the time is not worth a remedy.
MIN_STALL = 0.1
_MAX_CORRECTION = 1.5
# Ray's time to copy one byte, on the trainer and on a worker, from docs/guides/ray.md.
_RECEIVING_BYTE, _SENDING_BYTE = 2.6e-9, 1.4e-9
# Assumed times per byte: to read a prepared set from a local SSD, and to copy back from a GPU.
_DISK_BYTE, _BYTE_FROM_GPU = 1e-9, 0.1e-9
# These must match src/runtime/read_ahead.cc.
_FETCHERS_PER_THREAD, _MAX_FETCHERS = 64, 128
_URL_FETCHERS_PER_THREAD, _MAX_URL_FETCHERS = 512, 1024


class Work(NamedTuple):
    """The time that some work takes on one thread."""

    cpu: float = 0
    wait: float = 0  # Time in which the thread is blocked, and uses no core.
    python: float = 0  # The part of `cpu` that holds the GIL.
    serial: float = 0  # The part of `seconds` in Maps whose calls must not overlap.

    @property
    def seconds(self) -> float:
        return self.cpu + self.wait

    def plus(self, other: "Work", times: float = 1) -> "Work":
        return Work(*(own + times * more for own, more in zip(self, other, strict=True)))


class Boundary(NamedTuple):
    """A point before or after a step: a sample's size there, and the work that remains."""

    bytes: float
    remaining: Work
    # The host's time if a GPU does the remaining steps, or None if it cannot.
    host_seconds_with_gpu: float | None


class PreparedSample(NamedTuple):
    """A sample in a prepared set, which holds a decoded JPEG as coefficients and not as pixels."""

    bytes: float
    # The CPU time that remains, beyond that at the prefix's boundary. It is negative if the JPEG is
    # still undecoded at that boundary, as with `dct_scaling`.
    extra_cpu: float = 0


class OnDpus(NamedTuple):
    steps: int  # How many steps the DPUs run.
    host_cpu: float  # The host's CPU time for those steps.
    seconds: float


@dataclasses.dataclass(frozen=True)
class Costs:
    """What each part of the training loop costs, as `calibrate` derives it."""

    step: float  # The training step.
    step_cpu: float
    loop: float  # The work on a batch in the loop's own thread, such as `collate`.
    boundaries: tuple[Boundary, ...]
    overhead: float  # The engine's own CPU time.
    hit_byte: float  # The time to take one byte from a cache or a prepared set.
    contention: float  # The ratio of the CPU time on many threads to that on one.
    read: Work
    storage: float  # The storage's time with many reads in flight.
    reads_ahead: Literal["by itself", "if asked", "never"]
    prefix: int  # How many leading steps are worth caching or preparing.
    prepared: PreparedSample
    ray_steps: int  # How many leading steps Ray workers would run.
    dataset_samples: int
    free_memory: int
    # Whether batches return to the host even if the GPU runs the last steps.
    delivers_on_host: bool


@dataclasses.dataclass(frozen=True)
class Setup:
    """The loader's settings and the hardware, for which the model predicts a rate."""

    threads: int
    cores: int
    read_ahead: int | None = None
    cache_fraction: float = 0
    cached_steps: int = 0
    prepared: bool = False
    processes: bool = False  # Whether the Python steps are moved to worker processes.
    gpu_from: int | None = None
    gpu_as_cores: float = 10
    gpu_speedup: float = 1
    workers: int = 0
    network_gbps: float = 10
    pim_dimms: int = 0


class Model:
    """Predicts rates. It is corrected so that it reproduces the `seconds` measured for `setup`."""

    def __init__(
        self, costs: Costs, setup: Setup, seconds: float, dpus: Callable[[int], OnDpus | None]
    ) -> None:
        self.costs = costs
        self.setup = setup
        self.dpus = dpus
        self._corrections: dict[str, float] = {}
        # Time that no stage explains: the input slows the step by taking cores or the GIL from it.
        self._interference = 0.0
        limits = self.limits(setup)
        if limits["step"] < (1 - MIN_STALL) * seconds:
            # The step was timed alone, so the error lies in another stage.
            step = limits.pop("step")
            if max(limits.values()) * _MAX_CORRECTION < seconds and costs.step_cpu > costs.step / 2:
                self._interference = seconds - step
                return
        slowest = max(limits.values())
        self._corrections = {
            name: seconds / time for name, time in limits.items() if time >= min(slowest, seconds)
        }
        # An error in a sample's CPU time affects both the "threads" and the "cores" limit.
        if "threads" in self._corrections and "cores" not in self._corrections:
            factor = min(self._corrections["threads"], seconds / limits["cores"])
            is_all_cpu = self._host_work(setup).wait < self._host_work(setup).cpu / 10
            self._corrections["cores"] = factor if is_all_cpu else 1

    @property
    def competes_for_gil(self) -> bool:
        work = self._host_work(self.setup)
        return self._interference > 0 and work.python > work.cpu / 4

    def rate(self, setup: Setup) -> float:
        return 1 / max(self.limits(setup).values())

    def limits(self, setup: Setup) -> dict[str, float]:
        """Returns, for each stage, the time per sample if that stage were the only limit."""
        costs = self.costs
        _, start = self._stored(setup)
        reading, storage = self._reading(setup)
        if setup.prepared and not self.prepared_fits_in_memory:
            storage = costs.prepared.bytes * _DISK_BYTE
        making = self._local_limits(self._host_work(setup), setup)
        if on_dpus := self._on_dpus(setup):
            making["DPUs"] = on_dpus.seconds
        if setup.workers:
            last = (
                costs.ray_steps if setup.gpu_from is None else min(costs.ray_steps, setup.gpu_from)
            )
            boundary = max(last, start)
            remote = self._hits_and_misses(
                setup, lambda first: self._work_between(first, boundary)
            ).plus(reading)
            alone = max(self._corrected(making).values())
            making = {"workers": self._with_workers(alone, remote, boundary, setup)}
        step = costs.step / setup.gpu_speedup + costs.loop + self._time_on_gpu(setup, start)
        step += self._interference_in(setup)
        return self._corrected(making | {"step": step, "storage": storage})

    @property
    def prepared_fits_in_memory(self) -> bool:
        """Whether the page cache could hold a whole prepared set."""
        return self.costs.prepared.bytes * self.costs.dataset_samples <= self.costs.free_memory

    def dataset_bytes(self, steps: int) -> float:
        return self.costs.boundaries[steps].bytes * self.costs.dataset_samples

    def _corrected(self, limits: dict[str, float]) -> dict[str, float]:
        return {name: time * self._corrections.get(name, 1) for name, time in limits.items()}

    def _stored(self, setup: Setup) -> tuple[float, int]:
        """Returns the fraction of samples that are cached or prepared, and after how many steps."""
        return (
            (1, self.costs.prefix) if setup.prepared else (setup.cache_fraction, setup.cached_steps)
        )

    def _on_dpus(self, setup: Setup) -> OnDpus | None:
        _, start = self._stored(setup)
        return self.dpus(setup.pim_dimms) if setup.pim_dimms and start == 0 else None

    def _host_work(self, setup: Setup) -> Work:
        """Returns the host's work for a sample that is made on this machine."""
        if on_dpus := self._on_dpus(setup):
            steps = Work(self.costs.overhead + on_dpus.host_cpu).plus(
                self._host_work_from(on_dpus.steps, setup)
            )
        else:
            steps = self._hits_and_misses(setup, lambda first: self._host_work_from(first, setup))
        if setup.processes:
            steps = steps._replace(python=0, serial=0)
        return steps.plus(self._reading(setup)[0])

    def _interference_in(self, setup: Setup) -> float:
        """Scales the interference with the host's work. More cores do not help if it is the GIL."""
        if not self._interference:
            return 0
        then, now = self._host_work(self.setup), self._host_work(setup)
        if self.competes_for_gil:
            return self._interference * now.python / then.python / setup.gpu_speedup
        return self._interference * now.cpu / then.cpu * self.setup.cores / setup.cores

    def _reading(self, setup: Setup) -> tuple[Work, float]:
        """Returns a worker thread's work in reading a sample, and the storage's time."""
        misses = 1 - self._stored(setup)[0]
        read, fetchers = self.costs.read, setup.read_ahead
        if fetchers is None and self.costs.reads_ahead == "by itself":
            fetchers = self._default_fetchers(setup.threads)
        if not fetchers or self.costs.reads_ahead == "never":
            return Work().plus(read, misses), misses * self.costs.storage
        storage = max(self.costs.storage, read.seconds / fetchers)
        return Work().plus(read._replace(wait=0), misses), misses * storage

    def _default_fetchers(self, threads: int) -> int:
        """Returns the most reads that a loader has in flight without `read_ahead`.

        Only URLs can have overlapped more than the limit for files allows. If they did not, the
        measured `storage` is the tighter bound, as it is under a low limit on descriptors.
        """

        def for_files(count: int) -> int:
            return min(_FETCHERS_PER_THREAD * count, _MAX_FETCHERS)

        if 0 < self.costs.storage < self.costs.read.seconds / for_files(self.setup.threads):
            return min(_URL_FETCHERS_PER_THREAD * threads, _MAX_URL_FETCHERS)
        return for_files(threads)

    def _hits_and_misses(self, setup: Setup, work_from: Callable[[int], Work]) -> Work:
        """Averages the work over samples that are cached or prepared, and the others."""
        costs = self.costs
        hits, start = self._stored(setup)
        size, extra_cpu = costs.prepared if setup.prepared else (costs.boundaries[start].bytes, 0)
        taking = max(size - costs.boundaries[0].bytes, 0) * costs.hit_byte
        hit = work_from(start)
        hit = hit._replace(cpu=max(hit.cpu + extra_cpu, 0) + taking)
        return Work(costs.overhead).plus(hit, hits).plus(work_from(0), 1 - hits)

    def _work_between(self, first: int, end: int) -> Work:
        return self.costs.boundaries[first].remaining.plus(self.costs.boundaries[end].remaining, -1)

    def _host_work_from(self, first: int, setup: Setup) -> Work:
        """Returns the host's part of the steps from `first` on."""
        boundaries = self.costs.boundaries
        if setup.gpu_from is None:
            return boundaries[first].remaining
        end = max(first, setup.gpu_from)
        coming_back = boundaries[-1].bytes * _BYTE_FROM_GPU if self.costs.delivers_on_host else 0
        return self._work_between(first, end).plus(
            Work((boundaries[end].host_seconds_with_gpu or 0) + coming_back)
        )

    def _time_on_gpu(self, setup: Setup, start: int) -> float:
        if setup.gpu_from is None:
            return 0
        moved = self.costs.boundaries[max(start, setup.gpu_from)].remaining.cpu
        return moved / setup.gpu_as_cores / setup.gpu_speedup

    def _local_limits(self, work: Work, setup: Setup) -> dict[str, float]:
        is_parallel = min(setup.threads, setup.cores) > 1
        cpu = work.cpu * (self.costs.contention if is_parallel else 1)
        others = self.costs.step_cpu / setup.gpu_speedup + self.costs.loop
        return {
            "threads": (cpu + work.wait) / setup.threads,
            "cores": (cpu + others) / setup.cores,
            "GIL": max(work.python if is_parallel else 0, work.serial if setup.threads > 1 else 0),
        }

    def _with_workers(self, alone: float, remote: Work, boundary: int, setup: Setup) -> float:
        """Returns the time per sample with Ray workers.

        The trainer receives all that they send, and makes samples itself in the time that is left.
        """
        size = self.costs.boundaries[boundary].bytes
        making = remote.seconds + size * _SENDING_BYTE
        receiving = self._host_work_from(boundary, setup).plus(
            Work(self.costs.overhead + size * _RECEIVING_BYTE)
        )
        taking = max(self._local_limits(receiving, setup).values())
        link = setup.network_gbps * 1e9 / 8 / size if size else math.inf
        received = min(setup.workers / making, link, 1 / taking)
        return 1 / (received + (1 - received * taking) / alone)
