"""The grading stage: has the workers look at a scene's buildings, and weighs what they saw."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Integers
from geodet.errors import InputError
from geodet.grade.boxes import grade_by_boxes
from geodet.grade.buildings import AFTER, BEFORE, FOOTPRINTS, NONE, Buildings, Grades, Mask, in_classes
from geodet.harness import digest
from geodet.imagery.scene import Scene
from geodet.lonlat import Plane
from geodet.pipeline.dispatch import Dispatcher
from geodet.pipeline.plan import Plan
from geodet.pipeline.task import Look, Outcome, Packed, Placed

# A building's chip, at a guess. It only decides how many small groups travel together.
PIXELS_EACH = 1 << 16
# A group is read as one picture, so one bad block fails it whole. It is then tried in at most this many cells a side.
MOST_CELLS = 6
LEAST_CELL_M = 100


@dataclass(frozen=True)
class Graded:
    grades: Grades
    looked_at: Mask
    """False where the pixels could not be read, so that the building is not assessed."""
    embeddings: NDArray[np.float16] | None = None
    """A row for each building that was looked at."""
    failure: InputError | None = None


@dataclass
class Pending:
    """A scene whose buildings the workers may still be looking at."""

    plan: Plan
    dispatcher: Dispatcher
    scene: Scene
    buildings: Buildings
    groups: list[Integers] = field(default_factory=list)
    outcomes: Iterator[list[Outcome]] = field(default_factory=lambda: iter(()))

    def start(self, groups: list[Integers]) -> Iterator[list[Outcome]]:
        assert self.plan.grader
        cluster = self.dispatcher.cluster
        grader = Placed(cluster.folder(self.plan.grader), cluster.device)
        works = [_look(self.plan, grader, self.scene, self.buildings[rows]) for rows in groups]
        # They go before the tiles of later scenes, so that few scenes are held at a time.
        return self.dispatcher.start(works, urgent=True)

    def wait(self, progress: Callable[[int], None]) -> Graded:
        """`progress` is told how many more buildings are done."""
        looked_at = np.ones(len(self.buildings), bool)
        if not self.groups:
            return Graded(grade_by_boxes(self.buildings, len(self.plan.grades)), looked_at)
        looks: NDArray[Any] | None = None
        error = None
        for rows, outcome in self._outcomes():
            if isinstance(outcome, InputError):
                looked_at[rows] = False
                error = outcome
            else:
                if looks is None:
                    looks = np.zeros(len(self.buildings), outcome[0].dtype)
                looks[rows] = outcome[0]
            progress(len(rows))
        failure = error and InputError(error.where, f"{error.cause}, for {(~looked_at).sum():,} buildings", error.fix)
        if looks is None:
            return Graded(self._ungraded(), looked_at, failure=failure)
        if failure:
            looks = looks[looked_at]
        grades = self._weighed(looks, looked_at)
        embeddings = looks["embedding"].copy()  # A view would hold the rest, which is twice the memory.
        return Graded(grades, looked_at, embeddings, failure)

    def _outcomes(self) -> Iterator[tuple[Integers, Outcome]]:
        second_try = []
        for rows, (outcome,) in zip(self.groups, self.outcomes, strict=True):
            cells = self._cells(rows) if isinstance(outcome, InputError) else [rows]
            if len(cells) > 1:
                second_try += cells
            else:
                yield rows, outcome
        if second_try:
            for rows, (outcome,) in zip(second_try, self.start(second_try), strict=True):
                yield rows, outcome

    def _cells(self, rows: Integers) -> list[Integers]:
        metres = Plane.around(self.scene.footprint.bounds).metres(self.buildings["inside"][rows])
        side = np.maximum(np.ptp(metres, axis=0) / (MOST_CELLS - 1), LEAST_CELL_M)
        cells, cell = np.unique((metres - metres.min(axis=0)) // side, axis=0, return_inverse=True)
        return [rows[cell.ravel() == number] for number in range(len(cells))]

    def _weighed(self, looks: NDArray[Any], looked_at: Mask) -> Grades:
        from geodet.grade.evidence import weigh

        assert self.plan.grader
        weighed = weigh(self.plan.grader.card, self.buildings[looked_at], looks, self.plan.settings.min_score)
        grades = self._ungraded()
        for name, column in vars(grades).items():
            column[looked_at] = getattr(weighed, name)
        return grades

    def _ungraded(self) -> Grades:
        """A candidate that only the grader could have vouched for is left out."""
        found_in = self.buildings["found_in"]
        least = self.plan.thresholds.min()
        keep = found_in == FOOTPRINTS
        keep |= (found_in == BEFORE) & (self.buildings["before_score"] >= least)
        keep |= (found_in == AFTER) & (self.buildings["box_score"] >= least)
        count = len(self.buildings)
        probability = np.full((count, len(self.plan.grades)), np.nan)
        return Grades(np.full(count, NONE), np.full(count, np.nan), probability, keep, np.full(count, None))


def start_grading(plan: Plan, dispatcher: Dispatcher, scene: Scene, buildings: Buildings) -> Pending:
    if plan.grader is None or not len(buildings):
        return Pending(plan, dispatcher, scene, buildings)
    from geodet.grade.looks import group

    buildings = in_classes(buildings, plan.model.card.classes, plan.grades)
    groups = sorted(group(scene, buildings), key=len, reverse=True)  # So that no worker ends long after the others.
    pending = Pending(plan, dispatcher, scene, buildings, groups)
    pending.outcomes = pending.start(pending.groups)
    return pending


def _look(plan: Plan, grader: Placed, scene: Scene, buildings: Buildings) -> Look:
    """It carries only the before scenes that it needs."""
    assert plan.grader
    pictured = buildings["before_scene"] != NONE
    needed, renumbered = np.unique(buildings["before_scene"][pictured], return_inverse=True)
    buildings["before_scene"][pictured] = renumbered
    before = [plan.before[number].scene for number in needed]

    packed = Packed.of(buildings)
    pictures = [(each.fingerprint, each.scene_id) for each in before]
    key = f"look {digest(plan.grader.fingerprint, pictures, packed.digest)}"
    return Look(key, scene, packed, before, grader, PIXELS_EACH * len(buildings))
