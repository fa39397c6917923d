"""The ground that a collection's runs assessed, did not assess and could not read, and what the page says of it."""

import json
import threading
from contextlib import suppress

import numpy as np
import shapely
from cachetools import LRUCache, cached

from geodet.index.dots import MAX_LATITUDE
from geodet.lonlat import area_km2
from geodet.publish.damage import DAMAGE
from geodet.publish.stac import Json
from geodet.service.map.visits import CACHED_COLLECTIONS, Visits

_WORLD = shapely.box(-180, -MAX_LATITUDE, 180, MAX_LATITUDE)


@cached(LRUCache(CACHED_COLLECTIONS), lambda visits, run_id: (visits.version, run_id), condition=threading.Condition())
def ground(visits: Visits, run_id: str | None) -> Json:
    """GeoJSON with a feature for each `status`."""
    own = visits.of_run(run_id)
    assessed = shapely.union_all(own.grounds)
    failed = _failed(own) - assessed
    parts = {"assessed": assessed, "not_assessed": _WORLD - assessed, "failed": failed}
    captured = [visit.captured for visit in own.visits if visit.captured is not None]
    return {
        "type": "FeatureCollection",
        "features": [
            {"type": "Feature", "properties": {"status": status}, "geometry": json.loads(shapely.to_geojson(shape))}
            for status, shape in parts.items()
            if not shape.is_empty
        ],
        "assessed_km2": area_km2(np.array([assessed])),
        "failed_km2": area_km2(np.array([failed])),
        "captured": [min(captured), max(captured)] if captured else None,
        "has_before": any(run.imagery("before") for run in own.runs if run.path.is_dir()),
    }


def _failed(visits: Visits) -> shapely.Geometry:
    """The index holds only assessed ground, so this comes from the few runs that did not read a whole scene."""
    shapes = []
    for run in {visit.run for visit in visits.visits if not visit.is_whole}:
        with suppress(*DAMAGE):  # The index names a damaged run.
            coverage = run.layer("coverage").read()
            shapes += list(coverage[coverage["status"] == "failed"].make_valid())
    return shapely.union_all(shapes)
