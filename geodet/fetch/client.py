"""The one HTTP client. Every request that is not for pixels goes through it, those to buckets too."""

import io
import os
import time
from collections.abc import Callable, Iterator, Mapping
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
_FAULTS = (OSError, ValueError, urllib3.exceptions.HTTPError)


@dataclass(frozen=True)
class Request:
    url: str = field(repr=False)
    method: str = "GET"
    headers: Mapping[str, Any] = field(default_factory=dict, repr=False)
    json: Any = None
    body: bytes = field(default=b"", repr=False)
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
    _check_status(request.url, answer.status, answer.reason)
    return answer


def stream_for_stranger(url: str, check: Callable[[str], None]) -> Iterator[tuple[bytes, int]]:
    """Each chunk of a file that someone else has named, with the whole file's size or 0.

    `check` sees each URL before it is requested, after a redirect too. None of this machine's logins is sent.
    """
    try:
        with _new_session(check) as session:
            headers = {"Accept-Encoding": "identity"}
            verify = network.verification(for_bucket=False)
            response = session.get(url, headers=headers, verify=verify, timeout=network.timeout_s(), stream=True)
            with response:
                _check_status(url, response.status_code, response.reason)
                size = response.raw.length_remaining or 0
                for chunk in _chunks(response):
                    yield chunk, size
    except _FAULTS as error:
        raise _explain(redact(url), error) from None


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
        except _FAULTS as error:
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
        # As a file it goes block by block, so the timeout is for a stall and not for the whole of it.
        data=io.BytesIO(request.body) if request.body else None,
        auth=login,
        verify=network.verification(for_bucket),
        cert=network.client_certificate(),
        timeout=network.timeout_s(),
        allow_redirects=not for_bucket,
        stream=True,
    ) as response:
        body = io.BytesIO()
        if not request.headers_only:
            _receive(response, sink or body)
        return Answer(response.url, response.status_code, response.reason, response.headers, body.getvalue())


def _receive(response: requests.Response, sink: BinaryIO) -> None:
    sink.seek(0)  # An earlier attempt may have written some.
    sink.truncate()
    for chunk in _chunks(response):
        sink.write(chunk)


def _chunks(response: requests.Response) -> Iterator[bytes]:
    """A body that is cut short, or that trickles, raises."""
    started = time.monotonic()
    timeout_s = network.timeout_s()
    received = 0
    while chunk := response.raw.read1(_CHUNK_BYTES, decode_content=True):
        yield chunk
        received += len(chunk)
        elapsed_s = time.monotonic() - started
        if elapsed_s > timeout_s and received < elapsed_s * network.SLOWEST_BYTES_PER_S:
            raise TimeoutError


def _check_status(url: str, status: int, reason: str) -> None:
    if status >= 400:
        error = MissingError if status == 404 else InputError
        raise error(redact(url), f"cannot be fetched (HTTP {status} {reason})", network.FIX)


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


class _EveryHop(requests.adapters.HTTPAdapter):
    """Checks each URL and chooses its proxy, since a redirect may lead to any host."""

    def __init__(self, check: Callable[[str], None] | None) -> None:
        super().__init__(pool_maxsize=network.THREADS)
        self._check = check

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        url = request.url or ""
        if self._check:
            self._check(url)
        proxy = network.proxy_for(url)
        options["proxies"] = {"all": proxy} if proxy else {}
        return super().send(request, *args, **options)


@cache
def _session(process: int) -> requests.Session:
    """One for each process, since connections must not be shared across a fork."""
    return _new_session(None)


def _new_session(check: Callable[[str], None] | None) -> requests.Session:
    session = requests.Session()
    session.trust_env = False  # Its reading of the environment differs from GDAL's.
    adapter = _EveryHop(check)
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    return session
