"""The storage clients that this process has open."""

import collections
import contextlib
import os
import threading
from collections.abc import Iterator
from urllib.parse import urlsplit

from feedline.storage.failures import Problem, classify
from feedline.storage.google import GoogleStore
from feedline.storage.http import HttpStore
from feedline.storage.hugging_face import HuggingFaceStore
from feedline.storage.s3 import S3Store
from feedline.storage.store import Address, Store

_KINDS: dict[str, type[Store]] = {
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


def kind_of(address: Address) -> type[Store]:
    return _KINDS.get(address.scheme, Store)


def _key(address: Address) -> tuple[str, str, str]:
    host = urlsplit(address.url).netloc if kind_of(address) is Store else ""
    return address.scheme, host, address.login


def _refuse_to_send_settings(address: Address) -> None:
    """For FTP and its like, fsspec would log in to any host with the configured password."""
    import fsspec

    kind = fsspec.get_filesystem_class(address.scheme)
    configured = fsspec.config.apply_config(kind, {})
    host = kind._get_kwargs_from_urls(address.url).get("host")
    if host and configured and configured.get("host") != host:
        raise Problem(
            "failure",
            "fsspec's settings go only to the source's own host; give this host as its root",
        )


class Stores:
    """Each store lasts until the settings change, it fails, or its credentials are renewed."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._open: dict[tuple[str, str, str], Store] = {}
        self._settings: object = None
        self._openings = 0
        self._users: collections.Counter[Store] = collections.Counter()
        self._to_disconnect: set[Store] = set()

    @contextlib.contextmanager
    def use(self, address: Address, openings: int, refused_session: int = 0) -> Iterator[Store]:
        """`openings` grows whenever a source is opened, which must see the newest files."""
        if address.is_foreign and kind_of(address) is Store:
            _refuse_to_send_settings(address)
        store = self._take(address, openings, refused_session)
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
        """Of the many threads that are refused at once, only the first drops the store."""
        with self._changed:
            if (store := self._open.get(_key(address))) and store.was_refused:
                self._drop(_key(address))

    def disconnect(self) -> None:
        """Closes the connections. The stores stay, so that no one has to log in again."""
        if not self._changed.acquire(timeout=_CLOSING_SECONDS):  # A login may take long.
            return
        try:
            self._to_disconnect.update(self._open.values())
            self._disconnect_unused()
            self._changed.wait_for(lambda: not self._to_disconnect, _CLOSING_SECONDS)
        finally:
            self._changed.release()

    def _take(self, address: Address, openings: int, refused_session: int) -> Store:
        import fsspec

        key = _key(address)
        # Not by dict(), which fails if another thread deletes one meanwhile.
        variables = {name: os.environb.get(name) for name in os.environb}
        settings = (variables, repr(fsspec.config.conf))
        with self._changed:
            for each, store in list(self._open.items()):
                if settings != self._settings or store.session == refused_session:
                    self._drop(each)
                elif openings > self._openings:
                    store.signed_urls.clear()
            self._settings, self._openings = settings, max(openings, self._openings)
            if key not in self._open:
                self._open[key] = kind_of(address)(address)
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


# By process. A forked child cannot use its parent's, and must not close them.
_stores: dict[int, Stores] = {}


def stores() -> Stores:
    return _stores.setdefault(os.getpid(), Stores())
