"""Finds and decodes the column of shapes in a plain table, which holds them as WKT, WKB or GeoJSON."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow
import shapely
from geopandas import GeoDataFrame

from geodet.lonlat import Shapes
from geodet.vectors.layer import fits_degrees
from geodet.vectors.window import LONLAT

_NAMES = ("geometry", "geom", "the_geom", "wkt", "wkb", "wkb_geometry", "geometry_wkt", "geojson", ".geo", "shape")
_POLYGON_TEXT = re.compile(r"\s*(MULTI)?POLYGON\b", re.IGNORECASE)


def shapes_column(names: Sequence[str], first_row: Sequence[object] = ()) -> str | None:
    """The column whose first value is a polygon, or else the one with a usual name."""
    usual = [name for wanted in _NAMES for name in names if name.strip().lower() == wanted]
    drawn = [name for name, value in zip(names, first_row, strict=False) if _POLYGON_TEXT.match(str(value))]
    both = [name for name in usual if name in drawn]
    return next(iter(both + drawn + usual), None)


def decode(column: pyarrow.Array | pyarrow.ChunkedArray) -> Shapes:
    """A value that cannot be decoded raises. An empty one is None."""
    values = np.array(column.to_numpy(zero_copy_only=False), object)
    first = next((value for value in values if value), None)
    if not isinstance(first, str) or first.startswith("0"):  # Hexadecimal WKB starts with its byte order.
        return shapely.from_wkb(values, on_invalid="fix" if isinstance(first, bytes) else "raise")
    if first.lstrip().startswith("{"):
        return shapely.from_geojson(values)
    shapes = shapely.from_wkt(values, on_invalid="fix")
    shapely.from_wkt(values[shapely.is_missing(shapes)])  # "fix" closes rings, but is silent on what it cannot fix.
    return shapes


def in_degrees_if_they_fit(batch: GeoDataFrame) -> GeoDataFrame:
    """A plain table has nowhere to state a CRS."""
    if batch.crs is None and fits_degrees(batch):
        return batch.set_crs(LONLAT)
    return batch
