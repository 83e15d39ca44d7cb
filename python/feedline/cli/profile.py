"""Find out whether training waits for its input, and why. A step that you give really runs."""

import argparse
from pathlib import Path

import feedline as fl
from feedline.cli.common import Report
from feedline.cli.training import add_training, open_training


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training(parser)
    parser.add_argument("--html", metavar="FILE", help="also save a page with charts")
    parser.add_argument("--trace", metavar="FILE", help="also save a trace for Perfetto")


def execute(arguments: argparse.Namespace) -> Report:
    for option in ("html", "trace"):
        _check_output(option, vars(arguments)[option], arguments.input)
    with open_training(arguments) as training:
        report = fl.profile(**training)
    if arguments.html is not None:
        report.save_html(arguments.html)
    if arguments.trace is not None:
        report.save_trace(arguments.trace)
    return Report(report.to_dict(), str(report))


def _check_output(option: str, file: str | None, input_path: str | None) -> None:
    """Checks an output path up front, so that a run does not fail at its end."""
    if file is None:
        return
    path = Path(file).expanduser()
    if path.is_dir() or not path.parent.is_dir():
        raise fl.ConfigError(f"--{option} must be a file in a folder that exists, got {file!r}")
    if input_path and path.resolve() == Path(input_path).expanduser().resolve():
        raise fl.ConfigError(f"--{option} would overwrite the input, {file}")
