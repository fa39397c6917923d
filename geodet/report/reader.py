"""Reads the pieces of imagery that a report shows, and leaves out those that would keep it waiting."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import shapely

from geodet.boxes import Floats, Pixels, corners
from geodet.errors import InputError
from geodet.imagery.placement import to_lonlat
from geodet.imagery.read import read_picture
from geodet.imagery.scene import Scene, to_map
from geodet.lonlat import Bounds, near_meridian
from geodet.report.canvas import Canvas, Patch

PATCH_CORNERS = [0, 1, 3]
"""Of a box's four corners: top left, top right and bottom left."""
MOST_BACKDROP_SCENES = 16
_LEAST_COLLAR = np.ones((7, 7), np.uint8)
"""Black that is narrower than this is shadow."""


class Reader:
    def __init__(self, megapixels: float) -> None:
        """It decodes about so many in all."""
        self._pixels_left = megapixels * 1e6

    def patch(self, scene: Scene, canvas: Canvas) -> Patch | None:
        """None if the scene is elsewhere, cannot be read, or would cost more than is left."""
        return next(self.backdrop([scene], canvas), None)

    def backdrop(self, scenes: Sequence[Scene], canvas: Canvas) -> Iterator[Patch]:
        """Of all the scenes on the canvas or of none, since a gap would pass for ground that was not seen."""
        footprints = np.array([scene.footprint for scene in scenes], object)
        near = [scene for scene, meets in zip(scenes, canvas.meets(footprints), strict=True) if meets]
        cost = sum(_decoded_pixels(scene, canvas) for scene in near)
        if len(near) > MOST_BACKDROP_SCENES or cost > self._pixels_left:
            return iter(())
        self._pixels_left -= cost
        return filter(None, (read_patch(scene, canvas) for scene in near))


def scene_area(scene: Scene, bounds: Bounds) -> shapely.Polygon:
    """The box in the scene's CRS that holds the lon/lat bounds."""
    lonlat = near_meridian(corners(np.array(bounds)), scene.footprint.centroid.x)
    x, y = to_lonlat(scene.crs).transform(lonlat[:, 0], lonlat[:, 1], direction="INVERSE")
    return shapely.box(x.min(), y.min(), x.max(), y.max())


def _window(scene: Scene, canvas: Canvas) -> Floats:
    """(2, 2): the first and the last corner of the canvas, in scene pixels."""
    window = to_map(scene_area(scene, canvas.bounds), ~scene.transform).bounds
    return np.nan_to_num(np.reshape(window, (2, 2))).clip(0, (scene.width, scene.height))


def _decoded_pixels(scene: Scene, canvas: Canvas) -> float:
    (left, top), (right, bottom) = _window(scene, canvas)
    if scene.storage.sequential:
        return scene.width * bottom
    is_striped = scene.storage.block[1] >= scene.width
    width = scene.width if is_striped else right - left
    scene_per_shown = canvas.metres_per_pixel / max(scene.metres)
    factor = max((factor for factor in scene.storage.overviews if factor <= scene_per_shown), default=1)
    return width * (bottom - top) / factor**2


def read_patch(scene: Scene, canvas: Canvas) -> Patch | None:
    """The part of a scene that lies on the canvas, at the canvas's scale."""
    start, stop = _window(scene, canvas)
    if (start == stop).any():
        return None
    size = math.ceil(((stop - start) * scene.metres).max() / canvas.metres_per_pixel)
    try:
        picture = read_picture(scene, scene_area(scene, canvas.bounds).bounds, size)
    except InputError:  # Perhaps only a run's workers can reach it.
        return None
    height, width = picture.pixels.shape[:2]
    columns, rows = corners(np.array([0, 0, width, height]))[PATCH_CORNERS].T
    lon, lat = to_lonlat(scene.crs).transform(*picture.transform @ (columns, rows))
    return Patch(_without_collar(picture.pixels), np.column_stack([lon, lat]))


def _without_collar(pixels: Pixels) -> Pixels:
    """A picture is black where its file has no imagery."""
    collar = cv2.morphologyEx(cv2.inRange(pixels, np.zeros(3), np.zeros(3)), cv2.MORPH_OPEN, _LEAST_COLLAR)
    return np.dstack([pixels, 255 - collar]).astype(np.uint8) if collar.any() else pixels
