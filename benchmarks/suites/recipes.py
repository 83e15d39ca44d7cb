"""Measures pipelines with heavy augmentation beside the peers that can run them."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.harness import suite
from benchmarks.harness.comparison import Row, Setup
from benchmarks.harness.system import CORES

_THREADS = [{"threads": n} for n in (CORES, CORES + 1)]
# The set-ups to try, for each family of modules in `benchmarks.peers` and each peer.
SETUPS: dict[str, dict[str, list[Setup]]] = {
    "records": {
        "dali": _THREADS,
        "tf": [{"threads": n} for n in (CORES, 2 * CORES, 0)],  # 0 is AUTOTUNE.
    },
    "recipes": {"torch": [setup | {"pillow": use} for setup in _THREADS for use in (True, False)]},
    "ssd": {"dali": _THREADS, "torch": _THREADS},
}
BATCH_SIZES = {"ssd": 32, "records": 1024, "randaugment": 64, "dino": 16}


def compare(options: argparse.Namespace, title: str) -> list[Row]:
    # One warp for both the rotation and the zoom gives different pixels, so it has its own table.
    one_warp = title == "records, one warp"
    pipeline = "records" if one_warp else title
    family = pipeline if pipeline in SETUPS else "recipes"
    with tempfile.TemporaryDirectory() as scratch:
        job = {
            "path": str(options.records if pipeline == "records" else options.photos),
            "coco": options.coco,
            "pipeline": pipeline,
            "batch_size": BATCH_SIZES[pipeline],
            "scratch": scratch,
            "one_warp": one_warp,
        }
        return suite.compare_with_peers(job, family, SETUPS[family], options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--records", type=Path, help='a TFRecord of raw 32x32x3 "image"s and "label"s'
    )
    parser.add_argument(
        "--photos", type=Path, help="JPEGs in class folders, for RandAugment and DINO"
    )
    parser.add_argument("--coco", nargs=2, metavar=("IMAGES", "ANNOTATIONS"), help="for SSD-300")
    suite.add_arguments(parser, ["dali", "tf", "torch"])
    options = parser.parse_args()
    pipelines = ["records", "records, one warp"] if options.records else []
    pipelines += ["randaugment", "dino"] if options.photos else []
    pipelines += ["ssd"] if options.coco else []
    if not pipelines:
        parser.error("give --records, --photos or --coco")
    suite.print_results({pipeline: compare(options, pipeline) for pipeline in pipelines}, options)


if __name__ == "__main__":
    main()
