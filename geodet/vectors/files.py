"""Which files of a folder or a pattern hold vectors, and how those on a server are fetched."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from geodet.errors import InputError
from geodet.fetch import files, folders
from geodet.hrefs import file_name, in_bucket, is_remote, redact, suffix

PARQUET = {".parquet", ".geoparquet", ".parq", ".pq"}
DELIMITED = {".csv", ".tsv"}
OSM = {".pbf", ".osm"}
ONE_LAYER = {".shp", ".fgb", ".geojson", ".geojsonl", ".geojsons", ".jsonl", ".ndjson"}
PARTITION_TYPE = re.compile(r"(?:^|/)type=([^/]+)/")
"""Overture keeps each kind of feature in such a folder."""
_MANY_LAYERS = {".gpkg", ".json", ".topojson", ".kml", ".kmz", ".gml", ".gdb", ".tab", ".mif", ".sqlite"}
_VECTOR_SUFFIXES = {*PARQUET, *DELIMITED, *OSM, *ONE_LAYER, *_MANY_LAYERS, ".zip", ".gz"}
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
_SIDECAR_SUFFIXES = {*_SHAPEFILE_PARTS, ".xsd", ".dat", ".map", ".id", ".mid"}


def list_members(href: str) -> list[str] | None:
    """Every file of a folder or a pattern. None if `href` is one source."""
    if suffix(href) == ".gdb" or _is_one_object(href):
        return None
    if is_remote(href) and not in_bucket(href):
        return _list_web(href)
    listing = folders.list_files(href)
    if listing and listing.unreadable:
        raise listing.unreadable[0]
    return listing.files if listing else None


def _list_web(url: str) -> list[str] | None:
    from geodet.fetch import indexes

    is_folder = "?" not in url and (url.endswith("/") or PARTITION_TYPE.search(f"/{file_name(url)}/"))
    if not is_folder:
        return None
    if bucket := indexes.as_bucket(url):
        return list_members(bucket)
    return indexes.list_below(url.rstrip("/") + "/") or None  # An API's address may end in a slash too.


def _is_one_object(href: str) -> bool:
    """Spark gives a folder the suffix of its files, so the name does not tell."""
    if not in_bucket(href) or href.endswith("/") or folders.is_pattern(href) or suffix(href) not in _VECTOR_SUFFIXES:
        return False
    from geodet.fetch.client import MissingError

    with suppress(MissingError):
        files.version(href)
        return True
    return False


def vector_files(members: list[str]) -> list[str]:
    """A file geodatabase is a folder, and stands for all that is in it."""
    present = set(members)
    found = []
    for member in members:
        finished_name = member.rpartition(".")[0]
        is_unfinished = suffix(member) in folders.UNFINISHED_SUFFIXES and suffix(finished_name) in _VECTOR_SUFFIXES
        if is_unfinished and finished_name not in present:
            raise folders.unfinished_download(member)
        if suffix(os.path.dirname(member)) == ".gdb":  # noqa: PTH120 (it may be a URL)
            member = os.path.dirname(member)  # noqa: PTH120
        if suffix(member) in _VECTOR_SUFFIXES:
            found.append(member)
    return list(dict.fromkeys(found))


def belongs_to_vectors(inner_path: str) -> bool:
    return suffix(inner_path) in _VECTOR_SUFFIXES | _SIDECAR_SUFFIXES or ".gdb/" in inner_path.lower()


def path_within(folder: str, member: str) -> str:
    if is_remote(member) and not in_bucket(member):
        return unquote(redact(member)).removeprefix(unquote(redact(folder))).lstrip("/")
    return member.removeprefix(folder).lstrip("/")


def size_if_seekable(href: str) -> int | None:
    with suppress(files.NoRangesError):
        return files.version(href)[0]
    return None


def download(href: str, folder: Path) -> Path:
    """A shapefile comes with its other files."""
    if suffix(href) == ".gdb":
        raise InputError(redact(href), "is a geodatabase, which cannot be read on a server", "Give it as a zip")
    path = folder / (file_name(href).strip(".") or "download")
    files.download(href, path)
    if path.suffix.lower() == ".shp":
        for part in _SHAPEFILE_PARTS:
            _download_part(href, path, part.upper() if path.suffix.isupper() else part)
    return path


def _download_part(href: str, shapefile: Path, part: str) -> None:
    from geodet.fetch.client import MissingError

    try:
        files.download(re.sub(r"(?i)\.shp(?=\?|$)", part, href, count=1), shapefile.with_suffix(part))
    except InputError as error:
        shapefile.with_suffix(part).unlink()
        is_optional = part.lower() == ".cpg" or (part.lower() == ".prj" and isinstance(error, MissingError))
        if not is_optional:
            raise
