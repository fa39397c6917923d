"""Reads a window of a raster as 8-bit RGB, in the way that its `Colour` says."""

import time
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geodet.boxes import Pixels
from geodet.fetch import network
from geodet.imagery.bands import has_mask
from geodet.imagery.scene import Colour, Stretch

Mask = NDArray[np.bool_]
Planes = NDArray[Any]
"""The red, green and blue values as the file stores them, band first."""

ATTEMPTS = 3
"""GDAL does not ask again for a response that was cut short."""
PURE = 2
"""Fill is this near to black or white throughout. Shadow and dark water only come close."""


def read_rgb(dataset: DatasetReader, colour: Colour, window: Window) -> tuple[Pixels, Mask | None]:
    """A window as 8-bit RGB, and the pixels that the file declares valid, unless all are."""
    planes, valid = read_planes(dataset, colour, window)
    return to_rgb(planes, colour.stretch), valid


def read_planes(dataset: DatasetReader, colour: Colour, window: Window) -> tuple[Planes, Mask | None]:
    """A window's values, and the pixels that the file declares valid, unless all are."""
    read = dataset.read((*colour.bands, colour.alpha) if colour.alpha else colour.bands, window=window)
    planes = read[:3]
    masks = list(read[3:] > 0)
    if colour.has_mask:
        masks.append(read_mask(dataset, window))
    # 255 in bytes is also a white roof, so it is told apart by shape, like an undeclared collar.
    may_be_roof = colour.nodata == 255 and planes.dtype == np.uint8
    if colour.nodata is not None and not may_be_roof:
        nodata = colour.nodata if planes.dtype.kind == "f" else int(np.nan_to_num(colour.nodata))
        masks.append((planes != nodata).any(axis=0))
    if planes.dtype.kind == "f":
        masks.append(np.isfinite(planes).all(axis=0))
    return planes, None if all(mask.all() for mask in masks) else np.logical_and.reduce(masks)


def read_patch(dataset: DatasetReader, colour: Colour, window: Window) -> tuple[Planes, Mask | None] | None:
    """As `read_planes`, but none where the file is damaged, which must cost only the tiles that lie there."""
    for _ in range(ATTEMPTS):
        started = time.monotonic()
        try:
            return read_planes(dataset, colour, window)
        except RasterioIOError:
            if time.monotonic() - started >= network.timeout_s():
                raise  # The server has stalled.
    return None


def read_mask(dataset: DatasetReader, window: Window) -> Mask:
    """The mask of a scene that has one. GDAL would call every pixel valid if it failed to load it."""
    if not has_mask(dataset):
        raise OSError("its mask could not be loaded")
    return dataset.read_masks(1, window=window) > 0


def to_rgb(planes: Planes, stretch: Stretch | None) -> Pixels:
    return np.asarray(cv2.merge(list(planes))) if stretch is None else _stretch_planes(planes, stretch)


def stretch_bytes(pixels: Pixels, stretch: Stretch | None) -> Pixels:
    return pixels if stretch is None else np.asarray(cv2.LUT(pixels, _table(stretch)))


@lru_cache(maxsize=64)
def _table(stretch: Stretch) -> Pixels:
    table = _stretch_planes(np.tile(np.arange(256, dtype=np.uint8), (3, 1, 1)), stretch)
    table[:, 255 - PURE :] = 255  # White collars and blown-out ground are found by this.
    return table


def _stretch_planes(planes: Planes, stretch: Stretch) -> Pixels:
    """Fill stays pure black, and no ground becomes so, because collars are found by that."""
    values = planes if planes.itemsize <= 2 else planes.astype(np.float32, copy=False)
    bands = []
    for plane, black, white in zip(values, stretch.black, stretch.white, strict=True):
        gain = 255 / (white - black)
        band = cv2.addWeighted(plane, gain, plane, 0, -black * gain, dtype=cv2.CV_8U)
        if stretch.fill is not None:
            band = np.maximum(band, PURE + 1) * (np.abs(plane) > stretch.fill)
        bands.append(band)
    return np.asarray(cv2.merge(bands))
