"""A PIL image that records crops, resizes and flips, for the engine to compute in one pass."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from feedline import _core
from feedline.errors import ConfigError, DataError
from feedline.lifting.opened_file import OpenedFile, cached_op, run_ops

_FILTERS = {
    Image.Resampling.NEAREST: "nearest",
    Image.Resampling.BILINEAR: "bilinear",
    Image.Resampling.BICUBIC: "bicubic",
    Image.Resampling.LANCZOS: "lanczos",
}
_FLIPS = {
    Image.Transpose.FLIP_LEFT_RIGHT: "RandomHorizontalFlip",
    Image.Transpose.FLIP_TOP_BOTTOM: "RandomVerticalFlip",
}
_MODES = ("RGB", "L")
_MAX_SIDE = 1 << 15  # The limit for an operator's argument.
# Before Pillow 11, `im` is a plain attribute, so an image cannot be computed when it is read.
_IS_SUPPORTED = isinstance(vars(Image.Image).get("im"), property)


class _Edit(NamedTuple):
    op: _core.Op
    with_pillow: Callable[[Any], Any]


class LazyImage(Image.Image):
    """Stands in for the result of some edits to another image, its origin.

    Any use that it does not record goes through `load`, after which it is a plain PIL image.

    Attributes:
        stands_for: The image that it equals and was made for, or None if it has been edited.
    """

    def __init__(
        self, origin: Any, file: OpenedFile | None, edits: tuple[_Edit, ...], may_resize: bool
    ) -> None:
        """`file` is given if the origin is not loaded yet.

        Resizing is recorded only if `may_resize`, since it is the one edit whose pixels may differ
        from Pillow's.
        """
        super().__init__()
        self._origin, self._file, self._edits, self._may_resize = origin, file, edits, may_resize
        self._mode, self._size, self.info = origin.mode, origin.size, origin.info
        self.stands_for: Any = None

    @property
    def has_work(self) -> bool:
        """Whether anything is left to decode or to edit."""
        return self._file is not None or bool(self._edits)

    def compute(self, then: Sequence[_core.Op] = ()) -> Any:
        """Returns the pixels after `then` as a DLPack object, or None if Pillow must make them."""
        ops = [*(edit.op for edit in self._edits), *then]
        try:
            if self._file is not None:
                return self._file.run(ops)
            pixels = np.frombuffer(self._origin.tobytes(), np.uint8)
            return run_ops(pixels.reshape(self._origin.height, self._origin.width, -1), ops)
        except (ConfigError, DataError):  # Pillow decides whether the file is bad.
            return None

    def load(self) -> Any:
        pixels = self.compute() if self.has_work else None
        if pixels is None:
            loaded = self._with_pillow()
        else:
            loaded = Image.frombytes(self.mode, self.size, np.from_dlpack(pixels))
        kind, attributes = Image.Image, vars(loaded)
        if self.stands_for is self._origin:  # It takes the file's own class and attributes.
            kind = type(self._origin)
            attributes = vars(self._origin) | {"_im": loaded.im, "_readonly": 0, "tile": []}
            attributes.pop("load", None)
        self._become(kind, attributes | {"info": self.info})
        return self.load()

    @property
    def im(self) -> Any:
        self.load()
        return self.im

    @im.setter
    def im(self, core: Any) -> None:
        self._become(Image.Image, vars(self._new(core)))

    @property
    def __array_interface__(self) -> Any:
        pixels = self.compute() if self._file is not None else None
        if pixels is None:
            self.load()
            return self.__array_interface__
        pixels = np.from_dlpack(pixels)
        shape = pixels.shape if self.mode == "RGB" else pixels.shape[:2]
        return {"version": 3, "shape": shape, "typestr": "|u1", "data": pixels.data.toreadonly()}

    def __getattr__(self, name: str) -> Any:
        """Gives the attributes of the file that it stands for, such as `filename`."""
        if name.startswith("_") or self.stands_for is None:
            raise AttributeError(f"'Image' object has no attribute {name!r}")
        return getattr(self.stands_for, name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        self.load()
        return self.__reduce_ex__(protocol)

    def __eq__(self, other: object) -> Any:
        self.load()
        return self == other

    def copy(self) -> Any:
        return self._edited()

    __copy__ = copy

    def convert(self, mode: str | None = None, *args: Any, **kwargs: Any) -> Any:
        if args or kwargs or mode not in (self.mode, "RGB"):
            return super().convert(mode, *args, **kwargs)
        if mode == self.mode:
            return self._edited()
        result = self._edited(_Edit(cached_op("RGB"), lambda image: image.convert("RGB")))
        result._mode = "RGB"
        return result

    def crop(self, box: Any = None) -> Any:
        if not self.has_work:  # A smaller origin is cheaper to hand to the engine.
            return LazyImage(self._origin.crop(box), None, (), self._may_resize)
        if box is None or not all(type(side) is int for side in box):
            return super().crop(box)
        left, top, right, bottom = box
        width, height = min(self.width, _MAX_SIDE), min(self.height, _MAX_SIDE)
        if not (0 <= left < right <= width and 0 <= top < bottom <= height):
            return super().crop(box)
        size = right - left, bottom - top
        op = _core.make_op(
            "Crop", {"top": top, "left": left, "height": size[1], "width": size[0]}, []
        )
        return self._edited(_Edit(op, lambda image: image.crop((left, top, right, bottom))), size)

    def resize(
        self, size: Any, resample: Any = None, box: Any = None, reducing_gap: Any = None
    ) -> Any:
        size = tuple(size)
        is_plain = box is None and reducing_gap is None and resample in _FILTERS and len(size) == 2
        # Pillow's nearest reads only the pixels that it keeps, but the engine must get them all.
        is_plain &= self.has_work or resample != Image.Resampling.NEAREST
        if not (self._may_resize and is_plain) or not all(
            type(side) is int and 0 < side <= _MAX_SIDE for side in size
        ):
            image: Any = super() if self.has_work else self._origin
            return image.resize(size, resample, box, reducing_gap)
        op = cached_op("Resize", size=size[::-1], interpolation=_FILTERS[resample])
        return self._edited(_Edit(op, lambda image: image.resize(size, resample)), size)

    def transpose(self, method: Any) -> Any:
        if method not in _FLIPS:
            return super().transpose(method)
        op = cached_op(_FLIPS[method], p=1)
        return self._edited(_Edit(op, lambda image: image.transpose(method)))

    def _edited(self, edit: _Edit | None = None, size: Any = None) -> "LazyImage":
        edits = (*self._edits, edit) if edit else self._edits
        result = LazyImage(self._origin, self._file, edits, self._may_resize)
        result._mode, result._size, result.info = self.mode, size or self.size, self.info.copy()
        return result

    def _with_pillow(self) -> Any:
        image = self._origin.copy() if self._file is None else self._file.decode_with_pillow()
        for edit in self._edits:
            image = edit.with_pillow(image)
        return image

    def _become(self, kind: type, attributes: dict[str, Any]) -> None:
        own = {"_origin", "_file", "_edits", "_may_resize", "stands_for"}
        kept = {name: value for name, value in vars(self).items() if name not in own}
        self.__class__, self.__dict__ = kind, kept | attributes


def defer(image: Any, *, may_resize: bool) -> LazyImage | None:
    """Returns a lazy image that stands for `image`, or None if the engine cannot take that."""
    if type(image) is LazyImage:
        if image._may_resize == may_resize:
            return image
        lazy = image._edited()
        lazy._may_resize = may_resize
    elif (
        _IS_SUPPORTED
        and type(image).__module__.startswith("PIL.")
        and isinstance(image, Image.Image)
        and image.mode in _MODES
        and min(image.size) > 0
        and "transparency" not in image.info
    ):
        lazy = LazyImage(image, OpenedFile.of(image), (), may_resize)
    else:
        return None
    lazy.stands_for = image
    lazy.format = image.format
    return lazy


def is_loaded(value: object) -> bool:
    """Whether `value` is anything but a lazy image, or a file that has only been opened."""
    return getattr(value, "_im", True) is not None


def materialize(value: Any) -> Any:
    """Undoes `defer` with `may_resize`. If `value` has been edited since, it is computed."""
    if type(value) is not LazyImage or not value._may_resize:
        return value
    if value.stands_for is not None:
        return value.stands_for
    value.load()
    return value


def open_lazily(file: Any) -> Any:
    """Like `Image.open` followed by `load`, except that decoding may be left until it is needed."""
    image = Image.open(file)
    lazy = defer(image, may_resize=False)
    if lazy is not None and lazy.has_work:
        return lazy
    image.load()
    return image
