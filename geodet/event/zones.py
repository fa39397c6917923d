"""Counts buildings by district, or by the cells of a grid."""

from collections.abc import Iterable, Sequence
from string import ascii_uppercase

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.boxes import Floats, Integers
from geodet.classes import NOT_A_BUILDING, NOT_ASSESSED
from geodet.event.reviews import VOUCHED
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


def ground_by_status(coverage: GeoDataFrame) -> dict[str, shapely.Geometry]:
    """What one scene assessed is assessed, whatever became of another there."""
    shapes = polygons(coverage)
    assessed, failed, empty = (
        shapely.union_all(shapes[coverage["status"] == status]) for status in ("assessed", "failed", "empty")
    )
    return {"assessed": assessed, "failed": failed - assessed, "empty": empty - assessed - failed}


def zone_of(shapes: Shapes, lonlat: Floats) -> Integers:
    """The zone that holds each point, or the smallest of several. `len(shapes)` stands for none."""
    found = np.full(len(lonlat), len(shapes))
    by_lon = np.argsort(lonlat[:, 0], kind="stable")
    lon, lat = lonlat[by_lon].T.copy()
    west, south, east, north = shapely.bounds(shapes).T
    starts = np.searchsorted(lon, west, "left")
    stops = np.searchsorted(lon, east, "right")
    shapely.prepare(shapes)
    largest_first = np.argsort(shapely.area(shapes), kind="stable")[::-1]
    for zone in largest_first[(stops > starts)[largest_first]].tolist():
        strip = lat[starts[zone] : stops[zone]]
        near = starts[zone] + np.flatnonzero((strip >= south[zone]) & (strip <= north[zone]))
        found[by_lon[near[shapely.intersects_xy(shapes[zone], lon[near], lat[near])]]] = zone
    return found


def tally(shapes: Shapes, centres: Iterable[pd.DataFrame], classes: Sequence[str]) -> pd.DataFrame:
    """Features (`class`, `lon`, `lat`) by zone and class, with a last row for those in no zone."""
    counts = np.zeros((len(shapes) + 1, len(classes)), int)
    for piece in centres:
        zone = zone_of(shapes, piece[["lon", "lat"]].to_numpy(float))
        np.add.at(counts, (zone, pd.Index(classes).get_indexer(piece["class"])), 1)
    return pd.DataFrame(counts, columns=list(classes))


def count_points(zones: GeoDataFrame, points: Iterable[pd.DataFrame]) -> list[int]:
    """How many of the points (`lon`, `lat`) count in each zone."""
    counts = tally(polygons(zones), (piece.assign(**{"class": "any"}) for piece in points), ["any"])
    return counts["any"].iloc[:-1].tolist()


def summarise(zones: GeoDataFrame, counts: pd.DataFrame, assessed: shapely.Geometry) -> GeoDataFrame:
    """Each zone's name, share assessed and counts, then its own attributes."""
    share = area_share(polygons(zones), assessed)
    head = pd.DataFrame({"zone": [*zone_names(zones), OUTSIDE], "assessed_share": [*share.round(4), np.nan]})
    own = apart_from(zones, [*head, *counts]).convert_dtypes()
    table = GeoDataFrame(pd.concat([head, counts, own], axis=1))
    return table if counts.iloc[-1].any() else table.iloc[:-1]


def area_share(shapes: Shapes, assessed: shapely.Geometry) -> Floats:
    shapely.prepare(assessed)
    share = shapely.covers(assessed, shapes).astype(float)
    # An overlay with a whole flight's outline is slow, so only the zones on its edge get one.
    edge = shapely.intersects(assessed, shapes) & (share == 0) & (shapely.area(shapes) > 0)
    share[edge] = shapely.area(shapely.intersection(shapes[edge], assessed)) / shapely.area(shapes[edge])
    return share


def is_off_footprints(found_in: pd.Series, run: pd.Series) -> pd.Series:
    """Which buildings the footprints lack. What a run without footprints found may well be one of another run's."""
    is_footprint = found_in == "footprints"
    had_footprints = run.isin(run[is_footprint].unique())
    return (had_footprints & ~is_footprint) | (found_in == VOUCHED)


def zone_table(
    zones: GeoDataFrame, counts: pd.DataFrame, off_footprints: Integers, assessed: shapely.Geometry | Floats
) -> GeoDataFrame:
    """The table of an event's zones. `counts` and `off_footprints` have a last row for the buildings in none.

    Where footprints give a zone's total, its share assessed is of its buildings. Otherwise it is of its area, given the
    `assessed` ground or what `area_share` says of it.
    """
    counts = counts.reset_index(drop=True)
    of_area = assessed if isinstance(assessed, np.ndarray) else area_share(polygons(zones), assessed)
    in_zones = counts.iloc[:-1]
    footprints = zones["footprints"].to_numpy(np.int64, na_value=0)
    has_total = footprints > 0
    known = in_zones.sum(axis=1).to_numpy()
    away_from_imagery = (footprints + off_footprints[:-1] - known).clip(min=0)
    total = known + away_from_imagery - np.asarray(in_zones.get(NOT_A_BUILDING, 0))
    unseen = away_from_imagery + np.asarray(in_zones.get(NOT_ASSESSED, 0))
    share = np.where(has_total, 1 - unseen / total.clip(min=1), of_area)
    head = {
        "zone": [*zones["zone"], OUTSIDE],
        "assessed_share": [*share.round(4), np.nan],
        "assessed_of": [*np.where(has_total, "buildings", "area").tolist(), None],
        "footprints": pd.array([*zones["footprints"], None], "Int64"),
        "all_buildings": pd.array([*np.where(has_total, total, np.nan), None], "Int64"),
    }
    own = apart_from(zones.drop(columns=["zone", "footprints"]), [*head, *counts]).convert_dtypes()
    table = GeoDataFrame(pd.concat([pd.DataFrame(head), counts, own], axis=1))
    return table if counts.iloc[-1].any() else table.iloc[:-1]


def zone_names(zones: GeoDataFrame) -> pd.Series:
    """The column that best tells zones apart, preferring text, and a heading with "name" in it."""

    def merit(heading: str) -> tuple[bool, bool, bool, int]:
        values = zones[heading].dropna()
        distinct = values.nunique()
        return distinct > len(zones) / 2, pd.api.types.is_string_dtype(values), "name" in heading.lower(), distinct

    numbers = pd.Series(range(1, len(zones) + 1)).astype(str)
    heading = max(zones.columns.drop("geometry"), key=merit, default=None)
    return numbers if heading is None else zones[heading].astype("string").fillna(numbers)
