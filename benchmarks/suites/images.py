"""Measures feedline beside DALI, tf.data and torchvision, on the same files and cores."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.harness import comparison as race
from benchmarks.harness.process import Contestant
from benchmarks.peers.environments import IMAGE_PEERS, PEERS


def enter_feedline(
    job: dict[str, Any], cores: int, dct_scaling: bool, running: contextlib.ExitStack
) -> dict[str, Contestant]:
    scratch = running.enter_context(tempfile.TemporaryDirectory())
    variables = {"FEEDLINE_CACHE_DIR": scratch}
    index = [sys.executable, "-m", "feedline", "index", job["folder"]]
    subprocess.run(index, env=os.environ | variables, stdout=sys.stderr, check=True)
    entries: dict[str, dict[str, Any]] = {
        "feedline": {},
        "feedline, 1 thread": {"threads": 1},
        "feedline, first epoch": {"first_epoch": True},
    }
    if dct_scaling:
        entries["feedline, DCT scaling"] = {"dct_scaling": True}
    usual = job | {"threads": cores, "first_epoch": False, "dct_scaling": False, "scratch": scratch}
    field = {}
    for name, changes in entries.items():
        contestant = Contestant(Path(sys.executable), "images_feedline", usual | changes, variables)
        field[name] = running.enter_context(contextlib.closing(contestant))
    return field


def compare(options: argparse.Namespace, pipeline: str) -> list[dict[str, Any]]:
    cores = len(os.sched_getaffinity(0))
    job = {"folder": str(options.folder), "pipeline": pipeline, "batch_size": options.batch_size}
    earlier = json.loads(options.setups.read_text()).get(pipeline, []) if options.setups else []
    setups = {}
    with contextlib.ExitStack() as running:
        field = enter_feedline(job, cores, options.dct_scaling, running)
        for peer in (PEERS[key] for key in options.peers):
            python = peer.install(options.peers_dir)
            chosen = [json.loads(row["setup"]) for row in earlier if row["loader"] == peer.name]
            choices = chosen or peer.setups(pipeline, cores)
            setups[peer.name], field[peer.name] = race.best_setup(
                peer.name, python, peer.script, job, choices, running
            )
        return race.race(field, setups, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="JPEGs in class folders")
    parser.add_argument(
        "--pipelines", nargs="+", choices=["train", "val"], default=["train", "val"]
    )
    parser.add_argument("--peers", nargs="*", choices=IMAGE_PEERS, default=IMAGE_PEERS)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--dct-scaling", action="store_true", help="time that approximation too")
    parser.add_argument("--setups", type=Path, help="skip the trials: use this --json result's")
    race.add_arguments(parser)
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")

    race.report({pipeline: compare(options, pipeline) for pipeline in options.pipelines}, options)


if __name__ == "__main__":
    main()
