"""Reads a source whole: areas of interest, zones, and shapes of any kind."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.errors import InputError
from geodet.vectors.choice import ANY_SHAPES, AREA, ZONES, Purpose, choose
from geodet.vectors.columns import flattened
from geodet.vectors.layer import Layer
from geodet.vectors.shapes import as_lonlat, in_lonlat, is_blank, is_polygon, repaired
from geodet.vectors.source import VectorSource
from geodet.vectors.window import LONLAT

__all__ = ["LONLAT", "check_name", "read_area", "read_table", "read_vector", "read_zones"]

EDGE_STEPS = 64
"""An area's straight edges bend in another CRS, so they are cut into this many steps first."""


def read_vector(source: VectorSource) -> GeoDataFrame:
    """Shapes of any kind, valid and flat, in their own CRS."""
    table = read_table(source, ANY_SHAPES)
    return table[~is_blank(table.geometry.to_numpy())].reset_index(drop=True)


def read_zones(source: VectorSource) -> GeoDataFrame:
    """In longitude and latitude, with their own columns. A zone with no shape keeps its row."""
    zones = as_lonlat(read_table(source, ZONES), source)
    shapes = zones.geometry.to_numpy()
    if not is_polygon(shapes).any():
        raise no_polygons(source)
    return flattened(zones[is_polygon(shapes) | is_blank(shapes)].reset_index(drop=True))


def read_area(source: VectorSource) -> shapely.Geometry:
    """The union of a source's polygons in longitude and latitude."""
    shapes = read_table(source, AREA).geometry.explode().explode()  # A collection may hold multipolygons.
    polygons = shapes[is_polygon(shapes.to_numpy())]
    if polygons.empty:
        raise InputError(source, "holds no polygons", "Draw the area as a polygon, or buffer its points or lines")
    if not polygons.crs.is_geographic:
        polygons = polygons.segmentize(polygons.length.max() / EDGE_STEPS)
    return shapely.union_all(shapely.make_valid([_unwrap(polygon) for polygon in in_lonlat(polygons, source)]))


def read_table(source: VectorSource, purpose: Purpose) -> GeoDataFrame:
    """Every row of the layer that fits, in the file's order and CRS, with valid, flat shapes."""
    choice = choose(source, purpose)
    parts = [joined(layer, (repaired(batch, layer.where) for batch in layer.batches())) for layer in choice.layers]
    filled = [part for part in parts if part is not None and not is_blank(part.geometry.to_numpy()).all()]
    if not filled:
        raise no_shapes(source)
    return concatenated([part.to_crs(filled[0].crs) for part in filled]).reset_index(drop=True)


def joined(layer: Layer, batches: Iterable[GeoDataFrame]) -> GeoDataFrame | None:
    """A layer's batches as one table, in the file's order. None if it gave none."""
    batches = list(batches)
    return layer.finish(concatenated(batches).sort_index(kind="stable")) if batches else None


def concatenated(tables: Sequence[GeoDataFrame]) -> GeoDataFrame:
    """Empty tables are left out, since they could change a column's type."""
    return pd.concat([table for table in tables if len(table)] or tables[:1])


def no_shapes(source: VectorSource) -> InputError:
    return InputError(source, "holds no shapes that can be read", "Give at least one")


def no_polygons(source: VectorSource) -> InputError:
    return InputError(source, "holds no polygons", "Give a layer of outlines, not of points or lines")


def check_name(path: Path) -> None:
    """For a file to be written: pyogrio takes what precedes a `!` for an archive, and would write somewhere else."""
    if re.search("[!\ud800-\udfff]", str(path)):
        raise InputError(path, "has a `!` in its path, or letters that are not UTF-8", "Rename it")


def _unwrap(polygon: shapely.Geometry) -> shapely.Geometry:
    """Let a polygon that jumps from 180 to -180 degrees run on past 180 instead, unless it spans the world."""
    steps = abs(np.diff(shapely.get_coordinates(polygon.exterior)[:, 0]))
    if not ((steps > 180) & (steps < 360)).any():
        return polygon
    return shapely.transform(polygon, lambda x, y: (x % 360, y), interleaved=False)
