"""The layer of a collection: the buildings that stand, as GeoJSON features or as tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import pandas as pd
import shapely
import sqlalchemy as sa
from geopandas import GeoDataFrame
from pydantic_core import from_json, to_jsonable_python

from geodet.classes import Classes
from geodet.errors import NotFoundError
from geodet.event.columns import FINAL
from geodet.index import zoning
from geodet.index.selection import Order, Query, Row, Selection, geometries
from geodet.index.spatial import EVERYWHERE, ranges
from geodet.index.tables import BUILDINGS, COLLECTIONS
from geodet.publish.fields import UNMATCHED
from geodet.publish.stac import Json
from geodet.query.fields import Fields, Kinds, arrow_kind
from geodet.vectors.columns import free_names
from geodet.vectors.read import LONLAT

TIMES = ("datetime", "reviewed_at")
FINAL_COLUMNS: Kinds = {"class": "string", "found_in": "string", "score": "number"}
FINAL_COLUMNS |= {name: arrow_kind(kind) for name, kind in FINAL.items()}
OWN_COLUMNS: Kinds = {**FINAL_COLUMNS, "datetime": "time", "reviewed_at": "time", "geometry": "geometry"}
DTYPES = {"string": "string", "integer": "Int64", "number": "float64", "boolean": "boolean"}
FEATURE = [
    *(BUILDINGS.c[name] for name in FINAL_COLUMNS),
    *(BUILDINGS.c.feature, BUILDINGS.c.geometry),
    *(sa.cast(BUILDINGS.c[name], sa.Text).label(name) for name in ("properties", "lesson_properties")),
]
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
    run_meanings: list[Json]
    """Of its runs' classes, as `Classes.to_json` gives them."""
    meanings: list[Json]
    """The same, with any other class that a building has."""
    counts: dict[str, int]
    """The buildings of each class."""
    unmatched: dict[str, int]
    """The detections of each class that no building accounts for. They are in the layer, but not in `counts`."""
    damage_removed: int
    reviewed: int
    conflicts: int
    revision: str
    """Changes whenever the layer does."""

    @property
    def classes(self) -> Classes:
        return Classes.from_json(self.meanings)

    @property
    def grades(self) -> list[str]:
        """The classes that a person may give, from the mildest."""
        return Classes.from_json(self.run_meanings).grades

    @property
    def size(self) -> int:
        return sum(self.counts.values()) + sum(self.unmatched.values())

    @property
    def fields(self) -> Fields:
        return Fields(BUILDINGS, OWN_COLUMNS, self.kinds, self.classes.names, BUILDINGS.c.lesson_properties)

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

    def zone_table(self, connection: sa.Connection) -> GeoDataFrame | None:
        return zoning.table_of(connection, self.id, list(self.counts))

    def feature(self, connection: sa.Connection, name: str) -> Json:
        return self.features([self._named(connection, name)])[0]

    def building(self, connection: sa.Connection, name: str) -> GeoDataFrame:
        """A table of one row, with the `review_id` of the review that holds."""
        row = self._named(connection, name)
        (properties,) = _properties([row])
        columns = {name: [properties.get(name)] for name in self.kinds} | {"review_id": [row.review_id]}
        return GeoDataFrame(_with_times(pd.DataFrame(columns)), geometry=geometries([row]), crs=LONLAT)

    def _named(self, connection: sa.Connection, name: str) -> Row:
        c = BUILDINGS.c
        # Rows are sifted here, since SQLite would otherwise walk the collection's index and not the id's.
        named = sa.select(*FEATURE, c.review_id, c.collection, c.standing).where(c.feature == name)
        rows = [row for row in connection.execute(named) if row.collection == self.id and row.standing]
        if not rows:
            raise NotFoundError(name, f"is not a building of {self.id}", "A later picture may have replaced it")
        return min(rows, key=lambda row: row.found_in == UNMATCHED)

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
        table = _with_times(table.astype({name: DTYPES[kind] for name, kind in self.kinds.items()}))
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
    """Those that each run gave, with the final ones in their place."""
    found = from_json(f"[{','.join(row.properties for row in rows)}]")
    for properties, row in zip(found, rows, strict=True):
        properties.update(zip(FINAL_COLUMNS, row, strict=False))
        if row.lesson_properties:
            properties.update(from_json(row.lesson_properties))
        if properties["reviewed_at"] is not None:
            properties["reviewed_at"] = to_jsonable_python(datetime.fromtimestamp(properties["reviewed_at"], UTC))
    return found


def _with_times(table: pd.DataFrame) -> pd.DataFrame:
    for name in TIMES:
        table[name] = pd.to_datetime(table[name], utc=True, format="ISO8601").dt.as_unit("ms")
    return table
