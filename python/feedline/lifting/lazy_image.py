"""A PIL image that records crops, resizes and flips, for the engine to compute in one pass."""

import functools
import io
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from feedline import _core
from feedline.errors import ConfigError, DataError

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

_local = threading.local()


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
        self, origin: Any, file: bytes | None, edits: tuple[_Edit, ...], may_resize: bool
    ) -> None:
        """`file` has the origin's bytes, if that is not loaded yet.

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
        if self._file is None:
            pixels = np.frombuffer(self._origin.tobytes(), np.uint8)
            image: Any = pixels.reshape(self._origin.height, self._origin.width, -1)
        else:
            image = np.frombuffer(self._file, np.uint8)
            ops.insert(0, _operator("DecodeImage", mode=self._origin.mode))
        try:
            return _runner().run(image, ops)
        except (ConfigError, DataError):  # Pillow decides whether the file is bad.
            return None

    def load(self) -> Any:
        if self.stands_for is self._origin:
            loaded = self._with_pillow()  # It keeps the file's own class and attributes.
        elif self._edits and (pixels := self.compute()) is not None:
            loaded = Image.frombytes(self.mode, self.size, np.from_dlpack(pixels))
        else:
            loaded = self._with_pillow().copy()
        attributes = vars(loaded) | {"info": self.info}
        if loaded is self._origin and self._file is not None:
            attributes["_im"] = loaded.im.copy()  # Other lazy images may still need the origin.
        self._become(type(loaded), attributes)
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
        result = self._edited(_Edit(_operator("RGB"), lambda image: image.convert("RGB")))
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
        if not (self._may_resize and is_plain) or not all(
            type(side) is int and 0 < side <= _MAX_SIDE for side in size
        ):
            return super().resize(size, resample, box, reducing_gap)
        op = _operator("Resize", size=size[::-1], interpolation=_FILTERS[resample])
        return self._edited(_Edit(op, lambda image: image.resize(size, resample)), size)

    def transpose(self, method: Any) -> Any:
        if method not in _FLIPS:
            return super().transpose(method)
        op = _operator(_FLIPS[method], p=1)
        return self._edited(_Edit(op, lambda image: image.transpose(method)))

    def _edited(self, edit: _Edit | None = None, size: Any = None) -> "LazyImage":
        edits = (*self._edits, edit) if edit else self._edits
        result = LazyImage(self._origin, self._file, edits, self._may_resize)
        result._mode, result._size, result.info = self.mode, size or self.size, self.info.copy()
        return result

    def _with_pillow(self) -> Any:
        image = self._origin
        try:
            image.load()
        except Exception as error:
            error._feedline_is_late = True  # type: ignore[attr-defined]
            raise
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
        lazy = LazyImage(image, _take_file(image), (), may_resize)
    else:
        return None
    lazy.stands_for = image
    lazy.format = image.format
    return lazy


def is_loaded(value: object) -> bool:
    """Whether `value` is anything but a lazy image, or a file that has only been opened."""
    return getattr(value, "_im", True) is not None


def settle(value: Any) -> Any:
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


def is_late_error(error: BaseException) -> bool:
    """Whether `error` comes from decoding, which would have failed sooner but for laziness."""
    return hasattr(error, "_feedline_is_late")


def _take_file(image: Any) -> bytes | None:
    """Returns the bytes of a complete JPEG or PNG file that is open but not loaded, or None."""
    is_untouched = image._im is None and not getattr(image, "decoderconfig", ())  # By `draft`.
    if not is_untouched or image.format not in ("JPEG", "PNG") or image.fp is None:
        return None
    if getattr(image, "is_animated", False):
        return None
    opened = image.fp
    opened.seek(0)
    file: bytes = opened.read()
    # Loading would have closed the file. The image stays usable, since its owner may keep it.
    if image._exclusive_fp:
        in_memory = io.BytesIO(file)
        for holder in filter(None, (image, getattr(image, "png", None))):
            vars(holder).update({k: in_memory for k, v in vars(holder).items() if v is opened})
        opened.close()
    is_complete = _is_complete_jpeg(file) if image.format == "JPEG" else _is_plain_png(file)
    return file if is_complete else None


def _is_complete_jpeg(file: bytes) -> bool:
    return file.endswith(b"\xff\xd9") or file.rfind(b"\xff\xd9") > file.rfind(b"\xff\xda")


def _is_plain_png(file: bytes) -> bool:
    """Whether it has 8 bits, and only IEND follows the pixels. Other chunks would change `info`."""
    name = file.rfind(b"IDAT")
    end = name + 8 + int.from_bytes(file[name - 4 : name], "big")
    return file[24] == 8 and file[end + 4 : end + 8] == b"IEND"


@functools.lru_cache(maxsize=1024)
def _operator(name: str, **arguments: Any) -> _core.Op:
    listed = {key: list(v) if isinstance(v, tuple) else v for key, v in arguments.items()}
    return _core.make_op(name, listed, [])


def _runner() -> _core.ImageRunner:
    # A forked child must not write to the JPEG index through its parent's descriptors.
    if getattr(_local, "process", None) != os.getpid():
        _local.process, _local.runner = os.getpid(), _core.ImageRunner()
    runner: _core.ImageRunner = _local.runner
    return runner
