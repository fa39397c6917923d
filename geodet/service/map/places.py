"""Where a collection's buildings are: the places of a scattered event, and a grid for one that has no zones."""

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.boxes import Floats
from geodet.classes import NOT_A_BUILDING, NOT_ASSESSED, Classes
from geodet.index.dots import WORLD, Dots, degrees
from geodet.lonlat import Bounds, Plane, middles, span
from geodet.publish.stac import Json
from geodet.report.places import gather, part_boxes, position_text, within
from geodet.service.map.visits import Visits

MOST_PLACES = 12
REACH = 0.025  # Degrees around each scene that count as its own, so that scenes some 30 km apart are one place.
LEAST_GAP = 0.4  # Of a view's long side: a narrower gap does not part it.
MOST_SQUARES = 40
FINEST_ZOOM = 17  # The grid's squares are the tiles of a zoom. These are 300 m wide at the equator.


def scattered_places(visits: Visits, dots: Dots, classes: Classes) -> list[Json]:
    """The worst first. There are none if one view shows the whole event well."""
    parted = _parted(part_boxes(visits.grounds))
    if len(parted) < 2:
        return []
    is_counted = np.array([not kind.is_unmatched and kind.name != NOT_A_BUILDING for kind in dots.kinds], bool)
    is_damage = np.array([classes.may_be_damage(kind.name) for kind in dots.kinds], bool)
    points = dots.placed().points
    points = points[is_counted[points["kind"]]]
    lon, lat = degrees(np.column_stack([points["x"], points["y"]]) / WORLD).T
    places: list[Json] = []
    for bounds in parted:
        kinds = points["kind"][within(bounds, lon, lat)]
        counts = {"buildings": len(kinds), "damage": int(is_damage[kinds].sum())}
        places.append({"name": position_text(Plane.around(bounds)), "bbox": bounds, **counts})
    return sorted(places, key=lambda place: (place["damage"], place["buildings"]), reverse=True)


def _parted(boxes: Floats) -> list[Bounds]:
    widened = np.add(boxes, (-REACH, -REACH, REACH, REACH)).clip(-180, 180)
    members = [within(place, *middles(boxes).T) for place in gather(widened, MOST_PLACES, LEAST_GAP)]
    return [bounds for own in members if (bounds := span(boxes[own]))]


def grid_table(dots: Dots, names: list[str]) -> GeoDataFrame:
    """A zone table of the finest grid that has buildings in few enough squares. Each is named by its middle."""
    zoom = FINEST_ZOOM
    counts = _by_square(dots, names)
    while len(counts) > MOST_SQUARES:
        zoom -= 1
        counts = counts.groupby([counts.index.get_level_values(axis) // 2 for axis in (0, 1)]).sum()
    top_left = counts.index.to_frame().to_numpy(np.int64)
    shapes = shapely.box(*degrees(top_left / 2**zoom).T, *degrees((top_left + 1) / 2**zoom).T, ccw=False)
    table = counts.reset_index(drop=True)
    share = 1 - table.get(NOT_ASSESSED, 0) / table.sum(axis=1)
    zones = [position_text(Plane(middle.x, middle.y)) for middle in shapely.centroid(shapes)]
    return GeoDataFrame(table.assign(zone=zones, assessed_share=share, assessed_of="buildings"), geometry=shapes)


def _by_square(dots: Dots, names: list[str]) -> pd.DataFrame:
    """The buildings of each class, by the column and row of the finest grid."""
    side = WORLD >> FINEST_ZOOM
    points = dots.placed().points
    points = points[~np.array([kind.is_unmatched for kind in dots.kinds], bool)[points["kind"]]]
    name = pd.Index(names).get_indexer(pd.Index([kind.name for kind in dots.kinds]))[points["kind"]]
    square, squares = pd.factorize((points["x"] // side).astype(np.int64) << FINEST_ZOOM | points["y"] // side)
    counts = np.bincount(square * len(names) + name, minlength=len(squares) * len(names))
    index = pd.MultiIndex.from_arrays(np.divmod(squares, 2**FINEST_ZOOM))
    return pd.DataFrame(counts.reshape(-1, len(names)), index, names)
