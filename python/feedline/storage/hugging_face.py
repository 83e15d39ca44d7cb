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

from feedline.storage.failures import Problem, status_problem
from feedline.storage.store import Address, Entry, File, Route, Store
from feedline.storage.waiting import Progress, retried, run_blocking, timeout


@dataclasses.dataclass(repr=False)
class _Resolved:
    file: File
    url: str
    etag: str | None = None  # Of the first download, which has another than the Hub's own.


class HuggingFaceStore(Store):
    extra = "hf"
    modules = ("huggingface_hub",)

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        # Threads that need the same file at once make one request.
        self._locks = [threading.Lock() for _ in range(256)]

    def _options(self, address: Address, configured: dict[str, Any]) -> dict[str, Any]:
        return {"token": unquote(address.login.rpartition(":")[2])} if address.login else {}

    def _file(self, info: dict[str, Any]) -> File:
        # These are what the Hub gives as a download's ETag.
        tag = (info.get("lfs") or info).get("oid") or info.get("xet_hash")
        return File(int(info["size"]), tag or "")

    def _place(self, address: Address) -> Any:
        """Where it lies in a repository, or None for a bucket."""
        place = run_blocking(lambda _: self.fs.resolve_path(address.url))
        return place if hasattr(place, "repo_id") else None

    def _resolve_base(self, place: Any) -> str:
        from huggingface_hub import hf_hub_url

        repository = {"repo_type": place.repo_type, "revision": place.revision}
        return str(hf_hub_url(place.repo_id, "x", endpoint=self.fs.endpoint, **repository)[:-1])

    def _token_headers(self) -> dict[str, str]:
        from huggingface_hub.utils import build_hf_headers

        headers: dict[str, str] = build_hf_headers(token=self.fs.token)
        return headers

    def _get(self, url: str, headers: dict[str, str]) -> tuple[Any, bytes]:
        """The response, whose status is 200 or 206, and its body."""
        from huggingface_hub import get_session

        if url.startswith(self.fs.endpoint.rstrip("/") + "/"):
            headers = self._token_headers() | headers

        def request(progress: Progress) -> tuple[Any, bytes]:
            with get_session().stream("GET", url, headers=headers, timeout=timeout()) as response:
                progress.restart()
                body = b"".join(map(progress.add, response.iter_bytes()))
            if response.status_code not in (200, 206):
                raise status_problem(response.status_code, response.headers)
            return response, body

        return run_blocking(request)

    def _resolve(self, address: Address, place: Any) -> _Resolved:
        from huggingface_hub import get_hf_file_metadata

        url = self._resolve_base(place) + quote(place.path_in_repo)
        # With its own Accept header, the client would get no signed URL for a file in Xet.
        options = {"token": self.fs.token, "timeout": timeout(), "headers": {"Accept": "*/*"}}
        found = run_blocking(lambda _: get_hf_file_metadata(url, **options))
        resolved = _Resolved(File(int(found.size), found.etag or ""), found.location)
        self._keep_signed(address.url, resolved)
        return resolved

    def _resolved(self, address: Address, refused: _Resolved | None = None) -> _Resolved | None:
        """None for a bucket, or for the top of a repository."""
        with self._locks[hash(address.url) % len(self._locks)]:
            known: _Resolved | None = self.signed_urls.get(address.url)
            if known is not None and known is not refused:
                return known
            place = self._place(address)
            return self._resolve(address, place) if place and place.path_in_repo else None

    def find(self, address: Address) -> File | None:
        # Not by `info`, which lists the file's whole folder, and then trusts that for ever.
        if place := self._place(address):
            return self._resolve(address, place).file if place.path_in_repo else None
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
        except Problem as problem:
            if problem.kind == "setback":
                raise
            resolved = self._resolved(address, refused=resolved) or resolved  # It has expired.
            response, body = self._get(resolved.url, headers)
        etag = response.headers.get("etag", "")
        if resolved.etag not in (None, etag):
            self.signed_urls.pop(address.url, None)
        resolved.etag = etag
        return body[offset : offset + count] if count >= 0 and response.status_code == 200 else body

    def list(self, folder: Address, is_deep: bool) -> Iterator[Entry]:
        if (place := self._place(folder)) is None:
            yield from self._list_flat(folder, is_deep)
            return
        # A page at a time, since the client's own listing waits for a silent server for ever.
        path = place.path_in_repo.strip("/")
        tree = f"{self.fs.endpoint}/api/{place.repo_type}s/{place.repo_id}/tree"
        parts = (quote(part, safe="") for part in (place.revision, path) if part)
        url = f"{tree}/{'/'.join(parts)}?recursive={is_deep}"
        while url:
            response, body = retried(functools.partial(self._get, url, {}), folder.origin)
            for info in json.loads(body):
                name = info["path"][len(path) :].lstrip("/")
                if info["type"] == "file":
                    yield name, self._file(info)
                elif not is_deep:
                    yield name + "/", File()
            url = response.links.get("next", {}).get("url", "")

    def route(self, address: Address) -> Route:
        from huggingface_hub import constants

        place = self._place(address)
        name = place.path_in_repo if place else ""
        if not name or not address.url.endswith(name) or constants.HF_HUB_OFFLINE:
            return Route(address.url)
        route = Route(address.url.removesuffix(name), headers=self._token_headers())
        route.headers.pop("user-agent", None)
        if not any(name.lower() == "all_proxy" for name in os.environ):  # Only the client reads it.
            route.base = self._resolve_base(place)
        return route
