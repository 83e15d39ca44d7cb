"""Describes what a DataLoader runs natively, what it does not, and what would move the rest."""

import textwrap
from collections.abc import Iterator
from typing import Any

from PIL import Image
from torch.utils.data import default_collate, default_convert

from feedline._messages import printable_lines
from feedline.integrations.pytorch import batches
from feedline.integrations.transforms import translate
from feedline.lifting.dataset import Lifter, lifter_of
from feedline.lifting.known_datasets import NativeDataset
from feedline.lifting.views import original_of

_REWRITE = (
    "If the samples are files in class folders, fl.Dataset(fl.ImageFolder(root), "
    '[fl.DecodeImage(), *fl.from_torchvision(transform)], fields=("image", "label")) gives '
    "(image, label) pairs natively. For files that a CSV lists, use fl.FileList."
)
_WRITE_OPERATORS = (
    "To run that natively, write it with feedline's operators in an fl.Dataset: fl.Views makes "
    "several crops of an image, and fl.Map calls your own code."
)
_OPEN_ONLY = (
    "Give the transform the image straight from Image.open(path), without convert() or load(), and "
    "make torchvision.transforms.v2.RGB() its first step. For an ImageFolder, that is "
    "loader=PIL.Image.open. Then only the part that the transform crops is decoded, natively."
)

_Sections = tuple[list[str], list[str], list[str]]


def explain(loader: Any, is_threaded: bool) -> str:
    lifter = lifter_of(loader.dataset)
    native = lifter.native() if lifter else None
    if not loader.lift:
        sections: _Sections = [], ["everything"], ["Remove lift=False."]
    elif not loader._auto_collation and not (lifter and lifter.is_iterable):
        sections = [], ["everything"], ["Give a batch_size or a batch_sampler."]
    elif native is not None:
        sections = _whole(loader, native)
    else:
        sections = _in_part(Lifter(original_of(loader.dataset)), is_lifted=lifter is not None)
    if loader.lift and loader.collate_fn not in (batches.collate, default_collate, default_convert):
        sections[1].append(f"collate_fn ({_name_of(loader.collate_fn)})")
    lines = [f"{type(loader.dataset).__name__}, {_where(loader, native, is_threaded)}"]
    for title, entries in zip(("native", "Python", "to move the rest"), sections, strict=True):
        if entries or title != "to move the rest":
            lines.append(f"{title}:")
            for entry in dict.fromkeys(entries or ["nothing"]):
                lines += textwrap.wrap(entry, 100, initial_indent="  ", subsequent_indent="    ")
    return printable_lines("\n".join(lines))


def _where(loader: Any, native: NativeDataset | None, is_threaded: bool) -> str:
    if is_threaded:
        return "on threads of this process, ahead of your loop"
    if loader.num_workers:
        return f"in PyTorch's worker processes (num_workers={loader.num_workers})"
    return f"{'on threads of' if native else 'in'} this process, while your loop waits"


def _whole(loader: Any, native: NativeDataset) -> _Sections:
    steps = [", ".join(type(op).__name__ for op in recipe.ops) for recipe in native.recipes]
    python = ["target_transform, Map or a Python source"] if native.runs_python else []
    if loader.worker_init_fn is not None and loader.num_workers:
        python.append(f"worker_init_fn ({_name_of(loader.worker_init_fn)})")
    advice = []
    if not loader.num_workers:
        advice.append("With num_workers above 0, batches are made ahead of your loop.")
    elif python or loader.collate_fn is not batches.collate:
        advice.append("Without that Python code, threads replace the processes, which is faster.")
    return ["reading the samples", *filter(None, steps)], python, advice


def _in_part(lifter: Lifter, *, is_lifted: bool) -> _Sections:
    stand_in, findings, dataset = lifter.stand_in, lifter.findings, lifter.original
    method = "__iter__" if lifter.is_iterable else "__getitem__"
    native, python, advice = [], [f"{type(dataset).__name__}.{method}"], []
    if (lifter.native() or stand_in is not dataset) and not is_lifted:
        return [], ["everything"], ["The dataset has changed. Make the loader again."]
    if not is_lifted and type(dataset).__module__ in ("builtins", "numpy", "torch"):
        return [], python, []
    for path, staged in findings.staged.items():
        if staged.native:
            native.append(f"{path}, on PIL images: {', '.join(staged.native)}")
        if staged.python:
            python.append(f"{path}: {', '.join(staged.python)}")
    native += [f"{path}, with return_tensors='pt'" for path in sorted(findings.processors)]
    python += [f"{path}: Albumentations" for path in sorted(findings.albumentations)]
    if findings.opens_lazily:
        native.insert(0, "decoding JPEG and PNG files, if a native step is the first to see them")
    elif native:
        native.append("decoding JPEG and PNG files that are opened but not yet loaded")
        if _loads_images(dataset):
            python.append("decoding, since the dataset converts or loads each image")
            advice.append(_OPEN_ONLY)
    if lifter.is_known:
        advice.append(f"All of it would be native, but {lifter.why_not_native}.")
        advice += [_WRITE_OPERATORS] * lifter.why_not_native.startswith("no translation")
    elif not native and not findings.albumentations:
        advice.append(
            "If it uses a transform of torchvision or timm, hold that in an attribute of its own."
        )
    if not lifter.is_known and not lifter.is_iterable:
        advice += _rewrite_advice(lifter)
    return native, python, advice


def _rewrite_advice(lifter: Lifter) -> Iterator[str]:
    for transform in lifter.findings.transforms.values():
        if unknown := translate(transform).unknown:
            yield f"No translation is known for {'; '.join(unknown)}. {_WRITE_OPERATORS}"
            return
    if lifter.findings.transforms and not lifter.findings.opens_table_lazily:
        yield _REWRITE


def _loads_images(dataset: Any) -> bool:
    """Whether the code that makes an item names a way to load an image."""
    names: set[str] = set()
    waiting = ["__getitem__", "__iter__"]
    for name in waiting:
        for base in type(dataset).__mro__:
            if code := getattr(vars(base).get(name), "__code__", None):
                waiting += sorted(set(code.co_names) - names - {name})
                names.update(code.co_names)
                if "super" not in code.co_names:
                    break
    held = getattr(dataset, "__dict__", {})
    if held.get("loader") is Image.open:
        names.discard("loader")
    inner = [held["dataset"]] if "dataset" in held else held.get("datasets", ())
    return bool(names & {"convert", "loader", "pil_loader", "default_loader"}) or (
        {"open", "load"} <= names or any(map(_loads_images, inner))
    )


def _name_of(function: Any) -> str:
    function = getattr(function, "func", function)
    return str(getattr(function, "__name__", type(function).__name__))
