"""Amazon S3 and compatible services, through s3fs."""

import contextvars
import functools
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

from feedline.storage.failures import Kind, StorageFailure, classify, status_of
from feedline.storage.store import Address, Entry, File, Route, Store
from feedline.storage.waiting import Progress, timeout, with_retries

_SCOPE = re.compile(r"AWS4-HMAC-SHA256 Credential=.*?/\d{8}/([^/]+)/s3/aws4_request")
_REUSABLE_HEADERS = ("x-amz-request-payer", "x-amz-expected-", "x-amz-server-side-encryption-")

_sent: contextvars.ContextVar[list[Any]] = contextvars.ContextVar("sent")


def _record_request(request: Any, **_: object) -> None:
    _sent.get([]).append(request)


def _file(size: int, answer: dict[str, Any]) -> File:
    time = answer.get("LastModified")
    # Drop fractions of a second, which listings have and headers lack.
    tag = answer.get("ETag", "").strip('"') or (str(int(time.timestamp())) if time else "")
    return File(size, tag, answer.get("ContentEncoding") == "gzip")


class S3Store(Store):
    extra = "s3"
    modules = ("s3fs",)

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        # Turns off retries, since s3fs and botocore ignore how long the server asks to wait.
        self.fs.retries = 1
        self.fs.connect()
        self._request_templates: dict[str, tuple[str, dict[str, str]]] = {}
        self._clients = {self.fs.s3}

    def _options(self, address: Address, configured: dict[str, Any]) -> dict[str, Any]:
        limits = {
            "connect_timeout": timeout(),
            "read_timeout": timeout(),
            "max_pool_connections": 64,
            "retries": {"mode": "standard", "total_max_attempts": 1},
        }
        options: dict[str, Any] = {
            "config_kwargs": limits | configured.get("config_kwargs", {}),
            "use_listings_cache": False,
        }
        if address.login:
            key, _, secret = address.login.partition(":")
            options |= {"key": unquote(key), "secret": unquote(secret), "token": None}
            options["anon"] = False
        return options

    def _locate(self, address: Address) -> tuple[str, str]:
        """Returns the bucket and the key."""
        bucket = self.fs.split_path(address.url)[0]
        return bucket, address.url[len(f"{address.scheme}://{bucket}/") :]

    async def _call(self, method: str, **arguments: str) -> Any:
        self._clients.add(await self.fs.get_s3(arguments["Bucket"]))
        return await self.fs._call_s3(method, **arguments, **self.fs.req_kw)

    async def _disconnect(self) -> None:
        for client in self._clients:
            await client.close()
            await client.__aenter__()  # This opens no connection yet.

    def find(self, address: Address) -> File | None:
        bucket, key = self._locate(address)
        if not key or key.endswith("/"):
            return None
        try:
            answer = self._run(lambda _: self._call("head_object", Bucket=bucket, Key=key))
        except Exception as error:
            # A response to HEAD has no body that names the cause. An expired token gets 400.
            status, _ = status_of(error.__cause__ or error)
            if status in (400, 403):
                kind: Kind = "denial" if status == 403 else "refusal"
                raise StorageFailure(kind, classify(error)[1]) from None
            raise
        return _file(answer["ContentLength"], answer)

    def read(self, address: Address, offset: int, count: int) -> bytes:
        bucket, key = self._locate(address)
        byte_range = {"Range": f"bytes={offset}-{offset + count - 1}"} if count >= 0 else {}

        async def request(progress: Progress) -> bytes:
            answer = await self._call("get_object", Bucket=bucket, Key=key, **byte_range)
            try:
                return await progress.collect(answer["Body"].iter_chunks(1 << 18))
            finally:
                answer["Body"].close()

        return self._run(request)

    def _page(self, parameters: dict[str, str]) -> Any:
        return self._run(lambda _: self._call("list_objects_v2", **parameters))

    def list(self, folder: Address, is_deep: bool) -> Iterator[Entry]:
        # List one page at a time: s3fs would keep a dict for each of a million files.
        bucket, prefix = self._locate(folder)
        parameters = {"Bucket": bucket, "Prefix": prefix}
        if not is_deep:
            parameters["Delimiter"] = "/"
        while True:
            page = with_retries(functools.partial(self._page, parameters), folder.origin)
            for inner in page.get("CommonPrefixes", ()):
                yield inner["Prefix"][len(prefix) :], File()
            for item in page.get("Contents", ()):
                if not item["Key"].endswith("/"):  # Such a key only marks a folder.
                    yield item["Key"][len(prefix) :], _file(item["Size"], item)
            if not page.get("IsTruncated"):
                return
            parameters["ContinuationToken"] = page["NextContinuationToken"]

    def route(self, address: Address) -> Route:
        from fsspec.asyn import sync

        bucket, key = self._locate(address)
        route = Route(f"{address.scheme}://{bucket}/")
        verify = self.fs.client_kwargs.get("verify")
        is_unusual = {"proxies", "client_cert"} & self.fs.config_kwargs.keys()
        if not key or verify is False or is_unusual:
            return route
        if bucket not in self._request_templates:
            self._request_templates[bucket] = self._run(
                lambda _: self._capture_request(bucket, key)
            )
        base, headers = self._request_templates[bucket]
        scope = _SCOPE.match(headers.get("authorization", ""))
        # A kind of signature that the engine lacks, such as S3 Express's.
        if "authorization" in headers and not scope:
            return route
        route.base = base
        route.headers = {
            name: value for name, value in headers.items() if name.startswith(_REUSABLE_HEADERS)
        }
        if scope:
            route.region = scope[1]
            route.key, route.secret, token = sync(self.fs.loop, self._keys)
            if token:
                route.headers["x-amz-security-token"] = token
        bundle = verify if isinstance(verify, str) else None
        bundle = bundle or self.fs.session.get_config_variable("ca_bundle")
        if bundle := bundle or os.environ.get("REQUESTS_CA_BUNDLE"):
            route.certificate_file = os.fspath(bundle)
        return route

    async def _capture_request(self, bucket: str, key: str) -> tuple[str, dict[str, str]]:
        """Makes one request, and returns the bucket's URL and the headers that botocore sent.

        This leaves the endpoint, the addressing style and the bucket's true region to botocore.
        """
        client = await self.fs.get_s3(bucket)
        client.meta.events.register(
            "before-send.s3.HeadObject", _record_request, unique_id="feedline"
        )
        sent: list[Any] = []
        _sent.set(sent)
        try:
            await self._call("head_object", Bucket=bucket, Key=key)
        except Exception as error:
            # Ignore a 4xx status. The read that follows fails too, and its body names the cause.
            if not sent or not classify(error)[1].startswith("the server answers 4"):
                raise
        headers = {name.lower(): os.fsdecode(value) for name, value in sent[-1].headers.items()}
        url, name = sent[-1].url, quote(key)
        return url.removesuffix(name) if url.endswith(name) else "", headers

    async def _keys(self) -> tuple[str, str, str | None]:
        given = self.fs.client_kwargs
        if key := self.fs.key or given.get("aws_access_key_id"):
            secret = self.fs.secret or given["aws_secret_access_key"]
            return key, secret, self.fs.token or given.get("aws_session_token")
        # This renews the credentials if they are about to expire.
        keys = await (await self.fs.session.get_credentials()).get_frozen_credentials()
        return keys.access_key, keys.secret_key, keys.token
