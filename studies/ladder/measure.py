"""Climbs the ladder for one pipeline: sets the step, starts each rung, and has them take turns."""

import contextlib
import json
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import feedline as fl
from benchmarks.harness import comparison as race
from benchmarks.harness.process import Contestant, Turn
from benchmarks.peers.environments import PEERS
from studies.ladder.cases import CASES, make_loader, open_source
from studies.ladder.tables import QUOTED_SECONDS

Setup = dict[str, Any]

_CONTESTANT = "studies.ladder.trainer"
_TRIAL_ROUNDS = 3
# Each loader's baseline, and the changes to it that tuning tries. For tf.data, 0 is automatic.
_BASELINES = {"feedline": {"threads": 1}, "tf": {"threads": 0}, "dali": {"threads": 1}}
_TUNINGS = {
    "feedline": [{"threads": 2}, {"prefetch": 8}, {"cache": "2GB"}],
    "tf": [{"threads": 1}, {"threads": 2}],
    "dali": [{"threads": 2}],
}
# Longer than a loader on Ray looks ahead.
_LOOK_AHEAD_SECONDS = 1.0


class OnRay:
    """Takes turns in this process, since stopping the trainer would not stop its worker."""

    def __init__(self, loader: fl.Loader, step_seconds: float) -> None:
        self.version = fl.__version__
        self._loader, self._batches = loader, loader.repeat()
        self._step_seconds = step_seconds
        next(self._batches)
        self.take_turn(0.1)

    def take_turn(self, seconds: float) -> Turn:
        self._rate(_LOOK_AHEAD_SECONDS, 0)  # Uses up what was made off the clock.
        rate = self._rate(seconds, self._step_seconds)
        time.sleep(_LOOK_AHEAD_SECONDS)  # Until it has stopped prefetching.
        return Turn(rate, images_per_cpu_second=0, memory_mb=0)

    def remote_share(self) -> float:
        stats = self._loader.stats()
        return stats["remote_samples"] / stats["samples"]

    def _rate(self, seconds: float, step_seconds: float) -> float:
        count, start = 0, time.perf_counter()
        while time.perf_counter() - start < seconds:
            count += len(next(self._batches)["index"])
            time.sleep(step_seconds)
        return count / (time.perf_counter() - start)


