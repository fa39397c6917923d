"""Where a building is, and its outline in metres around that."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely

from geodet.lonlat import Plane, extent

CENTIMETRES = 2


@dataclass(frozen=True)
class Place:
    """The middle of a building's bounds, and their longer side."""

    lon: float
    lat: float
    size_m: float

    @classmethod
    def of(cls, outline: shapely.Geometry) -> Self:
        bounds = extent(np.array([outline]))
        assert bounds
        plane = Plane.around(bounds)
        sides = np.ptp(plane.metres(np.reshape(bounds, (2, 2))), axis=0)
        return cls(plane.lon, plane.lat, float(sides.max()))

    def rings_m(self, outline: shapely.Geometry) -> list[list[list[float]]]:
        """East and north of the place."""
        rings = shapely.get_rings(shapely.get_parts(outline))
        plane = Plane(self.lon, self.lat)
        return [plane.metres(shapely.get_coordinates(ring)).round(CENTIMETRES).tolist() for ring in rings]
