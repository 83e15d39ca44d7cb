"""Detects draws from the global random generators of `random`, NumPy and PyTorch."""

import pickle
import random
import sys


def global_generator_states() -> dict[str, object]:
    """Returns a comparable state for each generator whose library is already imported."""
    states: dict[str, object] = {"random": random.getstate()}
    if numpy_random := sys.modules.get("numpy.random"):
        states["numpy"] = pickle.dumps(numpy_random.get_state(legacy=False))
    if generator := getattr(sys.modules.get("torch"), "default_generator", None):
        states["torch"] = generator.get_state().numpy().tobytes()
    return states
