"""What one scene adds to a run: its sightings as rows of the layers, in a form that can be kept."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from geodet.boxes import Integers
from geodet.classes import NOT_ASSESSED, NOT_DETECTED
from geodet.detect.placed import Detections, ids
from geodet.detect.scene import Ground
from geodet.errors import InputError
from geodet.grade.boxes import box_probabilities
from geodet.grade.buildings import FOOTPRINTS, NONE, Buildings, Mask, on_after
from geodet.grade.choose import Choice
from geodet.imagery.scene import Scene
from geodet.lonlat import Shapes
from geodet.pipeline.grading import Graded
from geodet.pipeline.kept import Arrays
from geodet.pipeline.plan import Plan
from geodet.publish import fields
from geodet.publish.layer import PIECE_ROWS
from geodet.vectors.sizes import areas_m2

Columns = dict[str, Any]
"""Arrays by name, with `geometry` as WKB. A single value stands for a whole column."""
_SCORE_DECIMALS = 4
AREA_DECIMALS = 1
_ARROW_TYPES = {"string": pa.string(), "float64": pa.float64(), fields.TIME: pa.timestamp("ms", "UTC")}
_DETAILS = np.dtype([("looked_at", "?"), ("to_after", "<f4", 2), ("to_before", "<f4", 2), ("before_scene", "<i4")])


@dataclass(frozen=True)
class Chosen:
    scene: Scene
    ground: Ground
    detections: Detections
    choice: Choice


@dataclass(frozen=True)
class SceneRows:
    scene: Scene
    detections: pa.Table
    buildings: pa.Table
    """Followed by the unmatched detections."""
    details: NDArray[np.void]
    """For each building, whether the grader saw it, and the degrees that carry its outline onto each picture."""
    embeddings: NDArray[np.float16]
    """For each building that the grader saw."""
    ground: Ground
    moved_m: NDArray[np.float32]
    astray: list[str]
    failure: InputError | None = None

    @classmethod
    def of(cls, plan: Plan, chosen: Chosen, graded: Graded) -> Self:
        scene = chosen.scene
        found = chosen.detections
        names = ids(found)
        kept = graded.grades.keep
        everything = np.ones(len(found), bool)
        detections = (_detections(plan, scene, found[rows]) | {"id": names[rows]} for rows in _pieces(everything))
        buildings = [
            *(_buildings(plan, chosen, graded, rows, names) for rows in _pieces(kept)),
            *(_unmatched(plan, scene, found[rows], names[rows]) for rows in _pieces(chosen.choice.unmatched(kept))),
        ]
        details = _details(chosen.choice.buildings[kept])
        embeddings = np.empty((0, 0), np.float16)
        if graded.embeddings is not None:
            details["looked_at"] = graded.looked_at[kept]
            embeddings = graded.embeddings[kept[graded.looked_at]]
        return cls(
            scene,
            _table(detections, fields.DETECTIONS),
            _table(buildings, fields.buildings(plan.grades)),
            details,
            embeddings,
            chosen.ground,
            chosen.choice.moved_m.astype(np.float32),
            chosen.choice.astray,
            graded.failure,
        )

    @property
    def building_ids(self) -> NDArray[Any]:
        """One for each row of `details`."""
        return self.buildings["building_id"][: len(self.details)].to_numpy()

    def to_arrays(self) -> Arrays:
        ground = [np.frombuffer(shape.wkb, np.uint8) for shape in vars(self.ground).values()]
        tables = map(_table_to_bytes, (self.detections, self.buildings))
        return [*tables, self.details, self.embeddings, self.moved_m, np.array(self.astray, str), *ground]

    @classmethod
    def from_arrays(cls, scene: Scene, arrays: Arrays) -> Self:
        detections, buildings, details, embeddings, moved_m, astray, *ground = arrays
        return cls(
            scene,
            pa.ipc.open_stream(detections).read_all(),
            pa.ipc.open_stream(buildings).read_all(),
            details,
            embeddings,
            Ground(*(shapely.from_wkb(shape.tobytes()) for shape in ground)),
            moved_m,
            astray.tolist(),
        )


def _table_to_bytes(table: pa.Table) -> NDArray[np.uint8]:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def layer_schema(kinds: Mapping[str, str]) -> pa.Schema:
    return pa.schema({name: _ARROW_TYPES[kind] for name, kind in kinds.items()} | {"geometry": pa.binary()})


def _table(pieces: Iterable[Columns], kinds: Mapping[str, str]) -> pa.Table:
    schema = layer_schema(kinds)
    batches = []
    for piece in pieces:
        count = len(piece["geometry"])
        batches.append(pa.record_batch([_column(piece[field.name], field.type, count) for field in schema], schema))
    return pa.Table.from_batches(batches, schema)


def _column(values: Any, kind: pa.DataType, count: int) -> pa.Array:
    if isinstance(values, np.ndarray):
        return pa.array(values, kind)
    return pa.repeat(pa.scalar(values, kind), count)


def _pieces(wanted: Mask) -> Iterator[Integers]:
    rows = np.flatnonzero(wanted)
    return (rows[start : start + PIECE_ROWS] for start in range(0, len(rows), PIECE_ROWS))


def _details(buildings: Buildings) -> NDArray[np.void]:
    """Only a footprint is written where it was drawn. Any other outline is already on the after scene."""
    is_footprint = buildings["found_in"] == FOOTPRINTS
    to_after = np.where(is_footprint[:, None], buildings["shift"], 0)
    details = np.zeros(len(buildings), _DETAILS)
    details["to_after"] = to_after
    details["to_before"] = to_after - buildings["shift"] + buildings["before_shift"]
    details["before_scene"] = buildings["before_scene"]
    return details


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
    captured_ms = round(scene.datetime.timestamp() * 1000) if scene.datetime else None
    seen = {"scene": scene.name, "datetime": captured_ms, "model": plan.model.card.name}
    return seen | {"area_m2": areas_m2(outlines).round(AREA_DECIMALS), "geometry": shapely.to_wkb(outlines)}
