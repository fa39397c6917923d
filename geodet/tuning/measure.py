"""Runs a model over labelled images as `geodet run` or `geodet survey` would, and scores what it finds."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely

from geodet.boxes import Boxes, Floats
from geodet.cores import cpu_cores
from geodet.detect.frame import Frame
from geodet.detect.tiles import merge_tiles
from geodet.imagery.grid import Tiling, plan_grid, plan_tasks
from geodet.imagery.photos import read_photo
from geodet.imagery.read import read_task
from geodet.imagery.scene import Scene, to_map
from geodet.inference.detector import Detector
from geodet.inference.devices import choose_device
from geodet.inference.models import Model
from geodet.survey.looks import detect_photo
from geodet.training.coco import LabelledImage, LabelledSet
from geodet.tuning.evaluation import Evaluation, summarise
from geodet.tuning.formats import read_labels
from geodet.tuning.settings import EvaluationSettings
from geodet.tuning.sites import folder_sites

log = logging.getLogger(__name__)
LOW_SCORE = 0.01
"""Low enough for the precision-recall curve to be whole."""
Found = tuple[Boxes, Boxes]
"""An image's detections down to LOW_SCORE, and at the model's thresholds."""


def evaluate_folder(model: Model, settings: EvaluationSettings) -> Evaluation:
    known = model.card.classes
    truth = read_labels(Path(settings.inputs[0]), known)
    if unknown := truth.classes[len(known) :]:
        log.warning("%s knows only %s, so these score 0: %s.", model.card.name, ", ".join(known), ", ".join(unknown))
    return measure(truth, model, settings)


def measure(truth: LabelledSet, model: Model, settings: EvaluationSettings) -> Evaluation:
    """The classes of `truth` start with the model's."""
    detector, card = Detector(model, choose_device(settings.device)), model.card
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(cpu_cores()) as pool:
        if card.resolution_m is None:
            results = list(pool.map(partial(_in_photo, detector), truth.images))
        else:
            tiling = Tiling(card.resolution_m, card.input_size, settings.overlap_m)
            sites = folder_sites(truth.images, settings, card.resolution_m, Path(scratch))
            results = list(pool.map(partial(_in_scene, detector, tiling), [site.scene for site in sites]))
    return summarise([found for found, _ in results], [reported for _, reported in results], truth)


def _in_photo(detector: Detector, photo: LabelledImage) -> Found:
    pixels = read_photo(photo.path).pixels
    return detect_photo(detector, pixels, LOW_SCORE), detect_photo(detector, pixels)


def _in_scene(detector: Detector, tiling: Tiling, scene: Scene) -> Found:
    """In the scene's own pixels. As in a run, thresholds apply before tiles are merged."""
    frame, thresholds, tiles = Frame(plan_grid(scene, tiling)), detector.thresholds, []
    for image in (image for task in plan_tasks(scene, tiling) for image in read_task(task) if not image.empty):
        (boxes,) = detector.detect([image.pixels], min(LOW_SCORE, *thresholds))
        tiles.append((boxes[image.shows(boxes.xyxy)], frame.window(image.tile).tolist()))

    def merged(least: Floats) -> Boxes:
        boxes = merge_tiles((boxes[boxes.score >= least[boxes.label]], window) for boxes, window in tiles)
        shapes = to_map(shapely.box(*boxes.xyxy.T), ~scene.transform @ frame.grid.transform)
        return Boxes(shapely.bounds(shapes), boxes.score, boxes.label)

    return merged(np.full_like(thresholds, LOW_SCORE)), merged(thresholds)
