"""Parts scattered ground into places, each of which fills a map of its own."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import shapely
from geopandas import GeoDataFrame

from geodet.boxes import Floats, Integers
from geodet.event.zones import grid
from geodet.lonlat import Bounds, Plane, Shapes, metres_per_degree, span
from geodet.vectors.read import LONLAT

Ground = Mapping[str, shapely.Geometry]
"""The shape of each status: `assessed`, `failed` and `empty`."""
NOWHERE = (0, 0, 1e-3, 1e-3)
"""The bounds of a map that has nothing to show."""
POSITION = "place_position"
"""The column that says where each of the places that stand in for zones is."""
_LEAST_FILL = 0.06
"""Shapes that fill less of the square around them are specks."""
_LEAST_INSET_FILL = 0.2
"""An inset is small, so what it shows must fill more of it."""
_LEAST_GAP = 0.03
"""Of a map's long side. Parting at a narrower gap, as at a cloud over a long strip, would enlarge nothing."""


class _Cut(NamedTuple):
    gap: float
    first: Integers
    second: Integers


def part_boxes(shapes: Shapes) -> Floats:
    """(n, 4): the bounds of each part of shapes that conform. None of them crosses 180 degrees."""
    boxes = shapely.bounds(shapely.get_parts(shapes))
    return boxes[~np.isnan(boxes[:, 0])]


def gather(boxes: Floats, most: int | None = None, least_gap: float = _LEAST_GAP) -> list[Bounds]:
    """The bounds of each place, from west to east. Specks are parted at their widest gap, again and again."""
    whole = span(boxes)
    if whole is None:
        return []
    metres = _unbroken_metres(boxes, whole)
    places: list[Integers] = []
    waiting: list[Integers] = [np.arange(len(boxes))]
    while waiting:
        group = waiting.pop(0)
        has_room = most is None or len(places) + len(waiting) + 2 <= most
        least_fill = _LEAST_FILL if len(group) == len(boxes) else _LEAST_INSET_FILL
        cut = _cut(metres, group, least_fill, least_gap) if has_room else None
        if cut:
            waiting += [cut.first, cut.second]
        else:
            places.append(group)
    places.sort(key=lambda group: metres[group, 0].min())
    return [span(boxes[group]) or whole for group in places]


def _unbroken_metres(boxes: Floats, whole: Bounds) -> Floats:
    west, south, _, north = whole
    degrees = boxes.copy()
    degrees[boxes[:, 0] < west, ::2] += 360
    return degrees * np.tile(metres_per_degree((south + north) / 2), 2)


def _cut(metres: Floats, group: Integers, least_fill: float, least_gap: float) -> _Cut | None:
    if len(group) < 2:
        return None
    low = metres[group, :2]
    high = metres[group, 2:]
    side = (high.max(axis=0) - low.min(axis=0)).max()
    if (high - low).prod(axis=1).sum() >= least_fill * side**2:
        return None
    cuts = []
    for axis in 0, 1:
        order = low[:, axis].argsort()
        gaps = low[order[1:], axis] - np.maximum.accumulate(high[order[:-1], axis])
        after = gaps.argmax() + 1
        cuts.append(_Cut(gaps.max(), group[order[:after]], group[order[after:]]))
    widest = max(cuts, key=lambda cut: cut.gap)
    return widest if widest.gap > least_gap * side else None


def ground_places(ground: Ground) -> list[Bounds]:
    """At least one."""
    return gather(part_boxes(np.array(list(ground.values())))) or [NOWHERE]


def stand_in_zones(ground: Ground) -> GeoDataFrame:
    """For want of the user's zones: a grid, or where the ground is scattered, its places, numbered from the west."""
    places = ground_places(ground)
    if len(places) == 1:
        return grid(places[0])
    columns = {
        "name": [f"Place {number}" for number, _ in enumerate(places, 1)],
        POSITION: [position_text(Plane.around(place)) for place in places],
    }
    return GeoDataFrame(columns, geometry=shapely.box(*np.transpose(places)), crs=LONLAT)


def position_text(middle: Plane) -> str:
    lon = (middle.lon + 180) % 360 - 180
    return f"{abs(middle.lat):.3f}°{'S' if middle.lat < 0 else 'N'} {abs(lon):.3f}°{'W' if lon < 0 else 'E'}"


def size_m(bounds: Bounds) -> Floats:
    """Width and height."""
    west, south, east, north = bounds
    width = east - west if east >= west else east - west + 360
    return np.array([width, north - south]) * metres_per_degree((south + north) / 2)


def framed(bounds: Bounds, margin: float, shapes: tuple[float, float]) -> Bounds:
    """With a `margin` (a share of the long side), and widened until height over width lies between the `shapes`."""
    flattest, tallest = shapes
    size = size_m(bounds)
    width, height = size + 2 * margin * size.max()
    size = np.array([max(width, height / tallest), max(height, width * flattest)])
    middle = Plane.around(bounds)
    reach = np.minimum(size / 2 / metres_per_degree(middle.lat), (179.9, 90))
    west, east = ((middle.lon + np.array([-1, 1]) * reach[0] + 180) % 360 - 180).tolist()
    return west, float(middle.lat - reach[1]), east, float(middle.lat + reach[1])


def within(bounds: Bounds, lon: Floats, lat: Floats) -> np.ndarray:
    """Which of the points lie in the bounds."""
    west, south, east, north = bounds
    is_between = (lon >= west) & (lon <= east) if west <= east else (lon >= west) | (lon <= east)
    return is_between & (lat >= south) & (lat <= north)
