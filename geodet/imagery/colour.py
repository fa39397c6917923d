"""Decides, once per scene, how a raster's bands become 8-bit RGB, and reads windows accordingly."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geodet.boxes import Pixels
from geodet.errors import InputError
from geodet.imagery.scene import Bands, Colour

Mask = NDArray[np.bool_]

PATCH = 64
PATCH_PLACES = (0.5, 0.3, 0.7, 0.1, 0.9)
"""A scene is sampled in a grid of patches at full resolution, the centre first, because overviews blend values."""
SCAN_PIXELS = 1 << 22
FULL_SCALES = (1, 255, 1023, 2047, 4095, 16383, 65535)
DISPLAY_MEDIAN = 0.2
"""Imagery made for display has its median above this share of full scale. Raw radiance is far darker."""
STRETCH_PERCENTILES = (0.5, 99.5)
MASK_LEVELS = 16
"""A band with no more values than this holds classes, not a picture."""
_NOT_IMAGERY = re.compile(r"(?<![a-z])(dem|dsm|dtm|chm|elevation|hillshade|masks?|udm)(?![a-z])", re.IGNORECASE)


class NotImageryError(InputError):
    """A raster that shows no ground, so that nothing is lost by passing over it in a folder."""


def find_colour(dataset: DatasetReader, where: str, bands: Bands | None) -> Colour:
    bands = bands or named_bands([c.name for c in dataset.colorinterp]) or named_bands(dataset.descriptions)
    if ColorInterp.palette in dataset.colorinterp or (not bands and dataset.count < 3):
        raise _not_colour(dataset, where)
    if not bands and dataset.count > 4:
        raise InputError(where, f"has {dataset.count} unnamed bands", "Name red, green and blue, as in --bands 5,3,2")
    bands = bands or (1, 2, 3)
    if not all(1 <= band <= dataset.count for band in bands):
        raise InputError(where, f"has bands 1 to {dataset.count} only", "Correct --bands")
    colour = Colour(
        bands,
        alpha=_find_alpha(dataset, bands),
        has_mask=has_mask(dataset),
        nodata=dataset.nodatavals[bands[0] - 1],
    )
    is_bytes = dataset.dtypes[bands[0] - 1] == "uint8"
    if is_bytes and (colour == Colour(bands) or dataset.width * dataset.height > SCAN_PIXELS):
        return colour  # Whether it is empty is left for the run to find.
    values = _sample(dataset, colour, 1 if is_bytes else None)
    if not values.size:
        raise NotImageryError(where, "has no valid pixels", "Check how it was exported")
    return colour if is_bytes else replace(colour, stretch=find_stretch(values))


def named_bands(names: Sequence[str | None]) -> Bands | None:
    lower = [str(name).lower() for name in names]
    if not {"red", "green", "blue"} <= set(lower):
        return None
    return lower.index("red") + 1, lower.index("green") + 1, lower.index("blue") + 1


def find_stretch(values: NDArray[Any]) -> tuple[float, float]:
    """The values to show as black and white. A picture already made for display keeps its tones."""
    levels = np.unique(values).astype(float)
    if len(levels) > 1 and levels[0] >= 0:
        white = 255 * float(np.median(np.diff(levels)))
        if len(levels) <= 256 and levels[-1] <= white * 1.01:  # 8-bit values times a constant.
            return 0, white
        white = next((scale for scale in FULL_SCALES if scale >= levels[-1]), np.inf)
        if np.median(values) >= DISPLAY_MEDIAN * white:
            return 0, white
    low, high = np.percentile(values[values != 0] if values.any() else values, STRETCH_PERCENTILES)
    return (float(low), float(high)) if high > low else (0, float(high) or 1)


def read_rgb(dataset: DatasetReader, colour: Colour, window: Window) -> tuple[Pixels, Mask | None]:
    """A window as 8-bit RGB, and the pixels that the file declares valid, unless all are."""
    planes, valid = _read_planes(dataset, colour, window)
    if colour.stretch:
        low, high = colour.stretch
        gain = 255 / (high - low)
        planes = planes if planes.itemsize <= 2 else planes.astype(np.float32, copy=False)
        planes = np.stack([cv2.addWeighted(p, gain, p, 0, -low * gain, dtype=cv2.CV_8U) for p in planes])
    return np.asarray(cv2.merge(list(planes))), valid


def read_mask(dataset: DatasetReader, window: Window) -> Mask:
    """The mask of a scene that has one. GDAL would call every pixel valid if it failed to load it."""
    if not has_mask(dataset):
        raise OSError("its mask could not be loaded")
    return dataset.read_masks(1, window=window) > 0


def has_mask(dataset: DatasetReader) -> bool:
    return dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]


def _read_planes(dataset: DatasetReader, colour: Colour, window: Window) -> tuple[NDArray[Any], Mask | None]:
    planes = dataset.read((*colour.bands, colour.alpha) if colour.alpha else colour.bands, window=window)
    planes, masks = planes[:3], list(planes[3:] > 0)
    if colour.has_mask:
        masks.append(read_mask(dataset, window))
    # 255 in bytes is also a white roof, so it is told apart by shape, like an undeclared collar.
    if colour.nodata is not None and not (colour.nodata == 255 and planes.dtype == np.uint8):
        nodata = colour.nodata if planes.dtype.kind == "f" else int(np.nan_to_num(colour.nodata))
        masks.append((planes != nodata).any(axis=0))
    if planes.dtype.kind == "f":
        masks.append(np.isfinite(planes).all(axis=0))
    return planes, None if all(mask.all() for mask in masks) else np.logical_and.reduce(masks)


def _sample(dataset: DatasetReader, colour: Colour, enough: int | None = None) -> NDArray[Any]:
    """Valid values from across the scene; none only if the whole scene has none."""
    found: list[NDArray[Any]] = []

    def take(windows: Iterator[Window], enough: int | None) -> None:
        for window in windows:
            planes, valid = _read_planes(dataset, colour, window)
            found.append(planes.ravel() if valid is None else planes[:, valid].ravel())
            if enough and sum(map(len, found)) >= enough:
                return

    take(_patches(dataset), enough)
    if not any(map(len, found)):
        rows = max(1, SCAN_PIXELS // dataset.width)
        take((Window(0, top, dataset.width, rows) for top in range(0, dataset.height, rows)), enough or PATCH**2)
    return np.concatenate(found)


def _patches(dataset: DatasetReader) -> Iterator[Window]:
    for y, x in product(PATCH_PLACES, repeat=2):
        yield Window(int(x * max(dataset.width - PATCH, 0)), int(y * max(dataset.height - PATCH, 0)), PATCH, PATCH)


def _find_alpha(dataset: DatasetReader, bands: Bands) -> int | None:
    """The last band, if it is transparency. The tag cannot be trusted: NAIP gives it to near-infrared."""
    last = dataset.count
    tagged = dataset.colorinterp[-1] == ColorInterp.alpha
    if last in bands or not (tagged or last == 4):
        return None
    for window in _patches(dataset):
        values = dataset.read(last, window=window)
        if (shown := values[values > 0]).size > values.size / 2:
            return last if np.mean(shown == shown.max()) > 0.5 and (tagged or shown.max() in FULL_SCALES) else None
    return last if tagged else None


def _not_colour(dataset: DatasetReader, where: str) -> InputError:
    fix = "Give the RGB orthomosaic"
    if dataset.count == 0:
        return InputError(where, "holds several rasters and no bands of its own", "Save the RGB one as a GeoTIFF")
    palette = ColorInterp.palette in dataset.colorinterp
    kind = "a palette image" if palette else "one band" if dataset.count == 1 else "two bands"
    measured = not dataset.dtypes[0].startswith("uint")
    if measured or _NOT_IMAGERY.search(where.rpartition("/")[2]) or _has_few_levels(dataset):
        return NotImageryError(where, f"is not colour imagery but an elevation model, mask or map ({kind})", fix)
    if palette:
        return InputError(where, "is a palette image, not colour imagery", "Expand it: gdal_translate -expand rgb")
    return InputError(where, f"has {kind}, but RGB is needed", f"{fix}, or accept poorer results with --bands 1,1,1")


def _has_few_levels(dataset: DatasetReader) -> bool:
    thumbnail = dataset.read(1, out_shape=(min(dataset.height, 256), min(dataset.width, 256)))
    return len(np.unique(thumbnail)) <= MASK_LEVELS
