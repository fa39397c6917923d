"""The ground that a collection's runs assessed, did not assess and could not read, and what the page says of it."""

import json
import os
import threading
from contextlib import suppress

import numpy as np
import shapely
from cachetools import TTLCache, cached

from geodet.hrefs import is_remote
from geodet.index.dots import MAX_LATITUDE
from geodet.lonlat import area_km2
from geodet.publish.damage import DAMAGE
from geodet.publish.stac import Json
from geodet.publish.whereabouts import Role
from geodet.service.map.visits import CACHED_COLLECTIONS, Visits

KEPT_SECONDS = 30  # Imagery that was missing may come back, with no change in the runs.
_WORLD = shapely.box(-180, -MAX_LATITUDE, 180, MAX_LATITUDE)


@cached(
    TTLCache(CACHED_COLLECTIONS, KEPT_SECONDS),
    lambda visits, run_id: (visits.version, run_id),
    condition=threading.Condition(),
)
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
        "has_after": _has_imagery(own, "after"),
        "has_before": _has_imagery(own, "before"),
    }


def _has_imagery(visits: Visits, role: Role) -> bool:
    """Whether any of it may still be where it was."""
    hrefs = (href for run in visits.runs if run.path.is_dir() for href in run.imagery(role).values())
    return any(is_remote(href) or os.path.exists(href) for href in hrefs)  # noqa: PTH110 (Path raises if denied)


def _failed(visits: Visits) -> shapely.Geometry:
    """The index holds only assessed ground, so this comes from the few runs that did not read a whole scene."""
    shapes = []
    for run in {visit.run for visit in visits.visits if not visit.is_whole}:
        with suppress(*DAMAGE):  # The index names a damaged run.
            coverage = run.layer("coverage").read()
            shapes += list(coverage[coverage["status"] == "failed"].make_valid())
    return shapely.union_all(shapes)
