"""What a grader has learnt from a collection's reviews: a last layer that corrects its probabilities."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from geodet.boxes import Floats, Integers
from geodet.event.versions import Versions
from geodet.inference.calibration import log_softmax
from geodet.lonlat import metres_per_degree

LESSONS = "lessons"
LEAST_PROBABILITY = 1e-3
"""No class is ruled out so firmly that reviews could not bring it back."""
LOOKS = 2
"""An embedding is the glance's, then the close look's or zeros."""
Matrix = list[list[float]]


class Grid(BaseModel):
    """Square cells on the ground, and what those that hold a review add to the logit of each class."""

    side_m: float
    cells: list[int]
    """Rising."""
    logits: Matrix

    def at(self, lonlat: Floats, latitude: float) -> Floats:
        known = np.array(self.cells)
        cells = cells_of(lonlat, self.side_m, latitude)
        nearest = np.searchsorted(known, cells).clip(max=len(known) - 1)
        return np.where((known[nearest] == cells)[:, None], np.array(self.logits)[nearest], 0)


class LastLayer(BaseModel):
    """Every matrix has a column for each class."""

    classes: list[str]
    bias: list[float]
    of_grader: Matrix
    """On the grader's own logits."""
    of_embedding: Matrix
    of_looks: Matrix
    """On whether each look was taken."""
    latitude: float
    """Where the grids' cells are square."""
    grids: list[Grid]
    favour: list[float]
    """The likeliest class undercounts the rare ones, so probabilities are multiplied by this before one is chosen."""

    def regrade(self, probability: Floats, embedding: NDArray[Any], lonlat: Floats) -> tuple[Integers, Floats]:
        """The class of each building, and its probabilities."""
        logits = grader_logits(probability) @ np.array(self.of_grader) + self.bias
        logits += embedding.astype(np.float32) @ np.array(self.of_embedding, np.float32)
        logits += looks_taken(embedding) @ np.array(self.of_looks)
        for grid in self.grids:
            logits += grid.at(lonlat, self.latitude)
        corrected = np.exp(log_softmax(logits))
        return (corrected * self.favour).argmax(axis=1), corrected


class Lesson(LastLayer):
    learnt_at: datetime
    reviews: int
    before: float
    after: float
    """Mean F1 in cross-validation, without and with the lesson."""

    def fits_alike(self, layer: LastLayer) -> bool:
        """Whether that layer is this lesson over again."""
        if layer.classes != self.classes:
            return False
        return np.allclose(layer.bias, self.bias) and np.allclose(layer.of_embedding, self.of_embedding)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include={"learnt_at", "reviews", "before", "after"})


class InForce(BaseModel):
    format_version: Literal[1] = 1
    since: datetime
    lessons: dict[str, Lesson]
    """By the SHA-256 of the grader's weights. Other weights give other embeddings, to which a lesson does not apply."""


def grader_logits(probability: Floats) -> Floats:
    logits = np.log(probability.clip(LEAST_PROBABILITY))
    return logits - logits.mean(axis=1, keepdims=True)


def looks_taken(embedding: NDArray[Any]) -> NDArray[np.bool_]:
    return np.column_stack([part.any(axis=1) for part in np.array_split(embedding, LOOKS, axis=1)])


def cells_of(lonlat: Floats, side_m: float, latitude: float) -> Integers:
    column, row = np.floor(lonlat * metres_per_degree(latitude) / side_m).astype(np.int64).T
    return column * 2**24 + row


def lesson_versions(folder: Path) -> Versions[InForce]:
    return Versions(folder / LESSONS, InForce)


def read_lessons(folder: Path, until: datetime | None = None) -> dict[str, Lesson]:
    """Those in force in a collection now, or at the time `until`."""
    for version in lesson_versions(folder).newest_first():
        if until is None or version.since <= until:
            return version.lessons
    return {}


def lessons_stamp(folder: Path) -> str:
    return lesson_versions(folder).stamp()


def change_lessons(folder: Path, changes: Mapping[str, Lesson | None]) -> None:
    """Put each grader's lesson in force. None takes its lesson away."""
    versions = lesson_versions(folder)
    with versions.changing():
        lessons = {grader: lesson for grader, lesson in {**read_lessons(folder), **changes}.items() if lesson}
        versions.add(InForce(since=datetime.now(UTC), lessons=lessons))
