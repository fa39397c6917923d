"""Finds how far known outlines lie from the buildings in a scene, neighbourhood by neighbourhood.

Every outline votes, with each detection near it, for the step between their centres. Votes of true pairs agree
and the others scatter, so the densest cluster is the offset, even where houses are closer together than it is long.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers, centres, iou
from geodet.boxes.pairs import Index

NEAR_M = 12
"""OpenStreetMap and fresh satellite imagery seldom disagree by more."""
FAR_M = 30
"""How far a whole scene may be off, as one from a drone with no ground control is."""
_CELL_M = 250
"""Relief and tracing errors change little over this distance."""
_SPREAD_M = 1.5
"""How well the centre of a detected box is known."""
_CELL_QUORUM = 8
_SCENE_QUORUM = 2.5
"""The agreeing votes, each at most 1, that a cell and the whole scene need before their offset is believed."""
_CLEAR_LEAD = 2
"""A far step must lead every other by this many times the root of the other's votes, which chance does not."""
_SAME_PEAK_M = 4 * _SPREAD_M

_FITTING_IOU = 0.5
_LEAST_FITTING = 0.3
"""On xBD's validation scenes and in Joplin's rubble, half or more of the outlines in their right place fit a
detection. In a wrong place a quarter do at most, in rows of equal houses."""
_ENOUGH_TO_TELL = 15


class _Votes(NamedTuple):
    voter: Integers
    steps: Floats
    weights: Floats


def overlapping(a: Floats, b: Floats, margin: float = 0) -> tuple[Integers, Integers]:
    """The indices of each pair of boxes that lie within `margin` of each other."""
    grown = a + np.array([-margin, -margin, margin, margin])
    firsts = [np.empty(0, np.int64)]
    seconds = [np.empty(0, np.int64)]
    if len(a) and len(b):
        for first, among_both in Index(np.vstack([grown, b])).pairs_across(len(a)):
            second = among_both - len(a)
            meet = ((grown[first, :2] <= b[second, 2:]) & (b[second, :2] <= grown[first, 2:])).all(axis=1)
            firsts.append(first[meet])
            seconds.append(second[meet])
    return np.concatenate(firsts), np.concatenate(seconds)


def offsets(outlines: Floats, detections: Floats, voters: NDArray[np.bool_] | None = None) -> Floats:
    """For each outline's box, the (east, north) step in metres that puts it on the imagery. Only `voters` vote."""
    if voters is None:
        voters = np.ones(len(outlines), bool)
    near, near_support = _near_offsets(outlines, detections, voters)
    leap = _far_offset(outlines[voters], detections)
    if leap is None:
        return near
    beyond, far_support = _near_offsets(outlines + np.tile(leap, 2), detections, voters)
    # Part of a map may have been traced on other imagery than the rest, and be right as it is.
    return np.where((near_support > far_support)[:, None], near, leap + beyond)


def are_astray(outlines: Floats, detections: Floats) -> bool:
    """Whether there are many outlines and many detections, and they plainly do not lie on each other."""
    could_fit = min(len(outlines), len(detections))
    if could_fit < _ENOUGH_TO_TELL:
        return False
    outline, detection = overlapping(outlines, detections)
    fitting = np.unique(outline[iou(outlines[outline], detections[detection]) >= _FITTING_IOU])
    return len(fitting) < _LEAST_FITTING * could_fit


def _far_offset(outlines: Floats, detections: Floats) -> Floats | None:
    """The step that the whole scene clearly agrees on, if that is beyond the reach of a neighbourhood's vote."""
    votes = _votes(outlines, detections, FAR_M)
    support = _support(votes, np.zeros_like(votes.voter), 1, FAR_M).ravel()
    steps = _grid_steps(FAR_M)
    peak = support.argmax()
    rival = support[np.hypot(*(steps - steps[peak]).T) > _SAME_PEAK_M].max()
    is_clear = support[peak] >= max(_SCENE_QUORUM, rival + _CLEAR_LEAD * np.sqrt(rival))
    is_far = np.abs(steps[peak]).max() >= NEAR_M
    return steps[peak] if is_clear and is_far else None


