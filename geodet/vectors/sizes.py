"""Tells buildings from the wards, areas of interest and backgrounds that are drawn in the same files."""

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray

from geodet.boxes import Floats
from geodet.lonlat import Shapes, metres_per_degree

LARGEST_BUILDING_M2 = 50_000
"""Five hectares. Only a few factories, warehouses and airport terminals are larger, and no model can grade those."""
LARGEST_TYPICAL_BUILDING_M2 = 5_000
"""A layer whose median is larger than this is not one of buildings."""
MOST_ENCLOSED = 10
"""A shape that holds more than this many others, each far smaller, is a block or an area."""
_ENCLOSED_SHARE = 0.1
_MOST_NAMED = 3


def areas_m2(lonlat: Shapes) -> Floats:
    west, south, east, north = shapely.bounds(lonlat).T
    square_degrees = shapely.area(lonlat)
    across_180 = (east - west > 359) & (north - south < 1)
    eastwards = shapely.transform(lonlat[across_180], lambda x, y: (x % 360, y), interleaved=False)
    square_degrees[across_180] = shapely.area(eastwards)
    return square_degrees * metres_per_degree((south + north) / 2).prod(axis=-1)


def is_too_large(lonlat: Shapes) -> NDArray[np.bool_]:
    """Which polygons are too large to be a building, by their area or by the others that they hold."""
    areas = areas_m2(lonlat)
    too_large = areas > LARGEST_BUILDING_M2
    holders, held = shapely.STRtree(lonlat).query(lonlat)
    is_far_smaller = areas[held] < _ENCLOSED_SHARE * areas[holders]
    holders = holders[is_far_smaller]
    held = held[is_far_smaller]
    is_inside = shapely.intersects(lonlat[holders], shapely.centroid(lonlat[held]))
    return too_large | (np.bincount(holders[is_inside], minlength=len(lonlat)) > MOST_ENCLOSED)


def too_large_note(name: str, left_out: GeoDataFrame) -> str:
    """Names the largest few. `left_out` is in longitude and latitude."""
    areas = areas_m2(left_out.geometry.to_numpy())
    largest = np.argsort(-areas, kind="stable")[:_MOST_NAMED]
    named = "; ".join(_describe(left_out.iloc[row], areas[row]) for row in largest)
    more = f"; and {len(left_out) - _MOST_NAMED:,} more" if len(left_out) > _MOST_NAMED else ""
    count = "1 polygon" if len(left_out) == 1 else f"{len(left_out):,} polygons"
    return f"Left out of {name}, as too large for a building: {count} ({named}{more})."


def _describe(feature: pd.Series, area_m2: float) -> str:
    texts = {str(heading): value for heading, value in feature.items() if isinstance(value, str) and value}
    headings = sorted(texts, key=lambda heading: "name" not in heading.lower())
    label = f'"{texts[headings[0]][:40]}", ' if headings else ""
    middle = shapely.centroid(feature["geometry"])
    return f"{label}{area_m2 / 10_000:,.1f} ha at latitude {middle.y:.4f}, longitude {middle.x:.4f}"
