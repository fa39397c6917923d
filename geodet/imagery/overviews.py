"""Decides whether a raster's overviews can be trusted. They outlive the image that they were built from."""

from collections.abc import Sequence

import cv2
import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geodet.boxes import Floats
from geodet.hrefs import is_remote
from geodet.imagery.bands import has_mask
from geodet.imagery.colour import read_patch, stretch_bytes, to_rgb
from geodet.imagery.opening import open_whole
from geodet.imagery.scene import Colour

CHECKED_M = 0.55
"""The overview that is checked is the one that a run reads: the smallest that is at least this fine."""
PLACES = ((0.5, 0.5), (0.2, 0.2), (0.8, 0.8), (0.8, 0.2), (0.2, 0.8), (0.5, 0.2), (0.5, 0.8), (0.2, 0.5), (0.8, 0.5))
REMOTE_PLACES = 3
"""Each costs several requests."""
MOST_SHOWN = 4
PATCH = 48
GRAIN = 4
"""Means of this many pixels across are compared, so that it does not matter how the overview was resampled."""
NOISE = 5
SHIFT = 0.4
"""They may differ by so many levels, plus so much of their standard deviation."""
MASK_SIDE = 64

STALE = "its overviews disagree with the image, so they are not used; rebuild them with gdaladdo to read it faster"


def overviews_agree(
    dataset: DatasetReader, href: str, untrusted: bool, colour: Colour, metres: float, shown: Sequence[Sequence[float]]
) -> bool:
    """`metres` is the ground size of the image's pixels, and `shown` are places that are known not to be empty."""
    factors = dataset.overviews(1)
    if has_mask(dataset):
        with open_whole(href, untrusted, len(factors) - 1) as smallest:
            if _looks_whole(smallest) and not _looks_whole(dataset):
                return False  # They were built before the mask, and would show what it hides.
    fine_enough = [factor for factor in factors if factor * metres <= CHECKED_M]
    factor = max(fine_enough, default=min(factors))
    with open_whole(href, untrusted, factors.index(factor)) as overview:
        if overview.count != dataset.count or overview.dtypes != dataset.dtypes:
            return False
        if np.abs(np.divide(dataset.shape, factor) - overview.shape).max() > 1:
            return False  # Its pixels would land in the wrong place.
        places = [*PLACES[:REMOTE_PLACES], *shown[:1]] if is_remote(href) else [*PLACES, *shown[:MOST_SHOWN]]
        if not fine_enough:  # No run reads them, and one look will do for pictures.
            places = places[:1]
        return all(_patch_agrees(dataset, overview, colour, place) for place in places)


def _looks_whole(dataset: DatasetReader) -> bool:
    return bool(dataset.read_masks(1, out_shape=(MASK_SIDE, MASK_SIDE)).all())


def _patch_agrees(dataset: DatasetReader, overview: DatasetReader, colour: Colour, place: Sequence[float]) -> bool:
    stored_size = np.array([overview.width, overview.height])
    stored_sides = np.minimum(PATCH, stored_size)
    stored_start = (np.multiply(place, stored_size - stored_sides)).astype(int)
    scene_per_stored = np.array([dataset.width, dataset.height]) / stored_size
    scene_start = (stored_start * scene_per_stored).round().astype(int)
    scene_sides = (stored_sides * scene_per_stored).round().astype(int)
    size = np.maximum(stored_sides // GRAIN, 1).tolist()
    image = _grains(dataset, colour, Window(*scene_start.tolist(), *scene_sides.tolist()), size)
    if image is None:  # Damage to the image says nothing against its overview.
        return True
    copy = _grains(overview, colour, Window(*stored_start.tolist(), *stored_sides.tolist()), size)
    if copy is None:
        return False
    return bool(np.sqrt(np.mean((image - copy) ** 2)) <= NOISE + SHIFT * image.std(axis=(0, 1)).mean())


def _grains(dataset: DatasetReader, colour: Colour, window: Window, size: list[int]) -> Floats | None:
    read = read_patch(dataset, colour, window)
    if read is None:
        return None
    planes, valid = read
    pixels = stretch_bytes(to_rgb(planes, colour.stretch), colour.restoration)
    shown = pixels if valid is None else pixels * valid[..., None]
    return cv2.resize(shown, size, interpolation=cv2.INTER_AREA).astype(np.float32)
