"""Calibrates a model's scores and chooses its thresholds, on held-out labels."""

from dataclasses import replace

import numpy as np

from geodet.evaluation.measure import detect_images
from geodet.evaluation.metrics import Curve, class_curves
from geodet.evaluation.settings import EvaluationSettings
from geodet.inference.calibration import IDENTITY, logit, sigmoid
from geodet.inference.card import Card
from geodet.inference.models import Model
from geodet.labels.labelled import LabelledSet

MIN_LABELS = 10
"""A class with fewer held-out labels keeps the calibration and threshold that it had."""
LOWEST_SCORE = 0.02
"""Boxes with a lower raw score are nearly all false, and would outweigh those that matter."""
THRESHOLD_RANGE = (0.2, 0.5)
"""A box that is right less than one time in five is not worth reporting, however costly a miss is."""


def fit_line(curve: Curve) -> tuple[float, float]:
    """Logistic regression of hits on the raw logit, drawn weakly towards no change so that few labels do no harm."""
    x = np.column_stack([logit(curve.score), np.ones(len(curve.score))])
    line = np.array(IDENTITY)
    for _ in range(200):  # Newton's method with the bound p(1 - p) <= 1/4, which cannot overshoot.
        slope = x.T @ (sigmoid(x @ line) - curve.hit) + line - IDENTITY
        line -= np.linalg.solve(x.T @ x / 4 + np.eye(2), slope)
    return max(0.1, round(float(line[0]), 3)), round(float(line[1]), 3)


def best_threshold(curve: Curve, miss_cost: float) -> float:
    """The threshold at which the F-score with beta squared = `miss_cost` peaks.

    For calibrated scores that is the peak's height over 1 + beta squared (Lipton et al. 2014, for F1), and on a small
    set the height is much steadier than the place.
    """
    share = curve.precision * curve.recall / np.maximum(miss_cost * curve.precision + curve.recall, 1e-9)
    return round(float(np.clip(share.max(initial=0), *THRESHOLD_RANGE)), 2)


def calibrate(model: Model, truth: LabelledSet, settings: EvaluationSettings, miss_cost: float) -> Card:
    """The model's card, with the calibration and thresholds that suit `truth`, whose classes start with the model's."""
    card = model.card
    raw = card.model_copy(update={"calibration": dict.fromkeys(card.classes, IDENTITY)})
    detections = detect_images(truth.images, replace(model, card=raw), settings)
    curves = class_curves([found[found.score >= LOWEST_SCORE] for found, _ in detections], truth)
    fitted = [name for name in card.classes if curves[name].labels >= MIN_LABELS]
    lines = card.calibration | {name: fit_line(curves[name]) for name in fitted}
    thresholds = card.thresholds | {name: best_threshold(curves[name], miss_cost) for name in fitted}
    return card.model_copy(update={"calibration": lines, "thresholds": thresholds})
