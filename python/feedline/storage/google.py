"""Google Cloud Storage, through gcsfs.

Files are read with gcsfs's HTTP session directly. Its own functions would decompress objects that
are stored as gzip, and would retry a refused token for half a minute.
"""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from feedline.storage.failures import status_failure
from feedline.storage.store import Address, Entry, File, Route, Spelling, Store, tag_of
from feedline.storage.waiting import Progress, timeout

# Without this header, the service decompresses a gzip object, and then ignores Range.
_AS_STORED = {"Accept-Encoding": "gzip"}


class GoogleStore(Store):
    extra = "gs"
    modules = ("gcsfs",)

    def _options(self, address: Address, configured: dict[str, Any]) -> dict[str, Any]:
        import aiohttp

        session = {"trust_env": True} | (configured.get("session_kwargs") or {})
        options = {"session_kwargs": session, "use_listings_cache": False}
        if "requests_timeout" not in configured and "timeout" not in session:
            # The timeout for one page of a listing.
            options["requests_timeout"] = aiohttp.ClientTimeout(total=timeout())
        return options

    def _file(self, info: dict[str, Any]) -> File:
        return File(int(info["size"]), tag_of(info), info.get("contentEncoding") == "gzip")

    def _query(self, *parameters: str) -> str:
        if payer := self.fs.requester_pays:
            project = payer if isinstance(payer, str) else self.fs.project
            parameters += (f"userProject={quote(project)}",)
        return "&".join(parameters)

    def _get(self, url: str, headers: dict[str, str]) -> tuple[int, bytes]:
        """Returns the status, which is 200 or 206, and the body without decompressing it."""
        import aiohttp
        import yarl

        self.fs.credentials.apply(headers)  # This renews the token.
        options = {"headers": headers, "auto_decompress": False, "timeout": aiohttp.ClientTimeout()}

        async def request(progress: Progress) -> tuple[int, bytes]:
            session = await self.fs._set_session()
            async with session.get(yarl.URL(url, encoded=True), **options) as response:
                body = await progress.collect(response.content.iter_any())
                if response.status not in (200, 206):
                    raise status_failure(response.status, response.headers)
                return response.status, body

        return self._run(request)

    def _object(self, address: Address) -> str:
        bucket = address.origin.partition("://")[2]
        return f"b/{quote(bucket, safe='')}/o/{quote(address.path, safe='')}"

    def find(self, address: Address) -> File | None:
        if not address.path or address.path.endswith("/"):
            return None
        url = f"{self.fs.base}{self._object(address)}?{self._query()}"
        return self._file(json.loads(self._get(url, {"Accept-Encoding": "identity"})[1]))

    def read(self, address: Address, offset: int, count: int) -> bytes:
        url = self._download_base(address) + quote(address.path, safe="")
        byte_range = {"Range": f"bytes={offset}-{offset + count - 1}"} if count >= 0 else {}
        status, body = self._get(f"{url}?{self._query('alt=media')}", _AS_STORED | byte_range)
        return body[offset : offset + count] if byte_range and status == 200 else body

    def list(self, folder: Address, is_deep: bool) -> Iterator[Entry]:
        return self._list_flat(folder, is_deep)

    def _download_base(self, address: Address) -> str:
        return str(self.fs.url(address.origin + "/x").rpartition("x?alt=media")[0])

    def route(self, address: Address) -> Route:
        route = Route(address.origin + "/", spelling=Spelling.COMPONENT)
        base = self._download_base(address)
        # Only gcsfs can handle client certificates and other session settings.
        if ".mtls." not in base and self.fs.session_kwargs == {"trust_env": True}:
            route.base, route.query, route.headers = base, self._query("alt=media"), {**_AS_STORED}
            self.fs.credentials.apply(route.headers)  # This renews the token.
        return route

    async def _disconnect(self) -> None:
        # gcsfs reopens its session on demand, but cannot if the user has supplied the connector.
        if self.fs._session is not None and "connector" not in self.fs.session_kwargs:
            session, self.fs._session = self.fs._session, None
            await session.close()
