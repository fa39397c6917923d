"""Takes small patches from across a raster, and finds the ground in them: not cloud, glint, still water or fill.

Patches are read at full resolution, because overviews blend values and may be stale. The tests for ground compare
values only with each other, so they hold at any bit depth and brightness.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geodet.boxes import Floats
from geodet.imagery.colour import PURE, Mask, Planes, read_patch
from geodet.imagery.scene import Colour, Placement

PATCH = 128
FINE_M = 0.3
"""Finer imagery has patches of twice the side, of which every other pixel is kept."""
SQUARE = 16
"""A patch is judged in squares of this side."""
GRAIN = 4
"""Detail is measured between means of this many pixels across, where noise has faded and ground has not."""
LEAST_DETAIL = 0.003
"""As a share of the brightness. Ground under thick haze has more, and cloud less."""
LEAST_BYTE_DETAIL = 0.25
"""In 8-bit levels. JPEG leaves this much on a flat surface."""
CHANCE_SHARE = 0.15
"""Of the squares of a patch of noise, fewer than this seem to have detail."""
GRAININESS = 0.7
"""Squares of ground differ from each other by more than this times their detail. Those of compressed noise do not."""
GLINT = 10
"""Glint is this many times further above a patch's median than its shadows are below."""
MOST_FAILURES = 3
SCAN_PIXELS = 1 << 22
RINGS = ((0.3, 0.7), (0.1, 0.9), (0.1, 0.3, 0.5, 0.7, 0.9))
"""Each gives a grid of places, as shares of the width and height."""
DENSE_RINGS = tuple(tuple((np.arange(count) + 0.5) / count) for count in (10, 20))


@dataclass(frozen=True)
class Patch:
    place: tuple[float, ...]
    """Where it lies, as shares of the raster's width and height."""
    shown: Planes
    """The values of its pixels that are neither gap nor fill, as (3, n)."""
    ground: Planes
    """Those of them that show ground, as far as this patch alone can tell."""
    detail: float
    """How much that ground typically stands out from what is next to it."""

    @cached_property
    def contrast(self) -> float:
        dark, bright = np.percentile(self.ground.mean(axis=0, dtype=np.float32), (1, 99))
        return float((bright - dark) / (abs(bright) + abs(dark) or 1))


