"""Runs for the index to read, and short ways to ask it."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from geodet.index.buildings import layer
from geodet.index.selection import Query
from geodet.publish.record import Source
from geodet.query import cql
from geodet.vectors.footprints import identified
from tests.publish.made import CLASSES, JOPLIN, detections, published, record

MAY = datetime(2011, 5, 1, 12, tzinfo=UTC)


def run(out, name, boxes, classes=None, ground=(0, 0, 300, 300), day=1, plane=JOPLIN, footprints=None, **changes):
    """Publish boxes in metres, captured on a day of May 2011 or None. Their ids are `name-0`, `name-1` and so on.

    Each run has a scene of its own with a sure date, unless `scene_id` or `sure` says otherwise.
    """
    captured = day and MAY + timedelta(days=day - 1)
    found = detections(boxes, np.resize(classes or CLASSES, len(boxes)), plane)
    found = found.assign(id=[f"{name}-{n}" for n in range(len(boxes))], datetime=pd.to_datetime(captured, utc=True))
    found["score"] = np.resize([0.35, 0.5, 0.65, 0.8], len(boxes))
    origin = {
        "date_source": "option" if changes.pop("sure", True) else "tag",
        "scene_id": changes.pop("scene_id", name),
    }
    source = Source("a.tif", "/imagery/a.tif", captured, "CC-BY-4.0", **origin)
    made = record(ground, plane, **{"id": name, "sources": [source]} | changes)
    return published(out, [found], made, footprints=None if footprints is None else identified(footprints))


def standing(index, where=None, collection="storm", **query):
    """The properties of the buildings in a layer."""
    with index.reading() as connection:
        buildings = layer(connection, collection)
        selection = buildings.select(connection, Query(filters=[cql.parse(where)] if where else [], **query))
        return [each["properties"] for rows in selection.batches(connection, 50) for each in buildings.features(rows)]


def ids(index, where=None, **query):
    return sorted(each["id"] for each in standing(index, where, **query))
