"""Turns what the user typed (files, folders, patterns, URLs and STAC) into a list of sources."""

# pathlib raises on a forbidden folder, and takes no absolute pattern.
# ruff: noqa: PTH111, PTH112, PTH113, PTH207

import glob
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch

from geodet.errors import InputError
from geodet.imagery import remote, stac
from geodet.imagery.hrefs import (
    PICTURE_SUFFIXES,
    RASTER_SUFFIXES,
    SCHEMES,
    file_name,
    is_remote,
    is_sidecar,
    redact,
    resolve,
    suffix,
)
from geodet.imagery.scene import Source

_WILDCARD = re.compile(r"[*?[]")
_UNREADY = re.compile(r"(.*\.(?:tiff?|jp2))\.(?:part|crdownload|download|gz|zip)", re.IGNORECASE)
"""Imagery that is still being downloaded, or is still packed."""


def find_sources(inputs: Sequence[str], untrusted: bool = False) -> list[Source | InputError]:
    """Each raster once, and an error for each input that leads to none. Untrusted STAC is not followed."""
    found: dict[object, Source | InputError] = {}
    for text in [text for text in inputs if not is_sidecar(text)] or inputs:  # A shell's `*` gives sidecars too.
        try:
            entries = _expand(text, untrusted)
        except InputError as error:
            entries = [error]
        for entry in entries:
            key = _identity(entry.href) if isinstance(entry, Source) else entry
            if key not in found or (isinstance(entry, Source) and not entry.listed):
                found[key] = entry
    return list(found.values())


def _identity(href: str) -> str:
    return href if is_remote(href) else os.path.realpath(href)


def _expand(text: str, untrusted: bool) -> list[Source | InputError]:
    href = text if is_remote(text) else resolve(".", os.path.expanduser(text))
    if "://" in text and not text.startswith((*SCHEMES, "file://")):
        raise InputError(redact(text), "is a kind of URL that geodet does not read", "Use https:// or s3://")
    if not text.strip():  # As from an unset shell variable. It must not mean the current folder.
        raise InputError("inputs", "one is blank", "Name a file, folder or URL")
    paths = _list(href)
    if paths is None:
        return stac.find_in_stac(href) if not untrusted and _is_stac(href) else [Source(href)]
    paths = sorted(path for path in paths if not file_name(path).startswith("."))
    found: list[Source | InputError] = [Source(path, listed=True) for path in paths if suffix(path) in RASTER_SUFFIXES]
    found += _unready(paths)
    if found:
        return found
    if suffix(href) in stac.SUFFIXES and paths and not untrusted:
        return [entry for path in paths for entry in stac.find_in_stac(path)]
    raise InputError(redact(href), "holds no imagery", "Give GeoTIFF, JPEG 2000 or VRT files, and unpack any archives")


def _unready(paths: list[str]) -> Iterator[InputError]:
    present = set(paths)
    for path in paths:
        if (match := _UNREADY.fullmatch(path)) and match[1] not in present:
            yield InputError(redact(path), "is an unfinished download or an archive", "Let it finish, or unpack it")


def _list(href: str) -> list[str] | None:
    """The files in a folder or pattern; none for anything else."""
    if href.startswith("s3://"):
        if wildcard := _WILDCARD.search(href):
            folder = href[: wildcard.start()].rpartition("/")[0]
            return [path for path in remote.list_s3(folder) if fnmatch(path, href)]
        return None if suffix(href) in RASTER_SUFFIXES | stac.SUFFIXES else remote.list_s3(href)
    if is_remote(href) or os.path.isfile(href):
        return None
    if os.path.isdir(href):
        return list(_walk(href))
    if not _WILDCARD.search(href):
        return None
    # Brackets are more often part of a name, as in `flight [2]/*.tif`.
    matches = glob.glob(href.replace("[", "[[]"), recursive=True) or glob.glob(href, recursive=True)
    if not matches:
        raise InputError(href, "matches no file", "Check the path")
    return [path for match in matches for path in (_walk(match) if os.path.isdir(match) else [match])]


def _walk(top: str) -> Iterator[str]:
    """Every file below a folder, except in hidden folders and geodet's own results."""

    def refuse(error: OSError) -> None:
        raise InputError(error.filename, f"cannot be listed ({error.strerror})", "Check its permissions")

    seen = set()
    for folder, folders, files in os.walk(top, onerror=refuse, followlinks=True):
        if _is_run(files) or _identity(folder) in seen:
            folders.clear()
            continue
        seen.add(_identity(folder))
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (f"{folder}{os.sep}{name}" for name in files)


def _is_run(files: list[str]) -> bool:
    """Results that were copied in beside the imagery must not hide it."""
    return (
        "detections.geojson" in files
        and "item.json" in files
        and not any(suffix(name) in RASTER_SUFFIXES - PICTURE_SUFFIXES for name in files)
    )


def _is_stac(href: str) -> bool:
    if suffix(href) in stac.SUFFIXES:
        return True
    return is_remote(href) and suffix(href) not in RASTER_SUFFIXES and remote.serves_json(href)
