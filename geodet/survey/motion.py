"""Measures how the camera moves between the samples of a video."""

import cv2
import numpy as np
from cv2.typing import MatLike

from geodet.boxes import Floats, Pixels
from geodet.survey.looks import resized

SIDE = 400  # Enough pixels to align frames to about 1% of their width.
MIN_AGREEING = 8  # Fewer matched corners than this can agree by chance.
MAX_ZOOM = 2  # No hand-held camera zooms further between two samples.
MIN_RESPONSE = 0.1  # Of phase correlation. Unrelated frames stay below it.


class Camera:
    def __init__(self) -> None:
        # Low thresholds, because a plastered wall has little contrast.
        self._orb = cv2.ORB.create(400, nlevels=3, edgeThreshold=16, fastThreshold=5)
        self._last: tuple[MatLike, Floats, MatLike] | None = None

    def motion(self, pixels: Pixels) -> Floats:
        """The 2 x 3 shift, turn and zoom from the last frame to this one; none where they cannot be aligned."""
        grey = cv2.cvtColor(resized(pixels, SIDE), cv2.COLOR_RGB2GRAY)
        corners, looks = self._orb.detectAndCompute(grey, None)
        points = np.array([corner.pt for corner in corners])
        last = self._last
        self._last = grey, points, looks
        if last is None:
            return np.eye(2, 3)
        motion = _by_corners(*last[1:], points, looks)
        motion = _by_correlation(last[0], grey) if motion is None else motion
        return motion * (1, 1, max(pixels.shape[:2]) / SIDE)


def _by_corners(old_points: Floats, old_looks: MatLike, points: Floats, looks: MatLike) -> Floats | None:
    if min(len(old_points), len(points)) < MIN_AGREEING:
        return None
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(old_looks, looks)
    if len(pairs) < MIN_AGREEING:
        return None
    old, new = np.array([(pair.queryIdx, pair.trainIdx) for pair in pairs]).T
    motion, agree = cv2.estimateAffinePartial2D(old_points[old], points[new])
    aligned = agree.sum() >= MIN_AGREEING and 1 / MAX_ZOOM < np.hypot(*motion[:, 0]) < MAX_ZOOM
    return np.asarray(motion, float) if aligned else None


def _by_correlation(old: MatLike, new: MatLike) -> Floats:
    """The shift alone, for a bare wall on which a crack is the only mark and has no corners."""
    shift, response = cv2.phaseCorrelate(old.astype(np.float32), new.astype(np.float32))
    return np.column_stack([np.eye(2), shift]) if response > MIN_RESPONSE else np.eye(2, 3)
