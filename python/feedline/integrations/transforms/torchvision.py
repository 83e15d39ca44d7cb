"""The rules for torchvision's transforms, v1 and v2."""

from collections.abc import Mapping
from typing import Any

from feedline import _core, ops
from feedline._operator import Operator
from feedline.integrations.transforms.names import class_name
from feedline.integrations.transforms.translator import Form, Translator, UntranslatableError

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


def steps(translator: Translator, name: str, transform: Any) -> list[Operator]:
    translator.expect(Form.IMAGE, Form.TENSOR)
    if name in ("Compose", "Sequential"):
        return translator.sequence(_parts(transform.transforms if name == "Compose" else transform))
    if name == "RandomApply":
        nested, _ = translator.branches([_parts(transform.transforms), []])
        return [ops.RandomApply(nested, transform.p)] if nested else []
    if name == "RandomChoice":
        return [ops.RandomChoice(translator.branches(_parts(transform.transforms)), transform.p)]
    if name == "ImageClassification":  # What `weights.transforms()` gives.
        translator.expect(Form.IMAGE)
        translator.form = Form.TENSOR
        return [
            ops.Resize(transform.resize_size, transform.interpolation),
            ops.CenterCrop(transform.crop_size),
            ops.ToTensor(),
            ops.Normalize(transform.mean, transform.std),
        ]
    if name in ("ToTensor", "ToImage", "PILToTensor", "ToDtype", "ConvertImageDtype"):
        return _conversion(translator, name, transform)
    if name in ("Identity", "ToPureTensor"):
        return []
    if name in ("MixUp", "CutMix"):
        if getattr(transform._labels_getter, "__name__", "") != "_find_labels_default_heuristic":
            raise UntranslatableError("with a labels_getter of its own")
        return [getattr(ops, name)(alpha=transform.alpha, num_classes=transform.num_classes)]
    if name in _DIRECT_EQUIVALENTS:
        return [getattr(ops, name)(**_arguments(name, transform, translator.form is Form.TENSOR))]
    raise UntranslatableError


def _parts(transforms: Any) -> list[Any]:
    parts = list(transforms)
    for part in parts:
        # These take or give dicts, so the container does not make an image with them.
        if (name := class_name(part) or "").startswith(("albumentations.", "transformers.")):
            raise UntranslatableError(f"that holds {name}")
    return parts


def _conversion(translator: Translator, name: str, transform: Any) -> list[Operator]:
    was_tensor, translator.form = translator.form is Form.TENSOR, Form.TENSOR
    if name == "ToTensor":  # v2's ToTensor leaves a tensor unchanged.
        return [] if was_tensor else [ops.ToTensor()]
    # If this transform accepts only tensors, the dataset must have given CHW tensors.
    to_tensor: list[Operator] = [] if was_tensor else [ops.ToTensor(None)]
    if name in ("ToImage", "PILToTensor"):
        return to_tensor
    dtype = _by_field(transform.dtype, "dtype")
    return [*to_tensor, ops.ToDtype(dtype, scale=getattr(transform, "scale", True))]


def _arguments(name: str, transform: Any, on_tensors: bool) -> dict[str, Any]:
    declaration = next(d for d in _core.declarations() if d["name"] == name)
    # Parameters that torchvision lacks are keyword-only.
    keys = [p["name"] for p in declaration["parameters"] if not p["keyword_only"]]
    arguments = {key: getattr(transform, _ATTRIBUTES.get(key, key)) for key in keys}
    if callable(arguments.get("labels_getter")):
        raise UntranslatableError("with a labels_getter of its own")
    if name == "SanitizeBoundingBoxes":
        arguments["keep_crowds"] = True
    if "antialias" in arguments:
        if on_tensors and _is_nearest(arguments["interpolation"]):
            raise UntranslatableError("with NEAREST on tensors, unlike NEAREST_EXACT")
        # Pillow always antialiases.
        arguments["antialias"] = bool(arguments["antialias"]) or not on_tensors
    if "fill" in arguments:
        arguments["fill"] = _by_field(arguments["fill"], "fill", usual=0)
    if name == "RandomCrop" and ".v2." in type(transform).__module__ and transform.padding:
        left, right, top, bottom = transform.padding  # v2 keeps it in another order.
        arguments["padding"] = [left, top, right, bottom]
    if arguments.get("value", 0) is None:
        arguments["value"] = "random"
    return arguments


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
            raise UntranslatableError(f"with the key {kind} in its {what}, not Image or Mask")
        by_field[kind.lower()] = item
    if by_field.pop("others", None) not in (None, usual):
        raise UntranslatableError(f'with "others" in its {what}, not Image or Mask')
    return {field: item for field, item in by_field.items() if item is not None}
