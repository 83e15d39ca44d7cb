"""What this machine has free, and how busy its cores and GPUs are."""

import contextlib
import ctypes
import dataclasses
import functools
import os
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class _CgroupLayout(NamedTuple):
    root: str
    limit: str
    usage: str
    page_cache: tuple[str, str]  # Keys of memory.stat.


_CGROUP_V1 = _CgroupLayout(
    "/sys/fs/cgroup/memory",
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    ("total_active_file", "total_inactive_file"),
)
_CGROUP_V2 = _CgroupLayout(
    "/sys/fs/cgroup", "memory.max", "memory.current", ("active_file", "inactive_file")
)


@dataclasses.dataclass(frozen=True)
class GpuUse:
    name: str
    busy: float  # The fraction of the time in which a kernel ran.
    used_bytes: int
    free_bytes: int


class Usage:
    """Accumulates the use of the cores and GPUs, by all processes, during `watching` blocks."""

    def __init__(self) -> None:
        self._busy: Counter[int] = Counter()
        self._all: Counter[int] = Counter()
        self._gpus: list[list[GpuUse]] = []

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        before = _core_ticks()
        yield
        for core, (busy, total) in _core_ticks().items():
            busy_before, total_before = before.get(core, (busy, total))
            self._busy[core] += busy - busy_before
            self._all[core] += total - total_before
        self._gpus.append(gpus())  # The driver reports on the last second or less.

    def of_cores(self) -> dict[int, float]:
        allowed = sorted(os.sched_getaffinity(0))
        return {core: self._busy[core] / self._all[core] for core in allowed if self._all[core]}

    def of_gpus(self) -> list[GpuUse]:
        return [
            dataclasses.replace(seen[-1], busy=statistics.mean(gpu.busy for gpu in seen))
            for seen in zip(*self._gpus, strict=False)
        ]


def _core_ticks() -> dict[int, tuple[int, int]]:
    ticks = {}
    for line in _read("/proc/stat").splitlines():
        name, *counts = line.split()
        if name.startswith("cpu") and name != "cpu":
            user, nice, system, idle, waiting, *rest = map(int, counts[:8])
            busy = user + nice + system + sum(rest)
            ticks[int(name.removeprefix("cpu"))] = busy, busy + idle + waiting
    return ticks


class Clocks(NamedTuple):
    """A moment in this process. src/profiling/probe.cc divides time in the same way."""

    wall: float
    cpu: float
    queued: dict[str, float]  # How long each thread has been ready to run, but without a core.

    @classmethod
    def at_start(cls) -> "Clocks":
        queued = _queue_times()
        return cls(time.monotonic(), time.process_time(), queued)

    @classmethod
    def at_end(cls) -> "Clocks":
        cpu = time.process_time()
        return cls(time.monotonic(), cpu, _queue_times())

    def since(self, start: "Clocks") -> tuple[float, float]:
        """Returns the CPU time, and the time in which no thread ran or waited for a core."""
        cpu = self.cpu - start.cpu
        queued = sum(now - start.queued.get(thread, 0) for thread, now in self.queued.items())
        return cpu, max(self.wall - start.wall - cpu - queued, 0)


def _queue_times() -> dict[str, float]:
    counts = {
        each.name: _read(each / "schedstat").split() for each in Path("/proc/self/task").glob("*")
    }
    return {thread: int(words[1]) / 1e9 for thread, words in counts.items() if words}


def free_memory() -> int:
    """Returns the bytes available for caching, within the limits of a container or batch job."""
    lines = (line.split() for line in _read("/proc/meminfo").splitlines())
    free = next((int(words[1]) * 1024 for words in lines if words[0] == "MemAvailable:"), 0)
    return min([free, *_room_in_cgroups()])


def _room_in_cgroups() -> Iterator[int]:
    """Yields the unused bytes of each memory limit on this process's cgroup or its ancestors."""
    for line in _read("/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        layout = _CGROUP_V1 if controllers else _CGROUP_V2
        # A container sees its own group at the root, under whatever path.
        own = Path(path.lstrip("/"))
        for folder in (Path(layout.root, group) for group in (own, *own.parents)):
            if not (limit := _read(folder / layout.limit).strip()).isdecimal():
                continue
            counts = dict(map(str.split, _read(folder / "memory.stat").splitlines()))
            # The use includes the page cache, which the kernel gives up on demand.
            cached = sum(int(counts.get(name, 0)) for name in layout.page_cache)
            used = int(_read(folder / layout.usage) or 0) - cached
            yield max(int(limit) - max(used, 0), 0)


def bytes_read_from_disks() -> int | None:
    """Returns the bytes that this process has read from disks, or None if that is unknown."""
    _, found, rest = _read("/proc/self/io").partition("\nread_bytes:")
    return int(rest.split()[0]) if found else None


def _read(path: str | Path) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""


@functools.cache
def _nvml() -> ctypes.CDLL | None:
    """Returns NVIDIA's monitoring library, or None if it is absent. It takes no GPU memory."""
    try:
        library = ctypes.CDLL("libnvidia-ml.so.1")
        return library if library.nvmlInit_v2() == 0 else None
    except (OSError, AttributeError):
        return None


def gpus() -> list[GpuUse]:
    nvml, count = _nvml(), ctypes.c_uint()
    if nvml is None or nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)) != 0:
        return []
    found = []
    for number in range(count.value):
        gpu, name = ctypes.c_void_p(), ctypes.create_string_buffer(96)
        percent = (ctypes.c_uint * 2)()  # The utilization of the cores and of memory.
        memory = (ctypes.c_ulonglong * 3)()  # Total, free and used bytes.
        has_failed = (
            nvml.nvmlDeviceGetHandleByIndex_v2(number, ctypes.byref(gpu))
            or nvml.nvmlDeviceGetName(gpu, name, len(name))
            or nvml.nvmlDeviceGetUtilizationRates(gpu, percent)
            or nvml.nvmlDeviceGetMemoryInfo(gpu, memory)
        )
        if not has_failed:
            title = f"{number}: {name.value.decode(errors='replace')}"
            found.append(GpuUse(title, percent[0] / 100, memory[2], memory[1]))
    return found
