"""Runs one operation on a storage service, on a thread that the engine may stop waiting for."""

import importlib.util
import os
import queue
import sys
import threading
import weakref
from concurrent.futures import Future
from typing import Any

from feedline.storage.failures import Outcome, Problem, asked_pause, classify
from feedline.storage.open_stores import kind_of, stores
from feedline.storage.store import Address, Route, Store
from feedline.storage.waiting import abandoned, announce_wait, check_wanted


def _check(address: Address) -> None:
    kind = kind_of(address)
    for module in ("fsspec", *kind.modules):
        if sys.modules.get(module) is None and importlib.util.find_spec(module) is None:
            fix = f'"feedline[{kind.extra}]"' if kind.extra else module
            raise Problem("setting", f"{address.scheme}:// needs {module}; run: pip install {fix}")
    import fsspec

    try:
        fsspec.get_filesystem_class(address.scheme)
    except (ImportError, ValueError) as error:  # These know nothing of the URL but its scheme.
        raise Problem("setting", f"fsspec cannot open {address.scheme}://: {error}") from None


def _route(store: Store, address: Address) -> Route:
    reader = os.environ.get("FEEDLINE_REMOTE_READER", "")
    if reader not in ("", "libcurl", "fsspec"):
        message = f'FEEDLINE_REMOTE_READER must be "libcurl" or "fsspec", got "{reader}"'
        raise Problem("setting", message)
    route = Store.route(store, address) if reader == "fsspec" else store.route(address)
    route.session = store.session
    return route


def _list(store: Store, folder: Address, is_deep: bool) -> object:
    entries = []
    for entry in store.list(folder, is_deep):
        check_wanted()
        entries.append(entry)
    return entries


def _perform(operation: str, address: Address, openings: int, *arguments: Any) -> object:
    if operation == "check":
        _check(address)
    elif operation == "announce":
        announce_wait(address.origin)
    elif operation == "renew":
        stores().renew(address)
    elif operation == "route":
        with stores().use(address, openings, *arguments) as store:
            return _route(store, address)
    elif operation == "read":
        with stores().use(address, openings) as store:
            return bytes(store.read(address, *arguments))
    else:
        return _look_up(operation, address, openings, *arguments)
    return None


def _look_up(operation: str, address: Address, openings: int, *arguments: Any) -> object:
    """For these, what is missing is a result, and no error."""
    try:
        with stores().use(address, openings) as store:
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
        outcomes.put((*classify(error), asked_pause(error)))


class Job:
    def __init__(self, operation: str, address: tuple[Any, ...], *rest: Any) -> None:
        """`rest` is how often a source has been opened, and then the operation's own arguments."""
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
