"""Reads tiles, windows and pictures of a scene as north-up RGB.

Pixels are counted in four spaces:

- scene pixels: the file's own, at full resolution;
- stored pixels: those of the overview that is read, or the scene's if none is;
- reduced pixels: each the mean of a whole number of stored ones, still in the file's order;
- shown pixels: reduced pixels turned north-up, and resized for a tile or a picture.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.windows import Window

from geodet.boxes import Floats, Pixels
from geodet.imagery import uneven, validity
from geodet.imagery.colour import Mask, read_rgb
from geodet.imagery.gdal import open_raster
from geodet.imagery.grid import Task, Tile, choose_overview, north_up_transform
from geodet.imagery.restore import restore
from geodet.imagery.scene import Bounds, Scene, to_map
from geodet.imagery.strips import read_strips, read_whole, resize, stack

CORNER = 4
OWN_CONTEXT_M = uneven.CONTEXT * uneven.SAMPLE_M
"""A picture this wide is judged alone, as a tile is."""
CONTEXT_M = 0.5
"""The ground around a small picture is read at about this resolution, which is that of tiles."""
LEAST_SHOWN = 0.25
"""The share of a box that must be valid. A house half under a collar is still a house."""


@dataclass(frozen=True)
class Picture:
    """Part of a scene, north-up."""

    pixels: Pixels
    valid: Mask | None
    """Where there is imagery; none if that is everywhere."""
    transform: Affine
    """From these pixels to the scene's CRS."""


@dataclass(frozen=True)
class TileImage:
    tile: Tile
    pixels: Pixels
    valid: Mask | None
    """Where there is imagery, rather than mask or collar; none if that is everywhere."""

    @property
    def empty(self) -> bool:
        return self.valid is not None and not self.valid.any()

    @cached_property
    def ground(self) -> shapely.Geometry:
        """The part of the tile's core that can be judged, in the scene's CRS.

        Cloud narrows only this. It neither makes a tile empty nor hides a box, so a mistake here loses no building.
        """
        return to_map(validity.find_ground(self.pixels, self.valid, self.tile.core), self.tile.transform)

    def shows(self, xyxy: Floats) -> Mask:
        """Which boxes lie on valid pixels."""
        if self.valid is None:
            return np.ones(len(xyxy), bool)
        sums = cv2.integral(self.valid.view(np.uint8))
        left, top, right, bottom = xyxy.round().astype(int).clip(0, [self.tile.width, self.tile.height] * 2).T
        shown = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        return shown > LEAST_SHOWN * (right - left) * (bottom - top)


def read_task(task: Task) -> Iterator[TileImage]:
    """Decode the task's part of the scene once, giving each tile as soon as its last row is there."""
    if not task.numbers:
        return
    scene = task.scene
    has_white_collar = cache(lambda: _has_white_collar(scene))
    for number, reduced in _cut_tiles(task):
        tile = task.grid.tile(number)
        picture = _show(scene, reduced, tile.transform, (tile.width, tile.height))
        picture = replace(picture, valid=validity.find_valid(picture.pixels, picture.valid, has_white_collar))
        picture = _evened(scene, picture, context=picture)
        yield TileImage(tile, picture.pixels, picture.valid)


def read_window(scene: Scene, window: Bounds, reduction: int = 1) -> Picture:
    """A window, given in scene pixels, in which each pixel is the mean of `reduction` x `reduction` of them.

    The window grows to whole reduced pixels, and stops at the scene's edge. Masks and collars are not valid.
    Each call opens the file, so read neighbouring chips as one window.
    """
    return _evened_in_context(scene, _read_window(scene, window, reduction))


def read_picture(scene: Scene, bounds: Bounds | None = None, size: int = 1024) -> Picture:
    """A picture of `bounds` (in the scene's CRS) with square ground pixels, whose longer side is `size`.

    It stops at the scene's edge, and is black and not valid where the file declares itself empty.
    """
    scene_size = np.array([scene.width, scene.height])
    wanted = to_map(shapely.box(*bounds), ~scene.transform).bounds if bounds else (0, 0, *scene_size)
    scene_start = np.clip(wanted[:2], 0, scene_size - 1)
    scene_stop = np.clip(wanted[2:], scene_start + 1, scene_size)

    metres = (scene_stop - scene_start) * scene.metres
    width, height = np.maximum(1, (metres * size / metres.max()).round()).astype(int).tolist()
    scene_per_shown = float(((scene_stop - scene_start) / (width, height)).min())
    overview, factor = choose_overview(scene, scene_per_shown)
    shrink = max(1, int(scene_per_shown / factor))

    reduced, covered = _read_reduced(scene, (*scene_start, *scene_stop), overview, factor, shrink)
    transform = north_up_transform(scene, covered, width, height)
    picture = _show(scene, reduced, transform, (height, width) if scene.transposed else (width, height))
    return _evened_in_context(scene, picture)


