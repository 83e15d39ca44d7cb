"""Checks the profiler, its predictions and the planner against plain training loops."""

import argparse
import functools
import itertools
import os
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import feedline as fl
from benchmarks.harness.rounds import run_loop
from benchmarks.suites.diagnosis_cases import TYPICAL, Case, make_cases

_SECONDS = 0.8
_LONG_SECONDS = 6
_OPTIONS_TRIED = 3

# A function that makes the loader, and the length of the step in milliseconds.
Setup = tuple[Callable[[], fl.Loader], float]


def rate_of(
    make_loader: Callable[[], fl.Loader], step_ms: float, length: float = _SECONDS
) -> float:
    """Returns a new loader's samples a second, once any cache is full, without the profiler."""
    with make_loader() as loader:
        batches = loader.repeat()
        warm_up = len(loader) if "cache:" in loader.explain() else 0
        for _ in itertools.islice(batches, warm_up):
            pass
        run_loop(batches, _SECONDS / 3, step_ms / 1000)
        count, elapsed = run_loop(batches, length, step_ms / 1000)
        return count * loader.batch_size / elapsed


def ideal_rate(case: Case) -> float:
    start = time.perf_counter()
    for _ in range(10):
        time.sleep(case.step_ms / 1000)
    return 10 * case.loader.batch_size / (time.perf_counter() - start)


def set_up(case: Case, change: dict[str, Any], folder: Path) -> Setup:
    settings = dict(change)
    step_ms = case.step_ms / settings.pop("gpu_speedup", 1)
    if settings.pop("prepared", False):
        settings["source"] = fl.prepare(case.loader.dataset, case.loader.ops, folder / "prepared")
    return functools.partial(case.loader.replace, **settings), step_ms


def describe(change: dict[str, Any]) -> str:
    def brief(value: Any) -> Any:
        return f"{value.memory}/{value.after}" if isinstance(value, fl.Cache) else value

    return ", ".join(f"{key}={brief(value)}" for key, value in change.items())


def check_limits(cases: list[Case], rounds: int) -> None:
    """Checks each profile against the plain loops before and after it, since speed drifts."""
    for case in (case for case in cases if case.name in TYPICAL):
        ideal = ideal_rate(case)

        def stall(case: Case = case, ideal: float = ideal) -> float:
            return max(1 - rate_of(case.loader.replace, case.step_ms, _LONG_SECONDS) / ideal, 0)

        after = stall()
        for _ in range(rounds):
            start = time.perf_counter()
            report = fl.profile(case.loader, step_ms=case.step_ms)
            seconds = time.perf_counter() - start
            before, after = after, stall()
            error = 100 * (report.stall_fraction - (before + after) / 2)
            print(
                f"{case.name}, built as {case.limit}: {report.bottleneck} in {seconds:.0f} s, a "
                f"stall of {report.stall_fraction:.1%} between loops of {before:.1%} and "
                f"{after:.1%}: {error:+.1f} points",
                flush=True,
            )


def try_setups(case: Case, rounds: int, folder: Path) -> dict[str, Any]:
    """Measures each change and the planner's best options, and compares with the predictions."""
    setups = [set_up(case, change, folder) for change in ({}, *case.changes)]
    os.sync()
    turns = [[rate_of(*setup) for setup in setups]]
    plan = fl.plan(case.loader, None, fl.Resources(folder=folder), step_ms=case.step_ms)
    options = plan.options[:_OPTIONS_TRIED]
    setups += [(option.apply, case.step_ms) for option in options]
    for option in options:
        option.apply().close()
    os.sync()
    turns += [[rate_of(*setup) for setup in setups] for _ in range(rounds - 1)]
    rates = [
        statistics.mean(turn[number] for turn in turns if number < len(turn))
        for number in range(len(setups))
    ]

    print(f"\n{case.name}, built as {case.limit}: {plan.profile.bottleneck}")
    errors = []
    for change, rate in zip(case.changes, rates[1:], strict=False):
        predicted = plan.profile.predict(**change)
        errors.append(predicted / rate - 1)
        print(f"  {describe(change):<42}{predicted:>9,.0f} for {rate:>9,.0f}: {errors[-1]:+.1%}")
    # The planner cannot make the step faster, so set-ups that do are left out.
    comparable = [
        rate for rate, setup in zip(rates, setups, strict=True) if setup[1] == case.step_ms
    ]
    chosen = rates[-len(options)] / max(comparable)
    print(f"  the planner's {plan.best.name}: {chosen:.1%} of the best measured", flush=True)
    return {
        "is_right": plan.profile.bottleneck == case.limit,
        "errors": errors,
        "chosen": chosen,
        "drifts": [last / first - 1 for first, last in zip(turns[0], turns[-1], strict=False)],
    }


def check_predictions(cases: list[Case], rounds: int) -> None:
    results = []
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            results.append(try_setups(case, rounds, Path(folder)))
    right = sum(result["is_right"] for result in results)
    print(f"\nThe limit was right in {right} of {len(results)} cases.")
    for key, title in [("errors", "predictions"), ("drifts", "repeats of a plain loop")]:
        sizes = [abs(error) for result in results for error in result[key]]
        print(
            f"{len(sizes)} {title} were off by a median of {statistics.median(sizes):.1%}, and "
            f"{max(sizes):.1%} at worst."
        )
    least = min(result["chosen"] for result in results)
    print(f"The planner's first choice had {least:.1%} of the best rate, or more.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", help="a folder of class folders")
    parser.add_argument("records", help="a TFRecord of 32 x 32 x 3 raw images")
    parser.add_argument("--rounds", type=int, default=3, choices=range(2, 10))
    parser.add_argument("--only", help="run only the cases whose name contains this")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "prepare: the data will grow")
    with tempfile.TemporaryDirectory() as sounds:
        every = make_cases(arguments.photos, arguments.records, Path(sounds))
        if not (cases := [case for case in every if (arguments.only or "") in case.name]):
            sys.exit(f"No case's name has {arguments.only}")
        for case in cases:
            with case.loader:
                sum(1 for _ in case.loader)  # One epoch fills the JPEG index.
        check_limits(cases, arguments.rounds)
        check_predictions(cases, arguments.rounds)


if __name__ == "__main__":
    main()
