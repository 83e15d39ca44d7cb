"""The rules for Hugging Face's image processors."""

import math
import re
import sys
from typing import Any

from feedline import ops
from feedline._operator import Operator
from feedline.integrations.transforms.translator import (
    Form,
    Translator,
    UntranslatableError,
    require,
)

# These resize, crop the centre, rescale and normalize, and do nothing else to an image.
_CROPPING = {"Beit", "Bit", "CLIP", "ChineseCLIP", "DeiT", "Levit", "MobileNetV1", "MobileNetV2"}
# So do these, but before version 5 some of them ignore `do_center_crop`.
_NOT_CROPPING = {"Blip", "ConvNext", "DINOv3ViT", "Pvt", "Siglip", "ViT"}
_TENSOR_BACKENDS = {"TorchvisionBackend", "BaseImageProcessorFast"}
# Pillow's constants.
_NEAREST, _LANCZOS, _BILINEAR, _BICUBIC = range(4)
_CONVNEXT_SQUASHES_FROM = 384


def steps(translator: Translator, name: str, processor: Any) -> list[Operator]:
    model = re.sub("ImageProcessor(Fast|Pil)?$", "", name)
    if model not in _CROPPING | _NOT_CROPPING:
        raise UntranslatableError
    version = sys.modules["transformers"].__version__
    if not version.startswith(("4.", "5.")):
        raise UntranslatableError(f"of version {version}")
    translator.expect(Form.IMAGE)
    translator.form = Form.RESULT
    require(processor, do_pad=(None, False), device=(None, "cpu"), input_data_format=(None,))
    require(processor, data_format=(None, "channels_first"))
    is_old = version.startswith("4.")
    if is_old and model in _NOT_CROPPING:
        require(processor, do_center_crop=(None, False))

    on_tensors = any(kind.__name__ in _TENSOR_BACKENDS for kind in type(processor).__mro__)
    resizing, crops = _resizing(model, processor, on_tensors) if processor.do_resize else ([], [])
    if getattr(processor, "do_center_crop", None):
        crop = _sizes(processor, "crop_size")
        crops.append((crop["height"], crop["width"]))
    if crops and is_old and on_tensors:
        # Its rounding changed from one 4.x to another.
        raise UntranslatableError(f"with a centre crop in version {version}")
    cropping = [ops.CenterCrop(size, rounding="trunc" if on_tensors else "floor") for size in crops]
    return [*resizing, *cropping, *_conversion(processor)]


def _sizes(processor: Any, key: str) -> dict[str, int]:
    value = getattr(processor, key)
    if isinstance(value, int | tuple | list):
        raise UntranslatableError(f"with {key}={value}, not a dict")
    sizes = value if isinstance(value, dict) else vars(value)
    return {name: side for name, side in sizes.items() if side is not None}


def _resizing(
    model: str, processor: Any, on_tensors: bool
) -> tuple[list[Operator], list[tuple[int, int]]]:
    """Returns the resize, and the size of any centre crop that is part of it."""
    if model == "DINOv3ViT":  # It resizes floats, whose bicubic overshoot is not clipped.
        require(processor, resample=(_BILINEAR,))
    # On tensors, what the other two filters mean depends on the versions installed.
    require(
        processor, resample=(_BILINEAR, _BICUBIC, *([] if on_tensors else [_NEAREST, _LANCZOS]))
    )
    resample, sizes = int(processor.resample), _sizes(processor, "size")
    if sizes.keys() == {"height", "width"} and model != "ConvNext":
        return [ops.Resize((sizes["height"], sizes["width"]), resample)], []
    if sizes.keys() != {"shortest_edge"}:
        raise UntranslatableError(f"with size={sizes}")
    side = sizes["shortest_edge"]
    if model != "ConvNext":
        return [ops.Resize(int(256 / 224 * side) if model == "Levit" else side, resample)], []
    if side >= _CONVNEXT_SQUASHES_FROM:
        return [ops.Resize((side, side), resample)], []
    return [ops.Resize(int(side / processor.crop_pct), resample)], [(side, side)]


def _conversion(processor: Any) -> list[Operator]:
    factor = processor.rescale_factor if processor.do_rescale else 1
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
    if math.isclose(factor, 1 / 255):
        return [ops.ToTensor(), *([ops.Normalize(mean, std)] if processor.do_normalize else [])]
    if not (processor.do_rescale or processor.do_normalize):
        return [ops.ToTensor(None)]

    def unscaled(values: Any) -> list[float]:
        return [x / factor for x in (values if isinstance(values, list | tuple) else [values])]

    return [
        ops.ToTensor(None),
        ops.ToDtype("float32"),
        ops.Normalize(unscaled(mean), unscaled(std)),
    ]
