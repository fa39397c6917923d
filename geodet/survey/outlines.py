"""The layer `outlines`, by which a survey's buildings are known again when their ids have changed."""

import json
import logging
import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from filelock import FileLock
from geopandas import GeoDataFrame

from geodet.disk import replacing, write_whole
from geodet.errors import InputError
from geodet.lonlat import conform
from geodet.publish.damage import DAMAGE
from geodet.publish.folder import ITEM, RunFolder, find_runs
from geodet.publish.layer import Layer, write_layer
from geodet.publish.stac import asset
from geodet.publish.whereabouts import STATE_FOLDER
from geodet.survey.results import SURVEY_JSON, read_survey
from geodet.vectors.read import LONLAT

OUTLINES = "outlines.parquet"
Outlines = Mapping[str, shapely.Geometry | None]
"""In longitude and latitude, by the building's name in the survey. None: its files were taken off that building."""

log = logging.getLogger(__name__)


def parse_outline(geojson: Mapping[str, Any]) -> shapely.Geometry:
    shape = shapely.from_geojson(json.dumps(geojson), on_invalid="ignore")
    is_polygon = shape is not None and shape.geom_type in ("Polygon", "MultiPolygon")
    if not (is_polygon and shape.area and (np.abs(shape.bounds) <= (180, 90, 180, 90)).all()):
        raise InputError("outline", "is not a polygon in longitude and latitude", "Give a building's GeoJSON geometry")
    return conform(np.array([shape]))[0]


def write_outlines(path: Path, outlines: Outlines) -> None:
    names = pd.array(list(outlines), "str")
    write_layer(path, [GeoDataFrame({"building": names}, geometry=list(outlines.values()), crs=LONLAT)])


def read_outlines(folder: Path) -> Outlines:
    if not (folder / OUTLINES).is_file():
        return {}
    table = Layer(folder / OUTLINES).read()
    return dict(zip(table["building"], table.geometry, strict=True))


def is_survey(run: RunFolder) -> bool:
    return SURVEY_JSON in run.item["assets"]


def find_outlines(out: Path, ids: Collection[str]) -> Outlines:
    """The outlines that these ids have in the catalog's overhead runs, whether they still stand or not."""
    wanted = pa.array(list(ids), pa.string())
    found: dict[str, shapely.Geometry] = {}
    for run in find_runs(out):
        with suppress(*DAMAGE):
            for layer in run.standing():
                found |= _outlines_in(layer, wanted)
        if len(found) == len(wanted):
            break
    return found


def _outlines_in(layer: Layer, ids: pa.Array) -> dict[str, shapely.Geometry]:
    found = {}
    for batch in layer.batches(["building_id", "geometry"]):
        for row in batch.filter(pc.is_in(batch["building_id"], ids)).to_pylist():
            if row["geometry"]:
                found[row["building_id"]] = shapely.from_wkb(row["geometry"])
    return found


def revising(out: Path) -> FileLock:
    """Held by whoever changes a published survey."""
    return FileLock(out / STATE_FOLDER / "surveys.lock")


def add_missing_outlines(out: Path, was_taken_off: Callable[[RunFolder], bool] = lambda _: False) -> None:
    """A survey without the layer names its buildings by their ids alone. Give it the outlines of those ids."""
    names = {}
    for run in find_runs(out):
        if (run.path / SURVEY_JSON).is_file() and not (run.path / OUTLINES).exists():
            with suppress(*DAMAGE):
                names[run] = [building.name for building in read_survey(run.path).buildings]
    if not names:
        return
    found = find_outlines(out, {name for own in names.values() for name in own})
    for run, own in names.items():
        try:
            if was_taken_off(run):
                _add_layer(run, dict.fromkeys(own))
            elif outlines := {name: found[name] for name in own if name in found}:
                _add_layer(run, outlines)
        except DAMAGE as error:
            log.warning("Survey %s cannot be updated, and finds its building by id alone: %s", run.path.name, error)


def _add_layer(run: RunFolder, outlines: Outlines) -> None:
    """Each file is replaced whole, and the Item last, so that a crash leaves a sound run."""
    with revising(run.path.parent.parent):
        with replacing(run.path / OUTLINES) as draft:
            write_outlines(draft, outlines)
        assets = run.item["assets"] | {OUTLINES: asset(run.path, run.path / OUTLINES)}
        write_whole(run.path / ITEM, json.dumps(run.item | {"assets": assets}, indent=1).encode())
    os.utime(run.path.parent)  # Which tells an index to look at once.
