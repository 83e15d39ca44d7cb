"""Lets the engine read URLs through fsspec. src/bindings/bind_storage.cc is the other half.

`jobs` runs each operation that the engine asks for, on one of the `open_stores`. `store` has the
base class, which serves any fsspec filesystem, and `s3`, `google`, `hugging_face` and `http`
specialize it. `failures` classifies errors, and `waiting` has the timeouts and retries.
"""

from collections.abc import Callable
from typing import Any

from feedline import _core

_has_clients = False


def _start(*arguments: Any) -> Callable[[float], object]:
    from feedline.storage.jobs import Job  # Deferred, since most programs have no URLs.

    global _has_clients
    _has_clients = True
    return Job(*arguments).wait


def close_idle_connections() -> None:
    """Closes the connections of fsspec's clients. The engine closes libcurl's by itself."""
    if _has_clients:
        from feedline.storage.open_stores import stores

        stores().disconnect()


_core.set_remote_client(_start)
