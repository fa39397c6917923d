"""Finds the buildings in the imagery from before the event, one for each although its scenes overlap."""

from collections.abc import Iterable

import numpy as np
from geopandas import GeoDataFrame

from geodet.boxes import Floats
from geodet.classes import Classes
from geodet.detect.placed import place
from geodet.detect.scene import DetectedScene
from geodet.detect.standing import settle
from geodet.detect.visits import Visit
from geodet.grade.buildings import BEFORE, BUILDING, Buildings, cut_at_180, from_boxes, from_outlines
from geodet.grade.known import Before, Pictured, Register
from geodet.lonlat import conform

# Whatever the detector calls a building here, it is only asked where the buildings are.
_INTACT = "undamaged"


def find_before(scenes: Iterable[DetectedScene], thresholds: Floats, least: Floats) -> Before:
    """The boxes that reach the `least` score of their class. Scenes are numbered as they come, the preferred last."""
    visits = []
    found = [np.empty(0, BUILDING)]
    for number, detected in enumerate(scenes):
        boxes = place(detected.merged(least), detected.frame)
        buildings = from_boxes(boxes, BEFORE)
        buildings["before_scene"] = number
        buildings["before_label"] = boxes["label"]
        buildings["before_score"] = boxes["score"]
        found.append(buildings)
        visits.append(_visit(detected))
    buildings = _standing(np.concatenate(found), visits)
    return Before(Register(buildings), Pictured([visit.ground for visit in visits]), thresholds)


def _visit(detected: DetectedScene) -> Visit:
    scene = detected.frame.grid.scene
    (ground,) = conform(np.array([detected.ground().assessed]))
    captured = scene.datetime.timestamp() if scene.datetime else None
    return Visit(scene.scene_id, scene.name, ground, Classes.of([_INTACT]), captured)


def _standing(buildings: Buildings, visits: list[Visit]) -> Buildings:
    buildings["outline"] = cut_at_180(buildings["outline"])
    columns = {
        "visit": buildings["before_scene"],
        "building_id": buildings["id"],
        "class": _INTACT,
        "score": buildings["before_score"],
    }
    sightings = GeoDataFrame(columns, geometry=buildings["outline"].copy())
    verdict = settle(visits, lambda: [sightings])
    rows = list(verdict.outlines)
    joined = from_outlines(buildings["id"][rows], BEFORE, np.array(list(verdict.outlines.values()), object))
    for field in "outline", "inside":
        buildings[field][rows] = joined[field]
    return np.delete(buildings, verdict.fallen.index)
