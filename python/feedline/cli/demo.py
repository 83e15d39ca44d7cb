"""Run the usual ImageNet training pipeline on a folder of images, and report its speed."""

import argparse
import tempfile
from pathlib import Path

import feedline as fl
from feedline.cli.common import Report, add_threads, image_folder, measure, positive, training_ops
from feedline.cli.synthetic import IMAGE_COUNT, make_images

_DEFAULT_SAMPLES = 3000
_BATCH_SIZE = 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="FOLDER", nargs="?", help="default: a small set of synthetic images"
    )
    add_threads(parser)
    parser.add_argument(
        "--samples",
        type=positive,
        default=_DEFAULT_SAMPLES,
        metavar="N",
        help=f"how many to load, repeating the images if need be (default: {_DEFAULT_SAMPLES})",
    )


def execute(arguments: argparse.Namespace) -> Report:
    if arguments.folder is not None:
        return _run(arguments.folder, arguments)
    with tempfile.TemporaryDirectory(prefix="feedline-demo-") as folder:
        make_images(Path(folder))
        report = _run(folder, arguments)
    report.facts["generated"] = True
    report.text = (
        f"No folder was given, so feedline made {IMAGE_COUNT} synthetic JPEGs of its own.\n"
        f"For a figure that means more, run: feedline demo YOUR_PHOTOS\n\n{report.text}"
    )
    return report


def _run(folder: str, arguments: argparse.Namespace) -> Report:
    import numpy as np

    source = image_folder(folder)
    order = np.resize(np.random.default_rng(0).permutation(len(source)), arguments.samples)
    loader = fl.Loader(
        source,
        training_ops(),
        batch_size=_BATCH_SIZE,
        sampler=order.tolist(),
        world_size=1,
        threads=arguments.threads,
        on_error="replace",
        max_error_rate=1,  # The report lists bad files.
    )
    report = measure(loader, epochs=1)
    report.facts |= {"images": len(source), "classes": len(source.classes), "generated": False}
    report.text = (
        f"{len(source):,} images in {len(source.classes):,} classes, through\n"
        + "".join(f"  {op!r}\n" for op in loader.ops)
        + report.text
    )
    return report
