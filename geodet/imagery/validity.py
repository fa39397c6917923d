"""Finds the parts of a tile that show no ground although the file does not say so: collars and thick cloud."""

from collections.abc import Callable
from typing import Any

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
PURE = 2
"""A collar is this near to black or white throughout. Shadow and dark water only come close."""
NOISE, NOISE_SAMPLES = 16, 4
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


def find_valid(pixels: Pixels, declared: Mask | None, has_white_collar: Callable[[], bool]) -> Mask | None:
    """What is declared valid and is not collar; none if that is the whole tile."""
    samples = _sample(pixels, cv2.INTER_NEAREST)
    hidden = _collar(samples, 0)
    if (white := _collar(samples, 255)).any() and has_white_collar():
        hidden |= white
    if not hidden.any():
        return declared
    valid: Mask = cv2.resize(hidden.view(np.uint8), pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST) == 0
    return valid if declared is None else valid & declared


def find_ground(pixels: Pixels, valid: Mask | None, bounds: Bounds) -> shapely.Geometry:
    """The part of `bounds` that is valid and free of thick cloud, in pixels."""
    clear = ~_cloud(pixels)
    if valid is not None:
        clear &= _sample(valid.view(np.uint8), cv2.INTER_NEAREST_EXACT) > 0
    if clear.all():
        return shapely.box(*bounds)
    samples = sieve(clear.view(np.uint8), SPECK_SAMPLES) if clear.size > SPECK_SAMPLES else clear.view(np.uint8)
    to_pixels = Affine.scale(pixels.shape[1] / clear.shape[1], pixels.shape[0] / clear.shape[0])
    found = [shapely.geometry.shape(shape) for shape, _ in shapes(samples, samples > 0, transform=to_pixels)]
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
    if cv2.countNonZero(pure) < least_edge:
        return np.zeros(pure.shape, bool)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(pure, connectivity=4)
    edge = np.bincount(np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]]), minlength=count)
    is_collar = (edge >= least_edge) | (stats[:, cv2.CC_STAT_AREA] >= GAP_SAMPLES)
    is_collar[0] = False  # The label of everything else.
    collar = is_collar.view(np.uint8)[np.asarray(labels, np.int32)]
    return (cv2.dilate(collar, np.ones((3, 3), np.uint8), iterations=NOISE_SAMPLES) > 0) & (within(NOISE) > 0)


def _cloud(pixels: Pixels) -> Mask:
    grey = cv2.blur(cv2.cvtColor(_sample(pixels, cv2.INTER_LINEAR), cv2.COLOR_RGB2GRAY), (2, 2))
    smooth = cv2.absdiff(grey, cv2.blur(grey, (5, 5))) <= CLOUD_DETAIL
    cloud = np.zeros_like(smooth)
    centres = cv2.erode(smooth.view(np.uint8), np.ones((CLOUD_SAMPLES,) * 2, np.uint8), borderValue=0) > 0
    if centres.any():
        patches = cv2.morphologyEx(smooth.view(np.uint8), cv2.MORPH_OPEN, np.ones((WISP_SAMPLES,) * 2, np.uint8))
        labels = cv2.connectedComponents(patches)[1]
        for patch in (labels == label for label in np.unique(labels[centres])):
            if grey[patch].std() >= CLOUD_BILLOWS or grey[patch].mean() >= CLOUD_WHITE:
                cloud |= patch
    return cloud
