"""Recognizes the steps that only convert a Pillow image to RGB."""

import dis
import functools
import inspect
import sys
from types import CodeType, FunctionType
from typing import Any

from feedline.integrations.transforms.names import exact_name

# The compiler shapes a one-line conditional unlike a statement, so each form is listed.
_BODIES = (
    "return CONVERTED",
    "image = CONVERTED\n return image",
    "return CONVERTED if image.mode != 'RGB' else image",
    "return image if image.mode == 'RGB' else CONVERTED",
    "if image.mode != 'RGB':\n  image = CONVERTED\n return image",
    "if image.mode != 'RGB':\n  return CONVERTED\n return image",
    "if image.mode == 'RGB':\n  return image\n return CONVERTED",
)
_CALLS = ("image.convert('RGB')", "image.convert(mode='RGB')")


def only_converts_to_rgb(step: Any) -> bool:
    """Returns whether all that `step` does to a Pillow image is `image.convert("RGB")`."""
    if type(step) is FunctionType:
        return _meaning(step.__code__) in _known_meanings()
    name = exact_name(step)
    if name == "torchvision.v2.Lambda":
        pillow = getattr(sys.modules.get("PIL.Image"), "Image", object)
        if object not in step.types and pillow not in step.types:
            return False
    if name in ("torchvision.Lambda", "torchvision.v2.Lambda"):
        return only_converts_to_rgb(step.lambd)
    if name == "open_clip.MaybeConvertMode":
        return bool(step.mode == "RGB")
    return name == "torchvision.v2.RGB"


@functools.cache
def _known_meanings() -> list[object]:
    """Compiles the templates on first use, since bytecode differs between Python's versions."""
    sources = [f"def f(image):\n {b}".replace("CONVERTED", c) for b in _BODIES for c in _CALLS]
    # A method call compiles differently if the module also imports the variable's name.
    sources += [f"import image\n{source}" for source in sources]
    constants = [each for source in sources for each in compile(source, "", "exec").co_consts]
    return [_meaning(code) for code in constants if isinstance(code, CodeType)]


def _meaning(code: CodeType) -> object:
    """Returns what decides a function's behaviour: not its docstring, nor its variables' names."""
    instructions = [
        (each.opname, code.co_consts[each.arg or 0] if each.opcode in dis.hasconst else each.arg)
        for each in dis.get_instructions(code)
    ]
    variadic = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    return instructions, code.co_names, code.co_argcount, code.co_kwonlyargcount, variadic
