"""Weighs all that is known of each building of a scene: the grader's looks, the detector's box, and the neighbours."""

from collections.abc import Mapping

import numpy as np
import shapely

from geodet.boxes import Floats, Integers, area, intersection, iou
from geodet.boxes.nms import winners
from geodet.grade.buildings import BEFORE, FOOTPRINTS, NONE, Buildings, Grades, Mask, on_after
from geodet.grade.looks import Looks
from geodet.grade.neighbours import leaning
from geodet.inference.calibration import log_softmax, logit, sigmoid
from geodet.inference.grader_card import ClassWeights, ExistenceWeights, GraderCard
from geodet.lonlat import Plane, Shapes, near_meridian

NEIGHBOURS_M = 100
"""The spread of the neighbourhood. On validation imagery, narrower ones told less."""
SAME_SHARE = 0.45
"""Two outlines are one building if this much of the smaller lies in the other. Real buildings share nothing."""
SURE_BOX_SCORE = 0.3
"""A footprint under a box with this score holds a building, whatever the grader thinks."""
USUAL_SIDE_M = 12
BOX_SHARE = 0.5
"""The detector and the grader misjudge a building's extent differently, and their mean is better than either."""
BOX_VOTE = 0.5
"""The class weights are fitted on footprints. A box is a rougher prompt, so the detector's class then votes too."""


def weigh(card: GraderCard, buildings: Buildings, looks: Looks, min_score: float | None) -> Grades:
    if not len(buildings):
        no_rows = np.empty((0, len(card.classes)))
        return Grades(np.empty(0, int), np.empty(0), no_rows, np.empty(0, bool), np.empty(0, object))
    weighing = card.weighing
    is_footprint = buildings["found_in"] == FOOTPRINTS
    found = ~is_footprint
    probability = class_probability(card, buildings, looks)
    outline = np.full(len(buildings), None)
    existence = np.ones(len(buildings))
    if found.any():
        boxed = buildings[found]
        seen = looks[found]
        outline[found] = outlines(boxed, seen)
        existence[found] = existence_of(card, boxed, seen)
        vote = BOX_VOTE * _class_weights(card, looks).box * _box_says(card, boxed)
        probability[found] = _with_vote(probability[found], existence[found], vote)
    favour = weighing.fine_favour if looks["fine"][0] and weighing.fine_favour else weighing.favour
    label = (probability * by_class(card, favour, 1)).argmax(axis=1)
    score = existence * probability[np.arange(len(label)), label]
    threshold = np.where(buildings["found_in"] == BEFORE, weighing.before.threshold, weighing.after.threshold)
    reported = existence >= threshold if min_score is None else score >= min_score
    candidates = np.flatnonzero(reported & found)
    keep = is_footprint.copy()
    keep[candidates] = is_best_of_its_place(outline[candidates], existence[candidates])

    nothing_there = is_footprint & ~shows_building(buildings, looks, weighing.least_presence)
    label[nothing_there] = NONE
    score[nothing_there] = np.nan
    probability[nothing_there] = np.nan
    return Grades(label, score, probability, keep, outline)


def _with_vote(probability: Floats, existence: Floats, vote: Floats) -> Floats:
    """Both the grader and the detector give the chance that a building is there and of a class."""
    pooled = probability * existence[:, None] + vote
    return pooled / pooled.sum(axis=1, keepdims=True)


def _box_says(card: GraderCard, buildings: Buildings) -> Floats:
    """(buildings, classes): the score of the box on each building under its class, and otherwise 0."""
    is_its_class = buildings["box_label"][:, None] == np.arange(len(card.classes))
    return np.where(is_its_class, buildings["box_score"][:, None], 0)


def by_class(card: GraderCard, table: Mapping[str, float], default: float) -> Floats:
    return np.array([table.get(name, default) for name in card.classes])


def class_terms(card: GraderCard, buildings: Buildings, looks: Looks) -> dict[str, Floats]:
    """(buildings, classes) for each weight of `ClassWeights`."""
    places_m = _plane(buildings).metres(buildings["inside"])
    probability = (np.exp(looks["glance"]) + np.exp(looks["close"])) / 2
    presence = sigmoid(looks["presence"])
    usual = by_class(card, card.weighing.usual, 1 / len(card.classes))
    return {
        "glance": looks["glance"],
        "close": looks["close"],
        "box": _box_says(card, buildings),
        "neighbours": leaning(places_m, probability, presence, usual, NEIGHBOURS_M),
    }


