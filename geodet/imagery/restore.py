"""Applies a scene's restoration, except around things that prove it wrong.

A restoration comes from a few patches. If they all show one forest, field or flood, they look dark or hazy, and a
hamlet that they missed would turn black and white. But haze leaves nothing darker than itself, and a dark picture has
nothing bright in it but cloud and glint. So a shadow or roof far beyond the expected tones shows clear daylight.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Pixels
from geodet.imagery.colour import PURE, Mask, stretch_bytes
from geodet.imagery.scene import Stretch
from geodet.imagery.uneven import SAMPLE_M, square

BEYOND = 50
"""A shadow or roof counts if it would be restored to this many levels below black or above white."""
LIGHTEST_SHADOW = 80
DARKEST_ROOF = 100
GLINT = 245
WIDEST = 21
"""In samples. What is wider may be cloud or fill."""
STANDING_OUT = 25
"""From its surroundings, in levels."""
LEAST_SAMPLES = 6
"""So many of them within a square of `WIDEST` are more than noise."""
SPARED = 81
"""The side of the square around them that keeps its tones."""
FADING = 11


def restore(pixels: Pixels, valid: Mask | None, restoration: Stretch, metres: float) -> Pixels:
    """`metres` is the ground size of a pixel."""
    restored = stretch_bytes(pixels, restoration)
    proofs = _find_proofs(pixels, valid, restoration, metres)
    if not proofs.any():
        return restored
    spared = cv2.blur(cv2.dilate(proofs.view(np.uint8), square(SPARED)).astype(np.float32), (FADING, FADING))
    weight = cv2.resize(spared, pixels.shape[1::-1]).clip(0, 1)
    return np.asarray(cv2.blendLinear(pixels, restored, weight, 1 - weight), np.uint8)


def _find_proofs(pixels: Pixels, valid: Mask | None, restoration: Stretch, metres: float) -> Mask:
    """The samples that lie on such shadows and roofs."""
    size = [max(1, round(side * min(metres / SAMPLE_M, 1))) for side in pixels.shape[1::-1]]
    full_grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    grey = cv2.resize(full_grey, size, interpolation=cv2.INTER_AREA)
    black = float(np.mean(restoration.black))
    white = float(np.mean(restoration.white))
    beyond = BEYOND / 255 * (white - black)
    shadows = (grey < min(black - beyond, LIGHTEST_SHADOW)) & _stands_out(grey, cv2.MORPH_BLACKHAT)
    roofs = (grey > max(white + beyond, DARKEST_ROOF)) & _stands_out(grey, cv2.MORPH_TOPHAT)
    proofs: Mask = shadows | roofs
    if not proofs.any():
        return proofs

    fill_or_glint = (full_grey <= PURE) | (full_grey >= GLINT)
    if valid is not None:
        fill_or_glint |= ~valid
    touched = cv2.resize(fill_or_glint.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0
    proofs &= cv2.dilate(touched.view(np.uint8), square(3)) == 0
    nearby = cv2.boxFilter(proofs.view(np.uint8), cv2.CV_32F, (WIDEST, WIDEST), normalize=False)
    return proofs & (nearby >= LEAST_SAMPLES)


def _stands_out(grey: NDArray[Any], operation: int) -> Mask:
    return cv2.morphologyEx(grey, operation, square(WIDEST)) >= STANDING_OUT
