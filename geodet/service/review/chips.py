"""Cuts the ground around a building from a scene, in the scene's own pixels. The page turns them north-up."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from affine import Affine
from cachetools import LRUCache

from geodet.boxes import Floats, Pixels
from geodet.imagery.colour import Mask
from geodet.imagery.placement import to_lonlat
from geodet.imagery.read import Picture, read_window
from geodet.imagery.scene import Scene
from geodet.lonlat import Plane, near_meridian
from geodet.service.review.documents import MOST_WIDTH_M
from geodet.service.review.places import Place

MOST_SIDE = 1280
"""In pixels. A wider chip is reduced by a whole number."""
USUAL_SIDE = 560
"""In scene pixels: room for the first view of a building, and for its surroundings."""
USUAL_M = 140
USUAL_SIZES = 9
"""The usual chip is also at least that wide, and this many times as wide as its building."""
BAND_PIXELS = 20 << 20
"""Of a sequential scene, read at once. More would take longer than a look at one building does."""
CACHE_BYTES = 256 << 20
STRAY_BLACK = 0.002
"""The share of a chip that deep shadows may make black."""


@dataclass(frozen=True)
class Chip:
    pixels: Pixels
    """Black where there is no imagery."""
    to_metres: Affine
    """From these pixels to metres east and north of the place."""
    width_m: float
    reduction: int

    @property
    def has_gaps(self) -> bool:
        return bool(_is_black(self.pixels).mean() > STRAY_BLACK)

    def shows(self, size_m: float) -> bool:
        """Whether there is any imagery where a building of this size lies."""
        corners = np.array([~self.to_metres @ (x * size_m / 2, y * size_m / 2) for x in (-1, 1) for y in (-1, 1)])
        left, top = corners.min(axis=0).clip(0).astype(int)
        right, bottom = corners.max(axis=0).clip(0).astype(int) + 1
        return bool(self.pixels[top:bottom, left:right].any())

    def filled_from(self, other: "Chip") -> "Chip":
        """With another scene's chip of the same place wherever this one is black."""
        height, width = self.pixels.shape[:2]
        to_centres = Affine.translation(-0.5, -0.5)  # OpenCV counts from the middle of a pixel.
        to_ours = to_centres @ ~self.to_metres @ other.to_metres @ ~to_centres
        theirs = cv2.warpAffine(other.pixels, np.reshape(to_ours[:6], (2, 3)), (width, height), flags=cv2.INTER_NEAREST)
        return replace(self, pixels=np.where(_is_black(self.pixels)[..., None], theirs, self.pixels))


def _is_black(pixels: Pixels) -> Mask:
    return np.asarray(cv2.inRange(pixels, np.zeros(3), np.zeros(3)) > 0)


_Key = tuple[str, Place, float]
_cache = LRUCache[_Key, Chip](CACHE_BYTES, lambda chip: chip.pixels.nbytes)
_guard = threading.Lock()
_reading = defaultdict[str, threading.Lock](threading.Lock)


def cut_chip(scene: Scene, place: Place, width_m: float) -> Chip:
    key = (scene.fingerprint, place, width_m)
    return _recalled(key) or _cut_together(scene, [(place, width_m)])[0]


def cut_usual_chip(scene: Scene, place: Place, upcoming: Callable[[], Sequence[Place]]) -> Chip:
    """Any read of a JPEG or PNG file decodes all the rows above it, so the `upcoming` places in its rows are cut too.

    A striped TIFF gains nothing by that, and a band of it takes long enough to keep the reviewer waiting.
    """
    width_m = _usual_width_m(scene, place)
    if not scene.storage.sequential or scene.width <= MOST_SIDE:
        return cut_chip(scene, place, width_m)
    with _guard:
        reading = _reading[scene.fingerprint]
    with reading:  # The read that is under way may bring this chip.
        chip = _recalled((scene.fingerprint, place, width_m))
        return chip or _cut_together(scene, [(place, width_m), *_in_same_band(scene, place, upcoming())])[0]


