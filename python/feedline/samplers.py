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

# The name of one of the source's columns, or a value for each sample.
_PerSample = str | Iterable[Any]


class Sampler:
    """The base class of the built-in samplers, which decide the order of each epoch.

    The order is global: the loader splits it among the ranks. Samplers are immutable, so any number
    of loaders may use the same one. For an order of your own, do not subclass this; give the loader
    a function from the epoch to indices.
    """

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
        weights: A weight for each sample, or the name of the source's column that holds them.
        num_samples: The number of draws in an epoch, for all ranks together. By default it is the
            source's length or, without replacement, the number of weights above 0.
        replacement: Whether a sample can be drawn more than once in an epoch.
        balance: Give this instead of `weights` to make every class equally likely. It is a column's
            name, such as "label", or the class of each sample.

    Examples:
        ```python
        loader = fl.Loader(source, ops, batch_size=64, sampler=fl.Weighted(balance="label"))
        ```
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
    """Shuffles, and yields each sample several times in a row, as DeiT's `RASampler` does.

    The repeats go to different ranks, and each is augmented differently.

    Args:
        num_repeats: How many times each sample is repeated.
        num_samples: The length of an epoch, including repeats, for all ranks together. By default
            it is the source's length, so an epoch sees one in `num_repeats` of the samples.
    """

    def __init__(
        self, num_repeats: int = 3, num_samples: int | None = None, **unknown: NoReturn
    ) -> None:
        self._create(
            "RepeatedAugmentation", unknown, num_repeats=num_repeats, num_samples=num_samples
        )


class Buckets(Sampler):
    """Batches samples with a similar aspect ratio or length together, to reduce padding.

    Args:
        by: What to group by: a (height, width) or a length for each sample, or the name of the
            source's column that holds them, such as "size" or "duration".
        boundaries: The lengths, or ratios of width to height, at which a new bucket starts, in
            ascending order. For ratios, the default is seven boundaries from 1/2 to 2.
        num_buckets: Give this instead of `boundaries` to fit that many buckets to the data. For
            lengths, the number is chosen from the data by default.
        budget: The largest size of a padded batch: its number of samples times the longest length,
            or its number of pixels. Batches then vary in size, up to `batch_size`.
        shuffle: If False, the buckets come in ascending order, each in the source's order.

    Examples:
        ```python
        sampler = fl.Buckets("duration", budget=200)  # At most 200 s of audio in a batch.
        ```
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

    Each block is read from front to back. Many blocks are interleaved, so batches are mixed even if
    the source is sorted by class. Every sample comes once in each epoch.

    Args:
        block_size: The number of samples in a block. Larger blocks give longer sequential reads.
        window: How many blocks are interleaved, by all ranks together. More blocks mix better.
        partitions: The ranks read different blocks if their number divides `partitions`, which in
            turn must divide `window`. By default it is the first of 8, 4, 2 and 1 that does.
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
    """Builds a sampler from its JSON form."""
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
