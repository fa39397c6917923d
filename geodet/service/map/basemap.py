"""The basemap: an MBTiles or PMTiles file that this server reads, or the address of another server's tiles."""

import re
import sqlite3
import struct
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

from markupsafe import Markup

from geodet.errors import InputError

VECTOR = "application/vnd.mapbox-vector-tile"
MEDIA_TYPES = {
    **dict.fromkeys(("pbf", "mvt"), VECTOR),
    **dict.fromkeys(("jpg", "jpeg"), "image/jpeg"),
    **{name: f"image/{name}" for name in ("png", "webp", "avif")},
}
DEEPEST_RASTER = 19  # An address does not say how deep its tiles go. These are the usual depths.
DEEPEST_VECTOR = 14
_FIX = "Give an .mbtiles or .pmtiles file, or an address such as https://HOST/{z}/{x}/{y}.png"


@dataclass(frozen=True)
class TileSet:
    media_type: str
    min_zoom: int
    max_zoom: int
    attribution: str = ""
    """HTML, of which the page is given only the text."""

    def description(self, address: str | None = None) -> dict[str, Any]:
        """For the page. With no address, the tiles are this server's."""
        return {
            "type": "vector" if self.media_type == VECTOR else "raster",
            "address": address,
            "minzoom": self.min_zoom,
            "maxzoom": self.max_zoom,
            "attribution": Markup(self.attribution).striptags(),
        }


class Archive(Protocol):
    tiles: TileSet

    def tile(self, x: int, y: int, z: int) -> bytes | None: ...


class _MBTiles:
    def __init__(self, path: Path) -> None:
        self._uri = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
        metadata = dict(self._rows("SELECT name, value FROM metadata"))
        [(min_zoom,)] = self._rows("SELECT min(zoom_level) FROM tiles")
        [(max_zoom,)] = self._rows("SELECT max(zoom_level) FROM tiles")
        media_type = MEDIA_TYPES[metadata.get("format", "png").rpartition("/")[2]]
        self.tiles = TileSet(media_type, int(min_zoom), int(max_zoom), metadata.get("attribution", ""))

    def tile(self, x: int, y: int, z: int) -> bytes | None:
        from_south = 2**z - 1 - y
        query = "SELECT tile_data FROM tiles WHERE zoom_level = ? AND tile_column = ? AND tile_row = ?"
        rows = self._rows(query, z, x, from_south)
        return rows[0][0] if rows else None

    def _rows(self, query: str, *values: int) -> list[Any]:
        with closing(sqlite3.connect(self._uri, uri=True)) as connection:
            return connection.execute(query, values).fetchall()


class _PMTiles:
    def __init__(self, path: Path) -> None:
        from pmtiles.reader import MmapSource, Reader
        from pmtiles.tile import Compression, MagicNumberNotFound, SpecVersionUnsupported

        with path.open("rb") as file:
            self._reader = Reader(MmapSource(file))
        try:
            header = self._reader.header()
        except (MagicNumberNotFound, SpecVersionUnsupported):
            raise ValueError("it has no header of version 3") from None
        if header["tile_compression"] in (Compression.BROTLI, Compression.ZSTD):
            raise ValueError("its tiles are compressed with something other than gzip")
        media_type = MEDIA_TYPES[header["tile_type"].name.lower()]
        attribution = self._reader.metadata().get("attribution", "")
        self.tiles = TileSet(media_type, header["min_zoom"], header["max_zoom"], attribution)

    def tile(self, x: int, y: int, z: int) -> bytes | None:
        return self._reader.get(z, x, y)


def origin(basemap: str | None) -> str | None:
    """The server that a basemap's address names. A file has none."""
    if not basemap or "://" not in basemap:
        return None
    server = re.match(r"https?://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d+)?(?=/)", basemap, re.IGNORECASE)
    has_place = all(part in basemap for part in ("{z}", "{x}", "{y}"))
    if not (server and has_place):
        raise InputError("--basemap", "needs one http or https server with no login, then {z}, {x} and {y}", _FIX)
    return server[0]


@cache
def archive(basemap: str) -> Archive:
    path = Path(basemap)
    kinds: dict[str, Callable[[Path], Archive]] = {".mbtiles": _MBTiles, ".pmtiles": _PMTiles}
    if not path.is_file():
        raise InputError(path, "does not exist", _FIX)
    if path.suffix.lower() not in kinds:
        raise InputError(path, "is not a basemap", _FIX)
    try:
        return kinds[path.suffix.lower()](path)
    except (OSError, EOFError, ValueError, LookupError, TypeError, sqlite3.Error, struct.error) as error:
        raise InputError(path, f"cannot be read as a basemap ({error})", _FIX) from None


def describe_basemap(basemap: str | None) -> dict[str, Any] | None:
    if not basemap:
        return None
    if not origin(basemap):
        return archive(basemap).tiles.description()
    address = urlsplit(basemap)
    credit = f"Basemap: {address.hostname}"
    if address.path.endswith((".pbf", ".mvt")):
        return TileSet(VECTOR, 0, DEEPEST_VECTOR, credit).description(basemap)
    return TileSet("image/*", 0, DEEPEST_RASTER, credit).description(basemap)