class Ladder:
    def __init__(self, job: Namespace, options: Namespace, running: contextlib.ExitStack) -> None:
        self._job, self._options, self._running = job, options, running
        self._rungs: dict[tuple[str, str], tuple[Setup, Any]] = {}
        self.step_seconds = 0.0

    def choose_step(self) -> None:
        """So that the baseline takes as many times the ideal as in the followed study."""
        flat_out = self._start("feedline", _BASELINES["feedline"])
        turns = [flat_out.take_turn(self._options.seconds) for _ in range(self._options.rounds)]
        stall = QUOTED_SECONDS[0] / QUOTED_SECONDS[-1]
        self.step_seconds = self._job.batch_size / race.median_rate(turns) / stall

    def add_local_rungs(self, loader: str) -> Setup:
        """Returns the tuned set-up."""
        setup = _BASELINES[loader]
        contestant = self._add(loader, "baseline", setup)
        if loader != "dali":  # Whose only cache is on the GPU.
            setup = setup | {"prepared": True}
            contestant = self._add(loader, "prepared", setup)
        field = {json.dumps(setup): contestant}
        for change in _TUNINGS[loader]:
            field[json.dumps(setup | change)] = self._start(loader, setup | change)
        turns = race.take_turns(field, _TRIAL_ROUNDS, self._options.seconds / 2)
        rates = {tried: race.median_rate(taken) for tried, taken in turns.items()}
        for tried, rate in rates.items():
            print(f"  trial: {loader} {tried}: {rate:,.0f}", file=sys.stderr)
        best = max(rates, key=rates.__getitem__)
        self._rungs[loader, "tuned"] = json.loads(best), field[best]
        return json.loads(best)

    def add_feedline(self) -> Setup:
        """Returns the tuned set-up."""
        options = self._options
        tuned = self.add_local_rungs("feedline")
        # These have a look-ahead and threads of their own.
        stored = {key: tuned[key] for key in ("prepared", "cache") if key in tuned}
        if options.gpu:
            self._add("feedline", "gpu", stored | {"on_gpu": True})
        if options.ray_address:
            workers = fl.Ray(1, address=options.ray_address, fallback=False)
            loader = self._running.enter_context(make_loader(self._job, workers=workers, **stored))
            self._rungs["feedline", "remote"] = stored, OnRay(loader, self.step_seconds)
        if len(options.cores) > 1:
            self._add("feedline", "two cores", stored | {"threads": 2}, options.cores)
        self._add("none", "ideal", {})
        return tuned

    def add_peer(self, loader: str) -> None:
        tuned = self.add_local_rungs(loader)
        if loader == "tf" and self._options.ray_address:
            self._add(loader, "remote", tuned | {"worker_core": self._options.cores[1]})

    def race(self) -> list[dict[str, Any]]:
        field = {key: contestant for key, (_, contestant) in self._rungs.items()}
        turns = race.take_turns(field, self._options.rounds, self._options.seconds)
        return [
            {
                "loader": loader,
                "rung": rung,
                "version": rival.version,
                "setup": setup,
                "rates": [turn.images_per_second for turn in turns[loader, rung]],
                "remote_share": rival.remote_share() if isinstance(rival, OnRay) else None,
            }
            for (loader, rung), (setup, rival) in self._rungs.items()
        ]

    def _add(self, loader: str, rung: str, setup: Setup, cores: Any = None) -> Contestant:
        contestant = self._start(loader, setup, cores)
        self._rungs[loader, rung] = setup, contestant
        return contestant

    def _start(self, loader: str, setup: Setup, cores: Any = None) -> Contestant:
        python = PEERS[loader].install(self._options.peers_dir) if loader in PEERS else None
        job = vars(self._job) | {
            "loader": loader,
            "setup": setup,
            "step_seconds": self.step_seconds,
            "cores": cores or self._options.cores[:1],
        }
        contestant = Contestant(python or Path(sys.executable), _CONTESTANT, job)
        return self._running.enter_context(contextlib.closing(contestant))


def prepare_job(pipeline: str, path: Path, scratch: str) -> Namespace:
    """Prepares the prefix, and runs an epoch, which fills the JPEG index and the page cache."""
    case = CASES[pipeline]
    job = Namespace(
        pipeline=pipeline,
        path=str(path),
        prepared_path=f"{scratch}/prepared-{pipeline}",
        scratch=scratch,
        batch_size=case.batch_size,
        peer_scripts=case.peer_scripts,
    )
    fl.prepare(open_source(job), case.ops, job.prepared_path)
    with fl.Loader(open_source(job), case.ops, batch_size=case.batch_size) as loader:
        sum(1 for _ in loader)
    return job


def profile_baseline(job: Namespace, step: Callable[[Any], object], seconds: float) -> Any:
    with make_loader(job) as loader:
        return fl.profile(loader, step, seconds=seconds)


def findings(report: Any) -> dict[str, Any]:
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


def climb(job: Namespace, options: Namespace) -> dict[str, Any]:
    case = CASES[job.pipeline]
    with contextlib.ExitStack() as running:
        ladder = Ladder(job, options, running)
        ladder.choose_step()
        step_seconds = ladder.step_seconds
        report = profile_baseline(job, lambda _: time.sleep(step_seconds), options.profile_seconds)
        tuned = ladder.add_feedline()
        for loader in options.peers:
            ladder.add_peer(loader)
        rows = ladder.race()
    # Prefetching hides bursts, and changes no rate in the model.
    changes = {key: value for key, value in tuned.items() if key != "prefetch"}
    return {
        "title": case.title,
        "batch_size": job.batch_size,
        "step_seconds": step_seconds,
        "profile": findings(report),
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
