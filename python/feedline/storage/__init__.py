"""Lets the engine reach URLs through fsspec. src/bindings/bind_storage.cc is the other half."""

from collections.abc import Callable
from typing import Any

from feedline import _core

_has_clients = False


def _start(*arguments: Any) -> Callable[[float], object]:
    from feedline.storage.jobs import Job  # Only a program with URLs pays for the import.

    global _has_clients
    _has_clients = True
    return Job(*arguments).wait


def close_idle_connections() -> None:
    """Those of fsspec's clients. The engine closes libcurl's by itself."""
    if _has_clients:
        from feedline.storage.open_stores import stores

        stores().disconnect()


_core.set_remote_client(_start)
