"""Scored, labelled, axis-aligned boxes: what a detector returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Pixels = NDArray[np.uint8]
"""An RGB image, (height, width, 3)."""


@dataclass(frozen=True)
class Boxes:
    """`xyxy` is (n, 4) left, top, right, bottom; `label` indexes the model's classes."""

    xyxy: Floats
    score: Floats
    label: Integers

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, which: NDArray[Any] | slice) -> Self:
        return type(self)(self.xyxy[which], self.score[which], self.label[which])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """All the boxes of `parts`, in order; none if there are no parts."""
        return cls(
            np.concatenate([np.empty((0, 4), np.float32), *(part.xyxy for part in parts)]),
            np.concatenate([np.empty(0, np.float32), *(part.score for part in parts)]),
            np.concatenate([np.empty(0, np.int64), *(part.label for part in parts)]),
        )


def corners(xyxy: Floats) -> Floats:
    """(..., 4, 2): the corners of each box, in order around it."""
    return xyxy[..., [[0, 1], [2, 1], [2, 3], [0, 3]]]


def centres(xyxy: Floats) -> Floats:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def area(xyxy: Floats) -> Floats:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def intersection(a: Floats, b: Floats) -> Floats:
    """The area that `a` and `b` share. They broadcast: pass `a[:, None]` for every pair."""
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return width.clip(0) * height.clip(0)


def iou(a: Floats, b: Floats) -> Floats:
    """Intersection over union, broadcasting as `intersection` does."""
    shared = intersection(a, b)
    return shared / np.maximum(area(a) + area(b) - shared, 1e-9)
