"""The layer of a collection: the buildings that stand, as GeoJSON features or as tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import shapely
import sqlalchemy as sa
from geopandas import GeoDataFrame
from pydantic_core import from_json

from geodet.classes import Classes
from geodet.errors import NotFoundError
from geodet.index.selection import Order, Query, Row, Selection, geometries
from geodet.index.spatial import EVERYWHERE, ranges
from geodet.index.tables import BUILDINGS, COLLECTIONS
from geodet.publish.stac import Json
from geodet.query.fields import Fields, Kinds
from geodet.vectors.columns import free_names
from geodet.vectors.read import LONLAT

OWN_COLUMNS: Kinds = {
    "class": "string",
    "found_in": "string",
    "score": "number",
    "datetime": "time",
    "geometry": "geometry",
}
DTYPES = {"string": "string", "integer": "Int64", "number": "float64", "boolean": "boolean"}
FEATURE = [BUILDINGS.c.feature, BUILDINGS.c.geometry, sa.cast(BUILDINGS.c.properties, sa.Text).label("properties")]
REMOVED = (BUILDINGS.c.standing == sa.false()) & BUILDINGS.c.removal.is_not(None)


def _in_place_order(
    collection: str, columns: Sequence[Any], shapes: Sequence[shapely.Geometry], *conditions: sa.ColumnElement[bool]
) -> Selection:
    """A collection's rows that touch the shapes, in the order of the spatial index."""
    c = BUILDINGS.c
    statement = sa.select(*columns).where(c.collection == collection, *conditions)
    cells = ranges(shapes[0]) if shapes else []
    return Selection(BUILDINGS, statement, [Order(c.cell), Order(c.key)], shapes, cells or [EVERYWHERE])


@dataclass(frozen=True)
class LiveLayer:
    id: str
    extent: Json
    kinds: Kinds
    meanings: list[Json]
    """Of its classes, as `Classes.to_json` gives them."""
    counts: dict[str, int]
    """The buildings of each class."""
    unmatched: dict[str, int]
    """The detections of each class that no building accounts for. They are in the layer, but not in `counts`."""
    damage_removed: int

    @property
    def classes(self) -> Classes:
        return Classes.from_json(self.meanings)

    @property
    def size(self) -> int:
        return sum(self.counts.values()) + sum(self.unmatched.values())

    @property
    def fields(self) -> Fields:
        return Fields(BUILDINGS, OWN_COLUMNS, self.kinds, self.classes.names)

    def select(self, connection: sa.Connection, query: Query) -> Selection:
        return self._matching(connection, query, FEATURE, BUILDINGS.c.standing == sa.true())

    def select_removed(self, connection: sa.Connection, query: Query) -> Selection:
        """The sightings of damage that gave way to a milder one."""
        return self._matching(connection, query, [*FEATURE, BUILDINGS.c.removal], REMOVED)

    def _matching(
        self, connection: sa.Connection, query: Query, columns: Sequence[Any], kept: sa.ColumnElement[bool]
    ) -> Selection:
        shapes, condition = query.compile(connection, self.fields)
        captured = BUILDINGS.c.datetime  # in OGC API Features, what has no time matches every time
        during = [captured.between(*query.period) | captured.is_(None)] if query.period else []
        return _in_place_order(self.id, columns, shapes, kept, condition, *during)

    def feature(self, connection: sa.Connection, name: str) -> Json:
        # Rows are sifted here, since SQLite would otherwise walk the collection's index and not the id's.
        named = sa.select(*FEATURE, BUILDINGS.c.collection, BUILDINGS.c.standing).where(BUILDINGS.c.feature == name)
        rows = [row for row in connection.execute(named) if row.collection == self.id and row.standing]
        if not rows:
            raise NotFoundError(name, f"is not a building of {self.id}", "A later picture may have replaced it")
        return self.features(rows)[0]

    def features(self, rows: Sequence[Row]) -> list[Json]:
        """Each has every property of the layer, since a GIS takes its columns from the first few."""
        blank = dict.fromkeys(self.kinds)
        outlines = from_json(f"[{','.join(text or 'null' for text in shapely.to_geojson(geometries(rows)))}]")
        return [
            {"type": "Feature", "id": row.feature, "geometry": outline, "properties": blank | properties}
            for row, outline, properties in zip(rows, outlines, _properties(rows), strict=True)
        ]

    def removals(self, rows: Sequence[Row]) -> list[Json]:
        """As `features`, with why each was removed."""
        features = self.features(rows)
        for feature, row in zip(features, rows, strict=True):
            feature["properties"] |= from_json(row.removal)
        return features

    def pieces(self, connection: sa.Connection, query: Query) -> Iterator[GeoDataFrame]:
        """What `write_features` takes: an empty table that fixes the columns, then the buildings."""
        yield self._table([])
        yield from map(self._table, self.select(connection, query).batches(connection))

    def _table(self, rows: Sequence[Row]) -> GeoDataFrame:
        table = pd.DataFrame(_properties(rows), columns=list(self.kinds), dtype=object)
        table = table.astype({name: DTYPES[kind] for name, kind in self.kinds.items()})
        table["datetime"] = pd.to_datetime(table["datetime"], utc=True, format="ISO8601").dt.as_unit("ms")
        # Two runs may spell a column in different case, which a GeoPackage cannot hold.
        table = table.set_axis(free_names(list(self.kinds), ()), axis=1)
        return GeoDataFrame(table, geometry=geometries(rows), crs=LONLAT)


def layers(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[LiveLayer]:
    """A layer for each collection that has an overhead run."""
    c = COLLECTIONS.c
    rows = connection.execute(sa.select(c.id, c.layer).where(c.layer.is_not(None), *conditions).order_by(c.id))
    return [LiveLayer(row.id, **row.layer) for row in rows]


def layer(connection: sa.Connection, collection: str) -> LiveLayer:
    if not (found := layers(connection, COLLECTIONS.c.id == collection)):
        raise NotFoundError(collection, "is not a collection with buildings", "Check its name")
    return found[0]


def _properties(rows: Sequence[Row]) -> list[Json]:
    return from_json(f"[{','.join(row.properties for row in rows)}]")
