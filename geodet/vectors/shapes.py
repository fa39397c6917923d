"""Repairs shapes as they were drawn, and carries them to longitude and latitude."""

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries
from numpy.typing import NDArray

from geodet.errors import InputError
from geodet.lonlat import Shapes
from geodet.vectors.layer import CRS_FIX
from geodet.vectors.window import LONLAT, is_lonlat


def is_blank(shapes: Shapes) -> NDArray[np.bool_]:
    return shapely.is_missing(shapes) | shapely.is_empty(shapes)


def is_polygon(shapes: Shapes) -> NDArray[np.bool_]:
    return (shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)


def repaired(batch: GeoDataFrame, where: str) -> GeoDataFrame:
    """With valid, flat shapes."""
    shapes = batch.geometry.to_numpy(copy=True)
    raised = shapely.has_z(shapes) | shapely.has_m(shapes)
    shapes[raised] = shapely.force_2d(shapes[raised])
    broken = ~shapely.is_valid(shapes)
    if not np.isfinite(shapely.get_coordinates(shapes[broken])).all():
        raise InputError(where, "has a coordinate that is not a number", "Draw that shape again, or delete its row")
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    return batch.set_geometry(shapes, crs=batch.crs)


def in_lonlat(shapes: GeoSeries, where: object) -> Shapes:
    if is_lonlat(shapes.crs):
        return shapes.to_numpy()
    carried = shapes.to_crs(LONLAT).to_numpy()
    if np.isinf(shapely.bounds(carried)).any():
        raise InputError(where, "has coordinates that do not fit its CRS", CRS_FIX)
    return carried


def as_lonlat(table: GeoDataFrame, where: object) -> GeoDataFrame:
    return GeoDataFrame(table.drop(columns="geometry"), geometry=in_lonlat(table.geometry, where), crs=LONLAT)
