"""Holds a run's footprints in little memory, and gives those of one scene as buildings."""

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from geopandas import GeoDataFrame

from geodet.boxes import Integers
from geodet.grade.buildings import FOOTPRINTS, Buildings, cut_at_180, from_outlines
from geodet.grade.known import beside
from geodet.lonlat import Shapes

_PIECE = 50_000


class Footprints:
    """A million shapes take half a gigabyte, and their WKB a fifth of that."""

    def __init__(self, table: GeoDataFrame) -> None:
        """`table` is in longitude and latitude, with `building_id` and the user's own columns."""
        outlines = cut_at_180(table.geometry.to_numpy())
        self.columns = pd.DataFrame(table.drop(columns="geometry")).reset_index(drop=True)
        self._ids = self.columns["building_id"].array
        self._bounds = shapely.bounds(outlines).T.copy()
        pieces = (shapely.to_wkb(outlines[start : start + _PIECE]) for start in range(0, len(outlines), _PIECE))
        chunks = [pa.array(piece, pa.large_binary()) for piece in pieces]
        self._wkb = pa.chunked_array(chunks, pa.large_binary()).combine_chunks()

    def __len__(self) -> int:
        return len(self.columns)

    def outlines(self, rows: Integers) -> Shapes:
        return shapely.from_wkb(self._wkb.take(rows).to_numpy(zero_copy_only=False))

    def near(self, footprint: shapely.Geometry) -> Buildings:
        """Those on or beside a scene, in their own order."""
        ground = beside(footprint)
        west, south, east, north = self._bounds
        close = np.zeros(len(self), bool)
        for left, bottom, right, top in shapely.bounds(shapely.get_parts(ground)):
            close |= (west <= right) & (east >= left) & (south <= top) & (north >= bottom)
        rows = np.flatnonzero(close)
        outlines = self.outlines(rows)
        shapely.prepare(ground)
        meets = shapely.intersects(ground, outlines)
        ids = self._ids.take(rows[meets]).to_numpy(object)
        return from_outlines(ids, FOOTPRINTS, outlines[meets])
