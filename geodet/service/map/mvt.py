"""Encodes the layers of a Mapbox Vector Tile 2.1, whose features have a `class` and a `score` in percent."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
import shapely

from geodet.boxes import Floats
from geodet.lonlat import Shapes

EXTENT = 8192  # Units along a tile's side: the finest that MapLibre keeps.
SCORES = 101  # Whole percents.
_POINT = 1
_POLYGON = 3
_MOVE = 1
_LINE = 2
_CLOSE = 7


def layer(name: str, features: Sequence[bytes], classes: Sequence[str]) -> bytes:
    """A tile is its layers, one after the other. One with no features is left out."""
    if not features:
        return b""
    values = [_field(5, percent) for percent in range(SCORES)] + [_field(1, each.encode()) for each in classes]
    fields = [_field(15, 2), _field(1, name.encode()), _field(5, EXTENT), _field(3, b"class"), _field(3, b"score")]
    fields += [_field(2, feature) for feature in features] + [_field(4, value) for value in values]
    return _field(3, b"".join(fields))


def feature_id(number: int) -> bytes:
    return _field(1, number)


def attributes(class_index: int, percent: int) -> bytes:
    """A feature is its id if it has one, its attributes, and its geometry."""
    return _field(2, _packed([0, SCORES + class_index, 1, percent]))


def points(xy: Floats) -> bytes:
    """One geometry of many points, in tile units."""
    return _field(3, _POINT) + _field(4, _packed([_command(_MOVE, len(xy)), *_steps(xy, [0])]))


def polygons(shapes: Shapes) -> Iterator[tuple[int, bytes]]:
    """The index and geometry of each shape that has an area. Shapes are in tile units."""
    parts, shape_of_part = shapely.get_parts(shapely.orient_polygons(_on_whole_units(shapes)), return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    shown, first_rings, ring_counts = np.unique(shape_of_part[part_of_ring], return_index=True, return_counts=True)
    # A ring's last point repeats its first and is not sent.
    sizes = shapely.get_num_coordinates(rings)
    xy = np.delete(shapely.get_coordinates(rings), sizes.cumsum() - 1, axis=0)
    ends = (sizes - 1).cumsum()
    starts = ends - (sizes - 1)
    steps = _steps(xy, starts[first_rings].tolist())
    paths = [_ring(steps[2 * start : 2 * end]) for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    for index, first, count in zip(shown.tolist(), first_rings.tolist(), ring_counts.tolist(), strict=True):
        yield index, _field(3, _POLYGON) + _field(4, b"".join(paths[first : first + count]))


def _on_whole_units(shapes: Shapes) -> Shapes:
    """The format allows no step of length zero, no ring without an area, and no ring that crosses itself."""
    rounded = shapely.transform(shapes, np.round)
    spoilt = ~shapely.is_valid(rounded)
    mended = shapely.make_valid(shapes[spoilt], method="structure", keep_collapsed=False)
    rounded[spoilt] = shapely.set_precision(mended, 1)
    return shapely.remove_repeated_points(rounded)


def _ring(steps: list[int]) -> bytes:
    lines = len(steps) // 2 - 1
    return _packed([_command(_MOVE), *steps[:2], _command(_LINE, lines), *steps[2:], _command(_CLOSE)])


def _command(kind: int, count: int = 1) -> int:
    return count << 3 | kind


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
