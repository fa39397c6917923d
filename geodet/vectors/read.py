"""Reads users' vector files: areas of interest, footprints, zones and labels."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import geopandas
import numpy as np
import pandas
import pyarrow
import pyogrio
import shapely
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError

from geodet.errors import InputError
from geodet.lonlat import Shapes

LONLAT = "EPSG:4326"
CRS_FIX = "Assign its true CRS in a GIS and save it"
EDGE_STEPS = 64
"""An area's straight edges bend in another CRS, so they are cut into this many steps first."""
_MISSPELT_FEATURE = re.compile(rb'"type"\s*:\s*(?!"Feature")("\s*(?i:feature)[\s.]*")')
"""GDAL drops such a feature without a word."""
_TEXT_COORDINATE = re.compile(rb'"coordinates"\s*:[][\s\d.,eE+-]*+("[^"]*")\s*[],}]')
"""And such a feature's geometry."""
WHOLE_TYPES = {
    pyarrow.int64(): pandas.Int64Dtype(),
    pyarrow.int32(): pandas.Int32Dtype(),
    pyarrow.bool_(): pandas.BooleanDtype(),
}
"""Or else a column of ids with gaps becomes floats."""
_TO_PANDAS = {"types_mapper": WHOLE_TYPES.get}


def read_vector(path: Path, prefer: str | None = None, keep_blank: bool = False) -> geopandas.GeoDataFrame:
    """A file's features, valid and flat, in its CRS: those of the layer `prefer` if it has one, or else of all.

    Rows without a geometry are left out unless `keep_blank`.
    """
    if not os.path.exists(path):  # noqa: PTH110 (never raises)
        raise InputError(path, "does not exist, or is in a folder that you may not read", "Check the path")
    check_name(path)
    try:
        layers = [layer for layer in _read_layers(path, prefer) if len(layer)]
    except (DataSourceError, DataLayerError, OSError, ValueError, shapely.errors.GEOSException) as error:
        detail = re.split("[;\n]", str(error))[0].rstrip(". ")
        cause = f"cannot be read as a vector file ({detail})"
        raise InputError(path, cause, "Save it as GeoJSON or a GeoPackage") from None
    if all(_blank(layer.geometry.to_numpy()).all() for layer in layers):
        raise InputError(path, "holds no shapes that can be read", "Give at least one")
    for layer in layers:
        _check_crs(path, layer)
        _check_text(path, layer)
    frame = pandas.concat([layer.to_crs(layers[0].crs) for layer in layers], ignore_index=True)
    shapes = frame.geometry.to_numpy(copy=True)
    raised, broken = shapely.has_z(shapes), ~shapely.is_valid(shapes)
    shapes[raised] = shapely.force_2d(shapes[raised])
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    frame = frame.set_geometry(shapes, crs=frame.crs)
    return frame if keep_blank else frame[~_blank(shapes)].reset_index(drop=True)


def read_area(path: Path) -> shapely.Geometry:
    """The union of a file's polygons in longitude and latitude."""
    shapes = read_vector(path).geometry.explode().explode()  # A collection may hold multipolygons.
    polygons = shapes[shapes.geom_type == "Polygon"]
    if polygons.empty:
        raise InputError(path, "holds no polygons", "Draw the area as a polygon, or buffer its points or lines")
    if not polygons.crs.is_geographic:
        polygons = polygons.segmentize(polygons.length.max() / EDGE_STEPS)
    return shapely.union_all(shapely.make_valid([_unwrap(polygon) for polygon in in_lonlat(polygons, path)]))


def in_lonlat(shapes: geopandas.GeoSeries, path: Path) -> Shapes:
    """Shapes that were read from `path`, in longitude and latitude."""
    carried = shapes.to_crs(LONLAT).to_numpy()
    if np.isinf(shapely.bounds(carried)).any():
        raise InputError(path, "has coordinates that do not fit its CRS", CRS_FIX)
    return carried


def check_name(path: Path) -> None:
    """pyogrio takes what precedes a `!` for an archive, and so would read or write somewhere else."""
    if re.search("[!\ud800-\udfff]", str(path)):
        raise InputError(path, "has a `!` in its path, or letters that are not UTF-8", "Rename it")


def _unwrap(polygon: shapely.Geometry) -> shapely.Geometry:
    """Let a polygon that jumps from 180 to -180 degrees run on past 180 instead, unless it spans the world."""
    steps = abs(np.diff(shapely.get_coordinates(polygon.exterior)[:, 0]))
    if not ((steps > 180) & (steps < 360)).any():
        return polygon
    return shapely.transform(polygon, lambda x, y: (x % 360, y), interleaved=False)


def _blank(shapes: Shapes) -> NDArray[np.bool_]:
    return shapely.is_missing(shapes) | shapely.is_empty(shapes)


def _read_layers(path: Path, prefer: str | None) -> Iterator[geopandas.GeoDataFrame]:
    if path.suffix.lower() in {".parquet", ".geoparquet"}:
        yield geopandas.read_parquet(path, to_pandas_kwargs=_TO_PANDAS)
        return
    names = [name for name, geometry_type in pyogrio.list_layers(path) if geometry_type]
    for name in [prefer] if prefer in names else names:
        layer = pyogrio.read_dataframe(
            path, name, fid_as_index=True, use_arrow=True, arrow_to_pandas_kwargs=_TO_PANDAS, on_invalid="fix"
        )
        if path.suffix.lower() in {".json", ".geojson"}:
            _check_geojson(path, layer)
        key = pyogrio.read_info(path, name)["fid_column"] if path.suffix.lower() == ".gpkg" else None
        yield layer.reset_index(names=key) if key and key != "fid" else layer  # A primary key that the user named.


def _check_crs(path: Path, layer: geopandas.GeoDataFrame) -> None:
    if layer.crs is None:
        raise InputError(path, "has no CRS", "Save it with one (a shapefile needs its .prj file beside it)")
    if not layer.crs.geodetic_crs:
        raise InputError(path, "has a local CRS, which does not place it on the Earth", CRS_FIX)
    if layer.crs.is_geographic and (abs(layer.total_bounds) > (360, 90) * 2).any():
        cause = "is marked as longitude and latitude, but its coordinates are out of range"
        raise InputError(path, cause, "Save it with its true CRS, or with longitude first")


def _check_text(path: Path, layer: geopandas.GeoDataFrame) -> None:
    """Arrow takes text on trust, and would fail only when it is used."""
    try:
        pyarrow.table(pandas.DataFrame(layer.select_dtypes("string"))).validate(full=True)
    except pyarrow.ArrowInvalid:
        raise InputError(path, "holds text that is not UTF-8", "Save it with the encoding UTF-8") from None


def _check_geojson(path: Path, layer: geopandas.GeoDataFrame) -> None:
    text = path.read_bytes()
    if text.count(b'"Feature"') < text.count(b'"geometry"') and (misspelt := _MISSPELT_FEATURE.search(text)):
        raise InputError(path, f"has a feature whose type is {misspelt[1].decode()}", 'Write it as "Feature"')
    if _blank(layer.geometry.to_numpy()).any() and (quoted := _TEXT_COORDINATE.search(text)):
        cause = f"has coordinates written as text ({quoted[1][:40].decode(errors='replace')})"
        raise InputError(path, cause, "Write them as numbers, without quotes")
