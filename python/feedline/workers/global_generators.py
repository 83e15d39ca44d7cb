"""Notices that code draws from the global generators of `random`, NumPy or PyTorch."""

import pickle
import random
import sys


def global_generator_states() -> dict[str, object]:
    """It imports no library: code cannot have drawn from one that is not loaded."""
    states: dict[str, object] = {"random": random.getstate()}
    if numpy_random := sys.modules.get("numpy.random"):
        states["numpy"] = pickle.dumps(numpy_random.get_state(legacy=False))
    if generator := getattr(sys.modules.get("torch"), "default_generator", None):
        states["torch"] = generator.get_state().numpy().tobytes()
    return states
