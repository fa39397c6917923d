"""The footprints and zones that a job may read: formats that cannot name other files, checked by their content."""

import json
import re
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path, PurePosixPath
from typing import Any

from geodet.errors import InputError
from geodet.jobs.settings import JobSettings
from geodet.jobs.uploads import TooLargeError
from geodet.vectors.source import VectorSource

FORMATS = "GeoJSON, a GeoPackage, GeoParquet or a zipped shapefile"
_STARTS = {".gpkg": b"SQLite format 3\0", ".parquet": b"PAR1", ".geoparquet": b"PAR1", ".zip": b"PK\3\4"}
_GEOJSON = (".geojson", ".json")
_SHP_START = b"\0\0\x27\x0a"
_SHAPEFILE_PARTS = {".shp", ".shx", ".dbf", ".prj", ".cpg", ".sbn", ".sbx", ".qix", ".qpj", ".qmd", ".xml", ".txt"}
_SPATIAL_INDEX = re.compile(r"""CREATE VIRTUAL TABLE ("[^"]*"|'[^']*'|\w+) USING rtree ?\([\w, ]*\)""", re.IGNORECASE)


def check_overlay(path: Path, settings: JobSettings) -> None:
    """GDAL picks a driver by content, so a binary format must begin as its name says."""
    kind = path.suffix.lower()
    if kind in _GEOJSON:
        return
    with path.open("rb") as file:
        if kind not in _STARTS or not file.read(16).startswith(_STARTS[kind]):
            raise InputError(path, f"is not {FORMATS}", "Save it as one of those")
    try:
        if kind == ".gpkg":
            _check_geopackage(path)
        elif kind == ".zip":
            _check_zip(path, settings)
    except (sqlite3.Error, zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(path, f"cannot be read ({error})", "Save it again") from None


def open_overlay(path: Path) -> VectorSource:
    """Text could pass for any format, so GeoJSON is read here, with that driver alone."""
    if path.suffix.lower() not in _GEOJSON:
        return VectorSource(str(path))
    from geodet.vectors.ogr import OgrLayer
    from geodet.vectors.read import check_name, joined, no_shapes

    check_name(path)
    _check_geojson(path)
    layer = OgrLayer(str(path), path.stem, path, None, "GeoJSON:")
    table = joined(layer, layer.batches())
    if table is None:
        raise no_shapes(VectorSource(str(path)))
    return VectorSource(path.name, table=table)


def _check_geopackage(path: Path) -> None:
    """A view or a virtual table can read other files."""
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        entries = database.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL").fetchall()
    for (statement,) in entries:
        is_plain = re.match(r"CREATE (TABLE|(UNIQUE )?INDEX|TRIGGER) ", statement, re.IGNORECASE)
        if not (is_plain or _SPATIAL_INDEX.fullmatch(statement)):
            raise InputError(path, "holds a view or a virtual table", "Export the layer to a new GeoPackage")


def _check_zip(path: Path, settings: JobSettings) -> None:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if sum(member.file_size for member in members) > settings.max_upload_gb * 1e9:
            raise TooLargeError(path, f"unpacks to over {settings.max_upload_gb:g} GB", "Cut it to the event's area")
        for member in members:
            name = PurePosixPath(member.filename.replace("\\", "/").lower())
            if name.name == ".ds_store" or (name.name.startswith("._") and name.parts[0] == "__macosx"):
                continue
            with archive.open(member) as file:
                is_disguised = name.suffix == ".shp" and file.read(4) != _SHP_START
            if is_disguised or name.suffix not in _SHAPEFILE_PARTS or ".gdb/" in str(name):
                raise InputError(path, f"holds {name.name}, which is no part of a shapefile", "Zip the shapefile alone")


def _check_geojson(path: Path) -> None:
    """GeoJSON of 2008 may give its CRS as a URL, which GDAL would fetch."""

    def refuse_link(members: list[tuple[str, Any]]) -> None:
        names = {name.lower() for name, _ in members}
        types = {str(value).lower().partition("\0")[0] for name, value in members if name.lower().startswith("type")}
        is_link = any(kind.startswith(("link", "url")) for kind in types)
        if is_link and any(name.startswith("properties") for name in names):
            raise InputError(path, "gives its CRS as a link", "Save it in longitude and latitude")

    try:
        json.loads(path.read_text("utf-8-sig", "replace"), object_pairs_hook=refuse_link)
    except (ValueError, RecursionError) as error:
        raise InputError(path, f"is not valid GeoJSON ({error})", "Export it again") from None