def _read_window(scene: Scene, window: Bounds, reduction: int) -> Picture:
    dividing = [factor for factor in scene.storage.overviews if reduction % factor == 0]
    overview, factor = choose_overview(scene, max(dividing, default=0))
    reduced, covered = _read_reduced(scene, window, overview, factor, reduction // factor)
    picture = _show(scene, reduced, north_up_transform(scene, covered, reduced.shape[1], reduced.shape[0]))
    return replace(picture, valid=validity.find_valid(picture.pixels, picture.valid, lambda: _has_white_collar(scene)))


def _evened_in_context(scene: Scene, picture: Picture) -> Picture:
    """A chip of one white roof looks like smoke, so its tones are judged with the ground around it."""
    metres = _metres(scene, picture)
    height, width = picture.pixels.shape[:2]
    if min(height, width) * metres >= OWN_CONTEXT_M:
        return _evened(scene, picture, context=picture)
    if metres > uneven.SAMPLE_M or not uneven.may_be_uneven(picture.pixels, picture.valid, metres):
        return picture
    in_scene = to_map(shapely.box(0, 0, width, height), ~scene.transform @ picture.transform)
    around = in_scene.buffer(uneven.SQUARE_M / min(scene.metres)).bounds
    reduction = 2 ** max(0, round(math.log2(CONTEXT_M / min(scene.metres))))
    return _evened(scene, picture, context=_read_window(scene, around, reduction))


def _evened(scene: Scene, picture: Picture, context: Picture) -> Picture:
    """The picture's pixels are changed in place."""
    if _metres(scene, context) > uneven.SAMPLE_M:
        return picture
    correction = uneven.find_correction(context.pixels, context.valid, context.transform, _metres(scene, context))
    if correction is not None:
        correction.apply(picture.pixels, picture.valid, picture.transform)
    return picture


def _metres(scene: Scene, picture: Picture) -> float:
    """The ground size of a shown pixel."""
    return math.sqrt(abs(picture.transform.determinant) * scene.unit_area_m2)


def _cut_tiles(task: Task) -> Iterator[tuple[int, Pixels]]:
    """Each tile's number and its own copy of its reduced pixels, from the top of the file down."""
    grid = task.grid
    corners = np.array([grid.corner(number) for number in task.numbers])
    first_column, first_row = corners.min(axis=0).tolist()
    last_column, last_row = corners.max(axis=0).tolist()
    stored = Window.from_slices(grid.y.stored(first_row, last_row), grid.x.stored(first_column, last_column))
    unread = read_strips(task.scene, grid.overview, stored, (grid.x.shrink, grid.y.shrink))

    strips: dict[int, Pixels] = {}  # By their first row.
    rows_read = 0
    for top, left, number in sorted(
        zip(corners[:, 1] - first_row, corners[:, 0] - first_column, task.numbers, strict=True)
    ):
        bottom = top + grid.y.span
        right = left + grid.x.span
        strips = {row: strip for row, strip in strips.items() if row + len(strip) > top}
        while rows_read < bottom and (strip := next(unread, None)) is not None:
            strips[rows_read] = strip
            rows_read += len(strip)
        parts = [strip[max(top - row, 0) : bottom - row, left:right] for row, strip in strips.items() if row < bottom]
        yield number, stack(parts) if len(parts) > 1 else parts[0].copy()


def _read_reduced(
    scene: Scene, window: Bounds, overview: int | None, factor: int, shrink: int
) -> tuple[Pixels, Bounds]:
    """The reduced pixels that hold a window of scene pixels, and the scene pixels that they cover."""
    scene_size = np.array([scene.width, scene.height])
    stored_size = np.array([math.ceil(side / factor) for side in scene_size])
    scene_per_stored = scene_size / stored_size
    shrinks = np.minimum(shrink, stored_size)
    reduced_size = stored_size // shrinks
    # Reduced pixels are counted from the north-west, so what is left over comes first in a mirrored file.
    left_over = np.where(scene.flips, stored_size % shrinks, 0)

    start = (window[:2] / scene_per_stored - left_over) / shrinks
    stop = (window[2:] / scene_per_stored - left_over) / shrinks
    reduced_start = np.clip(np.floor(start + 1e-6), 0, reduced_size - 1).astype(int)
    reduced_stop = np.clip(np.ceil(stop - 1e-6), reduced_start + 1, reduced_size).astype(int)
    stored_start = left_over + reduced_start * shrinks
    stored_stop = left_over + reduced_stop * shrinks

    stored = Window(*stored_start.tolist(), *(stored_stop - stored_start).tolist())
    reduced = read_whole(scene, overview, stored, tuple(shrinks.tolist()))
    return reduced, (*stored_start * scene_per_stored, *stored_stop * scene_per_stored)


def _show(scene: Scene, reduced: Pixels, transform: Affine, size: tuple[int, int] | None = None) -> Picture:
    """Reduced pixels as shown ones, with the scene's tones restored. Only declared gaps are not valid."""
    picture = Picture(*_turned(scene, reduced, size), transform)
    if scene.colour.restoration is None:
        return picture
    pixels = restore(picture.pixels, picture.valid, scene.colour.restoration, _metres(scene, picture))
    return replace(picture, pixels=pixels)


def _turned(scene: Scene, reduced: Pixels, size: tuple[int, int] | None) -> tuple[Pixels, Mask | None]:
    """Reduced pixels turned north-up and then resized, and which of them are declared valid, unless all are."""
    turned = reduced
    if scene.flips[0]:
        turned = np.asarray(cv2.flip(turned, 1))
    if scene.flips[1]:
        turned = np.asarray(cv2.flip(turned, 0))
    if scene.transposed:
        turned = np.asarray(cv2.transpose(turned))
    width, height = size or (turned.shape[1], turned.shape[0])
    if turned.shape[2] == 3:
        return resize(turned, width, height), None
    pixels = np.asarray(cv2.cvtColor(turned, cv2.COLOR_RGBA2RGB), np.uint8)
    valid = resize(turned[..., 3], width, height) > 127
    return resize(pixels, width, height), None if valid.all() else valid


def _has_white_collar(scene: Scene) -> bool:
    """A collar that is white shows in a corner of the scene."""
    if scene.colour.nodata == 255:
        return True
    lefts = 0, max(scene.width - CORNER, 0)
    tops = 0, max(scene.height - CORNER, 0)
    with open_raster(scene.href, scene.storage.untrusted) as dataset:
        corners = (read_rgb(dataset, scene.colour, Window(x, y, CORNER, CORNER))[0] for y in tops for x in lefts)
        return any(corner.min() >= 255 - validity.NOISE for corner in corners)
