"""The rules for timm's augmentation policies."""

import itertools
import math
import sys
from typing import Any

from feedline import ops
from feedline._operator import Operator
from feedline.integrations.transforms.names import exact_name
from feedline.integrations.transforms.translator import UntranslatableError

# The parts of a configuration string that choose the transforms.
_SETS = ("", "-inc1", "-t3a", "-t3aw", "-tweights")
# A configuration string asks for a uniform magnitude by any deviation above this.
_MOST_DEVIATION = 100


def rand_augment(transform: Any) -> list[Operator]:
    """Recovers the configuration string, and proves it by having timm build the policy again."""
    build = sys.modules[type(transform).__module__].rand_augment_transform
    first = transform.ops[0]
    numbers = {
        "m": first.magnitude,
        "mstd": _MOST_DEVIATION + 1 if first.magnitude_std == math.inf else first.magnitude_std,
        "mmax": first.magnitude_max or 0,
        "n": transform.num_layers,
        "p": first.prob,
    }
    if first.magnitude != int(first.magnitude):
        raise UntranslatableError(f"with the fractional magnitude {first.magnitude}")
    config = "rand" + "".join(
        f"-{key}{int(value) if value == int(value) else value}"
        for key, value in numbers.items()
        if value or key not in ("mstd", "mmax")
    )
    if (fraction := first.hparams.get("translate_pct", 0.45)) != 0.45:
        raise UntranslatableError(f"with translate_pct={fraction}")
    fill, resample = first.kwargs["fillcolor"], first.kwargs["resample"]
    for suffix in _SETS:
        rebuilt = build(config + suffix, {"img_mean": fill, "interpolation": resample})
        if _settings(rebuilt) == _settings(transform):
            return [ops.TimmRandAugment(config + suffix, resample, _colour(fill))]
    raise UntranslatableError("with ops or weights that no configuration string gives")


def auto_augment(transform: Any) -> list[Operator]:
    """Reads the policy's table, and proves it by having timm build each entry again."""
    build = sys.modules[type(transform).__module__].AugmentOp
    first = transform.policy[0][0]
    fill, resample, std = first.kwargs["fillcolor"], first.kwargs["resample"], first.magnitude_std
    common = {"img_mean": fill, "interpolation": resample, "magnitude_std": std}
    table = [[(op.name, op.prob, op.magnitude) for op in row] for row in transform.policy]
    for op in itertools.chain(*transform.policy):
        if _op_settings(op) != _op_settings(build(op.name, op.prob, op.magnitude, common)):
            raise UntranslatableError(f"with other settings for its {op.name} than the usual")
    return [ops.TimmAutoAugment(table, std, resample, _colour(fill))]


def _colour(fill: Any) -> Any:
    # Pillow reads one number as a packed colour, not as a gray.
    if not isinstance(fill, tuple) or len(fill) != 3:
        raise UntranslatableError(f"with img_mean={fill!r}")
    return fill


def _settings(policy: Any) -> object:
    weights = None if policy.choice_weights is None else list(policy.choice_weights)
    return policy.num_layers, weights, [_op_settings(op) for op in policy.ops]


def _op_settings(op: Any) -> object:
    if exact_name(op) != "timm.AugmentOp":
        return None
    magnitudes = op.magnitude, op.magnitude_std, op.magnitude_max or None
    translation = op.hparams.get("translate_pct", 0.45)
    return op.aug_fn, op.level_fn, op.prob, magnitudes, op.kwargs, translation
