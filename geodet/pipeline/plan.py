"""Decides what a run will read, in which order, and what it is called."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np
import shapely

from geodet.boxes import Floats
from geodet.detect.frame import Frame
from geodet.detect.thumbnails import thumbnail_scale
from geodet.errors import InputError
from geodet.grade.known import surroundings
from geodet.harness import digest, run_id
from geodet.imagery.delivery import Delivery, open_delivery
from geodet.imagery.grid import Task, Tiling, near, plan_grid, plan_tasks
from geodet.imagery.scene import Scene, SceneOptions
from geodet.imagery.tones import KnownTones
from geodet.inference.grader_card import GraderCard
from geodet.inference.models import Model
from geodet.lonlat import Plane, span
from geodet.report.sizes import PREVIEW_PX
from geodet.settings import RunSettings

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

    from geodet.grade.footprints import Footprints

# In tiles. Larger tasks decode fewer blocks twice, but lose more when a run is killed.
TASK_SIDE = 5
# The last tiles of a run go out in smaller tasks, so that no worker finishes long after the others.
TAIL_TILES = 32
TAIL_SIDE = 2
# Where scenes are stacked on the same ground, their thumbnails hold at most this many previews' worth of pixels.
MOST_PREVIEWS = 4
# The before imagery is read this far beyond the after imagery, so that every building beside it is seen whole.
BEFORE_MARGIN_M = 150


@dataclass(frozen=True)
class ScenePlan:
    frame: Frame
    tasks: list[Task]
    area: shapely.Geometry | None
    """The part of the area of interest that lies on the scene."""

    @property
    def scene(self) -> Scene:
        return self.frame.grid.scene

    @property
    def ground(self) -> shapely.Geometry:
        """What is to be assessed, in longitude and latitude."""
        return self.area or self.scene.footprint

    @property
    def numbers(self) -> list[int]:
        return [number for task in self.tasks for number in task.numbers]


@dataclass(frozen=True)
class Plan:
    settings: RunSettings
    model: Model
    grader: Model[GraderCard] | None
    delivery: Delivery
    scenes: list[ScenePlan]
    """From north to south."""
    thumbnail_scale: float
    before_delivery: Delivery = field(default_factory=Delivery)
    before: list[ScenePlan] = field(default_factory=list)
    """Those that meet the after imagery. The latest, and of one date the finest, is last."""
    footprints: "Footprints | None" = None
    """Those on or beside the imagery."""
    zones: "GeoDataFrame | None" = None
    distant: list[int] | None = None
    """For each zone, how many footprints lie in it but away from the imagery."""
    notes: tuple[str, ...] = ()
    """About the vector files."""
    vectors_digest: str = ""
    """Changes with the footprints and the zones."""

    @property
    def grades(self) -> list[str]:
        """The classes that the run gives its buildings."""
        return (self.grader or self.model).card.classes

    @property
    def knows_buildings(self) -> bool:
        """Whether anything but the after imagery says what buildings there are."""
        return self.footprints is not None or bool(self.settings.before)

    @cached_property
    def thresholds(self) -> Floats:
        """For each of the detector's classes, the lowest score of a detection."""
        card = self.model.card
        least = self.settings.min_score
        return np.array([card.thresholds[name] if least is None else least for name in card.classes])

    @cached_property
    def candidate_scores(self) -> Floats:
        """The same for a box that is put to the grader."""
        if self.grader is None:
            return self.thresholds
        return np.minimum(self.thresholds, self.grader.card.candidate_score)

    @property
    def least_score(self) -> float | None:
        """What the workers report. None leaves it to the detector's thresholds."""
        return float(self.candidate_scores.min()) if self.grader else self.settings.min_score

    def run_id(self, device: str) -> str:
        scenes = [(*_identity(part.scene), part.area and part.area.wkb) for part in self.scenes]
        failed = sorted(error.where for error in self.delivery.failed + self.before_delivery.failed)
        stem = PurePath(self.delivery.scenes[0].name).stem
        return run_id(stem, self.method(device), self.grading, scenes, self.before_digest, failed, self.vectors_digest)

    def method(self, device: str) -> tuple[object, ...]:
        """All that shapes a tile's result, beside its scene."""
        return self.model.fingerprint, device, self.settings.overlap_m, self.least_score

    @cached_property
    def grading(self) -> tuple[object, ...]:
        """The settings that shape a scene's buildings, beside the `method`."""
        return self.grader and self.grader.fingerprint, self.settings.min_score

    @cached_property
    def before_digest(self) -> str | None:
        """Changes with what is read of the before imagery."""
        if not self.settings.before:
            return None
        return digest([(*_identity(part.scene), sorted(part.numbers)) for part in self.before])


def _identity(scene: Scene) -> tuple[str, str, str]:
    """The id tells another picture that was copied over a file with the same size and time."""
    return scene.name, scene.fingerprint, scene.scene_id


def make_plan(
    settings: RunSettings,
    model: Model,
    grader: Model[GraderCard] | None,
    untrusted: bool,
    tones: KnownTones | None = None,
) -> Plan:
    aoi, zones = read_vectors(settings)
    delivery, tiling = open_inputs(settings, model, aoi, untrusted, tones)
    delivery.require_scenes()
    before_delivery = _open_before(settings, untrusted, tones)
    _leave_out_before(delivery, before_delivery)

    scenes = [_plan_scene(scene, tiling, aoi) for scene in delivery.scenes]
    scenes.sort(key=lambda part: (-part.scene.footprint.bounds[3], part.scene.footprint.bounds[0], part.scene.name))
    scenes[-1] = replace(scenes[-1], tasks=_with_small_tail(scenes[-1], tiling))
    before = _plan_before(before_delivery, scenes, tiling)
    scale = _thumbnail_scale(scenes, tiling)
    return _with_vectors(Plan(settings, model, grader, delivery, scenes, scale, before_delivery, before, zones=zones))


