# Generated from the declarations in src/ops by `./run format`. Do not edit.

from collections.abc import Mapping, Sequence
from enum import Enum

from feedline._operator import Operator

__all__ = [
    "CenterCrop",
    "DecodeImage",
    "Normalize",
    "Pad",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomVerticalFlip",
    "Resize",
    "ToTensor",
]

class CenterCrop(Operator):
    """Crops the middle. A smaller image is padded with zeros.

    Matches torchvision, exactly.

    Args:
        size: The result's (height, width), or one number for a square.
        field: Work on these fields only.
    """

    def __init__(self, size: int | Sequence[int], *, field: str | Sequence[str] | None = None) -> None: ...

class DecodeImage(Operator):
    """Decodes JPEG, PNG, WebP, GIF, TIFF, BMP or binary PNM to an HWC image. The bytes pick the codec, not the file's name. Of an animation or a multi-page file it takes the first frame. Of a JPEG it computes only the pixels that later steps use.

    Matches Pillow's `Image.open(file).convert(mode)`, exactly. 16-bit gray is scaled to 8 bits, where Pillow clips it.

    Args:
        mode: "RGB", "RGBA", "L" (gray), "LA", or torchvision's name for one. "UNCHANGED" keeps each file's channels, with a palette or CMYK as RGB, so its batches are lists.
        exif: Whether to turn the image upright by its EXIF orientation.
        dtype: "uint8", or "uint16" to keep 16-bit files whole and widen the others. By default "uint8", or the file's own with "UNCHANGED".
        dct_scaling: Whether a JPEG may be decoded at 1/2, 1/4 or 1/8 of its size, where the resize that follows would still shrink it by 2 or more. It is faster for camera photos, and approximate: the result is within 1 level of the exact one on average.
        max_pixels: A larger image is a bad sample.
        field: The field to decode. "mask" becomes a mask, but a palette gives its colours.
    """

    def __init__(self, mode: str | Enum = "RGB", exif: bool = False, *, dtype: object = None, dct_scaling: bool = False, max_pixels: int = 134217728, field: str = "image") -> None: ...

class Normalize(Operator):
    """Computes (x - mean) / std for each channel, in float32, and rounds it to the image's type. It follows `ToTensor`.

    Matches torchvision, exactly, in float32.

    Args:
        mean: One value, or one for each channel.
        std: The same.
        inplace: Has no effect: no copy is made either way.
        field: Work on these fields only.
    """

    def __init__(self, mean: float | Sequence[float], std: float | Sequence[float], inplace: bool = False, *, field: str | Sequence[str] | None = None) -> None: ...

class Pad(Operator):
    """Adds a border.

    Matches torchvision, exactly.

    Args:
        padding: One width for all sides, (left and right, top and bottom), or (left, top, right, bottom). A negative one crops.
        fill: The constant to pad with: one value, one for each channel, or a dict of those by field.
        padding_mode: "constant", "edge", "reflect" or "symmetric".
        field: Work on these fields only.
    """

    def __init__(self, padding: int | Sequence[int], fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, padding_mode: str = "constant", *, field: str | Sequence[str] | None = None) -> None: ...

class RandomCrop(Operator):
    """Pads, if asked to, and crops at a uniformly random place.

    Matches torchvision, exactly, for the same place.

    Args:
        size: The result's (height, width), or one number for a square.
        padding: As for `Pad`.
        pad_if_needed: Whether to pad an image that is too small. Otherwise it is a bad sample.
        fill: The constant to pad with: one value, one for each channel, or a dict of those by field.
        padding_mode: "constant", "edge", "reflect" or "symmetric".
        field: Work on these fields only.
    """

    def __init__(self, size: int | Sequence[int], padding: int | Sequence[int] | None = None, pad_if_needed: bool = False, fill: float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = 0, padding_mode: str = "constant", *, field: str | Sequence[str] | None = None) -> None: ...

class RandomHorizontalFlip(Operator):
    """Swaps left and right, at random.

    Matches torchvision, exactly.

    Args:
        p: The probability of a flip.
        field: Work on these fields only.
    """

    def __init__(self, p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomResizedCrop(Operator):
    """Crops a random area and aspect ratio, and resizes it. If ten draws do not fit, it takes the largest central crop with an allowed ratio.

    Matches torchvision's distribution of crops, and the pixels of `Resize`.

    Args:
        size: The result's (height, width), or one number for a square.
        scale: The range of the crop's share of the area.
        ratio: The range of its width over its height.
        interpolation: "nearest", "bilinear", "bicubic" or "lanczos", or torchvision's or Pillow's constant for one. "nearest" is Pillow's, which torchvision calls "nearest-exact" on tensors.
        antialias: Whether to filter when shrinking. False does as torchvision does on tensors.
        field: Work on these fields only.
    """

    def __init__(self, size: int | Sequence[int], scale: Sequence[float] = (0.08, 1.0), ratio: Sequence[float] = (0.75, 1.3333333333333333), interpolation: str | int | Enum = "bilinear", antialias: bool | None = True, *, field: str | Sequence[str] | None = None) -> None: ...

class RandomVerticalFlip(Operator):
    """Swaps top and bottom, at random.

    Matches torchvision, exactly.

    Args:
        p: The probability of a flip.
        field: Work on these fields only.
    """

    def __init__(self, p: float = 0.5, *, field: str | Sequence[str] | None = None) -> None: ...

class Resize(Operator):
    """Resizes to an exact size, or keeps the aspect ratio. With one number the result's shape depends on the image, so batches are lists until a crop fixes it.

    Matches torchvision's sizes, and Pillow's `resize`: nearest exactly, bilinear within 2 levels, and bilinear and bicubic within 0.3 on average, without bias. Pillow may go down first; held to going across first, it is within 2 levels for all filters.

    Args:
        size: The result's (height, width), or one number for its shorter side, or None to make the longer side `max_size`.
        interpolation: "nearest", "bilinear", "bicubic" or "lanczos", or torchvision's or Pillow's constant for one. "nearest" is Pillow's, which torchvision calls "nearest-exact" on tensors.
        max_size: A limit for the longer side.
        antialias: Whether to filter when shrinking. False does as torchvision does on tensors.
        field: Work on these fields only.
    """

    def __init__(self, size: int | Sequence[int] | None, interpolation: str | int | Enum = "bilinear", max_size: int | None = None, antialias: bool | None = True, *, field: str | Sequence[str] | None = None) -> None: ...

class ToTensor(Operator):
    """Sets the images' type and layout. Integers become floats from 0 to 1, but an image that holds floats already is not scaled. Masks keep their values and type.

    Matches torchvision's `ToTensor`, then `.to(dtype)`, exactly.

    Args:
        dtype: "uint8", "float16", "bfloat16" or "float32", or a framework's own name for one, such as `torch.float16`.
        layout: "CHW" or "HWC".
        field: Work on these fields only.
    """

    def __init__(self, dtype: object = "float32", layout: str = "CHW", *, field: str | Sequence[str] | None = None) -> None: ...
