"""Lays overlapping tiles over a scene at the model's resolution, and groups them into tasks that suit the file.

Pixels reach the model's resolution in three steps: an overview is chosen; its stored pixels are reduced by a whole
number; and each tile's own reduced pixels are resampled. No step depends on which tiles are read together.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
import shapely
from affine import Affine

from geodet.boxes import Floats
from geodet.errors import InputError
from geodet.imagery.placement import to_lonlat
from geodet.imagery.scene import Bounds, Scene, to_map

SCALE_TOLERANCE = 1.05
"""Pixels this near to the model's size are used as they are: resampling would only blur them."""
STRIDE = 32
"""The networks pad each side to a multiple of this."""
MOST_TASK_TILES = 64
"""Bounds a task's memory, and the work lost if it is interrupted."""
MOST_SCENE_TILES = 1_000_000
MOST_ZOOM = 8
"""Coarse imagery that the user insists on is enlarged no further, or one world map would be billions of tiles."""


@dataclass(frozen=True)
class Tiling:
    resolution_m: float
    size: int
    """The longest side of a tile, in the model's pixels."""
    overlap_m: float


@dataclass(frozen=True)
class Tile:
    number: int
    width: int
    height: int
    offset: tuple[float, float]
    """Of its top left corner, in the pixels of `Grid.transform`."""
    transform: Affine
    """From the tile's pixels, as the model sees them, to the scene's CRS."""
    seams: tuple[bool, bool, bool, bool]
    """Whether another tile continues beyond the left, top, right and bottom edge."""
    core: Bounds
    """Left, top, right and bottom of the part that is nearer to this tile than to its neighbours."""

    @property
    def outline(self) -> shapely.Polygon:
        """The core in the scene's CRS. The outlines of a scene's tiles cover it exactly once."""
        return to_map(shapely.box(*self.core), self.transform)


@dataclass(frozen=True)
class Axis:
    """The tiles along a raster's rows or down its columns."""

    length: int
    """In stored pixels."""
    shrink: int
    """Stored pixels to a reduced one."""
    count: int
    span: int
    """A tile's length in reduced pixels."""
    side: int
    """A tile's length in the model's pixels."""
    flipped: bool

    @property
    def reduced(self) -> int:
        return self.length // self.shrink

    @property
    def zoom(self) -> float:
        return self.side / self.span

    def offset(self, index: int) -> int:
        """The reduced pixels to the west or north of a tile, so that a mirrored file gets the same tiles."""
        return index * (self.reduced - self.span) // max(self.count - 1, 1)

    def start(self, index: int) -> int:
        """A tile's first reduced pixel in the file's own order."""
        return self.reduced - self.span - self.offset(index) if self.flipped else self.offset(index)

    def stored(self, first_start: int, last_start: int) -> tuple[int, int]:
        """The stored pixels under a range of tiles. What is left over comes first in a mirrored file."""
        left_over = self.length % self.shrink if self.flipped else 0
        return left_over + first_start * self.shrink, left_over + (last_start + self.span) * self.shrink

    def core(self, index: int) -> tuple[float, float]:
        before = self.offset(index - 1) + self.span - self.offset(index) if index else 0
        after = self.offset(index) + self.span - self.offset(index + 1) if index < self.count - 1 else 0
        return before / 2 * self.zoom, self.side - after / 2 * self.zoom


@dataclass(frozen=True)
class Grid:
    scene: Scene
    overview: int | None
    x: Axis
    y: Axis

    def __len__(self) -> int:
        return self.x.count * self.y.count

    def corner(self, number: int) -> tuple[int, int]:
        """The first reduced pixel of a tile, as column and row."""
        row, column = divmod(number, self.x.count)
        return self.x.start(column), self.y.start(row)

    @cached_property
    def transform(self) -> Affine:
        """From the whole scene as the model sees it, north-up and resampled, to the scene's CRS."""
        width = self.x.reduced * self.x.zoom
        height = self.y.reduced * self.y.zoom
        return north_up_transform(self.scene, (0, 0, self.scene.width, self.scene.height), width, height)

    def tile(self, number: int) -> Tile:
        row, column = divmod(number, self.x.count)
        across = self.y if self.scene.transposed else self.x
        down = self.x if self.scene.transposed else self.y
        from_west = row if self.scene.transposed else column
        from_north = column if self.scene.transposed else row
        left, right = across.core(from_west)
        top, bottom = down.core(from_north)
        seams = (from_west > 0, from_north > 0, from_west < across.count - 1, from_north < down.count - 1)
        offset = across.offset(from_west) * across.zoom, down.offset(from_north) * down.zoom
        transform = self.transform @ Affine.translation(*offset)
        return Tile(number, across.side, down.side, offset, transform, seams, (left, top, right, bottom))


@dataclass(frozen=True)
class Task:
    """Tiles that are cheapest to read together."""

    grid: Grid
    numbers: tuple[int, ...]

    @property
    def scene(self) -> Scene:
        return self.grid.scene

    @property
    def tiles(self) -> list[Tile]:
        return [self.grid.tile(number) for number in self.numbers]

    def only(self, numbers: Iterable[int]) -> Self:
        return replace(self, numbers=tuple(numbers))


