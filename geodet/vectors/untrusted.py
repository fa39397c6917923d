"""Keeps an untrusted file from leading GDAL to another file or URL.

GDAL picks a driver by content, and several drivers (VRT, GML, KML, WFS) follow what a file names.
"""

import json
from pathlib import Path
from typing import Any

from geodet.errors import InputError

MOST_UNPACKED_BYTES = 2 << 30
_FIX = "Give a GeoPackage, GeoJSON, GeoParquet, FlatGeobuf or zipped shapefile"
_BINARY_FORMATS = {".shp": b"\0\0\x27\x0a", ".fgb": b"fgb\3fgb", ".gpkg": b"SQLite format 3\0"}
"""Each has a zero byte early on, at which GDAL's search for the text of other formats stops."""


def safe_driver_prefix(where: str, path: Path) -> str:
    """What to put before the path so that GDAL reads the file as a self-contained format, or not at all."""
    with path.open("rb") as file:
        start = file.read(16)
    signature = _BINARY_FORMATS.get(path.suffix.lower())
    if signature and start.startswith(signature) and b"\0" in start:
        return "GPKG:" if path.suffix.lower() == ".gpkg" else ""

    def check_members(members: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, value in members:
            if key.lower().split("\0")[0] == "crs" and isinstance(value, dict) and not _is_named_crs(value):
                raise InputError(where, "links to another file for its CRS", "Save it in longitude and latitude")
        return dict(members)

    for prefix, texts in ("GeoJSON:", [path.read_bytes()]), ("GeoJSONSeq:", path.read_bytes().splitlines()):
        try:
            for text in filter(bytes.strip, texts):
                json.loads(text, object_pairs_hook=check_members)
        except (ValueError, RecursionError):
            continue
        return prefix
    raise InputError(where, "is not a whole, self-contained vector file (a VRT is not accepted here)", _FIX)


def _is_named_crs(crs: dict[str, Any]) -> bool:
    return crs.keys() == {"type", "properties"} and crs["type"] == "name"
