"""Basemaps of one tile at zoom 1, which holds Joplin."""

import contextlib
import gzip
import io
import sqlite3

import numpy as np
import shapely
from PIL import Image
from pmtiles.tile import Compression, TileType, zxy_to_tileid
from pmtiles.writer import write

from geodet.service.map import mvt

CREDIT = '<a href="https://example.org">&copy; The mappers</a><img src=x onerror=alert(1)>'


def picture():
    file = io.BytesIO()
    Image.new("RGB", (256, 256), "green").save(file, "png")
    return file.getvalue()


def all_water():
    _, sea = mvt.polygons(np.array([shapely.box(0, 0, mvt.EXTENT, mvt.EXTENT)]))
    return mvt.layer("water", sea, {"name": (["sea"], np.array([0]))})


def write_mbtiles(path):
    with contextlib.closing(sqlite3.connect(path)) as file, file:
        file.execute("CREATE TABLE metadata (name, value)")
        file.executemany("INSERT INTO metadata VALUES (?, ?)", [("format", "png"), ("attribution", CREDIT)])
        file.execute("CREATE TABLE tiles (zoom_level, tile_column, tile_row, tile_data)")
        file.execute("INSERT INTO tiles VALUES (1, 0, 1, ?)", [picture()])  # Rows count from the south.
    return path


def write_pmtiles(path):
    with write(path) as file:
        file.write_tile(zxy_to_tileid(1, 0, 0), gzip.compress(all_water()))
        file.finalize({"tile_type": TileType.MVT, "tile_compression": Compression.GZIP}, {"attribution": CREDIT})
    return path
