"""Runs a model over labelled images as `geodet run` or `geodet survey` would, and scores what it finds."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from geodet.boxes import Boxes
from geodet.cores import cpu_cores
from geodet.detect.scene import detect_scene
from geodet.evaluation.figures import Evaluation, summarise
from geodet.evaluation.settings import EvaluationSettings
from geodet.imagery.grid import Tiling
from geodet.imagery.photos import read_photo
from geodet.imagery.scene import Scene
from geodet.inference.detector import Detector
from geodet.inference.devices import choose_device
from geodet.inference.models import Model
from geodet.labels.folders import read_folder
from geodet.labels.labelled import LabelledImage, LabelledSet
from geodet.labels.sites import folder_sites
from geodet.survey.looks import detect_photo

log = logging.getLogger(__name__)
LOW_SCORE = 0.01
"""Low enough for the precision-recall curve to be whole."""


class Detections(NamedTuple):
    """Of one image, in its own pixels."""

    found: Boxes
    """Down to `LOW_SCORE`."""
    reported: Boxes
    """At the model's thresholds."""


def read_truth(model: Model, folder: Path) -> LabelledSet:
    """A labelled folder, whose classes start with the model's."""
    known = model.card.classes
    truth = read_folder(folder, known)
    if unknown := truth.classes[len(known) :]:
        log.warning("%s knows only %s, so these score 0: %s.", model.card.name, ", ".join(known), ", ".join(unknown))
    return truth


def measure(truth: LabelledSet, model: Model, settings: EvaluationSettings) -> Evaluation:
    """The classes of `truth` start with the model's."""
    detections = detect_images(truth.images, model, settings)
    return summarise([each.found for each in detections], [each.reported for each in detections], truth)


def detect_images(images: list[LabelledImage], model: Model, settings: EvaluationSettings) -> list[Detections]:
    card = model.card
    detector = Detector(model, choose_device(settings.device, card))
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(cpu_cores()) as pool:
        if card.resolution_m is None:
            return list(pool.map(partial(_in_photo, detector), images))
        tiling = Tiling(card.resolution_m, card.input_size, settings.overlap_m)
        sites = folder_sites(images, settings.scene_options, settings.resolution, card.resolution_m, Path(scratch))
        return list(pool.map(partial(_in_scene, detector, tiling), [site.scene for site in sites]))


def _in_photo(detector: Detector, photo: LabelledImage) -> Detections:
    pixels = read_photo(photo.path).pixels
    return Detections(detect_photo(detector, pixels, LOW_SCORE), detect_photo(detector, pixels))


def _in_scene(detector: Detector, tiling: Tiling, scene: Scene) -> Detections:
    thresholds = detector.thresholds
    detected = detect_scene(detector, scene, tiling, min(LOW_SCORE, *thresholds))
    found = detected.in_scene_pixels(np.full_like(thresholds, LOW_SCORE))
    return Detections(found, detected.in_scene_pixels(thresholds))
