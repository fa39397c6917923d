"""Cuts a collection's standing buildings into vector tiles: dots when zoomed out, and outlines close up."""

from collections.abc import Sequence

import numpy as np
import shapely
import sqlalchemy as sa

from geodet.boxes import Integers
from geodet.index.dots import (
    KIND_COLUMNS,
    PERCENTS,
    WHOLE,
    WORLD,
    Kind,
    degrees,
    dots_in_tile,
    kinds_of,
    mercator,
    percents,
)
from geodet.index.selection import geometries
from geodet.index.spatial import overlaps, ranges
from geodet.index.tables import BUILDINGS, RUN_SHIFT
from geodet.lonlat import Bounds
from geodet.service.map import mvt

LAYER = "buildings"
MARGIN = mvt.EXTENT // 64  # Outlines are cut this far outside a tile, so that the cut is not drawn.


def tile_bounds(x: int, y: int, z: int) -> Bounds:
    (west, north), (east, south) = degrees(np.array([[x, y], [x + 1, y + 1]]) / 2**z).tolist()
    return west, south, east, north


def buildings_tile(connection: sa.Connection, collection: str, run: int | None, x: int, y: int, z: int) -> bytes:
    """With `run`, only the buildings that stand from the run that has this key."""
    draw = _dots if z <= WHOLE else _outlines
    return draw(connection, collection, run, x, y, z)


def _dots(connection: sa.Connection, collection: str, run: int | None, x: int, y: int, z: int) -> bytes:
    """The dots of one kind and score are one feature."""
    dots = dots_in_tile(connection, collection, run, x, y, z)
    bins = dots.points["kind"].astype(np.int64) * PERCENTS + dots.points["percent"]
    order = np.argsort(bins)
    used, firsts = np.unique(bins[order], return_index=True)
    world_xy = np.column_stack([dots.points["x"], dots.points["y"]])[order]
    tile_xy = (world_xy * (2**z / WORLD) - (x, y)) * mvt.EXTENT
    return mvt.layer(LAYER, mvt.points(tile_xy // 1, firsts), _columns(dots.kinds, *np.divmod(used, PERCENTS)))


def _outlines(connection: sa.Connection, collection: str, run: int | None, x: int, y: int, z: int) -> bytes:
    c = BUILDINGS.c
    box = shapely.box(*tile_bounds(x, y, z))
    statement = sa.select(*KIND_COLUMNS, c.score, c.feature, c.geometry, c.key).where(
        c.collection == collection,
        c.standing == sa.true(),
        c.cell.between(sa.bindparam("low"), sa.bindparam("high")),
        overlaps(BUILDINGS, box),
    )
    # A query for each range, since a planner that is given them all may walk the whole collection.
    rows = [row for low, high in ranges(box) for row in connection.execute(statement, {"low": low, "high": high}).all()]
    if run is not None:
        rows = [row for row in rows if row.key >> RUN_SHIFT == run]
    if not rows:
        return b""

    shapes = shapely.transform(geometries(rows), lambda lonlat: (mercator(lonlat) * 2**z - (x, y)) * mvt.EXTENT)
    sides = shapely.bounds(shapes)
    reach_out = ((sides < -MARGIN) | (sides > mvt.EXTENT + MARGIN)).any(axis=1)
    shapes[reach_out] = shapely.clip_by_rect(shapes[reach_out], -MARGIN, -MARGIN, *[mvt.EXTENT + MARGIN] * 2)
    shown, outlines = mvt.polygons(shapes)

    names, unmatched, reviewed, scores, ids, *_ = zip(*rows, strict=True)
    kinds, kind = kinds_of(names, unmatched, reviewed)
    columns = _columns(kinds, kind[shown], percents(scores)[shown])
    return mvt.layer(LAYER, outlines, columns | {"id": (ids, shown)})


def _columns(kinds: Sequence[Kind], kind: Integers, percent: Integers) -> dict[str, mvt.Column]:
    names, name = np.unique([each.name for each in kinds], return_inverse=True)
    return {
        "class": (names.tolist(), name[kind]),
        "score": (range(PERCENTS), percent),
        "unmatched": ([False, True], np.array([each.is_unmatched for each in kinds], np.int64)[kind]),
        "reviewed": ([False, True], np.array([each.is_reviewed for each in kinds], np.int64)[kind]),
    }
