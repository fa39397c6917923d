"""Takes each after scene, on its own, through the stages: detect, merge, choose the buildings, grade."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from geodet.detect.placed import Detections
from geodet.detect.scene import Ground
from geodet.grade.before import find_before
from geodet.grade.choose import Choice, Sighted, choose
from geodet.grade.known import Known
from geodet.imagery.scene import Scene
from geodet.pipeline.detection import Detection
from geodet.pipeline.dispatch import Dispatcher
from geodet.pipeline.grading import Graded, Pending, start_grading
from geodet.pipeline.plan import Plan, ScenePlan
from geodet.pipeline.status import Progress


@dataclass(frozen=True)
class Chosen:
    scene: Scene
    ground: Ground
    detections: Detections
    choice: Choice


def graded_scenes(
    plan: Plan, detection: Detection, dispatcher: Dispatcher, progress: Progress
) -> Iterator[tuple[Chosen, Graded]]:
    """In the plan's order. The workers grade one scene while they detect in the next ones."""
    known = _known(plan, detection)
    waiting = deque[tuple[Chosen, Pending]]()
    total = 0
    done = 0

    def count(buildings: int) -> None:
        nonlocal done
        done += buildings
        if detection.finished:
            progress("Grading", done, total)

    def is_due() -> bool:
        tasks = sum(len(pending.groups) for _, pending in waiting)
        return not waiting[0][1].groups or tasks > dispatcher.cluster.capacity

    def start(part: ScenePlan) -> None:
        nonlocal total
        chosen = _choose(plan, part, detection, known)
        total += len(chosen.choice.buildings)
        waiting.append((chosen, start_grading(plan, dispatcher, part.scene, chosen.choice.buildings)))

    def finish_oldest() -> tuple[Chosen, Graded]:
        chosen, pending = waiting.popleft()
        return chosen, pending.wait(count)

    # No name here may hold a finished scene, or a large one would stay in memory beside the next.
    for part in plan.scenes:
        start(part)
        while waiting and is_due():
            yield finish_oldest()
    while waiting:
        yield finish_oldest()


def _known(plan: Plan, detection: Detection) -> Known:
    before = None
    if plan.settings.before:
        before = find_before(map(detection.scene, plan.before), plan.thresholds, plan.candidate_scores)
    return Known(plan.footprints, before)


def _choose(plan: Plan, part: ScenePlan, detection: Detection, known: Known) -> Chosen:
    detected = detection.scene(part)
    ground = detected.ground()
    if part.area is not None:
        shapes = np.array([ground.assessed, ground.empty, ground.failed])
        ground = Ground(*shapely.buffer(shapely.intersection(shapes, part.area), 0))
    sighted = Sighted.of(detected, ground.assessed, plan.thresholds, plan.candidate_scores, part.area)
    return Chosen(part.scene, ground, sighted.detections, choose(sighted, known))
