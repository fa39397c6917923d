"""What the page shows beside the map: a collection's classes with their scores, and where its buildings are."""

import threading
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa
from cachetools import LRUCache, cached

from geodet.classes import NOT_A_BUILDING
from geodet.event.stamps import subfolders
from geodet.index import items
from geodet.index.buildings import LiveLayer
from geodet.index.dots import PERCENTS, Dots, every_dot
from geodet.index.tables import COLLECTIONS, FOLDERS, ITEMS, LAYERS
from geodet.jobs.wording import without_options
from geodet.publish.folder import ITEM
from geodet.publish.stac import Json
from geodet.service.map.places import scattered_places
from geodet.service.map.visits import CACHED_COLLECTIONS, Visits


def newest_first(connection: sa.Connection) -> list[str]:
    """The collections that have buildings, by their last run."""
    latest = sa.func.max(LAYERS.c.created).desc()
    names = sa.select(LAYERS.c.collection).join(COLLECTIONS, COLLECTIONS.c.id == LAYERS.c.collection)
    return list(connection.scalars(names.group_by(LAYERS.c.collection).order_by(latest, LAYERS.c.collection)))


def runs_version(connection: sa.Connection) -> str | None:
    """Changes when any run or survey comes, changes or goes. None while there is none."""
    count, latest = connection.execute(sa.select(sa.func.count(), sa.func.max(ITEMS.c.created))).one()
    last_key = connection.scalar(sa.select(sa.func.max(ITEMS.c.key)))
    return f"{count}-{last_key}-{latest}" if count else None


def unindexed_runs(connection: sa.Connection, out: Path, collection: str) -> set[str]:
    """A large run is in its folder some time before it is in the index."""
    homes = [Path(home) for home in subfolders(out) if home.name == collection]
    on_disk = {run.name for home in homes for run in subfolders(home) if Path(run, ITEM).is_file()}
    return on_disk - set(connection.scalars(sa.select(FOLDERS.c.id).where(FOLDERS.c.collection == collection)))


@cached(
    LRUCache(CACHED_COLLECTIONS),
    lambda _, layer, visits, run_id: (layer.revision, visits.version, run_id),
    condition=threading.Condition(),
)
def summary(connection: sa.Connection, layer: LiveLayer, visits: Visits, run_id: str | None) -> Json:
    """With `run_id`, the scores are of the buildings that stand from that run. Each `count` is of them all."""
    dots = every_dot(connection, layer.id, visits.require(run_id))
    classes = layer.classes
    histograms = _histograms(dots)
    item = items.item(connection, layer.id, run_id) if run_id else {}
    return {
        "id": layer.id,
        "run": run_id,
        "revision": layer.revision,
        "runs": len(visits.run_keys),
        "imagery_version": visits.version,
        "bbox": item.get("bbox") or layer.extent["spatial"]["bbox"][0],
        "omissions": _omissions(item["properties"]) if item else None,
        "partial_runs": _partial_runs(connection, layer.id),
        "places": [] if run_id else scattered_places(visits, dots, classes),
        "reviewed": layer.reviewed,
        "conflicts": layer.conflicts,
        "grades": layer.grades,
        "classes": [
            {
                "name": name,
                "colour": classes.colours[name],
                "rank": classes.rank(name),
                "may_be_damage": classes.may_be_damage(name),
                "is_building": name != NOT_A_BUILDING,
                "count": layer.counts.get(name, 0),
                "scores": histograms.get((name, False), np.zeros(PERCENTS, int)).tolist(),
                "unmatched_scores": histograms.get((name, True), np.zeros(PERCENTS, int)).tolist(),
            }
            for name in classes.by_severity
        ],
    }


def _omissions(properties: Json) -> dict[str, list[str]]:
    """What a run left out or assumed, in words for someone who has no command line."""
    told = {
        name: [f"{each['name']}: {each['cause']}" for each in properties[f"geodet:{name}"]]
        for name in ("failed", "skipped")
    }
    told["notes"] = properties.get("geodet:notes", [])
    return {name: [without_options(text) for text in texts] for name, texts in told.items()}


def _partial_runs(connection: sa.Connection, collection: str) -> list[str]:
    is_partial = ITEMS.c.properties["geodet:status"].as_string() == "partial"
    overhead = sa.select(ITEMS.c.id).join(LAYERS, LAYERS.c.key == ITEMS.c.key).where(LAYERS.c.collection == collection)
    return list(connection.scalars(overhead.where(is_partial).order_by(ITEMS.c.created.desc())))


def _histograms(dots: Dots) -> dict[tuple[str, bool], Any]:
    """By class, and by whether they are unmatched."""
    found: dict[tuple[str, bool], Any] = {}
    for kind, histogram in zip(dots.kinds, dots.histograms(), strict=True):
        found[kind.name, kind.is_unmatched] = found.get((kind.name, kind.is_unmatched), 0) + histogram
    return found
