"""Which visit each sighting of a run belongs to, and which picture of a place is the latest."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from geodet.boxes import Floats, Integers
from geodet.detect.visits import Visit, wholly_redone
from geodet.lonlat import middles
from geodet.publish.folder import RunFolder


class Picture(NamedTuple):
    """A visit, with the run that made it."""

    run_id: str
    visit: Visit

    @property
    def captured(self) -> datetime | None:
        return None if self.visit.captured is None else datetime.fromtimestamp(self.visit.captured, UTC)


class RunVisits:
    """The footprints that no scene shows belong to a visit with no ground, one beside each scene.

    It has that scene's id, so that they go with the rest of its result when the scene is run again.
    """

    def __init__(self, run: RunFolder) -> None:
        self.shown = run.visits() or [Visit.nowhere(run.classes)]
        beside = [
            replace(Visit.nowhere(each.classes, each.made), scene_id=each.scene_id, whole=False) for each in self.shown
        ]
        self.visits = self.shown + beside

    def positions(self, scenes: pa.Array, bounds: Floats) -> Integers:
        """Each sighting's position in `visits`."""
        names = pa.array([visit.name for visit in self.shown], pa.string())
        found = pc.index_in(scenes.cast(pa.string()), names).fill_null(-1).to_numpy().astype(np.int64)
        unseen = np.flatnonzero(found < 0)
        found[unseen] = len(self.shown)
        drawn = unseen[~np.isnan(bounds[unseen, 0])]
        if len(drawn) and len(self.shown) > 1:
            grounds = shapely.STRtree(shapely.envelope([visit.ground for visit in self.shown]))
            located, scene = grounds.query_nearest(shapely.points(middles(bounds[drawn])), all_matches=False)
            found[drawn[located]] += scene
        return found


def current(pictures: Sequence[Picture]) -> list[Picture]:
    """Without the scenes that were wholly run again."""
    visits = [picture.visit for picture in pictures]
    return [picture for picture, again in zip(pictures, wholly_redone(visits, visits), strict=True) if not again]


def assessed_ground(pictures: Iterable[Picture]) -> shapely.Geometry:
    return shapely.union_all(shapely.make_valid([picture.visit.ground for picture in pictures], method="structure"))


def latest_over(pictures: Sequence[Picture], lonlat: Floats) -> list[Picture | None]:
    """The latest picture that shows each point."""

    def age(picture: Picture) -> tuple[float, float, str]:
        visit = picture.visit
        return -np.inf if visit.captured is None else visit.captured, visit.made, visit.name

    oldest_first = sorted(pictures, key=age)
    points = shapely.STRtree(shapely.points(lonlat, handle_nan="skip"))
    grounds = np.array([picture.visit.ground for picture in oldest_first], object)
    picture, point = points.query(grounds, predicate="intersects")
    latest = np.full(len(lonlat), -1)
    np.maximum.at(latest, point, picture)
    return [oldest_first[position] if position >= 0 else None for position in latest.tolist()]
