"""Matches detections with labels, and measures average precision, by COCO's rules at IoU 0.5."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Boxes, Floats, Integers, area, intersection, iou
from geodet.boxes.pairs import Index
from geodet.inference.card import Accuracy
from geodet.labels.labelled import LabelledImage, LabelledSet

HIT = 1
FALSE = 0
IGNORED = -1
# Both papers and PASCAL VOC count a hit from this overlap.
MIN_IOU = 0.5
COCO_RECALL_STEPS = 101
VOC_RECALL_STEPS = 11


def _neighbours(a: Floats, b: Floats) -> tuple[Integers, Integers]:
    """The rows of `a` and of `b` in every pair that may overlap. A whole orthomosaic has too many to try them all."""
    pairs = Index(np.vstack([a, b])).pairs_across(len(a)) if len(a) and len(b) else ()
    rows, columns = np.hstack([np.empty((2, 0), np.int64), *pairs])
    return rows, columns - len(a)


def pair(found: Boxes, truth: LabelledImage, by_class: bool = True) -> Integers:
    """Per detection, the index of the label that it takes, or -1. Best score first, each takes its best free label."""
    rows, columns = _neighbours(found.xyxy, truth.xyxy)
    overlap = iou(found.xyxy[rows], truth.xyxy[columns])
    close = overlap >= MIN_IOU
    if by_class:
        close &= found.label[rows] == truth.label[columns]
    order = np.lexsort((-overlap, rows, -found.score[rows]))
    order = order[close[order]]
    paired = np.full(len(found), -1)
    taken = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if paired[row] < 0 and column not in taken:
            paired[row] = column
            taken.add(column)
    return paired


def match(found: Boxes, truth: LabelledImage, by_class: bool = True) -> NDArray[np.int8]:
    """Per detection: HIT, FALSE, or IGNORED if it hits nothing and lies at least half inside an ignored region."""
    rows, columns = _neighbours(found.xyxy, truth.ignored)
    inside = intersection(found.xyxy[rows], truth.ignored[columns]) >= MIN_IOU * area(found.xyxy[rows])
    excused = np.isin(np.arange(len(found)), rows[inside])
    return np.select([pair(found, truth, by_class) >= 0, excused], [HIT, IGNORED], FALSE).astype(np.int8)


@dataclass(frozen=True)
class Curve:
    """Precision and recall after each detection, best score first."""

    score: Floats
    hit: NDArray[np.bool_]
    labels: int

    @property
    def precision(self) -> Floats:
        return self.hit.cumsum() / np.arange(1, len(self.hit) + 1)

    @property
    def recall(self) -> Floats:
        return self.hit.cumsum() / max(self.labels, 1)

    def interpolated(self, steps: int = COCO_RECALL_STEPS) -> Floats:
        """The best precision at or beyond each of `steps` even recalls from 0 to 1."""
        envelope = np.maximum.accumulate(np.append(self.precision, 0)[::-1])[::-1]
        return envelope[np.searchsorted(self.recall, np.linspace(0, 1, steps))]

    def average_precision(self, steps: int = COCO_RECALL_STEPS) -> float:
        return float(self.interpolated(steps).mean())


def _ranked(found: Sequence[Boxes], truth: LabelledSet, by_class: bool) -> tuple[Boxes, NDArray[np.bool_]]:
    """The detections that count, best first, and whether each is a hit."""
    outcomes = (match(boxes, image, by_class) for boxes, image in zip(found, truth.images, strict=True))
    every = Boxes.join(found)
    outcome = np.concatenate([np.empty(0, np.int8), *outcomes])
    order = np.argsort(-every.score, kind="stable")
    order = order[outcome[order] != IGNORED]
    return every[order], outcome[order] == HIT


def class_curves(found: Sequence[Boxes], truth: LabelledSet) -> dict[str, Curve]:
    """A curve for every class, labelled or not. `found` has one entry per image, labelled by `truth.classes`."""
    ranked, hit = _ranked(found, truth, by_class=True)
    return {
        name: Curve(ranked.score[ranked.label == n], hit[ranked.label == n], truth.counts[name])
        for n, name in enumerate(truth.classes)
    }


def class_aps(curves: dict[str, Curve], steps: int = COCO_RECALL_STEPS) -> dict[str, float]:
    """AP of each class that has labels."""
    return {name: curve.average_precision(steps) for name, curve in curves.items() if curve.labels}


def mean(figures: dict[str, float]) -> float:
    return sum(figures.values()) / max(len(figures), 1)


def by_event(found: Sequence[Boxes], truth: LabelledSet) -> dict[str, tuple[list[Boxes], LabelledSet]]:
    """The detections and labels of each named event that has labels."""
    events = sorted({image.event for image in truth.images if image.event and len(image.label)})
    members = {event: [n for n, image in enumerate(truth.images) if image.event == event] for event in events}
    return {
        event: ([found[n] for n in rows], LabelledSet(truth.classes, [truth.images[n] for n in rows]))
        for event, rows in members.items()
    }


def accuracy(found: Sequence[Boxes], truth: LabelledSet) -> Accuracy:
    per_class = class_aps(class_curves(found, truth))
    ranked, hit = _ranked(found, truth, by_class=False)
    return Accuracy(
        mAP=mean(per_class),
        object_AP=Curve(ranked.score, hit, sum(truth.counts.values())).average_precision(),
        per_class=per_class,
        per_event={event: mean(class_aps(class_curves(*part))) for event, part in by_event(found, truth).items()},
    )
