"""`Store`, the interface to a storage service, and its implementation for any fsspec filesystem."""

import asyncio
import concurrent.futures
import contextlib
import dataclasses
import datetime
import enum
import functools
import inspect
import itertools
import os
import selectors
import threading
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, NamedTuple, TypeVar

from feedline.storage.failures import StorageFailure, classify
from feedline.storage.waiting import Progress

_T = TypeVar("_T")
_TAG_KEYS = ("generation", "ETag", "etag", "mtime", "LastModified", "last_modified", "created")
_sessions = itertools.count(1)
_MAX_SIGNED_URLS = 1 << 16


class File(NamedTuple):
    """What is known of a remote file. See RemoteFile in src/io/remote_storage.h."""

    size: int = 0
    tag: str = ""  # A version tag, such as an ETag, that changes with the content.
    is_gzip: bool = False


Entry = tuple[str, File]


@dataclasses.dataclass(repr=False)
class Address:
    """A URL with its secrets (`login` and `query`) set apart. See src/io/remote/address.h."""

    url: str
    login: str
    query: str
    # Only a dataset's table named this host, so it must not get the configured credentials.
    is_foreign: bool

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0]

    @property
    def origin(self) -> str:
        return "/".join(self.url.split("/")[:3])

    @property
    def path(self) -> str:
        return self.url[len(self.origin) + 1 :]

    def below(self, name: str) -> "Address":
        return dataclasses.replace(self, url=self.url + name)


class Spelling(enum.IntEnum):
    """How a file's name is escaped in a request. See src/io/remote/route.h."""

    PATH = 0
    COMPONENT = 1
    AS_URL = 2


def _from_environment(*names: str) -> Any:
    """Returns a dataclass field that defaults to the first of these variables that is set."""
    return dataclasses.field(
        default_factory=lambda: next(filter(None, map(os.environ.get, names)), "")
    )


@dataclasses.dataclass(repr=False)
class Route:
    """How libcurl can read the files below `prefix` without Python. See src/io/remote/route.h.

    If `base` is empty it cannot, and the engine calls `Store.read` instead.
    """

    prefix: str
    base: str = ""
    query: str = ""
    spelling: Spelling = Spelling.PATH
    headers: dict[str, str] = dataclasses.field(default_factory=dict)
    key: str = ""
    secret: str = ""
    region: str = ""
    certificate_file: str = _from_environment("SSL_CERT_FILE")
    certificate_folder: str = _from_environment("SSL_CERT_DIR")
    http_proxy: str = _from_environment("http_proxy", "HTTP_PROXY")
    https_proxy: str = _from_environment("https_proxy", "HTTPS_PROXY")
    no_proxy: str = _from_environment("no_proxy", "NO_PROXY")
    session: int = 0


def tag_of(info: dict[str, Any]) -> str:
    tag = next(filter(None, map(info.get, _TAG_KEYS)), "")
    # Some filesystems have a time as a number in listings, and as a datetime elsewhere.
    if isinstance(tag, datetime.datetime):
        tag = tag.timestamp()
    return f"{tag:.6f}" if isinstance(tag, float) else str(tag)


class _Loop(asyncio.SelectorEventLoop):
    """An event loop that survives a fork, unlike fsspec's.

    It uses poll, since a child would inherit its parent's epoll and empty it on exit.
    """

    def __init__(self, process: int) -> None:
        self._process = process
        super().__init__(selectors.PollSelector())
        threading.Thread(target=self.run_forever, name="feedline", daemon=True).start()

    def is_running(self) -> bool:
        return os.getpid() == self._process and super().is_running()

    def default_exception_handler(self, context: dict[str, Any]) -> None:
        """Logs nothing. It would show secrets and, in a forked child, the parent's sessions."""


_loop_of = functools.cache(_Loop)


