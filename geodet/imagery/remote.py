"""Access to HTTP servers and S3: GDAL's settings for pixels, and documents, listings and versions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from geodet.errors import InputError
from geodet.imagery.hrefs import redact

RETRIES = 5
"""A server that fails one request in ten then loses one in a million."""
RETRY_DELAY_S = 0.1
RETRY_STATUSES = (429, 500, 502, 503, 504)
TIMEOUT_S = 30
THREADS = 16
"""Requests made at once, since each mostly waits."""
FIX = "Check the address, your connection and your credentials"
_CREDENTIALS = ("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI")


def gdal_options() -> dict[str, Any]:
    """GDAL's settings for remote files. Those in the environment win."""
    options = {
        "GDAL_HTTP_MAX_RETRY": RETRIES,
        "GDAL_HTTP_RETRY_DELAY": str(RETRY_DELAY_S),
        "GDAL_HTTP_CONNECTTIMEOUT": TIMEOUT_S,
        "GDAL_HTTP_LOW_SPEED_TIME": TIMEOUT_S,
        "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
        # Or else a file's old bytes, and a failure to reach it, are remembered until the process ends.
        "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/:/vsis3/",
        "AWS_NO_SIGN_REQUEST": _anonymous(),
    }
    if endpoint := _endpoint():
        url = urlsplit(endpoint)
        options |= {"AWS_S3_ENDPOINT": url.netloc, "AWS_HTTPS": url.scheme == "https", "AWS_VIRTUAL_HOSTING": False}
    return {key: value for key, value in options.items() if key not in os.environ}


def fetch(href: str, body: dict[str, Any] | None = None) -> bytes:
    """A whole document; `body` is POSTed as JSON."""
    if not href.startswith("s3://"):
        return _request("POST" if body else "GET", href, {}, json=body).data
    with _s3(href) as (store, path), store.open_input_stream(path) as stream:
        return stream.read()


def fetch_range(href: str, start: int, stop: int) -> bytes:
    if not href.startswith("s3://"):
        return _request("GET", href, {"Range": f"bytes={start}-{stop - 1}"}).data
    with _s3(href) as (store, path), store.open_input_file(path) as file:
        return file.read_at(stop - start, start)


def version(href: str) -> tuple[int | None, str]:
    """A file's size, if the server gives it, and a text that changes when the file does."""
    if href.startswith("s3://"):
        with _s3(href) as (store, path), store.open_input_file(path) as file:
            return file.size(), str(file.metadata().get("ETag"))
    response = _peek(href)
    if response.status != 206:
        raise InputError(redact(href), "is on a server that cannot send parts of a file", "Download it first")
    size = response.headers.get("Content-Range", "").rpartition("/")[2]
    stamp = response.headers.get("ETag", response.headers.get("Last-Modified"))
    return int(size) if size.isdigit() else None, str(stamp)


def serves_json(href: str) -> bool:
    return not href.startswith("s3://") and "json" in _peek(href).headers.get("Content-Type", "")


def list_s3(prefix: str) -> list[str]:
    """The URL of every object below an s3:// folder."""
    from pyarrow.fs import FileSelector

    with _s3(prefix) as (store, path):
        found = store.get_file_info(FileSelector(path.rstrip("/"), recursive=True))
    return [f"s3://{entry.path}" for entry in found if entry.is_file]


def _peek(href: str) -> Any:
    """A response for its headers alone. Not HEAD, which a signed URL does not allow."""
    response = _request("GET", href, {"Range": "bytes=0-0"}, preload_content=False)
    response.close()
    return response


def _request(method: str, href: str, headers: dict[str, str], **options: Any) -> Any:
    import urllib3

    retry = urllib3.Retry(
        RETRIES, connect=2, backoff_factor=RETRY_DELAY_S, status_forcelist=RETRY_STATUSES, allowed_methods=None
    )
    try:
        if login := urllib3.util.parse_url(href).auth:
            headers |= urllib3.make_headers(basic_auth=unquote(login))
        response = _pool(urlsplit(href).scheme, urlsplit(href).hostname).request(
            method, href, headers=headers, retries=retry, timeout=TIMEOUT_S, **options
        )
    except urllib3.exceptions.HTTPError as error:
        reason = getattr(error, "reason", None) or type(error).__name__
        raise InputError(redact(href), f"cannot be reached ({str(reason).rpartition(': ')[2]})", FIX) from None
    if response.status >= 400:
        raise InputError(redact(href), f"cannot be fetched (HTTP {response.status} {response.reason})", FIX)
    return response


@cache
def _pool(scheme: str, host: str) -> Any:
    """Connections to one host, through the proxy that GDAL would use too."""
    from urllib.request import getproxies, proxy_bypass

    import urllib3

    proxy = getproxies().get(scheme)
    return (
        urllib3.ProxyManager(proxy, maxsize=THREADS)
        if proxy and not proxy_bypass(host)
        else urllib3.PoolManager(maxsize=THREADS)
    )


@contextmanager
def _s3(href: str) -> Iterator[tuple[Any, str]]:
    path = href.removeprefix("s3://")
    try:
        yield _store(path.partition("/")[0], _endpoint(), _anonymous()), path
    except (OSError, ValueError) as error:
        cause = "does not exist" if isinstance(error, FileNotFoundError) else f"cannot be fetched ({error})"
        raise InputError(redact(href), redact(cause), FIX) from None


@cache
def _store(bucket: str, endpoint: str | None, anonymous: bool) -> Any:
    from pyarrow import fs

    region = os.environ.get("AWS_REGION", "us-east-1") if endpoint else fs.resolve_s3_region(bucket)
    retry = fs.AwsStandardS3RetryStrategy(RETRIES)
    return fs.S3FileSystem(anonymous=anonymous, region=region, endpoint_override=endpoint, retry_strategy=retry)


def _endpoint() -> str | None:
    """A store other than Amazon's, named in the way of the AWS tools or of GDAL."""
    if host := os.environ.get("AWS_S3_ENDPOINT"):
        return host if "://" in host else f"{'https' if _switch('AWS_HTTPS', True) else 'http'}://{host}"
    return os.environ.get("AWS_ENDPOINT_URL")


def _anonymous() -> bool:
    """Without credentials, read public buckets instead of waiting for an instance role that may not exist."""
    has_credentials = any(key in os.environ for key in _CREDENTIALS) or (Path.home() / ".aws/credentials").exists()
    return _switch("AWS_NO_SIGN_REQUEST", not has_credentials)


def _switch(name: str, default: bool) -> bool:
    return os.environ.get(name, str(default)).upper() not in {"NO", "FALSE", "OFF", "0"}
