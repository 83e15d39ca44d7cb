"""Carries work to Ray actors and back. src/engine/relay decides who makes which sample.

`actor` runs on the workers, and `pool` keeps them up. `pump` serves a loader, and `contractor`
serves `prepare`. The trainer's process imports Ray, but never connects to it: `driver` starts
`driver_process` for that.
"""

import importlib.util

from feedline.errors import DeviceError


def require_ray() -> None:
    if importlib.util.find_spec("ray") is None:
        raise DeviceError('Ray: it is not installed; pip install "feedline[ray]"')
