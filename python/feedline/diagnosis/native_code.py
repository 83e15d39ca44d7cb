"""Writes the code for a native source and operators that stand for a known Python dataset."""

import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from feedline import _core
from feedline._operator import Operator
from feedline.diagnosis.dry_run import quietly
from feedline.errors import Error
from feedline.integrations.transforms import translate
from feedline.sources import ImageFolder, _hugging_face

_FILES_TRIED = 16
_TABLE_CLASS = """\
class Files:
    def __init__(self, samples):
        self.samples = list(samples)
    def __len__(self):
        return len(self.samples)
    def __getitem__(self, index):
        path, label = self.samples[index]
        with open(path, "rb") as file:
            return {"image": file.read(), "label": label}"""
_SUBSET_FUNCTION = """\
def files_in(folder, samples):
    numbers = {path: number for number, path in enumerate(folder.column("path"))}
    return fl.Subset(folder, [numbers[os.path.abspath(path)] for path, _ in samples])"""


class NoRewriteError(Exception):
    """Says why a dataset of a known kind has no native rewrite."""


class NativeCode(NamedTuple):
    """Code in terms of `dataset`: statements that define `source`, and each operator."""

    lines: list[str]
    ops: list[str]
    is_random: bool


def native_codes(dataset: Any) -> Iterator[NativeCode]:
    """Yields the possible rewrites, the best first, or nothing for an unknown dataset.

    Raises:
        NoRewriteError: If it is of a known kind, but something is in the way.
    """
    if _hugging_face.is_dataset(dataset):
        yield from _of_hugging_face(dataset)
    elif "torch" in sys.modules and "PIL" in sys.modules and _is_known(dataset):
        # Folders cannot be concatenated if their classes differ, but tables can.
        yield _Writer(may_scan=True).code(dataset)
        yield _Writer(may_scan=False).code(dataset)


def _kind_and_original(dataset: Any) -> tuple[str | None, Any]:
    from feedline.lifting.known_datasets import kind_of
    from feedline.lifting.views import original_of

    return kind_of(original_of(dataset)), original_of(dataset)


def _is_known(dataset: Any) -> bool:
    kind, dataset = _kind_and_original(dataset)
    if kind == "subset":
        return _is_known(dataset.dataset)
    if kind == "concatenation":
        return all(map(_is_known, dataset.datasets))
    return kind in ("folder", "timm", "cifar", "mnist")


def _of_hugging_face(dataset: Any) -> Iterator[NativeCode]:
    feature = dataset.features.get("image")
    if type(feature) is not sys.modules["datasets"].Image or not feature.decode:
        return
    if dataset.format["type"] is not None or type(dataset) is not sys.modules["datasets"].Dataset:
        raise NoRewriteError("the dataset has a transform, a format or a class of its own")
    lines = [
        "import datasets",
        'source = dataset.cast_column("image", datasets.Image(decode=False))',
    ]
    for mode in [feature.mode] if feature.mode else ["UNCHANGED", "RGB"]:
        yield NativeCode(lines, [f"fl.DecodeImage({mode!r})"], False)


