"""Writes the files of a run, into a folder that `tree.staging` gives."""

import json
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.assess.overlays import Overlays
from geodet.publish.folder import ITEM
from geodet.publish.formats import export
from geodet.publish.layer import LONLAT, Layer, write_layer
from geodet.publish.lonlat import area_km2
from geodet.publish.record import Imagery, Run
from geodet.publish.stac import new_item

GEOPACKAGE = "detections.gpkg"
FIELDS = {
    "id": "str",
    "class": "str",
    "score": "float64",
    "area_m2": "float64",
    "scene": "str",
    "datetime": "datetime64[ms, UTC]",
    "model": "str",
}


def write_detections(folder: Path, pieces: Iterable[GeoDataFrame]) -> Layer:
    """Write an overhead run's detections as they arrive: lon/lat polygons with the columns of FIELDS."""
    none = GeoDataFrame({name: pd.Series(dtype=kind) for name, kind in FIELDS.items()}, geometry=[], crs=LONLAT)
    rounded = (piece.astype({"score": float, "area_m2": float}).round({"score": 4, "area_m2": 1}) for piece in pieces)
    return write_layer(folder / "detections.parquet", chain([none], rounded))


def write_results(folder: Path, run: Run, imagery: Imagery, overlays: Overlays) -> None:
    """Write all that follows from an overhead run's detections."""
    write_vectors(folder, run)
    coverage = Layer(folder / "coverage.parquet").read()
    assessed = shapely.union_all(coverage.geometry[coverage["status"] == "assessed"].make_valid())
    write_item(folder, run, {"geodet:assessed_km2": round(area_km2(assessed), 6)})


def write_vectors(folder: Path, run: Run, kind: str = "Polygon") -> None:
    """Write the coverage, and the other formats of detections.parquet."""
    detections = Layer(folder / "detections.parquet")
    export(detections, folder / "detections.geojson")
    export(detections, folder / GEOPACKAGE, run.card.classes)
    export(write_layer(folder / "coverage.parquet", [run.coverage], kind), folder / "coverage.geojson")


def write_item(folder: Path, run: Run, properties: Mapping[str, Any]) -> None:
    """Write the Item. It comes last, since it lists every other file of the folder."""
    (folder / ITEM).write_text(json.dumps(new_item(folder, run, properties), indent=1, default=str))
