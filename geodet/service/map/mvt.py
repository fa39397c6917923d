"""Encodes the layers of a Mapbox Vector Tile 2.1.

A layer's features are nothing but whole numbers, so they are laid out and encoded as arrays, all at once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import shapely

from geodet.boxes import Floats, Integers
from geodet.lonlat import Shapes

MEDIA_TYPE = "application/vnd.mapbox-vector-tile"
EXTENT = 8192  # Units along a tile's side: the finest that MapLibre keeps.
Value = str | int | bool
Column = tuple[Sequence[Value], Integers]
"""The values that occur, and the index of each feature's."""

_POINT = 1
_POLYGON = 3
_MOVE = 1
_LINE = 2
_CLOSE = 7
_NUMBER = 0  # Protobuf's two wire types that a tile uses.
_SIZED = 2


@dataclass(frozen=True)
class Geometries:
    kind: int
    commands: Integers
    starts: Integers
    """Where each feature's commands begin."""


def layer(name: str, geometries: Geometries, columns: Mapping[str, Column]) -> bytes:
    """A tile is its layers, one after the other. One with no features is left out."""
    if not len(geometries.starts):
        return b""
    values: list[Value] = []
    tags = []
    for number, (own, indexes) in enumerate(columns.values()):
        tags += [np.full(len(indexes), number), len(values) + indexes]
        values += own
    fields = [_field(15, 2), _field(1, name.encode()), _field(5, EXTENT), _features(geometries, np.column_stack(tags))]
    fields += [_field(3, key.encode()) for key in columns]
    fields += [_field(4, _value(value)) for value in values]
    return _field(3, b"".join(fields))


def points(xy: Floats, firsts: Integers) -> Geometries:
    """Features of many points each, in tile units. `firsts` is each one's first row."""
    counts = np.diff(firsts, append=len(xy))
    commands = np.insert(_steps(xy, firsts), 2 * firsts, _command(_MOVE, counts))
    return Geometries(_POINT, commands, 2 * firsts + np.arange(len(firsts)))


def polygons(shapes: Shapes) -> tuple[Integers, Geometries]:
    """The shapes that have an area, and their geometries. Shapes are in tile units."""
    parts, shape_of_part = shapely.get_parts(shapely.orient_polygons(_on_whole_units(shapes)), return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    shown, first_rings = np.unique(shape_of_part[part_of_ring], return_index=True)
    # A ring's last point repeats its first and is not sent.
    sizes = shapely.get_num_coordinates(rings) - 1
    xy = np.delete(shapely.get_coordinates(rings), (sizes + 1).cumsum() - 1, axis=0)
    ends = sizes.cumsum()
    starts = ends - sizes

    once = np.ones(len(rings), np.int64)
    moves = np.column_stack([_command(_MOVE, once), _command(_LINE, sizes - 1), _command(_CLOSE, once)])
    places = 2 * np.column_stack([starts, starts + 1, ends])
    commands = np.insert(_steps(xy, starts[first_rings]), places.ravel(), moves.ravel())
    return shown, Geometries(_POLYGON, commands, 2 * starts[first_rings] + 3 * first_rings)


def _on_whole_units(shapes: Shapes) -> Shapes:
    """The format allows no step of length zero, no ring without an area, and no ring that crosses itself."""
    rounded = shapely.transform(shapes, np.round)
    spoilt = ~shapely.is_valid(rounded)
    mended = shapely.make_valid(shapes[spoilt], method="structure", keep_collapsed=False)
    rounded[spoilt] = shapely.set_precision(mended, 1)
    return shapely.remove_repeated_points(rounded)


def _command(kind: int, counts: Integers) -> Integers:
    return counts << 3 | kind


def _steps(xy: Floats, restarts: Integers) -> Integers:
    """Each point's offset from the one before, or at `restarts` from the origin, flat and zigzag-encoded."""
    whole = xy.round().astype(np.int64)
    steps = np.diff(whole, axis=0, prepend=0)
    steps[restarts] = whole[restarts]
    return (steps << 1 ^ steps >> 63).ravel()


def _features(geometries: Geometries, tags: Integers) -> bytes:
    """Put before each feature's commands its size, its tags, its kind and the size of the commands."""
    tag_bytes = _sizes(tags).sum(axis=1)
    command_bytes = np.add.reduceat(_sizes(geometries.commands), geometries.starts)
    parts = [_key(2, _SIZED), tag_bytes, *tags.T, _key(3, _NUMBER), geometries.kind, _key(4, _SIZED), command_bytes]
    heads = np.column_stack(np.broadcast_arrays(*parts))
    feature_bytes = _sizes(heads).sum(axis=1) + command_bytes
    heads = np.column_stack([np.full(len(heads), _key(2, _SIZED)), feature_bytes, heads])
    return _varints(np.insert(geometries.commands, geometries.starts.repeat(heads.shape[1]), heads.ravel()))


def _sizes(values: Integers) -> Integers:
    """The bytes of each as a varint, which holds seven bits in each."""
    return 1 + np.searchsorted(128 ** np.arange(1, 5), values, side="right")


def _varints(values: Integers) -> bytes:
    sizes = _sizes(values)
    starts = sizes.cumsum() - sizes
    encoded = np.empty(sizes.sum(), np.uint8)
    while len(values):
        goes_on = values > 0x7F
        encoded[starts] = values & 0x7F | goes_on << 7
        values = values[goes_on] >> 7
        starts = starts[goes_on] + 1
    return encoded.tobytes()


def _value(value: Value) -> bytes:
    if isinstance(value, str):
        return _field(1, value.encode())
    return _field(7 if isinstance(value, bool) else 5, int(value))


def _key(number: int, wire_type: int) -> int:
    return number << 3 | wire_type


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(_key(number, _NUMBER)) + _varint(value)
    return _varint(_key(number, _SIZED)) + _varint(len(value)) + value


@lru_cache(maxsize=1024)
def _varint(value: int) -> bytes:
    return _varints(np.array([value]))
