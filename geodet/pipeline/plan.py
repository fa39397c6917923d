"""Decides what a run will read, in which order, and what it is called."""

import hashlib
import math
import re
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

import numpy as np
import shapely

from geodet.detect.frame import Frame, unwrap
from geodet.imagery.delivery import Delivery, open_delivery
from geodet.imagery.grid import Task, Tiling, near, plan_grid, plan_tasks
from geodet.imagery.scene import Scene, SceneOptions
from geodet.inference.models import Model
from geodet.lonlat import Plane, span
from geodet.publish.record import PREVIEW_PX
from geodet.settings import RunSettings

if TYPE_CHECKING:
    from geodet.vectors.overlays import Overlays

# In tiles. Larger tasks decode fewer blocks twice, but lose more when a run is killed.
TASK_SIDE = 5
# The last tiles of a run go out in smaller tasks, so that no worker finishes long after the others.
TAIL_TILES, TAIL_SIDE = 32, 2
# Where scenes are stacked on the same ground, their thumbnails hold at most this many previews' worth of pixels.
MOST_PREVIEWS = 4


@dataclass(frozen=True)
class ScenePlan:
    frame: Frame
    tasks: list[Task]
    footprint: shapely.Geometry
    area: shapely.Geometry | None
    """The part of the area of interest that lies on the scene."""

    @property
    def scene(self) -> Scene:
        return self.frame.grid.scene

    @property
    def numbers(self) -> list[int]:
        return [number for task in self.tasks for number in task.numbers]


@dataclass(frozen=True)
class Plan:
    settings: RunSettings
    model: Model
    delivery: Delivery
    scenes: list[ScenePlan]
    """From north to south, so that few are half merged at any time."""
    overlays: "Overlays | None"
    thumbnail_scale: float

    @property
    def least_score(self) -> float | None:
        """What the workers report. Footprints are also graded by evidence below the thresholds."""
        if not self.settings.footprints:
            return self.settings.min_score
        from geodet.vectors.overlays import WEAK_SCORE

        return min(WEAK_SCORE, *self.thresholds)

    @property
    def thresholds(self) -> list[float]:
        card, least = self.model.card, self.settings.min_score
        return [card.thresholds[name] if least is None else least for name in card.classes]

    def checkpoint(self, device: str) -> Path:
        """One for each command, so that it outlasts a change to one of many files."""
        name = _digest(self._method(device), self.settings.collection, sorted(self.settings.inputs))
        return self.settings.out / ".work" / f"{name}.sqlite"

    def run_id(self, device: str) -> str:
        """Changes with anything that could change the result, and with nothing else."""
        scenes = [(part.scene.name, part.scene.fingerprint, part.area and part.area.wkb) for part in self.scenes]
        failed = sorted(error.where for error in self.delivery.failed)
        tables = []
        if self.overlays:
            from geodet.vectors.overlays import contents

            tables = [contents(self.overlays.footprints), contents(self.overlays.zones)]
        digest = _digest(self._method(device), self.thresholds, scenes, failed, tables)
        stem = re.sub(r"\W+", "-", PurePath(self.delivery.scenes[0].name).stem, flags=re.ASCII).strip("-")
        return f"{stem[:40] or 'run'}-{digest}"

    def _method(self, device: str) -> tuple[object, ...]:
        return version("geodet"), self.model.fingerprint, device, self.settings.overlap_m, self.least_score


def open_inputs(
    settings: RunSettings, model: Model, aoi: shapely.Geometry | None, untrusted: bool = False
) -> tuple[Delivery, Tiling]:
    """The imagery, and how it is to be cut for the model."""
    assert model.card.resolution_m
    options = SceneOptions(settings.crs, settings.bands, settings.datetime, settings.allow_coarse, untrusted)
    tiling = Tiling(model.card.resolution_m, model.card.input_size, settings.overlap_m)
    return open_delivery(settings.inputs, options, aoi), tiling


def make_plan(settings: RunSettings, model: Model, untrusted: bool) -> Plan:
    aoi, overlays = read_vectors(settings)
    delivery, tiling = open_inputs(settings, model, aoi, untrusted)
    delivery.require_scenes()
    bounds = span(shapely.bounds([scene.footprint for scene in delivery.scenes]))
    assert bounds
    plane = Plane.around(bounds)
    scenes = [_plan_scene(scene, tiling, aoi, plane.lon) for scene in delivery.scenes]
    scenes.sort(key=lambda part: (-part.footprint.bounds[3], part.footprint.bounds[0], part.scene.name))
    scenes[-1] = replace(scenes[-1], tasks=_with_small_tail(scenes[-1], tiling))
    shown = plane.project(np.array([part.area or part.footprint for part in scenes]))
    across = np.ptp(shapely.total_bounds(shown).reshape(2, 2), axis=0).max()
    preview_m = max(across, math.sqrt(shapely.area(shown).sum() / MOST_PREVIEWS)) / PREVIEW_PX
    return Plan(settings, model, delivery, scenes, overlays, min(1, tiling.resolution_m / preview_m))


def read_vectors(settings: RunSettings) -> tuple[shapely.Geometry | None, "Overlays | None"]:
    """Bad files are refused before any tile is read. With none, the workers start without waiting for pandas."""
    if not (settings.aoi or settings.footprints or settings.zones):
        return None, None
    from geodet.vectors.overlays import read_overlays
    from geodet.vectors.read import read_area

    return read_area(settings.aoi) if settings.aoi else None, read_overlays(settings.footprints, settings.zones)


def _plan_scene(scene: Scene, tiling: Tiling, aoi: shapely.Geometry | None, meridian: float) -> ScenePlan:
    footprint = shapely.transform(scene.footprint, lambda lonlat: unwrap(lonlat, meridian))
    frame = Frame(plan_grid(scene, tiling), meridian)
    return ScenePlan(frame, plan_tasks(scene, tiling, aoi, TASK_SIDE), footprint, aoi and near(aoi, footprint))


def _with_small_tail(part: ScenePlan, tiling: Tiling) -> list[Task]:
    head, tail = list(part.tasks), set[int]()
    while head and len(tail) < TAIL_TILES:
        tail.update(head.pop().numbers)
    small = [
        task.only(sorted(tail.intersection(task.numbers))) for task in plan_tasks(part.scene, tiling, side=TAIL_SIDE)
    ]
    return head + [task for task in small if task.numbers]


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]
