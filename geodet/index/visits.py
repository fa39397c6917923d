"""Puts the visits of a run into the index, and takes them out again for the standing rule."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
import sqlalchemy as sa

from geodet.classes import Classes
from geodet.detect.sightings import rows_by_visit
from geodet.detect.visits import Visit, wholly_redone
from geodet.event.visits import Picture, RunVisits
from geodet.index.bulk import in_chunks
from geodet.index.selection import Row
from geodet.index.spatial import place
from geodet.index.tables import FOLDERS, RUN_SHIFT, VISITS
from geodet.lonlat import Bounds, Shapes, box_shape, extent, span
from geodet.publish.folder import RunFolder

_PLAIN_FIELDS = ("scene_id", "name", "captured", "sure", "whole", "made")


class StoredVisits:
    """Gives each sighting of a run the key of its visit, and learns how far each visit's sightings reach."""

    def __init__(self, run: RunFolder, first_key: int) -> None:
        self._of_run = RunVisits(run)
        self._first_key = first_key
        self._reach: dict[int, list[Bounds | None]] = defaultdict(list)
        for position, visit in enumerate(self._of_run.shown):
            self._reach[position].append(extent(np.array([visit.ground])))

    def are_replaced(self, connection: sa.Connection, collection: str) -> bool:
        """Whether runs that are in the index have done every scene again."""
        c = VISITS.c
        own = self._of_run.shown
        statement = sa.select(c.scene_id, c.whole, c.made, c.collection)
        chunks = in_chunks([visit.scene_id for visit in own if visit.scene_id])
        others = [row for ids in chunks for row in connection.execute(statement.where(c.scene_id.in_(ids)))]
        return all(wholly_redone(own, [row for row in others if row.collection == collection]))

    def take(self, scenes: pa.Array, shapes: Shapes) -> list[int]:
        positions = self._of_run.positions(scenes, shapely.bounds(shapes))
        for position, rows in rows_by_visit(positions).items():
            self._reach[int(position)].append(extent(shapes[rows]))
        return (self._first_key + positions).tolist()

    @property
    def place(self) -> shapely.Geometry | None:
        return _around([bounds for reach in self._reach.values() for bounds in reach])

    def columns(self) -> dict[str, list[Any]]:
        visits = [self._of_run.visits[position] for position in self._reach]
        return {
            "key": [self._first_key + position for position in self._reach],
            **{name: [getattr(visit, name) for visit in visits] for name in _PLAIN_FIELDS},
            "ground": [shapely.make_valid(visit.ground).wkb for visit in visits],
            "classes": [json.dumps(visit.classes.to_json()) for visit in visits],
            **place(np.array([_around(reach) for reach in self._reach.values()], object)),
        }


def _around(reach: Sequence[Bounds | None]) -> shapely.Geometry | None:
    bounds = span(np.array([box for box in reach if box], float).reshape(-1, 4))
    return box_shape(bounds) if bounds else None


def stored_visit(row: Row) -> Visit:
    plain = {name: getattr(row, name) for name in _PLAIN_FIELDS}
    return Visit(ground=shapely.from_wkb(row.ground), classes=Classes.from_json(row.classes), **plain)


def pictures_of(connection: sa.Connection, collection: str) -> list[Picture]:
    runs = sa.select(FOLDERS.c.key, FOLDERS.c.id).where(FOLDERS.c.collection == collection)
    run_ids = {row.key: row.id for row in connection.execute(runs)}
    rows = connection.execute(sa.select(VISITS).where(VISITS.c.collection == collection, VISITS.c.name != ""))
    return [Picture(run_ids[row.key >> RUN_SHIFT], stored_visit(row)) for row in rows]
