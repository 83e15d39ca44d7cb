"""feedline prepares batches for deep-learning training: fast, and the same bytes every time."""

from feedline import ops as _ops
from feedline import samplers as _samplers
from feedline import sources as _sources
from feedline._core import __version__
from feedline._operator import Map, Operator
from feedline._torchvision import from_torchvision
from feedline.adapters import to_keras, to_tf_dataset
from feedline.errors import ConfigError, DataError, DeviceError, Error
from feedline.loader import Loader
from feedline.ops import *  # noqa: F403
from feedline.samplers import *  # noqa: F403
from feedline.sources import *  # noqa: F403

__all__ = [
    "ConfigError",
    "DataError",
    "DeviceError",
    "Error",
    "Loader",
    "Map",
    "Operator",
    "__version__",
    "from_torchvision",
    "to_keras",
    "to_tf_dataset",
]
__all__ += _ops.__all__
__all__ += _samplers.__all__
__all__ += _sources.__all__
