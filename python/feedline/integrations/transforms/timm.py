"""The rules for timm's transforms."""

import math
from typing import Any

from feedline import ops
from feedline._operator import Operator
from feedline.integrations.transforms import timm_policies
from feedline.integrations.transforms.translator import (
    Form,
    Translator,
    UntranslatableError,
    require,
)


def steps(translator: Translator, name: str, transform: Any) -> list[Operator]:
    if name == "RandomErasing":
        translator.expect(Form.TENSOR)
        return _erasing(transform)
    if name in ("MaybeToTensor", "MaybePILToTensor") and translator.form is Form.TENSOR:
        return []
    translator.expect(Form.IMAGE)
    match name:
        case "MaybeToTensor" | "MaybePILToTensor":
            translator.form = Form.TENSOR
            return [ops.ToTensor() if name == "MaybeToTensor" else ops.ToTensor(None)]
        case "ToTensor":  # Unlike torchvision's, it does not scale.
            translator.form = Form.TENSOR
            return [ops.ToTensor(None), ops.ToDtype(transform.dtype)]
        case "ToNumpy":
            translator.form = Form.RESULT
            return [ops.ToTensor(None)]
        case "RandomResizedCropAndInterpolation":
            keys = ("size", "scale", "ratio", "interpolation")
            return [ops.RandomResizedCrop(*(getattr(transform, key) for key in keys))]
        case "ResizeKeepRatio":
            return resize_keep_ratio(transform)
        case "CenterCropOrPad":
            return center_crop_or_pad(transform, transform.padding_mode)
        case "TrimBorder":
            return [ops.Pad(-transform.border_size)]
        case "RandAugment":
            return timm_policies.rand_augment(transform)
        case "AutoAugment":
            return timm_policies.auto_augment(transform)
    raise UntranslatableError


def resize_keep_ratio(transform: Any) -> list[Operator]:
    require(transform, random_scale_prob=(0,), random_aspect_prob=(0,), longest=(0, 1))
    fit = "inside" if transform.longest else "outside"
    return [ops.Resize(transform.size, transform.interpolation, fit=fit, fit_by="dividing")]


def center_crop_or_pad(transform: Any, padding_mode: str) -> list[Operator]:
    return [
        ops.PadIfSmaller(transform.size, transform.fill, center=True, padding_mode=padding_mode),
        ops.CenterCrop(transform.size),
    ]


def _erasing(transform: Any) -> list[Operator]:
    ratio = [math.exp(end) for end in transform.log_aspect_ratio]
    value = "random" if transform.per_pixel else "random_color" if transform.rand_color else 0.0

    def boxes(count: int, p: float) -> list[Operator]:
        scale = transform.min_area / count, transform.max_area / count
        return [ops.RandomErasing(p, scale, ratio, value)] * count

    counts = range(transform.min_count, transform.max_count + 1)
    if list(counts) == [1]:
        return boxes(1, transform.probability)
    choice = ops.RandomChoice([boxes(count, 1) if count else [] for count in counts])
    return [ops.RandomApply([choice], transform.probability)]
