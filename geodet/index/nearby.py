"""Looks standing buildings up by their ids, or by some places."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely
import sqlalchemy as sa
from geopandas import GeoDataFrame

from geodet.boxes import Floats
from geodet.detect.places import unbroken
from geodet.event.following import Named
from geodet.index.bulk import in_chunks
from geodet.index.selection import Row, geometries
from geodet.index.spatial import overlaps, ranges, shape_of
from geodet.index.tables import BUILDINGS, SIDES
from geodet.lonlat import Shapes
from geodet.vectors.read import LONLAT

NEIGHBOURHOOD = 0.005  # degrees: places this close together are looked up as one
_c = BUILDINGS.c


@dataclass(frozen=True)
class StandingSightings:
    """What a review can be followed to. A building that only reviews know is not among them."""

    connection: sa.Connection
    collection: str

    def named(self, ids: Sequence[str]) -> Iterator[Named]:
        columns = [*(_c[side] for side in SIDES), _c.key, _c.feature, _c.model_found_in, _c.visit]
        for row in _named(self.connection, self.collection, columns, ids):
            if row.visit is not None:
                yield Named(row.key, row.feature, row.model_found_in, row[: len(SIDES)])

    def near(self, places: Floats) -> GeoDataFrame:
        stored = [_c.properties[name].as_string().label(name) for name in ("detection_id", "run_id", "scene")]
        columns = [_c.key, _c.feature.label("building_id"), _c.visit, *stored, _c.geometry]
        table = _with_outlines(columns, list(_near(self.connection, self.collection, columns, places)))
        return table[table["visit"].notna()]


def standing_near(connection: sa.Connection, collection: str, shapes: Shapes, ids: Sequence[str]) -> GeoDataFrame:
    """The `key`, `building_id`, `found_in` and outline of those that have these ids or lie around these shapes."""
    columns = [_c.key, _c.feature.label("building_id"), _c.found_in, _c.geometry]
    places = shapely.bounds(unbroken(np.asarray(shapes, object))).reshape(-1, 4)
    rows = [*_named(connection, collection, columns, list(ids)), *_near(connection, collection, columns, places)]
    return _with_outlines(columns, rows)


def _named(connection: sa.Connection, collection: str, columns: Sequence[Any], ids: Sequence[str]) -> Iterator[Row]:
    # Rows are sifted here, since SQLite would otherwise walk the collection's index and not the id's.
    statement = sa.select(*columns, _c.collection, _c.standing)
    for some in in_chunks(ids):
        rows = connection.execute(statement.where(_c.feature.in_(some)))
        yield from (row for row in rows if row.collection == collection and row.standing)


def _near(connection: sa.Connection, collection: str, columns: Sequence[Any], places: Floats) -> Iterator[Row]:
    neighbourhoods = defaultdict(list)
    for place in places[~np.isnan(places[:, 0])]:
        neighbourhoods[tuple(place[:2] // NEIGHBOURHOOD)].append(place)
    in_range = _c.cell.between(sa.bindparam("low"), sa.bindparam("high"))
    statement = sa.select(*columns).where(_c.collection == collection, _c.standing == sa.true(), in_range)
    for together in map(np.array, neighbourhoods.values()):
        shape = shape_of(np.hstack([together[:, :2].min(axis=0), together[:, 2:].max(axis=0)]))
        around = statement.where(overlaps(BUILDINGS, shape))
        for low, high in ranges(shape):
            yield from connection.execute(around, {"low": low, "high": high})


def _with_outlines(columns: Sequence[Any], rows: Sequence[Row]) -> GeoDataFrame:
    """The last of the columns is the geometry."""
    once = list({row.key: row for row in rows}.values())
    names = [column.name for column in columns[:-1]]
    table = pd.DataFrame([row[: len(names)] for row in once], columns=names).astype({"key": np.int64})
    return GeoDataFrame(table, geometry=geometries(once), crs=LONLAT)
