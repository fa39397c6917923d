"""How GDAL is to name and reach a file that is not on this machine."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from geodet.errors import InputError
from geodet.fetch import files, network
from geodet.hrefs import in_bucket, is_remote, suffix
from geodet.imagery.filenames import RASTER_SUFFIXES, SIDECAR_SUFFIXES

_BUCKET_IN_VRT = re.compile(rb"/vsi(s3|gs)/")


def gdal_path(href: str) -> str:
    if in_bucket(href):
        from geodet.fetch import buckets

        return buckets.gdal_prefix(href) + href.partition("://")[2]
    if is_remote(href):
        return f"/vsicurl/{href.partition('#')[0].replace(' ', '%20')}"
    return str(Path(href).absolute())


def as_href(path: str) -> str:
    """A file that GDAL names, as geodet would name it."""
    if path.startswith("/vsis3/"):
        from geodet.fetch import buckets

        return "s3://" + path.removeprefix(buckets.gdal_prefix("s3://")).removeprefix("/vsis3/")
    if path.startswith("/vsigs/"):
        return "gs://" + path.removeprefix("/vsigs/")
    href = path.removeprefix("/vsicurl/")
    return href if is_remote(href) else os.path.normpath(href)


def gdal_options(file: str, untrusted: bool, sidecars: bool) -> dict[str, Any]:
    """The settings for one file. Even a local one may be a VRT that names remote ones."""
    bucket = file if in_bucket(file) else None
    if suffix(file) == ".vrt" and not untrusted:
        bucket = bucket or _bucket_named_in(file)
    options: dict[str, Any] = network.gdal_options(for_bucket=bool(bucket))
    if bucket:
        from geodet.fetch import buckets

        options |= buckets.gdal_options(bucket)
    elif not {"AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_NO_SIGN_REQUEST"} & os.environ.keys():
        options["AWS_NO_SIGN_REQUEST"] = "YES"  # Or else GDAL would wait for an instance role that may not exist.

    is_on_the_web = is_remote(file) and not in_bucket(file)
    if is_on_the_web and "?" in file:
        options["CPL_VSIL_CURL_USE_HEAD"] = "NO"  # A signature is for one method.
    if untrusted or not sidecars or (is_on_the_web and _has_no_sidecars(file)):
        options["GDAL_DISABLE_READDIR_ON_OPEN"] = "EMPTY_DIR"
    elif is_remote(file):
        options["GDAL_DISABLE_READDIR_ON_OPEN"] = "TRUE"  # Ask for sidecars by name, rather than list a whole bucket.
    if is_remote(file) and not (is_on_the_web and "?" in file):
        # GDAL knows fifty sidecars. In rasterio 1.5 it asks for a .vat.dbf even in a folder that is said to be empty.
        allowed = {suffix(file), "{noext}", *RASTER_SUFFIXES, *SIDECAR_SUFFIXES}
        options["CPL_VSIL_CURL_ALLOWED_EXTENSIONS"] = ",".join(allowed)
    return options


def _has_no_sidecars(url: str) -> bool:
    """A query is for one file. With another name before it, a server refuses, or sends the image again."""
    return "?" in url or files.answers_to_any_name(url)


@lru_cache(maxsize=256)
def _bucket_named_in(vrt: str) -> str | None:
    with suppress(OSError, InputError):  # GDAL will say why it cannot be read.
        text = files.read(vrt) if is_remote(vrt) else Path(vrt).read_bytes()
        if match := _BUCKET_IN_VRT.search(text):
            return f"{match[1].decode()}://"
    return None
