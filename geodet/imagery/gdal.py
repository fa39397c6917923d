"""The one place where rasters are opened, so that GDAL's settings and errors are the same everywhere."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.env import set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.session import DummySession

from geodet.errors import InputError
from geodet.imagery import remote
from geodet.imagery.hrefs import RASTER_SUFFIXES, SIDECAR_SUFFIXES, is_remote, redact, suffix

SELF_CONTAINED_DRIVERS = ["GTiff", "JP2OpenJPEG", "JPEG", "PNG"]
"""Formats whose pixels are in the file itself. Others, such as VRT, can name any file or URL."""
CACHE_BYTES = 32 << 20
"""Reads follow the blocks, so little is needed twice. GDAL's default is 5% of the machine's memory in every process."""
DAMAGED_FIX = "Copy or download it again"

if "GDAL_CACHEMAX" not in os.environ:
    set_gdal_config("GDAL_CACHEMAX", CACHE_BYTES)
# Such a file gets geodet's own message.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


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
    options = remote.gdal_options() | {"GDAL_PNG_WHOLE_IMAGE_OPTIM": False}  # Which lets a truncated PNG pass.
    if untrusted or not sidecars:
        options["GDAL_DISABLE_READDIR_ON_OPEN"] = "EMPTY_DIR"
    elif is_remote(href):
        # Ask for the sidecars that matter, rather than list a whole bucket or try all fifty that GDAL knows.
        options["GDAL_DISABLE_READDIR_ON_OPEN"] = "TRUE"
        options["CPL_VSIL_CURL_ALLOWED_EXTENSIONS"] = ",".join(
            {suffix(href), "{noext}", *RASTER_SUFFIXES, *SIDECAR_SUFFIXES}
        )
    try:
        with rasterio.Env(session=DummySession(), **options):
            yield
    except UnicodeError:
        where = redact(href).encode(errors="replace").decode()
        raise InputError(where, "has a path or tags that are not UTF-8", "Rename it, or save it again") from None
    except (RasterioError, CPLE_BaseError, OSError) as error:
        raise _explain(href, error, untrusted) from None


def open_dataset(href: str, untrusted: bool, overview: int | None = None) -> DatasetReader:
    """Open a raster or one of its overviews, inside `guard`."""
    if untrusted:
        _check_self_contained(href)
    level = {} if overview is None else {"overview_level": overview}
    return DatasetReader(_gdal_path(href), SELF_CONTAINED_DRIVERS if untrusted else None, **level)


def block_extent(dataset: DatasetReader, column: int, row: int, overview: int | None = None) -> tuple[int, int]:
    """The first byte of a TIFF's block and the byte after it; zeros if the block is not stored."""
    keys = f"BLOCK_OFFSET_{column}_{row}", f"BLOCK_SIZE_{column}_{row}"
    start, size = (int(dataset.get_tag_item(key, "TIFF", dataset.count, overview) or 0) for key in keys)
    return start, start + size


def as_href(gdal_path: str) -> str:
    """A file that GDAL names, as geodet would name it."""
    href = gdal_path.removeprefix("/vsicurl/").replace("/vsis3/", "s3://")
    return href if is_remote(href) else os.path.normpath(href)


def _gdal_path(href: str) -> str:
    if href.startswith("s3://"):
        return href.replace("s3://", "/vsis3/", 1)
    return f"/vsicurl/{href.replace(' ', '%20')}" if is_remote(href) else str(Path(href).absolute())


def _check_self_contained(href: str) -> None:
    if not is_remote(href) and not Path(href).is_file():  # GDAL's own /vsi paths are not files.
        raise InputError(href, "does not exist", "Check the path")
    with DatasetReader(_gdal_path(href), SELF_CONTAINED_DRIVERS) as dataset:
        if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
            raise InputError(redact(href), "names another file for its overviews", "Save it as a plain GeoTIFF")


def _explain(href: str, error: BaseException, untrusted: bool) -> InputError:
    while error.__cause__:
        error = error.__cause__
    detail = str(error)
    if "not recognized as" not in detail:
        detail = re.sub(r"\?\S*=\S*", "", redact(detail)).rstrip(". ")  # GDAL keeps the query in a bare file name too.
        return InputError(redact(href), f"cannot be read ({detail})", remote.FIX if is_remote(href) else DAMAGED_FIX)
    if untrusted:
        cause = "is not a self-contained image (a VRT is not accepted here)"
        return InputError(redact(href), cause, "Give a GeoTIFF or JPEG 2000 file")
    return InputError(redact(href), "is not a raster image", "Give a GeoTIFF, JPEG 2000 or VRT file")
