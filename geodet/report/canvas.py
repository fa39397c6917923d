"""A north-up picture of some ground, on which lon/lat patches and shapes are drawn."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from geodet.boxes import Floats, Pixels
from geodet.lonlat import Bounds, Plane, Shapes

BACKGROUND = "#dde1e6"
"""Where there is no imagery."""
_HATCH_PX = 9
_SHIFT = 4
"""OpenCV takes positions as integers with this many binary decimals."""


@dataclass(frozen=True)
class Patch:
    """A small picture of the ground. A fourth band, if any, is 0 where there is no imagery."""

    pixels: Pixels
    corners: Floats
    """(3, 2): lon/lat of the picture's top left, top right and bottom left corners."""


def rgb(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


class Canvas:
    def __init__(self, bounds: Bounds, long_side: int) -> None:
        west, south, east, north = bounds
        self.bounds = bounds
        self.plane = Plane.around(bounds)
        self._metres = self.plane.metres(np.array([[west, north], [east, south]]))
        size = np.abs(self._metres[1] - self._metres[0])
        self.metres_per_pixel = max(size.max(), 1) / long_side
        self.width, self.height = np.maximum(size / self.metres_per_pixel, 1).round().astype(int).tolist()

    @cached_property
    def pixels(self) -> Pixels:
        """They are made when first drawn on: a map of lines needs only `place`."""
        row = np.tile(np.array(rgb(BACKGROUND), np.uint8), (1, self.width, 1))
        return row.repeat(self.height, axis=0)

    def place(self, lonlat: Floats) -> Floats:
        """Pixel positions, measured from the picture's top left corner."""
        return (self.plane.metres(lonlat) - self._metres[0]) * (1, -1) / self.metres_per_pixel

    def meets(self, shapes: Shapes) -> NDArray[np.bool_]:
        """Which shapes have bounds that reach into the picture."""
        (left, top), (right, bottom) = self._metres
        west, south, east, north = self.plane.boxes(shapes).T
        return (west <= right) & (east >= left) & (south <= top) & (north >= bottom)

    def paste(self, patch: Patch) -> None:
        origin, right, down = self.place(patch.corners)
        corners = np.array([origin, right, down, right + down - origin])
        left, top = np.floor(corners.min(axis=0)).clip(0).astype(int)
        end_x, end_y = np.ceil(corners.max(axis=0)).clip(0).astype(int)
        window = self.pixels[top:end_y, left:end_x]
        if not window.size:
            return
        axes = np.column_stack([right - origin, down - origin]) / patch.pixels.shape[1::-1]
        # OpenCV measures from the centre of the first pixel, not from its corner.
        matrix = np.column_stack([axes, origin - (left, top) + axes.sum(axis=1) / 2 - 0.5])
        size = window.shape[1::-1]
        valid = patch.pixels[..., 3] if patch.pixels.shape[2] == 4 else np.ones(patch.pixels.shape[:2], np.uint8)
        colour = cv2.warpAffine(patch.pixels[..., :3], matrix, size, borderMode=cv2.BORDER_REPLICATE)
        cv2.copyTo(colour, cv2.warpAffine(valid, matrix, size, flags=cv2.INTER_NEAREST), window)

    def fill(self, shapes: Shapes, colour: str) -> None:
        cv2.fillPoly(self.pixels, self._rings(shapes), rgb(colour), shift=_SHIFT)

    def dots(self, lonlat: Floats, colour: str, side: int) -> None:
        corners = (self.place(lonlat) - (side - 1) / 2).astype(int)
        for step in np.ndindex(side, side):
            columns, rows = (corners + step).clip(0, (self.width - 1, self.height - 1)).T
            self.pixels[rows, columns] = rgb(colour)

    def hatch(self, shapes: Shapes, colour: str) -> None:
        if not len(shapes):
            return
        mask = np.zeros((self.height, self.width), np.uint8)
        rows, columns = cv2.fillPoly(mask, self._rings(shapes), 1, shift=_SHIFT).nonzero()
        striped = (rows + columns) % _HATCH_PX == 0
        self.pixels[rows[striped], columns[striped]] = rgb(colour)
        self.outline(shapes, colour)

    def outline(self, shapes: Shapes, colour: str, width: int = 1, smooth: bool = False) -> None:
        kind = cv2.LINE_AA if smooth else cv2.LINE_8
        cv2.polylines(self.pixels, self._rings(shapes), False, rgb(colour), width, kind, _SHIFT)

    def _rings(self, shapes: Shapes) -> list[NDArray[Any]]:
        if (shapely.get_num_coordinates(shapes) == 5).all():  # Plain boxes, which come by the million.
            return list(self._fixed(shapely.get_coordinates(shapes)).reshape(-1, 5, 2))
        lonlat, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(shapes)), return_index=True)
        return np.split(self._fixed(lonlat), np.flatnonzero(np.diff(ring)) + 1) if len(ring) else []

    def _fixed(self, lonlat: Floats) -> NDArray[np.int32]:
        return ((self.place(lonlat) - 0.5) * 2**_SHIFT).round().astype(np.int32)
