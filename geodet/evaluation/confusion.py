"""The SSD_CAE paper's confusion table (its Tables 2, 3 and 5), and the precision, recall and F1 that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geodet.boxes import Boxes, Floats, Integers
from geodet.evaluation.metrics import FALSE, match, pair
from geodet.labels.labelled import LabelledSet


@dataclass(frozen=True)
class Confusion:
    """`table[label, detection]` by class. The last column counts misses, and the last row false detections."""

    table: Integers

    @property
    def labels(self) -> Integers:
        return self.table[:-1].sum(axis=1)

    @property
    def precision(self) -> Floats:
        return self.table.diagonal()[:-1] / self.table[:, :-1].sum(axis=0).clip(1)

    @property
    def recall(self) -> Floats:
        return self.table.diagonal()[:-1] / self.labels.clip(1)

    @property
    def f1(self) -> Floats:
        """2PR / (P + R), the paper's equation 5."""
        return 2 * self.precision * self.recall / np.maximum(self.precision + self.recall, 1e-12)

    @property
    def mean_f1(self) -> float:
        """mF1, over the classes that have labels."""
        return float(self.f1.sum() / max(np.count_nonzero(self.labels), 1))


def confusion(found: Sequence[Boxes], truth: LabelledSet) -> Confusion:
    """Pair detections with labels whatever their classes, and count each kind of pair."""
    none = len(truth.classes)
    table = np.zeros((none + 1, none + 1), np.int64)
    for boxes, image in zip(found, truth.images, strict=True):
        paired = pair(boxes, image, by_class=False)
        taken = paired[paired >= 0]
        np.add.at(table, (image.label[taken], boxes.label[paired >= 0]), 1)
        np.add.at(table[:, none], np.delete(image.label, taken), 1)
        np.add.at(table[none], boxes.label[match(boxes, image, by_class=False) == FALSE], 1)
    return Confusion(table)
