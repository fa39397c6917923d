"""Copies a layer to GeoJSON, GeoPackage, GeoParquet, CSV, KML or a zipped shapefile, piece by piece."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
import shapely
from geopandas import GeoDataFrame
from jinja2 import Environment, PackageLoader, StrictUndefined

from geodet.publish.layer import BBOX, Layer, attributes, geo_metadata, geometries, write_layer
from geodet.publish.record import utc_text
from geodet.publish.shapefile import write_shapefile
from geodet.publish.spreadsheet import write_csv
from geodet.vectors.read import LONLAT

FORMATS = {"gpkg": ".gpkg", "geojson": ".geojson", "parquet": ".parquet", "csv": ".csv", "kml": ".kml", "shp": ".zip"}
"""The suffix of each format, by the name that users give it."""
MEDIA_TYPES = {
    ".geojson": "application/geo+json",
    ".gpkg": "application/geopackage+sqlite3",
    ".parquet": "application/vnd.apache.parquet",
    ".csv": "text/csv",
    ".kml": "application/vnd.google-earth.kml+xml",
    ".zip": "application/zip",
    ".html": "text/html",
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".mp4": "video/mp4",
}
GPKG_COLUMNS = {"FID": "gpkg_fid", "GEOMETRY_NAME": "geometry"}
"""Not GDAL's `fid` and `geom`, which users' own attributes are often called."""
_KML_NAMES = ("building_id", "id", "zone", "building")
"""The first of these that a layer has names its placemarks."""
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_TEMPLATES = Environment(
    loader=PackageLoader("geodet.publish"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)

Palette = Mapping[str, str]
"""`#rrggbb` by class, in the order of the legend."""


class _Colours(NamedTuple):
    palette: Palette
    by: str


def write_features(path: Path, pieces: Iterable[GeoDataFrame], palette: Palette | None = None) -> None:
    """Write features, as `write_layer` takes them, in the format of the path's suffix."""
    if path.suffix == ".parquet":
        write_layer(path, pieces)
        return
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        export(write_layer(Path(scratch, f"{path.stem}.parquet"), pieces), path, palette)


def export(layer: Layer, path: Path, palette: Palette | None = None, by: str = "class") -> None:
    """Copy a layer to the format of the path's suffix, coloured `by` a column. A GeoPackage keeps its other layers."""
    writers = {
        ".geojson": _geojson,
        ".gpkg": _geopackage,
        ".parquet": _geoparquet,
        ".csv": _csv,
        ".kml": _kml,
        ".zip": _shapefile,
    }
    writers[path.suffix](layer, path, _Colours(palette or {}, by))


def _geoparquet(layer: Layer, path: Path, _: _Colours) -> None:
    schema = layer.schema.append(pa.field("bbox", BBOX))
    with pq.ParquetWriter(path, schema, store_schema=False) as writer:
        for batch in layer.batches(schema.names):
            writer.write_batch(batch.cast(schema))
        writer.add_key_value_metadata(geo_metadata(layer.geometry_types))


def _csv(layer: Layer, path: Path, _: _Colours) -> None:
    write_csv(layer, path)


def _shapefile(layer: Layer, path: Path, colours: _Colours) -> None:
    write_shapefile(layer, path, _style(layer, colours))


def _style(layer: Layer, colours: _Colours) -> str:
    """QGIS's colours for the layer, as QML."""
    return _TEMPLATES.get_template("style.qml").render(
        colours=colours.palette, by=colours.by, points=layer.geometry_types == ["Point"]
    )


def _geojson(layer: Layer, path: Path, _: _Colours) -> None:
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
            if number:
                file.write(",")
            file.write(",".join(features))
        file.write("\n]}\n")


def _geopackage(layer: Layer, path: Path, colours: _Colours) -> None:
    types = layer.geometry_types
    batches = layer.batches()
    kind = types[0] if len(types) == 1 else "Unknown"
    if types == ["MultiPolygon", "Polygon"]:  # ArcGIS opens no layer of mixed types.
        kind = "MultiPolygon"
        batches = map(_as_multipolygons, batches)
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
        "styleQML": _style(layer, colours),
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


def _kml(layer: Layer, path: Path, colours: _Colours) -> None:
    """GDAL's drivers leave the names of fields unescaped, and take some fields for styles or for HTML."""
    fields = {field.name: _kml_type(field.type) for field in layer.schema if field.name != "geometry"}
    # KML writes a colour as alpha, blue, green, red.
    styles = [f"ff{colour[5:7]}{colour[3:5]}{colour[1:3]}" for colour in colours.palette.values()]
    template = _TEMPLATES.get_template("features.kml")
    with path.open("w", encoding="utf-8") as file:
        for text in template.generate(name=layer.name, fields=fields, styles=styles, marks=_placemarks(layer, colours)):
            file.write(_NOT_XML.sub("\ufffd", text))


def _kml_type(kind: pa.DataType) -> str:
    """KML's `int` has 32 bits, so a longer id is text."""
    if pa.types.is_floating(kind):
        return "double"
    return "int" if pa.types.is_integer(kind) and kind.bit_width <= 32 else "string"


def _placemarks(layer: Layer, colours: _Colours) -> Iterator[dict[str, Any]]:
    style_of = {name: number for number, name in enumerate(colours.palette)}
    naming = next((name for name in _KML_NAMES if name in layer.schema.names), None)
    for batch in layer.batches():
        rows = batch.drop_columns("geometry").to_pylist()
        for row, shape in zip(rows, geometries(batch), strict=True):
            yield {
                "name": row.get(naming) or row.get("class"),
                "style": style_of.get(row.get(colours.by)),
                "fields": {name: _kml_value(value) for name, value in row.items() if value is not None},
                "parts": [] if shape is None else [_kml_rings(part) for part in getattr(shape, "geoms", [shape])],
                "points": shapely.get_dimensions(shape) == 0,
            }


def _kml_value(value: object) -> object:
    return utc_text(value) if isinstance(value, datetime) and value.tzinfo else value


def _kml_rings(part: shapely.Geometry) -> list[str]:
    rings = shapely.get_rings(part) if part.geom_type == "Polygon" else [part]
    return [" ".join(f"{lon},{lat}" for lon, lat in shapely.get_coordinates(ring).tolist()) for ring in rings]
