"""Tells a library's own transforms from subclasses, namesakes and modified instances."""

import re
import sys

# The modules that define each library's transforms. The first match counts.
_LIBRARIES = {
    "torchvision.v2": r"torchvision\.transforms\.v2\..+",
    "torchvision": r"torchvision\.transforms\.(transforms|autoaugment|_presets)",
    "torch": r"torch\.nn\.modules\.container",
    "timm": r"timm\.data\.(transforms|auto_augment|random_erasing)",
    "open_clip": r"open_clip\.transform",
    "albumentations": r"albumentations\..+",
    "transformers": r"transformers\.models\.\w+\.image_processing_\w+",
}


def exact_name(transform: object) -> str | None:
    """Returns a name such as "timm.ToNumpy" for an unmodified instance of a library's own class.

    For anything else it returns None. To have a name is not yet to have a translation.
    """
    name = class_name(transform)
    return None if name is None or modification(transform) else name


def class_name(transform: object) -> str | None:
    """Like `exact_name`, but looks only at the class."""
    kind = type(transform)
    module = str(kind.__module__)
    for library, pattern in _LIBRARIES.items():
        if re.fullmatch(pattern, module):
            is_own = getattr(sys.modules.get(module), kind.__name__, None) is kind
            return f"{library}.{kind.__name__}" if is_own else None
    return None


def modification(transform: object) -> str | None:
    """Describes what makes an instance behave unlike its class, if anything does."""
    attributes = getattr(transform, "__dict__", {})
    if "_forward_hooks" in attributes:
        everywhere = vars(sys.modules["torch.nn.modules.module"])
        for hooks in ("_forward_hooks", "_forward_pre_hooks"):
            if attributes.get(hooks) or everywhere.get(f"_global{hooks}"):
                return "with a forward hook"
    for key in attributes:
        shadowed = getattr(type(transform), key, None)
        if callable(shadowed) and not isinstance(shadowed, type):
            return f"with its {key} replaced"
    return None
