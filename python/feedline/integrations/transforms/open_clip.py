"""The rules for open_clip's transforms."""

from typing import Any

from feedline import ops
from feedline._operator import Operator
from feedline.integrations.transforms import timm
from feedline.integrations.transforms.translator import (
    Form,
    Translator,
    UntranslatableError,
    require,
)


def steps(translator: Translator, name: str, transform: Any) -> list[Operator]:
    translator.expect(Form.IMAGE)
    match name:
        case "MaybeConvertMode":  # The translator itself takes the one that converts to RGB.
            require(transform, mode=("RGB",))
        case "MaybeToTensor":
            translator.form = Form.TENSOR
            return [ops.ToTensor()]
        case "color_jitter" | "gray_scale":
            nested, _ = translator.branches([transform.transf, []])
            return [ops.RandomApply(nested, transform.p)] if nested else []
        case "ResizeKeepRatio":
            return timm.resize_keep_ratio(transform)
        case "CenterCropOrPad":
            return timm.center_crop_or_pad(transform, "constant")
    raise UntranslatableError
