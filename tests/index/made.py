"""Runs for the index to read, and short ways to ask it."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from geodet.index import cql
from geodet.index.buildings import layer
from geodet.index.selection import Query
from geodet.publish.record import Source
from geodet.publish.run import write_detections, write_item, write_vectors
from geodet.publish.tree import staging
from geodet.vectors.overlays import identified
from tests.publish.made import CLASSES, JOPLIN, card, detections, published, record, shapes

MAY = datetime(2011, 5, 1, 12, tzinfo=UTC)


def run(out, name, boxes, classes=None, ground=(0, 0, 300, 300), day=1, plane=JOPLIN, footprints=None, **changes):
    """Publish boxes in metres, captured on a day of May 2011 or None. Their ids are `name-0`, `name-1` and so on."""
    captured = day and MAY + timedelta(days=day - 1)
    found = detections(boxes, np.resize(classes or CLASSES, len(boxes)), plane)
    found = found.assign(id=[f"{name}-{n}" for n in range(len(boxes))], datetime=pd.Timestamp(captured))
    found["score"] = np.resize([0.35, 0.5, 0.65, 0.8], len(boxes))
    source = Source("a.tif", "/imagery/a.tif", captured, "CC-BY-4.0")
    overlays = {} if footprints is None else {"footprints": identified(footprints)}
    return published(out, [found], record(ground, plane, **{"id": name, "sources": [source]} | changes), **overlays)


def survey(out, name, places, **changes):
    """Publish a ground-level run with a photo at each place in metres; at None, one with no position."""
    points = shapes([(*(place or (0, 0)),) * 2 for place in places], scene=["a.jpg"] * len(places), status="assessed")
    points.geometry = [shape.centroid if place else None for shape, place in zip(points.geometry, places, strict=True)]
    ground = card(["crack"]).model_copy(update={"view": "ground"})
    made = record(id=name, card=ground, coverage=points, sources=[Source("a.jpg", "/photos/a.jpg")], **changes)
    with staging(out, made.collection, name) as folder:
        found = detections(np.zeros((len(places), 4)), "crack").set_geometry(points.geometry)
        write_detections(folder, [found])
        write_vectors(folder, made, "Point")
        write_item(folder, made, {})


def standing(index, where=None, collection="storm", **query):
    """The properties of the buildings in a layer."""
    with index.reading() as connection:
        buildings = layer(connection, collection)
        selection = buildings.select(connection, Query(filters=[cql.parse(where)] if where else [], **query))
        return [each["properties"] for rows in selection.batches(connection, 50) for each in buildings.features(rows)]


def ids(index, where=None, **query):
    return sorted(each["id"] for each in standing(index, where, **query))
