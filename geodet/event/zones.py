"""Counts buildings by district, or by the cells of a grid."""

from collections.abc import Iterable, Sequence
from string import ascii_uppercase

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.lonlat import Bounds, Plane, Shapes, conform
from geodet.vectors.columns import apart_from
from geodet.vectors.read import LONLAT

OUTSIDE = "(outside every zone)"
_GRID_CELLS = 8
"""The most cells along a side: more could not be labelled on the report's map."""
_GRID_SIDES_M = [step * 10**power for power in range(2, 8) for step in (1, 2, 5)]


def grid(bounds: Bounds) -> GeoDataFrame:
    """Square cells of a round size, named as on a street map: A1 is in the north-west."""
    plane = Plane.around(bounds)
    (left, bottom), (right, top) = plane.metres(np.reshape(bounds, (2, 2)))
    side = next(side for side in _GRID_SIDES_M if side * _GRID_CELLS >= max(right - left, top - bottom))
    row, column = np.mgrid[: np.ceil((top - bottom) / side), : np.ceil((right - left) / side)].reshape(2, -1)
    x = left + column * side
    y = top - row * side
    cells = shapely.box(x, np.maximum(y - side, bottom), np.minimum(x + side, right), y)
    names = [f"{ascii_uppercase[int(c)]}{int(r) + 1}" for r, c in zip(row, column, strict=True)]
    return GeoDataFrame({"name": names}, geometry=shapely.transform(cells, plane.degrees), crs=LONLAT)


def polygons(table: GeoDataFrame) -> Shapes:
    """A table's shapes, fit for overlay however they were drawn."""
    return shapely.make_valid(conform(table.geometry.to_numpy()), method="structure")


def tally(shapes: Shapes, centres: Iterable[pd.DataFrame], classes: Sequence[str]) -> pd.DataFrame:
    """Features (`class`, `lon`, `lat`) by zone and class, with a last row for those in no zone.

    Each counts once: in the zone that holds its middle, or in the smallest of several.
    """
    by_size = np.argsort(shapely.area(shapes), kind="stable")
    shapely.prepare(shapes)
    counts = np.zeros((len(shapes) + 1, len(classes)), int)
    for piece in centres:
        middles = shapely.STRtree(shapely.points(piece["lon"], piece["lat"], handle_nan="skip"))
        candidate, feature = middles.query(shapes[by_size], predicate="intersects")
        rank = np.full(len(piece), len(shapes))
        np.minimum.at(rank, feature, candidate)
        zone = np.append(by_size, len(shapes))[rank]
        np.add.at(counts, (zone, pd.Index(classes).get_indexer(piece["class"])), 1)
    return pd.DataFrame(counts, columns=list(classes))


def count_points(zones: GeoDataFrame, points: Iterable[pd.DataFrame]) -> list[int]:
    """How many of the points (`lon`, `lat`) count in each zone."""
    counts = tally(polygons(zones), (piece.assign(**{"class": "any"}) for piece in points), ["any"])
    return counts["any"].iloc[:-1].tolist()


def summarise(zones: GeoDataFrame, counts: pd.DataFrame, assessed: shapely.Geometry) -> GeoDataFrame:
    """Each zone's name, share assessed and counts, then its own attributes."""
    shapes = polygons(zones)
    shapely.prepare(assessed)
    share = shapely.covers(assessed, shapes).astype(float)
    # An overlay with a whole flight's outline is slow, so only the zones on its edge get one.
    edge = shapely.intersects(assessed, shapes) & (share == 0) & (shapely.area(shapes) > 0)
    share[edge] = shapely.area(shapely.intersection(shapes[edge], assessed)) / shapely.area(shapes[edge])
    head = pd.DataFrame({"zone": [*_names(zones), OUTSIDE], "assessed_share": [*share.round(4), np.nan]})
    own = apart_from(zones, [*head, *counts]).convert_dtypes()
    table = GeoDataFrame(pd.concat([head, counts, own], axis=1))
    return table if counts.iloc[-1].any() else table.iloc[:-1]


def _names(zones: GeoDataFrame) -> pd.Series:
    """The column that best tells zones apart, preferring text, and a heading with "name" in it."""

    def merit(heading: str) -> tuple[bool, bool, bool, int]:
        values = zones[heading].dropna()
        distinct = values.nunique()
        return distinct > len(zones) / 2, pd.api.types.is_string_dtype(values), "name" in heading.lower(), distinct

    numbers = pd.Series(range(1, len(zones) + 1)).astype(str)
    heading = max(zones.columns.drop("geometry"), key=merit, default=None)
    return numbers if heading is None else zones[heading].astype("string").fillna(numbers)
