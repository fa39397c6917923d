"""Copies a layer to GeoJSON, GeoPackage, CSV or KML, piece by piece."""

import csv
import tempfile
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
import shapely
from geopandas import GeoDataFrame

from geodet.publish.layer import Layer, attributes, geometries, write_layer
from geodet.publish.record import utc_text
from geodet.publish.style import colours, render
from geodet.vectors.read import LONLAT

MEDIA_TYPES = {
    ".geojson": "application/geo+json",
    ".gpkg": "application/geopackage+sqlite3",
    ".parquet": "application/vnd.apache.parquet",
    ".csv": "text/csv",
    ".kml": "application/vnd.google-earth.kml+xml",
    ".html": "text/html",
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".mp4": "video/mp4",
}
GPKG_COLUMNS = {"FID": "gpkg_fid", "GEOMETRY_NAME": "geometry"}
"""Not GDAL's `fid` and `geom`, which users' own attributes are often called."""
_FORMULA = r"^([=+\-@\t\r])"
"""How a cell starts that a spreadsheet would run."""


def write_features(path: Path, pieces: Iterable[GeoDataFrame], classes: Sequence[str] = ()) -> None:
    """Write features, as `write_layer` takes them, in the format of the path's suffix."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        export(write_layer(Path(scratch, f"{path.stem}.parquet"), pieces), path, classes)


def export(layer: Layer, path: Path, classes: Sequence[str] = ()) -> None:
    """Copy a layer to the format of the path's suffix, coloured by `classes`. A GeoPackage keeps its other layers."""
    writer = {".geojson": _geojson, ".gpkg": _geopackage, ".csv": _csv, ".kml": _kml}[path.suffix]
    writer(layer, path, colours(classes))


def _geojson(layer: Layer, path: Path, _: dict[str, str]) -> None:
    # Joining pandas' and GEOS's JSON is several times as fast as GDAL's driver.
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        for number, batch in enumerate(layer.batches()):
            table = attributes(batch)
            for name in table.select_dtypes("datetimetz"):  # Times repeat, and are slow to format one by one.
                table[name] = table[name].astype("category").map(utc_text, na_action="ignore")
            rows = table.to_json(orient="records", lines=True, date_format="iso", double_precision=12, force_ascii=True)
            shapes = shapely.to_geojson(geometries(batch))
            features = (
                f'\n{{"type":"Feature","properties":{row},"geometry":{shape or "null"}}}'
                for row, shape in zip(rows.splitlines(), shapes, strict=True)
            )
            file.write("," * bool(number) + ",".join(features))
        file.write("\n]}\n")


def _geopackage(layer: Layer, path: Path, palette: dict[str, str]) -> None:
    types, batches = layer.geometry_types, layer.batches()
    kind = types[0] if len(types) == 1 else "Unknown"
    if types == ["MultiPolygon", "Polygon"]:  # ArcGIS opens no layer of mixed types.
        kind, batches = "MultiPolygon", map(_as_multipolygons, batches)
    pyogrio.write_arrow(
        pa.RecordBatchReader.from_batches(layer.schema, batches),
        path,
        layer=layer.name,
        geometry_name="geometry",
        geometry_type=kind,
        crs=LONLAT,
        dataset_options={"VERSION": "1.3"},  # Older QGIS releases warn about 1.4.
        layer_options=GPKG_COLUMNS,
    )
    style = {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": layer.name,
        "f_geometry_column": "geometry",
        "styleName": layer.name,
        "styleQML": render("style.qml", colours=palette, points=kind == "Point"),
        "styleSLD": "",
        "useAsDefault": True,
        "description": "",
        "owner": "",
        "ui": "",
        "update_time": datetime.now(UTC),  # QGIS sorts by this, and ignores a table that lacks it.
    }
    styled = "layer_styles" in pyogrio.list_layers(path)[:, 0]
    pyogrio.write_arrow(pa.Table.from_pylist([style]), path, layer="layer_styles", append=styled)


def _as_multipolygons(batch: pa.RecordBatch) -> pa.RecordBatch:
    shapes = geometries(batch)
    single = shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
    shapes[single] = shapely.multipolygons(shapes[single, None])
    return batch.set_column(batch.num_columns - 1, "geometry", pa.array(shapely.to_wkb(shapes), pa.binary()))


def _csv(layer: Layer, path: Path, _: dict[str, str]) -> None:
    # The byte-order mark makes Excel read accents correctly.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        heading = _inert(pa.array([*layer.schema.names[:-1], "longitude", "latitude"]))
        csv.writer(file).writerow(heading.to_pylist())
        for batch in layer.batches():
            table = attributes(pa.record_batch([_inert(column) for column in batch.columns], batch.schema))
            inside = pd.DataFrame(shapely.bounds(shapely.point_on_surface(geometries(batch)))[:, :2].round(7))
            pd.concat([table, inside], axis=1).to_csv(file, header=False, index=False, lineterminator="\r\n")


def _inert(column: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(column, _FORMULA, r"'\1") if column.type == pa.string() else column


def _kml(layer: Layer, path: Path, palette: dict[str, str]) -> None:
    def styled(batch: pa.RecordBatch) -> pa.RecordBatch:
        names = batch["class"].to_pylist() if palette else [""] * len(batch)
        pens = [f"PEN(c:{palette.get(str(name), '#ffffff')},w:2px)" for name in names]
        return batch.append_column("OGR_STYLE", pa.array(pens, pa.string()))

    schema = layer.schema.append(pa.field("OGR_STYLE", pa.string()))
    pyogrio.write_arrow(
        pa.RecordBatchReader.from_batches(schema, map(styled, layer.batches())),
        path,
        layer=layer.name,
        driver="KML",
        geometry_name="geometry",
        geometry_type="Unknown",
        crs=LONLAT,
        # Google Earth shows a description as HTML, so no attribute may become one.
        dataset_options={"NameField": "-", "DescriptionField": "-"},
    )
