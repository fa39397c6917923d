"""The one interface to a model: images in, calibrated and de-duplicated boxes out."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Boxes, Integers, Pixels, area, intersection, iou
from geodet.boxes.nms import winners
from geodet.inference.calibration import calibrated, uncalibrated
from geodet.inference.card import ImportedSpec
from geodet.inference.models import Model

MAX_IOU = 0.35
MAX_NESTING = 0.85
"""Boxes show the same thing if they overlap more, or if more of one lies in the other.

Stricter limits would drop real neighbours, whose boxes overlap where streets run aslant.
"""
VOTE_IOU = 0.6
VOTE_SHARE = 0.5
"""A box is averaged with those that it suppresses and that come this near to its place and its score."""
MIN_RAW_SCORE = 0.002
"""Below this, nearly every cell of the network would give a box."""


class Runtime(Protocol):
    @property
    def batch_size(self) -> int: ...

    def __call__(self, images: list[Pixels], floor: float) -> list[Boxes]:
        """For images of one shape, the boxes whose raw score reaches `floor`."""


def _vote(ranked: Boxes, by_class: bool) -> Boxes:
    """The boxes that survive suppression, each moved to the weighted mean of its near twins."""
    xyxy = ranked.xyxy
    score = ranked.score
    group = ranked.label if by_class else np.zeros_like(ranked.label)
    areas = area(xyxy)

    def same(a: Integers, b: Integers) -> NDArray[np.bool_]:
        nesting = intersection(xyxy[a], xyxy[b]) / np.minimum(areas[a], areas[b])
        return ((iou(xyxy[a], xyxy[b]) > MAX_IOU) | (nesting > MAX_NESTING)) & (group[a] == group[b])

    winner = winners(xyxy, same)
    is_twin = (iou(xyxy, xyxy[winner]) > VOTE_IOU) & (score >= VOTE_SHARE * score[winner])
    weight = np.where(is_twin, score**2, 0)
    sums = np.column_stack([np.bincount(winner, weight * x, len(xyxy)) for x in (*xyxy.T, 1)])
    kept = winner == np.arange(len(xyxy))
    return Boxes((sums[kept, :4] / sums[kept, 4:]).astype(np.float32), score[kept], ranked.label[kept])


class Detector:
    """Threads may share one. `threads` is how many cores a single call uses on the CPU."""

    def __init__(self, model: Model, device: str = "cpu", threads: int = 1) -> None:
        self.card = card = model.card
        self._lines = np.array([card.calibration[name] for name in card.classes])
        self.thresholds = np.array([card.thresholds[name] for name in card.classes])
        self._runtime: Runtime
        if device == "cuda" and not card.imported:
            from geodet.inference.cuda import CudaRuntime

            self._runtime = CudaRuntime(model)
        else:
            from geodet.inference.cpu import CpuRuntime

            self._runtime = CpuRuntime(model, threads)

    @property
    def batch_size(self) -> int:
        return self._runtime.batch_size

    def detect(self, images: Sequence[Pixels], min_score: float | None = None) -> list[Boxes]:
        """Boxes in each image's pixels that reach `min_score`, or else the card's threshold for their class."""
        least = self.thresholds if min_score is None else np.full_like(self.thresholds, min_score)
        floor = max(VOTE_SHARE * float(uncalibrated(least, self._lines).min()), MIN_RAW_SCORE)
        by_shape: dict[tuple[int, ...], dict[int, Pixels]] = defaultdict(dict)
        for number, padded in enumerate(map(self._pad, images)):
            by_shape[padded.shape][number] = padded
        found = {}
        for group in by_shape.values():
            for number, raw in zip(group, self._runtime(list(group.values()), floor), strict=True):
                boxes = self._finish(raw, images[number])
                found[number] = boxes[boxes.score >= least[boxes.label]]
        return [found[number] for number in range(len(images))]

    def _pad(self, image: Pixels) -> Pixels:
        network = self.card.network
        padding = [(0, network.padded(side) - side) for side in image.shape[:2]]
        if not np.any(padding):
            return np.ascontiguousarray(image)
        fill = network.fill if isinstance(network, ImportedSpec) else 0
        return np.pad(image, [*padding, (0, 0)], constant_values=fill)

    def _finish(self, raw: Boxes, image: Pixels) -> Boxes:
        """One object gets one box and one class. Ground-level damage nests, so there each class stands alone."""
        height, width = image.shape[:2]
        raw = Boxes(raw.xyxy.clip(0, np.array([width, height] * 2, np.float32)), raw.score, raw.label)
        raw = raw[area(raw.xyxy) > 1]
        kept = _vote(raw[np.argsort(-raw.score, kind="stable")], by_class=self.card.view == "ground")
        return Boxes(kept.xyxy, calibrated(kept.score, self._lines[kept.label]).astype(np.float32), kept.label)
