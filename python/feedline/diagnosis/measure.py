"""Times the training step with more and more of the input's work, to find what each part costs."""

import dataclasses
import statistics
import time
from collections.abc import Callable
from typing import Any

from feedline import _core
from feedline import ops as declared
from feedline.cache import Cache
from feedline.diagnosis import checks, machine
from feedline.diagnosis.model import Setup
from feedline.diagnosis.probe import Probe
from feedline.diagnosis.processes import placement_of
from feedline.diagnosis.timing import Duration, Step, Window, average_of, replay, time_window
from feedline.diagnosis.trial_loaders import (
    WORKING_SET_BYTES,
    TrialLoader,
    TrialLoaders,
    cold_reads,
    place_names,
    ray_place,
)
from feedline.sources._datasets import python_datasets

_ROUNDS, _ROUNDS_OF_FIXED_STEPS = 6, 3
_PROBED_SAMPLES = 256
_MAX_SPANS = 20_000
MANY_READS = 32
# A timing should span this many read latencies.
_WAVES = 20
# The fraction of the time budget that each kind of timing gets.
_CHOOSING = _PROBING = _COLD = 0.07
_READING, _MAX_FOR_WAVES = 0.05, 0.2
_WITH_STEP, _IDEAL, _ALONE = 0.032, 0.012, 0.014


@dataclasses.dataclass
class Findings:
    """The raw results of a `Measurement`."""

    setup: Setup
    probe: Probe
    dataset_samples: int
    free_memory: int
    is_cold: bool
    has_python_source: bool
    is_source_thread_safe: bool
    is_source_in_processes: bool
    uses_gpu: bool
    # Timings with the training step.
    ideal: Window
    in_memory: Window
    as_configured: Window
    cold: Window
    # Timings without the training step, from memory, and with all operators on the CPU.
    one_thread: Window
    many_threads: Window
    thread_count: int
    prefix_kept: Window | None
    # These five are in seconds per sample.
    read: float | None  # The loader's own reads, or None if they cannot be timed.
    many_reads: float | None
    hit: float
    batching: float
    collate: float

    usage: machine.Usage
    spans: list[tuple[str, int, float, float]]
    notes: list[str]


