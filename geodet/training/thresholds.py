"""Calibrates a model's scores and chooses its thresholds, on held-out labels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from geodet.boxes import Pixels
from geodet.inference.calibration import calibrated, logit, sigmoid
from geodet.inference.card import Card
from geodet.inference.detector import Detector
from geodet.inference.models import Model
from geodet.nets.network import IGNORED
from geodet.training.coco import LabelledImage, LabelledSet
from geodet.training.examples import load, view
from geodet.training.metrics import Curve, accuracy, class_curves
from geodet.training.recipe import Recipe

IDENTITY, DEFAULT_THRESHOLD = (1.0, 0.0), 0.3
MIN_LABELS = 10
"""A class with fewer held-out labels keeps the calibration and threshold that it had."""
LOWEST_SCORE = 0.02
THRESHOLD_RANGE = (0.2, 0.5)
"""A box that is right less than one time in five is not worth reporting, however costly a miss is."""


def fit_line(curve: Curve) -> tuple[float, float]:
    """Logistic regression of hits on the raw logit, drawn weakly towards no change so that few labels do no harm."""
    x, line = np.column_stack([logit(curve.score), np.ones(len(curve.score))]), np.array(IDENTITY)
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


def _pieces(image: LabelledImage, recipe: Recipe) -> Iterator[tuple[Pixels, LabelledImage]]:
    """The image cut evenly into pieces that the model takes, each with its labels."""
    example = load(image, recipe)
    extent = np.array(example.pixels.shape[1::-1])
    counts = -(-extent // recipe.input_size)
    size = extent // counts
    for place in np.ndindex(*counts):
        piece = view(example, np.eye(2), (np.array(place) + 0.5) * size, (int(size[0]), int(size[1])))
        real = piece.labels != IGNORED
        yield piece.pixels, replace(image, xyxy=piece.xyxy[real], label=piece.labels[real], ignored=piece.xyxy[~real])


def calibrate(model: Model, val: LabelledSet, recipe: Recipe, device: str) -> Card:
    """The model's card, with calibration, thresholds and accuracy from `val`."""
    card = model.card
    pieces = [piece for image in val.images for piece in _pieces(image, recipe)]
    truth = LabelledSet(card.classes, [labels for _, labels in pieces])
    raw = card.model_copy(update={"calibration": dict.fromkeys(card.classes, IDENTITY)})
    found = Detector(replace(model, card=raw), device).detect([pixels for pixels, _ in pieces], LOWEST_SCORE)
    curves = {name: curve for name, curve in class_curves(found, truth).items() if curve.labels >= MIN_LABELS}
    lines = card.calibration | {name: fit_line(curve) for name, curve in curves.items()}
    thresholds = card.thresholds | {name: best_threshold(curve, recipe.miss_cost) for name, curve in curves.items()}
    table = np.array([lines[name] for name in card.classes])
    found = [replace(boxes, score=calibrated(boxes.score, table[boxes.label])) for boxes in found]
    measured = {"val": accuracy(found, truth)}
    return card.model_copy(update={"calibration": lines, "thresholds": thresholds, "accuracy": measured})