def read_vectors(settings: RunSettings) -> tuple[shapely.Geometry | None, "GeoDataFrame | None"]:
    """The area of interest and the zones. With neither, the workers start without waiting for pandas."""
    if not (settings.aoi or settings.zones):
        return None, None
    from geodet.vectors.read import read_area, read_zones

    aoi = read_area(settings.aoi) if settings.aoi else None
    zones = read_zones(settings.zones) if settings.zones else None
    return aoi, zones


def open_inputs(
    settings: RunSettings,
    model: Model,
    aoi: shapely.Geometry | None,
    untrusted: bool = False,
    tones: KnownTones | None = None,
) -> tuple[Delivery, Tiling]:
    """The after imagery, and how it is to be cut for the model."""
    assert model.card.resolution_m
    options = SceneOptions(settings.crs, settings.bands, settings.datetime, settings.allow_coarse, untrusted)
    tiling = Tiling(model.card.resolution_m, model.card.input_size, settings.overlap_m)
    return open_delivery(settings.inputs, options, aoi, tones), tiling


def _open_before(settings: RunSettings, untrusted: bool, tones: KnownTones | None) -> Delivery:
    """It is another delivery, so the corrections for the after imagery would be wrong for it."""
    if not settings.before:
        return Delivery()
    options = SceneOptions(allow_coarse=settings.allow_coarse, untrusted=untrusted)
    delivery = open_delivery(settings.before, options, known=tones)
    delivery.failed = [_without_corrections(error) for error in delivery.failed]
    delivery.require_scenes()
    return delivery


def _without_corrections(error: InputError) -> InputError:
    if "--crs" not in error.fix and "--bands" not in error.fix:
        return error
    fix = "Correct the file itself, for example with gdal_translate: --crs and --bands do not apply to --before"
    return InputError(error.where, error.cause, fix)


def _leave_out_before(delivery: Delivery, before: Delivery) -> None:
    """A folder of inputs may hold the before imagery too."""
    earlier = {scene.href for scene in before.scenes}
    after = [scene for scene in delivery.scenes if scene.href not in earlier]
    if after:
        both = [scene for scene in delivery.scenes if scene.href in earlier]
        delivery.skipped += [InputError(scene.location, "is before imagery", "Nothing is lost") for scene in both]
        delivery.scenes = after


def _plan_scene(scene: Scene, tiling: Tiling, aoi: shapely.Geometry | None) -> ScenePlan:
    tasks = plan_tasks(scene, tiling, aoi, TASK_SIDE)
    return ScenePlan(Frame(plan_grid(scene, tiling)), tasks, aoi and near(aoi, scene.footprint))


def _plan_before(delivery: Delivery, after: list[ScenePlan], tiling: Tiling) -> list[ScenePlan]:
    if not delivery.scenes:
        return []
    wanted = shapely.union_all([surroundings(part.ground, BEFORE_MARGIN_M) for part in after])
    parts = [_plan_scene(scene, tiling, wanted) for scene in delivery.scenes]

    def merit(part: ScenePlan) -> tuple[float, float, str]:
        captured = part.scene.datetime.timestamp() if part.scene.datetime else -math.inf
        return captured, -max(part.scene.metres), part.scene.scene_id

    return sorted((part for part in parts if part.tasks), key=merit)


def _with_small_tail(part: ScenePlan, tiling: Tiling) -> list[Task]:
    head = list(part.tasks)
    tail = set[int]()
    while head and len(tail) < TAIL_TILES:
        tail.update(head.pop().numbers)
    small = [
        task.only(sorted(tail.intersection(task.numbers))) for task in plan_tasks(part.scene, tiling, side=TAIL_SIDE)
    ]
    return head + [task for task in small if task.numbers]


def _thumbnail_scale(scenes: list[ScenePlan], tiling: Tiling) -> float:
    grounds = np.array([part.ground for part in scenes])
    bounds = span(shapely.bounds(grounds))
    assert bounds
    shown = Plane.around(bounds).project(grounds)
    across_m = np.ptp(shapely.total_bounds(shown).reshape(2, 2), axis=0).max()
    stacked_m = math.sqrt(shapely.area(shown).sum() / MOST_PREVIEWS)
    preview_pixel_m = max(across_m, stacked_m) / PREVIEW_PX
    return thumbnail_scale(tiling.resolution_m / preview_pixel_m)


def _with_vectors(plan: Plan) -> Plan:
    """A bad file is refused here, before any tile is read."""
    if not (plan.settings.footprints or plan.settings.zones):
        return plan
    from geodet.event.zones import count_points
    from geodet.grade.footprints import Footprints
    from geodet.vectors.columns import contents
    from geodet.vectors.footprints import read_footprints

    if not plan.settings.footprints:
        return replace(plan, vectors_digest=digest(contents(plan.zones)))
    imagery = shapely.union_all([part.scene.footprint for part in plan.scenes])
    found = read_footprints(plan.settings.footprints, imagery)
    distant = None if plan.zones is None else count_points(plan.zones, found.centres_of_others(plan.zones))
    changes = digest(contents(plan.zones), contents(found.table), distant)
    return replace(plan, footprints=Footprints(found.table), distant=distant, notes=found.notes, vectors_digest=changes)
