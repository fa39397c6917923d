"""Paths and URLs of imagery, and how to show them without their credentials."""

import os
import re
from pathlib import Path, PurePath
from urllib.parse import unquote, urljoin

SCHEMES = ("http://", "https://", "s3://")
PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png"}
RASTER_SUFFIXES = {".tif", ".tiff", ".jp2", ".j2k", ".vrt", ".img", ".ntf", ".nitf", ".ecw", ".sid", *PICTURE_SUFFIXES}
"""What counts as imagery in a folder. ECW and MrSID cannot be read, and must fail rather than go unnoticed."""
SIDECAR_SUFFIXES = {".ovr", ".msk", ".aux.xml", ".wld", ".tfw", ".jgw", ".pgw", ".j2w"}
"""Overviews, masks, metadata and world files, which GDAL reads with their image."""
_USER = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"]*")


def is_remote(href: str) -> bool:
    return href.startswith(SCHEMES)


def redact(text: str) -> str:
    """`text` without the user, password and query of any URL in it: a signed URL's query is a credential."""
    return _QUERY.sub(r"\1", _USER.sub("", text))


def file_name(href: str) -> str:
    return PurePath(unquote(redact(href)) if is_remote(href) else href).name


def is_sidecar(href: str) -> bool:
    return file_name(href).lower().endswith((*SIDECAR_SUFFIXES, ".prj", ".aux"))


def suffix(href: str) -> str:
    return PurePath(file_name(href)).suffix.lower()


def resolve(base: str, href: str) -> str:
    """Where a link leads from the document at `base`."""
    if is_remote(href):
        return href
    if not is_remote(base):
        return os.path.normpath(Path(base).parent / (unquote(href[7:]) if href.startswith("file://") else href))
    scheme, _, rest = base.partition("://")  # urljoin does not know s3://.
    return urljoin(f"http://{rest}", href).replace("http", scheme, 1)
