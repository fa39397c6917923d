"""The table of buildings that passes from stage to stage, and the grades that it is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers
from geodet.detect.placed import Detections, ids
from geodet.lonlat import Shapes, conform, metres_per_degree, near_meridian

FOOTPRINTS = "footprints"
BEFORE = "before"
AFTER = "after"
NONE = -1
"""No box, no scene, or no class."""
_REACH_M = 250
"""From a building's `inside`. A wider picture shows too little of a roof, and a stray corner can lie anywhere."""
_ADJOINING_M = 10
"""A part of a footprint that is further from its main part is another house."""

BUILDING = np.dtype(
    [
        ("id", object),
        ("found_in", object),
        ("outline", object),  # In longitude and latitude, where it was drawn or found.
        ("inside", "<f8", 2),  # A point in the outline.
        ("shift", "<f8", 2),  # The degrees that put the outline on the after scene.
        ("box", "<i4"),  # Which of the after scene's boxes lies on it.
        ("box_label", "<i4"),
        ("box_score", "<f4"),
        ("box_fit", "<f4"),  # The intersection over union of that box and the outline's own.
        ("before_scene", "<i4"),  # Which of the before scenes shows it.
        ("before_shift", "<f8", 2),
        ("before_label", "<i4"),
        ("before_score", "<f4"),
    ]
)
Buildings = NDArray[np.void]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Grades:
    """A row for each of a scene's buildings."""

    label: Integers
    """Its class; NONE where no building was seen."""
    score: Floats
    probability: Floats
    """(buildings, classes)."""
    keep: Mask
    """False for what was found in imagery, and is no building after all."""
    outline: Shapes
    """On the after scene; None where it is no better known than it was."""


def new_buildings(names: NDArray[Any], found_in: str, outlines: Shapes, inside: Floats) -> Buildings:
    buildings = np.zeros(len(outlines), BUILDING)
    buildings["id"] = names
    buildings["found_in"].fill(found_in)
    buildings["outline"] = outlines
    buildings["inside"] = inside
    for field in "box", "box_label", "before_scene", "before_label":
        buildings[field] = NONE
    return buildings


def from_outlines(names: NDArray[Any], found_in: str, outlines: Shapes) -> Buildings:
    outlines = cut_at_180(outlines)
    inside = shapely.bounds(shapely.point_on_surface(outlines))[:, :2]
    return new_buildings(names, found_in, outlines, inside)


def cut_at_180(outlines: Shapes) -> Shapes:
    """Fit to be looked up by place. The other outlines are not copied, since there may be a million."""
    west, _, east, _ = shapely.bounds(outlines).T
    across = (east - west > 180) | (west < -180) | (east > 180)
    outlines = outlines.copy()
    outlines[across] = conform(outlines[across])
    return outlines


def from_boxes(found: Detections, found_in: str) -> Buildings:
    return new_buildings(ids(found), found_in, shapely.polygons(found["corners"]), found["corners"].mean(axis=1))


def on_after(buildings: Buildings) -> Shapes:
    """Each outline as it is to be looked at in the after scene: shifted onto it, and compact."""
    return _shifted(_compact(buildings), buildings["shift"])


def on_before(buildings: Buildings) -> Shapes:
    return _shifted(_compact(buildings), buildings["before_shift"])


def _compact(buildings: Buildings) -> Shapes:
    """The outlines, each written on the side of 180 degrees that its `inside` is, and without what is far from it."""
    outlines = buildings["outline"].copy()
    bounds = shapely.bounds(outlines)
    scale = metres_per_degree(bounds[:, 1])
    reaches_far = (np.abs(bounds - np.tile(buildings["inside"], 2)) * np.tile(scale, 2)).max(axis=1) > _REACH_M
    for row in np.flatnonzero(reaches_far | (shapely.get_num_geometries(outlines) > 1)):
        inside = buildings["inside"][row]
        parts = shapely.transform(shapely.get_parts(outlines[row]), partial(near_meridian, meridian=inside[0]))
        main = parts[shapely.distance(parts, shapely.Point(inside)).argmin()]
        adjoining = shapely.union_all(parts[shapely.dwithin(parts, main, _ADJOINING_M / scale[row].max())])
        reach = _REACH_M / scale[row]
        outlines[row] = shapely.clip_by_rect(adjoining, *(inside - reach), *(inside + reach))
    return outlines


def _shifted(outlines: Shapes, degrees: Floats) -> Shapes:
    if not degrees.any():
        return outlines
    for_each_point = np.repeat(degrees, shapely.get_num_coordinates(outlines), axis=0)
    return shapely.transform(outlines, lambda lonlat: lonlat + for_each_point)


def in_classes(buildings: Buildings, ours: Sequence[str], theirs: Sequence[str]) -> Buildings:
    """With the boxes' labels counted in another model's classes. One that it lacks becomes NONE."""
    if list(ours) == list(theirs):
        return buildings
    # NONE is the last index, so it stays NONE.
    translated = np.array([*(theirs.index(name) if name in theirs else NONE for name in ours), NONE])
    buildings = buildings.copy()
    for field in "box_label", "before_label":
        buildings[field] = translated[buildings[field]]
    return buildings
