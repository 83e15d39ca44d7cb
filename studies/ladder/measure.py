"""Measures one pipeline: chooses the step's length, starts every stage, and times them in turns."""

import contextlib
import json
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import feedline as fl
from benchmarks.harness.comparison import Setup
from benchmarks.harness.environments import PEERS, peer_python
from benchmarks.harness.process import LoaderProcess, Turn, median_rate, rates
from benchmarks.harness.rounds import interleave, run_loop
from studies.ladder.cases import CASES, make_loader, open_source
from studies.ladder.tables import QUOTED_SECONDS

_TRIAL_ROUNDS = 3
# Each loader's baseline, and the changes that tuning tries. For tf.data, 0 threads is AUTOTUNE.
_BASELINES: dict[str, Setup] = {
    "feedline": {"threads": 1},
    "tf": {"threads": 0},
    "dali": {"threads": 1},
}
_TUNINGS: dict[str, list[Setup]] = {
    "feedline": [{"threads": 2}, {"prefetch": 8}, {"cache": "2GB"}],
    "tf": [{"threads": 1}, {"threads": 2}],
    "dali": [{"threads": 2}],
}
# A loader on Ray prefetches less than this many seconds of work.
_PREFETCH_SECONDS = 1.0


class LoaderOnRay:
    """Takes turns in this process, since pausing a child process would not pause its Ray worker."""

    def __init__(self, loader: fl.Loader, step_seconds: float) -> None:
        self.version = fl.__version__
        self._loader, self._batches = loader, loader.repeat()
        self._step_seconds = step_seconds
        next(self._batches)
        self.take_turn(0.1)

    def take_turn(self, seconds: float) -> Turn:
        run_loop(self._batches, _PREFETCH_SECONDS, 0)  # This uses up what was prefetched.
        count, elapsed = run_loop(self._batches, seconds, self._step_seconds)
        time.sleep(_PREFETCH_SECONDS)  # The loader must stop prefetching before the next turn.
        return Turn(count * self._loader.batch_size, elapsed, cpu_seconds=0, peak_memory_mb=0)

    def remote_fraction(self) -> float:
        stats = self._loader.stats()
        return float(stats["remote_samples"] / stats["samples"])


class Ladder:
    """The running stages of one pipeline. `stack` owns their processes."""

    def __init__(self, job: Namespace, options: Namespace, stack: contextlib.ExitStack) -> None:
        self._job, self._options, self._stack = job, options, stack
        # The keys are (loader, stage).
        self._stages: dict[tuple[str, str], tuple[Setup, LoaderProcess | LoaderOnRay]] = {}
        self.step_seconds = 0.0

    def choose_step(self) -> None:
        """Sets the step so that the baseline stalls as much as that of the original study."""
        no_step = self._start("feedline", _BASELINES["feedline"])
        turns = [no_step.take_turn(self._options.seconds) for _ in range(self._options.rounds)]
        slowdown = QUOTED_SECONDS[0] / QUOTED_SECONDS[-1]
        self.step_seconds = self._job.batch_size / median_rate(turns) / slowdown

    def add_local_stages(self, loader: str) -> Setup:
        """Adds the baseline, prepared and tuned stages, and returns the tuned set-up."""
        setup = _BASELINES[loader]
        process = self._add(loader, "baseline", setup)
        if loader != "dali":  # DALI's only cache is on the GPU.
            setup = setup | {"prepared": True}
            process = self._add(loader, "prepared", setup)
        on_trial = {json.dumps(setup): process}
        for change in _TUNINGS[loader]:
            on_trial[json.dumps(setup | change)] = self._start(loader, setup | change)
        seconds = self._options.seconds / 2
        turns = interleave(on_trial, lambda key: on_trial[key].take_turn(seconds), _TRIAL_ROUNDS)
        for key, taken in turns.items():
            print(f"  trial: {loader} {key}: {median_rate(taken):,.0f}", file=sys.stderr)
        best = max(turns, key=lambda key: median_rate(turns[key]))
        tuned: Setup = json.loads(best)
        self._stages[loader, "tuned"] = tuned, on_trial[best]
        return tuned

    def add_feedline(self) -> Setup:
        """Adds all of feedline's stages, and returns the tuned set-up."""
        options = self._options
        tuned = self.add_local_stages("feedline")
        # The later stages keep only these settings, as they have their own threads and prefetching.
        stored = {key: tuned[key] for key in ("prepared", "cache") if key in tuned}
        if options.gpu:
            self._add("feedline", "gpu", stored | {"on_gpu": True})
        if options.ray_address:
            workers = fl.Ray(1, address=options.ray_address, fallback=False)
            loader = self._stack.enter_context(make_loader(self._job, workers=workers, **stored))
            self._stages["feedline", "remote"] = stored, LoaderOnRay(loader, self.step_seconds)
        if len(options.cores) > 1:
            self._add("feedline", "two cores", stored | {"threads": 2}, options.cores)
        self._add("none", "ideal", {})
        return tuned

    def add_peer(self, loader: str) -> None:
        tuned = self.add_local_stages(loader)
        if loader == "tf" and self._options.ray_address:
            self._add(loader, "remote", tuned | {"worker_core": self._options.cores[1]})

    def run(self) -> list[dict[str, Any]]:
        """Times all the stages in turns, and returns a row for each."""
        stages, options = self._stages, self._options
        turns = interleave(
            stages, lambda key: stages[key][1].take_turn(options.seconds), options.rounds
        )
        return [
            {
                "loader": loader,
                "stage": stage,
                "version": run.version,
                "setup": setup,
                "rates": rates(turns[loader, stage]),
                "remote_fraction": run.remote_fraction() if isinstance(run, LoaderOnRay) else None,
            }
            for (loader, stage), (setup, run) in stages.items()
        ]

    def _add(self, loader: str, stage: str, setup: Setup, cores: Any = None) -> LoaderProcess:
        process = self._start(loader, setup, cores)
        self._stages[loader, stage] = setup, process
        return process

    def _start(self, loader: str, setup: Setup, cores: Any = None) -> LoaderProcess:
        python = peer_python(loader, self._options.peers_dir) if loader in PEERS else sys.executable
        job = vars(self._job) | {
            "loader": loader,
            "setup": setup,
            "step_seconds": self.step_seconds,
            "cores": cores or self._options.cores[:1],
        }
        process = LoaderProcess("studies.ladder.trainer", job, python)
        return self._stack.enter_context(contextlib.closing(process))


