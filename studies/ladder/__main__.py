"""The ladder: what each remedy does for a loader that stalls a fixed training step.

The trainer has one core, and a remote worker another. That rung needs root, as it runs in network
namespaces with no route out. studies/ladder/README.md has the method.
"""

import argparse
import json
import os
import re
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

import feedline as fl
from benchmarks.peers.environments import PEERS
from feedline import _core
from studies.ladder import measure as ladder_rungs
from studies.ladder import plot as ladder_plot
from studies.ladder import tables as ladder_tables
from tests.python.ray_cluster import ADDRESS, Node, run_isolated, why_not_isolated

CHECKOUT = Path(__file__).resolve().parents[2]
_KEPT_VARIABLES = {"CUDA_VISIBLE_DEVICES", "TMPDIR"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--records", type=Path, help='a TFRecord of raw 32x32x3 "image"s and "label"s')
    add("--photos", type=Path, help="a few hundred JPEGs in class folders")
    add("--peers", nargs="*", choices=["tf", "dali"], default=["tf", "dali"])
    add("--peers-dir", type=Path, default=CHECKOUT / "build/peers")
    add("--without-remote", action="store_true", help="only model that rung")
    add("--without-resnet", action="store_true")
    add("--rounds", type=int, default=7)
    add("--seconds", type=float, default=0.7, help="the length of a turn")
    add("--profile-seconds", type=float, default=6.0)
    add("--output", type=Path, default=CHECKOUT / "build/ladder", help="a folder")
    add("--redraw", action="store_true", help="measure nothing, and use the output's ladder.json")
    options = parser.parse_args()
    inputs = [options.output / "ladder.json"] if options.redraw else list(paths(options).values())
    if not inputs:
        parser.error("give --records, --photos or both")
    for path in inputs:
        if not path.exists():
            parser.error(f"{path} does not exist")
    if min(options.rounds, options.seconds, options.profile_seconds) <= 0:
        parser.error("--rounds, --seconds and --profile-seconds must be above 0")
    options.cores = sorted(os.sched_getaffinity(0))[:2]
    return options


def paths(options: argparse.Namespace) -> dict[str, Path]:
    given = {"records": options.records, "train": options.photos}
    return {pipeline: path.resolve() for pipeline, path in given.items() if path}


def find_gpu() -> str | None:
    try:
        return _core.gpu_name(0)
    except fl.Error:
        return None


def processor() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return name[1] if name else "unknown"


def restart_isolated(options: argparse.Namespace) -> int:
    if problem := why_not_isolated() if len(options.cores) > 1 else "there is one core":
        sys.exit(f"The remote worker cannot run ({problem}). Pass --without-remote.")
    for peer in options.peers:  # While there is a network.
        PEERS[peer].install(options.peers_dir)
    kept = {name: os.environ[name] for name in os.environ.keys() & _KEPT_VARIABLES}
    return run_isolated([sys.executable, *sys.orig_argv[1:]], **kept)


def measure(options: argparse.Namespace, scratch: str) -> dict[str, Any]:
    os.environ["FEEDLINE_CACHE_DIR"] = f"{scratch}/cache"
    options.gpu, options.ray_address = find_gpu(), None
    os.sched_setaffinity(0, options.cores[:1])
    if not options.without_remote:  # First, so that Ray has settled when the step is chosen.
        Node(0, cpus=0, core=options.cores[0]).wait()
        Node(1, cpus=1, core=options.cores[1]).wait()
        options.ray_address = ADDRESS
    jobs = {
        pipeline: ladder_rungs.prepare_job(pipeline, path, scratch)
        for pipeline, path in paths(options).items()
    }
    resnet = None
    if options.photos and not options.without_resnet:
        from studies.ladder import resnet as ladder_resnet  # Only this needs PyTorch.

        print("ResNet-18", file=sys.stderr)
        resnet = ladder_resnet.climb(jobs["train"], options)
    ladders = []
    for job in jobs.values():
        print(job.path, file=sys.stderr)
        ladders.append(ladder_rungs.climb(job, options))
    return {"processor": processor(), "gpu": options.gpu, "ladders": ladders, "resnet": resnet}


def main() -> None:
    options = parse_arguments()
    figures = options.output / "ladder.json"
    if not options.redraw:
        if not options.without_remote and not os.environ.get("FEEDLINE_ISOLATED"):
            sys.exit(restart_isolated(options))
        # Stopped contestants would outlive us.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        options.output.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            figures.write_text(json.dumps(measure(options, scratch), indent=2))
    results = json.loads(figures.read_text())
    tables = ladder_tables.markdown(results)
    print(tables, end="")
    (options.output / "ladder.md").write_text(tables)
    ladder_plot.draw(results, options.output / "ladder.svg")


if __name__ == "__main__":
    main()
