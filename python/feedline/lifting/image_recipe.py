"""A whole transform as native operators, for a dataset whose images the engine reads itself."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image

from feedline import _core, ops
from feedline._operator import Operator
from feedline.errors import Error
from feedline.integrations.pytorch.batches import Columns, Recipe, rows_of
from feedline.integrations.transforms import translate
from feedline.workers.global_generators import seeded_global_generators

_MAX_PIXELS = 1 << 30  # The most that DecodeImage allows.
_TEST_SIZE = (512, 512)
# After a conversion to floats, the engine is fast only with these. Others are faster in PyTorch.
_FAST_ON_FLOATS = (
    ops.CenterCrop,
    ops.Normalize,
    ops.RandomErasing,
    ops.RandomHorizontalFlip,
    ops.RandomVerticalFlip,
    ops.ToDtype,
    ops.ToTensor,
)


class NotNativeError(Exception):
    """Says why a dataset cannot run natively as a whole."""


class ImageRecipe(Recipe):
    """Makes (image, target) pairs from the paths of files, or from arrays."""

    def __init__(self, steps: Sequence[Operator], tensor_class: type) -> None:
        super().__init__(None, steps)
        self._tensor_class = tensor_class
        self.reads_files = isinstance(steps[0], ops.DecodeImage)

    def pack(self, inputs: list[Any]) -> Any:
        return inputs if self.reads_files else np.array(inputs, order="C")

    def to_items(self, columns: Columns, targets: list[Any]) -> list[Any]:
        return list(zip(rows_of(columns["image"], self._tensor_class), targets, strict=True))


# Equal transforms get one recipe, so that the parts of a ConcatDataset use the same threads.
_recipes: weakref.WeakValueDictionary[tuple[str, type], ImageRecipe] = weakref.WeakValueDictionary()


def recipe_for(transform: Any, mode: str, size: tuple[int, int] | None) -> ImageRecipe:
    """Translates a transform of PIL images. They are arrays of that size, or else files.

    Raises:
        NotNativeError: If there is no translation that is both right and faster.
    """
    if transform is None:
        raise NotNativeError("it has no transform, so its items are PIL images")
    translation = translate(transform)
    if translation.unknown:
        raise NotNativeError(f"no translation is known for {'; '.join(translation.unknown)}")
    steps = translation.steps
    _check_speed(steps)
    tensor_class = tensor_class_of(transform, steps, mode, size or _TEST_SIZE)
    if size is None:
        # Pillow warns of a larger image, or refuses it.
        limit = int(min(Image.MAX_IMAGE_PIXELS or _MAX_PIXELS, _MAX_PIXELS))
        steps = [ops.DecodeImage(mode, max_pixels=limit), *steps]
    return _recipes.setdefault((repr(steps), tensor_class), ImageRecipe(steps, tensor_class))


def tensor_class_of(
    transform: Any, steps: Sequence[Operator], mode: str, size: tuple[int, int]
) -> type:
    """Tries a transform and its translation on a blank image, and returns the result's class.

    Raises:
        NotNativeError: If either fails, or if they do not give the same kind of tensor.
    """
    image = Image.new(mode, size[::-1])
    try:
        with seeded_global_generators(0):
            theirs = transform(image)
    except Exception as error:
        raise NotNativeError(f"its transform fails on a blank {mode} image: {error}") from error
    if not isinstance(theirs, torch.Tensor):
        raise NotNativeError(f"its transform gives {type(theirs).__name__}, not a tensor")
    try:
        pixels = np.zeros((*size, len(mode)), np.uint8)
        ours = _core.ImageRunner().run(pixels, [step._native for step in steps])
    except Error as error:
        raise NotNativeError(str(error)) from error
    ours = torch.from_dlpack(ours)
    # The height and the width may be random.
    if (ours.dtype, ours.shape[:-2], ours.device) != (
        theirs.dtype,
        theirs.shape[:-2],
        theirs.device,
    ):
        raise NotNativeError(f"its transform gives {theirs.dtype} {tuple(theirs.shape)}")
    return type(theirs)


def _check_speed(steps: Sequence[Operator]) -> None:
    has_floats = False
    for step in steps:
        name = type(step).__name__
        if step._native.works_on_batches():
            raise NotNativeError(f"{name} works on whole batches")
        if has_floats and not isinstance(step, _FAST_ON_FLOATS):
            raise NotNativeError(f"{name} comes after the conversion to floats; put it before")
        if isinstance(step, ops.ToTensor | ops.ToDtype):
            has_floats |= step._native.spec()["dtype"] not in (None, "uint8")
