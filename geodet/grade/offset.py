"""Finds how far footprints lie from the buildings in the imagery, neighbourhood by neighbourhood.

Every footprint votes, with each detection near it, for the step between their centres. Votes of true pairs agree
and the others scatter, so the densest cluster is the offset, even where houses are closer together than it is long.
"""

import numpy as np
import shapely

from geodet.boxes import Floats, Integers, iou

MAX_OFFSET_M = 12
"""OpenStreetMap and fresh satellite imagery seldom disagree by more."""
_CELL_M = 250
"""Relief and tracing errors change little over this distance."""
_SPREAD_M = 1.5
"""How well the centre of a detected box is known."""
_CELL_QUORUM, _RUN_QUORUM = 8, 2.5
"""The agreeing votes, each at most 1, that a cell and the whole run need before their offset is believed."""
_STEPS = np.arange(-MAX_OFFSET_M, MAX_OFFSET_M + 1)


def centres(boxes: Floats) -> Floats:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def overlapping(a: Floats, b: Floats, margin: float = 0) -> tuple[Integers, Integers]:
    """The indices of each pair of boxes that lie within `margin` of each other."""
    grown = a + np.array([-margin, -margin, margin, margin])
    first, second = shapely.STRtree(shapely.box(*b.T)).query(shapely.box(*grown.T))
    return first, second


def offsets(footprints: Floats, detections: Floats) -> Floats:
    """For each footprint's box, the (east, north) step in metres that puts it on the imagery."""
    here, there = centres(footprints), centres(detections)
    voter, other = overlapping(np.tile(here, 2), np.tile(there, 2), MAX_OFFSET_M)
    steps = there[other] - here[voter]
    # A pair of the same size and shape is more likely to be one building.
    weights = iou(footprints[voter] + np.tile(steps, 2), detections[other]) ** 2
    overall, support = _densest(steps, weights, np.zeros_like(voter), 1)
    best = np.tile(overall * (support >= _RUN_QUORUM), (len(here), 1))
    to_beat = np.full(len(here), float(_CELL_QUORUM))
    # Of three staggered grids, one holds a footprint well inside a cell, among its neighbours.
    for stagger in (0, 1 / 3, 2 / 3):
        column, row = np.nan_to_num(np.floor(here / _CELL_M + stagger)).T
        _, cell = np.unique(column + 1j * row, return_inverse=True)
        busy = np.bincount(cell[voter], weights, minlength=len(cell)) >= _CELL_QUORUM
        # Cells with too few votes share group 0, which bounds the memory that scattered farms need.
        group = (busy.cumsum() * busy)[cell]
        local, support = _densest(steps, weights, group[voter], int(busy.sum()) + 1)
        better = (group > 0) & (support[group] > to_beat)
        best[better], to_beat[better] = local[group[better]], support[group[better]]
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
