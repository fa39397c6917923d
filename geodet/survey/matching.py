"""Finds the footprint that a photo or video shows, from where its camera stood and pointed."""

from dataclasses import dataclass

import numpy as np
import shapely
from geopandas import GeoDataFrame

from geodet.imagery.photos import Position
from geodet.lonlat import Plane, metres_per_degree

REACH_M = 30
"""From the far side of a street, with a phone's error of some metres."""
HALF_VIEW_DEGREES = 45
"""Half of a phone's field of view, and the error of its compass."""
DOUBT_M = 5
"""A phone's position cannot tell which of two footprints is nearer, if they differ by less."""


@dataclass(frozen=True)
class Match:
    row: int
    is_doubtful: bool
    is_sure: bool
    """The camera faced it, or stood in it."""
    in_reach: frozenset[int]
    """The rows of all that it could have shown."""


def match(footprints: GeoDataFrame, position: Position, heading: float | None) -> Match | None:
    """The nearest footprint in reach and in view. With no `heading`, or none in view, the nearest in reach."""
    reach = REACH_M / metres_per_degree(position[1])
    rows = footprints.sindex.query(shapely.box(*(position - reach), *(position + reach)), sort=True)
    near = Plane(*position).project(footprints.geometry.iloc[rows].to_numpy())
    metres = shapely.distance(near, shapely.Point(0, 0))
    in_reach = metres <= REACH_M
    if not in_reach.any():
        return None
    in_view = in_reach & shapely.intersects(near, None if heading is None else _view(heading))
    reached = frozenset(rows[in_reach].tolist())
    if in_view.any():
        return Match(int(rows[in_view][metres[in_view].argmin()]), is_doubtful=False, is_sure=True, in_reach=reached)
    as_near = in_reach & (metres < metres.min() + DOUBT_M)
    is_inside = bool(metres.min() == 0)
    return Match(int(rows[metres.argmin()]), is_doubtful=bool(as_near.sum() > 1), is_sure=is_inside, in_reach=reached)


def _view(heading: float) -> shapely.Polygon:
    """The ground in front of a camera, in metres east and north of it."""
    bearings = np.radians(heading + np.linspace(-HALF_VIEW_DEGREES, HALF_VIEW_DEGREES, 9))
    return shapely.Polygon([(0, 0), *REACH_M * np.column_stack([np.sin(bearings), np.cos(bearings)])])
