"""The NumPy generator that a `Map` gets for one sample."""

from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence


class _Key(ISeedSequence):
    """Philox takes its key from the two words that it asks a seed for."""

    def __init__(self, words: tuple[int, ...]) -> None:
        self._words = words

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.array(self._words, np.uint64).view(dtype)[:n_words]


def generator_for(key: tuple[int, ...]) -> np.random.Generator:
    # `Philox(key=)` gives the same draws, but first asks the system for entropy, without the GIL.
    # With that gap in each call, two workers can keep the training thread from it for 50 ms.
    return np.random.Generator(np.random.Philox(_Key(key)))  # type: ignore[arg-type]
