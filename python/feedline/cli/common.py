"""Helpers that several commands use."""

import argparse
import dataclasses
import time
from typing import Any

import feedline as fl
from feedline._hints import EMPTY_EPOCH
from feedline._messages import printable
from feedline._progress import progress
from feedline._spec_text import parse_spec
from feedline.storage.urls import is_url

BAD_DATA = 1
BAD_USAGE = 2
INTERRUPTED = 130


@dataclasses.dataclass
class Report:
    """A command's result: `facts` is printed with --json, and `text` without it."""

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
    """Returns the usual ImageNet training pipeline."""
    return [
        fl.DecodeImage(),
        fl.RandomResizedCrop(224),
        fl.RandomHorizontalFlip(),
        fl.ToTensor(),
        fl.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
    ]


def image_folder(path: str) -> fl.ImageFolder:
    try:
        return fl.ImageFolder(path)
    except fl.ConfigError:  # It may have no class folders.
        return fl.ImageFolder(path, labeled=False)


def _on_cpu(ops: Any) -> Any:
    """Returns a spec's operators, with each `On` replaced by the operators in it."""
    if not isinstance(ops, list):
        return ops
    flat: list[Any] = []
    for op in ops:
        is_on = isinstance(op, dict) and op.get("op") == "On" and isinstance(op.get("ops"), list)
        flat += _on_cpu(op["ops"]) if is_on else [op]
    return flat


def open_spec(
    path: str, keep_places: bool = False, keep_delivery: bool = False, **settings: Any
) -> fl.Loader:
    """Returns the loader of a spec.

    Without `keep_places` all steps run on the CPU. Without `keep_delivery` the batches are dicts of
    NumPy arrays.
    """
    if is_url(path):
        raise fl.ConfigError(
            f"a spec must be a local file, got {path}; download it. Its source may be a "
            "URL, and so may --annotations"
        )
    spec = parse_spec(path)
    if isinstance(spec, dict) and "ops" in spec and not keep_places:
        spec["ops"] = _on_cpu(spec["ops"])
    given = {key: value for key, value in settings.items() if value is not None}
    if not keep_delivery:
        given |= {"framework": "numpy", "device": "cpu", "fields": None}
    loader = fl.Loader.from_spec(spec if isinstance(spec, dict) else path, **given)
    # Ignore any RANK and WORLD_SIZE that a launcher has left in the shell.
    return loader.replace(world_size=1) if loader._settings["rank"] is None else loader


def _describe(value: Any) -> str:
    if isinstance(value, list):
        return f"a list of {len(value)}"
    return f"{' x '.join(map(str, value.shape))} {value.dtype}"


def measure(loader: fl.Loader, epochs: int) -> Report:
    """Runs `loader` as fast as possible, and reports its speed."""
    total = epochs * len(loader) if loader._engine.has_length() else None
    if total == 0:
        raise fl.ConfigError(EMPTY_EPOCH)
    import numpy  # noqa: F401  (otherwise the import would be timed with the first batch)

    fields: dict[str, str] = {}
    with loader, progress("Loading", total) as advance:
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
        *(f"  {printable(name)}: {description}" for name, description in fields.items()),
        f"{stats['samples']:,} samples in {seconds:.2f} s: {rate:,.0f} samples a second "
        f"with threads={stats['threads']}",
    ]
    if "remote_samples" in stats:
        facts |= {key: stats[key] for key in ("workers", "remote_samples")}
        lines.append(f"Ray: {stats['workers']} workers made {stats['remote_samples']:,} samples")
    elif stats["offloaded"] or stats["fallbacks"]:
        facts |= {key: stats[key] for key in ("offloaded", "fallbacks")}
        lines.append(f"On: {stats['fallbacks']:,} samples needed the CPU for some of it")
    return Report(facts, "\n".join(lines))


def error_facts(error: fl.DataError) -> dict[str, Any]:
    return {"path": error.sample, "reason": error.reason}
