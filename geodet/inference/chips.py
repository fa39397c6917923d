"""A building's chip: how much ground it shows, its prompt, and the outline that a network draws on it.

Training and runs share these, so that a network meets in use what it met in training.
"""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Floats, Pixels
from geodet.nets.spec import MASK_STRIDE, ChipSpec

MARGIN_SHARE = 0.125
"""Of the building's long side, added to the margin on each side: a large building's outline is rougher."""
RECTANGLE_SHARE = 0.8
"""A shape that fills this much of the least rectangle around it is that rectangle."""
RECTANGLE_EXCESS_PX = 0.5
"""That rectangle goes round the steps of the shape's pixels, and so is this much too long and too wide."""
SIMPLIFY_PX = 1.5
MOST_CORNERS = 16
MOST_SKIPPED = 1.6
"""Interpolation that steps over more pixels than this aliases, so several are averaged."""
_FRACTION_BITS = 4


def ground_side(spec: ChipSpec, long_side_m: Floats) -> Floats:
    """The side, in metres, of the square of ground that a building's chip shows."""
    return long_side_m * (1 + 2 * MARGIN_SHARE) + 2 * spec.margin_m


def crop(pixels: Pixels, window: Sequence[int], side: int) -> Pixels:
    """The left, top, right and bottom of a picture as a square chip, black beyond the picture's edge."""
    left, top, right, bottom = window
    height, width = pixels.shape[:2]
    if right <= 0 or bottom <= 0 or left >= width or top >= height:
        return np.zeros((side, side, 3), np.uint8)
    part: NDArray[Any] = pixels[max(top, 0) : bottom, max(left, 0) : right]
    beyond = [max(0, overhang) for overhang in (-top, bottom - height, -left, right - width)]
    if any(beyond):
        part = cv2.copyMakeBorder(part, *beyond, cv2.BORDER_CONSTANT)  # type: ignore[call-overload]
    # OpenCV averages by a whole number three times as fast as by a fraction.
    finer = side * math.ceil((right - left) / (MOST_SKIPPED * side))
    chip = cv2.resize(part, (finer, finer), interpolation=cv2.INTER_LINEAR)
    if finer > side:
        chip = cv2.resize(chip, (side, side), interpolation=cv2.INTER_AREA)
    return np.asarray(chip, np.uint8)


def draw(ring: Floats, side: int) -> NDArray[np.uint8]:
    """The mask of an outline that is given in the pixels of a chip of that side. It is 255 inside."""
    fine = np.zeros((side, side), np.uint8)
    # OpenCV counts from pixel centres, and outlines from pixel corners.
    points = ((ring - 0.5) * 2**_FRACTION_BITS).round().astype(np.int32)
    cv2.fillPoly(fine, [points], 255, shift=_FRACTION_BITS)
    return np.asarray(cv2.resize(fine, (side // MASK_STRIDE,) * 2, interpolation=cv2.INTER_AREA), np.uint8)


def trace(logits: Floats) -> Floats | None:
    """The (k, 2) outline, in chip pixels, of the largest shape in a network's mask; none if the mask is empty."""
    fine = cv2.resize(logits, None, fx=MASK_STRIDE, fy=MASK_STRIDE, interpolation=cv2.INTER_LINEAR)
    contours, _ = cv2.findContours((fine > 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    contour = max(contours, key=cv2.contourArea)
    rectangle = cv2.minAreaRect(contour)
    width, height = rectangle[1]
    if min(width, height) < MASK_STRIDE:
        return None
    if cv2.contourArea(contour) < RECTANGLE_SHARE * width * height:
        corners = cv2.approxPolyDP(contour, SIMPLIFY_PX, closed=True)[:, 0]
        if 4 < len(corners) <= MOST_CORNERS:
            return corners + 0.5
    inset = (width - RECTANGLE_EXCESS_PX, height - RECTANGLE_EXCESS_PX)
    return np.asarray(cv2.boxPoints((rectangle[0], inset, rectangle[2]))) + 0.5
