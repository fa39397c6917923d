"""A collection's zones as GeoJSON, ranked and shaded as in the report. One with no zones gets the squares of a grid."""

import json
import threading

import numpy as np
import pandas as pd
import shapely
import sqlalchemy as sa
from cachetools import LRUCache, cached

from geodet.classes import NOT_A_BUILDING, NOT_ASSESSED
from geodet.index.buildings import LiveLayer
from geodet.index.dots import every_dot
from geodet.lonlat import Shapes, box_shape, extent
from geodet.publish.stac import Json
from geodet.report.ranking import blanked, rank_zones, unseen_zones
from geodet.service.map.places import grid_table
from geodet.service.map.visits import CACHED_COLLECTIONS, Visits

DETAIL = 1 / 2000  # Of a zone's size: finer bends of its outline are not sent.
MOSTLY = 0.5  # A zone is shaded as free of damage only if this much of it was assessed.


@cached(
    LRUCache(CACHED_COLLECTIONS),
    lambda _, layer, visits: (layer.revision, visits.version),
    condition=threading.Condition(),
)
def ranked_zones(connection: sa.Connection, layer: LiveLayer, visits: Visits) -> Json:
    names = list(layer.counts)
    given = layer.zone_table(connection)
    table = grid_table(every_dot(connection, layer.id), names) if given is None else given
    ranking = rank_zones(blanked(table, names, unseen_zones(table, names)), layer.classes)
    counts = ranking.table[names].fillna(0).astype(int).to_dict("records")
    shapes = shapely.make_valid(ranking.table.geometry.to_numpy(), method="structure")
    outlines = shapely.to_geojson(_simplified(shapes))
    shades = ranking.shades
    seen = shapely.STRtree(visits.grounds)

    features = []
    for row, zone in enumerate(ranking.table[["zone", "assessed_share", "assessed_of"]].to_dict("records")):
        is_seen = not np.isnan(ranking.harm[row])
        damage = int(ranking.harm[row]) if is_seen else None
        share = None if pd.isna(zone["assessed_share"]) else zone["assessed_share"]
        is_shaded = is_seen and (bool(damage) or (share or 0) >= MOSTLY)
        properties = {
            "name": zone["zone"],
            "counts": counts[row],
            "assessed": sum(count for name, count in counts[row].items() if name not in (NOT_ASSESSED, NOT_A_BUILDING)),
            "damage": damage,
            "assessed_share": share,
            "assessed_of": None if pd.isna(zone["assessed_of"]) else zone["assessed_of"],
            "shade": str(shades[row]) if is_shaded else None,
            **_whereabouts(shapes[row], seen),
        }
        features.append({"type": "Feature", "geometry": json.loads(outlines[row] or "null"), "properties": properties})
    return {
        "type": "FeatureCollection",
        "features": features,
        "key": list(ranking.key.items()),
        "is_grid": given is None,
    }


def _simplified(shapes: Shapes) -> Shapes:
    size = np.sqrt(np.nan_to_num(shapely.area(shapes)))
    return shapely.transform(shapely.simplify(shapes, size * DETAIL), lambda lonlat: lonlat.round(6))


def _whereabouts(zone: shapely.Geometry | None, seen: shapely.STRtree) -> Json:
    """A click on a zone leads to its assessed part, which may be a speck in it. Its name is written there."""
    if zone is None or zone.is_empty:
        return {"focus": None, "middle": None}
    grounds = shapely.envelope(shapely.get_parts(seen.geometries[seen.query(zone, "intersects")]))
    parts = shapely.envelope(shapely.get_parts(zone))
    shared = shapely.intersection(grounds[:, None], parts[None, :]).ravel()
    focus = extent(shared[shapely.area(shared) > 0]) or extent(parts)
    in_focus = shapely.intersection(zone, box_shape(focus)) if focus else None
    middle = (in_focus or zone).point_on_surface()
    return {"focus": focus, "middle": (middle.x, middle.y)}
