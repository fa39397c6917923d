"""Objects on S3 and Google Cloud Storage. botocore finds the credentials and signs; the one client sends."""

import io
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import botocore
import botocore.session
import urllib3
from botocore.awsrequest import AWSResponse
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.exceptions import BotoCoreError, ClientError

from geodet.errors import InputError
from geodet.fetch import client, network
from geodet.hrefs import redact, redact_text

GOOGLE_ENDPOINT = "https://storage.googleapis.com"
"""It speaks S3's protocol too."""
_USUAL_HOST = re.compile(r"s3(\.[a-z0-9-]+)?\.amazonaws\.com")
"""GDAL finds this by itself, for a bucket in any region."""
_MISSING = {"404", "NoSuchKey", "NoSuchBucket"}
_FIX = "Check the address and your credentials; for a public bucket, set AWS_NO_SIGN_REQUEST=YES"

_lock = threading.Lock()
_asking = threading.local()
"""The href that this thread's request is for."""


@dataclass(frozen=True)
class _Store:
    api: Any
    credentials: Credentials | None
    """None for unsigned requests."""


def read(href: str, byte_range: str | None = None) -> bytes:
    with _calling(href) as (api, bucket, key):
        part = {"Range": byte_range} if byte_range else {}
        return api.get_object(Bucket=bucket, Key=key, **part, **_payer())["Body"].read()


def version(href: str) -> tuple[int, str]:
    with _calling(href) as (api, bucket, key):
        head = api.head_object(Bucket=bucket, Key=key, **_payer())
        return head["ContentLength"], str(head.get("ETag"))


def list_below(folder: str) -> list[str]:
    """Every object below a folder, through all the pages of the listing."""
    scheme = folder.partition("://")[0]
    with _calling(folder) as (api, bucket, key):
        prefix = key.rstrip("/") + "/" if key else ""
        pages = api.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix, **_payer())
        keys = [entry["Key"] for page in pages for entry in page.get("Contents", [])]
    return [f"{scheme}://{bucket}/{key}" for key in keys if not key.endswith("/")]


def gdal_prefix(href: str) -> str:
    """What replaces the scheme in GDAL's name for an object.

    GDAL signs wrongly for an endpoint that has a path, so it is given the host alone, and the path goes here.
    """
    if href.startswith("gs://"):
        return "/vsigs/"
    with _explained(href):
        return f"/vsis3{urlsplit(_store_of(href).api.meta.endpoint_url).path.rstrip('/')}/"


def gdal_options(href: str) -> dict[str, str]:
    """The endpoint and keys that were found here, so that GDAL need not search for its own."""
    with _explained(href):
        store = _store_of(href)
        keys = store.credentials and store.credentials.get_frozen_credentials()
    if href.startswith("gs://"):
        return {"GS_NO_SIGN_REQUEST": "NO" if keys else "YES"}
    options = {"AWS_NO_SIGN_REQUEST": "NO" if keys else "YES"}
    if keys:
        options["AWS_ACCESS_KEY_ID"] = keys.access_key
        options["AWS_SECRET_ACCESS_KEY"] = keys.secret_key
        options["AWS_SESSION_TOKEN"] = keys.token or ""
    if store.api.meta.region_name != "aws-global":
        options["AWS_REGION"] = store.api.meta.region_name
    endpoint = urlsplit(store.api.meta.endpoint_url)
    if not _USUAL_HOST.fullmatch(endpoint.netloc) or _gdal_endpoint():
        options["AWS_S3_ENDPOINT"] = endpoint.netloc
        options["AWS_HTTPS"] = "YES" if endpoint.scheme == "https" else "NO"
        options["AWS_VIRTUAL_HOSTING"] = os.environ.get("AWS_VIRTUAL_HOSTING", "NO")
    return options


@contextmanager
def _calling(href: str) -> Iterator[tuple[Any, str, str]]:
    bucket, _, key = href.partition("://")[2].partition("/")
    if "@" in bucket or ":" in bucket:
        raise InputError(redact(href), "has a login in its address", "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    _asking.href = href
    with _explained(href):
        yield _store_of(href).api, bucket, key


@contextmanager
def _explained(href: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        code = error.response["Error"].get("Code")
        if code in _MISSING:
            raise client.MissingError(redact(href), "does not exist", "Check the address") from None
        cause = f"cannot be fetched ({code} {error.response['Error'].get('Message') or ''})"
        raise InputError(redact(href), redact_text(cause), _FIX) from None
    except (BotoCoreError, ValueError) as error:
        detail = " ".join(redact_text(str(error)).split())
        raise InputError(redact(href), f"cannot be fetched ({detail})", _FIX) from None


def _payer() -> dict[str, str]:
    """Paying for requests is never assumed. GDAL reads the same variable."""
    payer = os.environ.get("AWS_REQUEST_PAYER")
    return {"RequestPayer": payer.lower()} if payer else {}


def _store_of(href: str) -> _Store:
    settings = {name: value for name, value in os.environ.items() if name.startswith(("AWS", "GS_", "CPL_GS", "HOME"))}
    with _lock:
        return _store(href.startswith("gs://"), os.getpid(), repr(settings))


@lru_cache(maxsize=4)
def _store(is_google: bool, process: int, settings: str) -> _Store:
    """Made again in a new process, or when the settings change."""
    session = botocore.session.Session()
    if is_google:
        endpoint: str | None = os.environ.get("CPL_GS_ENDPOINT", GOOGLE_ENDPOINT).rstrip("/")
        credentials = _google_keys()
        if credentials:
            session.set_credentials(credentials.access_key, credentials.secret_key)
    else:
        endpoint = _gdal_endpoint()
        credentials = None if network.is_on(os.environ.get("AWS_NO_SIGN_REQUEST")) else session.get_credentials()
    is_virtual = network.is_on(os.environ.get("AWS_VIRTUAL_HOSTING")) and not is_google
    config = Config(
        signature_version="s3v4" if credentials else botocore.UNSIGNED,
        retries={"total_max_attempts": 1},
        response_checksum_validation="when_required",
        s3={"addressing_style": "virtual"} if is_virtual else None,
    )
    api = session.create_client("s3", os.environ.get("AWS_REGION"), endpoint_url=endpoint, config=config)
    api.meta.events.register("before-send", _send)
    return _Store(api, credentials)


def _google_keys() -> Credentials | None:
    key = os.environ.get("GS_ACCESS_KEY_ID")
    secret = os.environ.get("GS_SECRET_ACCESS_KEY")
    if key and secret and not network.is_on(os.environ.get("GS_NO_SIGN_REQUEST")):
        return Credentials(key, secret)
    return None


def _gdal_endpoint() -> str | None:
    """A store that is named in GDAL's way. botocore knows the ways of the AWS tools."""
    host = os.environ.get("AWS_S3_ENDPOINT")
    if not host or "://" in host:
        return host or None
    scheme = "https" if network.is_on(os.environ.get("AWS_HTTPS"), default=True) else "http"
    return f"{scheme}://{host}"


def _send(request: Any, **_: Any) -> AWSResponse:
    """botocore takes what this hook returns for the server's response."""
    answer = client.send(client.Request(request.url, request.method, dict(request.headers)), _asking.href)
    headers = {name.lower(): value for name, value in answer.headers.items()}
    if request.method != "HEAD":
        headers["content-length"] = str(len(answer.body))  # It may have been compressed on the way.
    body = urllib3.HTTPResponse(io.BytesIO(answer.body), preload_content=False)
    return AWSResponse(answer.url, answer.status, headers, body)
