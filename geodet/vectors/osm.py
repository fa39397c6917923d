"""OpenStreetMap, in which buildings, boundaries, fields and car parks are all polygons that differ by their tags."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pyogrio
import pyproj
from geopandas import GeoDataFrame
from numpy.typing import NDArray

from geodet.vectors.layer import Layer
from geodet.vectors.window import LONLAT, Window

BOUNDARY_PREFIX = "admin_level_"
_ID_COLUMNS = ("osm_id", "osm_way_id", "@id", "osmid", "full_id")
_LAND_TAGS = ("landuse", "natural", "leisure", "amenity", "boundary", "place", "highway", "aeroway", "other_tags")
TAG_COLUMNS = ("building", *_ID_COLUMNS, *_LAND_TAGS)
_POLYGONS = "multipolygons"
_IS_BUILDING = "building IS NOT NULL AND building <> 'no'"
_IS_BOUNDARY = "boundary = 'administrative' AND admin_level IS NOT NULL"


class OsmLayer(Layer):
    def __init__(self, where: str, name: str, path: Path, condition: str | None) -> None:
        super().__init__(where, name)
        self._path = path
        self._condition = condition

    def _read(self, window: Window | None, columns: Collection[str] | None) -> Iterator[GeoDataFrame]:
        # Not through Arrow, where GDAL takes a truncated file for a whole one.
        bounds = window.bounds_in(pyproj.CRS(LONLAT)) if window else None
        yield pyogrio.read_dataframe(self._path, _POLYGONS, where=self._condition, bbox=bounds, on_invalid="fix")


def osm_layers(where: str, path: Path, with_boundaries: bool) -> list[Layer]:
    """An extract's buildings, and each level of its boundaries. Finding the levels means reading it all."""
    every_polygon = OsmLayer(where, _POLYGONS, path, None)
    every_polygon.by_name_only = True
    layers: list[Layer] = [OsmLayer(where, "buildings", path, _IS_BUILDING), every_polygon]
    if with_boundaries:
        levels = pyogrio.read_dataframe(path, _POLYGONS, where=_IS_BOUNDARY, read_geometry=False)["admin_level"]
        for level in sorted({level for level in levels if re.fullmatch(r"\d+", level)}, key=int):
            condition = f"{_IS_BOUNDARY} AND admin_level = '{level}'"
            layers.append(OsmLayer(where, f"{BOUNDARY_PREFIX}{level}", path, condition))
    return layers


def is_tagged_as_land(table: GeoDataFrame) -> NDArray[np.bool_]:
    """In an extract that was saved in another format, the rows whose tags say that they are no building."""
    is_from_osm = "building" in table and any(name in table for name in _ID_COLUMNS)
    if not is_from_osm:
        return np.zeros(len(table), bool)
    building = table["building"].astype("string").fillna("")
    has_other_tag = table.filter(_LAND_TAGS).astype("string").fillna("").ne("").any(axis=1)
    is_land = (building == "no") | ((building == "") & has_other_tag)
    return is_land.to_numpy(bool)
