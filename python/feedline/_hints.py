"""Hints for error messages, mostly for users who pass what they would pass to PyTorch."""

import difflib
from collections.abc import Iterable

from feedline.errors import ConfigError

_PYTORCH_ARGUMENT_HINTS = {
    "batch_sampler": "give sampler= and batch_size=",
    "collate_fn": "use collate=, which gets the whole batch as a dict",
    "generator": "use seed=",
    "num_workers": "leave it out, or use threads=",
    "persistent_workers": "leave it out, since the threads always persist",
    "prefetch_factor": "leave it out, or use prefetch=",
    "target_transform": 'give the Loader Map(fn, field="label")',
    "transform": "give the Loader a list of operators",
    "worker_init_fn": "leave it out, and use seed=",
}

EMPTY_PASS = "a pass over the stream gives no batch; check any Filter, batch_size and last="
EMPTY_EPOCH = 'an epoch has no batch; lower batch_size, or do not use last="drop"'
TORCHVISION = (
    "use feedline's operator of that name, or from_torchvision(transform), or else "
    'Map(lambda image: transform(PIL.Image.fromarray(image)), field="image")'
)


def is_from(value: object, package: str) -> bool:
    """Whether the class of `value` is defined in `package`. This imports nothing."""
    return type(value).__module__.startswith(package)


def refuse_unknown(owner: str, given: Iterable[str], known: Iterable[str]) -> None:
    """Raises ConfigError, with a hint, if `given` holds any argument name."""
    for name in given:
        close = difflib.get_close_matches(name, known, 1)
        hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
        hint = _PYTORCH_ARGUMENT_HINTS.get(name, hint)
        raise ConfigError(f"{owner}: unknown argument {name}; {hint}")
