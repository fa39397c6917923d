"""Runs made by code."""

from datetime import UTC, datetime

import numpy as np
import shapely
from geopandas import GeoDataFrame

from geodet.inference.card import Card
from geodet.lonlat import Plane
from geodet.publish.folder import RunFolder
from geodet.publish.record import Imagery, Run, Source
from geodet.publish.run import write_detections, write_results
from geodet.publish.tree import staging
from geodet.vectors.overlays import Overlays

CLASSES = ["undamaged", "damaged", "destroyed"]
CAPTURED = datetime(2011, 5, 24, 17, 30, tzinfo=UTC)
JOPLIN = Plane(-94.5, 37.06)


def card(classes=CLASSES):
    accuracy = {"mAP": 0.512, "object_AP": 0.7, "per_class": dict.fromkeys(classes, 0.512)}
    return Card(
        name="made",
        view="overhead",
        classes=classes,
        network={"kind": "yolo"},
        resolution_m=0.5,
        input_size=1024,
        mean=(0, 0, 0),
        std=(1, 1, 1),
        calibration={},
        thresholds=dict.fromkeys(classes, 0.3),
        weights_sha256="0" * 64,
        recipe="none",
        training_data="none",
        licence="CC-BY-NC-SA-4.0",
        accuracy={"test": accuracy},
    )


def shapes(boxes, plane=JOPLIN, **columns):
    """Features from (left, bottom, right, top) in metres. The rings are clockwise, and not cut at 180 degrees."""
    metres = shapely.box(*np.reshape(boxes, (-1, 4)).T, ccw=False)
    return GeoDataFrame(columns, geometry=shapely.transform(metres, plane.degrees), crs=4326)


def detections(boxes, classes, plane=JOPLIN, score=0.8):
    ids = [f"d{number}" for number in range(len(boxes))]
    fields = {"id": ids, "class": classes, "score": score, "area_m2": 100.0, "scene": "a.tif"}
    return shapes(boxes, plane, **fields, datetime=CAPTURED, model="made")


def houses(count, spacing=25, size=10):
    """The boxes of a square town whose south-west corner is at the origin."""
    corners = np.column_stack(np.divmod(np.arange(count), int(np.ceil(count**0.5)))) * spacing + 5.0
    return np.hstack([corners, corners + size])


def town(count, plane=JOPLIN):
    return detections(houses(count), np.resize(CLASSES, count), plane)


def record(ground=(0, 0, 300, 300), plane=JOPLIN, **changes):
    fields = {
        "id": "run-1",
        "collection": "storm",
        "card": card(),
        "sources": [Source("a.tif", "/imagery/a.tif", CAPTURED, "CC-BY-4.0", "EPSG:32615")],
        "coverage": shapes(ground, plane, scene=["a.tif"], status=["assessed"]),
    }
    return Run(**fields | changes)


def published(out, pieces=(), run=None, imagery=None, **overlays):
    run = run or record()
    with staging(out, run.collection, run.id) as folder:
        write_detections(folder, pieces)
        write_results(folder, run, imagery or Imagery(), Overlays(**overlays))
    return RunFolder(out / run.collection / run.id)
