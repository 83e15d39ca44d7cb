"""S3 and what is compatible with it, through s3fs."""

import contextvars
import functools
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

from feedline.storage.failures import Kind, Problem, answer_of, classify
from feedline.storage.store import Address, Entry, File, Route, Store
from feedline.storage.waiting import Progress, retried, timeout

_SCOPE = re.compile(r"AWS4-HMAC-SHA256 Credential=.*?/\d{8}/([^/]+)/s3/aws4_request")
_LASTING_HEADERS = ("x-amz-request-payer", "x-amz-expected-", "x-amz-server-side-encryption-")

_sent: contextvars.ContextVar[list[Any]] = contextvars.ContextVar("sent")


def _note(request: Any, **_: object) -> None:
    _sent.get([]).append(request)


def _file(size: int, answer: dict[str, Any]) -> File:
    time = answer.get("LastModified")
    # A listing has fractions of a second, and a header has none.
    tag = answer.get("ETag", "").strip('"') or (str(int(time.timestamp())) if time else "")
    return File(size, tag, answer.get("ContentEncoding") == "gzip")


class S3Store(Store):
    extra = "s3"
    modules = ("s3fs",)

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.fs.retries = 1  # Neither it nor botocore would wait as long as the server asks.
        self.fs.connect()
        self._examples: dict[str, tuple[str, dict[str, str]]] = {}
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
        """The bucket and the key."""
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
            # The answer to HEAD has no body to name the cause. An expired token gets 400.
            status, _ = answer_of(error.__cause__ or error)
            if status in (400, 403):
                kind: Kind = "denial" if status == 403 else "refusal"
                raise Problem(kind, classify(error)[1]) from None
            raise
        return _file(answer["ContentLength"], answer)

    def read(self, address: Address, offset: int, count: int) -> bytes:
        bucket, key = self._locate(address)
        stretch = {"Range": f"bytes={offset}-{offset + count - 1}"} if count >= 0 else {}

        async def request(progress: Progress) -> bytes:
            answer = await self._call("get_object", Bucket=bucket, Key=key, **stretch)
            try:
                return await progress.collect(answer["Body"].iter_chunks(1 << 18))
            finally:
                answer["Body"].close()

        return self._run(request)

    def _page(self, asked: dict[str, str]) -> Any:
        return self._run(lambda _: self._call("list_objects_v2", **asked))

    def list(self, folder: Address, is_deep: bool) -> Iterator[Entry]:
        # A page at a time: s3fs would keep a dict for each of a million files.
        bucket, prefix = self._locate(folder)
        asked = {"Bucket": bucket, "Prefix": prefix}
        if not is_deep:
            asked["Delimiter"] = "/"
        while True:
            page = retried(functools.partial(self._page, asked), folder.origin)
            for inner in page.get("CommonPrefixes", ()):
                yield inner["Prefix"][len(prefix) :], File()
            for item in page.get("Contents", ()):
                if not item["Key"].endswith("/"):  # Such a key only marks a folder.
                    yield item["Key"][len(prefix) :], _file(item["Size"], item)
            if not page.get("IsTruncated"):
                return
            asked["ContinuationToken"] = page["NextContinuationToken"]

    def route(self, address: Address) -> Route:
        from fsspec.asyn import sync

        bucket, key = self._locate(address)
        route = Route(f"{address.scheme}://{bucket}/")
        verify = self.fs.client_kwargs.get("verify")
        is_unusual = {"proxies", "client_cert"} & self.fs.config_kwargs.keys()
        if not key or verify is False or is_unusual:
            return route
        if bucket not in self._examples:
            self._examples[bucket] = self._run(lambda _: self._watch_a_request(bucket, key))
        base, headers = self._examples[bucket]
        scope = _SCOPE.match(headers.get("authorization", ""))
        if "authorization" in headers and not scope:  # Such as S3 Express.
            return route
        route.base = base
        route.headers = {
            name: value for name, value in headers.items() if name.startswith(_LASTING_HEADERS)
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

    async def _watch_a_request(self, bucket: str, key: str) -> tuple[str, dict[str, str]]:
        """The URL of the bucket, and the headers, as botocore sends them.

        So the endpoint, the style of address and the bucket's true region are all its choice.
        """
        client = await self.fs.get_s3(bucket)
        client.meta.events.register("before-send.s3.HeadObject", _note, unique_id="feedline")
        sent: list[Any] = []
        _sent.set(sent)
        try:
            await self._call("head_object", Bucket=bucket, Key=key)
        except Exception as error:
            # The request that follows will tell why: the answer to HEAD has no body.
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
        # This renews them if they are about to expire.
        keys = await (await self.fs.session.get_credentials()).get_frozen_credentials()
        return keys.access_key, keys.secret_key, keys.token
