"""Chooses the buildings of one after scene: footprints first, then the before imagery, then the scene itself.

Nothing here depends on any other after scene. docs/assessment.md gives the steps in words.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import shapely

from geodet.boxes import Floats, Integers, area, intersection
from geodet.detect.placed import Detections, bounds_on, place
from geodet.detect.scene import DetectedScene
from geodet.grade.buildings import AFTER, BEFORE, BUILDING, FOOTPRINTS, NONE, Buildings, Mask, from_boxes, on_before
from geodet.grade.known import Before, Known, Pictured
from geodet.grade.matching import Laid, Matches, match
from geodet.grade.offset import are_astray, offsets, overlapping
from geodet.lonlat import Plane, metres_per_degree

_SAME_SHARE = 0.5
"""A weak box and a detection are one building if they share this much of the smaller."""
_MAPPED_SHARE = 0.25
"""A box in the before imagery that shares this much with a footprint's is not a building of its own."""


@dataclass(frozen=True)
class Sighted:
    """What the detector made of one after scene, in longitude and latitude."""

    footprint: shapely.Geometry
    assessed: shapely.Geometry
    detections: Detections
    weak: Detections
    """The boxes between a grader's lowest score and the thresholds."""

    @classmethod
    def of(
        cls,
        detected: DetectedScene,
        assessed: shapely.Geometry,
        thresholds: Floats,
        least: Floats,
        within: shapely.Geometry | None = None,
    ) -> Self:
        """`least` is each class's lowest score for a candidate, and `within` an area of interest."""
        detections = place(detected.merged(thresholds), detected.frame, within)
        weak = detections[:0]
        if (least < thresholds).any():
            # Merged apart, so that the detections are the same whatever the grader.
            candidates = detected.merged(least)
            weak = place(candidates[candidates.score < thresholds[candidates.label]], detected.frame, within)
        return cls(detected.frame.grid.scene.footprint, assessed, detections, weak)

    @cached_property
    def plane(self) -> Plane:
        return Plane.around(self.footprint.bounds)

    @cached_property
    def boxes(self) -> Detections:
        """The detections, followed by the weak boxes that repeat none of them."""
        repeats = _overlaps(bounds_on(self.plane, self.weak), bounds_on(self.plane, self.detections), _SAME_SHARE)
        return np.concatenate([self.detections, self.weak[~repeats]])

    @cached_property
    def bounds(self) -> Floats:
        return bounds_on(self.plane, self.boxes)

    def is_detection(self, box: Integers) -> Mask:
        return (box != NONE) & (box < len(self.detections))

    def shows(self, buildings: Buildings) -> Mask:
        """Whether the middle of each lies on assessed ground, once it has been shifted."""
        return Pictured([self.assessed]).scene_at(buildings["inside"] + buildings["shift"]) != NONE

    def align(self, buildings: Buildings, voters: Mask) -> bool:
        """Give each building its shift onto the scene. Returns whether the `voters` then line up with it."""
        boxes = self.plane.boxes(buildings["outline"])
        detected = self.bounds[: len(self.detections)]
        steps = offsets(boxes, detected, voters)
        buildings["shift"] = _degrees(steps, self.plane)
        moved = boxes + np.tile(steps, 2)
        return not are_astray(moved[voters & self.shows(buildings)], detected)


@dataclass(frozen=True)
class Choice:
    buildings: Buildings
    """Those that the scene shows."""
    accounts: tuple[Integers, Integers]
    """Pairs of a building and a box that it accounts for."""
    spare: Mask
    """For each detection, whether it is `unmatched` if no building accounts for it."""
    moved_m: Floats
    """How far each known building was moved."""
    astray: list[str]
    """Which of `footprints` and `before` do not line up with the scene."""

    def unmatched(self, kept: Mask) -> Mask:
        """For each detection, whether none of the `kept` buildings accounts for it."""
        building, box = self.accounts
        return self.spare & ~np.isin(np.arange(len(self.spare)), box[kept[building]])