class _Writer:
    def __init__(self, may_scan: bool) -> None:
        self._may_scan = may_scan
        self._definitions: dict[str, None] = {}
        # For each part: its operators, whether they are random, and its target_transform.
        self._parts: list[tuple[list[str], bool, Any]] = []
        self._first_part = ""

    def code(self, dataset: Any) -> NativeCode:
        source = self._source(dataset, "dataset")
        ops, is_random, on_target = self._parts[0]
        if any(part != self._parts[0] for part in self._parts):
            raise NoRewriteError("its parts have different transforms, and a Loader has one list")
        if on_target is not None:
            ops = [*ops, f'fl.Map({self._first_part}.target_transform, field="label")']
        return NativeCode([*self._definitions, f"source = {source}"], ops, is_random)

    def _source(self, dataset: Any, name: str) -> str:
        """Returns the source for `dataset`, to which the expression `name` refers."""
        from feedline.lifting.known_datasets import kind_of, loads_with_pillow

        kind, dataset = _kind_and_original(dataset)
        if kind == "subset":
            return f"fl.Subset({self._source(dataset.dataset, f'{name}.dataset')}, {name}.indices)"
        if kind == "concatenation":
            parts = [
                self._source(d, f"{name}.datasets[{n}]") for n, d in enumerate(dataset.datasets)
            ]
            return f"fl.Concat([{', '.join(parts)}])"
        if kind == "cifar":
            self._add_part(dataset, name, [])
            return f"fl.Arrays(image={name}.data, label={name}.targets)"
        if kind == "mnist":
            self._add_part(dataset, name, [])
            return f"fl.Arrays(image={name}.data.numpy()[..., None], label={name}.targets.numpy())"
        if kind == "folder":
            if not loads_with_pillow(dataset):
                raise NoRewriteError("its loader is not torchvision's default one")
            self._add_part(dataset, name, ["fl.DecodeImage()"])
            return self._files(dataset, name)
        is_plain = not dataset.load_bytes and getattr(dataset, "additional_features", None) is None
        mode = dataset.input_img_mode
        if kind_of(dataset.reader) != "timm reader" or not is_plain or mode not in ("RGB", "L"):
            raise NoRewriteError("it does not read plain RGB or gray images from a folder")
        self._add_part(dataset, name, [f"fl.DecodeImage({'' if mode == 'RGB' else repr(mode)})"])
        return self._files(dataset.reader, f"{name}.reader")

    def _add_part(self, dataset: Any, name: str, decoding: list[str]) -> None:
        translation = translate([] if dataset.transform is None else dataset.transform)
        if translation.unknown:
            raise NoRewriteError(f"no operator does what {'; '.join(translation.unknown)} does")
        is_random = not all(step._native.is_deterministic() for step in translation.steps)
        ops = [*decoding, *map(code_of, translation.steps)]
        self._parts.append((ops, is_random, dataset.target_transform))
        self._first_part = self._first_part or name

    def _files(self, holder: Any, name: str) -> str:
        """Returns a folder source only if it is seen to have the table's files and labels."""
        table = [(os.path.abspath(path), label) for path, label in holder.samples]
        if any(label is None for _, label in table):
            raise NoRewriteError("some of its files have no label")
        for path, _ in table[:: max(len(table) // _FILES_TRIED, 1)]:
            if os.path.isfile(path) and not _is_decoded_alike(path):
                raise NoRewriteError(f"Pillow decodes {path!r} in a way of its own")
        root = os.path.abspath(os.fsdecode(holder.root))
        found = _scan(root) if self._may_scan else []
        if found == table:
            return f"fl.ImageFolder({root!r})"
        labels = dict(found)
        if all(type(label) is int and labels.get(path) == label for path, label in table):
            self._definitions |= {"import os": None, _SUBSET_FUNCTION: None}
            return f"files_in(fl.ImageFolder({root!r}), {name}.samples)"
        self._definitions[_TABLE_CLASS] = None
        return f"fl.PythonDataset(Files({name}.samples), pure=True, thread_safe=True)"


def _is_decoded_alike(path: str) -> bool:
    """A file that Pillow cannot read is a bad sample with or without the rewrite."""
    from PIL import Image

    if _core.decodes_like_pillow(path):
        return True
    try:
        with Image.open(path) as image:
            image.load()
    except OSError:
        return True
    return False


def _scan(root: str) -> list[tuple[str, int]]:
    try:
        with quietly():
            folder = ImageFolder(root)
    except Error:
        return []
    return list(zip(folder.column("path").tolist(), folder.column("label").tolist(), strict=True))


def code_of(value: Any) -> str:
    """Returns the expression for a built-in operator, or for one of its arguments."""
    if isinstance(value, Operator):
        given = vars(value)["_arguments"]
        defaults = {
            p["name"]: p.get("default") for p in vars(type(value))["_declaration"]["parameters"]
        }
        arguments = (
            f"{key}={code_of(item)}"
            for key, item in given.items()
            if defaults[key] is None or item != defaults[key]
        )
        return f"fl.{type(value).__name__}({', '.join(arguments)})"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{key!r}: {code_of(item)}' for key, item in value.items())}}}"
    return f"[{', '.join(map(code_of, value))}]" if isinstance(value, list) else repr(value)
