"""Keeps each scene's sightings on disk as rows of the run's layers, until the last scene is done."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray

from geodet.boxes import Integers
from geodet.classes import NOT_ASSESSED, NOT_DETECTED
from geodet.detect.placed import Detections, ids
from geodet.errors import InputError
from geodet.grade.boxes import box_probabilities
from geodet.grade.buildings import FOOTPRINTS, NONE, Mask, on_after
from geodet.imagery.scene import Scene
from geodet.lonlat import Shapes
from geodet.pipeline.grading import Graded
from geodet.pipeline.plan import Plan
from geodet.pipeline.stages import Chosen
from geodet.publish import fields
from geodet.publish.embeddings import EmbeddingWriter
from geodet.publish.layer import PIECE_ROWS, Layer, LayerWriter
from geodet.vectors.read import LONLAT
from geodet.vectors.sizes import areas_m2

Columns = dict[str, Any]
"""Arrays by name, with `geometry`. A single value stands for a whole column."""
# A table costs milliseconds however small it is, so the rows of small scenes are gathered first.
_GATHERED_ROWS = 4000
_SCORE_DECIMALS = 4
AREA_DECIMALS = 1


@dataclass(frozen=True)
class Drafts:
    detections: Layer
    buildings: Layer
    """With the unmatched detections among them, and without the footprints' own columns."""
    ground: GeoDataFrame
    """Shapes with `scene` and `status`."""
    failures: list[InputError]
    offset_m: float
    """The median distance by which known buildings were moved to lie on the imagery."""
    astray: Mapping[str, list[str]]
    """For `footprints` and `before`, the names of the scenes that those buildings do not line up with."""


def write_drafts(plan: Plan, scenes: Iterator[tuple[Chosen, Graded]], folder: Path) -> Drafts:
    """The embeddings need no settling, so they are written for good."""
    ground = []
    failures = []
    astray = defaultdict(list)
    moved_m = [np.empty(0, np.float32)]
    with ExitStack() as stack:
        detections = stack.enter_context(closing(_Draft(folder / "detections.draft", fields.DETECTIONS)))
        buildings = stack.enter_context(closing(_Draft(folder / "buildings.draft", fields.buildings(plan.grades))))
        embeddings = stack.enter_context(closing(EmbeddingWriter(folder)))
        for chosen, graded in scenes:
            names = ids(chosen.detections)
            kept = graded.grades.keep
            for rows in _pieces(np.ones(len(names), bool)):
                detections.add(_detections(plan, chosen.scene, chosen.detections[rows]) | {"id": names[rows]})
            for rows in _pieces(kept):
                buildings.add(_buildings(plan, chosen, graded, rows, names))
            for rows in _pieces(chosen.choice.unmatched(kept)):
                buildings.add(_unmatched(plan, chosen.scene, chosen.detections[rows], names[rows]))
            if graded.embeddings is not None:
                shown = chosen.choice.buildings["id"][kept & graded.looked_at]
                embeddings.add(chosen.scene.name, shown, graded.embeddings[kept[graded.looked_at]])
            if graded.failure:
                failures.append(graded.failure)
            ground += [
                (chosen.scene.name, status, shape) for status, shape in vars(chosen.ground).items() if shape.area
            ]
            moved_m.append(chosen.choice.moved_m.astype(np.float32))
            for found_in in chosen.choice.astray:
                astray[found_in].append(chosen.scene.name)
            del chosen, graded  # Before the next scene is taken in.
        embeddings.flush()
        table = GeoDataFrame(ground, columns=["scene", "status", "geometry"], crs=LONLAT)
        distances = np.concatenate(moved_m)
        offset_m = float(np.median(distances)) if len(distances) else 0
        return Drafts(detections.finish(), buildings.finish(), table, failures, offset_m, astray)


def _pieces(wanted: Mask) -> Iterator[Integers]:
    rows = np.flatnonzero(wanted)
    return (rows[start : start + PIECE_ROWS] for start in range(0, len(rows), PIECE_ROWS))


def _detections(plan: Plan, scene: Scene, found: Detections) -> Columns:
    graded = {"class": np.array(plan.model.card.classes, object)[found["label"]], "score": _rounded(found["score"])}
    return graded | _seen(plan, scene, shapely.polygons(found["corners"]))


