"""Finds how far known outlines lie from the buildings in a scene, neighbourhood by neighbourhood.

Every outline votes, with each detection near it, for the step between their centres. Votes of true pairs agree
and the others scatter, so the densest cluster is the offset, even where houses are closer together than it is long.
"""

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers, iou
from geodet.boxes.pairs import Index

MAX_OFFSET_M = 12
"""OpenStreetMap and fresh satellite imagery seldom disagree by more."""
_CELL_M = 250
"""Relief and tracing errors change little over this distance."""
_SPREAD_M = 1.5
"""How well the centre of a detected box is known."""
_CELL_QUORUM = 8
_SCENE_QUORUM = 2.5
"""The agreeing votes, each at most 1, that a cell and the whole scene need before their offset is believed."""
_STEPS = np.arange(-MAX_OFFSET_M, MAX_OFFSET_M + 1)


def centres(boxes: Floats) -> Floats:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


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


def offsets(footprints: Floats, detections: Floats, voters: NDArray[np.bool_] | None = None) -> Floats:
    """For each outline's box, the (east, north) step in metres that puts it on the imagery. Only `voters` vote."""
    here = centres(footprints)
    there = centres(detections)
    voter, other = overlapping(np.tile(here, 2), np.tile(there, 2), MAX_OFFSET_M)
    if voters is not None:
        other = other[voters[voter]]
        voter = voter[voters[voter]]
    if not len(voter):
        return np.zeros_like(here)
    steps = there[other] - here[voter]
    # A pair of the same size and shape is more likely to be one building.
    weights = iou(footprints[voter] + np.tile(steps, 2), detections[other]) ** 2
    overall, support = _densest(steps, weights, np.zeros_like(voter), 1)
    best = np.zeros_like(here)
    if support[0] >= _SCENE_QUORUM:
        best[:] = overall
    to_beat = np.full(len(here), float(_CELL_QUORUM))
    # Of three staggered grids, one holds a footprint well inside a cell, among its neighbours.
    for stagger in (0, 1 / 3, 2 / 3):
        column, row = np.nan_to_num(np.floor(here / _CELL_M + stagger)).T
        _, cell = np.unique(column + 1j * row, return_inverse=True)
        busy = np.bincount(cell[voter], weights, minlength=len(cell)) >= _CELL_QUORUM
        # Cells with too few votes share group 0, which bounds the memory that scattered farms need.
        group = np.where(busy, busy.cumsum(), 0)[cell]
        local, support = _densest(steps, weights, group[voter], int(busy.sum()) + 1)
        better = (group > 0) & (support[group] > to_beat)
        best[better] = local[group[better]]
        to_beat[better] = support[group[better]]
    return best


def _densest(steps: Floats, weights: Floats, group: Integers, groups: int) -> tuple[Floats, Floats]:
    """Per group, the step that most votes agree on, and their weight: a histogram's peak, refined by mean shift."""
    size = len(_STEPS)
    east, north = (steps.round().astype(int) + MAX_OFFSET_M).T
    votes = np.bincount((group * size + east) * size + north, weights, groups * size**2).reshape(-1, size, size)
    # Rows of equal houses give equal peaks a house apart, so shorter steps are slightly favoured.
    blur = _bell(_STEPS[:, None] - _STEPS, _SPREAD_M) * _bell(_STEPS[:, None], MAX_OFFSET_M)
    peak = (blur @ votes @ blur.T).reshape(groups, -1).argmax(axis=1)
    mode = _STEPS[np.column_stack(np.divmod(peak, size))].astype(float)
    for _ in range(4):
        near = weights * _bell(np.hypot(*(steps - mode[group]).T), _SPREAD_M)
        support = np.bincount(group, near, groups).astype(float)
        sums = np.column_stack([np.bincount(group, near * axis, groups) for axis in steps.T])
        mode = sums / np.maximum(support, 1e-9)[:, None]
    return mode, support


def _bell(distance: Floats | Integers, spread: float) -> Floats:
    return np.exp(-0.5 * (distance / spread) ** 2)
