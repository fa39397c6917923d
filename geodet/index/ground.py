"""Which of a collection's buildings the catalog's ground surveys show.

It is worked out when it is asked for, and kept until a survey, a run or a building comes or goes.
"""

import threading
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd
import shapely
import sqlalchemy as sa
from cachetools import LRUCache

from geodet.index.buildings import layer
from geodet.index.nearby import standing_near
from geodet.index.tables import FOLDERS, LAYERS
from geodet.publish.damage import DAMAGE
from geodet.publish.folder import RunFolder
from geodet.survey import ties

CACHED_SURVEYS = 20_000
CACHED_COLLECTIONS = 16


@dataclass(frozen=True)
class Ground:
    files: pd.DataFrame
    """The columns of `ties.COLUMNS`, with `building_id`, and `by_position` if only its camera tells whose it is."""
    buildings: pd.DataFrame
    """By `building_id`, for those that have a file: `ground_level`, `photos`, `lon` and `lat`."""

    def files_of(self, building_id: str) -> pd.DataFrame:
        return self.files[self.files["building_id"] == building_id]


_known: LRUCache[tuple[Path, str], tuple[Hashable, Ground]] = LRUCache(CACHED_COLLECTIONS)
_lock = threading.Lock()


def ground(connection: sa.Connection, out: Path, collection: str) -> Ground:
    """`out` is the folder that the index is of."""
    folders = sa.select(FOLDERS.c.collection, FOLDERS.c.id, FOLDERS.c.stamp).order_by(FOLDERS.c.key)
    is_overhead = FOLDERS.c.key.in_(sa.select(LAYERS.c.key))
    surveys = tuple(map(tuple, connection.execute(folders.where(~is_overhead))))
    runs = tuple(map(tuple, connection.execute(folders.where(is_overhead, FOLDERS.c.collection == collection))))
    # Of all reviews, only one that adds a building or takes it back has a bearing here.
    state = (surveys, runs, sum(layer(connection, collection).counts.values()))
    with _lock:
        known = _known.get((out, collection))
        if known is None or known[0] != state:
            rows = [row for home, run_id, stamp in surveys for row in _rows(out / home / run_id, stamp)]
            known = _known[out, collection] = (state, _attached(connection, collection, rows))
    return known[1]


@lru_cache(CACHED_SURVEYS)
def _rows(folder: Path, stamp: str) -> list[dict[str, Any]]:
    try:
        return ties.tie_rows(RunFolder(folder))
    except DAMAGE:
        return []


def _attached(connection: sa.Connection, collection: str, rows: list[dict[str, Any]]) -> Ground:
    tied = ties.as_ties(rows)
    boxes = ties.reach(tied[tied.geometry.notna()])
    near = standing_near(connection, collection, boxes, tied["building"].unique().tolist())
    ids = ties.attach(tied, near)
    has_outline = shapely.get_dimensions(tied.geometry.to_numpy()) == 2
    by_position = ~has_outline & (tied["building"] != ids)
    files = pd.DataFrame(tied.drop(columns="geometry")).assign(building_id=ids, by_position=by_position)

    buildings = ties.levels_of(tied, ids)
    outlines = near.drop_duplicates("building_id").set_index("building_id").geometry.reindex(buildings.index)
    points = shapely.point_on_surface(outlines.to_numpy())
    return Ground(files[ids.notna()], buildings.assign(lon=shapely.get_x(points), lat=shapely.get_y(points)))
