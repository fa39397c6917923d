"""A building's chip: how much ground it shows, its prompt, and the outline that a network draws on it.

Training and runs share these, so that a network meets in use what it met in training.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from geodet.boxes import Floats, Pixels
from geodet.nets.spec import MASK_STRIDE, ChipSpec

MARGIN_SHARE = 0.125
"""Of the building's long side, added to the margin on each side: a large building's outline is rougher."""
RECTANGLE_SHARE = 0.8
"""A shape that fills this much of the least rectangle around it is that rectangle."""
SIMPLIFY_PX = 1.5
MOST_CORNERS = 16
MOST_SKIPPED = 1.6
"""Interpolation that steps over more pixels than this aliases, so they are averaged first."""
_FRACTION_BITS = 4


def ground_side(spec: ChipSpec, long_side_m: Floats) -> Floats:
    """The side, in metres, of the square of ground that a building's chip shows."""
    return long_side_m * (1 + 2 * MARGIN_SHARE) + 2 * spec.margin_m


def warp(
    pixels: Pixels, linear: Floats, centre: Floats, size: tuple[int, int], border: int = cv2.BORDER_CONSTANT
) -> Pixels:
    """A picture of `size` (width, height) with `centre` in its middle, turned and zoomed by the 2 x 2 `linear`."""
    shift = np.array(size) / 2 - linear @ centre
    # OpenCV counts from pixel centres, and outlines from pixel corners.
    matrix = np.column_stack([linear, shift + linear.sum(1) / 2 - 0.5])
    return np.asarray(cv2.warpAffine(pixels, matrix, size, flags=cv2.INTER_LINEAR, borderMode=border), np.uint8)


def cut(pixels: Pixels, linear: Floats, centre: Floats, side: int, border: int = cv2.BORDER_CONSTANT) -> Pixels:
    """A square chip as `warp` gives it, but with no aliasing where the picture is much finer than the chip."""
    step = 1 / math.hypot(*linear[0])
    if step < MOST_SKIPPED:
        return warp(pixels, linear, centre, (side, side), border)
    factor = max(2, int(step))
    reach = side / 2 * np.abs(np.linalg.inv(linear)).sum(1) + 2 * factor
    start = (centre - reach).clip(0).astype(int)
    stop = (centre + reach).clip(0).astype(int)
    part = pixels[start[1] : stop[1], start[0] : stop[0]]
    if min(part.shape[:2]) < factor:
        return np.zeros((side, side, 3), np.uint8)
    reduced = cv2.resize(part, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return warp(np.asarray(reduced, np.uint8), linear * factor, (centre - start) / factor, (side, side), border)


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
    return np.asarray(cv2.boxPoints(rectangle)) + 0.5
