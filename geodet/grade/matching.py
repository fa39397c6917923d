"""Finds the box that lies on each known building. Everything here is in metres on one plane."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely

from geodet.boxes import Floats, Integers, centres, iou
from geodet.grade.buildings import NONE, Buildings, Mask
from geodet.grade.offset import overlapping
from geodet.lonlat import Plane, Shapes

_SAME_IOU = 0.3
"""Boxes that overlap this much are one building, even if neither holds the other's middle."""
_TOLERANCE_M = 5
"""How far a single outline may lie from its building, beyond its neighbourhood's offset."""


@dataclass(frozen=True)
class Laid:
    """Buildings laid on a plane, and perhaps moved there."""

    plane: Plane
    outlines: Shapes
    """In longitude and latitude, and never moved."""
    boxes: Floats
    inside: Floats
    step: Floats

    @classmethod
    def on(cls, plane: Plane, buildings: Buildings) -> Self:
        outlines = buildings["outline"]
        inside = plane.metres(buildings["inside"])
        return cls(plane, outlines, plane.boxes(outlines), inside, np.zeros_like(inside))

    def moved(self, step: Floats) -> Self:
        return replace(self, boxes=self.boxes + np.tile(step, 2), inside=self.inside + step, step=self.step + step)

    def holds(self, building: Integers, points: Floats) -> Mask:
        """Whether each point lies in the outline of its building."""
        return shapely.intersects_xy(self.outlines[building], self.plane.degrees(points - self.step[building]))


@dataclass(frozen=True)
class Matches:
    box: Integers
    """For each building, the box that speaks for it, or NONE."""
    fit: Floats
    within: tuple[Integers, Integers]
    """Pairs of a building and any box that is centred in its outline."""
    taken: Mask
    """For each box, whether it lies on a building or speaks for one."""


def match(buildings: Laid, boxes: Floats, scores: Floats, visible: Mask) -> Matches:
    """Only a `visible` building looks for a box that is not on it."""
    building, box = overlapping(buildings.boxes, boxes, _TOLERANCE_M)
    fit = iou(buildings.boxes[building], boxes[box])
    within = buildings.holds(building, centres(boxes)[box])
    # A terrace may be one box over several footprints, and a school several boxes on one footprint.
    on = (fit >= _SAME_IOU) | within | _in_box(boxes[box], buildings.inside[building])
    best = _best(building[on], box[on], (fit * scores[box])[on], len(visible))

    taken = np.zeros(len(boxes), bool)
    taken[box[on]] = True
    spare = visible[building] & (best[building] == NONE) & ~taken[box]
    nearest_building, nearest_box = _mutually_nearest(building[spare], box[spare], buildings.boxes, boxes)
    best[nearest_building] = nearest_box
    taken[nearest_box] = True

    best_fit = np.zeros(len(best))
    best_fit[best != NONE] = iou(buildings.boxes[best != NONE], boxes[best[best != NONE]])
    return Matches(best, best_fit, (building[within], box[within]), taken)


def _in_box(boxes: Floats, points: Floats) -> Mask:
    return np.asarray(((boxes[:, :2] <= points) & (points <= boxes[:, 2:])).all(axis=1))


def _best(owner: Integers, candidate: Integers, merit: Floats, owners: int) -> Integers:
    """For each owner, its candidate of most merit."""
    order = np.lexsort((candidate, -merit, owner))
    served, first = np.unique(owner[order], return_index=True)
    best = np.full(owners, NONE)
    best[served] = candidate[order[first]]
    return best


def _mutually_nearest(building: Integers, box: Integers, outlines: Floats, boxes: Floats) -> tuple[Integers, Integers]:
    """Of the given pairs, those in which each is the other's nearest."""
    nearness = -np.hypot(*(centres(outlines[building]) - centres(boxes[box])).T)
    nearest_box = _best(building, box, nearness, len(outlines))
    nearest_building = _best(box, building, nearness, len(boxes))
    mutual = (nearest_box[building] == box) & (nearest_building[box] == building)
    return building[mutual], box[mutual]
