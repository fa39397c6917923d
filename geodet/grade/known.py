"""The buildings that are known before the after imagery is looked at: footprints, and those in the before imagery."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import shapely

from geodet.boxes import Floats, Integers
from geodet.grade.buildings import NONE, Buildings
from geodet.grade.offset import FAR_M, NEAR_M
from geodet.lonlat import Plane, conform, metres_per_degree

MOST_SHIFT_M = FAR_M + NEAR_M
"""A building this near to a scene may turn out to lie on it, once it has been moved."""


def surroundings(footprint: shapely.Geometry, metres: float) -> shapely.Geometry:
    """A scene's lon/lat footprint with a margin. Like the footprint, it may run on past 180 degrees."""
    plane = Plane.around(footprint.bounds)
    grown = shapely.transform(footprint, plane.metres).buffer(metres, join_style="mitre")
    return shapely.transform(grown, lambda xy: (plane.lon, plane.lat) + xy / metres_per_degree(plane.lat))


def beside(footprint: shapely.Geometry) -> shapely.Geometry:
    """The ground on and beside a scene, cut at 180 degrees."""
    return conform(np.array([surroundings(footprint, MOST_SHIFT_M)]))[0]


class Nearby(Protocol):
    def near(self, footprint: shapely.Geometry) -> Buildings:
        """A copy of the buildings on or beside a scene, in their own order."""


class Register:
    """Buildings that can be looked up by place."""

    def __init__(self, buildings: Buildings) -> None:
        self.buildings = buildings
        self._tree = shapely.STRtree(buildings["outline"])

    def near(self, footprint: shapely.Geometry) -> Buildings:
        _, rows = self._tree.query(shapely.get_parts(beside(footprint)), "intersects")
        return self.buildings[np.unique(rows)]


class Pictured:
    """The ground that some scenes show. Of several that show a place, the last is preferred."""

    def __init__(self, grounds: Sequence[shapely.Geometry]) -> None:
        self._grounds = conform(np.array(grounds, object))
        self._tree = shapely.STRtree(self._grounds)
        shapely.prepare(self._grounds)

    def scene_at(self, lonlat: Floats) -> Integers:
        """For each point, the number of the scene that shows it, or NONE."""
        scene = np.full(len(lonlat), NONE)
        if not len(lonlat):
            return scene
        lon = (lonlat[:, 0] + 180) % 360 - 180
        lat = lonlat[:, 1]
        for number in np.sort(self._tree.query(shapely.box(lon.min(), lat.min(), lon.max(), lat.max()))).tolist():
            scene[shapely.intersects_xy(self._grounds[number], lon, lat)] = number
        return scene


@dataclass(frozen=True)
class Before:
    buildings: Register
    ground: Pictured
    thresholds: Floats
    """For each of the detector's classes, the score from which a box is more than a candidate."""


@dataclass(frozen=True)
class Known:
    footprints: Nearby | None = None
    before: Before | None = None
