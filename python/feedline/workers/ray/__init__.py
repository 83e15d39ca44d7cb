"""Sends work to Ray actors, and brings the results back.

The engine, in src/executors/remote, decides which worker makes which sample.

- `actor` runs on the workers, and `pool` keeps enough of them running.
- `transport` connects a pool to a loader, and `preparing` connects one to `prepare`.
- The trainer's process imports Ray but never connects to it. `driver` starts `driver_process`, a
  child process that does.
"""

import importlib.util

from feedline.errors import DeviceError


def require_ray() -> None:
    if importlib.util.find_spec("ray") is None:
        raise DeviceError('Ray: it is not installed; pip install "feedline[ray]"')
