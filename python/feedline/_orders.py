"""Handles a `sampler=` that is a list of indices or a function, and not a built-in sampler."""

from collections.abc import Callable, Iterable
from typing import Any

from feedline._arguments import indices
from feedline.errors import ConfigError

_BUILT_IN_EQUIVALENTS = {
    "GroupedBatchSampler": "Buckets()",
    "RASampler": "RepeatedAugmentation()",
    "RepeatAugSampler": "RepeatedAugmentation()",
    "WeightedRandomSampler": "Weighted(weights, num_samples)",
}


def fixed_order(sampler: Any) -> Any:
    """Returns the indices of `sampler` as an array. Refuses an order that cannot be reproduced."""
    for kind in type(sampler).__mro__:
        if kind.__name__ == "DistributedSampler":
            raise ConfigError(
                "Loader: it shards by itself; remove the DistributedSampler and pass shuffle=True"
            )
        if equivalent := _BUILT_IN_EQUIVALENTS.get(kind.__name__):
            raise ConfigError(
                f"Loader: in place of the {kind.__name__}, pass feedline's {equivalent}"
            )
    if isinstance(sampler, Iterable) and not hasattr(sampler, "__getitem__"):
        raise ConfigError(
            f"Loader: a {type(sampler).__name__} cannot be repeated for certain on another rank or "
            "after a restart; use shuffle=, a list of indices, or a function that seeds its own "
            "generator, as in lambda epoch: numpy.random.default_rng(epoch).permutation(n)"
        )
    return indices(sampler, "Loader: sampler")


def sample_epoch(sampler: Callable[[int], Iterable[int]], epoch: int) -> Any:
    return indices(sampler(epoch), "its result")
