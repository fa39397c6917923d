"""Reads a GeoDataFrame that a Python caller holds, leaving it unchanged."""

from collections.abc import Collection, Iterator

import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.errors import InputError
from geodet.vectors.layer import BATCH_ROWS, Layer, distinct_names
from geodet.vectors.window import Window


class MemoryLayer(Layer):
    def __init__(self, where: str, table: GeoDataFrame) -> None:
        super().__init__(where, where)
        if table.active_geometry_name not in table:
            raise InputError(where, "has no geometry column", "Name one with set_geometry()")
        if table.crs is None:
            raise InputError(where, "has no CRS", "Give it one with set_crs()")
        self._table = table

    def _read(self, window: Window | None, columns: Collection[str] | None) -> Iterator[GeoDataFrame]:
        table = self._table
        attributes = pd.DataFrame(table.drop(columns=table.active_geometry_name))
        named_levels = [name for name in table.index.names if name is not None and name not in attributes]
        if named_levels:
            attributes = attributes.reset_index(named_levels)
        attributes = attributes.reset_index(drop=True)
        attributes.columns = distinct_names([str(name) for name in attributes.columns])
        for name in attributes.select_dtypes("geometry"):  # Further shapes are kept as text.
            attributes[name] = shapely.to_wkt(attributes[name].to_numpy(), rounding_precision=-1)
        features = GeoDataFrame(attributes, geometry=table.geometry.to_numpy(), crs=table.crs)
        for start in range(0, len(features), BATCH_ROWS):
            yield features.iloc[start : start + BATCH_ROWS]
