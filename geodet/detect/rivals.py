"""Finds the pairs of sightings, from different scenes, that may be one building."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Integers
from geodet.detect.outlines import Rectangles, are_pieces, overlap
from geodet.detect.places import meeting, namesakes
from geodet.detect.sightings import AFTER, FOOTPRINTS, UNMATCHED, Briefs, CloseLook, Fetch
from geodet.detect.visits import Visit

# Two dates lie some metres apart, so one house may share well under half of itself. Neighbours share far less.
SAME_SHARE = 0.4
# Keeps a shed apart from the warehouse whose box holds it.
SAME_IOU = 0.15
# Footprints are drawn, not guessed, and the rectangle of an L-shaped one may hold its neighbour.
SAME_FOOTPRINT_IOU = 0.5
# Boxes in rubble are loosely placed: two that share this much of the smaller show the same ruin.
TOUCHING_SHARE = 0.25
# A sighting that its scene's edge leaves with no more than this share of the building is a sliver.
SLIVER_SHARE = 0.5

_DAY_S = 86400
_BATCH = 100_000
_NAMESAKE_FIT = 2

PAIR = np.dtype([("a", "<i4"), ("b", "<i4"), ("fit", "<f8"), ("same", "?"), ("a_of_b", "<f4")])
Pairs = NDArray[np.void]
"""Two contenders that touch, at the least. `fit` is their IoU, or more if they have one id. `same` is whether they can
be one building. `a_of_b` is the size of `a` as a share of the size of `b`."""


@dataclass(frozen=True)
class Contest:
    """The sightings that meet another scene's, numbered from the strongest claim to the weakest."""

    rows: Integers
    brief: Briefs
    ids: NDArray[np.object_]
    cut: NDArray[np.bool_]
    """Whether its scene's edge cut the outline. An outline from footprints or the before imagery is never cut."""
    half_hidden: NDArray[np.bool_]
    """Whether the outline is whole, but its scene shows too little of it."""
    pairs: Pairs
    """The best fit first. `a` has the stronger claim."""

    @classmethod
    def among(cls, candidates: Integers, brief: Briefs, visits: Sequence[Visit], fetch: Fetch) -> Self:
        near = candidates[_near_pairs(brief[candidates])]
        rows, near = np.unique(near, return_inverse=True)
        look = CloseLook.at(rows, brief, visits, fetch)
        order = _strongest_first(brief[rows], _is_cut(look.rectangles), visits)
        rows = rows[order]
        near = np.sort(np.argsort(order)[near.reshape(-1, 2)], axis=1)

        brief = brief[rows]
        known = brief["found_in"] > AFTER
        described = look.rectangles[order]
        described["cut"][known] = False
        batches = np.array_split(near, len(near) // _BATCH + 1)
        pairs = np.concatenate([_compare(batch, brief, described) for batch in batches])
        pairs = pairs[~_spoken_for(pairs, brief)]
        pairs = pairs[np.lexsort((pairs["b"], pairs["a"], -pairs["fit"]))]
        half_hidden = known & (look.seen[order] <= SLIVER_SHARE)
        return cls(rows, brief, look.ids[order], _is_cut(described), half_hidden, pairs)

    def both_ways(self) -> Pairs:
        """Each pair as it is and turned round, the best fit first."""
        turned = self.pairs.copy()
        turned["a"] = self.pairs["b"]
        turned["b"] = self.pairs["a"]
        turned["a_of_b"] = 1 / self.pairs["a_of_b"]
        return np.column_stack([self.pairs, turned]).ravel()

    def of_one_layer(self, pairs: Pairs) -> NDArray[np.bool_]:
        return _of_one_layer(pairs, self.brief)


def _is_cut(described: Rectangles) -> NDArray[np.bool_]:
    return np.asarray(described["cut"].any(axis=1))


def _near_pairs(brief: Briefs) -> Integers:
    by_place = meeting(brief["place"], brief["visit"])
    by_id = namesakes(brief["id"], brief["place"], brief["visit"])
    pairs = np.sort(np.concatenate([by_place, by_id]), axis=1)
    codes = np.unique(pairs[:, 0] * len(brief) + pairs[:, 1])
    return np.column_stack(np.divmod(codes, max(len(brief), 1)))


def _strongest_first(brief: Briefs, at_an_edge: NDArray[np.bool_], visits: Sequence[Visit]) -> Integers:
    """Ties are broken by what a sighting is and which scene gave it, never by its position among the rows."""
    day = np.array([-np.inf if visit.captured is None else visit.captured // _DAY_S for visit in visits])
    by_scene = sorted(range(len(visits)), key=lambda at: (visits[at].scene_id, visits[at].name, visits[at].made))
    scene = np.argsort(by_scene)
    visit = brief["visit"]
    claims = (brief["rank"], brief["found_in"], ~at_an_edge, day[visit], brief["score"], brief["id"], scene[visit])
    return np.lexsort(claims[::-1])[::-1]


def _compare(near: Integers, brief: Briefs, described: Rectangles) -> Pairs:
    a, b = near.T
    areas = overlap(described[a], described[b])
    one_id = brief["id"][a] == brief["id"][b]
    two_footprints = (brief["found_in"][a] == FOOTPRINTS) & (brief["found_in"][b] == FOOTPRINTS)
    alike = (areas.of_smaller >= SAME_SHARE) & (areas.iou >= SAME_IOU)
    is_cut = _is_cut(described)
    doubt = np.flatnonzero(~alike & (is_cut[a] | is_cut[b]))
    alike[doubt] = are_pieces(described[a[doubt]], described[b[doubt]])
    same = one_id | np.where(two_footprints, areas.iou >= SAME_FOOTPRINT_IOU, alike)
    touching = ~two_footprints & (areas.of_smaller >= TOUCHING_SHARE)

    pairs = np.empty(len(near), PAIR)
    pairs["a"] = a
    pairs["b"] = b
    pairs["fit"] = np.where(one_id, _NAMESAKE_FIT, areas.iou)
    pairs["same"] = same
    pairs["a_of_b"] = (areas.a + 1e-6) / (areas.b + 1e-6)
    return pairs[same | touching]


def _spoken_for(pairs: Pairs, brief: Briefs) -> NDArray[np.bool_]:
    """Where a scene has a sighting of the very same id, its other sightings are of the neighbours."""
    visit = brief["visit"].astype(np.int64)
    a_in_visit_of_b = visit[pairs["b"]] * len(brief) + pairs["a"]
    b_in_visit_of_a = visit[pairs["a"]] * len(brief) + pairs["b"]
    one_id = pairs["fit"] == _NAMESAKE_FIT
    named = np.concatenate([a_in_visit_of_b[one_id], b_in_visit_of_a[one_id]])
    has_namesake = np.isin(a_in_visit_of_b, named) | np.isin(b_in_visit_of_a, named)
    return has_namesake & ~one_id & _of_one_layer(pairs, brief)


def _of_one_layer(pairs: Pairs, brief: Briefs) -> NDArray[np.bool_]:
    unmatched = brief["found_in"] == UNMATCHED
    return unmatched[pairs["a"]] == unmatched[pairs["b"]]
