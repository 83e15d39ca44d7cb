"""The NumPy generator that a `Map` gets for one sample."""

from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence


class _Key(ISeedSequence):
    """A seed sequence that yields a given key: Philox uses the first two words as its key."""

    def __init__(self, words: tuple[int, ...]) -> None:
        self._words = words

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.array(self._words, np.uint64).view(dtype)[:n_words]


def generator_for(key: tuple[int, ...]) -> np.random.Generator:
    # `Philox(key=)` gives the same draws, but first releases the GIL to ask the system for entropy.
    # If each call does so, two workers can starve the training thread of the GIL for 50 ms.
    return np.random.Generator(np.random.Philox(_Key(key)))  # type: ignore[arg-type]
