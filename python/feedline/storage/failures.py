"""Classifies a storage client's exceptions, without quoting their text, which may hold a secret."""

import contextlib
import email.utils
import os
import re
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from typing import Literal

# How an operation ended. src/bindings/bind_storage.cc turns each failure into an exception.
# "setting" is a configuration error, "refusal" means that access is denied, and "denial" is a
# refusal that S3 also gives for a missing key. A "transient" failure is worth a retry, and a plain
# "failure" is not.
Kind = Literal["done", "missing", "memory", "setting", "refusal", "denial", "transient", "failure"]
# The kind, the result or the cause of the failure, and the seconds to wait before a retry.
Outcome = tuple[Kind, object, float]

# Matches the class names of network errors in aiohttp, botocore, httpx and requests.
_NETWORK_ERROR = re.compile(
    "Timeout|Connect|Payload|Transport|IncompleteRead|ResponseStreaming|HTTPClientError"
    "|ResponseParser"
)
_NO_CREDENTIALS = (
    "there are no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, "
    "or for a public bucket FSSPEC_S3_ANON=true"
)


class StorageFailure(Exception):
    """A failure whose message is feedline's own, and so is safe to show."""

    def __init__(self, kind: Kind, cause: str, pause: float = 0) -> None:
        super().__init__(cause)
        self.kind: Kind = kind
        self.pause = pause


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(8):
        if error is None:
            return
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def status_of(error: BaseException) -> tuple[int, str]:
    """Returns the HTTP status that caused `error`, or 0, and S3's error code, or ""."""
    response = getattr(error, "response", None)
    if isinstance(response, dict):
        code = str(response.get("Error", {}).get("Code"))
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        return status, code if re.fullmatch("([A-Z][a-z]+){1,8}", code) else ""
    for holder, name in ((response, "status_code"), (error, "status"), (error, "code")):
        status = getattr(holder, name, None)
        if isinstance(status, int) and 300 <= status < 600:
            return status, ""
    return 0, ""


def _by_status(status: int, code: str = "") -> tuple[Kind, str]:
    cause = f"the server answers {status} {code}".strip()
    if status in (404, 410):
        return "missing", cause
    if status == 403 and code == "AccessDenied":
        return "denial", cause
    if status in (401, 403) or code == "ExpiredToken":
        return "refusal", cause
    is_transient = status in (408, 429) or (status >= 500 and status != 501)
    return "transient" if is_transient or code == "RequestTimeout" else "failure", cause


def _retry_after_in(status: int, given: Mapping[str, str]) -> float:
    """Returns the seconds that Retry-After or RateLimit asks for, as the libcurl reader does."""
    headers = {name.lower(): value for name, value in given.items()}
    seconds, after = 0.0, headers.get("retry-after", "").strip()
    if after.isdecimal():
        seconds = float(after)
    elif date := email.utils.parsedate_tz(after):
        with contextlib.suppress(OverflowError, ValueError):
            seconds = max(email.utils.mktime_tz(date) - time.time(), 0)
    quotas = headers.get("ratelimit", "").replace(" ", "").split(",") if status == 429 else [""]
    spent = next((quota for quota in quotas if ";r=0" in quota), quotas[0])
    reset = re.search(r";t=(\d+)", spent)
    return max(seconds, float(reset[1]) if reset else 0)


def status_failure(status: int, headers: Mapping[str, str], body: bytes = b"") -> StorageFailure:
    code = "AccessDenied" if b"<Code>AccessDenied</Code>" in body else ""
    return StorageFailure(*_by_status(status, code), _retry_after_in(status, headers))


def retry_after(error: BaseException) -> float:
    """Returns the seconds that the server asks the client to wait before a retry."""
    for link in _chain(error):
        if isinstance(link, StorageFailure):
            return link.pause
        response = getattr(link, "response", link)
        if isinstance(response, dict):
            headers = response.get("ResponseMetadata", {}).get("HTTPHeaders")
        else:
            headers = getattr(response, "headers", None)
        if isinstance(headers, Mapping):
            return _retry_after_in(status_of(link)[0], headers)
    return 0


def classify(error: BaseException) -> tuple[Kind, str]:
    """Returns the kind of the failure, and a description that is safe to show."""
    if isinstance(error, StorageFailure):
        return error.kind, str(error)
    if isinstance(error, MemoryError):
        return "memory", ""
    chain = list(_chain(error))
    cause = type(error).__name__
    kinds = {kind.__name__ for link in chain for kind in type(link).__mro__}
    if "HttpProcessingError" in kinds:  # aiohttp reports a malformed response as status 400.
        return "transient", cause
    for link in chain:
        if (answer := status_of(link))[0]:
            return _by_status(*answer)
        if type(link).__name__ == "NoCredentialsError":
            return "failure", _NO_CREDENTIALS
        if isinstance(link, ssl.SSLCertVerificationError):
            return "failure", "the server's certificate is not trusted; set SSL_CERT_FILE"
    for link in reversed(chain):
        if isinstance(link, socket.gaierror):
            return "transient", "the host's name cannot be resolved"
        if isinstance(link, OSError) and not isinstance(link, ssl.SSLError) and link.errno:
            cause += f" ({os.strerror(link.errno)})" if isinstance(link.errno, int) else ""
            break
    if any(map(_NETWORK_ERROR.search, kinds)):
        return "transient", cause
    if isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError):
        return "missing", cause
    # gcsfs has no exception class for status 403.
    if isinstance(error, PermissionError) or str(error).startswith("Forbidden"):
        return "refusal", f"the server refuses ({cause})"
    return "failure", f"fsspec raises {cause}; open the URL with fsspec itself to see why"
