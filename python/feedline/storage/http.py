"""Web servers, through an aiohttp session with fsspec's settings.

fsspec's own functions are not used: they report any failure as a missing file, and do not check
that a response holds the requested range.
"""

import asyncio
import base64
import contextlib
import ctypes
import functools
import html
import netrc
import os
import re
import urllib.request
import weakref
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes, urljoin, urlsplit

from feedline.storage.failures import StorageFailure, status_failure
from feedline.storage.store import Address, Entry, File, Route, Spelling, Store
from feedline.storage.waiting import Progress, timeout, wait_before_retry, with_retries

_LINK = re.compile(r"""<a\s(?:[^>]*?\s)?href=(["'])(.*?)\1""", re.IGNORECASE)
_RANGE = re.compile(r"bytes (\d+)-(\d+)/(\d+|\*)")
# These three must match the libcurl reader's values, in src/io/http.
_MAX_REDIRECTS = 10
_TAG_HEADERS = ("x-goog-generation", "x-linked-etag", "etag", "last-modified")
_LARGEST_FILE_WITHOUT_RANGES = 64 << 20
_MAX_DEPTH = 32  # A link to a folder's own parent would make the tree endless.
# The settings that may be used with any host. All others may hold credentials.
_FOR_ANY_HOST = {
    *("connector", "fingerprint", "proxy", "proxy_auth", "proxy_headers"),
    *("ssl", "ssl_context", "timeout", "trust_env", "verify_ssl"),
}
# Limits idle connections: aiohttp keeps any number, and a table may name a new host on each line.
_MAX_HOSTS_KEPT = 4


class _SignedUrl(NamedTuple):
    """A temporary URL that the Hugging Face Hub redirected to. See src/io/remote/signed_urls.h."""

    url: Any
    tag: str
    etag: str


def _escape(text: str, kept: str = "") -> str:
    text = re.sub("%(?![0-9a-fA-F]{2})", "%25", text)
    return quote(os.fsencode(text), safe="%/!$&'()*+,;=:@" + kept)


def _basic(login: bytes) -> str:
    return "Basic " + base64.b64encode(login if b":" in login else login + b":").decode()


def _file(response: Any, linked_tag: str = "") -> File:
    size = response.headers.get("content-length", "")
    if response.status in (206, 416):
        size = response.headers.get("content-range", "").rpartition("/")[2]
        size = "0" if response.status == 416 else size
    if not size.isdecimal():
        raise StorageFailure("failure", "the server does not give the file's size")
    tags = [response.headers.get(name) for name in _TAG_HEADERS]
    tags[1] = tags[1] or linked_tag
    is_gzip = response.headers.get("content-encoding", "").lower() == "gzip"
    return File(int(size), next(filter(None, tags), ""), is_gzip)


def _is_transcoded(response: Any) -> bool:
    """Whether Google Cloud Storage has decoded the object, and so has ignored any range."""
    stored = response.headers.get("x-goog-stored-content-encoding")
    return bool(stored == "gzip" and response.headers.get("content-encoding") != "gzip")


def _for_any_host(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name in _FOR_ANY_HOST}


def _redirect_target(url: Any, location: str) -> Any:
    import yarl

    target = url.join(yarl.URL(_escape(location, "?#[]"), encoded=True))
    if url.scheme == "https" and target.scheme != "https":
        raise StorageFailure("failure", "the server redirects from HTTPS to something less safe")
    if target.scheme not in ("http", "https"):
        raise StorageFailure("failure", "the server redirects to an unsupported protocol")
    return target


async def _failure_of(response: Any) -> StorageFailure:
    return status_failure(response.status, response.headers, await response.content.read(4096))


def _close_sessions(fs: Any, sessions: dict[bool, Any], owner_pid: int) -> None:
    """Closes the sessions at exit, when aiohttp would otherwise warn about them."""
    if os.getpid() != owner_pid:
        # A forked child must never free them, since that would close its parent's connections.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object((fs, sessions)))
        return
    for session in list(sessions.values()):
        fs.close_session(fs.loop, session)


