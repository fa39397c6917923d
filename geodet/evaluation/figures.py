"""Everything that `geodet evaluate` reports about detections and their labels."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, Field

from geodet.boxes import Boxes
from geodet.evaluation.confusion import confusion
from geodet.evaluation.metrics import (
    VOC_RECALL_STEPS,
    Curve,
    accuracy,
    by_event,
    class_aps,
    class_curves,
    mean,
)
from geodet.inference.card import Accuracy
from geodet.labels.labelled import LabelledSet

SCORE_BANDS = 10


class ClassFigures(BaseModel):
    labels: int
    AP: float
    AP_11_point: float
    precision: float
    recall: float
    F1: float


class Figures(BaseModel):
    """The APs use every detection. The rest use only those that the model reports by default."""

    mAP_11_point: float
    mF1: float
    classes: dict[str, ClassFigures]
    """The classes that have labels."""
    confusion: dict[str, dict[str, int]]
    """By label, or `(false)`, then by detected class, or `(missed)`."""

    @classmethod
    def of(cls, found: Sequence[Boxes], reported: Sequence[Boxes], truth: LabelledSet) -> Self:
        curves = class_curves(found, truth)
        counted = confusion(reported, truth)
        aps = class_aps(curves)
        voc_aps = class_aps(curves, VOC_RECALL_STEPS)
        classes = {
            name: ClassFigures(
                labels=counted.labels[n],
                AP=aps[name],
                AP_11_point=voc_aps[name],
                precision=counted.precision[n],
                recall=counted.recall[n],
                F1=counted.f1[n],
            )
            for n, name in enumerate(truth.classes)
            if name in aps
        }
        rows = (dict(zip([*truth.classes, "(missed)"], row, strict=True)) for row in counted.table.tolist())
        table = dict(zip([*truth.classes, "(false)"], rows, strict=True))
        return cls(mAP_11_point=mean(voc_aps), mF1=counted.mean_f1, classes=classes, confusion=table)


class ScoreBand(BaseModel):
    """In a calibrated model, precision is close to the mean score."""

    low: float
    high: float
    detections: int
    mean_score: float
    precision: float


class Evaluation(Figures, Accuracy):
    format_version: int = 1
    images: int
    events: dict[str, Figures]
    reliability: list[ScoreBand]
    images_without_labels: int
    false_alarm_share: float | None
    """The share of the images without labels in which the model reports something."""
    curves: dict[str, dict[str, list[float]]] = Field(exclude=True)
    """By event ("" for all), then by class: the precision at recalls of 0, 0.01, ... 1."""

    @property
    def accuracy(self) -> Accuracy:
        """The part that a model's card holds."""
        return Accuracy(**self.model_dump(include=set(Accuracy.model_fields)))


def reliability(curves: dict[str, Curve]) -> list[ScoreBand]:
    score = np.concatenate([curve.score for curve in curves.values()])
    hit = np.concatenate([curve.hit for curve in curves.values()])
    band = np.minimum(score * SCORE_BANDS, SCORE_BANDS - 1).astype(int)
    return [
        ScoreBand(
            low=n / SCORE_BANDS,
            high=(n + 1) / SCORE_BANDS,
            detections=(band == n).sum(),
            mean_score=score[band == n].mean(),
            precision=hit[band == n].mean(),
        )
        for n in np.unique(band)
    ]


def summarise(found: Sequence[Boxes], reported: Sequence[Boxes], truth: LabelledSet) -> Evaluation:
    """`found` has each image's detections down to a low score, and `reported` those at the default thresholds."""
    events = by_event(found, truth)
    reported_events = by_event(reported, truth)
    curves = {event: class_curves(*part) for event, part in ({"": (found, truth)} | events).items()}
    alarms = [
        len(boxes) > 0
        for boxes, image in zip(reported, truth.images, strict=True)
        if not (len(image.label) or len(image.ignored))
    ]
    return Evaluation(
        **dict(accuracy(found, truth)),
        **dict(Figures.of(found, reported, truth)),
        images=len(truth.images),
        events={event: Figures.of(boxes, reported_events[event][0], part) for event, (boxes, part) in events.items()},
        reliability=reliability(curves[""]),
        images_without_labels=len(alarms),
        false_alarm_share=sum(alarms) / len(alarms) if alarms else None,
        curves={
            event: {name: curve.interpolated().tolist() for name, curve in by_class.items() if curve.labels}
            for event, by_class in curves.items()
        },
    )
