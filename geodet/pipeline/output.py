"""The last stage: counts the settled layers, and has every other file of the run written from them."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from geopandas import GeoDataFrame

from geodet.classes import NOT_ASSESSED, NOT_DETECTED
from geodet.detect.verdict import Why
from geodet.event.zones import ground_by_status, polygons, summarise, tally
from geodet.grade.buildings import FOOTPRINTS
from geodet.lonlat import Shapes, area_km2
from geodet.pipeline.notes import about_result
from geodet.pipeline.pictures import Pictures
from geodet.publish.coverage import write_coverage
from geodet.publish.fields import UNMATCHED
from geodet.publish.folder import FOOTPRINT_COUNT
from geodet.publish.layer import Layer
from geodet.publish.record import Run
from geodet.publish.run import write_formats, write_item, write_zones
from geodet.report.overhead import Findings, write_overhead_report
from geodet.report.places import stand_in_zones
from geodet.report.sizes import MAX_ROWS

_FOOTPRINT_COLUMN = "footprints_"
_UNGRADED = (NOT_DETECTED, NOT_ASSESSED)


def write_outputs(
    folder: Path, run: Run, pictures: Pictures, zones: GeoDataFrame | None, distant: list[int] | None, offset_m: float
) -> None:
    """`distant` counts, for each of the `zones`, the footprints that lie away from the imagery."""
    layers = {path.stem: Layer(path) for path in folder.glob("*.parquet")}
    write_coverage(folder, run.coverage)
    ground = ground_by_status(run.coverage)
    # The workers are idle by now, and GDAL, GEOS and OpenCV all release the GIL.
    with ThreadPoolExecutor(1) as pool:
        copying = pool.submit(_write_formats, run, layers)

        districts = stand_in_zones(ground) if zones is None else zones
        by_zone = _count(run, layers, polygons(districts))
        totals: dict[str, int] = by_zone.sum().to_dict()
        if distant:
            for column in NOT_ASSESSED, _FOOTPRINT_COLUMN + NOT_ASSESSED:
                by_zone[column] += [*distant, 0]
        counts = {name: totals.get(name, 0) for name in (*run.grades, *_UNGRADED)}
        footprints = {name: totals[_FOOTPRINT_COLUMN + name] for name in counts} if run.has_footprints else {}
        removed, removals = _removals(layers.get("superseded"))
        findings = Findings(
            counts=counts,
            found_in=layers["buildings"].tally("found_in"),
            unmatched=layers[UNMATCHED].counts(run.card.classes) if UNMATCHED in layers else None,
            km2={status: area_km2(np.array([shape])) for status, shape in ground.items()},
            zones=summarise(districts, by_zone, ground["assessed"]),
            gridded=zones is None,
            distant=sum(distant or ()),
            offset_m=offset_m,
            removed=removed,
            removals=removals,
            vanished=_vanished(layers.get("superseded")),
        )
        run = replace(run, notes=[*about_result(findings, footprints, bool(run.before)), *run.notes])
        write_overhead_report(folder, run, findings, pictures, ground)
        copying.result()
    if zones is not None:
        write_zones(folder, findings.zones)
    run = replace(run, created=datetime.now(UTC))  # `report --since` takes this for when the run joined the catalog.
    write_item(folder, run, {name: counts[name] for name in run.grades}, _properties(findings, footprints))


def _write_formats(run: Run, layers: Mapping[str, Layer]) -> None:
    """`buildings` goes first, since a program that is not told which layer to read takes the first."""
    ungraded = [name for name, count in layers["buildings"].counts(_UNGRADED).items() if name in _UNGRADED and count]
    write_formats(layers["buildings"], (run.grader or run.card).legend.including(*ungraded), ".geojson")
    write_formats(layers["detections"], run.card.legend, ".geojson")
    if UNMATCHED in layers:
        write_formats(layers[UNMATCHED], run.card.legend)


def _count(run: Run, layers: Mapping[str, Layer], zones: Shapes) -> pd.DataFrame:
    """A row for each zone, and a last for what lies in none."""
    classes = [*run.grades, *_UNGRADED]
    counts = tally(zones, layers["buildings"].centres(), classes)
    if UNMATCHED not in layers:
        return counts.drop(columns=[name for name in _UNGRADED if not counts[name].any()])
    counts[UNMATCHED] = tally(zones, layers[UNMATCHED].centres(), run.card.classes).sum(axis=1)
    if run.has_footprints:
        footprints = (piece[piece["found_in"] == FOOTPRINTS] for piece in layers["buildings"].centres())
        counts = counts.join(tally(zones, footprints, classes).add_prefix(_FOOTPRINT_COLUMN))
    return counts


def _removals(superseded: Layer | None) -> tuple[int, Sequence[dict[str, Any]]]:
    """How many sightings of damage gave way to a milder one, and as many of them as a report lists."""
    count = 0
    rows: list[dict[str, Any]] = []
    columns = ["building_id", "class", "scene", "why", "superseded_by", "damage_removed", "bbox"]
    for batch in superseded.batches(columns) if superseded else ():
        removed: pa.RecordBatch = batch.filter(batch["damage_removed"])
        count += len(removed)
        rows += removed.slice(0, MAX_ROWS - len(rows)).to_pylist()
    return count, rows


def _vanished(superseded: Layer | None) -> int:
    """An unmatched detection was in no count anyway."""
    count = 0
    for batch in superseded.batches(["why", "found_in"]) if superseded else ():
        rows = batch.to_pandas()
        count += int(((rows["why"] == Why.NOT_SEEN_LATER) & (rows["found_in"] != UNMATCHED)).sum())
    return count


def _properties(findings: Findings, footprints: Mapping[str, int]) -> dict[str, Any]:
    return {
        **{f"geodet:{name}": findings.counts[name] for name in _UNGRADED},
        "geodet:unmatched": sum((findings.unmatched or {}).values()),
        **{FOOTPRINT_COUNT + name: count for name, count in footprints.items()},
        **({"geodet:distant_footprints": findings.distant} if findings.distant else {}),
        "geodet:damage_removed": findings.removed,
        **{f"geodet:{status}_km2": round(area, 6) for status, area in findings.km2.items()},
    }
