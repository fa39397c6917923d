"""Keeps a collection's zones, and the zone of each of its buildings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import shapely
import sqlalchemy as sa
from geopandas import GeoDataFrame

from geodet.boxes import Floats
from geodet.event.districts import zones_of
from geodet.event.visits import assessed_ground, current
from geodet.event.zones import area_share, is_off_footprints, polygons, zone_of, zone_table
from geodet.index import bulk
from geodet.index.selection import geometries
from geodet.index.tables import BUILDINGS, SIDES, ZONES, of_run
from geodet.index.tallies import totals
from geodet.index.visits import pictures_of
from geodet.lonlat import Shapes, middles
from geodet.publish.fields import UNMATCHED
from geodet.vectors.read import LONLAT

_ROWS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Zoning:
    zones: GeoDataFrame
    """`zone`, `footprints` and the outline. It is empty if the collection has none."""
    shapes: Shapes

    @classmethod
    def of_runs(cls, home: Path, run_ids: Sequence[str]) -> Self:
        zones = zones_of(home, run_ids)
        if zones is None:
            zones = GeoDataFrame({"zone": [], "footprints": []}, geometry=[], crs=LONLAT)
        return cls(zones, polygons(zones))

    @classmethod
    def stored(cls, connection: sa.Connection, collection: str) -> Self:
        zones = _stored(connection, collection)
        return cls(zones, polygons(zones))

    def names_at(self, bounds: Floats) -> list[str | None]:
        if not len(self.shapes):
            return [None] * len(bounds)
        return np.array([*self.zones["zone"], None], object)[zone_of(self.shapes, middles(bounds))].tolist()

    def divides_as(self, other: "Zoning") -> bool:
        ours, theirs = ((list(each.zones["zone"]), list(shapely.to_wkb(each.shapes))) for each in (self, other))
        return ours == theirs

    def store(self, connection: sa.Connection, collection: str) -> None:
        connection.execute(ZONES.delete().where(ZONES.c.collection == collection))
        if not len(self.shapes):
            return
        assessed = assessed_ground(current(pictures_of(connection, collection)))
        columns = {
            "collection": [collection] * len(self.shapes),
            "number": range(len(self.shapes)),
            "name": self.zones["zone"].tolist(),
            "footprints": [None if pd.isna(total) else int(total) for total in self.zones["footprints"]],
            "area_share": area_share(self.shapes, assessed).tolist(),
            "geometry": shapely.to_wkb(self.zones.geometry.to_numpy()).tolist(),
        }
        bulk.insert(connection, ZONES, columns)

    def put_on(self, connection: sa.Connection, run: int, *conditions: sa.ColumnElement[bool]) -> None:
        """Give a run's buildings their zones."""
        c = BUILDINGS.c
        statement = sa.select(c.key, c.zone, *(c[side] for side in SIDES)).where(of_run(BUILDINGS, run), *conditions)
        last = -1
        while rows := connection.execute(statement.where(c.key > last).order_by(c.key).limit(_ROWS_AT_ONCE)).all():
            names = self.names_at(np.array([row[2:] for row in rows], float))
            moved = {row[0]: name for row, name in zip(rows, names, strict=True) if name != row[1]}
            bulk.update(connection, BUILDINGS, list(moved), {"zone": list(moved.values())})
            last = rows[-1].key


def table_of(connection: sa.Connection, collection: str, classes: Sequence[str]) -> GeoDataFrame | None:
    zones = _stored(connection, collection)
    if zones.empty:
        return None
    row_of = {name: row for row, name in enumerate([*zones["zone"], None])}
    kinds = ["standing", "found_in", "zone", "class", "run"]
    tallies = [
        (row_of[each["zone"]], classes.index(each["class"]), each["found_in"], each["run"], each["number"])
        for each in totals(connection, collection, *kinds)
        if each["standing"] and each["found_in"] != UNMATCHED
    ]
    table = pd.DataFrame(tallies, columns=["row", "column", "found_in", "run", "number"])
    rows, columns, numbers = table[["row", "column", "number"]].to_numpy(np.int64).T
    counts = np.zeros((len(row_of), len(classes)), np.int64)
    np.add.at(counts, (rows, columns), numbers)
    is_off = is_off_footprints(table["found_in"], table["run"]).to_numpy(bool)
    off_footprints = np.bincount(rows[is_off], numbers[is_off], len(row_of)).astype(np.int64)
    of_area = zones.pop("area_share").to_numpy(float)
    return zone_table(zones, pd.DataFrame(counts, columns=list(classes)), off_footprints, of_area)


def _stored(connection: sa.Connection, collection: str) -> GeoDataFrame:
    rows = connection.execute(sa.select(ZONES).where(ZONES.c.collection == collection).order_by(ZONES.c.number)).all()
    columns = {
        "zone": [row.name for row in rows],
        "footprints": pd.array([row.footprints for row in rows], "Int64"),
        "area_share": [row.area_share for row in rows],
    }
    return GeoDataFrame(columns, geometry=geometries(rows), crs=LONLAT)
