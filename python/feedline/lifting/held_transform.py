"""The stand-in for a transform that the user's own code calls.

That code may depend on the transform's draws, as it does if it sets one seed for an image and then
for its mask. So every step that draws still runs as its library wrote it, but on a lazy image.
"""

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from PIL import Image

from feedline.integrations.transforms import exact_name, only_converts_to_rgb, translate
from feedline.lifting.image_recipe import NotNativeError, tensor_class_of
from feedline.lifting.lazy_image import defer, is_loaded, materialize
from feedline.lifting.snapshot import RebuildAllowance, Snapshot
from feedline.lifting.views import view

_LIBRARIES = ("torch", "torchvision", "torchvision.v2", "timm", "open_clip")
_SEQUENCES = ("Compose", "Sequential")
_FLIPS = ("RandomHorizontalFlip", "RandomVerticalFlip")
_RESIZES = {
    *("RandomResize", "RandomResizedCrop", "RandomResizedCropAndInterpolation", "Resize"),
    *("RandomShortestSize", "ResizeKeepRatio", "ScaleJitter"),
}
# These only crop, resize or flip, all of which a lazy image records.
_RECORDED = {
    *("CenterCrop", "CenterCropOrPad", "RandomCrop", "RandomCropOrPad", "Identity"),
    *_FLIPS,
    *_RESIZES,
}
_TO_BYTE_TENSOR = ("MaybePILToTensor", "PILToTensor", "ToImage")
_TO_TENSOR = ("MaybeToTensor", "ToTensor", *_TO_BYTE_TENSOR)
_AFTER_TO_TENSOR = ("ConvertImageDtype", "Normalize", "ToDtype", "ToPureTensor")
_TO_FLOATS = {"ConvertImageDtype", "MaybeToTensor", "ToDtype", "ToTensor"}

_Stage = Callable[[Any], Any]


