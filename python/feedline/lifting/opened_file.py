"""Has the engine decode a file that Pillow has opened, but not loaded."""

import functools
import io
import os
import threading
import weakref
from typing import Any

import numpy as np
from PIL import Image

from feedline import _core

# Only the cropped part of a JPEG is decoded. So that is worth repeating for a few crops.
_MOST_PARTIAL_DECODES = 3

_local = threading.local()


class OpenedFile:
    """The bytes of a complete JPEG or PNG file, and its pixels once they are worth keeping."""

    def __init__(self, image: Any, content: bytes) -> None:
        self._content, self._mode = content, image.mode
        self._partial_decodes = _MOST_PARTIAL_DECODES if image.format == "JPEG" else 0
        self._pixels: Any = None

    @classmethod
    def of(cls, image: Any) -> "OpenedFile | None":
        """Returns the file of an image that is not loaded, or None if Pillow must decode it."""
        if image._im is not None or getattr(image, "decoderconfig", False):  # `draft` sets it.
            return None
        if isinstance(loader := vars(image).get("load"), _LoadFromMemory):
            return loader.file
        if image.format not in ("JPEG", "PNG") or image.fp is None:
            return None
        image.fp.seek(0)
        content = image.fp.read()
        is_usual = _is_complete_jpeg if image.format == "JPEG" else _is_plain_png
        if getattr(image, "is_animated", False) or not is_usual(content):
            return None
        file = cls(image, content)
        image.load = _LoadFromMemory(image, file, content)
        return file

    def run(self, ops: list[_core.Op]) -> Any:
        """Returns the image after `ops`, as a DLPack object. Raises DataError for a bad file."""
        if self._pixels is None:
            content = np.frombuffer(self._content, np.uint8)
            decode = cached_op("DecodeImage", mode=self._mode)
            if self._partial_decodes > 0:
                self._partial_decodes -= 1
                return run_ops(content, [decode, *ops])
            self._pixels = np.from_dlpack(run_ops(content, [decode]))
        return run_ops(self._pixels, ops)

    def decode_with_pillow(self) -> Any:
        try:
            return Image.open(io.BytesIO(self._content)).copy()
        except Exception as error:
            error._feedline_is_late = True  # type: ignore[attr-defined]
            raise


class _LoadFromMemory:
    """Replaces `load` on an image that Pillow would have loaded by now.

    Loading would have closed the file, and the image would still be usable after a `with` block.
    """

    def __init__(self, image: Any, file: OpenedFile, content: bytes) -> None:
        self.file, self._image, self._content = file, weakref.ref(image), content
        if image._exclusive_fp:
            image.fp.close()

    def __call__(self) -> Any:
        image: Any = self._image()
        del image.load
        image.fp = io.BytesIO(self._content)
        if image.format == "PNG":
            image.png.fp = image._fp = image.fp
        return image.load()


def is_late_error(error: BaseException | None) -> bool:
    """Whether `error` comes from decoding, which would have failed sooner but for laziness."""
    for _ in range(100):  # A chain may be a cycle.
        if error is None or hasattr(error, "_feedline_is_late"):
            break
        error = error.__cause__ or error.__context__
    return hasattr(error, "_feedline_is_late")


def _is_complete_jpeg(content: bytes) -> bool:
    return content.endswith(b"\xff\xd9") or content.rfind(b"\xff\xd9") > content.rfind(b"\xff\xda")


def _is_plain_png(content: bytes) -> bool:
    """Whether it has 8 bits, and only IEND follows the pixels. Other chunks would change `info`."""
    name = content.rfind(b"IDAT")
    end = name + 8 + int.from_bytes(content[name - 4 : name], "big")
    return content[24] == 8 and content[end + 4 : end + 8] == b"IEND"


@functools.lru_cache(maxsize=1024)
def cached_op(name: str, **arguments: Any) -> _core.Op:
    listed = {key: list(v) if isinstance(v, tuple) else v for key, v in arguments.items()}
    return _core.make_op(name, listed, [])


def run_ops(image: Any, ops: list[_core.Op]) -> Any:
    """Takes an HWC array or a file's bytes through `ops`, on this thread."""
    # A forked child must not write to the JPEG index through its parent's descriptors.
    if getattr(_local, "process", None) != os.getpid():
        _local.process, _local.runner = os.getpid(), _core.ImageRunner()
    return _local.runner.run(image, ops)
