"""A spatial index on a plain B-tree, the same in SQLite and PostgreSQL.

A shape's cell is its size class, then the Z-order position of its south-west corner. The shapes that can touch a box
therefore lie in a few ranges of cells, and walking those in order gives pages that cost the same at any depth.
"""

from typing import Any

import numpy as np
import shapely
import sqlalchemy as sa
from numpy.typing import NDArray

from geodet.boxes import Floats
from geodet.lonlat import Bounds, Shapes, box_shape

SIZES = (0.002, 0.05, 1.0, 360.0)  # degrees: a building, a scene, a flight, anything
BITS = 24  # per axis: a position is good to 2.4 m
MAX_SQUARES = 16  # per size class: more fit a box more closely, but each costs a lookup
NOWHERE = len(SIZES) << 2 * BITS  # the cell of a missing shape
EVERYWHERE = (0, NOWHERE)


def place(shapes: Shapes) -> dict[str, list[Any]]:
    """The columns that locate each shape. A missing shape has no bounds."""
    bounds = shapely.bounds(shapes)
    size_class = np.searchsorted(SIZES, (bounds[:, 2:] - bounds[:, :2]).max(axis=1))
    cells = size_class << 2 * BITS | _interleave(*_grid(np.nan_to_num(bounds[:, :2], nan=-180)).T)
    west, south, east, north = np.ma.masked_invalid(bounds).T.tolist()
    geometry = shapely.to_wkb(shapes).tolist()
    return {"cell": cells.tolist(), "west": west, "south": south, "east": east, "north": north, "geometry": geometry}


def ranges(shape: shapely.Geometry) -> list[tuple[int, int]]:
    """Ascending, disjoint and inclusive ranges of cells that hold everything that touches the shape."""
    merged: list[tuple[int, int]] = []
    for low, high in sorted(square for box in _boxes(shape) for square in _squares(box)):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return merged


def overlaps(table: sa.Table, shape: shapely.Geometry) -> sa.ColumnElement[bool]:
    """Selects the rows whose bounds meet the shape's."""
    c = table.c
    meets = ((c.east >= w) & (c.north >= s) & (c.west <= e) & (c.south <= n) for w, s, e, n in _boxes(shape))
    return sa.or_(sa.false(), *meets)


def near(table: sa.Table, shape: shapely.Geometry) -> sa.ColumnElement[bool]:
    """The same rows as `overlaps`, found through the index."""
    return sa.or_(sa.false(), *(table.c.cell.between(*span) for span in ranges(shape))) & overlaps(table, shape)


def shape_of(box: Floats) -> shapely.Geometry:
    """The box may run past 180 degrees on either side."""
    west, south, east, north = box.tolist()
    if east - west >= 360:
        return box_shape((-180, south, 180, north))
    if west < -180:
        west += 360
    if east > 180:
        east -= 360
    return box_shape((west, south, east, north))


def _boxes(shape: shapely.Geometry) -> list[Bounds]:
    """The shape's bounds; for two parts, as across 180 degrees, those of each."""
    parts = shapely.get_parts(shape)
    return [part.bounds for part in (parts if len(parts) == 2 else [shape]) if not part.is_empty]


def _squares(box: Bounds) -> list[tuple[int, int]]:
    found = []
    for size_class, size in enumerate(SIZES):
        low, high = _grid(np.reshape(box, (2, 2)) - [[size], [0]])
        shifts = np.arange(BITS + 1)[:, None]
        shift = int(np.argmax(((high >> shifts) - (low >> shifts) + 1).prod(axis=1) <= MAX_SQUARES))
        columns, rows = np.meshgrid(*map(np.arange, low >> shift, (high >> shift) + 1))
        starts = size_class << 2 * BITS | _interleave(columns.ravel() << shift, rows.ravel() << shift)
        found += [(start, start + 4**shift - 1) for start in starts.tolist()]
    return found


def _grid(lonlat: NDArray[Any]) -> NDArray[np.int64]:
    return np.minimum((lonlat.clip(-180, 180) + 180) / 360 * 2**BITS, 2**BITS - 1).astype(np.int64)


def _interleave(x: NDArray[np.int64], y: NDArray[np.int64]) -> NDArray[np.int64]:
    bits = np.arange(BITS)
    return (x[:, None] >> bits & 1 | (y[:, None] >> bits & 1) << 1) @ 4**bits