def lift_transform(original: Any, staged: "StagedTransform") -> Any:
    """Returns a view that gives what `original` would for the same state of the generators."""
    allowance = RebuildAllowance()
    first = staged

    def call(_: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal staged
        if kwargs or len(args) != 1 or not staged.has_work_for(args[0]):
            return original(*args, **kwargs)
        first.was_used = True
        allowance.note_use()
        if not staged.snapshot.is_current():
            if not allowance.take():
                return original(*args)
            staged = StagedTransform(original)
        value = args[0]
        for stage in staged.stages:
            value = stage(value)
        return materialize(value)

    return view(original, {"__call__": call})


class StagedTransform:
    """A transform, divided into stages.

    Attributes:
        native: The names of the steps whose pixels the engine computes.
        python: The names of the other steps.
        was_used: Whether any call has gone through the stages.
    """

    def __init__(self, transform: Any) -> None:
        self.snapshot = Snapshot(transform)
        self.stages: list[_Stage] = []
        self.native: list[str] = []
        self.python: list[str] = []
        self.was_used = False
        steps, has_tensors = list(_flatten(transform)), False
        while steps:
            name, count = _name(steps[0]), 1
            if name in _TO_TENSOR and not has_tensors and (conversion := _Conversion.of(steps)):
                stage: _Stage = conversion
                count, names = len(conversion.steps), self.native
            elif not has_tensors and only_converts_to_rgb(steps[0]):
                stage, names = functools.partial(_to_rgb, steps[0]), self.native
            elif not has_tensors and name in _RECORDED:
                call = _call_lazily if name in _RESIZES else _call_lazily_unless_loaded
                stage, names = functools.partial(call, steps[0]), self.native
            else:
                stage, names = functools.partial(_call_as_it_is, steps[0]), self.python
            has_tensors = name != "ToPILImage" and (has_tensors or name in _TO_TENSOR)
            self.stages.append(stage)
            names += map(_describe, steps[:count])
            del steps[:count]
        self._takes_arrays = "ToPILImage" in self.python
        self._has_work_if_loaded = not (_RESIZES | _TO_FLOATS).isdisjoint(self.native)

    def has_work_for(self, value: object) -> bool:
        """Whether the stages have work for the engine. If not, they would only cost time."""
        if not isinstance(value, Image.Image):
            return self._takes_arrays and self._has_work_if_loaded
        return self._has_work_if_loaded or not is_loaded(value)


def is_transform(value: object) -> bool:
    """Whether `value` is one of the libraries' transforms that take a single image."""
    return bool(_name(value))


def _name(step: object) -> str:
    library, _, name = (exact_name(step) or "").rpartition(".")
    return name if library in _LIBRARIES else ""


def _describe(step: Any) -> str:
    name = str(getattr(step, "__name__", type(step).__name__))
    inner = getattr(step, "transforms", None) if _name(step) else None
    return f"{name}({', '.join(map(_describe, inner))})" if inner else name


def _flatten(transform: Any) -> Iterator[Any]:
    name = _name(transform)
    if name in _SEQUENCES:
        for step in transform.transforms if name == "Compose" else transform:
            yield from _flatten(step)
    else:
        yield transform


def _call_lazily(step: _Stage, value: Any) -> Any:
    lazy = defer(value, may_resize=True)
    return step(value if lazy is None else lazy)


def _call_lazily_unless_loaded(step: _Stage, value: Any) -> Any:
    return step(value) if is_loaded(value) else _call_lazily(step, value)


def _to_rgb(step: _Stage, value: Any) -> Any:
    lazy = None if is_loaded(value) else defer(value, may_resize=True)
    return step(value) if lazy is None else lazy.convert("RGB")


def _call_as_it_is(step: _Stage, value: Any) -> Any:
    return step(materialize(value))


class _Conversion:
    """The steps from a PIL image to a normalized tensor. They are computed with its edits."""

    def __init__(self, steps: Sequence[Any], geometric: Sequence[Any], ops: Sequence[Any]) -> None:
        self.steps, self._geometric, self._ops = steps, geometric, ops
        self._natives = [op._native for op in ops]
        self._classes: dict[str, type | None] = {}

    @classmethod
    def of(cls, steps: Sequence[Any]) -> "_Conversion | None":
        """Takes as many of `steps` as it can, or returns None if it cannot take the first."""
        end = 1
        # v2 advises converting first. The steps that do the same to bytes on a PIL image as on a
        # tensor are moved ahead of the conversion.
        while _name(steps[0]) in _TO_BYTE_TENSOR and end < len(steps) and _may_move(steps[end]):
            end += 1
        geometric, taken = steps[1:end], [steps[0]]
        for step in steps[end:]:
            if _name(step) not in _AFTER_TO_TENSOR or translate([*taken, step]).unknown:
                break
            taken.append(step)
        translation = translate(taken)
        if translation.unknown:
            return None
        return cls(steps[: len(geometric) + len(taken)], geometric, translation.steps)

    def __call__(self, value: Any) -> Any:
        lazy = defer(value, may_resize=True)
        kind = None if lazy is None else self._class_for(lazy.mode)
        if kind is None:
            return self._in_python(materialize(value), self.steps)
        for step in self._geometric:
            lazy = _call_lazily(step, lazy)
        pixels = (lazy := defer(lazy, may_resize=True)) and lazy.compute(self._natives)
        if pixels is None:
            return self._in_python(materialize(lazy), self._conversions())
        tensor = torch.from_dlpack(pixels)
        return tensor if kind is torch.Tensor else tensor.as_subclass(kind)

    def _conversions(self) -> list[Any]:
        return [self.steps[0], *self.steps[1 + len(self._geometric) :]]

    def _class_for(self, mode: str) -> type | None:
        if mode not in self._classes:
            transform = functools.partial(self._in_python, steps=self._conversions())
            try:
                self._classes[mode] = tensor_class_of(transform, self._ops, mode, (2, 2))
            except NotNativeError:
                self._classes[mode] = None
        return self._classes[mode]

    @staticmethod
    def _in_python(value: Any, steps: Sequence[Any]) -> Any:
        for step in steps:
            value = step(value)
        return value


def _may_move(step: Any) -> bool:
    library, _, name = (exact_name(step) or "").rpartition(".")
    if library != "torchvision.v2":
        return False
    if name in ("Resize", "RandomResizedCrop"):
        interpolation = getattr(step.interpolation, "value", step.interpolation)
        return step.antialias is True and interpolation in ("bilinear", "bicubic")
    if name == "RandomCrop":
        return step.padding is None and not step.pad_if_needed
    return name in ("CenterCrop", *_FLIPS)


def lift_processor(original: Any) -> Any:
    """Returns a view of one of Hugging Face's image processors."""
    snapshot, ops = Snapshot(original), [step._native for step in translate(original).steps]

    def call(_: Any, images: Any = None, *args: Any, **kwargs: Any) -> Any:
        is_usual = not args and kwargs == {"return_tensors": "pt"} and snapshot.is_current()
        if is_usual and (rows := _process(images, ops)):
            result = sys.modules["transformers.image_processing_utils"].BatchFeature
            return result({"pixel_values": torch.stack(rows)})
        return original(images, *args, **kwargs)

    return view(original, {"__call__": call})


def _process(images: Any, ops: Sequence[Any]) -> list[Any]:
    """Returns a tensor for each image, or none if the processor must do the work."""
    listed = images if type(images) in (list, tuple) else [images]
    lazies = [defer(image, may_resize=True) for image in listed]
    if not all(lazy and lazy.mode == "RGB" for lazy in lazies):
        return []
    results = [lazy.compute(ops) for lazy in lazies if lazy]
    if any(result is None for result in results):
        return []
    rows = list(map(torch.from_dlpack, results))
    return rows if len({row.shape for row in rows}) == 1 else []


def is_processor(value: object) -> bool:
    return (exact_name(value) or "").startswith("transformers.") and not translate(value).unknown