class Measurement:
    def __init__(
        self, trials: TrialLoaders, step: Step, duration: Duration, cold: bool | None
    ) -> None:
        self._trials, self._loader = trials, trials.loader
        self._step, self._duration = step, duration
        self._deadline = time.monotonic() + duration.seconds
        self.indices: list[int] = []
        datasets = python_datasets(self._loader._source)
        self._is_python = bool(datasets)
        self._is_thread_safe = all(dataset._is_thread_safe for dataset in datasets)
        self._placement = placement_of(self._loader)
        self._free_memory = machine.free_memory()
        self._notes: list[str] = []
        order = self._loader._settings["sampler"]
        is_fixed = hasattr(order, "tolist")
        self._samples = len(set(order.tolist())) if is_fixed else len(self._loader._source)

        read_bytes = self._choose_working_set()
        self._is_cold = self._exceeds_memory(read_bytes) if cold is None else cold
        # A Python dataset's files cannot be dropped from the page cache, so it reads new ones.
        unread = trials.batches[len(trials.working_set) :]
        self._unread = unread if self._is_python and unread else None
        self._probe = self._run_probe()
        # Otherwise the source reads long clips only in part.
        if self._probe.bytes[0] < 2 * read_bytes:
            self._probe.bytes[0] = read_bytes
        self._setup = self._read_setup()

    def run(self) -> Findings:
        trials, setup = self._trials, self._setup
        # If the loader's own cache holds all samples, "in memory" uses the same cached steps.
        in_memory = self._cached(setup.cached_steps if setup.cache_fraction >= 1 else 0)
        as_configured = self.trial_for(setup)
        cpu_only = self._cached(0, **trials.cpu_only())
        thread_count = max(setup.cores, 2)
        one_thread, many_threads = (
            trials.copy_with_threads(cpu_only, count) for count in (1, thread_count)
        )
        prefix_kept = None
        if self._probe.prefix:
            prefix_kept = trials.copy_with_threads(
                self._cached(self._probe.prefix, **trials.cpu_only()), 1
            )
        with in_memory.running() as batches:
            replayed = replay(batches)
        self._step(next(replayed))  # The first call may compile it.
        self._step.finish()

        usage = machine.Usage()
        as_configured.loader._engine.record_spans(_MAX_SPANS)
        with_step, alone = self.long_enough(_WITH_STEP), Duration(self._duration.seconds * _ALONE)

        def watched() -> Window:
            with usage.watching():
                return as_configured.time(with_step, self._step)

        runs: dict[str, Callable[[], Window]] = {
            "ideal": lambda: time_window(
                replayed,
                lambda _: trials.batch_size,
                self._duration.times(_IDEAL),
                self._step,
            ),
            "in_memory": lambda: in_memory.time(with_step, self._step),
            "as_configured": watched,
            "one_thread": lambda: one_thread.time(alone),
            "many_threads": lambda: many_threads.time(alone),
        }
        if prefix_kept:
            runs["prefix_kept"] = lambda: prefix_kept.time(alone)
        windows = self._time_interleaved(runs)
        self._add_notes(as_configured)
        is_cold_anyway = self._is_cold and not setup.cache_fraction and self._duration.steps is None
        collating = statistics.median(trials.collate_seconds or [0])
        reading = as_configured.per_sample("read_seconds") + as_configured.per_sample(
            "fetch_seconds"
        )
        is_elsewhere = setup.workers or self._placement.uses_processes
        findings = Findings(
            setup=setup,
            probe=self._probe,
            dataset_samples=self._samples,
            free_memory=self._free_memory,
            is_cold=self._is_cold,
            has_python_source=self._is_python,
            is_source_thread_safe=self._is_thread_safe,
            is_source_in_processes=bool(self._placement.datasets),
            uses_gpu=self._loader._settings["device"] != "cpu"
            or "cuda" in place_names(self._loader),
            ideal=windows["ideal"],
            in_memory=windows["in_memory"],
            as_configured=windows["as_configured"],
            cold=windows["as_configured"] if is_cold_anyway else self._time_cold(),
            one_thread=windows["one_thread"],
            many_threads=windows["many_threads"],
            thread_count=thread_count,
            prefix_kept=windows.get("prefix_kept"),
            read=None if self._probe.reads_lazily or is_elsewhere else reading,
            many_reads=self._time_many_reads(),
            hit=one_thread.per_sample("read_seconds"),
            batching=one_thread.per_sample("batch_seconds"),
            collate=collating / trials.batch_size,
            usage=usage,
            spans=as_configured.loader._engine.take_spans(),
            notes=self._notes,
        )
        trials.close()
        return findings

    def trial_for(self, setup: Setup, **settings: Any) -> TrialLoader:
        """Returns a warmed-up trial of `setup`. A cache holds the same fraction as it would."""
        trials = self._trials
        settings |= {"threads": setup.threads, "read_ahead": setup.read_ahead}
        if setup.prepared:
            return trials.make_prepared(self._probe.prepared.bytes, **settings)
        if not setup.cache_fraction:
            unread = self._take_unread(0.5) if self._is_cold else None
            trial = trials.make(cold=self._is_cold, over=unread, **settings)
            trial.take(1)
            return trial
        trial = self._cached(setup.cached_steps, setup.cache_fraction, **settings)
        trial.is_cold = self._is_cold
        return trial

    def long_enough(self, fraction: float) -> Duration:
        """Returns that fraction of the budget, or more if reads are slow.

        Concurrent reads tend to finish together, in waves, and a timing must span many waves.
        """
        for_waves = _WAVES * self._probe.read.wait / self._duration.seconds
        return self._duration.times(max(fraction, min(for_waves, _MAX_FOR_WAVES)))

    def _choose_working_set(self) -> float:
        """Takes the batches that load in a short time as the working set.

        Returns the bytes that are read per sample.
        """
        trials = self._trials
        trial = trials.make(**trials.cpu_only())
        deadline = time.monotonic() + self._duration.seconds * _CHOOSING
        taken = 0
        with trial.running() as batches:
            while taken < len(trials.batches):
                next(batches)
                taken += 1
                is_full = trial.loader.stats()["read_bytes"] >= WORKING_SET_BYTES
                if is_full or time.monotonic() > deadline:
                    break
        trial.loader.close()
        trials.working_set = trials.batches[:taken]
        return trial.per_sample("read_bytes")

    def _exceeds_memory(self, sample_bytes: float) -> bool:
        return sample_bytes * self._samples > self._free_memory

    def _take_unread(self, fraction: float) -> list[list[int]] | None:
        """Takes that fraction of a Python dataset's unread batches, or None if there are none."""
        if not self._unread:
            return None
        first = int(len(self._unread) * (1 - fraction))
        self._unread, taken = self._unread[:first], self._unread[first:]
        return taken

    def _run_probe(self) -> Probe:
        batches = (self._take_unread(0.01) if self._is_cold else None) or self._trials.working_set
        indices = list(dict.fromkeys(index for batch in batches for index in batch))
        self.indices = indices[:: max(len(indices) // _PROBED_SAMPLES, 1)][:_PROBED_SAMPLES]
        with cold_reads(self._is_cold):
            return Probe(self._loader, self.indices, self._duration.seconds * _PROBING)

    def _read_setup(self) -> Setup:
        settings = self._loader._settings
        cached_steps = self._loader._engine.cached_steps()
        budget = cache_bytes(settings["cache"])
        whole = max(self._probe.bytes[cached_steps] * self._samples, 1)
        places = place_names(self._loader)[self._probe.steps_done :]
        is_tail = (
            "cuda" in places
            and self._probe.boundaries()[places.index("cuda")].host_seconds_with_gpu is not None
        )
        on_ray = ray_place(self._loader)
        return Setup(
            threads=self._trials.threads,
            cores=_core.default_threads(),
            read_ahead=settings["read_ahead"],
            cache_fraction=min(budget / whole, 1),
            cached_steps=cached_steps,
            gpu_from=places.index("cuda") if is_tail else None,
            workers=int(on_ray.workers) * on_ray.cpus if on_ray else 0,
        )

    def _cached(self, steps: int, fraction: float = 1, **settings: Any) -> TrialLoader:
        after = self._probe.steps_done + steps if steps else None
        return self._trials.make_cached(after, self._probe.bytes[steps], fraction, **settings)

    def _time_interleaved(self, runs: dict[str, Callable[[], Window]]) -> dict[str, Window]:
        """Times the runs in rounds, so that changes in the machine's speed affect all alike."""
        windows: dict[str, list[Window]] = {name: [] for name in runs}
        for _ in range(_ROUNDS if self._duration.steps is None else _ROUNDS_OF_FIXED_STEPS):
            start = time.monotonic()
            for name, run in runs.items():
                windows[name].append(run())
            now = time.monotonic()
            if self._duration.steps is None and now + (now - start) / 2 > self._deadline:
                break
        return {name: average_of(found) for name, found in windows.items()}

    def _time_cold(self) -> Window:
        trial = self._trials.make(cold=True, over=self._take_unread(0.5))
        before = machine.bytes_read_from_disks()
        window = trial.time(self.long_enough(_COLD), self._step)
        from_disks = (machine.bytes_read_from_disks() or 0) - (before or 0)
        if self._is_python:
            self._notes.append(
                'A Python dataset\'s files cannot be seen: "from cold storage" may have been warm. '
                "If they are more than memory holds, profile with cold=True."
            )
        elif before is not None and from_disks < trial.loader.stats()["read_bytes"] / 2:
            self._notes.append(
                '"From cold storage" read little from a local disk: the data is remote, in memory, '
                "or was only just written."
            )
        return window

    def _time_many_reads(self) -> float | None:
        """Returns the storage's seconds per sample with many reads in flight, if that matters."""
        read = self._probe.read
        if self._probe.reads_lazily or (not self._is_python and read.wait < read.cpu / 2):
            return None
        if self._placement.datasets:
            return None  # Each worker process reads one sample at a time.
        if not self._is_thread_safe:
            self._notes.append(
                "Your dataset is not declared thread_safe, so it was never called concurrently, "
                "and predictions take it that it never is."
            )
            return read.seconds
        read_ahead = max(self._setup.read_ahead or 0, MANY_READS if self._is_python else 0) or None
        settings = self._trials.cpu_only() | {"ops": [declared.Drop(self._probe.fields)]}
        unread = self._take_unread(1) if self._is_cold else None
        trial = self._trials.make(
            cold=self._is_cold, over=unread, read_ahead=read_ahead, **settings
        )
        return trial.time(Duration(self.long_enough(_READING).seconds)).seconds

    def _add_notes(self, as_configured: TrialLoader) -> None:
        stats = as_configured.loader.stats()
        if self._setup.workers and not stats["remote_samples"]:
            self._notes.append(
                "No Ray worker served the profile. Give Ray a pool=, so that it can use the "
                "loader's own."
            )
        if stats["index_misses"] > stats["samples"] / 2:
            self._notes.append("Most images had no index yet, so later epochs may be faster.")
        if self._trials.has_other_sizes:
            self._notes.append(f"Only the batches of {self._trials.batch_size} samples were timed.")


def cache_bytes(cache: Cache | dict[str, object] | None) -> int:
    """Returns a cache's total size. A loader that was built from a spec has its cache as a dict."""
    sizes = vars(cache) if isinstance(cache, Cache) else cache or {}
    return sum(checks.size(sizes.get(tier) or 0, f"Cache: {tier}") for tier in ("memory", "disk"))
