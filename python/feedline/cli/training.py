"""Builds the loader and the training step for `feedline profile` and `feedline plan`."""

import argparse
import contextlib
import os
import runpy
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import feedline as fl
from feedline.cli.common import add_threads, image_folder, open_spec, positive, training_ops
from feedline.cli.inputs import is_prepared, refuse_prepared
from feedline.cli.synthetic import IMAGE_COUNT, make_images
from feedline.diagnosis.profiler import SECONDS
from feedline.storage.urls import is_url

_BATCH_SIZE = 64
_DEMO_STEP_MS = 10


def add_training(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "input",
        metavar="INPUT",
        nargs="?",
        help="a Python file that defines `loader`, and may define `step(batch)`; a JSON spec; or a "
        "folder of images, for the usual training pipeline. Default: a few synthetic images",
    )
    step = parser.add_mutually_exclusive_group()
    step.add_argument("--step-ms", type=float, metavar="MS", help="a step that sleeps this long")
    step.add_argument(
        "--step",
        metavar="FILE[:NAME]",
        help="the training step, a function of a batch (default NAME: step). It really runs",
    )
    add(
        "--batch-size",
        type=positive,
        metavar="N",
        help=f"default: the input's own, or {_BATCH_SIZE}",
    )
    add_threads(parser)
    add(
        "--seconds",
        type=float,
        default=SECONDS,
        help=f"about how long to measure (default: {SECONDS})",
    )
    add(
        "--cold",
        action=argparse.BooleanOptionalAction,
        help="bypass the page cache (default: if the data is larger than the free memory)",
    )


@contextlib.contextmanager
def open_training(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """Yields the arguments for `profile`. What the user's code prints goes to standard error."""
    with contextlib.redirect_stdout(sys.stderr), contextlib.ExitStack() as stack:
        if arguments.input is None:
            arguments.input = stack.enter_context(tempfile.TemporaryDirectory(prefix="feedline-"))
            make_images(Path(arguments.input))
            print(f"No input was given, so feedline made {IMAGE_COUNT} synthetic JPEGs of its own.")
            if arguments.step is None and arguments.step_ms is None:
                arguments.step_ms = _DEMO_STEP_MS
                print(f"The step sleeps for {_DEMO_STEP_MS} ms.")
        path, step = arguments.input, None
        given = {key: vars(arguments)[key] for key in ("batch_size", "threads")}
        settings = {key: value for key, value in given.items() if value is not None}
        names = _run_file(path) if path.endswith(".py") else {}
        if arguments.step is not None:
            file, name = (arguments.step, "step")
            if not file.endswith(".py"):
                file, _, name = file.rpartition(":")
            step = _find(names if file == path else _run_file(file or name), name, file)
        elif arguments.step_ms is None:
            if not names:
                raise fl.ConfigError("give your step's time as --step-ms, or the step as --step")
            step = _find(names, "step", path, ", or give --step-ms")
        loader = (
            _from_file(names, path, settings) if names else _open(path, settings, step is not None)
        )
        if step is not None:
            print("The step really runs. If it updates or saves a model, it will do so now.")
        options = {key: vars(arguments)[key] for key in ("step_ms", "seconds", "cold")}
        yield {"loader": loader, "step": step, **options}


def _run_file(path: str) -> dict[str, Any]:
    """Runs a file as a module, so that `if __name__ == "__main__"` keeps it from training."""
    if not path.endswith(".py") or not os.path.isfile(path):
        raise fl.ConfigError(f"there is no Python file {path}")
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    sys.argv = [path]
    return runpy.run_path(path, run_name="__feedline_profile__")


def _find(names: dict[str, Any], name: str, path: str, other_way: str = "") -> Any:
    if name not in names:
        raise fl.ConfigError(f"{path} has no `{name}`; define it at the top level{other_way}")
    return names[name]


def _from_file(names: dict[str, Any], path: str, settings: dict[str, Any]) -> Any:
    loader = _find(names, "loader", path)
    if settings and not isinstance(loader, fl.Loader):
        raise fl.ConfigError("--batch-size and --threads need a feedline Loader")
    return loader.replace(**settings) if settings else loader


def _open(path: str, settings: dict[str, Any], is_for_real_step: bool) -> fl.Loader:
    if (is_url(path) and not path.endswith(".json")) or os.path.isdir(path):
        settings = {"batch_size": _BATCH_SIZE, "shuffle": True, "world_size": 1} | settings
        try:
            source = image_folder(path)
        except fl.ConfigError:
            if is_prepared(path):
                refuse_prepared(path)
            raise
        return fl.Loader(source, training_ops(), **settings)
    return open_spec(path, keep_places=True, keep_delivery=is_for_real_step, **settings)
