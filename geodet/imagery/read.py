"""Reads a task's tiles, and small views of a scene, as north-up RGB."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geodet.boxes import Floats, Pixels
from geodet.imagery import validity
from geodet.imagery.colour import Mask, read_rgb
from geodet.imagery.gdal import open_raster
from geodet.imagery.grid import Task, Tile, choose_overview, north_up_transform
from geodet.imagery.scene import Bounds, Scene, to_map

CHUNK_PIXELS = 1 << 20
"""Decoded at a time, so that a scene far finer than the model is never held whole."""
CORNER = 4
LEAST_SHOWN = 0.25
"""The share of a box that must be valid. A house half under a collar is still a house."""


@dataclass(frozen=True)
class TileImage:
    tile: Tile
    pixels: Pixels
    valid: Mask | None
    """Where the ground can be seen; none if that is everywhere."""

    @property
    def empty(self) -> bool:
        return self.valid is not None and not self.valid.any()

    @property
    def ground(self) -> shapely.Geometry:
        """The valid part of the tile's core, in the scene's CRS."""
        if self.valid is None:
            return self.tile.outline
        return to_map(validity.outline(self.valid, self.tile.core), self.tile.transform)

    def shows(self, xyxy: Floats) -> Mask:
        """Which boxes lie on valid pixels."""
        if self.valid is None:
            return np.ones(len(xyxy), bool)
        sums = cv2.integral(self.valid.view(np.uint8))
        left, top, right, bottom = xyxy.round().astype(int).clip(0, [self.tile.width, self.tile.height] * 2).T
        shown = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        return shown > LEAST_SHOWN * (right - left) * (bottom - top)


def read_task(task: Task) -> Iterator[TileImage]:
    """Decode the task's part of the scene once, and cut its tiles from that."""
    scene, x, y = task.scene, task.grid.x, task.grid.y
    if not task.numbers:
        return
    corners = np.array([task.grid.corner(number) for number in task.numbers])
    first = corners.min(axis=0)
    cells = Window(*first.tolist(), *(corners.max(axis=0) - first + (x.span, y.span)).tolist())
    region, declared = _read_cells(scene, task.grid.overview, cells, (x.shrink, y.shrink))
    has_white_collar = cache(lambda: _has_white_collar(scene))
    for tile, (left, top) in zip(task.tiles, corners - first, strict=True):
        part = np.s_[top : top + y.span, left : left + x.span]
        pixels = _north_up(scene, _resize(region[part], x.side, y.side))
        valid = validity.find_valid(pixels, has_white_collar)
        if declared is not None and not declared[part].all():
            shown = _north_up(scene, _resize(declared[part], x.side, y.side)) > 127
            valid = shown if valid is None else valid & shown
        yield TileImage(tile, pixels, valid)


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
    shrink = max(1, int(scale / factor))
    cell = extent / np.ceil(extent / factor / shrink)
    first = np.floor(low / cell).astype(int)
    count = np.ceil(high / cell - 1e-6).astype(int) - first
    region, _ = _read_cells(scene, overview, Window(*first.tolist(), *count.tolist()), (shrink, shrink))
    transform = north_up_transform(scene, (*first * cell, *(first + count) * cell), width, height)
    return _north_up(scene, _resize(region, width, height)), transform


def _read_cells(
    scene: Scene, overview: int | None, cells: Window, shrink: tuple[int, int]
) -> tuple[Pixels, NDArray[np.uint8] | None]:
    """A window of cells, each the mean of `shrink` pixels, and how valid each is from 0 to 255 unless all are."""
    region = np.empty((cells.height, cells.width, 3), np.uint8)
    declared = None
    step = math.ceil(max(CHUNK_PIXELS / (cells.width * shrink[0]), scene.storage.block[0]) / shrink[1])
    with open_raster(
        scene.href, scene.storage.untrusted, sidecars=bool(scene.storage.files), overview=overview
    ) as data:
        for top in range(0, cells.height, step):
            rows = min(step, cells.height - top)
            window = Window(*np.multiply((cells.col_off, cells.row_off + top, cells.width, rows), shrink * 2).tolist())
            pixels, valid = _read_padded(data, scene, window)
            region[top : top + rows] = _resize(pixels, cells.width, rows)
            if valid is not None:
                declared = np.full(region.shape[:2], 255, np.uint8) if declared is None else declared
                declared[top : top + rows] = _resize(valid, cells.width, rows)
    return region, declared


def _read_padded(dataset: DatasetReader, scene: Scene, window: Window) -> tuple[Pixels, NDArray[np.uint8] | None]:
    """The last cell may reach beyond the raster, whose edge is then repeated. (`boundless` would defeat the cache.)"""
    left, top = min(window.col_off, dataset.width - 1), min(window.row_off, dataset.height - 1)
    pixels, valid = read_rgb(dataset, scene.colour, Window(left, top, window.width, window.height))

    def pad(image: NDArray[Any]) -> NDArray[Any]:
        below, beside = window.height - image.shape[0], window.width - image.shape[1]
        return cv2.copyMakeBorder(image, 0, below, 0, beside, cv2.BORDER_REPLICATE) if below or beside else image

    return pad(pixels), None if valid is None else pad(valid * np.uint8(255))


def _resize(image: NDArray[Any], width: int, height: int) -> NDArray[Any]:
    if image.shape[:2] == (height, width):
        return image
    shrinking = image.shape[0] >= height and image.shape[1] >= width
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def _north_up(scene: Scene, image: NDArray[Any]) -> NDArray[Any]:
    for axis in np.flatnonzero(scene.flips):
        image = cv2.flip(image, 1 - int(axis))
    return cv2.transpose(image) if scene.transposed else image


def _has_white_collar(scene: Scene) -> bool:
    """A collar that is white shows in a corner of the scene."""
    if scene.colour.nodata == 255:
        return True
    with open_raster(scene.href, scene.storage.untrusted) as dataset:
        lefts, tops = (0, max(scene.width - CORNER, 0)), (0, max(scene.height - CORNER, 0))
        corners = (read_rgb(dataset, scene.colour, Window(x, y, CORNER, CORNER))[0] for y in tops for x in lefts)
        return any(corner.min() >= 255 - validity.NOISE for corner in corners)
