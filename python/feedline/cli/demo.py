"""Run the usual ImageNet training pipeline on a folder of images, and report its speed."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import feedline as fl
from feedline import _core
from feedline.cli.common import Report, add_threads, measure, positive, progress, training_ops

_MADE_IMAGES = 96
_ENOUGH_TO_TIME = 3000
_BATCH_SIZE = 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="FOLDER", nargs="?", help="default: a small set made on the spot"
    )
    add_threads(parser)
    parser.add_argument(
        "--samples",
        type=positive,
        default=_ENOUGH_TO_TIME,
        metavar="N",
        help=f"how many to load, going round the folder if need be (default: {_ENOUGH_TO_TIME})",
    )


def execute(arguments: argparse.Namespace) -> Report:
    if arguments.folder is not None:
        return _run(arguments.folder, arguments)
    with tempfile.TemporaryDirectory(prefix="feedline-demo-") as folder:
        _make_images(Path(folder))
        report = _run(folder, arguments)
    report.facts["generated"] = True
    report.text = (
        f"No folder was given, so feedline made {_MADE_IMAGES} synthetic JPEGs of its own.\n"
        f"For a figure that means more, run: feedline demo YOUR_PHOTOS\n\n{report.text}"
    )
    return report


def _run(folder: str, arguments: argparse.Namespace) -> Report:
    import numpy as np

    try:
        source = fl.ImageFolder(folder)
    except fl.ConfigError:  # It may have no class folders.
        source = fl.ImageFolder(folder, labeled=False)
    order = np.resize(np.random.default_rng(0).permutation(len(source)), arguments.samples)
    loader = fl.Loader(
        source,
        training_ops(),
        batch_size=_BATCH_SIZE,
        sampler=order.tolist(),
        world_size=1,
        threads=arguments.threads,
        on_error="replace",
    )
    report = measure(loader, epochs=1)
    report.facts |= {"images": len(source), "classes": len(source.classes), "generated": False}
    report.text = (
        f"{len(source):,} images in {len(source.classes):,} classes, through\n"
        + "".join(f"  {op!r}\n" for op in loader.ops)
        + report.text
    )
    return report


def _make_images(folder: Path) -> None:
    import numpy as np

    rng = np.random.default_rng(0)
    with progress("Making images", _MADE_IMAGES) as advance:
        for number in range(_MADE_IMAGES):
            path = folder / f"class{number % 4}" / f"{number}.jpg"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(_core.encode_jpeg(_waves(rng), 90))
            advance(1)


def _waves(rng: Any) -> Any:
    """Coloured waves with grain, of about a photo's size."""
    import numpy as np

    height, width = rng.integers(300, 560, size=2)
    down = np.sin(np.arange(height)[:, None, None] * rng.uniform(0.01, 0.08, 3))
    across = np.sin(np.arange(width)[None, :, None] * rng.uniform(0.01, 0.08, 3))
    grain = rng.integers(-20, 21, (height, width, 1))
    return (128 + 100 * down * across + grain).astype(np.uint8)
