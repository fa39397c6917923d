"""Writes the files of a run, into a folder that `tree.staging` gives."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from geopandas import GeoDataFrame

from geodet.classes import Classes
from geodet.publish.folder import GEOPACKAGE, ITEM
from geodet.publish.formats import export
from geodet.publish.layer import Layer, write_layer
from geodet.publish.record import Run
from geodet.publish.stac import new_item


def write_formats(layer: Layer, classes: Classes, *suffixes: str) -> None:
    """Add a layer of the run to its GeoPackage, in its colours, and copy it to a file for each of `suffixes`."""
    palette = {name: classes.colours[name] for name in classes.by_severity}
    export(layer, layer.path.with_name(GEOPACKAGE), palette)
    for suffix in suffixes:
        export(layer, layer.path.with_suffix(suffix), palette)


def write_zones(folder: Path, zones: GeoDataFrame) -> None:
    write_formats(write_layer(folder / "zones.parquet", [zones]), Classes.of([]), ".csv")


def write_item(folder: Path, run: Run, counts: Mapping[str, int], properties: Mapping[str, Any]) -> None:
    """Write the Item. It comes last, since it lists every other file of the folder."""
    (folder / ITEM).write_text(json.dumps(new_item(folder, run, counts, properties), indent=1, default=str))
