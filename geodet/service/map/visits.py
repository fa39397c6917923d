"""The scenes that a collection's runs assessed, read from the index once and kept until a run comes or goes."""

import hashlib
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import shapely
import sqlalchemy as sa
from cachetools import LRUCache, cached

from geodet.errors import NotFoundError
from geodet.index.tables import FOLDERS, LAYERS, RUN_SHIFT, VISITS
from geodet.lonlat import Bounds, Shapes, box_shape
from geodet.publish.folder import RunFolder

CACHED_COLLECTIONS = 8


@dataclass(frozen=True)
class MappedVisit:
    run: RunFolder
    name: str
    captured: float | None
    is_whole: bool


@dataclass(frozen=True)
class Visits:
    version: str
    """Changes when the runs do."""
    run_keys: dict[str, int]
    """The key in the index of each run, by its id."""
    visits: list[MappedVisit]
    """The latest capture first, and of those the latest run."""
    grounds: Shapes
    """What each of them assessed."""

    @property
    def runs(self) -> list[RunFolder]:
        return list(dict.fromkeys(visit.run for visit in self.visits))

    def require(self, run_id: str | None) -> int | None:
        """The key of a run that the user has chosen, if there is one."""
        if run_id is not None and run_id not in self.run_keys:
            raise NotFoundError(f"run {run_id}", "is not in this collection", "It may have been removed")
        return self.run_keys.get(run_id or "")

    def of_run(self, run_id: str | None) -> Self:
        if run_id is None:
            return self
        return self._taken([row for row, visit in enumerate(self.visits) if visit.run.path.name == run_id])

    def meeting(self, bounds: Bounds) -> Self:
        """Those whose ground has bounds that meet these."""
        return self._taken(np.flatnonzero(shapely.intersects(box_shape(bounds), _boxes(self.grounds))).tolist())

    def wider_than(self, degrees: float) -> Self:
        west, _, east, _ = shapely.bounds(self.grounds).T
        return self._taken(np.flatnonzero(east - west > degrees).tolist())

    def _taken(self, rows: list[int]) -> Self:
        return type(self)(self.version, self.run_keys, [self.visits[row] for row in rows], self.grounds[rows])


def _boxes(grounds: Shapes) -> Shapes:
    """Ground that is cut at 180 degrees stays as it is, since its bounds would span the world."""
    west, _, east, _ = shapely.bounds(grounds).T
    return np.where(east - west > 180, grounds, shapely.envelope(grounds))


def visits_of(connection: sa.Connection, out: Path, collection: str) -> Visits:
    overhead = sa.select(FOLDERS.c.id, FOLDERS.c.key, FOLDERS.c.stamp).join(LAYERS, LAYERS.c.key == FOLDERS.c.key)
    runs = connection.execute(overhead.where(LAYERS.c.collection == collection).order_by(FOLDERS.c.key)).all()
    version = hashlib.sha256(repr(runs).encode()).hexdigest()[:16]
    return _read(connection, out / collection, version, {run.id: run.key for run in runs})


@cached(LRUCache(CACHED_COLLECTIONS), lambda _, home, version, __: (home, version), condition=threading.Condition())
def _read(connection: sa.Connection, home: Path, version: str, run_keys: dict[str, int]) -> Visits:
    c = VISITS.c
    columns = sa.select(c.key, c.name, c.captured, c.whole, c.ground).where(c.collection == home.name, c.name != "")
    rows = connection.execute(columns.order_by(c.captured.desc().nulls_last(), c.made.desc(), c.key)).all()
    runs = {key: RunFolder(home / run_id) for run_id, key in run_keys.items()}
    visits = [MappedVisit(runs[row.key >> RUN_SHIFT], row.name, row.captured, row.whole) for row in rows]
    return Visits(version, run_keys, visits, shapely.from_wkb(np.array([row.ground for row in rows], object)))
