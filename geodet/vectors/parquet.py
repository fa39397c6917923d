"""Reads GeoParquet, and plain Parquet with WKB or WKT, fetching only the row groups that are wanted."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet
import pyproj
import shapely
from geopandas import GeoDataFrame, GeoSeries
from numpy.typing import NDArray

from geodet.boxes import Floats
from geodet.errors import InputError
from geodet.fetch.files import RemoteFile
from geodet.lonlat import Shapes
from geodet.vectors import encoded
from geodet.vectors.layer import BATCH_ROWS, Layer, as_batch, bounds_fit_degrees, explained
from geodet.vectors.window import LONLAT, Window

_EDGES = ("xmin", "ymin", "xmax", "ymax")


@dataclass(frozen=True)
class _Footer:
    """What is kept of a file's footer. Overture has hundreds of files, and each footer is some megabytes."""

    schema: pyarrow.Schema
    shapes: str
    """The main column of shapes."""
    geo_columns: dict[str, Any]
    crs: pyproj.CRS | None
    covering: str | None
    """The column that holds each row's bounds."""
    group_bounds: Floats
    """(row groups, 4), NaN where they are unknown."""


class ParquetLayer(Layer):
    def __init__(self, where: str, name: str, href: str, remote_size: int | None = None) -> None:
        super().__init__(where, name)
        self._href = href
        self._remote_size = remote_size

    @property
    def column_names(self) -> list[str]:
        return self._footer.schema.names

    def prepare(self) -> None:
        self._footer  # noqa: B018 (it is cached)

    @contextmanager
    def _open(self) -> Iterator[pyarrow.parquet.ParquetFile]:
        size = self._remote_size
        with (
            pyarrow.OSFile(self._href) if size is None else RemoteFile(self._href, size) as file,
            pyarrow.parquet.ParquetFile(file, pre_buffer=size is not None) as parquet,
        ):
            yield parquet

    @cached_property
    def _footer(self) -> _Footer:
        with explained(self.where), self._open() as parquet:
            schema = parquet.schema_arrow
            geo = json.loads((parquet.metadata.metadata or {}).get(b"geo", "{}"))
            shapes = geo.get("primary_column") or encoded.shapes_column(schema.names)
            if shapes is None or shapes not in schema.names:
                raise InputError(self.where, "has no column of shapes", "Give it one called `geometry`, as WKB or WKT")
            described = geo.get("columns", {}).get(shapes)
            covering = _covering(schema, described or {})
            bounds = _group_bounds(parquet.metadata, covering, described or {})
            return _Footer(schema, shapes, geo.get("columns", {}), _crs(described), covering, bounds)

    def _read(self, window: Window | None, columns: Collection[str] | None) -> Iterator[GeoDataFrame]:
        footer = self._footer
        names = [name for name in footer.schema.names if _is_wanted(name, footer, columns)]
        yield self._as_batch(footer.schema.empty_table().select(names), np.arange(0))
        groups = np.flatnonzero(self._may_meet(window, footer.group_bounds))
        if not len(groups):
            return
        with self._open() as parquet:
            sizes = [parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)]
            first_rows = np.cumsum([0, *sizes])
            for group in groups.tolist():
                wanted = self._wanted_rows(parquet, group, window)
                if not wanted.any():
                    continue
                start = 0
                for batch in parquet.iter_batches(BATCH_ROWS, [group], names, use_threads=False):
                    rows = np.flatnonzero(wanted[start : start + len(batch)])
                    if len(rows):
                        yield self._as_batch(pyarrow.table(batch.take(rows)), first_rows[group] + start + rows)
                    start += len(batch)

    def _may_meet(self, window: Window | None, boxes: Floats) -> NDArray[np.bool_]:
        crs = self._footer.crs
        if crs is None and bounds_fit_degrees(boxes):
            crs = pyproj.CRS(LONLAT)
        if window is None or crs is None:
            return np.ones(len(boxes), bool)
        return window.may_meet(boxes, crs)

    def _wanted_rows(
        self, parquet: pyarrow.parquet.ParquetFile, group: int, window: Window | None
    ) -> NDArray[np.bool_]:
        covering = self._footer.covering
        if window is None or covering is None:
            return np.ones(parquet.metadata.row_group(group).num_rows, bool)
        edges = parquet.read_row_group(group, [covering], use_threads=False).flatten()
        boxes = np.column_stack([edges[f"{covering}.{edge}"].to_numpy() for edge in _EDGES])
        return self._may_meet(window, boxes.astype(float))

    def _as_batch(self, table: pyarrow.Table, rows: NDArray[np.int64]) -> GeoDataFrame:
        footer = self._footer
        shapes = self._decode(table, footer.shapes)
        attributes = table.drop_columns(footer.shapes)
        for name in footer.geo_columns.keys() & attributes.column_names:  # Further shapes are kept as text.
            text = pyarrow.array(shapely.to_wkt(self._decode(table, name), rounding_precision=-1), pyarrow.string())
            attributes = attributes.set_column(attributes.column_names.index(name), name, text)
        for index in (footer.schema.pandas_metadata or {}).get("index_columns", []):
            # pandas stores evenly spaced ids as their start and step, and not as a column.
            if isinstance(index, dict) and index["name"]:
                attributes = attributes.append_column(index["name"], [index["start"] + index["step"] * rows])
        return encoded.in_degrees_if_they_fit(as_batch(self.where, attributes, shapes, footer.crs, rows))

    def _decode(self, table: pyarrow.Table, name: str) -> Shapes:
        encoding = self._footer.geo_columns.get(name, {}).get("encoding", "WKB").lower()
        if encoding in {"wkb", "wkt"} or not len(table):
            return encoded.decode(table[name])
        field = table.field(name).with_metadata({"ARROW:extension:name": f"geoarrow.{encoding}"})
        native = pyarrow.table([table[name]], pyarrow.schema([field]))
        return GeoSeries(GeoDataFrame.from_arrow(native).geometry).to_numpy()


