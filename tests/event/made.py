"""Made-up catalogs, written straight to their files. They have no imagery, report or copies in other formats."""

import json
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from geodet.event.columns import our_types
from geodet.event.event import Event
from geodet.event.log import append
from geodet.event.reviews import reviews_of
from geodet.event.zones import polygons, summarise, tally
from geodet.inference.calibration import log_softmax
from geodet.lonlat import conform, middles
from geodet.publish import fields
from geodet.publish.embeddings import EmbeddingWriter
from geodet.publish.folder import FOOTPRINT_COUNT, ITEM, RunFolder
from geodet.publish.layer import Layer, as_bbox, geo_metadata, write_layer
from geodet.publish.record import Source
from geodet.publish.stac import CATALOG, COLLECTION, add_item, new_catalog, new_collection, new_item, set_children
from tests.index.made import MAY
from tests.publish.made import CLASSES, JOPLIN, houses, record, shapes

GRADER = {"geodet:grader": "made-grader", "geodet:grader_sha256": "1" * 64, "geodet:grader_license": "CC0-1.0"}
UNGRADED = ["not_detected", "not_assessed"]
SPACING_M = 25
WIDTH = 128
GEO = geo_metadata(["Polygon"])


def catalog(out, buildings=600, runs=4, collection="storm", zones=4, seed=0, footprints=False, error=0.2):
    """A square town in `runs` scenes, each of which shares a column of houses with the next. Returns the truth.

    The grader is wrong about a share `error` of the houses, and doubts those more. The embeddings tell the truth.
    """
    random = np.random.default_rng(seed)
    boxes = houses(buildings, SPACING_M)
    column, row = (boxes[:, :2] // SPACING_M).astype(int).T
    east_m, north_m = boxes[:, 2:].max(axis=0) + 10
    harm = (row / (row.max() + 1) + random.normal(0, 0.2, buildings)).clip(0, 1)
    true = np.searchsorted([0.55, 0.8], harm)
    is_wrong = random.random(buildings) < error
    given = np.where(is_wrong, (true + random.integers(1, 3, buildings)) % 3, true)
    lead = np.where(is_wrong, random.uniform(0.1, 2, buildings), random.uniform(0.5, 5, buildings))
    chances = np.exp(log_softmax(np.eye(3)[given] * lead[:, None] + np.eye(3)[true] * 0.05)).round(4)
    ids = np.array([f"{number:016x}" for number in range(buildings)], object)
    directions = random.normal(0, 0.3, (3, WIDTH))
    noise = random.normal(0, 1, (min(buildings, 20_011), WIDTH))
    borders = np.linspace(0, north_m, zones + 1)
    wards = [(0, south, east_m, north) for south, north in pairwise(borders)]
    wards = shapes(wards, name=[f"Ward {number + 1}" for number in range(zones)]) if zones else None
    lonlat = JOPLIN.degrees((boxes[:, :2] + boxes[:, 2:]) / 2)
    everywhere = pd.DataFrame({"lon": lonlat[:, 0], "lat": lonlat[:, 1], "class": "any"})
    totals = tally(polygons(wards), [everywhere], ["any"])["any"] if zones and footprints else None

    items = []
    for number, (west, south, east, north) in enumerate(_blocks(column.max() + 1, row.max() + 1, runs)):
        own = np.flatnonzero((column >= west) & (column <= east) & (row >= south) & (row < north))
        ground = np.array([west, south, east + 1, north]) * SPACING_M
        columns = dict(zip(fields.probabilities(CLASSES), chances[own].T, strict=True))
        columns |= {"score": chances[own, given[own]], "found_in": "footprints" if footprints else "after"}
        columns |= {"building": np.where(own % 5, "house", "shop")} if footprints else {}
        embeddings = (directions[true[own]] + noise[own % len(noise)]).astype(np.float16)
        run = _record(f"run-{number:03}", collection, ground, 1, None, JOPLIN)
        grades = np.array(CLASSES, object)[given[own]]
        items.append(_write(out, run, boxes[own], grades, ids[own], JOPLIN, columns, wards, totals, embeddings))
    _link(out, collection, items)
    truth = {"building_id": ids, "class": np.array(CLASSES, object)[true], "lon": lonlat[:, 0], "lat": lonlat[:, 1]}
    return pd.DataFrame(truth)


def quick_run(
    out,
    run_id,
    boxes,
    classes,
    ground=(0, 0, 300, 300),
    day=1,
    scene_id=None,
    ids=None,
    found_in="after",
    zones=None,
    collection="storm",
    plane=JOPLIN,
    embeddings=None,
    **columns,
):
    """One scene, surely dated to a day of May 2011 or undated, whose buildings are boxes in metres.

    The ids are `RUN-0`, `RUN-1` and so on. `columns` set any field, or add a footprint's own.
    """
    boxes = np.reshape(boxes, (-1, 4)).astype(float)
    grades = np.resize(np.array(classes, object), len(boxes))
    ids = [f"{run_id}-{number}" for number in range(len(boxes))] if ids is None else ids
    chances = {f"p_{name}": np.where(grades == name, 0.8, 0.1) for name in CLASSES}
    columns = {"score": 0.8, "found_in": found_in, **chances, **columns}
    run = _record(run_id, collection, ground, day, scene_id, plane)
    _link(out, collection, [_write(out, run, boxes, grades, ids, plane, columns, zones, None, embeddings)])
    return RunFolder(out / collection / run_id)


def review(out, building_id, answer, reviewer="Ann", collection="storm", drawn="picked"):
    building = Event.open(out, collection).find([building_id]).read()
    (made,) = append(out / collection, reviews_of(out / collection, building, answer, reviewer, drawn))
    return made


def _blocks(columns, rows, runs):
    """The columns and rows of houses of each scene."""
    bands = np.array_split(np.arange(runs), int(runs**0.5))
    souths = np.linspace(0, rows, len(bands) + 1).round().astype(int)
    for band, south, north in zip(bands, souths, souths[1:], strict=False):
        wests = np.linspace(0, columns, len(band) + 1).round().astype(int)
        yield from ((west, south, east, north) for west, east in pairwise(wests))


def _record(run_id, collection, ground, day, scene_id, plane):
    name = f"{scene_id or run_id}.tif"
    captured = day and MAY + timedelta(days=day - 1)
    source = Source(name, f"/imagery/{name}", captured, "CC-BY-4.0", date_source="option", scene_id=scene_id or run_id)
    coverage = shapes(ground, plane, scene=[name], status=["assessed"])
    return record(id=run_id, collection=collection, sources=[source], coverage=coverage)


def _write(out, run, boxes, grades, ids, plane, columns, zones, totals, embeddings):
    folder = out / ".staging" / run.collection / run.id
    folder.mkdir(parents=True)
    (source,) = run.sources
    outlines = conform(shapely.transform(shapely.box(*boxes.T), plane.degrees))
    bounds = shapely.bounds(outlines)
    values = {"building_id": ids, "class": grades, "evidence": "grader", "detection_id": None}
    values |= {"area_m2": np.prod(boxes[:, 2:] - boxes[:, :2], axis=1), "scene": source.name}
    values |= {"datetime": source.captured, "model": run.card.name, **columns}
    ours = {name: kind for name, kind in our_types(CLASSES).items() if name in fields.buildings(CLASSES)}
    table = pa.table({name: _column(values[name], len(boxes), ours.get(name)) for name in ours | values})
    table = table.append_column("geometry", pa.array(shapely.to_wkb(outlines), pa.binary()))
    table = table.append_column("bbox", as_bbox(bounds)).replace_schema_metadata(GEO)
    is_unmatched = np.array(table["found_in"]) == fields.UNMATCHED
    detections = table.append_column("id", table["building_id"])
    pq.write_table(table.filter(~is_unmatched), folder / "buildings.parquet")
    pq.write_table(detections.select([*fields.DETECTIONS, "geometry", "bbox"]), folder / "detections.parquet")
    if is_unmatched.any():
        unmatched = detections.filter(is_unmatched).select([*fields.unmatched(CLASSES), "geometry", "bbox"])
        pq.write_table(unmatched, folder / "unmatched.parquet")
    write_layer(folder / "coverage.parquet", [run.coverage])

    counts = Layer(folder / "buildings.parquet").counts([*CLASSES, *UNGRADED])
    properties = {f"geodet:{name}": counts[name] for name in UNGRADED}
    has_footprints = "footprints" in table["found_in"].unique().to_pylist()
    if has_footprints:
        properties |= {FOOTPRINT_COUNT + name: count for name, count in counts.items()}
    if zones is not None:
        lon, lat = middles(bounds).T
        centres = pd.DataFrame({"class": grades, "lon": lon, "lat": lat})[~is_unmatched]
        by_zone = tally(polygons(zones), [centres], list(counts))
        if totals is not None:
            by_zone["not_assessed"] += totals - by_zone.sum(axis=1)
        by_zone = by_zone.join(by_zone.add_prefix("footprints_")) if has_footprints else by_zone
        write_layer(folder / "zones.parquet", [summarise(zones, by_zone, run.coverage.geometry[0])])
    if embeddings is not None:
        writer = EmbeddingWriter(folder)
        writer.add(source.name, np.array(ids, object), np.asarray(embeddings, np.float16))
        writer.flush()
        writer.close()
        properties |= GRADER

    grade_counts = {name: counts[name] for name in CLASSES}
    item = new_item(folder, replace(run, has_footprints=has_footprints), grade_counts, properties)
    (folder / ITEM).write_text(json.dumps(item, default=str))
    (out / run.collection).mkdir(exist_ok=True)
    folder.rename(out / run.collection / run.id)
    return item


def _column(values, count, kind):
    if np.ndim(values):
        return pa.array(values, kind)
    return pa.repeat(pa.scalar(values, kind), count)


def _link(out, collection, items):
    path = out / collection / COLLECTION
    document = json.loads(path.read_text()) if path.exists() else new_collection(collection)
    for item in items:
        add_item(document, item, f"./{item['id']}/{ITEM}")
    path.write_text(json.dumps(document))
    root = new_catalog()
    set_children(root, [each.parent.name for each in out.glob(f"*/{COLLECTION}")])
    (out / CATALOG).write_text(json.dumps(root))
