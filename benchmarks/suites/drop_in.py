"""Measures what changing PyTorch's DataLoader to feedline's gains, with the same arguments.

It needs the packages of `./run test --all`.
"""

import argparse
import contextlib
import statistics
import tempfile
from pathlib import Path

from benchmarks.harness.comparison import Candidate, Comparison
from benchmarks.harness.process import median_rate, rates
from benchmarks.harness.rounds import ratios
from benchmarks.harness.system import CORES, exit_on_sigterm, index_jpegs
from benchmarks.harness.tables import markdown_table, median_and_range

CASES = {
    "folder": "torchvision's ImageFolder",
    "unindexed": "the same, without a JPEG index",
    "worker_init_fn": "the same, with a worker_init_fn",
    "accelerate": "the same, after accelerator.prepare",
    "trainer": "fl.Dataset under Trainer",
    "datasets": "a Hugging Face dataset, with_transform",
    "pillow": "a dataset that decodes with Pillow",
    "advised": "the same, after explain()'s advice",
    "cifar": "torchvision's CIFAR10",
    "opaque": "photos, with a transform of the user's own",
    "small": "rows of 16 floats",
}
_PIPELINES = {"cifar": "records", "small": "arrays"}
_VARIABLES = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


def measure(case: str, options: argparse.Namespace, scratch: str) -> list[str]:
    job = {
        "case": case,
        "pipeline": _PIPELINES.get(case, "train"),
        "path": str(options.photos),
        "batch_size": 256 if case in _PIPELINES else 64,
        "scratch": scratch,
    }
    variables = _VARIABLES | {"FEEDLINE_CACHE_DIR": scratch}
    if case == "unindexed":
        variables["FEEDLINE_INDEX_BUDGET"] = "0"
    with contextlib.closing(Comparison(job, variables)) as comparison:
        setups = [{"feedline": False, "workers": count} for count in options.workers]
        comparison.add(Candidate("torch", "drop_in", setups))
        best = comparison.setup_of("torch")
        comparison.add(Candidate("feedline", "drop_in", [best | {"feedline": True}]))
        turns = comparison.run(options.rounds, options.seconds)
    ours, theirs = turns["feedline"], turns["torch"]
    cpu = statistics.median(ratios(*([turn.cpu_rate for turn in t] for t in (ours, theirs))))
    figures = [f"{median_rate(each):,.0f}" for each in (theirs, ours)]
    ratio = median_and_range(ratios(rates(ours), rates(theirs)))
    return [CASES[case], str(best["workers"]), *figures, ratio, f"{cpu:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--photos", type=Path, required=True, help="JPEGs in class folders")
    add("--cases", nargs="+", choices=CASES, default=list(CASES))
    add("--workers", nargs="+", type=int, default=[0, CORES, CORES + 1], help="those to try")
    add("--rounds", type=int, default=7)
    add("--seconds", type=float, default=3.0, help="the length of a turn")
    options = parser.parse_args()
    exit_on_sigterm()
    with tempfile.TemporaryDirectory() as scratch:
        index_jpegs(options.photos, scratch)
        rows = [measure(case, options, scratch) for case in options.cases]
    headings = ["dataset", "num_workers", "PyTorch", "feedline", "ratio (range)", "per CPU second"]
    print(markdown_table(headings, rows))


if __name__ == "__main__":
    main()
