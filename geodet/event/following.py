"""Finds the building that a review is about, when a rerun, another model or other footprints have changed the ids.

Each review is followed by itself first. One that a later review superseded then goes where that one went.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers, area, centres, intersection
from geodet.classes import NOT_A_BUILDING
from geodet.detect.places import NAMESAKE_M, REACH_M, grown, meeting, metres_between, unbroken
from geodet.detect.rivals import SAME_IOU, TOUCHING_SHARE
from geodet.event.reviews import VOUCHED, Review, outlines_of
from geodet.lonlat import Shapes, middles
from geodet.publish.fields import UNMATCHED

LOST = -1
"""The key of no building."""
SIDES = ["west", "south", "east", "north"]
CLOSE_FIT = 0.5
"""A bad box or a misplaced footprint lies partly on real houses, so `not_a_building` follows only a fit this close.
One detection on both outlines is worth as much: the run has already moved its footprints onto the imagery."""
HELD_SHARE = 0.5
LEAST_HELD_IOU = SAME_IOU / 2
"""A larger outline takes a review if it holds that share of the reviewed one, and does not dwarf it. One that holds
less was more often the neighbour, in reruns on a tornado's rubble."""
DETECTION_REACH_M = 15
"""How far apart two outlines of one detection are looked for."""
_FIT_DECIMALS = 6


class Named(NamedTuple):
    key: int
    building_id: str
    found_in: str
    bounds: Sequence[float | None]


class Standing(Protocol):
    """The buildings and unmatched detections that stand, each with a `key`. A method may give more than it must."""

    def named(self, ids: Sequence[str]) -> Iterable[Named]: ...

    def near(self, places: Floats) -> GeoDataFrame:
        """Those whose bounds meet these: `key`, `building_id`, `detection_id`, `run_id`, `scene` and the outline."""


def follow(reviews: Sequence[Review], standing: Standing) -> Integers:
    """The key of each review's building: that of the same id, or else the one that fits its outline best.

    A review makes a building of an unmatched detection. So one that was given to a building goes to any building that
    fits before it goes to such a detection, or else that house would count twice.
    """
    if not reviews:
        return np.empty(0, np.int64)
    outlines = outlines_of(reviews)
    keys, is_unmatched = _namesakes(reviews, outlines, standing)
    wants_building = np.array([_is_of_known_building(review) for review in reviews])
    is_open = (keys == LOST) | (is_unmatched & wants_building)
    rest = np.flatnonzero(is_open & ~np.isnan(shapely.bounds(outlines)[:, 0]))
    if not len(rest):
        return keys

    near = standing.near(grown(_places(outlines[rest]), DETECTION_REACH_M + 2 * REACH_M))
    pairs = _fitting([reviews[row] for row in rest.tolist()], outlines[rest], near)
    pairs["review"] = rest[pairs["review"]]
    pairs["key"] = near["key"].to_numpy()[pairs["other"]]
    pairs["building_id"] = near["building_id"].to_numpy(object)[pairs["other"]]
    named = standing.named(pairs["building_id"].unique().tolist())
    is_building = pairs["key"].isin([each.key for each in named if each.found_in != UNMATCHED])
    pairs["is_preferred"] = is_building & wants_building[pairs["review"]]
    pairs = pairs[pairs["is_preferred"] | (keys[pairs["review"]] == LOST)]
    best = pairs.sort_values(["is_preferred", "fit", "building_id"], ascending=False).drop_duplicates("review")
    keys[best["review"]] = best["key"]
    return keys


def together(reviews: Sequence[Review], followed: Sequence[int] | Integers) -> Integers:
    """The keys that `follow` gave all the reviews in force, with each superseded review put beside its successor.

    Or else an old answer would come back, on a building that its correction does not reach or as one of its own.
    """
    keys = np.array(followed, np.int64)
    successors = _next_alike([(review.building_id, review.outline) for review in reviews])
    adrift = [position for position in np.flatnonzero(keys == LOST).tolist() if position not in successors]
    # Nobody adds a building that is on the map already.
    not_added = [position for position, review in enumerate(reviews) if review.drawn != "added"]
    successors |= _later_fitting(reviews, adrift, not_added)
    return _from_last(keys, successors)