def choose(scene: Sighted, known: Known) -> Choice:
    buildings, astray = _known_buildings(scene, known)
    laid = Laid.on(scene.plane, buildings).moved(buildings["shift"] * metres_per_degree(scene.plane.lat))
    visible = scene.shows(buildings)
    matches = match(laid, scene.bounds, scene.boxes["score"], visible)
    _give_boxes(buildings, matches.box, matches.fit, scene.boxes)

    # A building at the edge is shown well enough if it was detected, although its middle is out of sight.
    shown = visible | scene.is_detection(matches.box)
    is_new = _is_new_building(scene, known) & ~matches.taken
    chosen = np.concatenate([buildings[shown], _found_after(scene, np.flatnonzero(is_new))])
    accounts = _accounts(buildings, shown, matches, scene.boxes)
    return Choice(chosen, accounts, ~is_new[: len(scene.detections)], np.hypot(*laid.step[shown].T), astray)


def _known_buildings(scene: Sighted, known: Known) -> tuple[Buildings, list[str]]:
    """The footprints, and the before buildings that are on none of them, each with its shift onto the scene; and
    which of the two kinds are astray."""
    astray = []
    footprints = np.empty(0, BUILDING)
    if known.footprints is not None:
        footprints = known.footprints.near(scene.footprint)
        if not scene.align(footprints, np.ones(len(footprints), bool)):
            astray.append(FOOTPRINTS)
    if not known.before:
        return footprints, astray

    earlier = known.before.buildings.near(scene.footprint)
    sure = earlier["before_score"] >= known.before.thresholds[earlier["before_label"]]
    if not scene.align(earlier, sure):
        astray.append(BEFORE)
    mapped = _place_on_before(footprints, earlier, sure, known.before, scene.plane)
    return np.concatenate([footprints, earlier[~mapped]]), astray


def _place_on_before(footprints: Buildings, earlier: Buildings, sure: Mask, before: Before, plane: Plane) -> Mask:
    """Tell each footprint where it lies in the before imagery. Returns which of the `earlier` buildings are on one."""
    bounds = plane.boxes(earlier["outline"])
    laid = Laid.on(plane, footprints)
    laid = laid.moved(offsets(laid.boxes, bounds[sure]))
    footprints["before_shift"] = _degrees(laid.step, plane)
    footprints["before_scene"] = before.ground.scene_at(footprints["inside"] + footprints["before_shift"])
    matches = match(laid, bounds, earlier["before_score"], footprints["before_scene"] != NONE)
    found = (matches.box != NONE) & (footprints["before_scene"] != NONE)
    for field in "before_label", "before_score":
        footprints[field][found] = earlier[field][matches.box[found]]
    return matches.taken | _overlaps(bounds, plane.boxes(on_before(footprints)), _MAPPED_SHARE)


def _give_boxes(buildings: Buildings, box: Integers, fit: Floats | float, boxes: Detections) -> None:
    found = box != NONE
    buildings["box"] = box
    buildings["box_fit"] = fit
    buildings["box_label"][found] = boxes["label"][box[found]]
    buildings["box_score"][found] = boxes["score"][box[found]]


def _is_new_building(scene: Sighted, known: Known) -> Mask:
    """Which boxes lie where nothing better says what buildings there are."""
    if known.footprints is not None:
        return np.zeros(len(scene.boxes), bool)
    if known.before:
        return known.before.ground.scene_at(scene.boxes["corners"].mean(axis=1)) == NONE
    return np.ones(len(scene.boxes), bool)


def _found_after(scene: Sighted, box: Integers) -> Buildings:
    buildings = from_boxes(scene.boxes[box], AFTER)
    _give_boxes(buildings, box, 1, scene.boxes)
    return buildings


def _accounts(buildings: Buildings, shown: Mask, matches: Matches, boxes: Detections) -> tuple[Integers, Integers]:
    """A building accounts for its own box, and for a further box in it unless that tells of another class."""
    holder, further = matches.within
    agrees = boxes["label"][further] == buildings["box_label"][holder]
    matched = np.flatnonzero(matches.box != NONE)
    building = np.concatenate([matched, holder[agrees]])
    box = np.concatenate([matches.box[matched], further[agrees]])
    place_among_shown = shown.cumsum() - 1
    return place_among_shown[building[shown[building]]], box[shown[building]]


def _overlaps(ours: Floats, theirs: Floats, share: float) -> Mask:
    """Which of our boxes have that share of the smaller in common with one of theirs."""
    a, b = overlapping(ours, theirs)
    enough = intersection(ours[a], theirs[b]) > share * np.minimum(area(ours[a]), area(theirs[b]))
    return np.isin(np.arange(len(ours)), a[enough])


def _degrees(metres: Floats, plane: Plane) -> Floats:
    return metres / metres_per_degree(plane.lat)
