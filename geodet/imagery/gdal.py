"""The one place where rasters are opened, so that GDAL's settings and errors are the same everywhere."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.dtypes import dtype_rev, typename_fwd
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader
from rasterio.session import DummySession

from geodet.errors import InputError
from geodet.fetch import network, stalls
from geodet.hrefs import is_remote, redact, redact_text, suffix
from geodet.imagery.gdal_remote import as_href, gdal_options, gdal_path
from geodet.imagery.gdal_state import borrowed
from geodet.imagery.parts import files_of, split_part

__all__ = ["DAMAGED_FIX", "NotRasterError", "as_href", "block_extent", "guard", "open_dataset", "open_raster"]

SELF_CONTAINED_DRIVERS = ["GTiff", "JP2OpenJPEG", "JPEG", "PNG"]
"""Formats whose pixels are in the file itself. Others, such as VRT, can name any file or URL."""
DAMAGED_FIX = "Copy or download it again"


class NotRasterError(InputError):
    """None of GDAL's raster drivers knows the file."""


class _Options(DummySession):
    """rasterio takes keys only from a session."""

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__()
        self._options = options

    def get_credential_options(self) -> dict[str, Any]:
        return self._options


@contextmanager
def open_raster(href: str, untrusted: bool = False) -> Iterator[DatasetReader]:
    """Open a raster for this thread alone. Failures to open or read raise `InputError`.

    An `untrusted` file cannot lead GDAL to another: it must be self-contained, and its sidecars are ignored.
    """
    with guard(href, untrusted), open_dataset(href, untrusted) as dataset:
        yield dataset


@contextmanager
def guard(href: str, untrusted: bool, sidecars: bool = True) -> Iterator[None]:
    """The settings under which a raster is opened and read, and the translation of GDAL's errors."""
    file = files_of(href)[0]
    options = gdal_options(file, untrusted, sidecars)
    options["GDAL_PNG_WHOLE_IMAGE_OPTIM"] = False  # Which lets a truncated PNG pass.
    with stalls.watching(file) if is_remote(file) else nullcontext():
        try:
            with borrowed(), rasterio.Env(session=_Options(options)):
                yield
        except UnicodeError:
            where = redact(href).encode(errors="replace").decode()
            raise InputError(where, "has a path or tags that are not UTF-8", "Rename it, or save it again") from None
        except (RasterioError, CPLE_BaseError, OSError) as error:
            raise _explain(href, error, untrusted) from None


def open_dataset(href: str, untrusted: bool, overview: int | None = None) -> DatasetReader:
    """Open a raster or one of its overviews, inside `guard`."""
    files = files_of(href)
    if untrusted:
        for file in files:
            _check_self_contained(file)
    level = {} if overview is None else {"overview_level": overview}
    if len(files) > 1:
        return DatasetReader(_colour_vrt(files, untrusted), ["VRT"], **level)
    drivers = SELF_CONTAINED_DRIVERS if untrusted else None
    file, part = split_part(href)
    if part:
        name = _part_name(file, part, drivers)
        if untrusted:
            _check_own_overviews(name, href)
        return DatasetReader(name, drivers, **level)
    if suffix(file) == ".mbtiles" and not untrusted and _overstates_bounds(file):
        return DatasetReader(gdal_path(file), USE_BOUNDS="NO", **level)
    return DatasetReader(gdal_path(file), drivers, **level)


def part_names(dataset: DatasetReader) -> dict[str, str]:
    """GDAL's name for each page or table of a file that has several, by the part that an href gives for it."""
    listed = dataset.tags(ns="SUBDATASETS")
    count = sum(key.endswith("_NAME") for key in listed)
    names = [listed[f"SUBDATASET_{number}_NAME"] for number in range(1, count + 1)]
    if dataset.driver == "GPKG":
        return {name.rpartition(":")[2]: name for name in names}
    return {str(number): name for number, name in enumerate(names, 1)}


def block_extent(dataset: DatasetReader, column: int, row: int, overview: int | None = None) -> tuple[int, int]:
    """The first byte of a TIFF's block and the byte after it; zeros if the block is not stored."""
    start = int(dataset.get_tag_item(f"BLOCK_OFFSET_{column}_{row}", "TIFF", dataset.count, overview) or 0)
    size = int(dataset.get_tag_item(f"BLOCK_SIZE_{column}_{row}", "TIFF", dataset.count, overview) or 0)
    return start, start + size


