"""What a grader has learnt from a collection's reviews: a last layer that corrects its probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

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


@dataclass(frozen=True)
class Examples:
    """What a grader made of each of some buildings."""

    label: Integers
    probability: Floats
    embedding: NDArray[Any]
    lonlat: Floats

    def take(self, rows: Integers) -> Self:
        return type(self)(self.label[rows], self.probability[rows], self.embedding[rows], self.lonlat[rows])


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
    of_probability: Matrix | None = None
    of_embedding: Matrix
    of_looks: Matrix
    """On whether each look was taken."""
    latitude: float
    """Where the grids' cells are square."""
    grids: list[Grid]
    favour: list[float]
    hurdle: list[float] | None = None
    """The class that is chosen has the highest `favour * (probability - hurdle)`."""
    loyalty: float = 1
    """Before that choice, the odds of the grader's own class are multiplied by this."""

    def probabilities(self, examples: Examples) -> Floats:
        logits = grader_logits(examples.probability) @ np.array(self.of_grader) + self.bias
        if self.of_probability:
            logits += examples.probability @ np.array(self.of_probability)
        logits += examples.embedding.astype(np.float32) @ np.array(self.of_embedding, np.float32)
        logits += looks_taken(examples.embedding) @ np.array(self.of_looks)
        for grid in self.grids:
            logits += grid.at(examples.lonlat, self.latitude)
        return np.asarray(np.exp(log_softmax(logits)))

    def choose(self, probability: Floats, graders_label: Integers) -> Integers:
        is_graders = graders_label[:, None] == np.arange(len(self.classes))
        leaning = probability * np.where(is_graders, self.loyalty, 1)
        leaning /= leaning.sum(axis=1, keepdims=True)
        margin = leaning - np.array(self.hurdle or 0)
        return np.asarray((margin * self.favour).argmax(axis=1))

    def regrade(self, examples: Examples) -> tuple[Integers, Floats]:
        """The class of each building, and its probabilities."""
        probability = self.probabilities(examples)
        return self.choose(probability, examples.label), probability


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


class InForce(BaseModel):
    format_version: Literal[1, 2] = 2
    """A lesson of version 1 has no `of_probability`, `hurdle` or `loyalty`."""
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
