"""Where sightings lie, in longitude and latitude: which of them meet, and whether some ground holds them.

A place is the bounds of an outline. Across 180 degrees its east is above 180, and with no outline it is NaN.
"""

import numpy as np
import shapely
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers, centres
from geodet.boxes.pairs import Index
from geodet.lonlat import Shapes, metres_per_degree, near_meridian

REACH_M = 1.5
"""An outline this close to the edge of what its scene shows may be cut."""
NAMESAKE_M = 50
"""Two scenes may put a building of one id this far apart."""
STREET_M = 50
"""Buildings whose centres are this close, both east to west and north to south, are of one street."""
PROBES = np.array([(0.25, 0.25), (0.25, 0.75), (0.75, 0.25), (0.75, 0.75)])
"""Ground holds a building if it holds these points of its bounds. A scene's edge runs through a cut one's corners."""
_INDEX_SLACK = 1e-6
"""In degrees. The index rounds, and the pairs must not depend on what else it holds."""


def unbroken(shapes: Shapes) -> Shapes:
    """Move the western part of each shape that is cut at 180 degrees to the east of it."""
    west, _, east, _ = shapely.bounds(shapes).T
    broken = east - west > 180
    shapes = shapes.copy()
    shapes[broken] = shapely.transform(shapes[broken], lambda lonlat: near_meridian(lonlat, 180))
    return shapes


def probes(places: Floats) -> Floats:
    """(n, 4, 2): the points of each place that `PROBES` names."""
    south_west = places[:, None, :2]
    north_east = places[:, None, 2:]
    return south_west + (north_east - south_west) * PROBES


def holds(ground: shapely.Geometry, lonlat: Floats) -> NDArray[np.bool_]:
    shapely.prepare(ground)
    lonlat = near_meridian(lonlat, 0)
    return shapely.intersects_xy(ground, lonlat[..., 0], lonlat[..., 1])


def metres_between(start: Floats, end: Floats) -> Floats:
    """(n, 2): how far east and north each `end` lies of its `start`."""
    return near_meridian(end - start, 0) * metres_per_degree(start[:, 1])


def grown(places: Floats, metres: float) -> Floats:
    margin = metres / metres_per_degree(centres(places)[:, 1])
    return places + np.hstack([-margin, margin])


def meeting(places: Floats, visit: Integers) -> Integers:
    """(n, 2): the pairs of rows from different visits whose places overlap, or are within reach of each other."""
    rows = np.flatnonzero(~np.isnan(places[:, 0]))
    found = [np.empty((0, 2), np.int64)]
    if not len(rows):
        return found[0]
    boxes = grown(places[rows], REACH_M)
    # What lies at 180 degrees is entered at -180 as well.
    furthest_west = min(boxes[:, 0].min(), -180)
    at_the_line = boxes[:, 2] - 360 >= furthest_west - _INDEX_SLACK
    rows = np.concatenate([rows, rows[at_the_line]])
    boxes = np.concatenate([boxes, boxes[at_the_line] - (360, 0, 360, 0)])
    for a, b in Index(boxes + np.array([-1, -1, 1, 1]) * _INDEX_SLACK).pairs():
        overlap = (boxes[a, :2] <= boxes[b, 2:]).all(axis=1) & (boxes[b, :2] <= boxes[a, 2:]).all(axis=1)
        wanted = overlap & (visit[rows[a]] != visit[rows[b]])
        found.append(np.column_stack([rows[a[wanted]], rows[b[wanted]]]))
    return np.concatenate(found)


def on_one_street(places: Floats, others: Floats) -> Integers:
    """(n, 2): the pairs of a row of `places` and a row of `others` that are of one street."""
    points = np.tile(centres(np.concatenate([places, others])), 2)
    side = np.repeat([0, 1], [len(places), len(others)])
    pairs = meeting(grown(points, STREET_M / 2 - REACH_M), side)
    return np.sort(pairs, axis=1) - (0, len(places))


def namesakes(ids: NDArray[np.uint64], places: Floats, visit: Integers) -> Integers:
    """(n, 2): the pairs of rows from different visits that have one id, and are near each other or have no outline."""
    order = np.argsort(ids)
    found = [np.empty((0, 2), np.int64)]
    first = np.arange(len(order))
    step = 0
    while len(first):
        step += 1
        first = first[first + step < len(order)]
        first = first[ids[order[first]] == ids[order[first + step]]]
        found.append(np.column_stack([order[first], order[first + step]]))
    pairs = np.concatenate(found)
    a, b = pairs.T
    apart = np.hypot(*metres_between(centres(places[a]), centres(places[b])).T)
    both_blank = np.isnan(places[a, 0]) & np.isnan(places[b, 0])
    return pairs[(visit[a] != visit[b]) & ((apart <= NAMESAKE_M) | both_blank)]