class HttpStore(Store):
    extra = "http"
    modules = ("aiohttp",)

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        # Keyed by whether the session has the configured credentials.
        self._sessions: dict[bool, Any] = {}
        self._kept_hosts: set[Any] = set()
        weakref.finalize(self, _close_sessions, self.fs, self._sessions, os.getpid())

    def _options(self, address: Address, configured: dict[str, Any]) -> dict[str, Any]:
        import aiohttp

        given = configured.get("client_kwargs") or {}
        self._headers = {**given.get("headers", {}), **configured.get("headers", {})}
        self._is_plain = {*given, *configured} <= {"client_kwargs", "headers", "trust_env"}
        self._has_own_client = "get_client" in configured
        limits = aiohttp.ClientTimeout(sock_connect=timeout(), sock_read=timeout())
        return {"client_kwargs": {"trust_env": True, "timeout": limits} | given}

    def _headers_for(self, is_trusted: bool) -> dict[str, str]:
        """Returns the configured headers. An untrusted host gets only the User-Agent."""
        given = self._headers.items()
        return {name: value for name, value in given if is_trusted or name.lower() == "user-agent"}

    async def _session(self, is_trusted: bool) -> Any:
        """Returns a session. Untrusted hosts get one without the configured headers and cookies."""
        import aiohttp

        if is_trusted and self._has_own_client:
            return await self.fs.set_session()
        if is_trusted not in self._sessions:
            options = self.fs.client_kwargs if is_trusted else _for_any_host(self.fs.client_kwargs)
            if not is_trusted:  # With trust_env, aiohttp would send the default login of ~/.netrc.
                options = options | {"trust_env": False}
            owner = {"connector_owner": "connector" not in options}
            self._sessions[is_trusted] = aiohttp.ClientSession(**options | owner)
        return self._sessions[is_trusted]

    async def _disconnect(self) -> None:
        self._kept_hosts.clear()
        for session in [self._sessions.pop(key) for key in list(self._sessions)]:
            await session.close()

    async def _request(self, address: Address, url: Any, headers: dict[str, str]) -> Any:
        """Sends one request for `address`, which may have been redirected to `url`."""
        first = self._url(address)
        is_same_origin = (url.scheme, url.host, url.port) == (first.scheme, first.host, first.port)
        is_trusted = is_same_origin and not address.is_foreign
        options = dict(self.fs.kwargs) if is_trusted else _for_any_host(self.fs.kwargs)
        uses_environment = self.fs.client_kwargs.get("trust_env") and not is_trusted
        if uses_environment and not urllib.request.proxy_bypass(url.host):
            options.setdefault("proxy", urllib.request.getproxies().get(url.scheme))
        if url != first:
            options.pop("params", None)  # A redirect's target has its own query.
        headers = self._headers_for(is_trusted) | headers
        if is_same_origin and address.login:
            headers["Authorization"] = _basic(unquote_to_bytes(address.login))
        if len(self._kept_hosts) < _MAX_HOSTS_KEPT:
            self._kept_hosts.add((url.host, url.port))
        if not is_trusted and (url.host, url.port) not in self._kept_hosts:
            headers["Connection"] = "close"
        options |= {"headers": headers, "allow_redirects": False, "auto_decompress": False}
        return await (await self._session(is_trusted)).get(url, **options)

    def _url(self, address: Address) -> Any:
        import yarl

        query = f"?{_escape(address.query, '?')}" if address.query else ""
        return yarl.URL(f"{address.origin}/{_escape(address.path)}{query}", encoded=True)

    async def _follow(
        self, address: Address, url: Any, byte_range: str, is_resolving: bool = False
    ) -> tuple[Any, str]:
        """Follows redirects. Returns the final response, and any version tag that a redirect gave.

        aiohttp's own handling would follow a redirect from HTTPS to HTTP, and would send most
        headers to any host.

        The Hugging Face Hub signs a URL only for the range that it is asked for. To get a URL that
        is valid for the whole file, `is_resolving` sends the range only to the host that has the
        file.
        """
        whole = {"Accept-Encoding": "identity"}
        headers = whole | ({"Range": f"bytes={byte_range}"} if byte_range else {})
        linked_tag = ""
        for _ in range(_MAX_REDIRECTS + 1):
            hides_range = (
                is_resolving and byte_range and url.origin() == self._url(address).origin()
            )
            response = await self._request(address, url, whole if hides_range else headers)
            if hides_range and response.status < 300:
                response.release()
                response = await self._request(address, url, headers)
            if _is_transcoded(response):
                response.release()
                response = await self._request(address, url, headers | {"Accept-Encoding": "gzip"})
            location = response.headers.get("location")
            if not location or response.status // 100 != 3:
                return response, linked_tag
            linked_tag = linked_tag or response.headers.get("x-linked-etag", "")
            response.release()
            url = _redirect_target(url, location)
        raise StorageFailure("failure", f"the server redirects more than {_MAX_REDIRECTS} times")

    async def _follow_signed(self, address: Address, byte_range: str) -> tuple[Any, str] | None:
        """Like `_follow`, from the Hub's earlier signed URL. Returns None if none is valid."""
        key = str(self._url(address))
        if (signed := self.signed_urls.get(key)) is None:
            return None
        response, _ = await self._follow(address, signed.url, byte_range)
        is_same_file = response.status < 300 and response.headers.get("etag", "") == signed.etag
        if is_same_file or response.status in (408, 429) or response.status >= 500:
            return response, signed.tag
        response.release()
        if self.signed_urls.get(key) is signed:
            self.signed_urls.pop(key, None)
        return None

    @contextlib.asynccontextmanager
    async def _get(
        self, address: Address, byte_range: str, may_reuse: bool
    ) -> AsyncIterator[tuple[Any, str]]:
        is_at_hub = "/resolve/" in address.url
        answer = await self._follow_signed(address, byte_range) if is_at_hub and may_reuse else None
        response, tag = answer or await self._follow(
            address, self._url(address), byte_range, is_at_hub
        )
        if is_at_hub and not answer and response.status < 300:
            signed = _SignedUrl(response.url, tag, response.headers.get("etag", ""))
            self._keep_signed(str(self._url(address)), signed)
        async with response:
            yield response, tag

    async def _find(self, address: Address, may_reuse: bool, progress: Progress) -> File | None:
        # GET one byte, since a signed URL is not valid for HEAD.
        async with self._get(address, "0-0", may_reuse) as (response, linked_tag):
            progress.restart()
            is_folder = response.url.path.endswith("/") and response.content_type == "text/html"
            if response.status in (404, 410) or (response.status < 300 and is_folder):
                return None
            if response.status not in (200, 206, 416):
                raise await _failure_of(response)
            if response.status == 206:
                await response.read()  # Reading the body lets the connection be reused.
            return _file(response, linked_tag)

    def _find_all(self, addresses: Sequence[Address]) -> Sequence[File | None]:
        found: dict[str, File | None] = {}

        async def find_one(address: Address, progress: Progress) -> None:
            found[address.url] = await self._find(address, False, progress)

        async def find_each(progress: Progress) -> None:
            requests = (find_one(address, progress) for address in addresses)
            for error in filter(None, await asyncio.gather(*requests, return_exceptions=True)):
                raise error

        try:
            self._run(find_each)
        except Exception as error:
            wait_before_retry(error, 0.1, addresses[0].origin)
        for address in addresses:
            if address.url not in found:
                found[address.url] = with_retries(
                    functools.partial(self.find, address), address.origin
                )
        return [found[address.url] for address in addresses]

    async def _read(self, address: Address, offset: int, count: int, progress: Progress) -> bytes:
        byte_range = f"{offset}-{offset + count - 1}" if count >= 0 else ""
        async with self._get(address, byte_range, may_reuse=True) as (response, _):
            if response.status not in (200, 206):
                raise await _failure_of(response)
            sent = _RANGE.fullmatch(response.headers.get("content-range", ""))
            if sent or response.status == 206:
                if not sent or int(sent[1]) != offset:
                    raise StorageFailure(
                        "transient", "the server sends another range than it was asked for"
                    )
                offset = 0
            elif offset > 0 and _file(response).size > _LARGEST_FILE_WITHOUT_RANGES:
                raise StorageFailure("failure", "the server ignores Range; copy the file")
            end = offset + count if count >= 0 else -1
            return (await progress.collect(response.content.iter_any(), end))[offset:]

    def find(self, address: Address) -> File | None:
        return self._run(functools.partial(self._find, address, False))

    def find_for_read(self, address: Address) -> File | None:
        return self._run(functools.partial(self._find, address, True))

    def read(self, address: Address, offset: int, count: int) -> bytes:
        return self._run(functools.partial(self._read, address, offset, count))

    def _names(self, folder: Address) -> Sequence[str]:
        """Returns the names of the direct children that the folder's index page links to."""
        content = with_retries(lambda: self.read(folder, 0, -1), folder.origin)
        page = content.decode(errors="surrogateescape")
        here = f"{folder.origin}/{_escape(folder.path)}"
        start = unquote(here, errors="surrogateescape")
        names = set()
        for _, link in _LINK.findall(page):
            target = re.split("[?#]", urljoin(here, html.unescape(link)))[0]
            target = unquote(target, errors="surrogateescape")
            name = target[len(start) :]
            if target.startswith(start) and name.strip("./") and "/" not in name[:-1]:
                # The name becomes part of a URL, where a literal "%41" would be read as an escape.
                names.add(re.sub("%(?=[0-9a-fA-F]{2})", "%25", name))
        return sorted(names)

    def list(self, folder: Address, is_deep: bool) -> Iterator[Entry]:
        if folder.path.count("/") > _MAX_DEPTH:
            raise StorageFailure("failure", f"its folders are more than {_MAX_DEPTH} deep")
        names = self._names(folder)
        files = [name for name in names if not name.endswith("/")]
        for start in range(0, len(files), 32):
            some = files[start : start + 32]
            found = self._find_all([folder.below(name) for name in some])
            yield from ((name, file) for name, file in zip(some, found, strict=True) if file)
        for name in names:
            if name.endswith("/"):
                yield from self._list_below(folder, name) if is_deep else [(name, File())]

    def route(self, address: Address) -> Route:
        headers = self._headers_for(not address.is_foreign)
        route = Route(address.origin + "/", spelling=Spelling.AS_URL, headers=headers)
        if self._is_plain:
            route.base = route.prefix
        if address.login:
            route.headers["Authorization"] = _basic(unquote_to_bytes(address.login))
        elif "authorization" not in map(str.lower, route.headers):
            with contextlib.suppress(OSError, netrc.NetrcParseError):  # As aiohttp does.
                logins = netrc.netrc(os.environ.get("NETRC") or os.path.expanduser("~/.netrc"))
                host = urlsplit(address.url).hostname or ""
                # The "default" entry must not go to a host that only a dataset's table has named.
                find = logins.hosts.get if address.is_foreign else logins.authenticators
                if login := find(host):
                    route.headers["Authorization"] = _basic(f"{login[0]}:{login[2]}".encode())
        return route
