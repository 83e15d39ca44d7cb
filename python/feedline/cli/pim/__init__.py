"""Report which steps are worth running on UPMEM DPUs. It needs no hardware."""

import argparse
import contextlib
import statistics
import tempfile
from pathlib import Path
from typing import Any

import feedline as fl
from feedline import _core
from feedline._progress import progress
from feedline.cli.common import Report, positive
from feedline.cli.pim import model, plot, text
from feedline.cli.pim.cases import CASES, Case, Inputs
from feedline.cli.pim.dali_client import Dali, find_dali
from feedline.sources._datasets import as_source

_TURN_SECONDS = 0.1
_PLACE = fl.Pim(simulate=True, approximate=True)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    report = actions.add_parser("report", help=__doc__, description=__doc__)
    add = report.add_argument
    add(
        "folder",
        metavar="FOLDER",
        nargs="?",
        help="JPEGs; default: a few made on the spot. Audio is always made up",
    )
    add("--coco", nargs=2, metavar=("IMAGES", "FILE"), help="default: made-up boxes on FOLDER")
    add("--samples", type=positive, default=48, metavar="N", help="to simulate (default: 48)")
    add("--turns", type=positive, default=5, metavar="N", help="of each timing (default: 5)")
    add("--cores", type=positive, default=32, metavar="N", help="the host's (default: 32)")
    add(
        "--only",
        type=_case_names,
        default=list(CASES),
        metavar="CASES",
        help=f"some of {', '.join(CASES)}, with commas between",
    )
    add("--dali", metavar="PYTHON", help="an interpreter that has DALI; default: this one")
    add("--plot", metavar="FILE", help="also draw the result, as .png, .svg or .pdf")
    # The parser of `pim` has --json too, and a default here would overwrite its value.
    add("--json", action="store_true", default=argparse.SUPPRESS, help="print the result as JSON")


def _case_names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if not set(names) <= set(CASES):
        raise argparse.ArgumentTypeError(f"must be some of {', '.join(CASES)}, got {text!r}")
    return [name for name in CASES if name in names]


def execute(arguments: argparse.Namespace) -> Report:
    if arguments.plot is not None:
        plot.check(arguments.plot)
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="feedline-pim-")))
        python = arguments.dali or find_dali()
        dali = stack.enter_context(contextlib.closing(Dali(python, scratch))) if python else None
        inputs = Inputs(arguments.folder, arguments.coco, arguments.samples, scratch)
        rows = []
        with progress("Simulating and timing", len(arguments.only)) as advance:
            for name in arguments.only:
                rows.append(_run_case(name, CASES[name], inputs, dali, arguments))
                advance(1)
    facts = {
        "folder": arguments.folder,
        "made_up": inputs.made_up,
        "cores": arguments.cores,
        "dali": dali.version if dali else None,
        "cases": rows,
    }
    if arguments.plot is not None:
        plot.draw(facts, arguments.plot)
    return Report(facts, text.describe(facts))


def _run_case(
    name: str, case: Case, inputs: Inputs, dali: Dali | None, arguments: argparse.Namespace
) -> dict[str, Any]:
    samples = case.samples(inputs)
    ops = [*case.before, fl.On(_PLACE, case.on_dpus), *case.after]
    source = as_source(samples, "pim report")
    trial = _core.PimTrial(source._native, [op._native for op in ops], isinstance(samples, list))
    simulated = trial.simulate()
    # If DPUs ran under half of the samples, a figure would mostly describe the CPU.
    on_dpus = 2 * simulated["offloaded"] >= len(samples)
    no_dali = dali.prepare(name, samples) if dali else "not installed"

    turns = []
    for _ in range(1 + arguments.turns):
        turn = {"cpu": trial.time_cpu(_TURN_SECONDS)}
        if dali and not no_dali:
            turn["dali"] = dali.time(_TURN_SECONDS)
        turns.append(turn | (trial.replay_round() if on_dpus else {}))
    # The first turn is a warm-up, and is not counted.
    seconds = {key: statistics.median(turn[key] for turn in turns[1:]) for key in turns[0]}

    stages = {stage: seconds[stage] for stage in ("before", "packing", "after") if on_dpus}
    measured = {
        "cpu_samples_per_core_second": 1 / seconds["cpu"],
        "dali_samples_per_core_second": None if no_dali else 1 / seconds["dali"],
        "host_seconds": sum(stages.values()) if on_dpus else None,
        "host_seconds_by_stage": stages or None,
        "largest_error": simulated["largest_error"] if on_dpus else None,
    }
    modelled = None
    if on_dpus:
        replayed = trial.model(model.RANKS)
        modelled = model.estimate(simulated | replayed, measured, case.error, arguments.cores)
    return {
        "name": name,
        "title": case.title,
        "ops": list(map(repr, ops)),
        "samples": len(samples),
        "left_to_cpu": len(samples) - simulated["offloaded"],
        "no_dali": no_dali,
        "measured": measured,
        "modelled": modelled,
    }
