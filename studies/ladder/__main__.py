"""Measures what each remedy does for a loader that stalls a training step of fixed length.

The trainer has one core, and a remote worker has another. The stage with the worker needs root,
because it runs in network namespaces that have no route out. README.md explains the method.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import feedline as fl
from benchmarks.harness.environments import DEFAULT_PEERS_FOLDER, peer_python
from benchmarks.harness.servers import ray_cluster
from benchmarks.harness.system import CHECKOUT, exit_on_sigterm, processor_name
from feedline import _core
from studies.ladder import measure, plot, tables

_KEPT_VARIABLES = {"CUDA_VISIBLE_DEVICES", "TMPDIR"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--records", type=Path, help='a TFRecord of raw 32x32x3 "image"s and "label"s')
    add("--photos", type=Path, help="a few hundred JPEGs in class folders")
    add("--peers", nargs="*", choices=["tf", "dali"], default=["tf", "dali"])
    add("--peers-dir", type=Path, default=DEFAULT_PEERS_FOLDER)
    add(
        "--without-remote",
        action="store_true",
        help="model the remote worker instead of measuring it",
    )
    add("--without-resnet", action="store_true", help="skip the run with a real training step")
    add("--rounds", type=int, default=7)
    add("--seconds", type=float, default=0.7, help="the length of a turn")
    add("--profile-seconds", type=float, default=6.0)
    add("--output", type=Path, default=CHECKOUT / "build/ladder", help="the folder for the results")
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


def restart_isolated(options: argparse.Namespace) -> int:
    if problem := ray_cluster.why_not_isolated() if len(options.cores) > 1 else "there is one core":
        sys.exit(f"The remote worker cannot run ({problem}). Pass --without-remote.")
    for peer in options.peers:  # Installing needs the network, which the new process lacks.
        peer_python(peer, options.peers_dir)
    kept = {name: os.environ[name] for name in os.environ.keys() & _KEPT_VARIABLES}
    return ray_cluster.run_isolated([sys.executable, *sys.orig_argv[1:]], **kept)


def measure_all(options: argparse.Namespace, scratch: str) -> dict[str, Any]:
    os.environ["FEEDLINE_CACHE_DIR"] = f"{scratch}/cache"
    options.gpu, options.ray_address = find_gpu(), None
    os.sched_setaffinity(0, options.cores[:1])
    # Ray starts first, so that it is idle by the time that the length of the step is chosen.
    if not options.without_remote:
        ray_cluster.Node(0, cpus=0, core=options.cores[0]).wait()
        ray_cluster.Node(1, cpus=1, core=options.cores[1]).wait()
        options.ray_address = ray_cluster.ADDRESS
    jobs = {
        pipeline: measure.prepare_job(pipeline, path, scratch)
        for pipeline, path in paths(options).items()
    }
    with_resnet = None
    if options.photos and not options.without_resnet:
        from studies.ladder import resnet  # Only this needs PyTorch.

        print("ResNet-18", file=sys.stderr)
        with_resnet = resnet.measure_ladder(jobs["train"], options)
    ladders = []
    for job in jobs.values():
        print(job.path, file=sys.stderr)
        ladders.append(measure.measure_ladder(job, options))
    return {
        "processor": processor_name(),
        "gpu": options.gpu,
        "ladders": ladders,
        "resnet": with_resnet,
    }


def main() -> None:
    options = parse_arguments()
    figures = options.output / "ladder.json"
    if not options.redraw:
        if not options.without_remote and not os.environ.get("FEEDLINE_ISOLATED"):
            sys.exit(restart_isolated(options))
        exit_on_sigterm()
        options.output.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            figures.write_text(json.dumps(measure_all(options, scratch), indent=2))
    results = json.loads(figures.read_text())
    text = tables.markdown(results)
    print(text, end="")
    (options.output / "ladder.md").write_text(text)
    plot.draw(results, options.output / "ladder.svg")


if __name__ == "__main__":
    main()
