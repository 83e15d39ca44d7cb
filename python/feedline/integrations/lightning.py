"""Notices when Lightning has taken a batch that it has not yet trained on."""

import sys
import weakref
from collections.abc import Callable
from types import FrameType

_FETCHERS = ("lightning.pytorch.loops.fetchers", "pytorch_lightning.loops.fetchers")


def watch_fetcher() -> Callable[[], bool] | None:
    """Returns a function that tells whether the Lightning fetcher on the stack holds a batch.

    It takes each batch a step early if any of its loaders has no length. Returns None if Lightning
    is not among the callers.
    """
    frame: FrameType | None = sys._getframe() if any(map(sys.modules.get, _FETCHERS)) else None
    while frame and frame.f_globals.get("__name__") not in _FETCHERS:
        frame = frame.f_back
    if frame is None or "self" not in frame.f_locals:
        return None
    fetcher = weakref.ref(frame.f_locals["self"])
    return lambda: bool(getattr(fetcher(), "batches", None))
