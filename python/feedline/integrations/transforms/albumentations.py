"""The rules for Albumentations' transforms."""

import functools
import re
import sys
from typing import Any

from feedline import ops
from feedline._operator import Operator
from feedline.integrations.transforms.names import class_name, exact_name
from feedline.integrations.transforms.translator import (
    Form,
    Translator,
    UntranslatableError,
    require,
)

# Later versions are another project, AlbumentationsX, which is imported by the same name.
_OLDEST, _NEWEST = (1, 4, 0), (2, 0, 8)
# OpenCV's constants.
_NEAREST, _LINEAR, _LINEAR_EXACT, _NEAREST_EXACT = 0, 1, 5, 6
_BORDERS = {0: "constant", 1: "edge", 2: "symmetric", 4: "reflect"}


def steps(
    translator: Translator, name: str, transform: Any, is_forced: bool = False
) -> list[Operator]:
    _require_version(_OLDEST)
    translator.expect(Form.IMAGE, Form.FLOATS)
    require(transform, replay_mode=(False,), deterministic=(False,), always_apply=(False, None))
    require(
        transform, save_applied_params=(False,), mask_interpolation=(None, _NEAREST, _NEAREST_EXACT)
    )
    if transform._additional_targets:
        raise UntranslatableError("with additional_targets")
    for target in getattr(transform, "processors", ()):
        raise UntranslatableError(f"with {'bbox' if target == 'bboxes' else 'keypoint'}_params")
    p = 1 if is_forced and transform.p > 0 else transform.p
    if name in ("HorizontalFlip", "VerticalFlip"):
        return [getattr(ops, f"Random{name}")(p)]
    if p >= 1:
        return _applied(translator, name, transform)
    applied, _ = translator.branches(
        [True, False], lambda happens: _applied(translator, name, transform) if happens else []
    )
    return [ops.RandomApply(applied, p)] if applied else []


def _require_version(oldest: tuple[int, ...]) -> None:
    version = sys.modules["albumentations"].__version__
    if not oldest <= tuple(map(int, re.findall(r"\d+", version)[:3])) <= _NEWEST:
        raise UntranslatableError(f"of version {version}")


def _applied(translator: Translator, name: str, transform: Any) -> list[Operator]:
    """Returns what the transform does once it is decided that it applies."""
    match name:
        case "Compose" | "Sequential":
            return _sequence(translator, _parts(transform))
        case "OneOf":
            return _one_of(translator, transform)
        case "NoOp":
            return []
        case "ToTensorV2":
            translator.form = Form.TENSOR
            return [ops.ToTensor(None)]
        case "Normalize" | "ToFloat":
            return _to_floats(translator, name, transform)
        case "Resize" | "RandomResizedCrop" | "SmallestMaxSize" | "LongestMaxSize":
            return [_resizing(name, transform)]
        case "ToGray" | "InvertImg" | "ColorJitter" | "RandomBrightnessContrast":
            translator.expect(Form.IMAGE)
            return [_colour(name, transform)]
        case "Rotate" | "Affine" | "ShiftScaleRotate":
            _require_version(_NEWEST)  # Their geometry has changed between versions.
            require(transform, interpolation=(_LINEAR,))
            return [(_rotation if name == "Rotate" else _affine)(transform, translator.form)]
    return _copying(name, transform, translator.form)


def _parts(container: Any) -> list[Any]:
    for part in container.transforms:
        # Another library's step would not take the keywords that the container passes.
        name = class_name(part) or ""
        if not name.startswith("albumentations.") and (name or not hasattr(part, "p")):
            raise UntranslatableError(f"that holds {name or type(part).__name__}")
    return list(container.transforms)


def _sequence(translator: Translator, parts: list[Any]) -> list[Operator]:
    result: list[Operator] = []
    for before, part in zip([None, *parts], parts, strict=False):
        result += translator.steps(part)
        if not translator.unknown and _fills_a_box(before, part):
            # It crops nothing, but tells the loader that all sizes are equal.
            result.append(ops.CenterCrop((part.min_height, part.min_width)))
    return result


def _fills_a_box(resize: Any, pad: Any) -> bool:
    names = exact_name(resize), exact_name(pad)
    if names != ("albumentations.LongestMaxSize", "albumentations.PadIfNeeded"):
        return False
    fits = all(h <= pad.min_height and w <= pad.min_width for h, w in _boxes(resize))
    return fits and resize.p >= 1 and pad.p >= 1


def _one_of(translator: Translator, transform: Any) -> list[Operator]:
    # The step that is drawn is applied whatever its own `p`, which is only its weight.
    forced = functools.partial(steps, is_forced=True)
    branches = translator.branches(_parts(transform), lambda part: translator.steps(part, forced))
    return [ops.RandomChoice(branches, transform.transforms_ps)] if any(branches) else []


def _to_floats(translator: Translator, name: str, transform: Any) -> list[Operator]:
    was_floats, translator.form = translator.form is Form.FLOATS, Form.FLOATS
    if name == "Normalize":
        require(transform, normalization=("standard",))
        # These two are what it applies. They are fixed when it is made, unlike `mean` and `std`.
        return [ops.ToDtype("float32"), ops.Normalize(transform.mean_np, 1 / transform.denominator)]
    if was_floats:
        return []
    if transform.max_value in (None, 255):
        return [ops.ToTensor(layout="HWC")]
    return [ops.ToDtype("float32"), ops.Normalize(0, transform.max_value)]


