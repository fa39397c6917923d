"""Footprints made by code, and a short way to read them."""

import geopandas
import numpy as np
import shapely

from geodet.vectors.footprints import read_footprints
from geodet.vectors.source import VectorSource

WEST, SOUTH = 85.5, 27.6
STEP = 0.001
"""About 100 m."""
IMAGERY = shapely.box(WEST, SOUTH, WEST + 2.2 * STEP, SOUTH + STEP)
"""It shows the first three houses of a street."""


def street(count=8, west=WEST, south=SOUTH):
    """Houses of about 100 m2, from west to east."""
    left = west + STEP * np.arange(count)
    houses = shapely.box(left, south, left + 0.0001, south + 0.0001)
    return geopandas.GeoDataFrame({"lot": 10 + np.arange(count) ** 2}, geometry=houses, crs=4326)


def wards(*names):
    left = WEST + 0.01 * np.arange(len(names)) - STEP
    shapes = shapely.box(left, SOUTH - STEP, left + 0.01, SOUTH + 0.01)
    return geopandas.GeoDataFrame({"name": names}, geometry=shapes, crs=4326)


def write(table, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        table.to_parquet(path, **options)
    elif path.name.endswith((".csv", ".csv.gz")):
        table.to_wkt(rounding_precision=-1).to_csv(path, index=False, **options)
    else:
        table.to_file(path, **options)
    return path


def footprints(source, near=IMAGERY):
    return read_footprints(VectorSource.of(source), near)


def lots(source, near=IMAGERY):
    return footprints(source, near).table["lot"].tolist()


ON_THE_IMAGERY = [10, 11, 14]
"""The lots of `street`."""
