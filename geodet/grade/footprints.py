"""Gives each footprint the class of the detection on it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray

from geodet.boxes import Floats, Integers, area, intersection, iou
from geodet.grade.offset import centres, offsets, overlapping
from geodet.lonlat import Plane, extent

NOT_DETECTED, NOT_ASSESSED = "not_detected", "not_assessed"
_SAME_IOU = 0.3
"""Boxes that overlap this much are one building, even if neither holds the other's middle."""
_TOLERANCE_M = 5
"""How far a single footprint may lie from its building, beyond its neighbourhood's offset."""
_WEAK_SHARE = 0.25
"""Weak boxes in rubble are loosely placed, so they need cover only this much of the smaller of the two."""
_INTACT_SCORE = 0.1
"""A false `undamaged` turns help away, so that grade needs more than the weakest evidence."""
_EDGES = ["left", "bottom", "right", "top"]
_NONE = -1


@dataclass(frozen=True)
class Grading:
    buildings: GeoDataFrame
    """Every footprint once, in order, where the user drew it."""
    unmatched: NDArray[np.bool_]
    """For each detection, whether no footprint speaks for it."""
    offset_m: float
    """The median distance by which footprints were moved for matching."""


def grade(
    footprints: GeoDataFrame,
    detections: Iterable[GeoDataFrame],
    weak: Iterable[GeoDataFrame],
    assessed: GeoDataFrame,
) -> Grading:
    """Grade footprints by detections, or failing that by weak boxes. All are in lon/lat.

    `assessed` is the ground that the model saw, with its `scene` and `datetime`.
    """
    plane = Plane.around(extent(assessed.geometry.to_numpy()) or (0, 0, 0, 0))
    outlines = footprints.geometry.to_numpy()
    drawn = plane.boxes(outlines)
    found, hints = _table(detections, plane), _table(weak, plane)
    boxes = found[_EDGES].to_numpy(float)
    step = offsets(drawn, boxes)
    moved = drawn + np.tile(step, 2)
    inside = plane.boxes(shapely.point_on_surface(outlines))[:, :2] + step
    views = _latest_view(plane.degrees(inside), assessed)
    seen = views["scene"].notna().to_numpy()

    footprint, box = overlapping(moved, boxes, _TOLERANCE_M)
    fit = iou(moved[footprint], boxes[box])
    within = shapely.intersects_xy(outlines[footprint], plane.degrees(centres(boxes)[box] - step[footprint]))
    # A terrace may be one box over several footprints, and a school several boxes on one footprint.
    on = (fit >= _SAME_IOU) | within | _in_box(boxes[box], inside[footprint])
    match = _best(footprint[on], box[on], fit[on], len(outlines))

    spare = seen[footprint] & (match[footprint] == _NONE) & ~np.isin(box, box[on])
    _pair_nearest(match, footprint[spare], box[spare], moved, boxes)
    hint = np.full(len(match), _NONE)
    hint[seen & (match == _NONE)] = _strongest(moved[seen & (match == _NONE)], hints)

    grades = _grades(found.reindex(match), hints.reindex(hint), seen)
    unmatched = np.ones(len(found), bool)
    unmatched[match[match != _NONE]] = False
    # A further box on a footprint is kept only if it tells of another class.
    agrees = found["class"].to_numpy()[box[within]] == grades["class"].to_numpy()[footprint[within]]
    unmatched[box[within][agrees]] = False
    buildings = GeoDataFrame(pd.concat([footprints.iloc[:, :1], grades, views, footprints.iloc[:, 1:]], axis=1))
    return Grading(buildings, unmatched, float(np.median(np.hypot(*step[seen].T))) if seen.any() else 0)


def _table(pieces: Iterable[GeoDataFrame], plane: Plane) -> pd.DataFrame:
    """Boxes in metres with their id, class and score: a tenth of the memory of the features."""
    tables = [pd.DataFrame({"id": [], "class": [], "score": []} | {edge: [] for edge in _EDGES})]
    for piece in pieces:
        edges = plane.boxes(piece.geometry.to_numpy())
        tables.append(piece.filter(["id", "class", "score"]).assign(**dict(zip(_EDGES, edges.T, strict=True))))
    return pd.concat(tables, ignore_index=True)


def _latest_view(lonlat: Floats, assessed: GeoDataFrame) -> pd.DataFrame:
    """For each point, the `scene` and `datetime` of the last capture that shows it."""
    assessed = assessed.sort_values("datetime", na_position="first", kind="stable", ignore_index=True)
    points = shapely.STRtree(shapely.points(lonlat, handle_nan="skip"))
    view, point = points.query(assessed.geometry.to_numpy(), predicate="intersects")
    latest = _best(point, view, view.astype(float), len(lonlat))
    return assessed[["scene", "datetime"]].reindex(latest).reset_index(drop=True)


def _in_box(boxes: Floats, points: Floats) -> NDArray[np.bool_]:
    return np.asarray(((boxes[:, :2] <= points) & (points <= boxes[:, 2:])).all(axis=1))


def _best(owner: Integers, candidate: Integers, merit: Floats, owners: int) -> Integers:
    """For each owner, its candidate of most merit."""
    order = np.lexsort((-merit, owner))
    served, first = np.unique(owner[order], return_index=True)
    best = np.full(owners, _NONE)
    best[served] = candidate[order[first]]
    return best


def _pair_nearest(match: Integers, footprint: Integers, box: Integers, moved: Floats, boxes: Floats) -> None:
    """Match each of the given footprints and boxes that are the other's nearest."""
    nearness = -np.hypot(*(centres(moved[footprint]) - centres(boxes[box])).T)
    mutual = (_best(footprint, box, nearness, len(moved))[footprint] == box) & (
        _best(box, footprint, nearness, len(boxes))[box] == footprint
    )
    match[footprint[mutual]] = box[mutual]


def _strongest(moved: Floats, hints: pd.DataFrame) -> Integers:
    """For each footprint's box, the weak box that says most about it."""
    boxes = hints[_EDGES].to_numpy(float)
    footprint, box = overlapping(moved, boxes)
    a, b = moved[footprint], boxes[box]
    on = intersection(a, b) >= _WEAK_SHARE * np.minimum(area(a), area(b))
    merit = iou(a, b) * hints["score"].to_numpy(float)[box]
    return _best(footprint[on], box[on], merit[on], len(moved))


def _grades(strong: pd.DataFrame, weak: pd.DataFrame, seen: NDArray[np.bool_]) -> pd.DataFrame:
    """The columns that footprints gain, from the row of each one's detection and weak box (empty if it has none)."""
    doubtful = (weak["class"] == "undamaged") & (weak["score"] < _INTACT_SCORE)
    tests = [strong["class"].notna().to_numpy(), (weak["class"].notna() & ~doubtful).to_numpy(bool)]
    otherwise = np.where(seen, NOT_DETECTED, NOT_ASSESSED).astype(object)
    grades = {
        "class": np.select(tests, [strong["class"].astype(object), weak["class"].astype(object)], otherwise),
        "score": np.select(tests, [strong["score"], weak["score"]], np.nan).astype(float).round(4),
        "evidence": np.select(tests, ["detection", "weak"], "none"),
        "detection_id": strong["id"].astype("string").array,
    }
    return pd.DataFrame(grades)