def supersede_only_namesakes(reviews: Sequence[Review], standing: Standing) -> bool:
    """Whether `together` moves no other review when these are given or undone."""
    not_added = [review for review in reviews if review.drawn != "added"]
    if not not_added:
        return True
    keys, is_unmatched = _namesakes(not_added, outlines_of(not_added), standing)
    may_move = is_unmatched & [_is_of_known_building(review) for review in not_added]
    return bool((keys != LOST).all() and not may_move.any())


def grouped(reviews: Sequence[Review]) -> Integers:
    """For each review, the position of the last that is about the same building."""
    successors = _next_alike([review.building_id for review in reviews])
    last_of_each_id = [position for position in range(len(reviews)) if position not in successors]
    successors |= _later_fitting(reviews, last_of_each_id, range(len(reviews)))
    return _from_last(np.arange(len(reviews)), successors)


def follow_bounds(ids: Sequence[str], places: Floats, now_ids: Sequence[str], now_places: Floats) -> Integers:
    """The same for many buildings of which only the ids and the bounds are known. Gives positions, or `LOST`."""
    names = pd.Index(now_ids)
    firsts = np.flatnonzero(~names.duplicated())
    found = np.append(firsts, LOST)[names[firsts].get_indexer(pd.Index(ids))]
    rest = np.flatnonzero(found == LOST)
    old, new = pairs_that_meet(places[rest], now_places).T
    shared = intersection(places[rest[old]], now_places[new])
    fit = shared / (area(places[rest[old]]) + area(now_places[new]) - shared).clip(np.finfo(float).tiny)
    best_last = np.argsort(fit, kind="stable")
    best_last = best_last[fit[best_last] >= SAME_IOU]
    found[rest[old[best_last]]] = new[best_last]
    return found


def pairs_that_meet(places: Floats, others: Floats) -> Integers:
    """(n, 2): a row of `places` and a row of `others`."""
    drawn = places[~np.isnan(places[:, 0])]
    if not len(drawn):
        return np.empty((0, 2), np.int64)
    reach = grown(drawn, 2 * REACH_M)
    near = np.flatnonzero((others[:, 3] >= reach[:, 1].min()) & (others[:, 1] <= reach[:, 3].max()))
    side = np.repeat([0, 1], [len(places), len(near)])
    pairs = np.sort(meeting(np.concatenate([places, others[near]]), side), axis=1)
    return np.column_stack([pairs[:, 0], near[pairs[:, 1] - len(places)]])


def _next_alike(marks: Sequence[Hashable]) -> dict[int, int]:
    """By position, that of the next with the same mark."""
    latest: dict[Hashable, int] = {}
    successors = {}
    for position, mark in enumerate(marks):
        if mark in latest:
            successors[latest[mark]] = position
        latest[mark] = position
    return successors


def _later_fitting(reviews: Sequence[Review], some: Sequence[int], candidates: Sequence[int]) -> dict[int, int]:
    """For `some` rising positions, the later one of the `candidates` whose building each would have followed."""
    candidates = [position for position in candidates if some and position > some[0]]
    if not candidates:
        return {}
    earlier = [reviews[position] for position in some]
    later = [reviews[position] for position in candidates]
    pairs = _fitting(earlier, outlines_of(earlier), GeoDataFrame(_described(later), geometry=outlines_of(later)))
    pairs["review"] = np.array(some)[pairs["review"]]
    pairs["other"] = np.array(candidates)[pairs["other"]]
    best_last = pairs[pairs["other"] > pairs["review"]].sort_values(["fit", "other"])
    return dict(zip(best_last["review"].tolist(), best_last["other"].tolist(), strict=True))


def _from_last(values: Integers, successors: Mapping[int, int]) -> Integers:
    """Each position takes the value at the end of its chain of successors."""
    for position in sorted(successors, reverse=True):
        values[position] = values[successors[position]]
    return values


