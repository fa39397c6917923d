"""Looks into a file for all its pictures: the pages of a TIFF, the tables of a GeoPackage, or none."""

import math
import zipfile
import zlib
from dataclasses import replace
from typing import BinaryIO

from rasterio.io import DatasetReader

from geodet.errors import InputError
from geodet.fetch import files
from geodet.hrefs import is_remote, redact, suffix
from geodet.imagery.filenames import MIXED_SUFFIXES, PICTURE_SUFFIXES
from geodet.imagery.found import Found
from geodet.imagery.gdal import NotRasterError, guard, open_dataset, part_names
from geodet.imagery.parts import files_of, with_part

MOST_PARTS = 256
"""Opening one lists them all, so the time grows as the square of their number."""
_REOPENINGS = 2
"""GDAL does not retry a response that is cut short."""
_PMTILES_TYPE_BYTE = 99
_PMTILES_VECTORS = b"\x01"


def pictures_in(found: Found, untrusted: bool) -> list[Found]:
    """Nothing for a listed file of vectors. Raises if the file cannot be opened."""
    href = found.href
    if files_of(href) != [href] or suffix(href) in {".vrt", *PICTURE_SUFFIXES}:
        return [found]
    reopenings = _REOPENINGS if is_remote(href) else 0
    while True:
        try:
            return _list_pictures(found, untrusted)
        except InputError as error:
            if is_remote(href):
                files.version(href)  # A server's own refusal says more than GDAL's failure.
            if isinstance(error, NotRasterError) and found.listed and _holds_vectors(href):
                return []
            if not reopenings:
                raise
            reopenings -= 1


def _list_pictures(found: Found, untrusted: bool) -> list[Found]:
    href = found.href
    with guard(href, untrusted, sidecars=False), open_dataset(href, untrusted) as dataset:
        parts = [with_part(href, part) for part in part_names(dataset)]
        if len(parts) > MOST_PARTS:
            cause = f"has {len(parts):,} pages or tables, where at most {MOST_PARTS} can be read"
            raise InputError(redact(href), cause, "Save them as separate files")
        if parts and not dataset.count:
            return [replace(found, href=part, listed=True) for part in parts]
        # The file's own name stands for its first page.
        later_pages = [page for page in parts[1:] if not _is_reduced_copy(page, dataset, untrusted)]
    return [found, *(replace(found, href=page, listed=True, footprint=None) for page in later_pages)]


def _is_reduced_copy(page: str, first: DatasetReader, untrusted: bool) -> bool:
    """Whether a page is a thumbnail or an overview that is not marked as one."""
    with open_dataset(page, untrusted) as dataset:
        is_smaller = dataset.width <= math.ceil(first.width / 2)
        has_same_shape = math.isclose(dataset.width / dataset.height, first.width / first.height, rel_tol=0.05)
        if dataset.transform.is_identity:
            return is_smaller and has_same_shape
        edges = zip(dataset.bounds, first.bounds, strict=True)
        return is_smaller and all(abs(own - other) <= max(dataset.res) for own, other in edges)


def _holds_vectors(href: str) -> bool:
    """For a file that is no raster to GDAL: whether it is still a sound file of its kind."""
    if suffix(href) not in MIXED_SUFFIXES:
        return False
    with files.open_file(href) as file:
        start = file.read(_PMTILES_TYPE_BYTE + 1)
        if start.startswith(b"PMTiles"):
            return start[_PMTILES_TYPE_BYTE:] == _PMTILES_VECTORS
        if start.startswith(b"PK"):
            return not _has_overlays(file)
        return start.startswith(b"SQLite format 3")


def _has_overlays(kmz: BinaryIO) -> bool:
    """GDAL reads only some of the ways in which Google Earth drapes pictures on the ground."""
    try:
        with zipfile.ZipFile(kmz) as archive:
            documents = [name for name in archive.namelist() if suffix(name) == ".kml"]
            return any(b"<GroundOverlay" in archive.read(name) for name in documents)
    except (zipfile.BadZipFile, zlib.error):
        return True
