"""feedline prepares batches for deep-learning training: fast, and the same bytes every time."""

import importlib as _importlib
import sys as _sys
import typing as _typing

from feedline import ops as _ops
from feedline import samplers as _samplers
from feedline import sources as _sources
from feedline import storage as _storage  # noqa: F401  (it lets the engine open URLs)
from feedline._core import __version__
from feedline._operator import Filter, Map, Operator
from feedline.cache import Cache
from feedline.errors import ConfigError, DataError, DeviceError, Error
from feedline.integrations.adapters import to_keras, to_tf_dataset
from feedline.integrations.transforms import from_torchvision
from feedline.loader import Loader
from feedline.ops import *  # noqa: F403
from feedline.places import Pim, Processes, Ray
from feedline.samplers import *  # noqa: F403
from feedline.sources import *  # noqa: F403

if _typing.TYPE_CHECKING:
    from feedline.diagnosis import Plan, PlanOption, Prices, Profile, Resources, plan, profile
    from feedline.integrations.pytorch.data_loader import DataLoader as DataLoader
    from feedline.integrations.pytorch.dataset import Dataset as Dataset
else:
    # These import torch. They are not in `__all__`, so that `import *` works without it.
    _PYTORCH_MODULES = {"DataLoader": "data_loader", "Dataset": "dataset"}

    # Importing the profiler would take two fifths of the import time, so it loads on first use too.
    def __getattr__(name: str) -> object:
        if module := _PYTORCH_MODULES.get(name):
            return getattr(
                _importlib.import_module(f"feedline.integrations.pytorch.{module}"), name
            )
        if name not in __all__:
            raise AttributeError(f"module 'feedline' has no attribute {name!r}")
        from feedline import diagnosis

        return getattr(diagnosis, name)

    def __dir__() -> list[str]:
        return sorted(
            {*globals(), *__all__, *(_PYTORCH_MODULES if "torch" in _sys.modules else ())}
        )


__all__ = [
    "Cache",
    "ConfigError",
    "DataError",
    "DeviceError",
    "Error",
    "Filter",
    "Loader",
    "Map",
    "Operator",
    "Pim",
    "Plan",
    "PlanOption",
    "Prices",
    "Processes",
    "Profile",
    "Ray",
    "Resources",
    "__version__",
    "from_torchvision",
    "plan",
    "profile",
    "to_keras",
    "to_tf_dataset",
]
__all__ += _ops.__all__
__all__ += _samplers.__all__
__all__ += _sources.__all__
