"""Finds the parts of a tile that cannot be judged although the file does not say so.

Collars are not imagery at all. Thick cloud and blank, blown-out or black ground are imagery that shows nothing.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import shapes, sieve

from geodet.boxes import Pixels
from geodet.imagery.colour import PURE, Mask
from geodet.imagery.scene import Bounds

STEP = 4
"""Every fourth pixel is examined. Sizes below count these samples, which are 2 m apart for the shipped models."""
NOISE = 16
NOISE_SAMPLES = 4
"""How far JPEG moves a collar's values, and how far from its edge."""
EDGE_SAMPLES = 32
"""A collar meets a tile's edge for longer than the shadow or roof of a house does."""
GAP_SAMPLES = 2500
"""Away from the edges, a blank hectare is a gap in the mosaic."""
SPECK_SAMPLES = 16
"""Smaller holes and islands are left out of an outline."""
CLOUD_SAMPLES = 61
CLOUD_DETAIL = 5
"""Cloud fills a square of that side with nothing that stands out from its surroundings by more than this."""
WISP_SAMPLES = 25
"""From there it is followed wherever a square of this side fits."""
CLOUD_BILLOWS = 8
CLOUD_WHITE = 200
"""Water and fields are smooth too, but cloud is either this uneven (standard deviation) or this bright."""
BLANK_SPREAD = 0.5
"""A smooth patch that varies less than this (standard deviation) is one colour, as no ground is."""
BLANK_TINT = 3
BLANK_LEVEL = 70
"""Nor is ground ever this near to pure grey, unless it is darker than that level, as deep water is."""
FLAT_SAMPLES = 900
FLAT_RANGE = 16
"""A tile with that much imagery is flat if its means of 4 x 4 samples span fewer levels than this."""
VEIL_LEVEL = 150
BLACK_LEVEL = 20
BLOWN_LEVEL = 250
BLOWN_SHARE = 0.6
"""A square of `CLOUD_SAMPLES` is hidden if it is all above the veil's level, all below black's, or this blown out."""
ROOF_SAMPLES = 9
SCATTERED_SHARE = 0.22
"""Less will do if it is blown out in spots that are narrower than a large white roof."""


def find_valid(pixels: Pixels, declared: Mask | None, has_white_collar: Callable[[], bool]) -> Mask | None:
    """What is declared valid and is not collar; none if that is the whole tile."""
    samples = _sample(pixels, cv2.INTER_NEAREST)
    hidden = _collar(samples, 0)
    if (white := _collar(samples, 255)).any() and has_white_collar():
        hidden |= white
    if not hidden.any():
        return declared
    valid: Mask = cv2.resize((~hidden).view(np.uint8), pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST).view(bool)
    return valid if declared is None else valid & declared


def find_ground(pixels: Pixels, valid: Mask | None, bounds: Bounds) -> shapely.Geometry:
    """The part of `bounds` that is valid and can be judged, in pixels."""
    samples = _sample(pixels, cv2.INTER_LINEAR)
    shown = np.ones(samples.shape[:2], bool)
    if valid is not None:
        shown = _sample(valid.view(np.uint8), cv2.INTER_NEAREST_EXACT) > 0
    clear = shown & ~_hidden(samples, shown)
    if clear.all():
        return shapely.box(*bounds)
    sieved = sieve(clear.view(np.uint8), SPECK_SAMPLES) if clear.size > SPECK_SAMPLES else clear.view(np.uint8)
    to_pixels = Affine.scale(pixels.shape[1] / clear.shape[1], pixels.shape[0] / clear.shape[0])
    found = [shapely.geometry.shape(shape) for shape, _ in shapes(sieved, sieved > 0, transform=to_pixels)]
    parts = shapely.get_parts(shapely.intersection(found, shapely.box(*bounds)))
    return shapely.MultiPolygon([part for part in parts if part.area])