def existence_terms(buildings: Buildings, looks: Looks) -> dict[str, Floats]:
    """(buildings,) for each weight of `ExistenceWeights`."""
    plane = _plane(buildings)
    boxes = plane.boxes(on_after(buildings))
    rings = plane.metres(looks["ring"])
    drawn = np.nan_to_num(np.hstack([rings.min(axis=1), rings.max(axis=1)]))
    box_score = np.where(buildings["found_in"] == BEFORE, buildings["before_score"], buildings["box_score"])
    return {
        "box": logit(box_score),
        "presence": looks["presence"],
        "fit": looks["fit"],
        "agreement": iou(boxes, drawn),
        "size": np.log(area(boxes).clip(1) / USUAL_SIDE_M**2) / 2,
        "bias": np.ones(len(buildings)),
    }


def shows_building(buildings: Buildings, looks: Looks, least_presence: float) -> Mask:
    boxed = np.maximum(buildings["box_score"], buildings["before_score"]) >= SURE_BOX_SCORE
    return boxed | (sigmoid(looks["presence"]) >= least_presence)


def outlines(buildings: Buildings, looks: Looks) -> Shapes:
    """On the after scene: what the grader drew, or else the outline that was known."""
    shapes = on_after(buildings)
    rings = near_meridian(looks["ring"], buildings["inside"][:, None, :1])
    drawn = np.flatnonzero(np.isfinite(rings).all(axis=(1, 2)))
    polygons = shapely.polygons(_towards(rings[drawn], shapely.bounds(shapes[drawn])))
    usable = shapely.is_valid(polygons)
    shapes[drawn[usable]] = shapely.remove_repeated_points(polygons[usable])
    return shapes


def is_best_of_its_place(shapes: Shapes, merit: Floats) -> Mask:
    """Several boxes are often drawn onto the same house."""
    order = np.argsort(-merit, kind="stable")
    # The index needs boxes of about a unit, not of a ten-thousandth of a degree.
    ranked = shapely.transform(shapes[order], lambda lonlat: lonlat * 1e5)
    bounds = shapely.bounds(ranked)
    areas = shapely.area(ranked)

    def same(a: Integers, b: Integers) -> Mask:
        needed = SAME_SHARE * np.minimum(areas[a], areas[b])
        match = intersection(bounds[a], bounds[b]) > needed
        match[match] = shapely.area(shapely.intersection(ranked[a[match]], ranked[b[match]])) > needed[match]
        return match

    best = np.empty(len(order), bool)
    best[order] = winners(bounds, same) == np.arange(len(order))
    return best


def _towards(rings: Floats, boxes: Floats) -> Floats:
    """Stretch each ring so that its bounds move part of the way to its box."""
    low = rings.min(axis=1, keepdims=True)
    high = rings.max(axis=1, keepdims=True)
    within = (rings - low) / np.maximum(high - low, 1e-12)
    in_box = boxes[:, None, :2] + within * (boxes[:, None, 2:] - boxes[:, None, :2])
    return rings + BOX_SHARE * (in_box - rings)


def _plane(buildings: Buildings) -> Plane:
    """Whole degrees, so that it is the same for any crop of a scene."""
    lon, lat = buildings["inside"][0].round()
    return Plane(lon, lat)


def _weighted(terms: Mapping[str, Floats], weights: ClassWeights | ExistenceWeights) -> Floats:
    return np.sum([getattr(weights, name) * term for name, term in terms.items()], axis=0)


def _class_weights(card: GraderCard, looks: Looks) -> ClassWeights:
    return card.weighing.fine if looks["fine"][0] else card.weighing.coarse


def class_probability(card: GraderCard, buildings: Buildings, looks: Looks) -> Floats:
    weights = _class_weights(card, looks)
    logits = _weighted(class_terms(card, buildings, looks), weights) + by_class(card, weights.bias, 0)
    return np.exp(log_softmax(logits))


def existence_of(card: GraderCard, buildings: Buildings, looks: Looks) -> Floats:
    terms = existence_terms(buildings, looks)
    after = _weighted(terms, card.weighing.after)
    before = _weighted(terms, card.weighing.before)
    return sigmoid(np.where(buildings["found_in"] == BEFORE, before, after))
