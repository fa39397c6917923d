"""The buildings that a report draws: where all of them are, and a way to the outlines of a few."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from geopandas import GeoDataFrame

from geodet.boxes import Integers
from geodet.lonlat import Shapes
from geodet.publish.layer import Layer, attributes, geometries


@dataclass(frozen=True)
class Placed:
    table: pd.DataFrame
    """`class`, `score`, `area_m2`, `lon` and `lat`; `reviewed`; and `district`, which close-ups are spread over."""
    rows: Callable[[Integers], GeoDataFrame]
    """The whole features at some rising positions."""

    @classmethod
    def of_run(cls, buildings: Layer) -> Self:
        columns = ["class", "score", "area_m2", "scene"]
        schema = pa.schema([buildings.schema.field(name) for name in columns])
        table = pa.Table.from_batches(buildings.batches(columns), schema).to_pandas(strings_to_categorical=True)
        middles = [piece[["lon", "lat"]].to_numpy() for piece in buildings.centres()]
        lon, lat = np.concatenate([np.empty((0, 2)), *middles]).T
        table = table.assign(lon=lon, lat=lat, reviewed=False).rename(columns={"scene": "district"})
        return cls(table, partial(_rows, buildings))

    def outlines(self, positions: Integers) -> Shapes:
        return self.rows(positions).geometry.to_numpy()


def _rows(buildings: Layer, positions: Integers) -> GeoDataFrame:
    columns = ["building_id", "scene", "datetime", "geometry"]
    taken = []
    first = 0
    for batch in buildings.batches(columns):
        start, stop = np.searchsorted(positions, [first, first + len(batch)])
        taken.append(batch.take(positions[start:stop] - first))
        first += len(batch)
    rows = pa.Table.from_batches(taken, pa.schema([buildings.schema.field(name) for name in columns]))
    return GeoDataFrame(attributes(rows), geometry=geometries(rows))
