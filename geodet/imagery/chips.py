"""Reads the ground around a group of buildings, and says which buildings are cheapest to read together."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from affine import Affine

from geodet.boxes import Floats, Integers, Pixels
from geodet.imagery.placement import to_lonlat
from geodet.imagery.read import read_window
from geodet.imagery.scene import Scene
from geodet.lonlat import Shapes, near_meridian

FINEST_M = 0.2
"""Imagery is reduced by the largest whole number that leaves it this fine, so it is read at 0.1 to 0.2 m at best."""
GROUP_SIDE = 3072
"""In reduced pixels. Larger groups decode fewer blocks twice, and hold more memory."""
SEQUENTIAL_GROWTH = 4
"""A JPEG or PNG is decoded from its top for every group, so its groups are this much larger."""
LEAST_ROWS = 256


@dataclass(frozen=True)
class Surroundings:
    """The ground around some buildings, north-up, and black where there is no imagery."""

    pixels: Pixels
    metres: Floats
    """The ground size of a pixel, across and down."""
    rings: list[Floats]
    """Each building's outline, (k, 2), in these pixels."""
    crs: str
    transform: Affine

    def lonlat(self, points: Floats) -> Floats:
        """Carry (..., 2) points from these pixels to longitude and latitude."""
        x, y = self.transform @ (points[..., 0], points[..., 1])  # type: ignore[operator]
        return np.stack(to_lonlat(self.crs).transform(x, y), axis=-1)


def group_nearby(scene: Scene, outlines: Shapes) -> list[Integers]:
    """The numbers of the outlines in each block of the scene, from its top down. Reading any part of a strip decodes
    its whole width."""
    if not len(outlines):
        return []
    reduction = _reduction(scene)
    corners = _scene_pixels(scene, shapely.get_coordinates(shapely.centroid(outlines)))
    # The ground around a group reaches past its edges. From the middle of a stored block, that decodes no further one.
    half_a_block = np.where(np.less(scene.storage.block[::-1], GROUP_SIDE), scene.storage.block[::-1], 0) / 2
    reduced = (corners.clip(0, (scene.width, scene.height)) - half_a_block).clip(0) / reduction
    block = (GROUP_SIDE, GROUP_SIDE)
    if scene.storage.block[1] >= scene.width > GROUP_SIDE * reduction:
        width = scene.width // reduction + 1
        pixels = GROUP_SIDE**2 * (SEQUENTIAL_GROWTH if scene.storage.sequential else 1)
        block = (width, max(LEAST_ROWS, pixels // width))
    column, row = (reduced // block).astype(int).T
    number = row * (column.max() + 1) + column
    order = np.lexsort((reduced[:, 1], number))
    return np.split(order, np.flatnonzero(np.diff(number[order])) + 1)


def read_surroundings(scene: Scene, outlines: Shapes, reach_m: Floats, finest_m: float = FINEST_M) -> Surroundings:
    """One picture that holds the ground within `reach_m` of the middle of each outline, in both directions."""
    lonlat, owner = shapely.get_coordinates(_outer_rings(outlines), return_index=True)
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    in_scene = _scene_pixels(scene, lonlat)
    middles = (np.minimum.reduceat(in_scene, starts) + np.maximum.reduceat(in_scene, starts)) / 2
    reach = reach_m[:, None] / scene.metres
    reduction = _reduction(scene, finest_m)
    picture = read_window(scene, (*(middles - reach).min(0), *(middles + reach).max(0)), reduction)

    pixels = picture.pixels
    if picture.valid is not None:
        cv2.subtract(pixels, pixels, pixels, mask=(~picture.valid).view(np.uint8))
    in_picture = np.column_stack(~picture.transform @ scene.transform @ tuple(in_scene.T))
    metres = np.array(scene.metres[::-1] if scene.transposed else scene.metres) * reduction
    return Surroundings(pixels, metres, np.split(in_picture, starts[1:]), scene.crs, picture.transform)


def _outer_rings(outlines: Shapes) -> Shapes:
    """A footprint in several parts is one building, so its ring goes round them all."""
    whole = np.array(outlines, object)
    several = shapely.get_type_id(whole) != shapely.GeometryType.POLYGON
    whole[several] = shapely.convex_hull(whole[several])
    rings = shapely.get_exterior_ring(whole)
    return np.where(shapely.is_missing(rings), whole, rings)


def _reduction(scene: Scene, finest_m: float = FINEST_M) -> int:
    return max(1, int(finest_m / max(scene.metres)))


def _scene_pixels(scene: Scene, lonlat: Floats) -> Floats:
    lon, lat = near_meridian(lonlat, scene.footprint.centroid.x).T
    x, y = to_lonlat(scene.crs).transform(lon, lat, direction="INVERSE")
    return np.column_stack(~scene.transform @ (x, y))
