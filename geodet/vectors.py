"""Reads users' vector files: areas of interest, footprints, zones and labels."""

from pathlib import Path

import geopandas
import pandas
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from shapely.geometry.base import BaseGeometry

from geodet.errors import InputError

LONLAT = "EPSG:4326"
EDGE_STEPS = 64
"""An area's straight edges bend in another CRS, so they are cut into this many steps first."""


def read_vector(path: Path) -> geopandas.GeoDataFrame:
    """The features of every layer that have a geometry, made valid and flat, in the file's CRS."""
    if not path.exists():
        raise InputError(path, "does not exist", "Check the path")
    try:
        layers = [layer for layer in _read_layers(path) if len(layer)]
    except (DataSourceError, DataLayerError, ValueError, shapely.errors.GEOSException) as error:
        cause = f"cannot be read as a vector file ({str(error).split(';')[0].rstrip('. ')})"
        raise InputError(path, cause, "Save it as GeoJSON or a GeoPackage") from None
    if any(layer.crs is None for layer in layers):
        raise InputError(path, "has no CRS", "Save it with one (a shapefile needs its .prj file beside it)")
    if layers:
        frame = pandas.concat([layer.to_crs(layers[0].crs) for layer in layers], ignore_index=True)
        frame = frame[~(frame.geometry.isna() | frame.geometry.is_empty)].reset_index(drop=True)
    if not layers or frame.empty:
        raise InputError(path, "holds no shapes", "Give a file with at least one feature")
    west, south, east, north = frame.total_bounds
    if frame.crs.is_geographic and (max(-south, north) > 90 or max(-west, east) > 360):
        cause = "is marked as longitude and latitude, but its coordinates are out of range"
        raise InputError(path, cause, "Save it with its true CRS, or with longitude first")
    return frame.set_geometry(frame.geometry.force_2d().make_valid().rename(frame.geometry.name))


def read_area(path: Path) -> BaseGeometry:
    """The union of a file's polygons in longitude and latitude."""
    shapes = read_vector(path).geometry.explode()
    polygons = shapes[shapes.geom_type == "Polygon"]
    if polygons.empty:
        raise InputError(path, "holds no polygons", "Draw the area as a polygon, or buffer its points or lines")
    lonlat = polygons.segmentize(polygons.length.max() / EDGE_STEPS).to_crs(LONLAT)
    return shapely.union_all(shapely.make_valid([_unwrap(polygon) for polygon in lonlat]))


def _unwrap(polygon: BaseGeometry) -> BaseGeometry:
    """Let a polygon that jumps from 180 to -180 degrees run on past 180 instead."""
    longitudes = shapely.get_coordinates(polygon.exterior)[:, 0]
    if abs(longitudes[1:] - longitudes[:-1]).max() < 180:
        return polygon
    return shapely.transform(polygon, lambda x, y: (x % 360, y), interleaved=False)


def _read_layers(path: Path) -> list[geopandas.GeoDataFrame]:
    if path.suffix.lower() in {".parquet", ".geoparquet"}:
        return [geopandas.read_parquet(path)]
    return [geopandas.read_file(path, layer=name) for name, shape in pyogrio.list_layers(path) if shape]
