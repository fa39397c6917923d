"""A layer of features in a GeoParquet file. Every other output is made from one, piece by piece."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import shapely
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray
from pyproj import CRS

from geodet.lonlat import Shapes, conform
from geodet.vectors.read import LONLAT, WHOLE_TYPES

PIECE_ROWS = 50_000
"""Enough rows to hide the cost of each call, in some tens of megabytes."""
_CORNERS = ["xmin", "ymin", "xmax", "ymax"]


@dataclass(frozen=True)
class Layer:
    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def rows(self) -> int:
        return pq.read_metadata(self.path).num_rows

    @property
    def schema(self) -> pa.Schema:
        """The attributes, then `geometry` as WKB."""
        return pa.schema([field for field in pq.read_schema(self.path) if field.name != "bbox"])

    @property
    def geometry_types(self) -> list[str]:
        return json.loads(pq.read_metadata(self.path).metadata[b"geo"])["columns"]["geometry"]["geometry_types"]

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        with pq.ParquetFile(self.path, pre_buffer=False) as file:
            yield from file.iter_batches(PIECE_ROWS, columns=columns or self.schema.names, use_threads=False)

    def pieces(self, columns: Sequence[str] | None = None) -> Iterator[GeoDataFrame]:
        """The features in order, with all attributes or the named ones."""
        return map(_frame, self.batches(None if columns is None else [*columns, "geometry"]))

    def read(self) -> GeoDataFrame:
        return _frame(pa.Table.from_batches(self.batches(), self.schema))

    def shapes_of(self, name: str) -> Iterator[Shapes]:
        """The geometries of one class."""
        for batch in self.batches(["class", "geometry"]):
            yield geometries(batch.filter(pc.equal(batch["class"], name)))

    def centres(self) -> Iterator[pd.DataFrame]:
        """Each feature's `class`, with the `lon` and `lat` of the middle of its bounds. No geometry is decoded."""
        for batch in self.batches(["class", "bbox"]):
            west, south, east, north = (edge.to_numpy(zero_copy_only=False) for edge in batch["bbox"].flatten())
            lon = np.where(east - west > 180, east, (west + east) / 2)
            yield pd.DataFrame({"class": batch["class"].to_pandas(), "lon": lon, "lat": (south + north) / 2})

    def counts(self, classes: Sequence[str]) -> dict[str, int]:
        """How many features each of `classes` has."""
        total = dict.fromkeys(classes, 0)
        for batch in self.batches(["class"]):
            for found in batch["class"].drop_null().value_counts().to_pylist():
                total[found["values"]] = total.get(found["values"], 0) + found["counts"]
        return total


def write_layer(path: Path, pieces: Iterable[GeoDataFrame], kind: str = "Polygon") -> Layer:
    """Write lon/lat features as GeoParquet 1.1.

    There must be a first piece, which may be empty: it fixes the columns and their types.
    `kind` is the geometry type to declare if no feature has a geometry.
    """
    pieces, types = iter(pieces), set()
    first = next(pieces)
    schema = _schema(first)
    with pq.ParquetWriter(path, schema, store_schema=False) as writer:
        for piece in _gather(chain([first], pieces)):
            shapes = conform(piece.geometry.to_numpy())
            types |= set(GeometryArray(shapes).geom_type) - {None, np.nan}
            bbox = pa.StructArray.from_arrays(list(shapely.bounds(shapes).T), _CORNERS, mask=pa.array(pd.isna(shapes)))
            columns = [pa.array(piece[name], from_pandas=True) for name in schema.names[:-2]]
            writer.write_table(pa.table([*columns, shapely.to_wkb(shapes), bbox], schema.names).cast(schema))
        covering = {"bbox": {corner: ["bbox", corner] for corner in _CORNERS}}
        column = {"encoding": "WKB", "geometry_types": sorted(types or {kind}), "covering": covering}
        column["crs"] = CRS(LONLAT).to_json_dict()
        geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
        writer.add_key_value_metadata({"geo": json.dumps(geo)})
    return Layer(path)


def _schema(piece: GeoDataFrame) -> pa.Schema:
    found = pa.Schema.from_pandas(pd.DataFrame(piece.drop(columns=piece.geometry.name)), preserve_index=False)
    fields = [field.with_type(pa.string()) if pa.types.is_null(field.type) else field for field in found]
    bbox = pa.struct([(corner, pa.float64()) for corner in _CORNERS])
    return pa.schema([*fields, ("geometry", pa.binary()), ("bbox", bbox)])


def _gather(pieces: Iterable[GeoDataFrame]) -> Iterator[GeoDataFrame]:
    """The same rows in pieces of about PIECE_ROWS."""
    held, rows = [], 0
    for piece in pieces:
        for start in range(0, len(piece), PIECE_ROWS):
            held.append(piece.iloc[start : start + PIECE_ROWS])
            rows += len(held[-1])
            if rows >= PIECE_ROWS:
                yield pd.concat(held)
                held, rows = [], 0
    if held:
        yield pd.concat(held)


def attributes(batch: pa.RecordBatch | pa.Table) -> pd.DataFrame:
    """All but the geometry. Whole numbers stay whole beside empty values."""
    gappy = {column.type: WHOLE_TYPES.get(column.type) for column in batch.columns if column.null_count}
    return batch.drop_columns("geometry").to_pandas(types_mapper=gappy.get, use_threads=False)


def geometries(batch: pa.RecordBatch | pa.Table) -> Shapes:
    return shapely.from_wkb(batch["geometry"].to_numpy(zero_copy_only=False))


def _frame(batch: pa.RecordBatch | pa.Table) -> GeoDataFrame:
    return GeoDataFrame(attributes(batch), geometry=GeometryArray(geometries(batch), LONLAT))