def _part_name(file: str, part: str, drivers: list[str] | None) -> str:
    with DatasetReader(gdal_path(file), drivers) as whole:
        names = part_names(whole)
    if part not in names:
        fix = f"Choose one of {', '.join(names)}" if names else "Name the file alone"
        raise InputError(redact(file), f"has no page or table `{part}`", fix)
    return names[part]


def _overstates_bounds(mbtiles: str) -> bool:
    """Many programs write the whole world for its bounds, whatever tiles it has."""
    with DatasetReader(gdal_path(mbtiles)) as stated, DatasetReader(gdal_path(mbtiles), USE_BOUNDS="NO") as stored:
        return stated.width > stored.width or stated.height > stored.height


def _colour_vrt(files: list[str], untrusted: bool) -> str:
    """A picture whose red, green and blue are the first bands of three files."""
    vrt = ElementTree.Element("VRTDataset")
    grids = set()
    for number, (file, colour) in enumerate(zip(files, ("Red", "Green", "Blue"), strict=False), 1):
        # A VRT opens its sources with any driver, and only these two formats cannot pass for another.
        with DatasetReader(gdal_path(file), ["GTiff", "JP2OpenJPEG"] if untrusted else None) as raster:
            grids.add((raster.width, raster.height, raster.crs.to_wkt() if raster.crs else "", raster.transform))
            data_type = typename_fwd[dtype_rev[raster.dtypes[0]]]
            band = ElementTree.SubElement(vrt, "VRTRasterBand", dataType=data_type, band=str(number))
            ElementTree.SubElement(band, "ColorInterp").text = colour
            if raster.nodata is not None:
                ElementTree.SubElement(band, "NoDataValue").text = repr(raster.nodata)
        source = ElementTree.SubElement(band, "SimpleSource")
        ElementTree.SubElement(source, "SourceFilename").text = gdal_path(file)
        ElementTree.SubElement(source, "SourceBand").text = "1"
    if len(grids) > 1:
        cause = "is not on the same grid as the files of its other colour bands"
        raise InputError(redact(files[0]), cause, "Join them with `gdalbuildvrt -separate`")
    width, height, crs, transform = grids.pop()
    vrt.attrib = {"rasterXSize": str(width), "rasterYSize": str(height)}
    ElementTree.SubElement(vrt, "SRS").text = crs
    ElementTree.SubElement(vrt, "GeoTransform").text = ", ".join(map(repr, transform.to_gdal()))
    return ElementTree.tostring(vrt, "unicode")


def _check_self_contained(file: str) -> None:
    if not is_remote(file) and not Path(file).is_file():  # GDAL's own /vsi paths are not files.
        raise InputError(file, "does not exist", "Check the path")
    _check_own_overviews(gdal_path(file), file)


def _check_own_overviews(gdal_name: str, href: str) -> None:
    with DatasetReader(gdal_name, SELF_CONTAINED_DRIVERS) as dataset:
        if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
            raise InputError(redact(href), "names another file for its overviews", "Save it as a plain GeoTIFF")


def _explain(href: str, error: BaseException, untrusted: bool) -> InputError:
    while error.__cause__:
        error = error.__cause__
    detail = str(error)
    if "not recognized as" not in detail:
        fix = network.FIX if is_remote(href) else DAMAGED_FIX
        return InputError(redact(href), f"cannot be read ({_without_credentials(detail, href)})", fix)
    if untrusted:
        cause = "is not a self-contained image"
        return NotRasterError(redact(href), cause, "Give a GeoTIFF or JPEG 2000 file")
    return NotRasterError(redact(href), "is not a raster image", "Give a GeoTIFF, JPEG 2000 or VRT file")


def _without_credentials(detail: str, href: str) -> str:
    """GDAL also quotes the end of an address alone, which may begin anywhere in a query that holds a `/`."""
    for file in filter(is_remote, files_of(href)):
        query = gdal_path(file).partition("?")[2]
        if query:
            detail = detail.replace(f"?{query}", "").replace(query.rpartition("/")[2] or query, "")
    return redact_text(detail).rstrip(". ")
