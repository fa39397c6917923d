"""Has a grader look at labelled imagery as `geodet run` would, and scores the grades of the known buildings."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely

from geodet.boxes import Floats, Integers, corners
from geodet.cores import cpu_cores
from geodet.detect.scene import DetectedScene, detect_scene
from geodet.evaluation.settings import EvaluationSettings
from geodet.grade.before import find_before
from geodet.grade.buildings import FOOTPRINTS, NONE, Buildings, from_outlines, in_classes
from geodet.grade.choose import Sighted, choose
from geodet.grade.evidence import weigh
from geodet.grade.known import Before, Known, Register
from geodet.grade.looks import Looks, group, look, look_type
from geodet.imagery.grid import Tiling
from geodet.imagery.placement import to_lonlat
from geodet.imagery.scene import Scene, to_map
from geodet.inference.detector import Detector
from geodet.inference.grader import Grader
from geodet.inference.grader_card import GradeAccuracy, GraderCard
from geodet.labels.labelled import LabelledImage, LabelledSet
from geodet.labels.sites import Site, folder_sites
from geodet.labels.twins import twin_of
from geodet.lonlat import Shapes


@dataclass(frozen=True)
class Looked:
    """The buildings that a run would choose on one labelled image, and what the grader saw of them."""

    buildings: Buildings
    looks: Looks


@dataclass(frozen=True)
class Trial:
    """One labelled image, run in each of the ways that it can be."""

    outlines: Shapes
    labels: Integers
    ignored: Shapes
    """The labels in longitude and latitude."""
    known: list[Looked]
    """With the labels as footprints, whose ids are their numbers: alone, and with the before image if there is one."""
    found: list[Looked]
    """The same with no footprints."""

    def truth(self, known: Looked) -> Integers:
        """The true class of each building of one of `known`."""
        return self.labels[known.buildings["id"].astype(int)]


def try_images(
    images: list[LabelledImage],
    before: LabelledSet | None,
    detector: Detector,
    grader: Grader,
    settings: EvaluationSettings,
) -> list[Trial]:
    """A before image is used only where both it and its twin have a place on the Earth."""
    model_m = detector.card.resolution_m
    assert model_m
    tiling = Tiling(model_m, detector.card.input_size, settings.overlap_m)
    twins = [twin for image in images if (twin := twin_of(image, before))]
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(cpu_cores()) as pool:
        sites = folder_sites([*images, *twins], settings.scene_options, settings.resolution, model_m, Path(scratch))
        scenes = {site.labels.path: site.scene for site in sites}

        def trial(site: Site) -> Trial:
            twin = twin_of(site.labels, before)
            earlier = scenes[twin.path] if twin else None
            if earlier and not earlier.footprint.intersects(site.scene.footprint):
                earlier = None
            return _Runner(site, earlier, detector, grader, tiling).trial()

        return list(pool.map(trial, sites[: len(images)]))


def grade_accuracy(card: GraderCard, trials: Sequence[Trial]) -> GradeAccuracy:
    return f1_scores(np.concatenate([trial.labels for trial in trials]), given_grades(card, trials), card.classes)


def given_grades(card: GraderCard, trials: Sequence[Trial]) -> Integers:
    """For every label of the trials in turn, with the before image wherever there is one."""
    given = []
    for trial in trials:
        known = trial.known[-1]
        grades = np.full(len(trial.labels), NONE)
        grades[known.buildings["id"].astype(int)] = weigh(card, known.buildings, known.looks, None).label
        given.append(grades)
    return np.concatenate(given)


def f1_scores(truth: Integers, given: Integers, classes: Sequence[str]) -> GradeAccuracy:
    per_class = {}
    for label, name in enumerate(classes):
        if (truth == label).any():
            hits = ((truth == label) & (given == label)).sum()
            per_class[name] = round(float(2 * hits / ((truth == label).sum() + (given == label).sum())), 3)
    mean = round(float(np.mean(list(per_class.values()))), 3)
    return GradeAccuracy(mean_F1=mean, per_class=per_class, ungraded=round(float((given == NONE).mean()), 3))


@dataclass(frozen=True)
class _Runner:
    site: Site
    earlier: Scene | None
    detector: Detector
    grader: Grader
    tiling: Tiling

    def trial(self) -> Trial:
        image = self.site.labels
        outlines = self._in_lonlat(image.outlines or list(corners(image.xyxy)))
        footprints = Register(from_outlines(np.arange(len(outlines)).astype(str), FOOTPRINTS, outlines))
        befores: list[Before | None] = [None]
        if self.earlier:
            befores.append(find_before([self._detect(self.earlier)], self.detector.thresholds, self._least))
        known = [self._look(Known(footprints, before), only=FOOTPRINTS) for before in befores]
        found = [self._look(Known(None, before)) for before in befores]
        return Trial(outlines, image.label, self._in_lonlat(list(corners(image.ignored))), known, found)

    @property
    def _least(self) -> Floats:
        return np.minimum(self.detector.thresholds, self.grader.card.candidate_score)

    @cached_property
    def _sighted(self) -> Sighted:
        detected = self._detect(self.site.scene)
        return Sighted.of(detected, detected.ground().assessed, self.detector.thresholds, self._least)

    def _detect(self, scene: Scene) -> DetectedScene:
        return detect_scene(self.detector, scene, self.tiling, float(self._least.min()))

    def _look(self, known: Known, only: str | None = None) -> Looked:
        card = self.grader.card
        scene = self.site.scene
        buildings = in_classes(choose(self._sighted, known).buildings, self.detector.card.classes, card.classes)
        if only:
            buildings = buildings[buildings["found_in"] == only]
        looks = np.zeros(len(buildings), look_type(len(card.classes)))
        for rows in group(scene, buildings):
            looks[rows] = look(self.grader, scene, buildings[rows], [self.earlier] if self.earlier else [])
        return Looked(buildings, looks)

    def _in_lonlat(self, rings: Sequence[Floats]) -> Shapes:
        scene = self.site.scene
        on_map = to_map(np.array([shapely.Polygon(ring) for ring in rings], object), scene.transform)
        lonlat = shapely.transform(on_map, to_lonlat(scene.crs).transform, interleaved=False)
        return np.where(shapely.is_valid(lonlat), lonlat, shapely.convex_hull(lonlat))
