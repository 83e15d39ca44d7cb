"""Sources made of other sources."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from feedline import _core
from feedline._arguments import indices as to_indices
from feedline._arguments import jsonable
from feedline._messages import brief
from feedline.errors import ConfigError
from feedline.sources._base import Dataset, Source
from feedline.sources._datasets import as_source


class Subset(Source):
    """Some samples of a source, renumbered from 0, like PyTorch's `Subset`.

    Args:
        source: A feedline source, or any object with `__len__` and `__getitem__`.
        indices: The indices of the samples to keep, or a boolean mask over all samples.

    Examples:
        ```python
        first_ten_classes = fl.Subset(source, source.column("label") < 10)
        ```
    """

    def __init__(self, source: Dataset, indices: Iterable[int]) -> None:
        whole = as_source(source, "Subset")
        size = 0 if whole._native.is_stream() else len(whole)  # The engine refuses a stream.
        self._parts = (whole, to_indices(indices, "Subset: indices", mask_size=size))
        self._native = _core.subset(self._parts[0]._native, self._parts[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return (Subset, self._parts) if hasattr(self, "_parts") else super().__reduce__()


class Concat(Source):
    """The samples of several sources, one source after another, like PyTorch's `ConcatDataset`.

    Args:
        sources: A list of sources or datasets. Their classes must agree.
    """

    def __init__(self, sources: Sequence[Dataset]) -> None:
        if not isinstance(sources, list | tuple):
            raise ConfigError(f"Concat: give a list of sources, got {brief(sources)}")
        self._parts = [as_source(source, "Concat") for source in sources]
        self._native = _core.concat([part._native for part in self._parts])

    def __reduce__(self) -> tuple[Any, ...]:
        return (Concat, (self._parts,)) if hasattr(self, "_parts") else super().__reduce__()


class Mix(Source):
    """Sources or streams from which a loader draws in proportion, whatever their sizes.

    Each source is gone through pass by pass, on across epochs, so a small one repeats and a large
    one is covered in time. If any source is a stream, so is the mix. Unless the loader has
    `epoch_size`, an epoch has as many samples as the sources together, and a stream's epoch ends
    when each source has finished a pass. The weights apply before any `Filter`.

    Args:
        sources: A list of sources, streams or datasets. Their fields and classes must agree.
        weights: A number for each source, which need not add up to 1. By default they are equal.

    Examples:
        ```python
        source = fl.Mix([web, curated], [0.7, 0.3])
        ```
    """

    def __init__(self, sources: Sequence[Dataset], weights: Sequence[float] | None = None) -> None:
        if not isinstance(sources, list | tuple):
            raise ConfigError(f"Mix: give a list of sources, got {brief(sources)}")
        given = [as_source(source, "Mix") for source in sources]
        numbers = [1] * len(given) if weights is None else jsonable(weights, "Mix: weights")
        self._native = _core.mix([part._native for part in given], numbers)
        self._arguments = (given, numbers)
        # A stream's samples cannot be read by their index, as worker processes would.
        is_stream = self._native.is_stream()
        self._parts = [] if is_stream else [p for p, w in zip(given, numbers, strict=True) if w]

    @property
    def _without_weights(self) -> Source:
        if self._native.is_stream():
            return self
        whole = object.__new__(Concat)
        whole._native = self._native.without_weights()
        if hasattr(self, "_parts"):
            whole._parts = self._parts
        return whole

    def __getitems__(self, indices: Sequence[int]) -> NoReturn:
        """Refuses PyTorch's `DataLoader`, which calls this."""
        raise ConfigError("DataLoader: it would ignore the weights of a Mix; use feedline's Loader")

    def __reduce__(self) -> tuple[Any, ...]:
        return (Mix, self._arguments) if hasattr(self, "_arguments") else super().__reduce__()
