"""Samplers decide the global order of each epoch. Pass one as `Loader(sampler=...)`."""

from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from feedline import _core
from feedline._arguments import jsonable
from feedline._hints import refuse_unknown
from feedline._messages import brief
from feedline.errors import ConfigError
from feedline.sources import Source

__all__ = ["Blocks", "Buckets", "RepeatedAugmentation", "Sampler", "Weighted"]

# A column's name, or a value for each sample.
_PerSample = str | Iterable[Any]


class Sampler:
    """The base of the built-in samplers. They never change, so one serves any number of loaders."""

    def _create(self, kind: str, unknown: Iterable[str], **arguments: Any) -> None:
        refuse_unknown(kind, unknown, arguments)
        spec, arrays = {"type": kind}, {}
        for name, value in arguments.items():
            _refuse_source(value, f"{kind}: {name}")
            if isinstance(value, _Values):
                arrays[name] = value.array
            elif value is not None:
                spec[name] = jsonable(value, f"{kind}: {name}")
        self.__setstate__((spec, arrays))

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return self._spec, self._arrays

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        self._spec: dict[str, Any] = state[0]
        self._arrays: dict[str, Any] = state[1]
        doubles = {name: a.astype("float64", "C", copy=False) for name, a in self._arrays.items()}
        self._native = _core.make_sampler(self._spec, doubles)

    def __repr__(self) -> str:
        if not hasattr(self, "_spec"):
            return super().__repr__()
        shown = {name: f"<{len(array)} values>" for name, array in self._arrays.items()}
        shown |= {name: brief(value) for name, value in self._spec.items() if name != "type"}
        return f"{type(self).__name__}({', '.join(f'{k}={v}' for k, v in shown.items())})"


class Weighted(Sampler):
    """Draws samples in proportion to their weights, as PyTorch's `WeightedRandomSampler` does.

    Args:
        weights: A weight for each sample, or the name of a column that has them.
        num_samples: The draws in an epoch, for all ranks together. By default the source's length,
            or without replacement, the number of weights above 0.
        replacement: Whether a sample can be drawn again within an epoch.
        balance: In place of `weights`, makes every class equally likely: a column's name, such as
            "label", or each sample's class.
    """

    def __init__(
        self,
        weights: _PerSample | None = None,
        num_samples: int | None = None,
        replacement: bool = True,
        *,
        balance: _PerSample | None = None,
        **unknown: NoReturn,
    ) -> None:
        self._create(
            "Weighted",
            unknown,
            weights=_per_sample(weights, "Weighted: weights"),
            num_samples=num_samples,
            replacement=replacement,
            balance=_per_sample(balance, "Weighted: balance", labels=True),
        )


class RepeatedAugmentation(Sampler):
    """Shuffles, and gives each sample several times in a row, as DeiT's `RASampler` does.

    The repeats go to different ranks, and each has its own random draws.

    Args:
        num_repeats: How often each sample comes.
        num_samples: The length of an epoch, with the repeats, for all ranks together. By default
            the source's length, so that an epoch sees one sample in `num_repeats`.
    """

    def __init__(
        self, num_repeats: int = 3, num_samples: int | None = None, **unknown: NoReturn
    ) -> None:
        self._create(
            "RepeatedAugmentation", unknown, num_repeats=num_repeats, num_samples=num_samples
        )


class Buckets(Sampler):
    """Makes each batch of samples with a similar aspect ratio or length.

    Args:
        by: A (height, width) or a length for each sample, or the name of a column that has them.
        boundaries: The rising lengths, or ratios of width to height, at which a new bucket starts.
            For ratios, by default seven from 1/2 to 2.
        num_buckets: In place of `boundaries`, how many buckets to fit to the data. For lengths, by
            default as many as are worth it.
        budget: The most that a batch may hold once it is padded: its count times the longest
            length, or its pixels. Batches then vary in size, up to `batch_size`.
        shuffle: If False, the buckets come in rising order, each in the source's order.
    """

    def __init__(
        self,
        by: _PerSample = "size",
        *,
        boundaries: Iterable[float] | None = None,
        num_buckets: int | None = None,
        budget: float | None = None,
        shuffle: bool = True,
        **unknown: NoReturn,
    ) -> None:
        self._create(
            "Buckets",
            unknown,
            by=_per_sample(by, "Buckets: by"),
            boundaries=boundaries,
            num_buckets=num_buckets,
            budget=budget,
            shuffle=shuffle,
        )


class Blocks(Sampler):
    """Shuffles blocks of neighbouring samples, for storage that is slow to seek.

    Each block is read from front to back, and many are read side by side, so that batches mix even
    if the source is sorted by class. Every sample comes once an epoch.

    Args:
        block_size: The samples in a block. More of them make the sequential reads longer.
        window: How many blocks are read side by side, by all ranks together. More mix better.
        partitions: Ranks read different blocks if their number divides this, which must divide
            `window`. By default the first of 8, 4, 2 and 1 that does.
    """

    def __init__(
        self,
        block_size: int = 128,
        window: int = 1024,
        *,
        partitions: int | None = None,
        **unknown: NoReturn,
    ) -> None:
        self._create("Blocks", unknown, block_size=block_size, window=window, partitions=partitions)


def _refuse_source(value: object, what: str) -> None:
    if isinstance(value, Source):
        raise ConfigError(f"{what} cannot be a source; a sampler gets that from its Loader")


def _refuse_unusable(sampler: object) -> None:
    if isinstance(sampler, list | tuple) and sampler and isinstance(sampler[0], Sampler):
        raise ConfigError("Loader: samplers do not combine; give one, and not in a list")
    if isinstance(sampler, type) and issubclass(sampler, Sampler):
        raise ConfigError(f"Loader: sampler is a class; write {sampler.__name__}(...)")
    if isinstance(sampler, Sampler) and not hasattr(sampler, "_native"):
        raise ConfigError(
            f"Loader: {type(sampler).__name__} is not a built-in sampler; for an order of your "
            "own, pass a function from the epoch to indices"
        )


def _from_spec(spec: Mapping[str, Any]) -> Sampler:
    """The sampler with this JSON form."""
    kind = spec.get("type")
    # For any other type, the engine raises an error that lists the known ones.
    sampler: Sampler = object.__new__(globals()[kind] if kind in __all__ else Sampler)
    sampler.__setstate__((jsonable(spec, "spec: the sampler"), {}))
    return sampler


class _Values:
    """Marks an argument that goes to the engine as an array, since it may be very long."""

    def __init__(self, array: Any) -> None:
        self.array = array


def _per_sample(value: Any, what: str, labels: bool = False) -> str | _Values | None:
    if value is None or isinstance(value, str):
        return value
    import numpy as np

    _refuse_source(value, what)
    problem = ConfigError(
        f"{what} must be a column's name, or a value for each sample, got {brief(value)}"
    )
    if isinstance(value, bytes | Mapping | set | frozenset):
        raise problem
    try:
        array = np.asarray(value if hasattr(value, "__array__") else list(value)).copy()
        if labels and array.dtype.kind in "OSUT":
            array = np.unique(array, return_inverse=True)[1].reshape(array.shape)
    except (TypeError, ValueError) as error:
        raise problem from error
    if array.dtype.kind not in "biuf":
        raise problem
    return _Values(array)
