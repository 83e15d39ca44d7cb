"""Notices when a transform is changed in place, as progressive resizing does."""

from typing import Any

import numpy as np
import torch

_LIBRARIES = ("torch.nn.", "torchvision.transforms.", "timm.", "open_clip.", "transformers.")


class Snapshot:
    """The settings of a transform and of its parts. Checking them takes a few microseconds."""

    def __init__(self, transform: object) -> None:
        self._containers: list[Any] = []
        self._arrays: list[Any] = []
        self._add(transform, set())
        self._copies = [container.copy() for container in self._containers]
        self._values = self._other_values()

    def is_current(self) -> bool:
        try:
            return self._containers == self._copies and self._other_values() == self._values
        except (RuntimeError, ValueError):  # One array has replaced another.
            return False

    def _other_values(self) -> list[Any]:
        # ToTensor gives the default type.
        return [torch.get_default_dtype(), *(array.tolist() for array in self._arrays)]

    def _add(self, value: Any, seen: set[int]) -> None:
        if id(value) in seen:
            return
        seen.add(id(value))
        if isinstance(value, torch.Tensor | np.ndarray):
            if value.ndim == 1 and len(value) <= 4:  # It may have a mean for each channel.
                self._arrays.append(value)
        elif isinstance(value, list | tuple | dict):
            if not isinstance(value, tuple):
                self._containers.append(value)
            for item in value.values() if isinstance(value, dict) else value:
                self._add(item, seen)
        # The user's own steps are never translated, so their state does not matter.
        elif type(value).__module__.startswith(_LIBRARIES) and hasattr(value, "__dict__"):
            self._add(vars(value), seen)


class RebuildAllowance:
    """Limits how often a changed transform is lifted again, which takes as long as many samples.

    Some datasets change or replace theirs for every sample.
    """

    _USES_PER_REBUILD = 100

    def __init__(self) -> None:
        self._uses = 8 * self._USES_PER_REBUILD

    def note_use(self) -> None:
        self._uses += 1

    def take(self) -> bool:
        """Returns whether a rebuild is allowed now, and if so counts it."""
        is_allowed = self._uses >= self._USES_PER_REBUILD
        self._uses -= self._USES_PER_REBUILD if is_allowed else 0
        return is_allowed
