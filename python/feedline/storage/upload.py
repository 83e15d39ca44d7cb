"""Writes a local file to a URL, so that readers see the whole of it or none."""

import contextlib
import secrets
from collections.abc import Iterator

from feedline import _core
from feedline.errors import ConfigError, Error
from feedline.storage.failures import classify
from feedline.storage.http import HttpStore
from feedline.storage.open_stores import store_class
from feedline.storage.store import Address, Store


class Upload:
    """An upload that is checked when it is made, so that a bad URL fails before any work."""

    def __init__(self, url: str, related_url: str = "") -> None:
        """If `url` has no login, it takes that of `related_url` in the same bucket."""
        self._address = Address(*_core.parse_url(url), is_foreign=False)
        if related_url and not self._address.login:
            related = Address(*_core.parse_url(related_url), is_foreign=False)
            if related.origin == self._address.origin:
                self._address.login = related.login
        kind = store_class(self._address)
        if kind is HttpStore:
            raise ConfigError(
                f"cannot write {self.url}: HTTP is only read; write a local file, and copy it there"
            )
        with self._reporting_failures():
            self._store = kind(self._address)

    @property
    def url(self) -> str:
        """The destination, without its credentials."""
        return self._address.url

    def send(self, local_path: str) -> None:
        files, path = self._store.fs, self._store._path(self._address)
        with self._reporting_failures():
            if type(self._store) is not Store:  # An object store shows only complete objects.
                files.put_file(local_path, path)
                return
            partial = f"{path}.{secrets.token_hex(4)}.tmp"
            try:
                files.put_file(local_path, partial)
                files.mv(partial, path)
            except BaseException:
                with contextlib.suppress(Exception):
                    files.rm_file(partial)
                raise

    @contextlib.contextmanager
    def _reporting_failures(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Its text may hold a secret.
            raise Error(f"cannot write {self.url}: {classify(error)[1]}") from None
