"""Makes a user's own columns fit to be carried into results."""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow
from geopandas import GeoDataFrame

WHOLE_TYPES = {
    pyarrow.int64(): pd.Int64Dtype(),
    pyarrow.int32(): pd.Int32Dtype(),
    pyarrow.bool_(): pd.BooleanDtype(),
}
"""Or else a column of ids with gaps becomes floats."""
_STORAGE_COLUMNS = ("geometry", "bbox", "gpkg_fid", "run_id")
_PLAIN_VALUES = {"string", "integer", "floating", "mixed-integer-float", "boolean", "date", "datetime", "empty"}


def apart_from(table: GeoDataFrame, ours: Sequence[str]) -> GeoDataFrame:
    """Rename each column whose name is one of `ours`, or is needed to store the table."""
    originals = table.columns.drop("geometry")
    names = free_names([str(name) for name in originals], [*ours, *_STORAGE_COLUMNS])
    return table.rename(columns=dict(zip(originals, names, strict=True)))


def free_names(names: Sequence[str], ours: Sequence[str]) -> list[str]:
    """Put `source_` before each name that is taken. A GeoPackage does not tell names apart by case."""
    taken = {name.lower() for name in ours}
    free = []
    for name in names:
        while name.lower() in taken:
            name = f"source_{name}"
        taken.add(name.lower())
        free.append(name)
    return free


def contents(table: GeoDataFrame | None) -> object:
    """Changes with any column, value or shape. A file's own stamp would not: a shapefile is several files."""
    if table is None:
        return False
    return list(table), pd.util.hash_pandas_object(table.to_wkb()).to_numpy().tobytes()


def flattened(table: GeoDataFrame) -> GeoDataFrame:
    """Lists and records, such as Overture's `sources`, become JSON text, which every format can hold."""
    columns = {name: _flat(table[name]) for name in table.columns.drop("geometry")}
    return GeoDataFrame(columns, geometry=table.geometry)


def _flat(column: pd.Series) -> pd.Series:
    if column.dtype != object or pd.api.types.infer_dtype(column) in _PLAIN_VALUES:
        return column
    return column.map(_text, na_action="ignore")


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, dict | list | tuple | np.ndarray):
        return json.dumps(value, ensure_ascii=False, default=_json_value)
    return str(value)


def _json_value(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)
