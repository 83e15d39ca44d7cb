"""Measures feedline beside DALI, tf.data and torchvision, on the same JPEGs and the same cores."""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.harness import suite
from benchmarks.harness.comparison import Row, Setup, setups_in
from benchmarks.harness.environments import PEERS
from benchmarks.harness.system import CORES, index_jpegs

PIPELINES = ["train", "val"]


def setups_to_try(peer: str, pipeline: str) -> list[Setup]:
    setups: list[Setup]
    if peer == "tf":
        return [{"threads": threads} for threads in (CORES, 2 * CORES, 0)]  # 0 is AUTOTUNE.
    if peer == "dali":
        setups = [{"threads": threads} for threads in (CORES, CORES + 1)]
    else:
        setups = [
            {"threads": threads, "normalize_batch": batched}
            for threads, batched in ((CORES, True), (CORES, False), (CORES + 1, False))
        ]
    if pipeline == "train":
        return setups
    # `crop_first` swaps Resize and CenterCrop, which is faster and gives similar pixels.
    return [setup | {"crop_first": first} for setup in setups for first in (True, False)]


def compare(options: argparse.Namespace, pipeline: str) -> list[Row]:
    earlier = json.loads(options.setups.read_text()).get(pipeline, []) if options.setups else []
    peer_setups = {
        peer: setups_in(earlier, PEERS[peer].name) or setups_to_try(peer, pipeline)
        for peer in options.peers
    }
    feedline_setups: dict[str, Setup] = {
        "feedline": {},
        "feedline, 1 thread": {"threads": 1},
        "feedline, first epoch": {"first_epoch": True},
    }
    if options.dct_scaling:
        feedline_setups["feedline, DCT scaling"] = {"dct_scaling": True}
    with tempfile.TemporaryDirectory() as scratch:
        index_jpegs(options.folder, scratch)
        job = {
            "path": str(options.folder),
            "pipeline": pipeline,
            "batch_size": options.batch_size,
            "threads": CORES,
            "scratch": scratch,
        }
        return suite.compare_with_peers(job, "images", peer_setups, options, feedline_setups)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="JPEGs in class folders")
    add("--pipelines", nargs="+", choices=PIPELINES, default=PIPELINES)
    add("--batch-size", type=int, default=64)
    add("--dct-scaling", action="store_true", help="also time DecodeImage(dct_scaling=True)")
    add("--setups", type=Path, help="earlier --json output, whose set-ups replace the trials")
    suite.add_arguments(parser, ["dali", "tf", "torch"])
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    suite.print_results({name: compare(options, name) for name in options.pipelines}, options)


if __name__ == "__main__":
    main()
