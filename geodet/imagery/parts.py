"""Hrefs for pictures that are not one file each: a page of a file, and colour bands in three files.

A task, a run folder and the map know a picture by its href alone, so the href has to say all of it.
"""

import os
import re

from geodet.hrefs import in_bucket, is_remote

_NEXT_BAND = "::+"
_PART = re.compile(r"(.*)::([^/\]]+)", re.DOTALL)


def with_part(href: str, part: str) -> str:
    """`part` is a page's number or a table's name. It goes before a URL's query, which is never shown."""
    path, query = _split_query(href)
    return f"{path}::{part}{query}"


def split_part(href: str) -> tuple[str, str | None]:
    path, query = _split_query(href)
    match = _PART.fullmatch(path)
    if not match or _NEXT_BAND in href or _exists(href):
        return href, None
    return match[1] + query, match[2]


def from_bands(red: str, green: str, blue: str) -> str:
    return _NEXT_BAND.join([red, green, blue])


def files_of(href: str) -> list[str]:
    """The one file that holds a picture, or the files of its red, green and blue bands."""
    if href.count(_NEXT_BAND) == 2 and not _exists(href):
        return href.split(_NEXT_BAND)
    return [split_part(href)[0]]


def _split_query(href: str) -> tuple[str, str]:
    if not is_remote(href) or in_bucket(href):
        return href, ""
    path, mark, query = href.partition("?")
    return path, mark + query


def _exists(href: str) -> bool:
    return os.path.exists(href)  # noqa: PTH110 (never raises)
