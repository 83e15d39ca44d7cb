"""Measures pipelines with heavy augmentation beside the peers that can run them."""

import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.harness import comparison as race
from benchmarks.harness.process import Contestant
from benchmarks.peers.environments import PEERS

CORES = len(os.sched_getaffinity(0))
RECORD_SETUPS = {
    "dali": [{"threads": n} for n in (CORES, CORES + 1)],
    "tf": [{"threads": n} for n in (CORES, 2 * CORES, 0)],  # 0: automatic.
}
PHOTO_SETUPS = {
    "torch": [
        {"threads": n, "pillow": pillow} for n in (CORES, CORES + 1) for pillow in (True, False)
    ]
}
SSD_SETUPS = {key: [{"threads": n} for n in (CORES, CORES + 1)] for key in ("dali", "torch")}
BATCH_SIZES = {"ssd": 32, "records": 1024, "randaugment": 64, "dino": 16}


def compare(options: argparse.Namespace, pipeline: str) -> list[dict[str, Any]]:
    # A single warp for the rotation and the zoom gives other pixels, so it is a race of its own.
    one_warp = pipeline == "records, one warp"
    pipeline = "records" if one_warp else pipeline
    kind, tried = ("records", RECORD_SETUPS) if pipeline == "records" else ("recipes", PHOTO_SETUPS)
    if pipeline == "ssd":
        kind, tried = "ssd", SSD_SETUPS
    with contextlib.ExitStack() as running:
        scratch = running.enter_context(tempfile.TemporaryDirectory())
        job = {
            "path": str(options.records if pipeline == "records" else options.photos),
            "coco": options.coco,
            "pipeline": pipeline,
            "batch_size": BATCH_SIZES[pipeline],
            "scratch": scratch,
            "one_warp": one_warp,
        }
        ours = Contestant(
            Path(sys.executable), "recipes_feedline", job, {"FEEDLINE_CACHE_DIR": scratch}
        )
        field = {"feedline": running.enter_context(contextlib.closing(ours))}
        setups = {}
        for key, choices in tried.items():
            peer = PEERS[key]
            script = peer.script.replace("images", kind)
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
    parser.add_argument("--coco", nargs=2, metavar=("IMAGES", "ANNOTATIONS"), help="for SSD-300")
    race.add_arguments(parser)
    options = parser.parse_args()
    pipelines = ["records", "records, one warp"] if options.records else []
    pipelines += ["randaugment", "dino"] if options.photos else []
    pipelines += ["ssd"] if options.coco else []
    if not pipelines:
        parser.error("give --records, --photos or --coco")
    race.report({pipeline: compare(options, pipeline) for pipeline in pipelines}, options)


if __name__ == "__main__":
    main()
