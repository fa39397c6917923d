"""Reads the times and shapes that queries hold."""

import json
import math
from datetime import UTC, datetime
from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate

from geodet.errors import InputError
from geodet.lonlat import WORLD, box_shape

OPEN = ("..", "")
LAST_OF_DAY = 86_399.999_999  # seconds
DATE_LENGTH = len("2024-09-27")


def seconds(text: Any) -> float:
    """An ISO 8601 time, in UTC unless it says otherwise."""
    try:
        time = datetime.fromisoformat(text.upper())
    except (ValueError, AttributeError):
        raise InputError(f"`{text}`", "is not a time", "Write 2024-09-27 or 2024-09-27T14:00:00Z") from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def interval(*ends: Any) -> tuple[float, float]:
    """One time, or a start and an end of which `..` is open. A date stands for its whole day."""
    if len(ends) not in (1, 2) or all(end in OPEN for end in ends):
        raise InputError("datetime", "is neither a time nor an interval", "Write TIME, START/END, START/.. or ../END")
    first = ends[0]
    last = ends[-1]
    start = -math.inf if first in OPEN else seconds(first)
    end = math.inf if last in OPEN else seconds(last)
    if last not in OPEN and len(last) <= DATE_LENGTH:
        end += LAST_OF_DAY
    if start > end:
        raise InputError("datetime", "ends before it starts", "Swap the two times")
    return start, end


def bbox_shape(bbox: Any) -> shapely.Geometry:
    """Four numbers, or six with heights, as a list or as text with commas."""
    try:
        corners = np.array(bbox.split(",") if isinstance(bbox, str) else bbox, float).reshape(2, -1)
        (west, south), (east, north) = corners[:, :2].tolist()
        # Maps ask for a little more than the world. Far more is a box in metres; beyond a pole, latitude came first.
        in_degrees = (abs(corners[:, :2]) <= (720, 180)).all()
        on_earth = max(south, -90) <= min(north, 90)
        if corners.shape[1] > 3 or not (in_degrees and on_earth):
            raise ValueError
    except (ValueError, TypeError, OverflowError):
        raise InputError("bbox", "is not a box in degrees", "Write WEST,SOUTH,EAST,NORTH, longitude first") from None
    if east - west >= 360:
        return box_shape((-180, south, 180, north))
    west, east = (side if abs(side) <= 180 else (side + 180) % 360 - 180 for side in (west, east))
    return box_shape((west, south, east, north))


def geojson_shape(geometry: Any) -> shapely.Geometry:
    try:
        shape = shapely.from_geojson(geometry if isinstance(geometry, str) else json.dumps(geometry))
        west, south, east, north = shape.bounds
        if not (abs(shapely.get_coordinates(shape)) <= (360, 180)).all() or south > 90 or north < -90:
            raise ValueError("its coordinates are not longitude and latitude, in that order")
        shape = shapely.make_valid(shapely.force_2d(shape))
        if west < -180 or east > 180:  # as a map gives it when panned round the world
            return shapely.union_all([translate(shape, turn) for turn in (-360, 0, 360)]) & box_shape(WORLD)
        return shape
    except (shapely.errors.GEOSException, ValueError) as error:
        raise InputError("geometry", f"cannot be used ({error})", "Give a GeoJSON geometry in degrees") from None
