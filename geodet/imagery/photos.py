"""Reads a ground-level photo upright, with the position and time in its EXIF tags."""

import warnings
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from geodet.boxes import Pixels
from geodet.errors import InputError
from geodet.imagery.drones import Flight, read_xmp

SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".heic", ".heif", ".hif", ".webp"})
RASTER_SUFFIXES = frozenset({".tif", ".tiff", ".jp2", ".vrt"})
MAX_PIXELS = 120_000_000  # Above the 108 MP of a phone's full-size mode.
USE_RUN = "For overhead imagery use `geodet run`; `geodet survey` takes ground-level JPEG, PNG and HEIC photos"
_FORMATS = ("JPEG", "PNG", "HEIF", "WEBP")
_WORLD_FILES = (".jgw", ".jpgw", ".pgw", ".pngw", ".wld")
_BAD_TAGS = (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError, OSError)

Position = tuple[float, float]
"""Longitude and latitude."""


@dataclass(frozen=True)
class Photo:
    pixels: Pixels
    position: Position | None
    heading: float | None
    """Where the camera pointed, in degrees clockwise from north."""
    taken: datetime | None
    """Has a time zone only if the camera recorded one."""


def open_photo(path: Path, formats: tuple[str, ...] | None = None) -> Image.Image:
    """As `Image.open`, with HEIC among the formats."""
    _prepare_pillow()
    return Image.open(path, formats=formats)


def read_photo(path: Path) -> Photo:
    too_large = InputError(path, f"has over {MAX_PIXELS // 10**6} megapixels", f"Save it smaller. {USE_RUN}")
    if path.suffix.lower() in RASTER_SUFFIXES or any(path.with_suffix(end).exists() for end in _WORLD_FILES):
        raise InputError(path, "is a map raster, not a ground-level photo", USE_RUN)
    try:
        with open_photo(path, _FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            refuse_overhead(path, read_xmp(image.info.get("xmp") or b""))
            exif = image.getexif()
            position = _position(exif)
            heading = _heading(exif)
            taken = _taken(exif)
            turn_upright(image)
            return Photo(_rgb(image), position, heading, taken)
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise InputError(path, "is not a JPEG, PNG or HEIC photo", f"Copy it again. {USE_RUN}") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError(path, f"cannot be read ({str(error).strip()})", "Copy it from the camera again") from None


def refuse_overhead(path: Path, flight: Flight) -> None:
    if flight.overhead:
        raise InputError(path, f"was taken by a drone {flight.overhead}", f"Make an orthomosaic. {USE_RUN}")


def plausible(longitude: float, latitude: float) -> Position | None:
    """The position, unless it is off the globe or the 0, 0 that a receiver writes before it has a fix."""
    on_globe = abs(longitude) <= 180 and abs(latitude) <= 90
    return (longitude, latitude) if on_globe and (longitude or latitude) else None


@cache
def _prepare_pillow() -> None:
    """Once, since photos are read in threads, where `catch_warnings` is not safe."""
    pillow_heif.register_heif_opener()
    # MAX_PIXELS stands in for Pillow's warning, and tags that cannot be parsed count as absent.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")


def orientation(image: Image.Image) -> object:
    """The value of the EXIF tag, or none if it cannot be read."""
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except _BAD_TAGS:
        return None


def turn_upright(image: Image.Image) -> None:
    """Its other tags are dropped, since Pillow rewrites them when it turns a photo, and trips on bad ones."""
    exif = image.getexif()
    for tag in set(exif):
        if tag != ExifTags.Base.Orientation or orientation(image) is None:
            del exif[tag]
    ImageOps.exif_transpose(image, in_place=True)


def _rgb(image: Image.Image) -> Pixels:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white.
        grey = np.asarray(image)
        image = Image.fromarray((grey >> max(int(grey.max()).bit_length() - 8, 0)).astype(np.uint8))
    if image.has_transparency_data:  # What a viewer does not show must not be detected.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _position(exif: Image.Exif) -> Position | None:
    def degrees(value: ExifTags.GPS, hemisphere: ExifTags.GPS, signs: dict[str, int]) -> float:
        whole, minutes, seconds = map(float, gps[value])
        return signs[gps[hemisphere][:1].upper()] * (abs(whole) + minutes / 60 + seconds / 3600)

    try:
        gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
        tag = ExifTags.GPS
        if gps.get(tag.GPSStatus) == "V":  # Void: the receiver repeats its last fix, from somewhere else.
            return None
        return plausible(
            degrees(tag.GPSLongitude, tag.GPSLongitudeRef, {"E": 1, "W": -1}),
            degrees(tag.GPSLatitude, tag.GPSLatitudeRef, {"N": 1, "S": -1}),
        )
    except _BAD_TAGS:
        return None


def _heading(exif: Image.Exif) -> float | None:
    """Exactly 0 is what a camera writes when it has no compass."""
    try:
        degrees = float(exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSImgDirection])
    except _BAD_TAGS:
        return None
    return degrees if 0 < degrees <= 360 else None


def _taken(exif: Image.Exif) -> datetime | None:
    try:
        tags = exif.get_ifd(ExifTags.IFD.Exif)
        zone = tags.get(ExifTags.Base.OffsetTimeOriginal, "").strip(" :\0")
        return datetime.fromisoformat(tags[ExifTags.Base.DateTimeOriginal].strip("\0").replace(":", "-", 2) + zone)
    except _BAD_TAGS:
        return None
