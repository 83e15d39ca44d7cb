"""The Hugging Face Hub, through huggingface_hub.

The Hub allows a few thousand /resolve/ requests in five minutes, so a file is resolved once, and
then read from its signed URL. src/io/remote/signed_urls.h does the same for libcurl.
"""

import dataclasses
import functools
import json
import os
import threading
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

from feedline.storage.failures import StorageFailure, status_failure
from feedline.storage.store import Address, Entry, File, Route, Store
from feedline.storage.waiting import Progress, run_blocking, timeout, with_retries


@dataclasses.dataclass(repr=False)
class _Resolved:
    file: File
    url: str
    etag: str | None = None  # The ETag of the first download, which differs from the Hub's own.


class HuggingFaceStore(Store):
    extra = "hf"
    modules = ("huggingface_hub",)

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        # With these locks, threads that need the same file at once make only one request.
        self._locks = [threading.Lock() for _ in range(256)]

    def _options(self, address: Address, configured: dict[str, Any]) -> dict[str, Any]:
        return {"token": unquote(address.login.rpartition(":")[2])} if address.login else {}

    def _file(self, info: dict[str, Any]) -> File:
        # The Hub gives these hashes as the ETag of a download.
        tag = (info.get("lfs") or info).get("oid") or info.get("xet_hash")
        return File(int(info["size"]), tag or "")

    def _locate(self, address: Address) -> Any:
        """Returns the file's repository, revision and path, or None if it is in a bucket."""
        location = run_blocking(lambda _: self.fs.resolve_path(address.url))
        return location if hasattr(location, "repo_id") else None

    def _resolve_base(self, location: Any) -> str:
        from huggingface_hub import hf_hub_url

        repository = {"repo_type": location.repo_type, "revision": location.revision}
        return str(hf_hub_url(location.repo_id, "x", endpoint=self.fs.endpoint, **repository)[:-1])

    def _token_headers(self) -> dict[str, str]:
        from huggingface_hub.utils import build_hf_headers

        headers: dict[str, str] = build_hf_headers(token=self.fs.token)
        return headers

    def _get(self, url: str, headers: dict[str, str]) -> tuple[Any, bytes]:
        """Returns the response, whose status is 200 or 206, and its body."""
        from huggingface_hub import get_session

        if url.startswith(self.fs.endpoint.rstrip("/") + "/"):
            headers = self._token_headers() | headers

        def request(progress: Progress) -> tuple[Any, bytes]:
            with get_session().stream("GET", url, headers=headers, timeout=timeout()) as response:
                progress.restart()
                body = b"".join(map(progress.add, response.iter_bytes()))
            if response.status_code not in (200, 206):
                raise status_failure(response.status_code, response.headers)
            return response, body

        return run_blocking(request)

    def _resolve(self, address: Address, location: Any) -> _Resolved:
        from huggingface_hub import get_hf_file_metadata

        url = self._resolve_base(location) + quote(location.path_in_repo)
        # With its own Accept header, the client would get no signed URL for a file in Xet.
        options = {"token": self.fs.token, "timeout": timeout(), "headers": {"Accept": "*/*"}}
        found = run_blocking(lambda _: get_hf_file_metadata(url, **options))
        resolved = _Resolved(File(int(found.size), found.etag or ""), found.location)
        self._keep_signed(address.url, resolved)
        return resolved

    def _resolved(self, address: Address, refused: _Resolved | None = None) -> _Resolved | None:
        """Returns the file's signed URL, or None for a bucket or the root of a repository.

        A known URL is reused, unless it is the one that was `refused`.
        """
        with self._locks[hash(address.url) % len(self._locks)]:
            known: _Resolved | None = self.signed_urls.get(address.url)
            if known is not None and known is not refused:
                return known
            location = self._locate(address)
            return self._resolve(address, location) if location and location.path_in_repo else None

    def find(self, address: Address) -> File | None:
        # Avoid `fs.info`, which lists the file's whole folder and then caches that for ever.
        if location := self._locate(address):
            return self._resolve(address, location).file if location.path_in_repo else None
        self.fs.invalidate_cache()
        return super().find(address)

    def find_for_read(self, address: Address) -> File | None:
        resolved = self._resolved(address)
        return resolved.file if resolved else self.find(address)

    def read(self, address: Address, offset: int, count: int) -> bytes:
        if (resolved := self._resolved(address)) is None:
            return super().read(address, offset, count)
        headers = {"Accept-Encoding": "identity"}
        if count >= 0:
            headers["Range"] = f"bytes={offset}-{offset + count - 1}"
        try:
            response, body = self._get(resolved.url, headers)
        except StorageFailure as failure:
            if failure.kind == "transient":
                raise
            # The signed URL has expired, so get a new one.
            resolved = self._resolved(address, refused=resolved) or resolved
            response, body = self._get(resolved.url, headers)
        etag = response.headers.get("etag", "")
        if resolved.etag not in (None, etag):
            self.signed_urls.pop(address.url, None)
        resolved.etag = etag
        return body[offset : offset + count] if count >= 0 and response.status_code == 200 else body

    def list(self, folder: Address, is_deep: bool) -> Iterator[Entry]:
        if (location := self._locate(folder)) is None:
            yield from self._list_flat(folder, is_deep)
            return
        # Request each page here, since the client's own listing has no timeout.
        path = location.path_in_repo.strip("/")
        tree = f"{self.fs.endpoint}/api/{location.repo_type}s/{location.repo_id}/tree"
        parts = (quote(part, safe="") for part in (location.revision, path) if part)
        url = f"{tree}/{'/'.join(parts)}?recursive={is_deep}"
        while url:
            response, body = with_retries(functools.partial(self._get, url, {}), folder.origin)
            for info in json.loads(body):
                name = info["path"][len(path) :].lstrip("/")
                if info["type"] == "file":
                    yield name, self._file(info)
                elif not is_deep:
                    yield name + "/", File()
            url = response.links.get("next", {}).get("url", "")

    def route(self, address: Address) -> Route:
        from huggingface_hub import constants

        location = self._locate(address)
        name = location.path_in_repo if location else ""
        if not name or not address.url.endswith(name) or constants.HF_HUB_OFFLINE:
            return Route(address.url)
        route = Route(address.url.removesuffix(name), headers=self._token_headers())
        route.headers.pop("user-agent", None)
        # libcurl is not given ALL_PROXY, so with that variable only this client may read.
        if not any(name.lower() == "all_proxy" for name in os.environ):
            route.base = self._resolve_base(location)
        return route