def north_up_transform(scene: Scene, window: Bounds, width: float, height: float) -> Affine:
    """To the scene's CRS from a window of its pixels that was resized to `width` x `height` and turned north-up."""
    left, top, right, bottom = window
    if scene.flips[0]:
        left, right = right, left
    if scene.flips[1]:
        top, bottom = bottom, top
    transform = scene.transform @ Affine((right - left) / width, 0, left, 0, (bottom - top) / height, top)
    return transform @ Affine.permutation() if scene.transposed else transform


def choose_overview(scene: Scene, scale: float) -> tuple[int | None, int]:
    """The smallest overview that has enough pixels to be shrunk `scale` times, and its own factor."""
    usable = [(level, f) for level, f in enumerate(scene.storage.overviews) if f <= scale * SCALE_TOLERANCE]
    return max(usable, key=lambda pair: pair[1], default=(None, 1))


def plan_grid(scene: Scene, tiling: Tiling) -> Grid:
    tiling = replace(tiling, resolution_m=max(tiling.resolution_m, max(scene.metres) / MOST_ZOOM))
    scales = [tiling.resolution_m / metres for metres in scene.metres]
    overview, factor = choose_overview(scene, min(scales))
    x, y = (
        _plan_axis(math.ceil(length / factor), scale / factor, tiling, flipped)
        for length, scale, flipped in zip((scene.width, scene.height), scales, scene.flips, strict=True)
    )
    if x.count * y.count > MOST_SCENE_TILES:
        cause = f"needs {x.count * y.count:,} tiles, where one file may have {MOST_SCENE_TILES:,}"
        raise InputError(scene.location, cause, "Give it as several files")
    return Grid(scene, overview, x, y)


def plan_tasks(scene: Scene, tiling: Tiling, aoi: shapely.Geometry | None = None, side: int = 6) -> list[Task]:
    """The tiles that exist and meet `aoi` (longitude and latitude), in tasks of up to `side` by `side` tiles.

    Reading any part of a strip decodes its whole width, so on a striped file a task is a row of tiles.
    """
    grid = plan_grid(scene, tiling)
    across = down = max(1, side // grid.x.shrink)
    if scene.storage.block[1] >= scene.width:
        across = min(grid.x.count, MOST_TASK_TILES)
        down = MOST_TASK_TILES // across if scene.storage.sequential else 1
    columns = math.ceil(grid.x.count / across)
    rows = math.ceil(grid.y.count / down)
    groups = defaultdict(list)
    numbers = range(len(grid)) if scene.storage.stored is None else _stored(grid, scene.storage.stored)
    for number in numbers if aoi is None else _within(grid, numbers, aoi):
        row, column = divmod(number, grid.x.count)
        groups[row * rows // grid.y.count, column * columns // grid.x.count].append(number)
    return [Task(grid, tuple(numbers)) for numbers in groups.values()]


def near(aoi: shapely.Geometry, footprint: shapely.Geometry) -> shapely.Geometry:
    """The part of an area that lies on a footprint, whichever side of the antimeridian each was written on."""
    shifts = [Affine.translation(degrees, 0) for degrees in (-360, 0, 360)]
    return shapely.union_all([to_map(aoi.intersection(to_map(footprint, s)), ~s) for s in shifts])


def _stored(grid: Grid, stored: shapely.Geometry) -> list[int]:
    """The tiles of a sparse file that hold any of its blocks. `stored` is in scene pixels."""
    edges = []
    for axis, scene_length in (grid.x, grid.scene.width), (grid.y, grid.scene.height):
        starts = [axis.start(index) for index in range(axis.count)]
        edges.append(np.array([axis.stored(start, start) for start in starts]) * scene_length / axis.length)
    across, down = edges
    tiles = shapely.box(across[:, 0], down[:, :1], across[:, 1], down[:, 1:])
    shapely.prepare(stored)
    return np.flatnonzero(shapely.intersects(stored, tiles)).tolist()


def _within(grid: Grid, numbers: Sequence[int], aoi: shapely.Geometry) -> list[int]:
    scene = grid.scene
    centre = scene.footprint.centroid.x

    def lonlat(x: Floats, y: Floats) -> tuple[Floats, Floats]:
        lon, lat = to_lonlat(scene.crs).transform(x, y)
        return (lon - centre + 180) % 360 + centre - 180, lat

    outlines = shapely.transform([grid.tile(n).outline for n in numbers], lonlat, interleaved=False)
    area = near(aoi, scene.footprint)
    shapely.prepare(area)
    return list(compress(numbers, shapely.intersects(area, outlines)))


def _plan_axis(length: int, scale: float, tiling: Tiling, flipped: bool) -> Axis:
    """Equal tiles that keep the overlap with the fewest pixels. `scale` is stored pixels to one of the model's."""
    shrink = max(1, min(int(scale * SCALE_TOLERANCE), length))
    reduced = length // shrink
    scale /= shrink
    if 1 / SCALE_TOLERANCE <= scale <= SCALE_TOLERANCE:
        scale = 1
    pixels = max(1, round(reduced / scale))
    if pixels <= tiling.size:
        return Axis(length, shrink, 1, reduced, pixels, flipped)
    overlap = min(tiling.overlap_m / tiling.resolution_m, tiling.size / 2)
    fewest = math.ceil((pixels - overlap) / (tiling.size - overlap))
    sides = {
        count: min(tiling.size, math.ceil((pixels + (count - 1) * overlap) / count / STRIDE) * STRIDE)
        for count in (fewest, fewest + 1)
    }
    count, side = min(sides.items(), key=math.prod)
    return Axis(length, shrink, count, min(reduced, math.ceil(side * scale)), side, flipped)
