"""Runs each storage operation on its own thread, so that the engine can stop waiting for it."""

import importlib.util
import os
import queue
import sys
import threading
import weakref
from concurrent.futures import Future
from typing import Any

from feedline.storage.failures import Outcome, StorageFailure, classify, retry_after
from feedline.storage.open_stores import store_class, stores
from feedline.storage.store import Address, Route, Store
from feedline.storage.waiting import abandoned, announce_wait, raise_if_abandoned


def _check(address: Address) -> None:
    """Raises StorageFailure unless the packages for the URL's scheme are installed."""
    kind = store_class(address)
    for module in ("fsspec", *kind.modules):
        if sys.modules.get(module) is None and importlib.util.find_spec(module) is None:
            fix = f'"feedline[{kind.extra}]"' if kind.extra else module
            raise StorageFailure(
                "setting", f"{address.scheme}:// needs {module}; run: pip install {fix}"
            )
    import fsspec

    try:
        fsspec.get_filesystem_class(address.scheme)
    except (ImportError, ValueError) as error:  # Safe to quote: it has only the URL's scheme.
        raise StorageFailure(
            "setting", f"fsspec cannot open {address.scheme}://: {error}"
        ) from None


def _route(store: Store, address: Address) -> Route:
    reader = os.environ.get("FEEDLINE_REMOTE_READER", "")
    if reader not in ("", "libcurl", "fsspec"):
        message = f'FEEDLINE_REMOTE_READER must be "libcurl" or "fsspec", got "{reader}"'
        raise StorageFailure("setting", message)
    route = Store.route(store, address) if reader == "fsspec" else store.route(address)
    route.session = store.session
    return route


def _list(store: Store, folder: Address, is_deep: bool) -> object:
    entries = []
    for entry in store.list(folder, is_deep):
        raise_if_abandoned()
        entries.append(entry)
    return entries


def _perform(operation: str, address: Address, open_count: int, *arguments: Any) -> object:
    if operation == "check":
        _check(address)
    elif operation == "announce":
        announce_wait(address.origin)
    elif operation == "renew":
        stores().renew(address)
    elif operation == "route":
        with stores().use(address, open_count, *arguments) as store:
            return _route(store, address)
    elif operation == "read":
        with stores().use(address, open_count) as store:
            return bytes(store.read(address, *arguments))
    else:
        return _look_up(operation, address, open_count, *arguments)
    return None


def _look_up(operation: str, address: Address, open_count: int, *arguments: Any) -> object:
    """Runs "list", "find" or "find_for_read", for which a missing path is not an error."""
    try:
        with stores().use(address, open_count) as store:
            if operation == "list":
                return _list(store, address, *arguments)
            return store.find(address) if operation == "find" else store.find_for_read(address)
    except Exception as error:
        if classify(error)[0] != "missing":
            raise
    return [] if operation == "list" else None


def _work(outcomes: "queue.SimpleQueue[Outcome]", end: "Future[None]", *call: Any) -> None:
    abandoned.set(end)
    # No exception leaves this thread: its text, or that of its cause, may hold a secret.
    try:
        outcomes.put(("done", _perform(*call), 0.0))
    except BaseException as error:
        outcomes.put((*classify(error), retry_after(error)))


class Job:
    """One running operation. Dropping the job tells its thread that the operation is abandoned."""

    def __init__(self, operation: str, address: tuple[Any, ...], *rest: Any) -> None:
        """`rest` is the number of sources opened so far, and then the operation's arguments."""
        self._outcomes: queue.SimpleQueue[Outcome] = queue.SimpleQueue()
        end: Future[None] = Future()
        weakref.finalize(self, end.set_result, None).atexit = False
        arguments = (self._outcomes, end, operation, Address(*address), *rest)
        try:
            threading.Thread(target=_work, args=arguments, name="feedline", daemon=True).start()
        except RuntimeError:
            self._outcomes.put(("failure", "Python cannot start a thread", 0.0))

    def wait(self, seconds: float) -> Outcome | None:
        try:
            return self._outcomes.get(timeout=seconds)
        except queue.Empty:
            return None
