"""A layer of features in a GeoParquet file. Every other output is made from one, piece by piece."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from geopandas import GeoDataFrame
from geopandas.array import GeometryArray
from pyproj import CRS

from geodet.boxes import Floats
from geodet.lonlat import Shapes, conform, middles
from geodet.vectors.columns import WHOLE_TYPES
from geodet.vectors.read import LONLAT

PIECE_ROWS = 50_000
"""Enough rows to hide the cost of each call, in some tens of megabytes."""
_CORNERS = ["xmin", "ymin", "xmax", "ymax"]
_CRS = CRS(LONLAT)
BBOX = pa.struct([(corner, pa.float64()) for corner in _CORNERS])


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
        return _without_bbox(pq.read_schema(self.path))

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

    def empty(self) -> GeoDataFrame:
        """The columns, with no features."""
        return _frame(self.schema.empty_table())

    def centres(self) -> Iterator[pd.DataFrame]:
        """Each feature's `class` and `found_in`, with the `lon` and `lat` of the middle of its bounds."""
        for batch in self.batches(["class", "found_in", "bbox"]):
            lon, lat = middles(bounds_of(batch["bbox"])).T
            yield batch.drop_columns("bbox").to_pandas().assign(lon=lon, lat=lat)

    def counts(self, classes: Sequence[str]) -> dict[str, int]:
        """How many features each of `classes` has."""
        return dict.fromkeys(classes, 0) | self.tally("class")

    def tally(self, column: str) -> dict[str, int]:
        """How many features have each value of a column."""
        total = Counter[str]()
        for batch in self.batches([column]):
            for found in batch[column].drop_null().value_counts().to_pylist():
                total[found["values"]] += found["counts"]
        return dict(total)


@dataclass(frozen=True)
class ChangedLayer(Layer):
    """A file's features, changed or filtered as they are read."""

    called: str
    change: Callable[[pa.RecordBatch], pa.RecordBatch]
    """Is given every column, and must leave `geometry` and `bbox` last."""

    @property
    def name(self) -> str:
        return self.called

    @property
    def rows(self) -> int:
        return sum(map(len, self.batches(["class"])))

    @property
    def schema(self) -> pa.Schema:
        no_rows = pa.RecordBatch.from_pylist([], pq.read_schema(self.path))
        return _without_bbox(self.change(no_rows).schema)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        wanted = list(columns or self.schema.names)
        for stored in super().batches(pq.read_schema(self.path).names):
            if len(changed := self.change(stored)):
                yield changed.select(wanted)


class LayerWriter:
    """Writes lon/lat features as GeoParquet 1.1, as they arrive."""

    def __init__(self, path: Path, like: GeoDataFrame, kind: str = "Polygon") -> None:
        """`like` fixes the columns and their types. `kind` is the geometry type to declare if no feature has one."""
        self.layer = Layer(path)
        self._schema = _schema(like)
        self._kind = kind
        self._types: set[str] = set()
        self._held: list[GeoDataFrame] = []
        self._writer = pq.ParquetWriter(path, self._schema, store_schema=False)

    def add(self, features: GeoDataFrame) -> None:
        for start in range(0, len(features), PIECE_ROWS):
            self._held.append(features.iloc[start : start + PIECE_ROWS])
            if sum(map(len, self._held)) >= PIECE_ROWS:
                self._flush()

    def finish(self) -> Layer:
        if self._held:
            self._flush()
        self._writer.add_key_value_metadata(geo_metadata(self._types or {self._kind}))
        self.close()
        return self.layer

    def close(self) -> None:
        self._writer.close()

    def _flush(self) -> None:
        piece = pd.concat(self._held)
        self._held = []
        shapes = conform(piece.geometry.to_numpy())
        self._types |= set(GeometryArray(shapes).geom_type) - {None, np.nan}
        bbox = as_bbox(shapely.bounds(shapes))
        columns = [pa.array(piece[name], from_pandas=True) for name in self._schema.names[:-2]]
        table = pa.table([*columns, shapely.to_wkb(shapes), bbox], self._schema.names)
        self._writer.write_table(table.cast(self._schema))


def geo_metadata(geometry_types: Iterable[str]) -> dict[str, str]:
    """What makes a Parquet file with the columns `geometry` and `bbox` GeoParquet."""
    column = {
        "encoding": "WKB",
        "geometry_types": sorted(geometry_types),
        "covering": {"bbox": {corner: ["bbox", corner] for corner in _CORNERS}},
        "crs": _CRS.to_json_dict(),
    }
    return {"geo": json.dumps({"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}})}


def write_layer(path: Path, pieces: Iterable[GeoDataFrame], kind: str = "Polygon") -> Layer:
    """There must be a first piece, which may be empty: it fixes the columns and their types."""
    pieces = iter(pieces)
    first = next(pieces)
    with closing(LayerWriter(path, first, kind)) as writer:
        writer.add(first)
        for piece in pieces:
            writer.add(piece)
        return writer.finish()


def _without_bbox(schema: pa.Schema) -> pa.Schema:
    return pa.schema([field for field in schema if field.name != "bbox"])


def _schema(piece: GeoDataFrame) -> pa.Schema:
    found = pa.Schema.from_pandas(pd.DataFrame(piece.drop(columns=piece.geometry.name)), preserve_index=False)
    fields = [field.with_type(pa.string()) if pa.types.is_null(field.type) else field for field in found]
    return pa.schema([*fields, ("geometry", pa.binary()), ("bbox", BBOX)])


def attributes(batch: pa.RecordBatch | pa.Table) -> pd.DataFrame:
    """All but the geometry. Whole numbers stay whole beside empty values."""
    gappy = {column.type: WHOLE_TYPES.get(column.type) for column in batch.columns if column.null_count}
    return batch.drop_columns("geometry").to_pandas(types_mapper=gappy.get, use_threads=False)


def geometries(batch: pa.RecordBatch | pa.Table) -> Shapes:
    return shapely.from_wkb(batch["geometry"].to_numpy(zero_copy_only=False))


def bounds_of(bbox: pa.StructArray) -> Floats:
    """(n, 4), and NaN where there is no geometry."""
    return np.column_stack([edge.to_numpy(zero_copy_only=False) for edge in bbox.flatten()])


def as_bbox(bounds: Floats) -> pa.StructArray:
    return pa.StructArray.from_arrays(list(bounds.T), _CORNERS, mask=pa.array(np.isnan(bounds[:, 0])))


def _frame(batch: pa.RecordBatch | pa.Table) -> GeoDataFrame:
    return GeoDataFrame(attributes(batch), geometry=GeometryArray(geometries(batch), _CRS))
