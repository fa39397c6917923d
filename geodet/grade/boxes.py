"""Grades buildings without a grader: each takes the class of the box on it."""

import numpy as np

from geodet.boxes import Floats, Integers
from geodet.grade.buildings import NONE, Buildings, Grades


def grade_by_boxes(buildings: Buildings, classes: int) -> Grades:
    label = buildings["box_label"]
    score = np.where(label == NONE, np.nan, buildings["box_score"])
    keep = np.ones(len(buildings), bool)
    return Grades(label, score, box_probabilities(label, score, classes), keep, np.full(len(buildings), None))


def box_probabilities(label: Integers, score: Floats, classes: int) -> Floats:
    """A box has one class, and is right with the chance `score`. The rest is shared equally among all the classes."""
    is_its_class = label[:, None] == np.arange(classes)
    return np.where(is_its_class, score[:, None], 0) + (1 - score[:, None]) / classes