def _places(shapes: Shapes) -> Floats:
    return shapely.bounds(unbroken(shapes)).reshape(-1, 4)


def _described(reviews: Sequence[Review]) -> pd.DataFrame:
    names = ("building_id", "detection_id", "run_id", "scene")
    return pd.DataFrame({name: [getattr(review, name) for review in reviews] for name in names}, dtype=object)


def _is_of_known_building(review: Review) -> bool:
    """Whether it grades a building that a run gave. One that only a person vouched for was told apart from those."""
    if review.is_of_added_building or review.answer == NOT_A_BUILDING:
        return False
    return review.found_in not in (None, UNMATCHED, VOUCHED)


def _namesakes(reviews: Sequence[Review], outlines: Shapes, standing: Standing) -> tuple[Integers, NDArray[np.bool_]]:
    """The key of each review whose id still stands where it was, and whether only as an unmatched detection."""
    by_id = defaultdict(list)
    for each in standing.named(list({review.building_id for review in reviews})):
        by_id[each.building_id].append(each)
    pairs = [(row, each) for row, review in enumerate(reviews) for each in by_id[review.building_id]]
    rows = np.array([row for row, _ in pairs], np.int64)
    now = np.array([each.bounds for _, each in pairs], float).reshape(-1, 4)
    apart = np.nan_to_num(np.hypot(*metres_between(middles(shapely.bounds(outlines)[rows]), middles(now)).T))
    keys = np.full(len(reviews), LOST)
    is_unmatched = np.zeros(len(reviews), bool)
    best_last = np.lexsort((-apart, [each.found_in != UNMATCHED for _, each in pairs]))
    for pair in best_last[apart[best_last] <= NAMESAKE_M].tolist():
        row, namesake = pairs[pair]
        keys[row] = namesake.key
        is_unmatched[row] = namesake.found_in == UNMATCHED
    return keys, is_unmatched


def _fitting(reviews: Sequence[Review], outlines: Shapes, others: GeoDataFrame) -> pd.DataFrame:
    """The pairs of a `review` and an `other` that can be one building, with their `fit`."""
    other_outlines = others.geometry.to_numpy()
    review, other = pairs_that_meet(grown(_places(outlines), DETECTION_REACH_M), _places(other_outlines)).T
    then = _described(reviews).iloc[review]
    now = others.iloc[other]

    def shared(name: str) -> Integers:
        ours = then[name].to_numpy(object, na_value=None)
        return pd.notna(ours) & (ours == now[name].to_numpy(object, na_value=None))

    old = shapely.make_valid(unbroken(outlines[review]), method="structure")
    new = shapely.make_valid(unbroken(other_outlines[other]), method="structure")
    old_area = shapely.area(old)
    new_area = shapely.area(new)
    common = shapely.area(shapely.intersection(old, new))
    iou = common / (old_area + new_area - common).clip(np.finfo(float).tiny)
    fit = (iou + CLOSE_FIT * shared("detection_id")).round(_FIT_DECIMALS)

    is_part_of_it = common > TOUCHING_SHARE * new_area
    holds_it = (common > HELD_SHARE * old_area) & (iou >= LEAST_HELD_IOU)
    denies = np.array([each.answer == NOT_A_BUILDING for each in reviews], bool)[review]
    fits = np.where(denies, fit >= CLOSE_FIT, (fit >= SAME_IOU) | is_part_of_it | holds_it)
    # The outline of an added building may be no more than a square around a click, and it was no neighbour.
    is_added = np.array([each.is_of_added_building for each in reviews], bool)[review]
    holds_its_middle = shapely.intersects_xy(new, centres(shapely.bounds(old).reshape(-1, 4)))
    fits = np.where(is_added, holds_its_middle | (fit >= CLOSE_FIT), fits)
    is_graded_by_a_run = np.array([each.model_class is not None for each in reviews], bool)[review]
    told_apart_by_one_scene = is_graded_by_a_run & shared("run_id") & shared("scene")
    return pd.DataFrame({"review": review, "other": other, "fit": fit})[fits & ~told_apart_by_one_scene]
