"""Encodes a Mapbox Vector Tile 2.1 with one layer, whose features have a `class` and a `score` in percent."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
import shapely

from geodet.boxes import Floats
from geodet.lonlat import Shapes

LAYER = "buildings"
EXTENT = 8192  # Units along a tile's side: the finest that MapLibre keeps.
SCORES = 101  # Whole percents.
_POINT, _POLYGON = 1, 3
_MOVE, _LINE, _CLOSE = 1, 2, 7


def tile(features: Iterable[bytes], classes: Sequence[str]) -> bytes:
    values = [_field(5, percent) for percent in range(SCORES)] + [_field(1, name.encode()) for name in classes]
    layer = [_field(15, 2), _field(1, LAYER.encode()), _field(5, EXTENT), _field(3, b"class"), _field(3, b"score")]
    layer += [_field(2, feature) for feature in features] + [_field(4, value) for value in values]
    return _field(3, b"".join(layer))


def attributes(number: int, class_index: int, percent: int) -> bytes:
    """The half of a feature that comes before its geometry."""
    return _field(1, number) + _field(2, _packed([0, SCORES + class_index, 1, percent]))


def points(xy: Floats) -> bytes:
    """One geometry of many points, in tile units."""
    return _field(3, _POINT) + _field(4, _packed([len(xy) << 3 | _MOVE, *_steps(xy, [0])]))


def polygons(shapes: Shapes) -> Iterator[tuple[int, bytes]]:
    """The index and geometry of each shape that has an area. Shapes are in tile units."""
    parts, shape_of_part = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    ends = shapely.get_num_coordinates(rings).cumsum()
    starts = np.append(0, ends)[:-1]
    shown, first_rings, ring_counts = np.unique(shape_of_part[part_of_ring], return_index=True, return_counts=True)
    # A ring's last point repeats its first and is not sent.
    xy = np.delete(shapely.get_coordinates(rings), ends - 1, axis=0)
    starts, ends = starts - np.arange(len(rings)), ends - 1 - np.arange(len(rings))
    steps = _steps(xy, starts[first_rings].tolist())
    paths = [
        _packed([1 << 3 | _MOVE, *steps[2 * a : 2 * a + 2], (b - a - 1) << 3 | _LINE, *steps[2 * a + 2 : 2 * b]])
        + _varint(1 << 3 | _CLOSE)
        for a, b in zip(starts.tolist(), ends.tolist(), strict=True)
    ]
    for index, first, count in zip(shown.tolist(), first_rings.tolist(), ring_counts.tolist(), strict=True):
        yield index, _field(3, _POLYGON) + _field(4, b"".join(paths[first : first + count]))


def _steps(xy: Floats, restarts: list[int]) -> list[int]:
    """Each point's offset from the one before, or at `restarts` from the origin, flat and zigzag-encoded."""
    whole = xy.round().astype(np.int64)
    steps = np.diff(whole, axis=0, prepend=0)
    steps[restarts] = whole[restarts]
    return (steps << 1 ^ steps >> 63).ravel().tolist()


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _packed(values: Iterable[int]) -> bytes:
    return b"".join(map(_varint, values))


@lru_cache(maxsize=4 * EXTENT)
def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
