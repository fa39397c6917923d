"""The stencils and the noise with which things are drawn onto training crops."""

from typing import Any

import cv2
import numpy as np

from geodet.boxes import Floats


def cover(hulls: Floats, shape: tuple[int, ...], margin: int) -> Floats:
    """1 on the hulls and within `margin` pixels of them, else 0."""
    mask = np.zeros(shape[:2], np.uint8)
    for hull in hulls.round().astype(np.int32):
        cv2.fillPoly(mask, [hull], 1)
        cv2.polylines(mask, [hull], True, 1, 2 * margin)
    return mask.astype(np.float32)


def greenness(pixels: Floats, grey: Floats) -> Floats:
    """Above 0 on vegetation, whatever the light."""
    excess = 2 * pixels[..., 1] - pixels[..., 0] - pixels[..., 2]
    return np.asarray(cv2.blur(excess / (grey + 10), (5, 5)))


def smooth_noise(random: np.random.Generator, shape: tuple[int, ...], grain: float, channels: int = 1) -> Any:
    """About normal, and changing over `grain` pixels."""
    coarse = random.standard_normal((int(shape[0] / grain) + 2, int(shape[1] / grain) + 2, channels), np.float32)
    return cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC)
