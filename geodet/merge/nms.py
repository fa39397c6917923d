"""Non-maximum suppression. Needs only numpy, so that the runtimes can use it on a bare GPU machine."""

import numpy as np

from geodet.boxes import Floats, Integers, iou


def suppress(xyxy: Floats, score: Floats, max_iou: float) -> Integers:
    """Indices of the boxes that no better surviving box overlaps by more than `max_iou`, best first."""
    waiting, kept = np.argsort(-score, kind="stable"), []
    while len(waiting):
        kept.append(waiting[0])
        waiting = waiting[1:][iou(xyxy[waiting[0]], xyxy[waiting[1:]]) <= max_iou]
    return np.array(kept, np.int64)
