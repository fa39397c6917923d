"""The ground that a reader is asked for."""

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray
from shapely.affinity import translate

from geodet.boxes import Floats
from geodet.lonlat import WORLD, Bounds

LONLAT = "EPSG:4326"
_WORLD = shapely.box(*WORLD)
_SLACK = 0.01
"""The share by which bounds grow in another CRS, where their edges bend."""


def is_lonlat(crs: pyproj.CRS) -> bool:
    return crs.equals(LONLAT, ignore_axis_order=True)


class Window:
    """Ground in longitude and latitude. Its longitudes, and those that it is compared with, may run on past 180."""

    def __init__(self, ground: shapely.Geometry) -> None:
        copies = [translate(ground, turn) for turn in (-360, 0, 360)]
        self._copy_bounds = shapely.bounds(copies)
        self._ground = shapely.union_all(copies)
        shapely.prepare(self._ground)

    def meets(self, boxes: Floats) -> NDArray[np.bool_]:
        """For (n, 4) bounds in longitude and latitude. Bounds that are NaN meet nothing."""
        west, south, east, north = boxes.T
        close = np.zeros(len(boxes), bool)
        for left, bottom, right, top in self._copy_bounds:
            close |= (west <= right) & (east >= left) & (south <= top) & (north >= bottom)
        close[close] = shapely.intersects(self._ground, shapely.envelope(_diagonals(boxes[close])))
        return close

    def may_meet(self, boxes: Floats, crs: pyproj.CRS) -> NDArray[np.bool_]:
        """For (n, 4) bounds in any CRS. Bounds that are NaN are unknown, and so may."""
        unknown = np.isnan(boxes).any(axis=1)
        if is_lonlat(crs):
            across_180 = boxes[:, 0] > boxes[:, 2]
            return self.meets(boxes) | across_180 | unknown
        bounds = self.bounds_in(crs)
        if bounds is None or crs.is_geographic:
            return np.ones(len(boxes), bool)
        overlaps = (boxes[:, :2] <= bounds[2:]) & (boxes[:, 2:] >= bounds[:2])
        return np.asarray(overlaps.all(axis=1) | unknown)

    def bounds_in(self, crs: pyproj.CRS) -> Bounds | None:
        """Bounds that surely hold the ground; none if the CRS cannot tell."""
        west, south, east, north = shapely.intersection(self._ground, _WORLD).bounds
        if east - west > 90 and not crs.is_geographic:  # Such as both sides of 180 degrees.
            return None
        to_crs = pyproj.Transformer.from_crs(LONLAT, crs, always_xy=True)
        try:
            left, bottom, right, top = to_crs.transform_bounds(west, south, east, north, errcheck=True)
        except pyproj.exceptions.ProjError:
            return None
        if not (np.isfinite([left, bottom, right, top]).all() and left <= right):
            return None
        slack = _SLACK * min(right - left, top - bottom)
        return left - slack, bottom - slack, right + slack, top + slack


def _diagonals(boxes: Floats) -> NDArray[np.object_]:
    return shapely.linestrings(boxes.reshape(-1, 2, 2))
