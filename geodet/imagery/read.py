"""Reads a task's tiles, and small views of a scene, as north-up RGB."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.windows import Window

from geodet.boxes import Floats, Pixels
from geodet.imagery import validity
from geodet.imagery.cells import read_strips, resize, stack
from geodet.imagery.colour import Mask, read_rgb
from geodet.imagery.gdal import open_raster
from geodet.imagery.grid import Task, Tile, choose_overview, north_up_transform
from geodet.imagery.scene import Bounds, Scene, to_map

CORNER = 4
LEAST_SHOWN = 0.25
"""The share of a box that must be valid. A house half under a collar is still a house."""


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
        """The part of the tile's core that is valid and free of cloud, in the scene's CRS.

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
    grid, scene, x, y = task.grid, task.scene, task.grid.x, task.grid.y
    corners = np.array([grid.corner(number) for number in task.numbers])
    first = corners.min(axis=0)
    corners -= first
    window = Window(*first.tolist(), *(corners.max(axis=0) + np.array([x.span, y.span])).tolist())
    unread = read_strips(scene, grid.overview, window, (x.shrink, y.shrink))
    strips: dict[int, Pixels] = {}  # By their first row.
    end = 0
    has_white_collar = cache(lambda: _has_white_collar(scene))
    for top, left, number in sorted(zip(corners[:, 1], corners[:, 0], task.numbers, strict=True)):
        strips = {row: strip for row, strip in strips.items() if row + len(strip) > top}
        while end < top + y.span and (strip := next(unread, None)) is not None:
            strips[end], end = strip, end + len(strip)
        parts = [strip[max(top - row, 0) : top + y.span - row, left : left + x.span] for row, strip in strips.items()]
        pixels, declared = _present(scene, stack([part for part in parts if len(part)]), x.side, y.side)
        valid = validity.find_valid(pixels, has_white_collar)
        if declared is not None:
            valid = declared if valid is None else valid & declared
        yield TileImage(grid.tile(number), pixels, valid)


def read_view(scene: Scene, bounds: Bounds | None = None, size: int = 1024) -> tuple[Pixels, Affine]:
    """A picture of `bounds` (in the scene's CRS) with square ground pixels, and its transform to that CRS.

    Its longer side is `size`. It stops at the scene's edge, and is black where the scene is empty.
    """
    extent = np.array([scene.width, scene.height])
    edges = to_map(shapely.box(*bounds), ~scene.transform).bounds if bounds else (0, 0, *extent)
    low = np.clip(edges[:2], 0, extent - 1)
    high = np.clip(edges[2:], low + 1, extent)
    metres = (high - low) * scene.metres
    width, height = np.maximum(1, (metres * size / metres.max()).round()).astype(int).tolist()
    scale = float(((high - low) / (width, height)).min())
    overview, factor = choose_overview(scene, scale)
    level = -(-extent // factor)
    shrink = int(np.clip(scale / factor, 1, level.min()))
    cell = extent / level * shrink
    first = np.minimum(low // cell, level // shrink - 1).astype(int)
    count = np.minimum(np.ceil(high / cell - 1e-6), level // shrink).astype(int) - first
    cells = stack(list(read_strips(scene, overview, Window(*first.tolist(), *count.tolist()), (shrink, shrink))))
    transform = north_up_transform(scene, (*first * cell, *(first + count) * cell), width, height)
    return _present(scene, cells, width, height)[0], transform


def _present(scene: Scene, cells: Pixels, width: int, height: int) -> tuple[Pixels, Mask | None]:
    """Cells turned north-up and resized, and which of them are declared valid, unless all are."""
    for axis in np.flatnonzero(scene.flips):
        cells = np.asarray(cv2.flip(cells, 1 - int(axis)))
    if scene.transposed:
        cells, width, height = np.asarray(cv2.transpose(cells)), height, width
    if cells.shape[2] == 3:
        return resize(cells, width, height), None
    pixels, alpha = np.asarray(cv2.cvtColor(cells, cv2.COLOR_RGBA2RGB), np.uint8), cells[..., 3]
    valid = resize(alpha, width, height) > 127
    return resize(pixels, width, height), None if valid.all() else valid


def _has_white_collar(scene: Scene) -> bool:
    """A collar that is white shows in a corner of the scene."""
    if scene.colour.nodata == 255:
        return True
    with open_raster(scene.href, scene.storage.untrusted) as dataset:
        lefts, tops = (0, max(scene.width - CORNER, 0)), (0, max(scene.height - CORNER, 0))
        corners = (read_rgb(dataset, scene.colour, Window(x, y, CORNER, CORNER))[0] for y in tops for x in lefts)
        return any(corner.min() >= 255 - validity.NOISE for corner in corners)
