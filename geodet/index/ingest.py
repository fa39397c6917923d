"""Copies a run folder into the index."""

import json
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
import sqlalchemy as sa
from pydantic_core import to_json, to_jsonable_python

from geodet.index.fields import Kind, Kinds, merge_kinds
from geodet.index.literals import seconds
from geodet.index.spatial import box_shape, place
from geodet.index.tables import ASSESSED, BUILDINGS, ITEMS, LAYERS, RUN_SHIFT
from geodet.lonlat import extent, span
from geodet.publish.folder import RunFolder
from geodet.publish.layer import Layer, geometries

Columns = Mapping[str, Sequence[Any]]
PYTHON_KINDS: dict[type, Kind] = {str: "string", int: "integer", float: "number", bool: "boolean"}
ARROW_KINDS: dict[Kind, Any] = {
    "integer": pa.types.is_integer,
    "number": pa.types.is_floating,
    "boolean": pa.types.is_boolean,
}


def item_row(run: RunFolder) -> dict[str, Any]:
    """A run's Item, named by its folder, which may have been renamed or moved."""
    names = {"collection": run.path.parent.name, "id": run.path.name}
    properties = run.item["properties"]
    plain = {name: value for name, value in properties.items() if type(value) in PYTHON_KINDS}
    times = ("datetime", "start_datetime", "end_datetime", "created")
    return {
        **names,
        **{name: seconds(properties.get(name) or properties["datetime"]) for name in times},
        "license": str(properties.get("license", "other")),
        "geometry": run.item["geometry"] and shapely.from_geojson(json.dumps(run.item["geometry"])),
        "properties": _json(plain),
        "fields": _json({name: PYTHON_KINDS[type(value)] for name, value in plain.items()}),
        "document": _json(run.item | names | {"links": [*run.item["links"]], "assets": {**run.item["assets"]}}),
    }


def add_items(connection: sa.Connection, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        insert(connection, ITEMS, columns | place(np.array([shape or None for shape in columns["geometry"]], object)))


def building_layers(run: RunFolder) -> list[Layer]:
    """An overhead run's footprints and the detections on none of them, or else its detections."""
    return [run.layer(name) for name in (("buildings", "unmatched") if run.has("buildings") else ("detections",))]


def add_buildings(connection: sa.Connection, run: RunFolder, item: Mapping[str, Any]) -> None:
    key, collection = item["key"], item["collection"]
    coverage = run.layer("coverage").read()
    coverage = coverage[coverage["status"] == "assessed"]
    ground, captured = coverage.geometry.to_numpy(), _times(coverage["datetime"])
    assessed = {"run": [key] * len(ground), "datetime": captured, "geometry": shapely.to_wkb(ground).tolist()}
    insert(connection, ASSESSED, assessed)

    kinds: list[Kinds] = []
    reach, first = [extent(ground)], key << RUN_SHIFT
    for layer in building_layers(run):
        # Beside footprints, `id` is left to the user's own column of that name.
        renamed = {"id": "detection_id"} if layer.name == "unmatched" else {}
        names = [renamed.get(name, name) for name in layer.schema.names[:-1]]
        kinds.append(dict(zip(names, map(_kind, layer.schema.types), strict=False)) | {"run_id": "string"})
        for batch in layer.batches():
            shapes = geometries(batch)
            values = zip(*map(_values, batch.columns[:-1]), repeat(run.path.name))
            columns = {
                "key": range(first, first + len(batch)),
                "collection": [collection] * len(batch),
                "standing": [True] * len(batch),
                "feature": batch["building_id" if layer.name == "buildings" else "id"].to_pylist(),
                "class": batch["class"].to_pylist(),
                "score": batch["score"].to_pylist(),
                "datetime": _times(batch["datetime"].to_pandas()),
                "properties": [_json(dict(zip(kinds[-1], row, strict=True))) for row in values],
            }
            insert(connection, BUILDINGS, columns | place(shapes))
            reach.append(extent(shapes))
            first += len(batch)
    bounds = span(np.array([box for box in reach if box], float).reshape(-1, 4))
    row = {"key": key, "collection": collection, "created": item["created"], "classes": _json(list(run.counts))}
    columns = {name: [value] for name, value in row.items()} | {"fields": [_json(merge_kinds(kinds))]}
    insert(connection, LAYERS, columns | place(np.array([bounds and box_shape(bounds)], object)))


def insert(connection: sa.Connection, table: sa.Table, columns: Columns) -> None:
    """Insert through the driver's bulk path, which is several times as fast as SQLAlchemy's. JSON is given as text."""
    target, rows = f"{table.name} ({', '.join(columns)})", zip(*columns.values(), strict=True)
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", rows)
    else:
        with cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):  # few are distinct, and making each a Python object is slow
        coded = column.dictionary_encode()
        column = pa.array(to_jsonable_python(coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
    return column.to_pylist()


def _json(value: Any) -> str:
    # PostgreSQL cannot read a NUL out of JSON.
    return to_json(value, inf_nan_mode="null", bytes_mode="hex").decode().replace("\\u0000", "\\ufffd")


def _kind(arrow: pa.DataType) -> Kind:
    return next((kind for kind, test in ARROW_KINDS.items() if test(arrow)), "string")


def _times(times: pd.Series) -> list[float | None]:
    since = pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC")
    return np.ma.masked_invalid(since.dt.total_seconds().to_numpy()).tolist()
