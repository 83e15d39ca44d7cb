"""Measures pipelines with heavy augmentation beside the peers that can run them."""

import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import race
from arena import Contestant
from peers import PEERS

CORES = len(os.sched_getaffinity(0))
# `one_warp` joins the flip, the rotation and the zoom, which is less work than feedline is given.
RECORD_SETUPS = {
    "dali": [{"threads": n, "one_warp": one} for n in (CORES, CORES + 1) for one in (False, True)],
    "tf": [{"threads": n, "one_warp": one} for n in (CORES, 0) for one in (False, True)],
}
PHOTO_SETUPS = {
    "torch": [
        {"threads": n, "pillow": pillow} for n in (CORES, CORES + 1) for pillow in (True, False)
    ]
}
BATCH_SIZES = {"records": 1024, "randaugment": 64, "dino": 16}


def compare(options: argparse.Namespace, pipeline: str) -> list[dict[str, Any]]:
    kind, tried = ("records", RECORD_SETUPS) if pipeline == "records" else ("recipes", PHOTO_SETUPS)
    with contextlib.ExitStack() as running:
        scratch = running.enter_context(tempfile.TemporaryDirectory())
        job = {
            "path": str(options.records if pipeline == "records" else options.photos),
            "pipeline": pipeline,
            "batch_size": BATCH_SIZES[pipeline],
            "scratch": scratch,
        }
        ours = Contestant(
            Path(sys.executable), "recipes_feedline.py", job, {"FEEDLINE_CACHE_DIR": scratch}
        )
        field = {"feedline": running.enter_context(contextlib.closing(ours))}
        setups = {}
        for key, choices in tried.items():
            peer = PEERS[key]
            script = peer.script.replace("run", kind)
            setups[peer.name], field[peer.name] = race.best_setup(
                peer.name, peer.install(options.peers_dir), script, job, choices, running
            )
        return race.race(field, setups, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--records", type=Path, help='a TFRecord of raw 32x32x3 "image"s and "label"s'
    )
    parser.add_argument(
        "--photos", type=Path, help="JPEGs in class folders, for RandAugment and DINO"
    )
    race.add_arguments(parser)
    options = parser.parse_args()
    pipelines = ["records"] * bool(options.records) + ["randaugment", "dino"] * bool(options.photos)
    if not pipelines:
        parser.error("give --records, --photos or both")
    race.report({pipeline: compare(options, pipeline) for pipeline in pipelines}, options)


if __name__ == "__main__":
    main()
