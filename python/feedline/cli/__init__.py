"""The `feedline` command.

Each subcommand is a module with `add_arguments` and `execute`. Its docstring is its help text.
"""

import argparse
import json
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from feedline import ConfigError, Error, __version__
from feedline._messages import printable, printable_lines
from feedline.cli import (
    cache,
    check,
    demo,
    index,
    pim,
    plan,
    prepare,
    preview,
    profile,
    run,
    selftest,
)
from feedline.cli.common import BAD_DATA, BAD_USAGE, INTERRUPTED, Report

_COMMANDS = {
    "demo": demo,
    "run": run,
    "profile": profile,
    "plan": plan,
    "check": check,
    "preview": preview,
    "index": index,
    "prepare": prepare,
    "cache": cache,
    "pim": pim,
    "selftest": selftest,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # The message may quote any argument, such as a URL.


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="feedline",
        description="Prepares batches for deep-learning training.",
        epilog="Exit codes: 0 success, 1 bad data or a failure, 2 a bad argument or spec, "
        "130 interrupted.",
    )
    parser.add_argument("--version", action="version", version=f"feedline {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.set_defaults(execute=module.execute)
    return parser


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"warning: {printable(str(message))}", file=sys.stderr)


def _execute(arguments: argparse.Namespace) -> Report:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            report: Report = arguments.execute(arguments)
            return report
    except (Error, OSError, MemoryError) as error:
        message = "out of memory" if isinstance(error, MemoryError) else printable(str(error))
        print(f"feedline: {message}", file=sys.stderr)
        return Report(
            {"error": message}, "", BAD_USAGE if isinstance(error, ConfigError) else BAD_DATA
        )


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        report = _execute(arguments)
        text = (
            json.dumps(report.facts, indent=2) if arguments.json else printable_lines(report.text)
        )
        if text:
            sys.stdout.buffer.write(text.encode() + b"\n")
            sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Otherwise the flush at exit would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BAD_DATA
    return report.exit_code
