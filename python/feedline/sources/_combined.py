"""Sources made of other sources."""

from collections.abc import Iterable, Sequence
from typing import Any

from feedline import _core
from feedline._arguments import indices as to_indices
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
        self._parts = (whole, to_indices(indices, "Subset: indices", mask_size=len(whole)))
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
