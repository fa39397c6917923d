"""Turns what the user typed (files, folders, patterns, URLs and STAC) into a list of rasters."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from geodet.errors import InputError
from geodet.fetch import files, folders
from geodet.hrefs import file_name, from_user, in_bucket, is_remote, redact, suffix
from geodet.imagery import stac
from geodet.imagery.bands import NotImageryError
from geodet.imagery.byproducts import Neighbourhood, skipped_together
from geodet.imagery.filenames import (
    MIXED_SUFFIXES,
    PICTURE_SUFFIXES,
    PLACED_SUFFIXES,
    RASTER_SUFFIXES,
    has_placing_sidecar,
    is_sidecar,
)
from geodet.imagery.found import Found
from geodet.imagery.packed import find_packed

_DOWNLOADERS_NAME = re.compile(r"[^.]*|.*\.\d+|.*\?.*")
"""As wget and curl name a file: with no suffix, a number after it, or the URL's query."""
_RASTER_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"\0\0\0\x0cjP", b"NITF")


def find_sources(inputs: Sequence[str], untrusted: bool = False) -> list[Found | InputError]:
    """Each raster once, and an error for each input or file that leads to none. Untrusted STAC is not followed."""
    found: dict[object, Found | InputError] = {}
    without_strays = [text for text in inputs if not _is_stray(text)]
    for text in without_strays or inputs:
        try:
            entries = _expand(text, untrusted)
        except InputError as error:
            entries = [error]
        for entry in entries:
            was_named = isinstance(entry, Found) and not entry.listed
            if _identity(entry) not in found or was_named:
                found[_identity(entry)] = entry
    return list(found.values())


def _is_stray(text: str) -> bool:
    """What a shell's `*` gives along with the imagery."""
    return is_sidecar(text) or file_name(text).lower() in folders.SYSTEM_FOLDERS


def _identity(entry: Found | InputError) -> object:
    if isinstance(entry, InputError):
        return entry if is_remote(entry.where) else entry.args  # URLs may differ only in their query.
    return entry.href if is_remote(entry.href) else os.path.realpath(entry.href)


def _expand(text: str, untrusted: bool) -> list[Found | InputError]:
    if not text.strip():  # As from an unset shell variable. It must not mean the current folder.
        raise InputError("inputs", "one is blank", "Name a file, folder or URL")
    href = from_user(text)
    listing = None if _is_one_object(href) else folders.list_files(href)
    if listing is None:
        return stac.find_in_stac(href) if not untrusted and _is_stac(href) else [Found(href)]
    if found := _in_listing(href, listing):
        return [*found, *_system_folders(href, listing)]
    if suffix(href) in stac.SUFFIXES and listing.files and not untrusted:
        return [entry for file in listing.files for entry in stac.find_in_stac(file)]
    raise no_imagery(href)


def _is_one_object(href: str) -> bool:
    """Such an object is not listed, since reading it may be allowed where listing is not."""
    if not in_bucket(href) or href.endswith("/") or folders.is_pattern(href):
        return False
    return suffix(href.partition("::")[0]) in RASTER_SUFFIXES | stac.SUFFIXES


def no_imagery(href: str) -> InputError:
    return InputError(redact(href), "holds no imagery", "Give GeoTIFF, JPEG 2000 or VRT files, and unpack any archives")


def _in_listing(href: str, listing: folders.Listing) -> list[Found | InputError]:
    listed = _without_results(listing.files)
    neighbourhood = Neighbourhood(listed)
    found: list[Found | InputError] = []
    byproducts = Counter[str]()
    for file in listed:
        if not _may_be_imagery(file, neighbourhood):
            continue
        if kind := neighbourhood.kind(file):
            byproducts[kind] += 1
        else:
            found.append(Found(file, listed=True, if_unplaced=neighbourhood.kind_if_unplaced(file), folder=href))
    found += find_packed([file for file in listed if not neighbourhood.kind(file)])
    found += listing.unreadable
    found += [skipped_together(href, kind, count) for kind, count in byproducts.items()]
    return found


def _system_folders(href: str, listing: folders.Listing) -> list[InputError]:
    names = ", ".join(sorted({file_name(folder) for folder in listing.system_folders}))
    return [NotImageryError(redact(href), f"holds system folders ({names})", "Nothing is lost")] if names else []


def _may_be_imagery(file: str, neighbourhood: Neighbourhood) -> bool:
    if suffix(file) in RASTER_SUFFIXES:
        return True
    if suffix(file) in PLACED_SUFFIXES:
        return has_placing_sidecar(file, neighbourhood.lower_case)
    return bool(_DOWNLOADERS_NAME.fullmatch(file_name(file))) and _starts_like_a_raster(file)


def _starts_like_a_raster(file: str) -> bool:
    with suppress(OSError, InputError):
        if is_remote(file):
            return files.read_range(file, 0, 8).startswith(_RASTER_STARTS)
        if Path(file).is_file():  # Opening a pipe would wait for ever.
            with Path(file).open("rb") as opened:
                return opened.read(8).startswith(_RASTER_STARTS)
    return False


def _without_results(listed: list[str]) -> list[str]:
    """Leave out geodet's run folders. Results that were copied in beside imagery must not hide it."""
    present = set(listed)
    imagery_suffixes = RASTER_SUFFIXES - PICTURE_SUFFIXES - MIXED_SUFFIXES
    with_imagery = {posixpath.dirname(file) for file in listed if suffix(file) in imagery_suffixes}
    candidates = {posixpath.dirname(file) for file in listed if file_name(file) == "item.json"} - with_imagery
    runs = tuple(f"{folder}/" for folder in candidates if f"{folder}/detections.geojson" in present)
    return [file for file in listed if not file.startswith(runs) or posixpath.dirname(file) in with_imagery]


def _is_stac(href: str) -> bool:
    if suffix(href) in stac.SUFFIXES:
        return True
    has_raster_suffix = suffix(href.partition("::")[0]) in RASTER_SUFFIXES
    return is_remote(href) and not has_raster_suffix and files.serves_json(href)
