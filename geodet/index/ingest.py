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
from pydantic_core import to_jsonable_python

from geodet.classes import NOT_ASSESSED
from geodet.event.columns import own_columns
from geodet.index.bulk import as_json, insert
from geodet.index.spatial import place
from geodet.index.tables import BUILDINGS, ITEMS, LAYERS, RUN_SHIFT, VISITS
from geodet.index.visits import StoredVisits
from geodet.index.zoning import Zoning
from geodet.publish.folder import RunFolder
from geodet.publish.layer import Layer, geometries
from geodet.query.fields import Kind, Kinds, arrow_kind, merge_kinds
from geodet.query.literals import seconds

PYTHON_KINDS: dict[type, Kind] = {str: "string", int: "integer", float: "number", bool: "boolean"}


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
        "properties": as_json(plain),
        "fields": as_json({name: PYTHON_KINDS[type(value)] for name, value in plain.items()}),
        "document": as_json(run.item | names | {"links": [*run.item["links"]], "assets": {**run.item["assets"]}}),
    }


def add_items(connection: sa.Connection, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        insert(connection, ITEMS, columns | place(np.array([shape or None for shape in columns["geometry"]], object)))


def add_buildings(connection: sa.Connection, run: RunFolder, item: Mapping[str, Any], zoning: Zoning) -> None:
    """Add an overhead run's visits and, unless it has been replaced, its sightings, all standing."""
    key = item["key"]
    collection = item["collection"]
    visits = StoredVisits(run, key << RUN_SHIFT)
    is_replaced = visits.are_replaced(connection, collection)
    kinds: list[Kinds] = []
    first = key << RUN_SHIFT
    for layer in run.sightings():
        stored = _property_columns(run, layer)
        schema = layer.schema
        kinds.append({name: arrow_kind(schema.field(column).type) for name, column in stored.items()})
        kinds[-1]["run_id"] = "string"
        for batch in () if is_replaced else layer.batches():
            shapes = geometries(batch)
            values = zip(*(_values(batch[column]) for column in stored.values()), repeat(run.path.name))
            graded = {name: batch[name].to_pylist() for name in ("found_in", "score")}
            graded["class"] = batch["class"].fill_null(NOT_ASSESSED).to_pylist()
            columns = {
                "key": range(first, first + len(batch)),
                "collection": [collection] * len(batch),
                "visit": visits.take(batch["scene"], shapes),
                "standing": [True] * len(batch),
                "feature": batch["building_id"].to_pylist(),
                **graded,
                **{f"model_{name}": column for name, column in graded.items()},
                "zone": zoning.names_at(shapely.bounds(shapes)),
                "datetime": _times(batch["datetime"].to_pandas()),
                "properties": [as_json(dict(zip(kinds[-1], row, strict=True))) for row in values],
            }
            insert(connection, BUILDINGS, columns | place(shapes))
            first += len(batch)

    visit_columns = visits.columns()
    insert(connection, VISITS, visit_columns | {"collection": [collection] * len(visit_columns["key"])})
    layer_columns = {
        "key": [key],
        "collection": [collection],
        "created": [item["created"]],
        "replaced": [is_replaced],
        "counted": [False],
        "classes": [as_json(run.classes.to_json())],
        "fields": [as_json(merge_kinds(kinds))],
    }
    insert(connection, LAYERS, layer_columns | place(np.array([visits.place], object)))


def _property_columns(run: RunFolder, layer: Layer) -> dict[str, str]:
    """The column behind each property. `id` is the building's, unless footprints may have one of their own."""
    stored = layer.schema.names[:-1]
    renamed = {column: name for name, column in own_columns(run, stored).items()}
    columns = {renamed.get(column, column): column for column in ("building_id", *stored)}
    if not run.footprint_counts:
        columns["id"] = "building_id"
    if layer.name == "unmatched":
        columns["detection_id"] = "id"
        if run.footprint_counts:
            del columns["id"]
    return columns


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_timestamp(column.type):  # few are distinct, and making each a Python object is slow
        coded = column.dictionary_encode()
        column = pa.array(to_jsonable_python(coded.dictionary.to_pylist()), pa.string()).take(coded.indices)
    return column.to_pylist()


def _times(times: pd.Series) -> list[float | None]:
    since = pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC")
    return np.ma.masked_invalid(since.dt.total_seconds().to_numpy()).tolist()
