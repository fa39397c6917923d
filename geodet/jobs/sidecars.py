"""Reads a scene's world file, .prj and .aux.xml, and writes what they say into a copy of the scene.

GDAL never sees these files, since it would follow the names of other files that they can hold.
"""

import math
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.crs import CRS
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader, DatasetWriter

from geodet.errors import InputError
from geodet.imagery.check import DATE_TAGS
from geodet.imagery.gdal import guard, open_raster
from geodet.jobs import uploads
from geodet.jobs.settings import JobSettings

WORLD_FILES = (".tfw", ".tifw", ".tiffw", ".wld", ".j2w", ".jp2w", ".jgw", ".jpgw", ".jpegw", ".pgw", ".pngw")
PRJ = ".prj"
AUX = ".aux.xml"
SUFFIXES = (*WORLD_FILES, PRJ, AUX)
MAX_BYTES = 10_000_000  # Room for the histograms that a GIS stores.
_NAMES_A_FILE = re.compile(r"PARAMETERFILE|\b(init|file)\s*=|grids\s*=\s*(?!@null[\s\"])", re.IGNORECASE)


@dataclass
class Told:
    """What the sidecars add to a scene. Bands are numbered from 1."""

    transform: Affine | None = None
    crs: CRS | None = None
    nodata: float | None = None
    descriptions: dict[int, str] = field(default_factory=dict)
    colours: dict[int, ColorInterp] = field(default_factory=dict)
    dates: dict[str, str] = field(default_factory=dict)


def belongs_to(sidecar: str, scene: str) -> bool:
    """By their names: `a.tfw` and `a.tif.aux.xml` belong to `a.tif`."""
    stems = (scene.lower(), scene.lower().rpartition(".")[0])
    return any(sidecar.lower() == stem + suffix for stem in stems for suffix in SUFFIXES)


def read_sidecars(scene: DatasetReader, sidecars: Sequence[Path]) -> tuple[Told, list[InputError]]:
    """What they tell, and the errors of those that cannot be read.

    In GDAL's order: the .aux.xml outranks the file's own tags, and those outrank a world file and a .prj.
    """
    told = Told()
    errors = []
    for path in sorted(sidecars, key=lambda path: not path.name.lower().endswith(AUX)):
        name = path.name.lower()
        try:
            if name.endswith(AUX):
                told = _read_aux(path, scene.count)
            elif name.endswith(PRJ) and not (scene.crs or told.crs):
                told.crs = _crs(_text(path))
            elif name.endswith(WORLD_FILES) and scene.transform.is_identity and not told.transform:
                told.transform = _world(_text(path))
        except (ValueError, ElementTree.ParseError) as error:
            errors.append(InputError(path, f"cannot be read ({str(error).rstrip('. ')})", "Export it again"))
    return told, errors


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError("it is far too large for a sidecar")
    return path.read_text("utf-8-sig", "replace")


def _numbers(words: Sequence[str]) -> list[float]:
    try:
        numbers = [float(word.replace(",", ".")) for word in words]  # As GDAL, which takes a decimal comma.
    except ValueError:
        numbers = []
    if len(numbers) != 6 or not all(map(math.isfinite, numbers)):
        raise ValueError("it does not give a position as six numbers")
    return numbers


def _world(text: str) -> Affine:
    """A world file places the middle of the first pixel, and a transform its corner."""
    a, d, b, e, c, f = _numbers(text.split()[:6])
    return Affine(a, b, c, d, e, f) @ Affine.translation(-0.5, -0.5)


def _crs(text: str) -> CRS:
    if _NAMES_A_FILE.search(text):
        raise ValueError("its CRS names another file")
    if code := re.fullmatch(r"\s*EPSG:(\d+)\s*", text, re.IGNORECASE):
        return CRS.from_epsg(int(code[1]))
    return CRS.from_wkt(text.strip())


def _read_aux(path: Path, bands: int) -> Told:
    root = ElementTree.fromstring(_text(path))
    told = Told()
    # ArcGIS keeps the CRS in an element of its own.
    if crs := root.findtext("SRS") or root.findtext(".//GeodataXform/SpatialReference/WKT"):
        told.crs = _crs(crs)
    if transform := root.findtext("GeoTransform"):
        told.transform = Affine.from_gdal(*_numbers(transform.split(",")))
    for entry in root.iterfind("Metadata/MDI"):
        if entry.get("key") in DATE_TAGS and entry.text:
            told.dates[entry.attrib["key"]] = entry.text
    for band in root.iterfind("PAMRasterBand"):
        number = int(band.get("band", 0))
        if not 1 <= number <= bands:
            continue
        if nodata := band.findtext("NoDataValue"):
            told.nodata = float(nodata)
        if description := band.findtext("Description"):
            told.descriptions[number] = description
        if (colour := band.findtext("ColorInterp", "").lower()) in ColorInterp.__members__:
            told.colours[number] = ColorInterp[colour]
    return told


def self_contained(scene: Path, told: Told, settings: JobSettings) -> Path:
    """A GeoTIFF among the uploads that needs no sidecar. It is the scene itself if they tell nothing."""
    if told == Told():
        return scene
    with open_raster(str(scene), untrusted=True) as dataset:
        is_tiff = dataset.driver == "GTiff"
    name = scene.name if is_tiff else f"{scene.stem}.tif"
    status = scene.stat()
    ingredients = (str(scene), status.st_size, status.st_mtime_ns, repr(told))
    return uploads.derived(name, ingredients, settings, lambda copy: _write(scene, copy, told, is_tiff))


def _write(scene: Path, copy: Path, told: Told, is_tiff: bool) -> None:
    if is_tiff:
        shutil.copyfile(scene, copy)
    else:
        with open_raster(str(scene), untrusted=True) as dataset:
            rasterio.shutil.copy(dataset, copy, driver="GTiff", tiled=True, compress="deflate", bigtiff="if_safer")
    with (
        guard(str(scene), untrusted=True),
        rasterio.open(copy, "r+", driver="GTiff", IGNORE_COG_LAYOUT_BREAK="YES") as dataset,
    ):
        _apply(told, dataset)


def _apply(told: Told, dataset: DatasetWriter) -> None:
    if told.transform:
        dataset.transform = told.transform
    if told.crs:
        dataset.crs = told.crs
    if told.nodata is not None:
        dataset.nodata = told.nodata
    if told.colours:
        dataset.colorinterp = [told.colours.get(band, own) for band, own in enumerate(dataset.colorinterp, 1)]
    for band, description in told.descriptions.items():
        dataset.set_band_description(band, description)
    dataset.update_tags(**told.dates)