def _sample(image: NDArray[Any], method: int) -> NDArray[Any]:
    return cv2.resize(image, (max(1, image.shape[1] // STEP), max(1, image.shape[0] // STEP)), interpolation=method)


def _collar(samples: Pixels, level: int) -> Mask:
    """The patches of black or of white that are large or run along the edge."""

    def within(distance: int) -> NDArray[Any]:
        return cv2.inRange(samples, (level - distance,) * 3, (level + distance,) * 3)

    pure = within(PURE)
    least_edge = min(EDGE_SAMPLES, min(pure.shape) / 2)
    area = cv2.countNonZero(pure)
    may_run_along_edge = area >= least_edge and np.count_nonzero(_edges(pure)) >= least_edge
    if not (may_run_along_edge or area >= GAP_SAMPLES):
        return np.zeros(pure.shape, bool)
    count, labels = cv2.connectedComponents(pure, connectivity=4)
    edges = np.bincount(_edges(labels), minlength=count)
    areas = np.bincount(labels[pure > 0], minlength=count)
    is_collar = (edges >= least_edge) | (areas >= GAP_SAMPLES)
    is_collar[0] = False  # The label of everything else.
    if not is_collar.any():
        return np.zeros(pure.shape, bool)
    collar = is_collar.view(np.uint8).take(np.asarray(labels, np.int32))
    return (cv2.dilate(collar, np.ones((3, 3), np.uint8), iterations=NOISE_SAMPLES) > 0) & (within(NOISE) > 0)


def _edges(image: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _hidden(samples: Pixels, shown: Mask) -> Mask:
    grey = cv2.blur(cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY), (2, 2))
    inside = cv2.erode(shown.view(np.uint8), np.ones((9, 9), np.uint8))  # Where no gap darkens the means.
    darkest, brightest, _, _ = cv2.minMaxLoc(cv2.blur(grey, (4, 4)), inside)
    if cv2.countNonZero(inside) >= FLAT_SAMPLES and brightest - darkest < FLAT_RANGE:
        return np.ones(grey.shape, bool)
    veiled = _squares(grey > VEIL_LEVEL)
    black = _squares(shown & (grey < BLACK_LEVEL))
    return _cloud_or_blank(samples, grey) | veiled | black | _blown(cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY) * shown)


def _cloud_or_blank(samples: Pixels, grey: NDArray[Any]) -> Mask:
    smooth = cv2.absdiff(grey, cv2.blur(grey, (5, 5))) <= CLOUD_DETAIL
    hidden = np.zeros_like(smooth)
    centres = _centres(smooth)
    if not centres.any():
        return hidden
    patches = cv2.morphologyEx(smooth.view(np.uint8), cv2.MORPH_OPEN, np.ones((WISP_SAMPLES,) * 2, np.uint8))
    labels = cv2.connectedComponents(patches)[1]
    for label in np.unique(labels[centres]):
        patch = labels == label
        spread = grey[patch].std()
        level = grey[patch].mean()
        is_cloud = spread >= CLOUD_BILLOWS or level >= CLOUD_WHITE
        is_grey = np.ptp(samples[patch].mean(axis=0)) < BLANK_TINT and level > BLANK_LEVEL
        if is_cloud or is_grey or spread < BLANK_SPREAD:
            hidden |= patch
    return hidden


def _blown(grey: NDArray[Any]) -> Mask:
    saturated = (grey >= BLOWN_LEVEL).view(np.uint8)
    if cv2.countNonZero(saturated) < SCATTERED_SHARE * CLOUD_SAMPLES**2:
        return np.zeros(grey.shape, bool)
    solid = cv2.morphologyEx(saturated, cv2.MORPH_OPEN, np.ones((ROOF_SAMPLES,) * 2, np.uint8))
    return _around((_share(saturated) > BLOWN_SHARE) | (_share(saturated - solid) > SCATTERED_SHARE))


def _share(marked: NDArray[Any]) -> NDArray[Any]:
    return cv2.blur(marked.astype(np.float32), (CLOUD_SAMPLES,) * 2, borderType=cv2.BORDER_CONSTANT)


def _squares(alike: Mask) -> Mask:
    """Every square of `CLOUD_SAMPLES` that is alike throughout."""
    return _around(_centres(alike))


def _centres(alike: Mask) -> Mask:
    return cv2.erode(alike.view(np.uint8), np.ones((CLOUD_SAMPLES,) * 2, np.uint8), borderValue=0) > 0


def _around(centres: Mask) -> Mask:
    if not centres.any():
        return centres
    return cv2.dilate(centres.view(np.uint8), np.ones((CLOUD_SAMPLES,) * 2, np.uint8)) > 0