def prepare_job(pipeline: str, path: Path, scratch: str) -> Namespace:
    """Prepares the prefix, and runs an epoch, which fills the JPEG index and the page cache."""
    case = CASES[pipeline]
    job = Namespace(
        pipeline=pipeline,
        path=str(path),
        prepared_path=f"{scratch}/prepared-{pipeline}",
        scratch=scratch,
        batch_size=case.batch_size,
        peer_family=case.peer_family,
    )
    fl.prepare(open_source(job), case.ops, job.prepared_path)
    with fl.Loader(open_source(job), case.ops, batch_size=case.batch_size) as loader:
        sum(1 for _ in loader)
    return job


def profile_baseline(job: Namespace, step: Callable[[Any], object], seconds: float) -> Any:
    with make_loader(job) as loader:
        return fl.profile(loader, step, seconds=seconds)


def summarize_profile(report: Any) -> dict[str, Any]:
    costliest = max(report.operators, key=lambda row: row.seconds)
    return {
        "bottleneck": report.bottleneck,
        "stall_fraction": report.stall_fraction,
        "rate": report.rate,
        "ideal_rate": report.ideal_rate,
        "costliest": costliest.name,
        "costliest_seconds": costliest.seconds,
        "text": str(report),
    }


def measure_ladder(job: Namespace, options: Namespace) -> dict[str, Any]:
    case = CASES[job.pipeline]
    with contextlib.ExitStack() as stack:
        ladder = Ladder(job, options, stack)
        ladder.choose_step()
        step_seconds = ladder.step_seconds
        report = profile_baseline(job, lambda _: time.sleep(step_seconds), options.profile_seconds)
        tuned = ladder.add_feedline()
        for loader in options.peers:
            ladder.add_peer(loader)
        rows = ladder.run()
    # `predict` has no `prefetch`, which only smooths out bursts and changes no modelled rate.
    changes = {key: value for key, value in tuned.items() if key != "prefetch"}
    return {
        "title": case.title,
        "batch_size": job.batch_size,
        "step_seconds": step_seconds,
        "profile": summarize_profile(report),
        "rows": rows,
        "predicted": {
            "baseline": report.predict(),
            "prepared": report.predict(prepared=True),
            "tuned": report.predict(**changes),
            "gpu": report.predict(**changes, gpu_from=case.prefix_length),
            "remote": report.predict(**changes, workers=1),
            "two cores": report.predict(**changes | {"threads": 2, "cores": 2}),
        },
    }
