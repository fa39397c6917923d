"""Objects on S3 and Google Cloud Storage. botocore finds the credentials and signs; the one client sends."""

import base64
import hashlib
import io
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

import botocore
import botocore.session
import urllib3
from botocore.awsrequest import AWSResponse
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.exceptions import BotoCoreError, ClientError

from geodet.errors import InputError, OutputError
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
    return list(etags_below(folder))


def etags_below(folder: str) -> dict[str, str]:
    """Of every object below a folder, by its href."""
    scheme, _, path = folder.partition("://")
    bucket = path.partition("/")[0]
    entries = [entry for page in _listing(folder) for entry in page.get("Contents", [])]
    return {f"{scheme}://{bucket}/{each['Key']}": each.get("ETag") for each in entries if not each["Key"].endswith("/")}


def folders_in(folder: str) -> list[str]:
    """The names of those directly in it."""
    prefixes = [entry["Prefix"] for page in _listing(folder, Delimiter="/") for entry in page.get("CommonPrefixes", [])]
    return [prefix.split("/")[-2] for prefix in prefixes]


def _listing(folder: str, **options: str) -> list[dict[str, Any]]:
    with _calling(folder) as (api, bucket, key):
        prefix = key.rstrip("/") + "/" if key else ""
        return list(api.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix, **options, **_payer()))


def write(href: str, chunks: Iterator[bytes], media_type: str) -> str:
    """Returns the ETag. The object appears only if `chunks` ends well. Each but the last must have 5 MB."""
    first = next(chunks, b"")
    second = next(chunks, None)
    with _calling(href, is_writing=True) as (api, bucket, key):
        place = {"Bucket": bucket, "Key": key, **_payer()}
        if second is None:
            return str(api.put_object(**place, **_body(first), ContentType=media_type)["ETag"])
        place["UploadId"] = api.create_multipart_upload(**place, ContentType=media_type)["UploadId"]
        try:
            parts = []
            for number, chunk in enumerate(chain([first, second], chunks), 1):
                etag = api.upload_part(**place, **_body(chunk), PartNumber=number)["ETag"]
                parts.append({"PartNumber": number, "ETag": etag})
            return str(api.complete_multipart_upload(**place, MultipartUpload={"Parts": parts})["ETag"])
        except BaseException:
            with suppress(ClientError, InputError):
                api.abort_multipart_upload(**place)
            raise


def _body(content: bytes) -> dict[str, Any]:
    """The store refuses what was damaged on the way. Every S3 server knows MD5, and only some the newer checksums."""
    md5 = hashlib.md5(content, usedforsecurity=False).digest()
    return {"Body": content, "ContentMD5": base64.b64encode(md5).decode()}


def delete(href: str) -> None:
    with _calling(href, is_writing=True) as (api, bucket, key):
        api.delete_object(Bucket=bucket, Key=key, **_payer())


def may_keep_versions(href: str) -> bool:
    """True also if the bucket will not say."""
    with suppress(InputError), _calling(href) as (api, bucket, _):
        return "Status" in api.get_bucket_versioning(Bucket=bucket)
    return True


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
def _calling(href: str, is_writing: bool = False) -> Iterator[tuple[Any, str, str]]:
    bucket, _, key = href.partition("://")[2].partition("/")
    if "@" in bucket or ":" in bucket:
        raise InputError(redact(href), "has a login in its address", "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
    _asking.href = href
    with _explained_writing(href) if is_writing else _explained(href):
        yield _store_of(href).api, bucket, key


@contextmanager
def _explained_writing(href: str) -> Iterator[None]:
    try:
        yield
    except (ClientError, BotoCoreError) as error:
        detail = " ".join(redact_text(str(error)).split()).rstrip(".")
        fix = "Check that your credentials may write and delete there, and repeat the command"
        raise OutputError(redact(href), f"cannot be written ({detail})", fix) from None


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
        request_checksum_calculation="when_required",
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
    sent = request.body.read() if hasattr(request.body, "read") else request.body or b""
    asked = {name: value for name, value in request.headers.items() if name.lower() != "expect"}
    answer = client.send(client.Request(request.url, request.method, asked, body=sent), _asking.href)
    headers = {name.lower(): value for name, value in answer.headers.items()}
    if request.method != "HEAD":
        headers["content-length"] = str(len(answer.body))  # It may have been compressed on the way.
    body = urllib3.HTTPResponse(io.BytesIO(answer.body), preload_content=False)
    return AWSResponse(answer.url, answer.status, headers, body)
