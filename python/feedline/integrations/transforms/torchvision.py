"""Turns torchvision's transforms into operators."""

import sys
from collections.abc import Mapping
from typing import Any

from feedline import _core, ops
from feedline._operator import Operator
from feedline.errors import ConfigError

# These transforms store each argument in an attribute of the same name, except for _ATTRIBUTES.
_DIRECT_EQUIVALENTS = {
    "AutoAugment",
    "CenterCrop",
    "ColorJitter",
    "ConvertBoundingBoxFormat",
    "GaussianBlur",
    "Grayscale",
    "Normalize",
    "Pad",
    "RGB",
    "RandAugment",
    "RandomAdjustSharpness",
    "RandomAffine",
    "RandomAutocontrast",
    "RandomCrop",
    "RandomEqualize",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomInvert",
    "RandomIoUCrop",
    "RandomPerspective",
    "RandomPhotometricDistort",
    "RandomPosterize",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomShortestSize",
    "RandomSolarize",
    "RandomVerticalFlip",
    "RandomZoomOut",
    "Resize",
    "SanitizeBoundingBoxes",
    "ScaleJitter",
    "TrivialAugmentWide",
}
_ATTRIBUTES = {"sampler_options": "options"}


def from_torchvision(transform: object) -> list[Operator]:
    """Converts a torchvision transform to the feedline operators that do the same.

    The operators start from decoded images, so put `DecodeImage()` before them if the source gives
    image files.

    Args:
        transform: A v1 or v2 transform, such as a `Compose`, or what `weights.transforms()`
            returns.

    Returns:
        A list of operators.

    Raises:
        ConfigError: If a transform has no known equivalent, such as a `Lambda` or a subclass. The
            message names it.

    Examples:
        ```python
        ops = [fl.DecodeImage(), *fl.from_torchvision(transform)]
        ```
    """
    translation = _Translation()
    steps = translation.steps(transform)
    if translation.unknown:
        raise ConfigError(
            f"from_torchvision: no operator is known to do what {', '.join(translation.unknown)} "
            "does; convert the other steps, and put an operator or a Map() in its place "
            "(docs/guides/recipes.md has timm's)"
        )
    return steps


def _exact_name(transform: object) -> str | None:
    """Returns the name of a torchvision class, or None for others, such as a user's subclass."""
    kind = type(transform)
    for module in ("", ".v2", "._presets"):
        if getattr(sys.modules.get(f"torchvision.transforms{module}"), kind.__name__, None) is kind:
            return str(kind.__name__)
    nn = sys.modules.get("torch.nn")
    return "Sequential" if nn is not None and kind is nn.Sequential else None


class _Translation:
    def __init__(self) -> None:
        self.unknown: list[str] = []
        self._on_tensors = False

    def steps(self, transform: Any) -> list[Operator]:
        name = _exact_name(transform)
        if name in ("Compose", "Sequential") or type(transform) in (list, tuple):
            parts = transform.transforms if name == "Compose" else transform
            return [step for part in parts for step in self.steps(part)]
        if name == "RandomApply":
            nested, _ = self._branches([list(transform.transforms), []])
            return [ops.RandomApply(nested, transform.p)] if nested else []
        if name == "RandomChoice":
            return [ops.RandomChoice(self._branches(transform.transforms), transform.p)]
        if name == "ImageClassification":  # What `weights.transforms()` gives.
            self._on_tensors = True
            return [
                ops.Resize(transform.resize_size, transform.interpolation),
                ops.CenterCrop(transform.crop_size),
                ops.ToTensor(),
                ops.Normalize(transform.mean, transform.std),
            ]
        if name in ("ToTensor", "ToImage", "PILToTensor", "ToDtype", "ConvertImageDtype"):
            return self._conversion(name, transform)
        if name in ("Identity", "ToPureTensor"):
            return []
        if name in ("MixUp", "CutMix"):
            return [getattr(ops, name)(**self._mixing_arguments(name, transform))]
        if name in _DIRECT_EQUIVALENTS:
            return [getattr(ops, name)(**self._arguments(name, transform))]
        kind = type(transform)
        self.unknown.append(
            getattr(transform, "__qualname__", f"{kind.__module__}.{kind.__name__}")
        )
        return []

    def _branches(self, transforms: Any) -> list[list[Operator]]:
        """Converts alternatives from the same state. The loader checks that they end alike."""
        before = self._on_tensors
        branches = []
        for transform in transforms:
            self._on_tensors = before
            branches.append(self.steps(transform))
        return branches

    def _conversion(self, name: str, transform: Any) -> list[Operator]:
        was_tensor, self._on_tensors = self._on_tensors, True
        if name == "ToTensor":  # v2's ToTensor leaves a tensor unchanged.
            return [] if was_tensor else [ops.ToTensor()]
        # If this transform accepts only tensors, the dataset must have given CHW tensors.
        steps: list[Operator] = [] if was_tensor else [ops.ToTensor(None)]
        if name in ("ToImage", "PILToTensor"):
            return steps
        dtype = _by_field(transform.dtype, f"{name}'s dtype")
        return [*steps, ops.ToDtype(dtype, scale=getattr(transform, "scale", True))]

    def _arguments(self, name: str, transform: Any) -> dict[str, Any]:
        declaration = next(d for d in _core.declarations() if d["name"] == name)
        # Parameters that torchvision lacks are keyword-only.
        keys = [p["name"] for p in declaration["parameters"] if not p["keyword_only"]]
        arguments = {key: getattr(transform, _ATTRIBUTES.get(key, key)) for key in keys}
        if callable(arguments.get("labels_getter")):
            self.unknown.append(f"the labels_getter of {name}")
            arguments["labels_getter"] = None
        if name == "SanitizeBoundingBoxes":
            arguments["keep_crowds"] = True
        if "antialias" in arguments:
            if self._on_tensors and _is_nearest(arguments["interpolation"]):
                self.unknown.append(f"{name} with NEAREST on tensors, unlike NEAREST_EXACT,")
            # Pillow always antialiases.
            arguments["antialias"] = bool(arguments["antialias"]) or not self._on_tensors
        if "fill" in arguments:
            arguments["fill"] = _by_field(arguments["fill"], f"{name}'s fill", usual=0)
        if name == "RandomCrop" and ".v2." in type(transform).__module__ and transform.padding:
            left, right, top, bottom = transform.padding  # v2 keeps it in another order.
            arguments["padding"] = [left, top, right, bottom]
        if arguments.get("value", 0) is None:
            arguments["value"] = "random"
        return arguments

    def _mixing_arguments(self, name: str, transform: Any) -> dict[str, Any]:
        if getattr(transform._labels_getter, "__name__", "") != "_find_labels_default_heuristic":
            self.unknown.append(f"the labels_getter of {name}")
        return {"alpha": transform.alpha, "num_classes": transform.num_classes}


def _is_nearest(interpolation: Any) -> bool:
    return getattr(interpolation, "value", interpolation) in ("nearest", 0)


def _by_field(value: Any, what: str, usual: Any = None) -> Any:
    """Converts an argument that v2 keys by tensor type to one that is keyed by field name."""
    if not isinstance(value, Mapping):
        return value
    by_field = {}
    for key, item in value.items():
        kind = getattr(key, "__name__", key)
        if kind not in ("Image", "Mask", "others"):
            raise ConfigError(f"from_torchvision: {what} has the key {kind}; give Image or Mask")
        by_field[kind.lower()] = item
    if by_field.pop("others", None) not in (None, usual):
        raise ConfigError(f'from_torchvision: {what} has "others"; name Image or Mask instead')
    return {field: item for field, item in by_field.items() if item is not None}