def _is_wanted(name: str, footer: _Footer, columns: Collection[str] | None) -> bool:
    if name == footer.shapes:
        return True
    if name == footer.covering or name.startswith("__index_level_"):
        return False
    return columns is None or name in columns


def _crs(described: dict[str, Any] | None) -> pyproj.CRS | None:
    """GeoParquet takes a CRS that is absent for longitude and latitude, and one that is null for unknown."""
    stated = None if described is None else described.get("crs", LONLAT)
    return pyproj.CRS(stated) if stated else None


def _covering(schema: pyarrow.Schema, described: dict[str, Any]) -> str | None:
    name = described.get("covering", {}).get("bbox", {}).get("xmin", ["bbox"])[0]
    if name not in schema.names or not pyarrow.types.is_struct(schema.field(name).type):
        return None
    return name if set(_EDGES) <= {field.name for field in schema.field(name).type} else None


def _group_bounds(metadata: pyarrow.parquet.FileMetaData, covering: str | None, described: dict[str, Any]) -> Floats:
    """From the statistics of the covering column, or else the bounds of the whole file."""
    bounds = np.full((metadata.num_row_groups, 4), np.nan)
    if whole := described.get("bbox"):
        upper = len(whole) // 2  # It may have a height.
        bounds[:] = np.array([*whole[:2], *whole[upper : upper + 2]], float)
    if covering is None:
        return bounds
    paths = [metadata.schema.column(number).path for number in range(metadata.num_columns)]
    for side, edge in enumerate(_EDGES):
        column = paths.index(f"{covering}.{edge}")
        for group in range(metadata.num_row_groups):
            statistics = metadata.row_group(group).column(column).statistics
            if statistics and statistics.has_min_max:
                bounds[group, side] = statistics.min if edge.endswith("min") else statistics.max
    return bounds
