"""Reads and checks the user's footprints and zones."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.errors import InputError
from geodet.vectors.read import LONLAT, in_lonlat, read_vector

WEAK_SCORE = 0.03
"""The lowest score that still grades a footprint. Below it, on validation imagery, many boxes lie on bare ground."""
_GRADE_COLUMNS = ("building_id", "class", "score", "evidence", "detection_id", "scene", "datetime")
_STORAGE_COLUMNS = ("geometry", "bbox", "gpkg_fid", "run_id")
_PLAIN_VALUES = {"string", "integer", "floating", "mixed-integer-float", "boolean", "date", "datetime", "empty"}


@dataclass(frozen=True)
class Overlays:
    footprints: GeoDataFrame | None = None
    """Lon/lat outlines with `building_id` and the user's own columns."""
    zones: GeoDataFrame | None = None
    weak: Iterable[GeoDataFrame] = ()
    """Unmerged boxes between WEAK_SCORE and the thresholds, in lon/lat with `class` and `score`."""


def read_overlays(footprints: Path | None, zones: Path | None) -> Overlays:
    return Overlays(
        identified(_outlines(footprints, "buildings")) if footprints else None,
        _outlines(zones, "zones") if zones else None,
    )


def contents(table: GeoDataFrame | None) -> object:
    """Changes with any column, value or shape. A file's own stamp would not: a shapefile is several files."""
    return table is not None and (list(table), pd.util.hash_pandas_object(table.to_wkb()).to_numpy().tobytes())


def identified(footprints: GeoDataFrame) -> GeoDataFrame:
    """Give each footprint an id that follows from its place, so that it is the same in every run and file."""
    place = pd.util.hash_pandas_object(footprints.bounds.round(7), index=False)
    repeat = place.groupby(place).cumcount().to_numpy(np.uint64)
    footprints = apart_from(footprints, _GRADE_COLUMNS)
    footprints.insert(0, "building_id", [f"{number:016x}" for number in (place.to_numpy() + repeat).tolist()])
    return footprints


def apart_from(table: GeoDataFrame, ours: Sequence[str]) -> GeoDataFrame:
    """Put `source_` before each column name that is taken. A GeoPackage does not tell names apart by case."""
    taken, names = {name.lower() for name in (*ours, *_STORAGE_COLUMNS)}, {}
    for original in table.columns.drop("geometry"):
        name = str(original)
        while name.lower() in taken:
            name = f"source_{name}"
        taken.add(name.lower())
        names[original] = name
    return table.rename(columns=names)


def _outlines(path: Path, layer: str) -> GeoDataFrame:
    table = read_vector(path, prefer=layer, keep_blank=True)
    shapes = in_lonlat(table.pop(table.geometry.name), path)
    if not (shapely.get_dimensions(shapes) == 2).any():
        raise InputError(path, "holds no polygons", "Give a layer of outlines, not of points or lines")
    table = table.rename(columns={"geometry": "source_geometry"})
    return GeoDataFrame({name: _flat(table[name]) for name in table}, geometry=shapes, crs=LONLAT)


def _flat(column: pd.Series) -> pd.Series:
    """Lists and records, such as Overture's `sources`, become JSON text, which every format can hold."""
    if column.dtype != object or pd.api.types.infer_dtype(column) in _PLAIN_VALUES:
        return column
    return column.map(_text, na_action="ignore")


def _text(value: object) -> str:
    if not isinstance(value, dict | list | tuple | np.ndarray):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