def _resizing(name: str, transform: Any) -> Operator:
    # Not cubic: Resize clips the overshoot between its two passes, and OpenCV does not.
    require(transform, interpolation=(_LINEAR, _LINEAR_EXACT), area_for_downscale=(None,))
    if name == "Resize":
        return ops.Resize((transform.height, transform.width), antialias=False)
    if name == "RandomResizedCrop":
        return ops.RandomResizedCrop(
            transform.size, transform.scale, transform.ratio, antialias=False
        )
    fit = "inside" if name == "LongestMaxSize" else "outside"
    choices = [ops.Resize(box, antialias=False, fit=fit) for box in _boxes(transform)]
    return choices[0] if len(choices) == 1 else ops.RandomChoice(choices)


def _boxes(transform: Any) -> list[tuple[int, int]]:
    sides = transform.max_size
    if sides is not None:
        return [(side, side) for side in (sides if isinstance(sides, list | tuple) else [sides])]
    if None in transform.max_size_hw:
        raise UntranslatableError(f"with max_size_hw={transform.max_size_hw}")
    return [transform.max_size_hw]


def _colour(name: str, transform: Any) -> Operator:
    if name == "ToGray":
        require(transform, method=("weighted_average",), num_output_channels=(3,))
        return ops.Grayscale(3)
    if name == "InvertImg":
        return ops.RandomInvert(1)
    if name == "ColorJitter":
        keys = ("brightness", "contrast", "saturation", "hue")
        return ops.ColorJitter(*(getattr(transform, key) for key in keys))
    require(transform, brightness_by_max=(True,), ensure_safe_range=(False,))
    limits = sorted(transform.brightness_limit), sorted(transform.contrast_limit)
    return ops.RandomBrightnessContrast(*limits, p=1)


def _rotation(transform: Any, form: Form) -> Operator:
    require(transform, crop_border=(False,))
    return ops.RandomRotation(transform.limit, "bilinear", **_border(transform, form))


def _affine(transform: Any, form: Form) -> Operator:
    require(transform, fit_output=(False,), balanced_scale=(False,))
    nothing = {"x": (0, 0), "y": (0, 0)}
    require(transform, shear=(nothing,), translate_px=(None, nothing))
    shifts = transform.translate_px or transform.translate_percent or nothing
    if any(low != -high for low, high in shifts.values()):
        raise UntranslatableError(f"with the lopsided translate_percent={shifts}")
    return ops.RandomAffine(
        sorted(-angle for angle in transform.rotate),  # Ours turns clockwise, as torchvision's.
        (abs(shifts["x"][1]), abs(shifts["y"][1])),
        transform.scale["x"],
        interpolation="bilinear",
        height_scale=None if transform.keep_ratio else transform.scale["y"],
        rounding="trunc",
        **_border(transform, form),
    )


def _copying(name: str, transform: Any, form: Form) -> list[Operator]:
    """Translates the transforms that only move whole pixels."""
    match name:
        case "RandomRotate90":
            return [ops.RandomChoice([[], *(_quarter_turns(count) for count in (1, 2, 3))])]
        case "Transpose":
            return [_quarter_turns(1), ops.RandomVerticalFlip(1)]
        case "PadIfNeeded":
            require(transform, pad_height_divisor=(None,), pad_width_divisor=(None,))
            return [
                _padding(transform, (transform.min_height, transform.min_width), "position", form)
            ]
        case "CenterCrop" | "RandomCrop":
            size = transform.height, transform.width
            pads = getattr(transform, "pad_if_needed", False)
            padding = [_padding(transform, size, "pad_position", form)] if pads else []
            if name == "RandomCrop":
                return [*padding, ops.RandomCrop(size)]
            return [*padding, ops.CenterCrop(size, rounding="trunc", pad_if_needed=False)]
    raise UntranslatableError


def _quarter_turns(count: int) -> Operator:
    return ops.RandomRotation((90 * count, 90 * count), expand=True)


def _padding(transform: Any, size: tuple[int, int], position: str, form: Form) -> Operator:
    require(transform, **{position: ("center", "top_left")})
    is_centred = getattr(transform, position) == "center"
    return ops.PadIfSmaller(size, center=is_centred, **_border(transform, form))


def _border(transform: Any, form: Form) -> dict[str, Any]:
    require(transform, border_mode=tuple(_BORDERS), fill_mask=(0, None))
    fill = transform.fill
    # Only a float is repeated for each channel. OpenCV fills up anything else with zeros.
    if not (isinstance(fill, float) or fill == 0 or (isinstance(fill, tuple) and len(fill) == 3)):
        raise UntranslatableError(f"with fill={fill!r}")
    # A fill for each channel is a colour, which the operators do not give to masks.
    colour = fill if isinstance(fill, tuple) else [fill] * (3 if fill else 1)
    if form is Form.IMAGE:
        colour = [min(max(round(value), 0), 255) for value in colour]
    return {"fill": colour, "padding_mode": _BORDERS[transform.border_mode]}
