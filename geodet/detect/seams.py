"""The seam rule: turns what several overlapping views saw into one box per building.

A box cut by the edge of its view loses to a whole one, and a cut box that wins is joined with the other pieces.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Integers, area, intersection, iou
from geodet.boxes.nms import winners

SIGHTING = np.dtype([("xyxy", "<f8", 4), ("score", "<f4"), ("label", "<i4"), ("seen_by", "<i4"), ("cut", "?", 4)])
Sightings = NDArray[np.void]
"""Boxes, each with the number of the view (a tile or a scene) that saw it, and which sides that view's edge cut."""

OUTWARD = np.array([-1, -1, 1, 1])
OPPOSITE = [2, 3, 0, 1]
JOINED = -1  # The view of a box made of several pieces.

# The share that two boxes of one building have in common. Neighbours that only touch stay far below it.
SAME = 0.5
# A cut box ranks as if its score were this much lower: it loses to a whole one, unless that one is far weaker.
CUT_PENALTY = 0.5
# A piece that scores less than this share of the winner's score does not stretch it.
NOISE = 0.15


def merge_seams(seen: Sightings, reach: float) -> tuple[Integers, Sightings]:
    """Return which of `seen` survive and what they have become, whatever their order.

    Pieces are joined across a gap of up to `reach` on each side. The higher score wins.
    """
    order = _best_first(seen)
    seen = seen.take(order)
    alive = np.ones(len(seen), bool)
    active = np.arange(len(seen))
    contest = seen
    while True:
        winner = _winners(contest, reach)
        alive[active[winner != np.arange(len(active))]] = False
        grown, joined = _join(contest, winner)
        if not len(grown):
            return order[alive], seen.compress(alive)
        # A joined box may now reach the next piece of a building that spans many views.
        seen[active[grown]] = joined
        active = np.union1d(active[grown], np.flatnonzero(alive & _is_cut(seen)))
        contest = seen.take(active)


def checksum(*columns: NDArray[Any]) -> NDArray[np.uint64]:
    """Mix columns of whole numbers into 64 well-spread bits per row, with the constants of SplitMix64."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed = (mixed ^ column.astype(np.int64).view(np.uint64)) * np.uint64(0xBF58476D1CE4E5B9)
        mixed ^= mixed >> np.uint64(31)
    return mixed


def _is_cut(seen: Sightings) -> NDArray[np.bool_]:
    return seen["cut"].view(np.uint32)[:, 0] > 0


def _best_first(seen: Sightings) -> Integers:
    rank = seen["score"] * np.where(_is_cut(seen), np.float32(CUT_PENALTY), np.float32(1))
    # The bits of a positive float sort as the float does. Equal scores are told apart by content, never by position.
    tie_break = checksum(*seen["xyxy"].view(np.int64).T, seen["label"], seen["seen_by"]) >> np.uint64(32)
    return np.argsort(~(rank.view(np.uint32).astype(np.uint64) << np.uint64(32) | tie_break))


def _winners(seen: Sightings, reach: float) -> Integers:
    xyxy = seen["xyxy"].copy()
    is_cut = _is_cut(seen)

    def same(a: Integers, b: Integers) -> NDArray[np.bool_]:
        match = iou(xyxy.take(a, 0), xyxy.take(b, 0)) > SAME
        doubt = np.flatnonzero(~match & (is_cut[a] | is_cut[b]))
        match[doubt] = is_piece(seen.take(a[doubt]), seen.take(b[doubt]), reach)
        return match

    return winners(xyxy + np.where(seen["cut"], OUTWARD * reach, 0), same)


def is_piece(a: Sightings, b: Sightings, reach: float) -> NDArray[np.bool_]:
    """Whether most of a cut box lies within the other box, counting only the ground that both views saw."""
    facing_a = a["cut"] & b["cut"][:, OPPOSITE]
    facing_b = facing_a[:, OPPOSITE]
    box_a = a["xyxy"] + np.where(facing_a, OUTWARD * reach, 0)
    box_b = b["xyxy"] + np.where(facing_b, OUTWARD * reach, 0)
    common = np.minimum(box_a * OUTWARD, box_b * OUTWARD) * OUTWARD
    # A whole box is never a piece, so a shed survives beside the cut warehouse whose box contains it.
    size_a = np.where(_is_cut(a), area(np.where(facing_b, common, box_a)), np.inf)
    size_b = np.where(_is_cut(b), area(np.where(facing_a, common, box_b)), np.inf)
    told_apart = (a["seen_by"] == b["seen_by"]) & (a["seen_by"] != JOINED)
    return ~told_apart & (intersection(box_a, box_b) > SAME * np.minimum(size_a, size_b).clip(0))


def _join(seen: Sightings, winner: Integers) -> tuple[Integers, Sightings]:
    """The cut winners that beat another piece, and each stretched over its pieces."""
    lost = np.flatnonzero((winner != np.arange(len(seen))) & _is_cut(seen)[winner])
    lost = lost[seen["score"][lost] >= NOISE * seen["score"][winner[lost]]]
    grown = np.unique(winner[lost])
    members = np.concatenate([grown, lost])
    pieces = seen.take(members)
    group = np.searchsorted(grown, winner[members])
    extent = pieces["xyxy"] * OUTWARD
    furthest = np.full((len(grown), 4), -np.inf)
    np.maximum.at(furthest, group, extent)
    cut = np.zeros((len(grown), 4), bool)
    np.logical_or.at(cut, group, pieces["cut"] & (extent == furthest[group]))
    joined = seen.take(grown)
    joined["xyxy"] = furthest * OUTWARD
    joined["cut"] = cut
    joined["seen_by"] = JOINED
    return grown, joined
