"""Takes each after scene, on its own, through the stages: detect, merge, choose the buildings, grade.

A scene whose rows were kept by an earlier run needs none of them.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import shapely

from geodet.detect.scene import DetectedScene, Ground
from geodet.grade.before import find_before
from geodet.grade.buildings import Buildings
from geodet.grade.choose import Sighted, choose
from geodet.grade.known import Known
from geodet.harness import digest
from geodet.pipeline.detection import Detection
from geodet.pipeline.dispatch import Dispatcher
from geodet.pipeline.grading import Pending, start_grading
from geodet.pipeline.kept import KeptWork
from geodet.pipeline.plan import Plan, ScenePlan
from geodet.pipeline.rows import Chosen, SceneRows
from geodet.pipeline.status import Progress
from geodet.pipeline.task import Packed


@dataclass(frozen=True)
class _Started:
    """A scene whose buildings are with the grader."""

    chosen: Chosen
    pending: Pending
    key: str | None
    """Of its rows. None if some of its tiles failed, or some of the before imagery's."""

    def finish(self, kept: KeptWork, progress: Callable[[int], None]) -> SceneRows:
        rows = SceneRows.of(self.pending.plan, self.chosen, self.pending.wait(progress))
        if self.key and not rows.failure:
            kept.save(rows.scene, {self.key: rows.to_arrays()})
        return rows


@dataclass(frozen=True)
class _Near:
    """A scene's footprints, which have been looked up already."""

    buildings: Buildings

    def near(self, footprint: shapely.Geometry) -> Buildings:
        return self.buildings.copy()


def scene_rows(plan: Plan, detection: Detection, dispatcher: Dispatcher, progress: Progress) -> Iterator[SceneRows]:
    """In the plan's order. The workers grade one scene while they detect in the next ones."""
    known = _known(plan, detection)
    before_failed = bool(detection.failures)
    waiting = deque[SceneRows | _Started]()
    total = 0
    done = 0

    def count(buildings: int) -> None:
        nonlocal done
        done += buildings
        if detection.finished:
            progress("Grading", done, total)

    def is_due() -> bool:
        tasks = [len(each.pending.groups) if isinstance(each, _Started) else 0 for each in waiting]
        return not tasks[0] or max(sum(tasks), len(tasks)) > dispatcher.cluster.capacity

    def start(part: ScenePlan) -> SceneRows | _Started:
        nonlocal total
        detected = detection.scene(part)
        footprints = None if plan.footprints is None else plan.footprints.near(part.scene.footprint)
        key = None if before_failed or detected.failure else _key(plan, part, footprints)
        if key and (found := dispatcher.kept.load(part.scene, [key])):
            return SceneRows.from_arrays(part.scene, found[key])
        nearby = replace(known, footprints=None if footprints is None else _Near(footprints))
        chosen = _choose(plan, part, detected, nearby)
        total += len(chosen.choice.buildings)
        return _Started(chosen, start_grading(plan, dispatcher, part.scene, chosen.choice.buildings), key)

    def finish_oldest() -> SceneRows:
        oldest = waiting.popleft()
        return oldest.finish(dispatcher.kept, count) if isinstance(oldest, _Started) else oldest

    # No name here may hold a finished scene, or a large one would stay in memory beside the next.
    for part in plan.scenes:
        waiting.append(start(part))
        while waiting and is_due():
            yield finish_oldest()
    while waiting:
        yield finish_oldest()


def _key(plan: Plan, part: ScenePlan, footprints: Buildings | None) -> str:
    """Changes with all that shapes a scene's rows, beside its tiles. Footprints elsewhere do not."""
    area = part.area and part.area.wkb
    mapped = None if footprints is None else Packed.of(footprints).digest
    return f"rows {digest(part.scene.name, area, sorted(part.numbers), mapped, plan.grading, plan.before_digest)}"


def _known(plan: Plan, detection: Detection) -> Known:
    before = None
    if plan.settings.before:
        before = find_before(map(detection.scene, plan.before), plan.thresholds, plan.candidate_scores)
    return Known(before=before)


def _choose(plan: Plan, part: ScenePlan, detected: DetectedScene, known: Known) -> Chosen:
    ground = detected.ground()
    if part.area is not None:
        shapes = np.array([ground.assessed, ground.empty, ground.failed])
        ground = Ground(*shapely.buffer(shapely.intersection(shapes, part.area), 0))
    sighted = Sighted.of(detected, ground.assessed, plan.thresholds, plan.candidate_scores, part.area)
    return Chosen(part.scene, ground, sighted.detections, choose(sighted, known))
