"""Makes the files of a copy that holds only the counts by zone.

Nothing of a run is copied. Even the Item's outline is that of the zones, since a small scene's would locate its houses.
"""

import tempfile
from pathlib import Path

import numpy as np
import shapely
from geopandas import GeoDataFrame

from geodet.classes import Classes
from geodet.event.zones import OUTSIDE
from geodet.lonlat import conform, extent
from geodet.publish.folder import FORMAT_VERSION, RunFolder
from geodet.publish.formats import export
from geodet.publish.layer import write_layer
from geodet.publish.stac import CATALOG, COLLECTION, STAC_VERSION, Json, add_item, asset, link, new_collection
from geodet.report.event import event_zones
from geodet.sharing.everything import runs_of
from geodet.sharing.parcels import Content, Offer, Parcel

ZONES_ITEM = "zones.json"
FEW_BUILDINGS = 5
"""The counts of a zone with fewer tell much about each home in it."""


def offer_zone_counts(home: Path) -> Offer:
    runs = runs_of(home)
    run_ids = frozenset(run.path.name for run in runs)
    overhead = [run for run in runs if run.properties.get("geodet:view") != "ground"]
    zones = event_zones(home.parent, home.name) if overhead else None
    if zones is None:
        return Offer(run_ids, notes=[f"{home.name} has no zones, so nothing of it is published."] if runs else [])

    classes = Classes.union(run.classes for run in overhead)
    grades = [name for name in classes.by_severity if name in zones]
    with tempfile.TemporaryDirectory() as scratch:
        layer = write_layer(Path(scratch, "zones.parquet"), [zones])
        for suffix in ".csv", ".geojson":
            export(layer, layer.path.with_suffix(suffix))
        paths = sorted(Path(scratch).iterdir())
        files = {path.name: Content.of_bytes(path.read_bytes()) for path in paths}
        assets = {path.name: asset(path.parent, path) for path in paths}
    item = _item(home.name, overhead, zones, {name: int(zones[name].sum()) for name in grades}) | {"assets": assets}

    notes = []
    buildings = zones.loc[zones["zone"] != OUTSIDE, grades].sum(axis=1)
    if small := int(buildings.between(1, FEW_BUILDINGS - 1).sum()):
        notes.append(f"Zones of {home.name} with under {FEW_BUILDINGS} buildings, which tell of single homes: {small}.")
    return Offer(run_ids, [Parcel(item, files | {ZONES_ITEM: Content.of_json(item)})], notes=notes)


def _item(name: str, runs: list[RunFolder], zones: GeoDataFrame, counts: dict[str, int]) -> Json:
    together = new_collection(name)
    for run in runs:
        add_item(together, run.item, "")
    start, end = together["extent"]["temporal"]["interval"][0]
    rows = [{"name": grade, "count": count} for grade, count in counts.items()]
    return {
        "type": "Feature",
        "stac_version": STAC_VERSION,
        "id": "zones",
        "collection": name,
        **_place(zones),
        "properties": {
            **{f"geodet:{grade}": count for grade, count in counts.items()},
            "title": f"Counts by zone in {name}",
            "datetime": end,
            "start_datetime": start,
            "end_datetime": end,
            "created": max(run.properties["created"] for run in runs),
            "license": together["license"],
            "label:overviews": [{"property_key": "class", "counts": rows}],
            "geodet:format_version": FORMAT_VERSION,
            "geodet:view": "zones",
            "geodet:dated": any(run.properties["geodet:dated"] for run in runs),
            "geodet:status": "complete" if all(run.complete for run in runs) else "partial",
        },
        "links": [link("root", f"../{CATALOG}"), *(link(rel, f"./{COLLECTION}") for rel in ("parent", "collection"))],
    }


def _place(zones: GeoDataFrame) -> Json:
    bounds = extent(conform(zones.geometry.to_numpy()))
    if bounds is None:
        return {"geometry": None}
    west, south, east, north = bounds
    box = shapely.box(west, south, east + 360 if east < west else east, north).segmentize(90)
    return {"geometry": shapely.geometry.mapping(conform(np.array([box]))[0]), "bbox": list(bounds)}