def _near_offsets(outlines: Floats, detections: Floats, voters: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Each outline's step, and the votes of its neighbourhood for it: the quorum, where there were fewer."""
    here = centres(outlines)
    best = np.zeros_like(here)
    to_beat = np.full(len(here), float(_CELL_QUORUM))
    votes = _votes(outlines[voters], detections, NEAR_M)
    voter = np.flatnonzero(voters)[votes.voter]
    if not len(voter):
        return best, to_beat
    overall, support = _densest(votes, np.zeros_like(voter), 1)
    if support[0] >= _SCENE_QUORUM:
        best[:] = overall
    # Of three staggered grids, one holds a footprint well inside a cell, among its neighbours.
    for stagger in (0, 1 / 3, 2 / 3):
        column, row = np.nan_to_num(np.floor(here / _CELL_M + stagger)).T
        _, cell = np.unique(column + 1j * row, return_inverse=True)
        busy = np.bincount(cell[voter], votes.weights, minlength=len(cell)) >= _CELL_QUORUM
        # Cells with too few votes share group 0, which bounds the memory that scattered farms need.
        group = np.where(busy, busy.cumsum(), 0)[cell]
        local, support = _densest(votes, group[voter], int(busy.sum()) + 1)
        better = (group > 0) & (support[group] > to_beat)
        best[better] = local[group[better]]
        to_beat[better] = support[group[better]]
    return best, to_beat


def _votes(outlines: Floats, detections: Floats, reach_m: int) -> _Votes:
    here = centres(outlines)
    there = centres(detections)
    voter, other = overlapping(np.tile(here, 2), np.tile(there, 2), reach_m)
    steps = there[other] - here[voter]
    # A pair of the same size and shape is more likely to be one building.
    weights = iou(outlines[voter] + np.tile(steps, 2), detections[other]) ** 2
    return _Votes(voter, steps, weights)


@cache
def _grid_steps(reach_m: int) -> Floats:
    """(n, 2): every step of whole metres, in the order of `_support`."""
    return np.mgrid[-reach_m : reach_m + 1, -reach_m : reach_m + 1].reshape(2, -1).T.astype(float)


def _support(votes: _Votes, group: Integers, groups: int, reach_m: int) -> Floats:
    """(groups, steps): the weight of the votes that are near each of `_grid_steps`."""
    metres = np.arange(-reach_m, reach_m + 1)
    size = len(metres)
    east, north = (votes.steps.round().astype(int) + reach_m).T
    counted = np.bincount((group * size + east) * size + north, votes.weights, groups * size**2)
    blur = _bell(metres[:, None] - metres, _SPREAD_M)
    return (blur @ counted.reshape(groups, size, size) @ blur).reshape(groups, -1)


def _densest(votes: _Votes, group: Integers, groups: int) -> tuple[Floats, Floats]:
    """Per group, the step that most votes agree on, and their weight: a histogram's peak, refined by mean shift."""
    steps = _grid_steps(NEAR_M)
    # Rows of equal houses give equal peaks a house apart, so shorter steps are slightly favoured.
    favoured = _support(votes, group, groups, NEAR_M) * _bell(np.hypot(*steps.T), NEAR_M)
    mode = steps[favoured.argmax(axis=1)]
    for _ in range(4):
        near = votes.weights * _bell(np.hypot(*(votes.steps - mode[group]).T), _SPREAD_M)
        support = np.bincount(group, near, groups).astype(float)
        sums = np.column_stack([np.bincount(group, near * axis, groups) for axis in votes.steps.T])
        mode = sums / np.maximum(support, 1e-9)[:, None]
    return mode, support


def _bell(distance: Floats | Integers, spread: float) -> Floats:
    return np.exp(-0.5 * (distance / spread) ** 2)
