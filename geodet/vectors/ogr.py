"""Reads the formats that GDAL knows: GeoPackage, shapefile, GeoJSON, FlatGeobuf, KML, file geodatabase and others."""

from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyogrio
import pyproj
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray

from geodet.errors import InputError
from geodet.lonlat import Bounds, Shapes
from geodet.vectors import whole
from geodet.vectors.layer import BATCH_ROWS, DAMAGED_FIX, Layer, as_batch, explained
from geodet.vectors.window import Window

_SEARCHABLE_DRIVERS = {"GPKG", "ESRI Shapefile", "FlatGeobuf", "OpenFileGDB"}
"""These find features by place faster than they read them all."""
_ROW_NUMBER = "OGC_FID"


class OgrLayer(Layer):
    def __init__(self, where: str, name: str, path: Path, layer: str | None, driver_prefix: str = "") -> None:
        """A `driver_prefix` such as `GeoJSONSeq:` keeps GDAL from choosing a driver by the file's content."""
        super().__init__(where, name)
        self._path = path
        self._layer = layer
        self._dataset = f"{driver_prefix}{path}"

    @cached_property
    def _info(self) -> dict[str, Any]:
        with explained(self.where):
            if self._path.suffix.lower() == ".shp":
                whole.check_shapefile(self.where, self._path)
            info = pyogrio.read_info(self._dataset, self._layer or 0)
            if info["driver"] in {"GeoJSON", "GeoJSONSeq", "ESRIJSON"}:
                whole.check_json(self.where, self._path, info["features"])
            if info["driver"] == "GeoJSONSeq":
                whole.check_lines(self.where, self._path, info["features"])
            if info["driver"] == "GML":
                whole.check_xml(self.where, self._path)
            if info["driver"] == "FlatGeobuf" and info["features"] > 0:
                whole.check_last_feature(self.where, self._dataset, info["features"])
            return info

    def _read(self, window: Window | None, columns: Collection[str] | None) -> Iterator[GeoDataFrame]:
        info = self._info
        if not info["geometry_type"]:
            raise InputError(self.where, "holds a table without shapes", "Give a layer of polygons")
        bounds = self._search_bounds(window)
        fields = None if columns is None else [name for name in info["fields"] if name in columns]
        features = 0
        with pyogrio.open_arrow(
            self._dataset,
            self._layer or 0,
            columns=fields,
            bbox=bounds,
            return_fids=True,
            batch_size=BATCH_ROWS,
            use_pyarrow=True,
        ) as (meta, reader):
            yield self._as_batch(reader.schema.empty_table(), meta)
            for batch in reader:
                features += len(batch)
                yield self._as_batch(pyarrow.table(batch), meta)
        if bounds is None and features < info["features"]:
            cause = f"is truncated or damaged: only {features:,} of its {info['features']:,} features can be read"
            raise InputError(self.where, cause, DAMAGED_FIX)

    def _search_bounds(self, window: Window | None) -> Bounds | None:
        info = self._info
        if window is None or info["driver"] not in _SEARCHABLE_DRIVERS or not info["crs"]:
            return None
        crs = pyproj.CRS(info["crs"])
        if not crs.geodetic_crs:
            return None
        extent = np.abs(info["total_bounds"] or (0, 0, 0, 0))
        if crs.is_geographic and (extent > (180, 90, 180, 90)).any():  # It runs on past 180, or is mislabelled.
            return None
        return window.bounds_in(crs)

    def _as_batch(self, table: pyarrow.Table, meta: dict[str, Any]) -> GeoDataFrame:
        """GDAL puts the row number first, then the fields, then the shapes."""
        rows = table.column(0).to_numpy()
        first_shapes = 1 + len(meta["fields"])
        first_shapes = next((n for n, field in enumerate(table.schema) if _holds_shapes(field)), first_shapes)
        shapes = self._decode(table.column(first_shapes), rows)
        has_named_key = self._info["driver"] == "GPKG" and table.column_names[0] not in {"fid", _ROW_NUMBER}
        attributes = table.select(range(0 if has_named_key else 1, first_shapes))
        attributes = pyarrow.table([_plain(column) for column in attributes.columns], attributes.column_names)
        return as_batch(self.where, attributes, shapes, meta["crs"], rows)

    def _decode(self, column: pyarrow.ChunkedArray, rows: NDArray[np.int64]) -> Shapes:
        try:
            return shapely.from_wkb(_plain(column).to_numpy(), on_invalid="fix")
        except NotImplementedError:  # Arcs, as ArcGIS draws. GDAL's slower reader turns them into short lines.
            _, _, straightened, _ = pyogrio.raw.read(self._dataset, self._layer or 0, columns=[], fids=rows)
            return shapely.from_wkb(straightened, on_invalid="fix")


def layer_names(path: Path) -> list[str]:
    """Of the layers that have shapes."""
    return [name for name, geometry_type in pyogrio.list_layers(path) if geometry_type]


def _holds_shapes(field: pyarrow.Field) -> bool:
    extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return getattr(field.type, "extension_name", extension) in {"geoarrow.wkb", "ogc.wkb"}


def _plain(column: pyarrow.ChunkedArray) -> pyarrow.ChunkedArray:
    """Without an extension type, such as JSON."""
    if isinstance(column.type, pyarrow.BaseExtensionType):
        return column.cast(column.type.storage_type)
    return column