def _usual_width_m(scene: Scene, place: Place) -> float:
    return min(max(USUAL_SIDE * max(scene.metres), USUAL_M, USUAL_SIZES * place.size_m), MOST_WIDTH_M)


def _recalled(key: _Key) -> Chip | None:
    with _guard:
        return _cache.get(key)


def _in_same_band(scene: Scene, place: Place, others: Sequence[Place]) -> list[tuple[Place, float]]:
    """Those that are not cut yet, each with its width."""
    reduction = _reduction(scene, _usual_width_m(scene, place))
    band_rows = BAND_PIXELS * reduction**2 / scene.width
    band = _in_scene(scene, place)[1] // band_rows
    found = []
    for other in others:
        width_m = _usual_width_m(scene, other)
        column, row = _in_scene(scene, other)
        is_in_band = 0 <= column < scene.width and 0 <= row < scene.height and row // band_rows == band
        is_alike = other != place and _reduction(scene, width_m) == reduction
        if is_in_band and is_alike and not _recalled((scene.fingerprint, other, width_m)):
            found.append((other, width_m))
    return found


def _cut_together(scene: Scene, wanted: Sequence[tuple[Place, float]]) -> list[Chip]:
    """From one read. They must all need the same reduction."""
    reduction = _reduction(scene, wanted[0][1])
    middles = np.array([_in_scene(scene, place) for place, _ in wanted])
    reaches = np.outer([width_m / 2 for _, width_m in wanted], 1 / np.array(scene.metres))
    picture = read_window(scene, (*(middles - reaches).min(axis=0), *(middles + reaches).max(axis=0)), reduction)
    chips = [_crop(scene, picture, place, width_m, reduction) for place, width_m in wanted]
    with _guard:
        for (place, width_m), chip in zip(wanted, chips, strict=True):
            _cache[scene.fingerprint, place, width_m] = chip
    return chips


def _crop(scene: Scene, picture: Picture, place: Place, width_m: float, reduction: int) -> Chip:
    """The whole square, also where it reaches past the scene's edge."""
    middle = np.array(~picture.transform @ scene.transform @ tuple(_in_scene(scene, place)))
    metres = np.array(scene.metres[::-1] if scene.transposed else scene.metres) * reduction
    size = np.maximum(1, (width_m / metres).round()).astype(int)
    start = (middle - size / 2).round().astype(int)

    picture_size = picture.pixels.shape[1::-1]
    left, top = start.clip(0, picture_size)
    right, bottom = (start + size).clip(0, picture_size)
    shown = picture.pixels[top:bottom, left:right]
    if picture.valid is not None:
        shown = shown * picture.valid[top:bottom, left:right, None]
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    if shown.size:
        pixels[top - start[1] : bottom - start[1], left - start[0] : right - start[0]] = shown
    to_crs = picture.transform @ Affine.translation(*start)
    return Chip(pixels, _to_metres(scene, to_crs, size, place), width_m, reduction)


def _to_metres(scene: Scene, to_crs: Affine, size: Floats, place: Place) -> Affine:
    """No projection bends within a chip, so three points fix it."""
    middle = size / 2
    points = middle + np.array([[0, 0], [1, 0], [0, 1]]) * middle
    lonlat = np.column_stack(to_lonlat(scene.crs).transform(*to_crs @ tuple(points.T)))
    centre, east_edge, south_edge = Plane(place.lon, place.lat).metres(lonlat)
    across = (east_edge - centre) / middle[0]
    down = (south_edge - centre) / middle[1]
    return Affine(across[0], down[0], centre[0], across[1], down[1], centre[1]) @ Affine.translation(*-middle)


def _reduction(scene: Scene, width_m: float) -> int:
    """A power of two, so that overviews can serve it."""
    side = width_m / min(scene.metres)
    return int(2 ** max(0, math.ceil(math.log2(side / MOST_SIDE))))


def _in_scene(scene: Scene, place: Place) -> Floats:
    """The column and row of a place, in scene pixels."""
    lon, lat = near_meridian(np.array([place.lon, place.lat]), scene.footprint.centroid.x)
    return np.array(~scene.transform @ to_lonlat(scene.crs).transform(lon, lat, direction="INVERSE"))
