"""Runs made by code."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.classes import NOT_ASSESSED, NOT_DETECTED
from geodet.detect.placed import DETECTION
from geodet.grade.buildings import FOOTPRINTS, NONE
from geodet.grade.choose import Sighted, choose
from geodet.grade.footprints import Footprints
from geodet.grade.known import Known
from geodet.inference.card import Card
from geodet.lonlat import Plane, extent
from geodet.pipeline.output import write_outputs
from geodet.publish import fields
from geodet.publish.coverage import described, write_coverage
from geodet.publish.folder import RunFolder
from geodet.publish.layer import write_layer
from geodet.publish.record import Run, Source
from geodet.publish.run import write_formats, write_item
from geodet.publish.tree import staging
from geodet.publish.whereabouts import write_whereabouts
from geodet.report.canvas import Patch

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
    columns = {"id": ids, "class": classes, "score": score, "area_m2": 100.0, "scene": "a.tif"}
    return shapes(boxes, plane, **columns, datetime=CAPTURED, model="made")


def houses(count, spacing=25, size=10):
    """The boxes of a square town whose south-west corner is at the origin."""
    corners = np.column_stack(np.divmod(np.arange(count), int(np.ceil(count**0.5)))) * spacing + 5.0
    return np.hstack([corners, corners + size])


def town(count, plane=JOPLIN):
    return detections(houses(count), np.resize(CLASSES, count), plane)


def record(ground=(0, 0, 300, 300), plane=JOPLIN, **changes):
    defaults = {
        "id": "run-1",
        "collection": "storm",
        "card": card(),
        "sources": [Source("a.tif", "/imagery/a.tif", CAPTURED, "CC-BY-4.0", "EPSG:32615")],
        "coverage": shapes(ground, plane, scene=["a.tif"], status=["assessed"]),
    }
    run = Run(**defaults | changes)
    return replace(run, coverage=described(run.coverage, run.sources))


@dataclass
class OnePicture:
    """Stands in for a run's imagery."""

    patch: Patch | None = None

    def thumbnails(self):
        return [self.patch] if self.patch else []

    def scenes(self, role):
        return {}

    def close_up(self, scene, canvas):
        return self.patch


def sighted(found, assessed, classes=CLASSES):
    """A scene that shows the `assessed` ground, in which the boxes of `detections` were found."""
    boxes = np.empty(len(found), DETECTION)
    boxes["corners"] = shapely.get_coordinates(found.geometry).reshape(-1, 5, 2)[:, :4]
    boxes["score"] = found["score"]
    boxes["label"] = pd.Index(classes).get_indexer(found["class"])
    west, south, east, north = extent(np.array([assessed]))
    return Sighted(shapely.box(west, south, west + (east - west) % 360, north), assessed, boxes, boxes[:0])


def published(out, pieces=(), run=None, imagery=None, footprints=None, zones=None):
    """A run of one scene with no grader, whose detections are given as tables. `footprints` are `identified`."""
    run = replace(run or record(), has_footprints=footprints is not None)
    with staging(out, run.collection, run.id) as folder:
        found = pd.concat([detections([], "none"), *pieces], ignore_index=True)
        layers = {"detections": _typed(found, fields.DETECTIONS)}
        found = found.assign(building_id=found["id"], detection_id=found["id"], evidence="detection")
        layers["buildings"] = _typed(found.assign(found_in="after"), fields.buildings(run.grades))
        if footprints is not None:
            layers["buildings"], unmatched = _graded(footprints, found, run)
            layers["unmatched"] = _typed(unmatched.assign(found_in="unmatched"), fields.unmatched(run.grades))
        for name, table in layers.items():
            write_layer(folder / f"{name}.parquet", [table])
        write_outputs(folder, run, imagery or OnePicture(), zones, None, 0)
        write_whereabouts(out, run.id, {"after": {source.name: source.href for source in run.sources}, "before": {}})
    return RunFolder(out / run.collection / run.id)


def _typed(table, kinds):
    return table.reindex(columns=[*kinds, "geometry"]).astype(kinds)


def _graded(footprints, found, run):
    assessed = run.coverage.query("status == 'assessed'")
    choice = choose(sighted(found, assessed.union_all(), run.grades), Known(Footprints(footprints)))
    box = pd.Series(choice.buildings["box"], choice.buildings["id"]).reindex(footprints["building_id"])
    seen = box.notna().to_numpy()
    rows = pd.DataFrame(found.drop(columns="geometry")).reindex(box.fillna(NONE)).reset_index(drop=True)
    rows["class"] = rows["class"].where(rows["class"].notna(), np.where(seen, NOT_DETECTED, NOT_ASSESSED))
    for name in "scene", "datetime":
        rows[name] = pd.Series(assessed[name].iloc[0], rows.index).where(seen)
    footprints = footprints.reset_index(drop=True)
    rows = GeoDataFrame(
        rows.assign(building_id=footprints["building_id"], found_in=FOOTPRINTS), geometry=footprints.geometry
    )
    own = footprints.drop(columns=["building_id", "geometry"])
    return _typed(rows, fields.buildings(run.grades)).join(own), found[choice.unmatched(np.ones(seen.sum(), bool))]


def surveyed(out, name, places, **changes):
    """A ground-level run with a photo at each place in metres; at None, one with no position."""
    points = shapes([(*(place or (0, 0)),) * 2 for place in places], scene=["a.jpg"] * len(places), status="assessed")
    points.geometry = [shape.centroid if place else None for shape, place in zip(points.geometry, places, strict=True)]
    ground = card(["crack"]).model_copy(update={"view": "ground"})
    run = record(id=name, card=ground, coverage=points, sources=[Source("a.jpg", "/photos/a.jpg")], **changes)
    with staging(out, run.collection, name) as folder:
        found = detections(np.zeros((len(places), 4)), "crack").set_geometry(points.geometry)
        write_formats(write_layer(folder / "detections.parquet", [found], "Point"), run.classes, ".geojson")
        write_coverage(folder, run.coverage, "Point")
        write_item(folder, run, {"crack": len(places)}, {})
    return RunFolder(out / run.collection / name)
