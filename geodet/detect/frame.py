"""A scene's frame: one grid of the model's pixels, north-up, in which all its tiles lie."""

import numpy as np
import shapely

from geodet.boxes import Floats
from geodet.imagery.grid import Grid, Tile
from geodet.imagery.placement import to_lonlat
from geodet.imagery.scene import to_map
from geodet.lonlat import near_meridian

# In pixels. Long edges are cut into steps of this, since they bend on the way to longitude and latitude.
EDGE_STEP = 2048


class Frame:
    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        west, _, east, _ = grid.scene.footprint.bounds
        self.meridian = (west + east) / 2
        """As in the scene's footprint, longitudes around this run on past 180 degrees."""
        self._to_map = grid.transform
        self._from_map = ~self._to_map

    def window(self, tile: Tile) -> Floats:
        """A tile's left, top, right and bottom."""
        return np.tile(tile.offset, 2) + np.array([0, 0, tile.width, tile.height])

    def from_map(self, shape: shapely.Geometry) -> shapely.Geometry:
        return to_map(shape, self._from_map)

    def lonlat(self, xy: Floats) -> Floats:
        """Carry (..., 2) points to longitude and latitude."""
        x, y = self._to_map @ (xy[..., 0], xy[..., 1])  # type: ignore[operator]
        return near_meridian(np.stack(to_lonlat(self.grid.scene.crs).transform(x, y), axis=-1), self.meridian)

    def shapes_in_lonlat(self, shapes: list[shapely.Geometry]) -> list[shapely.Geometry]:
        carried = shapely.transform(shapely.segmentize(shapes, EDGE_STEP), self.lonlat)
        return list(shapely.make_valid(carried, method="structure", keep_collapsed=False))