class Sampler:
    """Keeps the patches that show anything. A mirrored or turned file gives the same ones."""

    def __init__(self, dataset: DatasetReader, colour: Colour, placement: Placement, blocks: Floats | None) -> None:
        """`blocks` are the bounds of those that a sparse file stores."""
        self._dataset = dataset
        self._colour = colour
        self._flips = placement.flips
        self._blocks = blocks
        self._stride = 2 if max(placement.metres) < FINE_M else 1
        self._size = np.array([dataset.width, dataset.height])
        self._sides = np.minimum(PATCH * self._stride, self._size)
        self.area_m2 = float(self._size.prod() * np.prod(placement.metres))
        self._taken: set[tuple[int, int]] = set()
        self.patches: list[Patch] = []
        self._failures = 0
        self.has_failed = False
        """Whether any read failed, so that another attempt might see more."""
        self.any_valid = False
        self._scanned = blocks is not None and not len(blocks)

    def glance(self) -> Patch | None:
        """One patch near the centre that is cheap to read, since it starts where a block does. It is not kept."""
        start = (self._size - self._sides) // 2
        start -= start % self._dataset.block_shapes[0][::-1]
        return self._read(Window(*start.tolist(), *self._sides.tolist()))

    @property
    def is_bytes(self) -> bool:
        return bool(self._dataset.dtypes[self._colour.bands[0] - 1] == "uint8")

    @property
    def is_empty(self) -> bool:
        """Whether the whole raster is known to have no valid pixel."""
        return self._scanned and not self.any_valid

    @property
    def is_quick_to_scan(self) -> bool:
        return bool(self._size.prod() <= SCAN_PIXELS)

    def take(self, shares: Sequence[float]) -> None:
        """A grid of patches, or as many of the blocks of a sparse file."""
        if self._blocks is not None:
            chosen = np.linspace(0, len(self._blocks) - 1, len(shares) ** 2).round().astype(int)
            self._take_at(self._blocks[chosen, :2])
            return
        spare = self._size - self._sides
        from_north_west = (np.array(list(product(shares, repeat=2))) * spare).astype(int)
        self._take_at(np.where(self._flips, spare - from_north_west, from_north_west))

    def scan(self) -> None:
        """Search the whole raster, from the top, for a few patches that show anything."""
        self._scanned = True
        rows = max(int(self._sides[1]), SCAN_PIXELS // self._dataset.width)
        self._failures = 0
        for top in range(0, self._dataset.height, rows):
            read = read_patch(self._dataset, self._colour, Window(0, top, self._dataset.width, rows))
            if read is None:
                self.has_failed = True
                self.any_valid = True  # Ground that cannot be read must fail as tiles, not be skipped as empty.
                continue
            planes, valid = read
            self.any_valid |= valid is None or bool(valid.any())
            self._take_at(start + np.array([0, top]) for start in self._starts_in(_shown(planes, valid)))
            if len(self.patches) >= len(RINGS[-1]) ** 2:
                return

    def ground(self) -> Planes:
        """The values of all the ground so far. Patches with far less contrast than the rest are textured cloud."""
        grounds = [patch.ground for patch in self.patches if patch.ground.size]
        if not grounds:
            return np.empty((3, 0))
        contrasts = np.array([patch.contrast for patch in self.patches if patch.ground.size])
        clear = contrasts >= np.percentile(contrasts, 85) / 2
        return np.concatenate([ground for ground, is_clear in zip(grounds, clear, strict=True) if is_clear], axis=1)

    def detail(self) -> float:
        """That of the more detailed ground, of which there must be some."""
        return float(np.percentile([patch.detail for patch in self.patches if patch.ground.size], 85))

    def _starts_in(self, shown: Mask) -> Iterator[NDArray[np.int64]]:
        width, height = self._sides
        for top, left in product(range(0, shown.shape[0], height), range(0, shown.shape[1], width)):
            if shown[top : top + height, left : left + width].any():
                yield np.array([left, top])

    def _take_at(self, starts: Iterable[NDArray[np.number]]) -> None:
        inside = {tuple(np.minimum(start, self._size - self._sides).astype(int).tolist()) for start in starts}
        for left, top in sorted(inside - self._taken, key=lambda start: start[::-1]):  # In the order of the file.
            self._taken.add((left, top))
            if patch := self._read(Window(left, top, *self._sides.tolist())):
                self.patches.append(patch)

    def _read(self, window: Window) -> Patch | None:
        if self._failures >= MOST_FAILURES:
            return None
        read = read_patch(self._dataset, self._colour, window)
        if read is None:
            self._failures += 1
            self.has_failed = True
            return None
        planes, valid = read
        self.any_valid |= valid is None or bool(valid.any())
        across, down = (-self._stride if flipped else self._stride for flipped in self._flips)
        shown = _shown(planes, valid)[::down, ::across]
        planes = planes[:, ::down, ::across]
        if not shown.any():
            return None
        ground, detail = _find_ground(planes, shown)
        place = np.divide((window.col_off, window.row_off), np.maximum(self._size - self._sides, 1))
        return Patch(tuple(place.tolist()), _values(planes, shown), _without_glint(_values(planes, ground)), detail)


def _shown(planes: Planes, valid: Mask | None) -> Mask:
    filled: Mask = planes.max(axis=0) <= PURE if planes.dtype == np.uint8 else (planes == 0).all(axis=0)
    return ~filled if valid is None else valid & ~filled


def _values(planes: Planes, chosen: Mask) -> Planes:
    """Every other pixel across and down is plenty for percentiles."""
    return planes[:, ::2, ::2][:, chosen[::2, ::2]]


def _find_ground(planes: Planes, shown: Mask) -> tuple[Mask, float]:
    """The squares that have detail and lie beside no fill or cloud, whose edges look like it; and their detail."""
    ground = np.zeros(shown.shape, bool)
    height, width = (side // SQUARE * SQUARE for side in shown.shape)
    if not (height and width):
        return ground, 0
    grey = np.where(shown, planes, 0).mean(axis=0, dtype=np.float32)[:height, :width]
    grains = cv2.resize(grey, (width // GRAIN, height // GRAIN), interpolation=cv2.INTER_AREA)
    level = np.abs(_middles(grains, SQUARE // GRAIN))
    detail = _middles(np.abs(grains - cv2.blur(grains, (3, 3))), SQUARE // GRAIN)
    noise = _middles(np.abs(grey - cv2.blur(grey, (3, 3)))[::2, ::2], SQUARE // 2)
    least = np.maximum(LEAST_DETAIL * level, LEAST_BYTE_DETAIL if planes.dtype == np.uint8 else 0)
    detailed = (detail > least) & (detail > noise / 2)  # Noise alone would give a quarter.
    if not detailed.any():
        return ground, 0

    fill = _middles((~shown[:height, :width]).view(np.uint8), SQUARE) > 0
    cloud = ~detailed & (level > np.percentile(level[detailed], 75))
    kept = detailed & (cv2.dilate((fill | cloud).view(np.uint8), np.ones((3, 3), np.uint8)) == 0)
    if kept.sum() < CHANCE_SHARE * kept.size or level[kept].std() < GRAININESS * np.median(detail[kept]):
        return ground, 0
    ground[:height, :width] = kept.repeat(SQUARE, axis=0).repeat(SQUARE, axis=1)
    return ground & shown, float(np.median(detail[kept]))


def _middles(image: NDArray[np.number], side: int) -> Floats:
    """The median of each square."""
    rows = image.shape[0] // side
    columns = image.shape[1] // side
    squares = image.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows, columns, side * side)
    return np.sort(squares, axis=2)[..., side * side // 2].astype(np.float32)


def _without_glint(values: Planes) -> Planes:
    if not values.size:
        return values
    grey = values.mean(axis=0, dtype=np.float32)
    ordered = np.sort(grey)
    shadow = ordered[len(ordered) // 100]
    median = ordered[len(ordered) // 2]
    return values[:, grey <= median + GLINT * (median - shadow)]
