"""Seeds, saves and restores the global random generators of `random`, NumPy and PyTorch."""

import contextlib
import pickle
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

_LOW_32_BITS = 0xFFFFFFFF
# An odd number, whose multiples give each of a dataset's own generators another seed.
_SEED_STEP = 0x9E3779B97F4A7C15


class Seeding:
    """Runs a sample's code with generators that are seeded for that sample."""

    def __init__(
        self,
        own_generators: Sequence[Any] = (),
        search_again: Callable[[], Sequence[Any]] | None = None,
    ) -> None:
        """`own_generators` are those that the code holds, of which each process has a copy.

        `search_again` returns them after the first call, in which the code may have made more.
        """
        import numpy as np

        self._seed_numpy = np.random.seed
        self._torch = _torch_generator()
        self._search_again = search_again
        self._seeds_opencv = search_again is not None  # Its state could not be restored afterwards.
        self._own: list[tuple[Any, int]] = []
        self._adopt(own_generators)

    def run(self, seed: int, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        self.seed(seed)
        result = function(*arguments)
        # If the function has just imported torch or made a generator, it drew without a seed.
        was_unseeded = self._torch is None and _torch_generator() is not None
        if was_unseeded:
            self._torch = _torch_generator()
        if search := self._search_again:
            self._search_again = None
            was_unseeded |= self._adopt(search())
        return self.run(seed, function, arguments) if was_unseeded else result

    def _adopt(self, generators: Sequence[Any]) -> bool:
        """Seeds these too from now on, and returns whether any of them is new."""
        known = {id(generator) for generator, _ in self._own}
        # Generators that are in the same state stay so, since one may be for an image and one for
        # its mask.
        numbers: dict[object, int] = {}
        for generator in (each for each in generators if id(each) not in known):
            number = numbers.setdefault(_state_of(generator), 1 + len(self._own))
            self._own.append((generator, number * _SEED_STEP))
        return bool(numbers)

    def seed(self, seed: int) -> None:
        random.seed(seed)
        # NumPy and torch have the same algorithm, so they get different halves of the seed.
        self._seed_numpy(seed & _LOW_32_BITS)
        if self._torch is not None:
            self._torch.manual_seed(seed >> 32)
        if self._seeds_opencv and (
            seed_opencv := getattr(sys.modules.get("cv2"), "setRNGSeed", None)
        ):
            seed_opencv(seed >> 33)
        for generator, step in self._own:
            _reseed(generator, (seed + step) % 2**64)


class DrawDetector(Seeding):
    """Finds out whether code in the trainer's process uses a global generator."""

    def __init__(self, *, seeds: bool) -> None:
        super().__init__()
        self._seeds = seeds
        self.has_drawn = False

    def run(self, seed: int, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        if self._seeds:
            self.seed(seed)
        if self.has_drawn:
            return function(*arguments)
        before = list(map(_state_of, global_generators()))
        try:
            return function(*arguments)
        finally:
            self.has_drawn = before != list(map(_state_of, global_generators()))[: len(before)]


@contextlib.contextmanager
def restoring_global_generators() -> Iterator[None]:
    """Puts the global generators back into the states that they had before the block."""
    import numpy as np

    python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)
    torch_generator = _torch_generator()
    torch_state = torch_generator.get_state() if torch_generator else None
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        if torch_generator:
            torch_generator.set_state(torch_state)


@contextlib.contextmanager
def seeded_global_generators(seed: int) -> Iterator[None]:
    """Seeds the global generators for a block, and restores them after it."""
    with restoring_global_generators():
        Seeding().seed(seed)
        yield


def global_generators() -> list[Any]:
    import numpy as np

    found = [vars(random)["_inst"], np.random.mtrand._rand, _torch_generator()]
    return [generator for generator in found if generator is not None]


def is_generator(value: object) -> bool:
    import numpy as np

    torch_class = getattr(sys.modules.get("torch"), "Generator", random.Random)
    kinds = (random.Random, np.random.RandomState, np.random.BitGenerator, torch_class)
    return issubclass(type(value), kinds) and type(value) is not random.SystemRandom


def _torch_generator() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


def _state_of(generator: Any) -> object:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if hasattr(generator, "manual_seed"):
        return generator.get_state().numpy().tobytes()
    is_legacy = hasattr(generator, "get_state")
    return pickle.dumps(generator.get_state(legacy=False) if is_legacy else generator.state)


def _reseed(generator: Any, seed: int) -> None:
    if isinstance(generator, random.Random):
        generator.seed(seed)
    elif hasattr(generator, "manual_seed"):
        generator.manual_seed(seed)
    elif hasattr(generator, "get_state"):
        fresh = type(generator._bit_generator)(seed)
        generator.set_state(fresh.state | {"has_gauss": 0, "gauss": 0.0})
    else:
        generator.state = type(generator)(seed).state