def _unmatched(plan: Plan, scene: Scene, found: Detections, names: NDArray[Any]) -> Columns:
    """They keep the detector's classes, so they have no probabilities if the grader's differ."""
    chances = np.full((len(found), len(plan.grades)), np.nan)
    if plan.grades == plan.model.card.classes:
        chances = box_probabilities(found["label"], found["score"], len(plan.grades))
    named = {"building_id": names, "found_in": fields.UNMATCHED, "evidence": "detection", "detection_id": names}
    return _detections(plan, scene, found) | named | _probabilities(plan, chances)


def _buildings(plan: Plan, chosen: Chosen, graded: Graded, rows: Integers, detection_ids: NDArray[Any]) -> Columns:
    buildings = chosen.choice.buildings[rows]
    grades = graded.grades
    label = grades.label[rows]

    # A footprint stays where it was drawn. Any other outline is put where the building is in this scene.
    outlines = buildings["outline"].copy()
    in_imagery = buildings["found_in"] != FOOTPRINTS
    traced = in_imagery & ~shapely.is_missing(grades.outline[rows])
    outlines[traced] = grades.outline[rows[traced]]
    outlines[in_imagery & ~traced] = on_after(buildings[in_imagery & ~traced])

    has_detection = (buildings["box"] != NONE) & (buildings["box"] < len(detection_ids))
    detection_id = np.full(len(rows), None)
    detection_id[has_detection] = detection_ids[buildings["box"][has_detection]]
    classes = np.array([*plan.grades, NOT_DETECTED], object)[label]  # NONE is the last index.
    classes[~graded.looked_at[rows]] = NOT_ASSESSED
    columns = {
        "building_id": buildings["id"],
        "class": classes,
        "score": _rounded(grades.score[rows]),
        "found_in": buildings["found_in"],
        "evidence": np.where(label == NONE, "none", "grader" if plan.grader else "detection").astype(object),
        "detection_id": detection_id,
    }
    return columns | _probabilities(plan, grades.probability[rows]) | _seen(plan, chosen.scene, outlines)


def _probabilities(plan: Plan, chances: NDArray[Any]) -> Columns:
    return dict(zip(fields.probabilities(plan.grades), _rounded(chances).T, strict=True))


def _rounded(scores: NDArray[Any]) -> NDArray[np.float64]:
    return scores.astype(float).round(_SCORE_DECIMALS)


def _seen(plan: Plan, scene: Scene, outlines: Shapes) -> Columns:
    captured = np.datetime64(round(scene.datetime.timestamp() * 1000) if scene.datetime else "NaT", "ms")
    seen = {"scene": scene.name, "datetime": captured, "model": plan.model.card.name}
    return seen | {"area_m2": areas_m2(outlines).round(AREA_DECIMALS), "geometry": outlines}


class _Draft:
    def __init__(self, path: Path, kinds: Mapping[str, str]) -> None:
        self._kinds = kinds
        self._held: list[Columns] = []
        self._rows = 0
        self._writer = LayerWriter(path, self._table({name: [] for name in (*kinds, "geometry")}))

    def add(self, columns: Columns) -> None:
        count = len(columns["geometry"])
        self._held.append({name: _column(values, count) for name, values in columns.items()})
        self._rows += count
        if self._rows >= _GATHERED_ROWS:
            self._flush()

    def finish(self) -> Layer:
        if self._held:
            self._flush()
        return self._writer.finish()

    def close(self) -> None:
        self._writer.close()

    def _flush(self) -> None:
        joined = {name: np.concatenate([piece[name] for piece in self._held]) for name in self._held[0]}
        self._writer.add(self._table(joined))
        self._held = []
        self._rows = 0

    def _table(self, columns: Columns) -> GeoDataFrame:
        typed = {name: pd.Series(columns[name], dtype=kind) for name, kind in self._kinds.items()}
        return GeoDataFrame(typed, geometry=columns["geometry"], crs=LONLAT)


def _column(values: Any, count: int) -> NDArray[Any]:
    return np.broadcast_to(np.array(values, object) if isinstance(values, str) else values, count)
