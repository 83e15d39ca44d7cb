"""What the commands share."""

import argparse
import contextlib
import dataclasses
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import feedline as fl

BAD_DATA = 1
BAD_USAGE = 2
INTERRUPTED = 130


@dataclasses.dataclass
class Report:
    """A command's result, for programs and for people."""

    facts: dict[str, Any]
    text: str
    exit_code: int = 0


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive integer, got {text!r}")
    return int(text)


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=positive, metavar="N", help="default: all cores")


def training_ops() -> list[fl.Operator]:
    return [
        fl.DecodeImage(),
        fl.RandomResizedCrop(224),
        fl.RandomHorizontalFlip(),
        fl.ToTensor(),
        fl.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
    ]


def open_spec(path: str, **settings: Any) -> fl.Loader:
    """The spec's loader, giving dicts of NumPy arrays whatever the spec says."""
    given = {key: value for key, value in settings.items() if value is not None}
    loader = fl.Loader.from_spec(path, framework="numpy", fields=None, **given)
    # A launcher's variables in the shell are not meant for us.
    return loader.replace(world_size=1) if loader._settings["rank"] is None else loader


@contextlib.contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances a bar, which shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda count: bar.advance(task, count)


def _describe(value: Any) -> str:
    if isinstance(value, list):
        return f"a list of {len(value)}"
    return f"{' x '.join(map(str, value.shape))} {value.dtype}"


def measure(loader: fl.Loader, epochs: int) -> Report:
    """Runs `loader` as fast as it goes."""
    if len(loader) == 0:
        raise fl.ConfigError('an epoch has no batch; lower batch_size, or do not use last="drop"')
    import numpy  # noqa: F401  (the first batch would import it, on the clock)

    fields: dict[str, str] = {}
    with loader, progress("Loading", epochs * len(loader)) as advance:
        start = time.perf_counter()
        for _ in range(epochs):
            for batch in loader:
                fields = fields or {name: _describe(value) for name, value in batch.items()}
                advance(1)
        seconds = time.perf_counter() - start
        stats = loader.stats()
    rate = stats["samples"] / seconds
    facts = {
        "samples": stats["samples"],
        "batches": stats["batches"],
        "epochs": epochs,
        "threads": stats["threads"],
        "seconds": seconds,
        "samples_per_second": rate,
        "fields": fields,
        "errors": [error_facts(error) for error in loader.errors],
    }
    lines = [
        *(f"replaced {error}" for error in loader.errors),
        "The first batch:",
        *(f"  {name}: {description}" for name, description in fields.items()),
        f"{stats['samples']:,} samples in {seconds:.2f} s: {rate:,.0f} samples a second "
        f"with threads={stats['threads']}",
    ]
    return Report(facts, "\n".join(lines))


def error_facts(error: fl.DataError) -> dict[str, Any]:
    return {"path": error.sample, "reason": error.reason}
