"""Decides, once per scene, which bands are red, green and blue, and how the file declares its gaps."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geodet.errors import InputError
from geodet.imagery.scene import Bands, Colour

RGB = ("red", "green", "blue")
OPAQUE_VALUES = (1, 255, 1023, 2047, 4095, 16383, 65535)
ALPHA_PATCH = 64
ALPHA_PLACES = (0.5, 0.3, 0.7, 0.1, 0.9)
MASK_LEVELS = 16
"""A band with no more values than this holds classes, not a picture."""
_NOT_IMAGERY = re.compile(r"(?<![a-z])(dem|dsm|dtm|chm|elevation|hillshade|masks?|udm)(?![a-z])", re.IGNORECASE)
_OTHER_LIGHT = re.compile(
    r"\b(red ?edge|re|[nt]?ir|[sml]wir|(near ?)?infra ?red|thermal|coastal|deep ?blue|ultra ?blue|yellow|cyan|magenta"
    r"|pan|panchro|panchromatic|ndvi|ndre|ndwi|sar|vv|vh|hh|hv)\b"
)


class NotImageryError(InputError):
    """A raster that shows no ground, so that nothing is lost by passing over it in a folder."""


def find_bands(dataset: DatasetReader, where: str, chosen: Bands | None) -> Colour:
    """The colour of a raster, but for its tones."""
    bands = chosen or _named_in(dataset)
    if ColorInterp.palette in dataset.colorinterp or (not bands and dataset.count < 3):
        raise _not_colour(dataset, where)
    bands = bands or _first_three(dataset, where)
    if not all(1 <= band <= dataset.count for band in bands):
        raise InputError(where, f"has bands 1 to {dataset.count} only", "Correct --bands")
    return Colour(
        bands,
        alpha=_find_alpha(dataset, bands),
        has_mask=has_mask(dataset),
        nodata=dataset.nodatavals[bands[0] - 1],
    )


def band_notes(dataset: DatasetReader, colour: Colour) -> list[str]:
    """What `find_bands` had to assume."""
    notes = []
    if not _named_in(dataset):
        notes.append("the bands are unnamed and taken as red, green, blue; correct that with --bands")
    if dataset.colorinterp[-1] == ColorInterp.alpha and not colour.alpha:
        notes.append(f"band {dataset.count} is tagged as transparency but holds a picture, so it is ignored")
    return notes


def named_bands(names: Sequence[str | None]) -> Bands | None:
    """The red, green and blue bands, if the names show all three."""
    lights = [_light(name) for name in names]
    if not set(RGB) <= set(lights):
        return None
    return lights.index("red") + 1, lights.index("green") + 1, lights.index("blue") + 1


def has_mask(dataset: DatasetReader) -> bool:
    """Whether the bands share a mask: a stored one, or the one that `NODATA_VALUES` makes."""
    flags = dataset.mask_flag_enums[0]
    return MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags


def _light(name: str | None) -> str | None:
    """What a name such as `Band 3 (Red)` or `red_edge` says that a band shows: one of `RGB`, `other`, or nothing."""
    words = re.findall(r"[a-z]+", (name or "").lower())
    if _OTHER_LIGHT.search(" ".join(words)):
        return "other"
    initial = (name or "").strip().lower()
    shown = [light for light in RGB if light in words or initial == light[0]]
    return shown[0] if len(shown) == 1 else None


def _band_names(dataset: DatasetReader) -> list[str]:
    """A description outranks a colour tag, since GDAL tags any three 8-bit bands as red, green and blue."""
    pairs = zip(dataset.descriptions, dataset.colorinterp, strict=True)
    return [description if _light(description) else tag.name for description, tag in pairs]


def _named_in(dataset: DatasetReader) -> Bands | None:
    return named_bands(dataset.descriptions) or named_bands(_band_names(dataset))


def _first_three(dataset: DatasetReader, where: str) -> Bands:
    """They are taken as red, green and blue, unless a name says otherwise."""
    names = _band_names(dataset)
    lights = [_light(name) for name in names]
    if any(light not in (None, assumed) for light, assumed in zip(lights, RGB, strict=False)):
        missing = " or ".join(light for light in RGB if light not in lights)
        fix = "Give the RGB orthomosaic, or accept poorer results by choosing three bands with --bands"
        raise InputError(where, f"has no {missing} band: its bands are named {', '.join(names)}", fix)
    if dataset.count > 4:
        raise InputError(where, f"has {dataset.count} unnamed bands", "Name red, green and blue, as in --bands 5,3,2")
    return 1, 2, 3


def _find_alpha(dataset: DatasetReader, bands: Bands) -> int | None:
    """The last band, if it is transparency. The tag cannot be trusted: NAIP gives it to near-infrared."""
    last = dataset.count
    tagged = dataset.colorinterp[-1] == ColorInterp.alpha
    if last in bands or not (tagged or last == 4):
        return None
    for down, across in product(ALPHA_PLACES, repeat=2):
        left = int(across * max(dataset.width - ALPHA_PATCH, 0))
        top = int(down * max(dataset.height - ALPHA_PATCH, 0))
        values = dataset.read(last, window=Window(left, top, ALPHA_PATCH, ALPHA_PATCH))
        shown = values[values > 0]
        if shown.size > values.size / 2:
            mostly_one_value = np.mean(shown == shown.max()) > 0.5
            return last if mostly_one_value and (tagged or shown.max() in OPAQUE_VALUES) else None
    return last if tagged else None


def _not_colour(dataset: DatasetReader, where: str) -> InputError:
    fix = "Give the RGB orthomosaic"
    if dataset.count == 0:
        return InputError(where, "holds several rasters and no bands of its own", "Save the RGB one as a GeoTIFF")
    palette = ColorInterp.palette in dataset.colorinterp
    bands = "one band" if dataset.count == 1 else "two bands"
    kind = "a palette image" if palette else bands
    measured = not dataset.dtypes[0].startswith("uint")
    if measured or _NOT_IMAGERY.search(where.rpartition("/")[2]) or _has_few_levels(dataset):
        return NotImageryError(where, f"is not colour imagery but an elevation model, mask or map ({kind})", fix)
    if palette:
        return InputError(where, "is a palette image, not colour imagery", "Expand it: gdal_translate -expand rgb")
    return InputError(where, f"has {kind}, but RGB is needed", f"{fix}, or accept poorer results with --bands 1,1,1")


def _has_few_levels(dataset: DatasetReader) -> bool:
    thumbnail = dataset.read(1, out_shape=(min(dataset.height, 256), min(dataset.width, 256)))
    return len(np.unique(thumbnail)) <= MASK_LEVELS