class Store:
    """A client of one storage service. Subclasses specialize it for the common services."""

    extra = ""  # The pip extra of feedline that installs `modules`.
    modules: tuple[str, ...] = ()

    def __init__(self, address: Address) -> None:
        import fsspec

        kind = fsspec.get_filesystem_class(address.scheme)
        options = self._options(address, fsspec.config.apply_config(kind, {}))
        if kind.async_impl and (
            self.extra or "loop" in inspect.signature(kind.__init__).parameters
        ):
            options["loop"] = _loop_of(os.getpid())
        try:
            self.fs = kind(**options, skip_instance_cache=True)
        # Reported as "failure", since "missing" would blame a sample.
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            raise StorageFailure(
                "failure", "a file that fsspec's settings name is missing"
            ) from None
        self.session = next(_sessions)
        self.was_refused = False
        # The Hugging Face Hub's signed URLs, keyed by the URL that redirects to each.
        self.signed_urls: dict[str, Any] = {}
        # Filesystems such as FTP's have one connection, which only one thread may use at a time.
        is_thread_safe = type(self) is not Store or self.fs.async_impl
        self._connection_lock = contextlib.nullcontext() if is_thread_safe else threading.Lock()

    def _options(self, address: Address, configured: dict[str, Any]) -> dict[str, Any]:
        """Returns the filesystem's arguments, beyond those that the user has `configured`."""
        import fsspec

        login = f"{address.login}@" if address.login else ""
        url = address.url.replace("://", f"://{login}", 1)
        in_url = fsspec.get_filesystem_class(address.scheme)._get_kwargs_from_urls(url)
        return {**in_url, "use_listings_cache": False}

    def _path(self, address: Address) -> str:
        return str(self.fs._strip_protocol(address.url))

    def _file(self, info: dict[str, Any]) -> File:
        return File(int(info["size"]), tag_of(info))

    def _run(self, request: Callable[[Progress], Coroutine[Any, Any, _T]]) -> _T:
        """Runs a request of an asynchronous client, and cancels it if it is too slow."""
        progress = Progress()
        return progress.wait_for(asyncio.run_coroutine_threadsafe(request(progress), self.fs.loop))

    def _keep_signed(self, url: str, signed: object) -> None:
        if len(self.signed_urls) >= _MAX_SIGNED_URLS:
            self.signed_urls.clear()
        self.signed_urls[url] = signed

    def disconnect(self) -> None:
        """Closes the connections. Call it while no request runs. The next request reconnects."""
        if self.extra and self.fs.async_impl:
            closing = asyncio.run_coroutine_threadsafe(self._disconnect(), self.fs.loop)
            concurrent.futures.wait([closing], timeout=1)

    async def _disconnect(self) -> None:
        pass

    def find(self, address: Address) -> File | None:
        """Returns the file's size and version, or None for a folder."""
        with self._connection_lock:
            info = self.fs.info(self._path(address))
        return None if info["type"] == "directory" else self._file(info)

    def find_for_read(self, address: Address) -> File | None:
        """Like `find`, for the version that `read` gets. A signed URL may save the request."""
        return self.find(address)

    def list(self, folder: Address, is_deep: bool) -> Iterator[Entry]:
        """Yields the folder's files, with its subfolders' names or, if `is_deep`, their files."""
        # Avoid `fs.find`, which silently skips any folder that it fails to list.
        path = self._path(folder).strip("/")
        with self._connection_lock:
            infos = self.fs.ls(self._path(folder), detail=True)
        for info in infos:
            name = info["name"].strip("/")[len(path) :].lstrip("/")
            if name and info["type"] != "directory":
                yield name, self._file(info)
            elif name and is_deep:
                yield from self._list_below(folder, name + "/")
            elif name:
                yield name + "/", File()

    def _list_flat(self, folder: Address, is_deep: bool) -> Iterator[Entry]:
        """Like `list`, for a service that can list a whole tree in one call."""
        self.fs.invalidate_cache()
        if not is_deep:
            yield from Store.list(self, folder, is_deep)
            return
        path = self._path(folder).rstrip("/") + "/"
        infos = self.fs.find(path[:-1], detail=True)
        self.fs.invalidate_cache()
        for name, info in infos.items():
            if name.startswith(path) and not name.endswith("/"):
                yield name[len(path) :], self._file(info)

    def _list_below(self, folder: Address, name: str) -> Iterator[Entry]:
        try:
            for inner, file in self.list(folder.below(name), True):
                yield name + inner, file
        except Exception as error:
            if classify(error)[0] != "missing":  # A dead link must not hide its neighbours.
                raise

    def read(self, address: Address, offset: int, count: int) -> bytes:
        """Returns `count` bytes from `offset`, or the whole file if `count` is negative."""
        byte_range = {} if count < 0 else {"start": offset, "end": offset + count}
        with self._connection_lock:
            data: bytes = self.fs.cat_file(self._path(address), **byte_range)
        return data

    def route(self, address: Address) -> Route:
        """Returns how libcurl can read this file and its neighbours. By default it cannot."""
        return Route(address.origin + "/")
