"""Finds which blocks a sparse TIFF or an MBTiles file stores, so that its empty ones are never read."""

import math
import sqlite3
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
import shapely
from rasterio.io import DatasetReader

from geodet.boxes import Floats
from geodet.imagery.gdal import block_extent

LEAST_PIXELS = 1 << 24
"""A smaller TIFF is read whole in less time than it takes to ask."""
PROBES = 6
"""A TIFF counts as sparse if it lacks a block in a grid of this many across and down."""
HALF_WORLD_M = math.pi * 6378137


def stored_blocks(dataset: DatasetReader) -> Floats | None:
    """The bounds, in the raster's pixels, of each block that is stored; none if it is not sparse."""
    if dataset.driver == "MBTiles" and Path(dataset.name).is_file():
        return _mbtiles_blocks(dataset)
    if dataset.driver == "GTiff" and dataset.count and dataset.width * dataset.height > LEAST_PIXELS:
        return _tiff_blocks(dataset)
    return None


def join_blocks(blocks: Floats) -> shapely.Geometry:
    return shapely.union_all(shapely.box(*blocks.T)).simplify(0)


def _tiff_blocks(dataset: DatasetReader) -> Floats | None:
    height, width = dataset.block_shapes[0]
    rows = math.ceil(dataset.height / height)
    columns = math.ceil(dataset.width / width)
    probes = product(*(np.linspace(0, count - 1, PROBES).astype(int).tolist() for count in (rows, columns)))
    # GDAL presents one huge strip as single rows, and gives no offsets for them.
    if height == 1 or all(block_extent(dataset, column, row)[0] for row, column in probes):
        return None
    stored = [(x, y) for y, x in product(range(rows), range(columns)) if block_extent(dataset, x, y)[0]]
    starts = np.array(stored, float).reshape(-1, 2) * (width, height)
    return np.hstack([starts, starts + np.array([width, height])])


def _mbtiles_blocks(dataset: DatasetReader) -> Floats | None:
    query = "SELECT tile_column, tile_row, zoom_level FROM tiles WHERE zoom_level = (SELECT max(zoom_level) FROM tiles)"
    try:
        with closing(sqlite3.connect(f"{Path(dataset.name).absolute().as_uri()}?immutable=1", uri=True)) as database:
            columns, rows, zooms = np.array(database.execute(query).fetchall(), float).reshape(-1, 3).T
    except sqlite3.Error:  # The tiles that need the damaged part will fail.
        return None
    tile_m = 2 * HALF_WORLD_M / 2**zooms
    west = columns * tile_m - HALF_WORLD_M
    south = rows * tile_m - HALF_WORLD_M
    left, top = ~dataset.transform @ (west, south + tile_m)
    right, bottom = ~dataset.transform @ (west + tile_m, south)
    return np.column_stack([left, top, right, bottom]).round().clip(0)
