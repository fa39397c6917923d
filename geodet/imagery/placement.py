"""Finds where a raster lies on the Earth, and measures its pixels in true metres."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pyproj
import shapely
from affine import Affine
from pyproj.exceptions import CRSError, ProjError
from rasterio.io import DatasetReader

from geodet.errors import InputError
from geodet.hrefs import is_remote, redact
from geodet.imagery.parts import files_of
from geodet.imagery.scene import Placement, SceneOptions

EARTH = pyproj.Geod(ellps="WGS84")
CRS_FIX = "Give the right one with --crs, such as --crs EPSG:32617"
_STEPS = np.linspace(0, 1, 8, endpoint=False)
_RING = np.concatenate([_STEPS, np.ones(8), 1 - _STEPS, np.zeros(8)])
"""Fractions of the width around a raster's edge, with points between the corners because edges bend."""


class UnreferencedError(InputError):
    """A picture with no position at all."""


def place(dataset: DatasetReader, href: str, options: SceneOptions) -> Placement:
    where = redact(href)
    transform = dataset.transform
    if transform.is_identity or transform.is_degenerate:
        if dataset.gcps[0] or dataset.rpcs:
            cause = "is not georeferenced: it has only ground control points (GCPs) or a sensor model"
            raise InputError(where, cause, "Rectify it first, for example with gdalwarp")
        fix = "Build an orthomosaic from drone photos first, or use `geodet survey` for photos taken on the ground"
        raise UnreferencedError(where, "is not georeferenced", fix)
    crs = options.crs or (dataset.crs and dataset.crs.to_wkt()) or _read_prj(href, options)
    if not crs:
        raise InputError(where, "has no CRS, so it is not georeferenced", CRS_FIX)
    try:
        return _measure(name_crs(crs), transform, dataset.width, dataset.height)
    except (CRSError, ProjError):
        if options.crs:
            cause = f"is not placed on the Earth by `{options.crs}`, which is the wrong CRS or an unknown one"
            raise InputError(where, cause, CRS_FIX) from None
        raise InputError(where, "has a CRS that does not place it on the Earth", CRS_FIX) from None


@lru_cache(maxsize=64)
def name_crs(text: str) -> str:
    """A CRS's horizontal part, as its code where it has one, so that equal CRSs have equal names."""
    crs = pyproj.CRS(text).to_2d()
    if not (crs.is_projected or crs.is_geographic):
        raise CRSError(text)
    code = crs.to_authority(min_confidence=100)
    return ":".join(code) if code else crs.to_wkt()


def crs_title(crs: str) -> str:
    """A code as it is, and WKT by its name."""
    return pyproj.CRS(crs).name if "[" in crs else crs


@lru_cache(maxsize=64)
def to_lonlat(crs: str) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)


def _read_prj(href: str, options: SceneOptions) -> str | None:
    """GDAL reads a world file but not the .prj that comes with it."""
    if is_remote(href) or options.untrusted:
        return None
    prj = Path(files_of(href)[0]).with_suffix(".prj")
    return prj.read_text(errors="replace") if prj.is_file() else None


def _measure(crs: str, transform: Affine, width: int, height: int) -> Placement:
    """Step one pixel right and one down from the centre, and see where that leads on the ellipsoid."""
    columns = np.append(width / 2 + np.array([0, 1, 0]), _RING * width)
    rows = np.append(height / 2 + np.array([0, 0, 1]), np.roll(_RING, len(_STEPS)) * height)
    x, y = np.reshape(transform[:6], (2, 3)) @ [columns, rows, np.ones_like(rows)]
    lon, lat = to_lonlat(crs).transform(x, y, errcheck=True)
    azimuth, _, metres = map(np.array, EARTH.inv(lon[[0, 0]], lat[[0, 0]], lon[1:3], lat[1:3]))
    if not (metres > 0).all() or abs(lon[0]) > 360:
        raise ProjError(crs)
    east = np.sin(np.radians(azimuth))
    south = -np.cos(np.radians(azimuth))
    transposed = bool(abs(east[0]) < abs(east[1]))
    forward = (south[0], east[1]) if transposed else (east[0], south[1])
    lon = np.unwrap(lon[3:], period=360)
    lon -= (lon.min() + 180) // 360 * 360
    return Placement(
        crs=crs,
        transform=transform,
        metres=(float(metres[0]), float(metres[1])),
        unit_area_m2=float(abs((east[0] * south[1] - east[1] * south[0]) * metres.prod() / transform.determinant)),
        flips=(bool(forward[0] < 0), bool(forward[1] < 0)),
        transposed=transposed,
        footprint=shapely.Polygon(np.column_stack([lon, lat[3:]])),
    )
