"""Translates other libraries' transforms into operators, without importing those libraries."""

from dataclasses import dataclass

from feedline._operator import Operator
from feedline.errors import ConfigError
from feedline.integrations.transforms import (
    albumentations,
    open_clip,
    timm,
    torchvision,
    transformers,
)
from feedline.integrations.transforms.names import exact_name
from feedline.integrations.transforms.rgb import only_converts_to_rgb
from feedline.integrations.transforms.translator import Rules, Translator

__all__ = ["Translation", "exact_name", "from_torchvision", "only_converts_to_rgb", "translate"]

_RULES: dict[str, Rules] = {
    "albumentations": albumentations.steps,
    "open_clip": open_clip.steps,
    "timm": timm.steps,
    "torch": torchvision.steps,
    "torchvision": torchvision.steps,
    "transformers": transformers.steps,
}


@dataclass(frozen=True)
class Translation:
    """The operators that do what a transform does, or else the reasons why there are none."""

    steps: list[Operator]
    unknown: list[str]


def translate(transform: object) -> Translation:
    """Like `from_torchvision`, but lists what it cannot translate instead of raising an error."""
    translator = Translator(_RULES)
    steps = translator.steps(transform)
    return Translation([] if translator.unknown else steps, translator.unknown)


def from_torchvision(transform: object) -> list[Operator]:
    """Converts a transform to the feedline operators that do the same.

    It takes the transforms of torchvision, timm, open_clip and Albumentations, and Hugging Face's
    image processors. The operators start from decoded RGB images, so put `DecodeImage()` before
    them if the source gives image files.

    Args:
        transform: One transform, such as a `Compose` or what `weights.transforms()` returns, or a
            list of them.

    Returns:
        A list of operators.

    Raises:
        ConfigError: If a step has no known equivalent, such as a subclass or most `Lambda`s. The
            message names the step, and the setting that is in the way.

    Examples:
        ```python
        ops = [fl.DecodeImage(), *fl.from_torchvision(transform)]
        ```
    """
    translation = translate(transform)
    if translation.unknown:
        raise ConfigError(
            f"from_torchvision: cannot translate {'; '.join(translation.unknown)}. Convert the "
            "other steps, and put an operator or a Map() in its place "
            "(docs/reference/transforms.md lists what is translated)"
        )
    return translation.steps
