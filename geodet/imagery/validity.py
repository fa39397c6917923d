"""Finds the parts of a tile that show no ground although the file does not say so: collars and thick cloud."""

from collections.abc import Callable

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import shapes, sieve

from geodet.boxes import Pixels
from geodet.imagery.colour import Mask
from geodet.imagery.scene import Bounds

STEP = 4
"""Every fourth pixel is examined. Sizes below count these samples, which are 2 m apart for the shipped models."""
NOISE = 10
"""How far JPEG moves black and white near the edge of a collar."""
PURE_SHARE = 0.7
"""A collar is mostly exact black or white. Shadow and dark water only come close."""
EDGE_SAMPLES = 32
"""A collar meets a tile's edge for longer than the shadow or roof of a house does."""
GAP_SAMPLES = 2500
"""Away from the edges, a blank hectare is a gap in the mosaic."""
SPECK_SAMPLES = 16
"""Smaller holes and islands are left out of an outline."""


def find_valid(pixels: Pixels, has_white_collar: Callable[[], bool]) -> Mask | None:
    """Where a tile shows ground; none if that is everywhere. White counts as collar only in a scene that has one."""
    height, width = pixels.shape[:2]
    size = (max(1, width // STEP), max(1, height // STEP))
    red, green, blue = cv2.split(cv2.resize(pixels, size, interpolation=cv2.INTER_NEAREST))
    darkest, brightest = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
    hidden = _collar(brightest)
    if (white := _collar(255 - darkest)).any() and has_white_collar():
        hidden |= white
    if not hidden.any():
        return None
    return cv2.resize(hidden.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST) == 0


def outline(valid: Mask, bounds: Bounds) -> shapely.Geometry:
    """The valid pixels within `bounds` as polygons, in pixels."""
    height, width = valid.shape
    columns, rows = max(1, width // STEP), max(1, height // STEP)
    samples = cv2.resize(valid.view(np.uint8), (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)
    if samples.size > SPECK_SAMPLES:
        samples = sieve(samples, SPECK_SAMPLES)
    found = shapes(samples, samples > 0, transform=Affine.scale(width / columns, height / rows))
    parts = shapely.get_parts(shapely.intersection([shapely.geometry.shape(s) for s, _ in found], shapely.box(*bounds)))
    return shapely.MultiPolygon([part for part in parts if part.area])


def _collar(distance: NDArray[np.uint8]) -> Mask:
    """The blank patches that are large or run along the edge, given each sample's distance from black or white."""
    pure = distance <= 1
    least_edge = min(EDGE_SAMPLES, min(distance.shape) / 2)
    if np.count_nonzero(pure) < least_edge * PURE_SHARE:
        return np.zeros_like(pure)
    count, labels = cv2.connectedComponents((distance <= NOISE).view(np.uint8), connectivity=4)
    rim = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    area, exact, edge = (np.bincount(part, minlength=count) for part in (labels.ravel(), labels[pure], rim))
    is_collar = (exact >= PURE_SHARE * area) & ((edge >= least_edge) | (area >= GAP_SAMPLES))
    is_collar[0] = False
    return is_collar[labels]
