"""The one HTTP client. Every request that is not for pixels goes through it, those to buckets too."""

import io
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, BinaryIO

import requests
import urllib3

from geodet.errors import InputError
from geodet.fetch import network, stalls
from geodet.hrefs import in_bucket, redact, redact_text

RETRY_STATUSES = {429, 500, 502, 503, 504}
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Request:
    url: str = field(repr=False)
    method: str = "GET"
    headers: Mapping[str, Any] = field(default_factory=dict, repr=False)
    json: Any = None
    headers_only: bool = False
    """Hang up before the body. HEAD would not do: a signed URL allows only GET."""


@dataclass(frozen=True)
class Answer:
    url: str = field(repr=False)
    """After any redirects."""
    status: int
    reason: str
    headers: Mapping[str, str] = field(repr=False)
    body: bytes = field(repr=False)


class MissingError(InputError):
    """The server says that there is no such file."""


class _InterruptedError(InputError):
    """A connection was refused or cut, which may not happen a second time."""


def fetch(request: Request, sink: BinaryIO | None = None) -> Answer:
    """The answer of a web server, whose body goes to `sink` if there is one. Any failure raises `InputError`."""
    answer = send(request, request.url, sink)
    if answer.status >= 400:
        error = MissingError if answer.status == 404 else InputError
        raise error(redact(request.url), f"cannot be fetched (HTTP {answer.status} {answer.reason})", network.FIX)
    return answer


def send(request: Request, href: str, sink: BinaryIO | None = None) -> Answer:
    """An answer of any status, after retrying what may pass. `href` is what the request is for."""
    stalled = 0
    for attempt in range(network.RETRIES):
        delay_s = network.RETRY_DELAY_S * 2**attempt
        try:
            answer = _attempt(request, href, sink)
        except stalls.StalledError:
            stalled += 1
            if stalled == stalls.STALLS_PER_FILE:
                raise
            continue
        except _InterruptedError:
            time.sleep(delay_s)
            continue
        if answer.status not in RETRY_STATUSES:
            return answer
        time.sleep(max(delay_s, _retry_after_s(answer)))
    return _attempt(request, href, sink)


def _retry_after_s(answer: Answer) -> float:
    asked = answer.headers.get("Retry-After", "")
    return min(int(asked), network.timeout_s() / network.RETRIES) if asked.isdigit() else 0


def _attempt(request: Request, href: str, sink: BinaryIO | None) -> Answer:
    with stalls.watching(href):
        try:
            return _exchange(request, in_bucket(href), sink)
        except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            raise _explain(redact(href), error) from None


def _exchange(request: Request, for_bucket: bool, sink: BinaryIO | None) -> Answer:
    headers = dict(request.headers)
    login = None
    if not for_bucket:  # Such a request is signed already.
        headers = network.extra_headers() | headers
        login = network.login_for(request.url)
    with _session(os.getpid()).request(
        request.method,
        request.url,
        headers=headers,
        json=request.json,
        auth=login,
        verify=network.verification(for_bucket),
        cert=network.client_certificate(),
        timeout=network.timeout_s(),
        allow_redirects=not for_bucket,
        stream=True,
    ) as response:
        body = io.BytesIO()
        if not request.headers_only:
            _receive(response.raw, sink or body)
        return Answer(response.url, response.status_code, response.reason, response.headers, body.getvalue())


def _receive(stream: urllib3.BaseHTTPResponse, sink: BinaryIO) -> None:
    sink.seek(0)
    sink.truncate()
    started = time.monotonic()
    timeout_s = network.timeout_s()
    while chunk := stream.read1(_CHUNK_BYTES, decode_content=True):
        sink.write(chunk)
        elapsed_s = time.monotonic() - started
        if elapsed_s > timeout_s and sink.tell() < elapsed_s * network.SLOWEST_BYTES_PER_S:
            raise TimeoutError


def _explain(where: str, error: BaseException) -> InputError:
    if isinstance(error, ValueError):  # Its text would quote the address.
        fix = "Check it, and percent-encode any `/`, `?`, `#` or `@` in its password"
        return InputError(where, "is not a valid address, or has a header that is not valid", fix)
    is_certificate = isinstance(error, requests.exceptions.SSLError)
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    if isinstance(error, TimeoutError):
        return stalls.StalledError(where)
    cause = f"cannot be reached ({redact_text(getattr(error, 'strerror', None) or str(error))})"
    if is_certificate:
        return InputError(where, cause, "If its certificate is from a private authority, name that in CURL_CA_BUNDLE")
    return _InterruptedError(where, cause, network.FIX)


class _ProxyAdapter(requests.adapters.HTTPAdapter):
    """Chooses the proxy for each hop, since a redirect may lead to a host that needs another."""

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        proxy = network.proxy_for(request.url or "")
        options["proxies"] = {"all": proxy} if proxy else {}
        return super().send(request, *args, **options)


@cache
def _session(process: int) -> requests.Session:
    """One for each process, since connections must not be shared across a fork."""
    session = requests.Session()
    session.trust_env = False  # Its reading of the environment differs from GDAL's.
    adapter = _ProxyAdapter(pool_maxsize=network.THREADS)
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    return session
