"""Writes the files of a run, into a folder that `tree.staging` gives."""

import json
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from geodet.event.zones import grid, polygons
from geodet.lonlat import area_km2, extent
from geodet.publish.assessment import count_by_zone, write_buildings, write_zones
from geodet.publish.folder import GEOPACKAGE, ITEM
from geodet.publish.formats import export
from geodet.publish.layer import Layer, write_layer
from geodet.publish.pictures import close_ups, draw_detections, draw_map, encode, with_legend
from geodet.publish.record import Imagery, Run
from geodet.publish.report import write_report, zone_rows
from geodet.publish.stac import new_item
from geodet.vectors.overlays import Overlays
from geodet.vectors.read import LONLAT

FIELDS = {
    "id": "string",
    "class": "string",
    "score": "float64",
    "area_m2": "float64",
    "scene": "string",
    "datetime": "datetime64[ms, UTC]",
    "model": "string",
}
_DECIMALS = {"score": 4, "area_m2": 1}


def write_detections(folder: Path, pieces: Iterable[GeoDataFrame]) -> Layer:
    """Write an overhead run's detections as they arrive: lon/lat polygons with the columns of FIELDS."""
    none = GeoDataFrame({name: pd.Series(dtype=kind) for name, kind in FIELDS.items()}, geometry=[], crs=LONLAT)
    rounded = (piece.astype({"score": float, "area_m2": float}).round(_DECIMALS) for piece in pieces)
    return write_layer(folder / "detections.parquet", chain([none], rounded))


def write_results(folder: Path, run: Run, imagery: Imagery, overlays: Overlays) -> None:
    """Write all that follows from an overhead run's detections."""
    detections, classes = Layer(folder / "detections.parquet"), run.card.classes
    ground = _ground(run.coverage)
    km2 = {status: area_km2(np.array([shape])) for status, shape in ground.items()}
    bounds = extent(np.array(list(ground.values()))) or (0, 0, 1e-3, 1e-3)
    write_vectors(folder, run)
    footprints = write_buildings(folder, classes, overlays)
    gridded = overlays.zones is None
    zones, totals = count_by_zone(folder, classes, grid(bounds) if gridded else overlays.zones, ground["assessed"])
    if not gridded:
        write_zones(folder, zones)

    canvas = draw_map(bounds, ground, imagery.thumbnails)
    draw_detections(canvas, detections, classes)
    preview = with_legend(canvas, detections.counts(classes))
    (folder / "preview.png").write_bytes(encode(preview, ".png"))
    pictures = {"map": preview, "close_ups": close_ups(detections, classes, imagery)}
    tables = {"km2": km2, "footprints": footprints, "zones": zone_rows(zones, run, canvas), "zone_totals": totals}
    write_report(folder, run, "overhead.html", gridded=gridded, **pictures, **tables)

    properties = {f"geodet:{name}": total for name, total in totals.items() if name not in classes}
    write_item(folder, run, properties | {f"geodet:{status}_km2": round(area, 6) for status, area in km2.items()})


def _ground(coverage: GeoDataFrame) -> dict[str, shapely.Geometry]:
    """The ground of each status. What one scene assessed is assessed, whatever became of another there."""
    shapes = polygons(coverage)
    assessed, failed, empty = (
        shapely.union_all(shapes[coverage["status"] == status]) for status in ("assessed", "failed", "empty")
    )
    return {"assessed": assessed, "failed": failed - assessed, "empty": empty - assessed - failed}


def write_vectors(folder: Path, run: Run, kind: str = "Polygon") -> None:
    """Write the coverage, and the other formats of detections.parquet."""
    detections = Layer(folder / "detections.parquet")
    export(detections, folder / GEOPACKAGE, run.card.classes)
    export(detections, folder / "detections.geojson")
    captured = run.coverage["scene"].map({source.name: source.captured_utc for source in run.sources})
    coverage = run.coverage.assign(datetime=pd.to_datetime(captured, utc=True).astype(FIELDS["datetime"]))
    export(write_layer(folder / "coverage.parquet", [coverage], kind), folder / "coverage.geojson")


def write_item(folder: Path, run: Run, properties: Mapping[str, Any]) -> None:
    """Write the Item. It comes last, since it lists every other file of the folder."""
    (folder / ITEM).write_text(json.dumps(new_item(folder, run, properties), indent=1, default=str))
