"""Geometry in longitude and latitude: the rules of RFC 7946, and a plane in metres for measuring and drawing."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.affinity import translate

from geodet.boxes import Floats

Bounds = tuple[float, float, float, float]
"""West, south, east, north in degrees. Across 180 degrees, west > east."""
Shapes = NDArray[Any]
"""An array of shapely geometries; an entry may be None."""

DECIMALS = 8
"""About a millimetre."""
WORLD = (-180, -90, 180, 90)
_WORLD = shapely.box(*WORLD)


def conform(shapes: Shapes) -> Shapes:
    """Flat, rounded shapes with counter-clockwise outer rings, cut at 180 degrees."""
    shapes = shapely.transform(shapes, lambda xy: xy.round(DECIMALS))
    west, _, east, _ = shapely.bounds(shapes).T
    for index in np.flatnonzero((east - west > 180) | (east > 180) | (west < -180)):
        shapes[index] = _cut(shapes[index])
    return shapely.orient_polygons(shapes)


def _cut(shape: shapely.Geometry) -> shapely.Geometry:
    """Take each edge the short way round the world, and bring what passes 180 degrees back from the other side."""
    pieces = []
    for part in shapely.get_parts(shape):
        unbroken = shapely.transform(
            part, lambda x, y: (np.unwrap(x, period=360).round(DECIMALS), y), interleaved=False
        )
        unbroken = shapely.make_valid(unbroken, method="structure")
        pieces += [shapely.intersection(translate(unbroken, turn), _WORLD) for turn in (-360, 0, 360)]
    parts = shapely.transform(shapely.get_parts(pieces), lambda xy: xy.round(DECIMALS))
    kept = parts[(shapely.get_dimensions(parts) == shapely.get_dimensions(shape)) & ~shapely.is_empty(parts)]
    return shapely.union_all(shapely.make_valid(kept)) if len(kept) else shape


def near_meridian(lonlat: Floats, meridian: Floats | float) -> Floats:
    """Write each longitude within 180 degrees of `meridian`."""
    return lonlat - np.round((lonlat[..., :1] - meridian) / 360) * (360, 0)


def span(boxes: Floats) -> Bounds | None:
    """The narrowest bounds around (n, 4) bounds, which leave out the widest gap in longitude."""
    boxes = boxes[~np.isnan(boxes[:, 0])]
    if not len(boxes):
        return None
    west, south, east, north = boxes[boxes[:, 0].argsort()].T
    east = np.where(east < west, east + 360, east)
    reach = np.maximum.accumulate(np.maximum(east, east.max() - 360))
    gaps = np.append(west[1:], west[0] + 360) - reach
    last = gaps.argmax()
    if gaps[last] <= 0:
        return -180, float(south.min()), 180, float(north.max())
    start = float(west[(last + 1) % len(west)])
    end = float(reach[last])
    if end > 180:
        end -= 360
    return start, float(south.min()), round(end, DECIMALS), float(north.max())


def extent(shapes: Shapes) -> Bounds | None:
    """The bounds of shapes that conform; none if there is no geometry."""
    return span(shapely.bounds(shapely.get_parts(shapes)))


def box_shape(bounds: Bounds) -> shapely.Geometry:
    """The shape of bounds: two boxes where they cross 180 degrees, and a point or a line where they have no area."""
    west, south, east, north = bounds
    spans = [(west, east)] if west <= east else [(west, 180), (-180, east)]
    return shapely.union_all([shapely.box(left, south, right, north).convex_hull for left, right in spans])


def middles(bounds: Floats) -> Floats:
    """(n, 2): the middle of each of the (n, 4) bounds of shapes. That of a shape cut at 180 degrees lies on the cut."""
    west, south, east, north = bounds.T
    cut_at_180 = east - west > 180
    return np.column_stack([np.where(cut_at_180, east, (west + east) / 2), (south + north) / 2])


def metres_per_degree(latitude: Floats | float) -> Floats:
    """(..., 2): the lengths of a degree of longitude and of latitude on the WGS 84 ellipsoid."""
    phi = np.radians(latitude)
    return np.stack([111412.84 * np.cos(phi) - 93.5 * np.cos(3 * phi), 111132.92 - 559.82 * np.cos(2 * phi)], axis=-1)


def area_km2(shapes: Shapes) -> float:
    parts = shapely.get_parts(shapes)
    latitude = shapely.bounds(parts)[:, 1::2].mean(axis=1)
    return float(np.nansum(shapely.area(parts) * metres_per_degree(latitude).prod(axis=1)) / 1e6)


@dataclass(frozen=True)
class Plane:
    """Metres east and north of a point, with no break at 180 degrees. True to 1% within 100 km of it."""

    lon: float
    lat: float

    @classmethod
    def around(cls, bounds: Bounds) -> Self:
        west, south, east, north = bounds
        return cls(west + (east - west) % 360 / 2, (south + north) / 2)

    @cached_property
    def _metres_per_degree(self) -> Floats:
        return metres_per_degree(self.lat)

    def metres(self, lonlat: Floats) -> Floats:
        return ((lonlat - (self.lon, self.lat) + 180) % 360 - 180) * self._metres_per_degree

    def degrees(self, xy: Floats) -> Floats:
        return (xy / self._metres_per_degree + (self.lon, self.lat) + 180) % 360 - 180

    def project(self, shapes: Shapes) -> Shapes:
        return shapely.transform(shapes, self.metres)

    def boxes(self, shapes: Shapes) -> Floats:
        """(n, 4): the bounds of each shape in metres. Only those that span 180 degrees need projecting."""
        bounds = shapely.bounds(shapes)
        boxes = self.metres(bounds.reshape(-1, 2)).reshape(-1, 4)
        split = bounds[:, 2] - bounds[:, 0] > 180
        boxes[split] = shapely.bounds(self.project(shapes[split]))
        return boxes
