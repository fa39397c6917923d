"""A tile made small for a run's preview.

It is halved again and again, so a thumbnail that was kept gives exactly the smaller one that a larger run needs.
"""

import math

import cv2
import numpy as np

from geodet.boxes import Pixels
from geodet.imagery.read import TileImage

_MOST_ENLARGEMENT = 1.25
"""A preview that enlarges its thumbnails this much still looks sharp."""


def thumbnail_scale(wanted: float) -> float:
    """The one of 1, 1/2, 1/4 and so on that serves for the `wanted` scale."""
    return min(1.0, 2.0 ** math.ceil(math.log2(wanted / _MOST_ENLARGEMENT)))


def thumbnail(image: TileImage, scale: float) -> Pixels:
    """With the valid pixels as a fourth band."""
    valid = None if image.valid is None else image.valid.view(np.uint8)
    return _halved(image.pixels, valid, scale)


def smaller(thumbnail: Pixels, scale: float) -> Pixels:
    if scale == 1:
        return thumbnail
    return _halved(np.ascontiguousarray(thumbnail[..., :3]), thumbnail[..., 3], scale)


def _halved(colour: Pixels, valid: Pixels | None, scale: float) -> Pixels:
    halvings = round(-math.log2(scale))
    for _ in range(halvings):
        height, width = colour.shape[:2]
        half = math.ceil(width / 2), math.ceil(height / 2)
        colour = np.asarray(cv2.resize(colour, half, interpolation=cv2.INTER_LINEAR), np.uint8)
    small = np.asarray(cv2.cvtColor(colour, cv2.COLOR_RGB2RGBA), np.uint8)
    if valid is not None:
        step = 2**halvings
        small[valid[::step, ::step] == 0, 3] = 0
    return small
