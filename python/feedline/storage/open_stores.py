"""The storage clients that this process has open."""

import collections
import contextlib
import os
import threading
from collections.abc import Iterator
from urllib.parse import urlsplit

from feedline.storage.failures import StorageFailure, classify
from feedline.storage.google import GoogleStore
from feedline.storage.http import HttpStore
from feedline.storage.hugging_face import HuggingFaceStore
from feedline.storage.s3 import S3Store
from feedline.storage.store import Address, Store

_STORE_CLASSES: dict[str, type[Store]] = {
    "s3": S3Store,
    "s3a": S3Store,
    "gs": GoogleStore,
    "gcs": GoogleStore,
    "hf": HuggingFaceStore,
    "http": HttpStore,
    "https": HttpStore,
}
# How long a loader's `close` waits for its abandoned requests to end.
_CLOSING_SECONDS = 0.3


def store_class(address: Address) -> type[Store]:
    return _STORE_CLASSES.get(address.scheme, Store)


def _key(address: Address) -> tuple[str, str, str]:
    host = urlsplit(address.url).netloc if store_class(address) is Store else ""
    return address.scheme, host, address.login


def _refuse_to_send_settings(address: Address) -> None:
    """Raises if fsspec would log in to another host with the configured password, as for FTP."""
    import fsspec

    kind = fsspec.get_filesystem_class(address.scheme)
    configured = fsspec.config.apply_config(kind, {})
    host = kind._get_kwargs_from_urls(address.url).get("host")
    if host and configured and configured.get("host") != host:
        raise StorageFailure(
            "failure",
            "fsspec's settings go only to the source's own host; give this host as its root",
        )


class OpenStores:
    """Keeps each store until the settings change, it fails, or its credentials are renewed."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._open: dict[tuple[str, str, str], Store] = {}
        self._settings: object = None
        self._open_count = 0
        self._users: collections.Counter[Store] = collections.Counter()
        self._to_disconnect: set[Store] = set()

    @contextlib.contextmanager
    def use(self, address: Address, open_count: int, refused_session: int = 0) -> Iterator[Store]:
        """Yields the store for `address`, which it opens if need be.

        `open_count` grows whenever a source is opened. Signed URLs are then forgotten, so that the
        source sees the newest files. A store whose session is `refused_session` is replaced.
        """
        if address.is_foreign and store_class(address) is Store:
            _refuse_to_send_settings(address)
        store = self._take(address, open_count, refused_session)
        try:
            yield store
        except Exception as error:
            kind, _ = classify(error)
            store.was_refused |= kind in ("refusal", "denial")
            with self._changed:
                if kind == "failure" and self._open.get(_key(address)) is store:
                    self._drop(_key(address))  # The user may log in, and try again.
            raise
        finally:
            with self._changed:
                self._users -= collections.Counter([store])
                self._disconnect_unused()

    def renew(self, address: Address) -> None:
        """Drops a store whose credentials were refused, only once however many threads ask."""
        with self._changed:
            if (store := self._open.get(_key(address))) and store.was_refused:
                self._drop(_key(address))

    def disconnect(self) -> None:
        """Closes the connections, but keeps the stores, so that no new login is needed."""
        if not self._changed.acquire(timeout=_CLOSING_SECONDS):  # A login may take long.
            return
        try:
            self._to_disconnect.update(self._open.values())
            self._disconnect_unused()
            self._changed.wait_for(lambda: not self._to_disconnect, _CLOSING_SECONDS)
        finally:
            self._changed.release()

    def _take(self, address: Address, open_count: int, refused_session: int) -> Store:
        import fsspec

        key = _key(address)
        # dict(os.environb) would fail if another thread deleted a variable meanwhile.
        variables = {name: os.environb.get(name) for name in os.environb}
        settings = (variables, repr(fsspec.config.conf))
        with self._changed:
            for each, store in list(self._open.items()):
                if settings != self._settings or store.session == refused_session:
                    self._drop(each)
                elif open_count > self._open_count:
                    store.signed_urls.clear()
            self._settings, self._open_count = settings, max(open_count, self._open_count)
            if key not in self._open:
                self._open[key] = store_class(address)(address)
            self._users[self._open[key]] += 1
            return self._open[key]

    def _drop(self, key: tuple[str, str, str]) -> None:
        self._to_disconnect.add(self._open.pop(key))
        self._disconnect_unused()

    def _disconnect_unused(self) -> None:
        for store in self._to_disconnect - self._users.keys():
            store.disconnect()
            self._to_disconnect.discard(store)
            self._changed.notify_all()


# Keyed by process id. A forked child cannot use its parent's stores, and must not close them.
_stores: dict[int, OpenStores] = {}


def stores() -> OpenStores:
    return _stores.setdefault(os.getpid(), OpenStores())
